// SPDX-License-Identifier: MIT OR GPL-2.0
#include <asm/cpuid/api.h>

unsigned int probe(void)
{
	return cpuid_ebx(1);
}
