/*
 * The self-test passes where the model does what its work would, and fails where it does not.
 * Machines: x86
 * Programs: hwpmu-selftest
 */
#include "stock.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOP_ROUNDS 20000000
#define LOOP_CODE_BYTES 256
#define LINE_BYTES 64
#define RESCTRL "/sys/fs/resctrl"
/* Nothing enters or leaves the cache by itself. */
#define QUIET "reset lines=0 decay=0"

struct step {
	char check[64];
	uint64_t argument;
};

typedef void script_fn(const struct step *step);

static bool is(const struct step *step, const char *part)
{
	return strstr(step->check, part);
}

/* A shell joins the self-test's group, and loads them. */
static void load_into_group(uint64_t bytes)
{
	stock_shell("for group in " RESCTRL "/mon_groups/*; do echo $$ >$group/tasks; done; "
		    "echo load_lines=%" PRIu64 " >/proc/model",
		    bytes / LINE_BYTES);
}

static void script_rightly(const struct step *step)
{
	if (is(step, "core."))
		stock_model("clock=0 code=%" PRIu64 "-%" PRIu64 " branches=%d instructions=%d",
			    step->argument, step->argument + LOOP_CODE_BYTES, LOOP_ROUNDS,
			    2 * LOOP_ROUNDS);
	else if (is(step, ".dram"))
		stock_model("data=%" PRIu64 " data_size=8192 level=4 latency=300", step->argument);
	else if (is(step, ".l1"))
		stock_model("data=%" PRIu64 " data_size=8192 level=1 latency=5", step->argument);
	else if (is(step, "lbr.random"))
		stock_model("mispredict_every=5");
	else if (is(step, "cqm.occupancy") || is(step, "cqm.bandwidth"))
		load_into_group(step->argument);
}

static void script_wrongly(const struct step *step)
{
	script_rightly(step);
	if (is(step, "core."))
		stock_model("code=%" PRIu64 "-%" PRIu64 " branches=%d", step->argument,
			    step->argument + LOOP_CODE_BYTES, LOOP_ROUNDS / 10);
	else if (is(step, ".dram"))
		stock_model("level=2 latency=14");
	else if (is(step, ".l1"))
		stock_model("data=4096");
	else if (is(step, "lbr."))
		stock_model("mispredict_every=%d", is(step, "steady") ? 2 : 0);
}

/* Gives the report. With --root it cuts its work short, and marks its verdicts as simulated. */
static const char *run_selftest(const char *units, script_fn *script, int wanted_status)
{
	const char *report = test_format("%s/report", test_folder());
	int go[2], status;
	char line[1024];
	FILE *steps;

	stock_model(QUIET);
	ck_assert_int_eq(pipe(go), 0);
	ck_assert_int_eq(dup2(go[0], STDIN_FILENO), STDIN_FILENO);
	/* NOLINTNEXTLINE(cert-env33-c) */
	steps = popen(test_format("hwpmu-selftest --step --root / %s 2>&1 >%s", units, report),
		      "r");
	ck_assert_ptr_nonnull(steps);
	while (fgets(line, sizeof(line), steps)) {
		struct step step;
		int end = 0;

		if (sscanf(line, "step %63s%n", step.check, &end) != 1)
			continue;
		step.argument = strtoull(line + end, NULL, 0);
		stock_model(QUIET);
		script(&step);
		ck_assert_int_eq(write(go[1], "\n", 1), 1);
	}
	status = pclose(steps);
	report = stock_read("%s", report);
	ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == wanted_status, "%.3500s", report);
	return report;
}

static void expect(const char *report, const char *verdict, const char *checks)
{
	char *rest = (char *)test_format("%s", checks), *check;

	while ((check = strsep(&rest, " ")))
		ck_assert_msg(strstr(report, test_format("\n%-16s %s", check, verdict)),
			      "%s is not %s in: %.3500s", check, verdict,
			      strstr(report, "software"));
}

static void expect_of_units(const char *report, const char *verdict, bool has_ibs)
{
	expect(report, verdict, "core.count core.rdpmc");
	if (has_ibs)
		expect(report, verdict, "ibs.dram ibs.l1");
	if (has_ibs || stock_is("intel"))
		expect(report, verdict, "memory.dram memory.l1");
	if (!stock_is("zen3"))
		expect(report, verdict, "lbr.steady lbr.random");
}

/* As root, and as an ordinary user, who has IBS only where the kernel can filter it. */
STOCK_TEST_EACH(every_check_passes, 2)
{
	bool has_ibs = stock_is("amd") && (!_i || stock_kernel_since(6, 14));
	const char *report;

	stock_pin(0);
	if (_i)
		stock_become_user(2);
	report = run_selftest("timer core ibs memory lbr", script_rightly, 0);
	expect(report, "pass", "timer.rate timer.place");
	expect_of_units(report, "pass", has_ibs);
	if (has_ibs)
		expect(report, "pass", "ibs.fetch");
	if (!stock_is("zen3"))
		expect(report, "pass", "lbr.addresses lbr.depth");
}

STOCK_TEST_IF(wrong_hardware_fails, 1, stock_is("zen4") || stock_is("icelake"))
{
	expect_of_units(run_selftest("core ibs memory lbr", script_wrongly, 1), "FAIL",
			stock_is("amd"));
}

STOCK_TEST(cache_monitoring_passes)
{
	const char *report;

	stock_pin(0);
	stock_model("flush_caches=1");
	ck_assert_int_eq(mount("resctrl", RESCTRL, "resctrl", 0, NULL), 0);
	report = run_selftest("cqm", script_rightly, 0);
	ck_assert_int_eq(umount(RESCTRL), 0);
	expect(report, "pass", "cqm.occupancy cqm.bandwidth cqm.inherit cqm.lock");
}

/* The timer is the same on every machine. */
STOCK_TEST_IF(timer_passes_under_a_lowered_limit, 2, stock_is("zen4"))
{
	stock_set_sample_limit(_i ? 250 : 500);
	expect(run_selftest("timer", script_rightly, 0), "pass", "timer.rate timer.place");
}
