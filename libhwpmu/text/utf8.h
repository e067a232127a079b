/* The library's one decoder and one encoder of UTF-8. */
#ifndef HWP_TEXT_UTF8_H
#define HWP_TEXT_UTF8_H

#include "core/text.h"

/* The bytes of the well-formed character at `text`, which goes to `code`; 0 if there is none. */
size_t hwp_utf8_decode(const char *text, uint32_t *code);

/* False if it is no Unicode scalar, or one of ASCII's control characters. */
bool hwp_utf8_add(struct hwp_text *text, uint64_t code);

#endif
