/* Names of C++ and Rust functions without their template arguments, for people to read. */
#ifndef HWP_TEXT_SHORT_NAME_H
#define HWP_TEXT_SHORT_NAME_H

#include "core/text.h"

/* Appends the name, unescaped. That of a function in another language stays as it is. */
void hwp_shorten_name(struct hwp_text *text, const char *name);

#endif
