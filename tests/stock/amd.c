#include "amd.h"

#define ROUNDS 1500000
#define CODE_BYTES 64
#define OWN_LINE __attribute__((noinline, noipa, aligned(CODE_BYTES)))

OWN_LINE void amd_slow_work(void)
{
	for (long i = ROUNDS; i; i--)
		__asm__ volatile("");
}

OWN_LINE void amd_fast_work(void)
{
	for (long i = ROUNDS; i; i--)
		__asm__ volatile("");
}

/* Aligned too, so that it doesn't share the line of the one before. */
OWN_LINE struct amd_code amd_code_of(void (*work)(void))
{
	return (struct amd_code){ (uintptr_t)work, (uintptr_t)work + CODE_BYTES };
}

bool amd_is_in(void (*work)(void), uint64_t address)
{
	return address - amd_code_of(work).start < CODE_BYTES;
}

void amd_script(void (*work)(void), const char *format, ...)
{
	struct amd_code code = amd_code_of(work);
	const char *settings;

	STOCK_FORMAT(settings, format);
	stock_model("code=%#" PRIx64 "-%#" PRIx64 " %s", code.start, code.end, settings);
}

int amd_ibs_paranoid(void)
{
	return stock_kernel_since(6, 14) ? 2 : stock_kernel_since(6, 2) ? 1 : 0;
}
