/* The core's counters, read by a system call and by rdpmc. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define ROUNDS 20000000
#define TRIAL_READS 100
/* The library turns to rdpmc only after some reads that follow one another closely. */
#define FIRST_READS 20

enum {
	BRANCHES,
	INSTRUCTIONS,
	EVENTS
};

struct count {
	struct hwpmu_value values[EVENTS];
	bool has_branches;
	long system_calls; /* that TRIAL_READS reads took; negative if unknown */
};

/* How often this thread has called read(); -1 if the kernel doesn't count that. */
static long read_calls(void)
{
	FILE *file = fopen("/proc/thread-self/io", "re");
	long calls = -1;
	char line[64];

	if (!file)
		return -1;
	while (fgets(line, sizeof(line), file))
		if (strncmp(line, "syscr:", strlen("syscr:")) == 0)
			calls = strtol(line + strlen("syscr:"), NULL, 10);
	fclose(file);
	return calls;
}

/* The counters are read while they run, since only then is rdpmc used. */
static int count_loop(struct run *run, uint32_t flags, struct count *out)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .flags = flags,
		   .events = "{branches:u,instructions:u}", .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_value unused[EVENTS];
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(run->ctx, &opts, &counters, &run->err);
	size_t first = BRANCHES;
	long calls_before;

	/* Arm's architecture does not promise an event for branches. */
	out->has_branches = rc != -ENOENT;
	if (!out->has_branches) {
		first = INSTRUCTIONS;
		opts.events = "instructions:u";
		rc = hwpmu_counters_open(run->ctx, &opts, &counters, &run->err);
	}
	if (rc >= 0)
		rc = hwpmu_counters_start(counters, &run->err);
	if (rc >= 0)
		spin(ROUNDS);
	for (int i = 0; rc >= 0 && i < FIRST_READS; i++)
		rc = hwpmu_counters_read(counters, out->values + first, EVENTS - first, &run->err);
	calls_before = read_calls();
	for (int i = 0; rc >= 0 && i < TRIAL_READS; i++)
		rc = hwpmu_counters_read(counters, unused, EVENTS, &run->err);
	out->system_calls = calls_before < 0 ? -1 : read_calls() - calls_before;
	hwpmu_counters_close(counters);
	return rc;
}

/* On a hybrid CPU, the events of the other kind of core take a system call all the same. */
static bool saves_calls(long calls, long plain_calls)
{
	return calls < TRIAL_READS || calls < plain_calls - TRIAL_READS / 2;
}

/* Gives the system calls of the trial reads. Without rdpmc they were `plain_calls`. */
static long check_count(struct run *run, const char *check, uint32_t flags, long plain_calls)
{
	struct count count;
	const struct hwpmu_value *branches = &count.values[BRANCHES];
	const struct hwpmu_value *instructions = &count.values[INSTRUCTIONS];
	bool wants_rdpmc = !(flags & HWPMU_COUNTERS_NO_RDPMC);
	char branch_text[48] = "no event for branches";
	enum verdict verdict;

	step(run, "%s %#" PRIxPTR, check, loop_code().start);
	if (count_loop(run, flags, &count) < 0) {
		report_error(run, check);
		return -1;
	}
	if (wants_rdpmc && !saves_calls(count.system_calls, plain_calls)) {
		report(run, check, UNAVAILABLE, "every read took a system call");
		return count.system_calls;
	}
	verdict = pass_if((!count.has_branches || within(branches->value / ROUNDS, 0.99, 1.01)) &&
			  within(instructions->value / ROUNDS, 0.99, 4.01));
	if (count.has_branches)
		snprintf(branch_text, sizeof(branch_text), "%.0f branches", branches->value);
	if (instructions->status != HWPMU_STATUS_EXACT || (wants_rdpmc && count.system_calls < 0))
		verdict = INCONCLUSIVE;
	report(run, check, verdict,
	       "a loop of %d rounds: %s, %.0f instructions (%s); %ld system calls in %d "
	       "reads",
	       ROUNDS, branch_text, instructions->value, hwpmu_status_name(instructions->status),
	       count.system_calls, TRIAL_READS);
	return count.system_calls;
}

void check_core(struct run *run)
{
	long plain_calls = check_count(run, "count", HWPMU_COUNTERS_NO_RDPMC, -1);

	check_count(run, "rdpmc", 0, plain_calls);
}
