/* Runtimes put the compiler's tier into a function's name. These see through that. */
#ifndef HWP_SYMBOL_JIT_FUNCTION_NAME_H
#define HWP_SYMBOL_JIT_FUNCTION_NAME_H

#include "core/pool.h"

/* The name that all versions share: `name` itself, or a text in the pool; NULL without memory. */
const char *hwp_function_name(struct hwp_pool *pool, const char *name);
/* Whether that would be `name` itself. */
bool hwp_is_function_name(const char *name);

bool hwp_same_function(const char *a, const char *b);

/* Whether it is V8's name for a function that its interpreter runs. */
bool hwp_is_interpreted(const char *name);

#endif
