/* How many bytes an x86 instruction loads or stores, which Intel's samples do not say. */
#ifndef HWP_MEMORY_X86_WIDTH_H
#define HWP_MEMORY_X86_WIDTH_H

#include <stdint.h>

/* The longest instruction, and the bytes that the decoder may look at beyond its prefixes. */
#define HWP_X86_CODE_BYTES 24

/* It knows moves, integer and atomic operations and common vector arithmetic; 0 for the rest. */
uint32_t hwp_x86_access_width(const uint8_t code[HWP_X86_CODE_BYTES]);

#endif
