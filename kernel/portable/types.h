/* SPDX-License-Identifier: MIT */
/*
 * The fixed-width types, bool, size_t and NULL for code that is built both in the kernel module and
 * in the library. Such code includes nothing else, and so can call neither libc nor the kernel.
 * It must not divide 64-bit numbers or use floating point: a 32-bit kernel has neither.
 */
#ifndef HWP_PORTABLE_TYPES_H
#define HWP_PORTABLE_TYPES_H

#ifdef __KERNEL__
#include <linux/stddef.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

/* The kernel has no UINT64_MAX. */
#define HWP_U64_MAX (~(uint64_t)0)

#endif
