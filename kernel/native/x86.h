/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The kernel's CPUID and MSR accessors, wherever it keeps them. */
#ifndef HWPMU_NATIVE_X86_H
#define HWPMU_NATIVE_X86_H

#include <asm/msr.h>
#include <asm/processor.h>

#include "probes.h"

#ifdef HWPMU_HAVE_CPUID_API
#include <asm/cpuid/api.h>
#endif

#endif
