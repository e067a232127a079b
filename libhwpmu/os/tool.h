/* Running another program for what it prints. */
#ifndef HWP_OS_TOOL_H
#define HWP_OS_TOOL_H

#include "core/text.h"

/*
 * Runs `words[0]` from the PATH with `input` as its standard input, and appends its standard
 * output. Gives -ENOENT if there is no such program, and -ENOEXEC if it failed.
 */
int hwp_tool_run(const char *const *words, int input, struct hwp_text *out);

#endif
