/*
 * Whole stacks on machines whose calls leave the return address in a register.
 *
 * Machines: arm64 power9
 */
#include <time.h>

#include "stock.h"

#define KEPT __attribute__((noinline, noipa))
/* The compiler may then leave the frame out of a leaf, as distributions let it. */
#ifdef __aarch64__
#define LEAF KEPT __attribute__((target("omit-leaf-frame-pointer")))
#else
#define LEAF KEPT
#endif

static struct hwpmu_error err;
static volatile unsigned sink;

LEAF static void leaf(void)
{
	for (int i = 0; i < 5; i++)
		sink++;
}

/* Short, so that many samples fall in a prologue or an epilogue. */
KEPT static void middle(void)
{
	leaf();
	sink++;
	leaf();
	sink++;
}

KEPT static void outer(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (int i = 0; i < 10000; i++)
			middle();
}

/* Adds up the samples that end in a function, each of which must have these callers. */
static long samples_in(const char *folded, const char *function, const char *callers)
{
	const char *ending = test_format(";%s ", function);
	/* The test's body is inlined into the function that runs it. */
	const char *whole = test_format("_run;%s%s ", callers, function);
	char *lines = strdup(folded), *rest = lines;
	long samples = 0;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, ending))
			continue;
		ASSERT_CONTAINS(line, whole);
		ASSERT_CONTAINS(line, "main;");
		ck_assert_msg(!strstr(line, "[unknown]") && !strstr(line, "[cut"), "%s has a gap",
			      line);
		samples += atol(strrchr(line, ' '));
	}
	free(lines);
	return samples;
}

/* QEMU's POWER counts cycles, but never interrupts. */
STOCK_TEST_EACH(every_sample_has_all_its_callers, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = stock_is("power9") ? "cpu-clock" : NULL);
	HWPMU_OPTS(hwpmu_export_opts, as, .format = HWPMU_FORMAT_FOLDED,
		   .weight = HWPMU_WEIGHT_SAMPLES);
	struct hwpmu_profile *profile;
	char *folded;

	if (_i)
		stock_become_user(2);
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	outer();
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_export(profile, &as, &folded, NULL, &err));
	ck_assert_int_gt(samples_in(folded, "leaf", "outer;middle;"), 20);
	/* At the end of an epilogue, POWER's chains have the caller in neither place. */
	if (!stock_is("power9"))
		ck_assert_int_gt(samples_in(folded, "middle", "outer;"), 0);
	samples_in(folded, "outer", "");
}
