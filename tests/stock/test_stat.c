/*
 * `hwpmu stat` with metrics. doc/metrics.md shows what these print.
 * Machines: zen4
 * Kernels: newest
 * Programs: hwpmu
 */
#include <stdio.h>
#include <stdlib.h>

#include "stock.h"

/* The measured program only tells the model what it does. */
static const char *stat_of(const char *flags, const char *work, const char *rest)
{
	const char *output;

	stock_shell("mkdir -p /tmp/stat && cd /tmp/stat && printf '#!/bin/sh\\necho %s "
		    ">/proc/model\\n%s\\n' >app && "
		    "chmod +x app",
		    work, rest);
	output = stock_shell("cd /tmp/stat && hwpmu stat %s ./app", flags);
	printf("%s\n", output);
	return output;
}

static void expect_line(const char *output, const char *name, const char *rest)
{
	const char *line = strstr(output, test_format("\n%s ", name));

	ck_assert_msg(line, "no %s in %s", name, output);
	line += 1 + strlen(name);
	ck_assert_msg(strncmp(line + strspn(line, " "), rest, strlen(rest)) == 0,
		      "%s is not %s in %s", name, rest, output);
}

STOCK_TEST(named_metrics_and_the_verdict_are_those_of_the_work)
{
	const char *output;

	stock_model("clock=0");
	output = stat_of("-e ipc,branch_miss_rate,l1d_miss_rate",
			 "cycles=4000000 instructions=2600000 branches=500000 branch_misses=6000 "
			 "raw_config=0x729 raw_events=1000000 raw_config=0xdf43 raw_events=184000",
			 "");
	expect_line(output, "ipc", "0.65 ");
	expect_line(output, "branch_miss_rate", "1.20  %");
	expect_line(output, "l1d_miss_rate", "18.40  %");

	output = stat_of(
		"--topdown",
		"cycles=4000000 raw_config=0x1000001a0 raw_events=1920000 raw_config=0x100001ea0 "
		"raw_events=17040000 raw_config=0x7aa raw_events=5040000 raw_config=0xc1 "
		"raw_events=4080000",
		"");
	expect_line(output, "frontend_bound", "8.00  %");
	expect_line(output, "backend_bound", "71.00  %");
	expect_line(output, "bad_speculation", "4.00  %");
	expect_line(output, "retiring", "17.00  %");
	ASSERT_CONTAINS(output, "\nbound by the back end");
	ASSERT_CONTAINS(output, "71% of the slots; next, run 'hwpmu profile --memory'");
}

static double number_after(const char *output, const char *words)
{
	char digits[32] = "", *end = digits;
	const char *at = strstr(output, words);

	ck_assert_msg(at, "no %s in %s", words, output);
	for (at += strlen(words), at += strspn(at, " "); *at > ' ' && end < digits + 31; at++)
		if (*at != ',')
			*end++ = *at;
	return strtod(digits, NULL);
}

STOCK_TEST(a_command_beside_the_machine_sets_the_time_of_bandwidth_and_power)
{
	const char *output;
	double seconds;

	stock_pin(0);
	output = stat_of("-a -e memory_bandwidth,power",
			 "joules=90 raw_config=0x10a raw_events=100000000", "sleep 1");
	seconds = number_after(output, "the machine:");
	ck_assert_double_eq_tol(seconds, 1.05, 0.05);
	/* Two controllers move 64 bytes for each command. */
	ck_assert_double_eq_tol(number_after(output, "memory_bandwidth") * seconds / 1e9, 12.8,
				0.1);
	ck_assert_double_eq_tol(number_after(output, "power") * seconds, 90, 0.7);
}

/*
 * In the model a cycle has half an instruction and 1/64 of a cache miss, and one branch in eight
 * misses.
 */
STOCK_TEST(an_ordinary_user_gets_ipc_and_miss_rates_by_default)
{
	const char *output;

	stock_shell("rm -rf /tmp/stat");
	stock_become_user(2);
	output = stat_of("", "clock=1", "i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done");
	expect_line(output, "ipc", "0.50 ");
	expect_line(output, "branch_miss_rate", "12.50  %");
	expect_line(output, "l3_mpki", "31.2");
	ck_assert_msg(!strstr(output, "estimated"), "events took turns: %s", output);
}
