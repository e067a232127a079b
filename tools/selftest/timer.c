/* Sampling by CPU time. */
#include <stdlib.h>

#include "sampling.h"

#define SAMPLES_A_SECOND 1000
/* The kernel applies its limit tick by tick, and so throttles a rate that is merely near it. */
#define MARGIN 4

struct tally {
	uint64_t samples, in_loop;
};

static int take(const struct hwpmu_sample *sample, void *state)
{
	struct tally *tally = state;

	tally->samples++;
	tally->in_loop += contains(loop_code(), sample->ip);
	return 0;
}

/* The kernel lowers its limit by itself, when it finds its interrupts slow. */
static uint64_t safe_rate(void)
{
	char line[32];
	uint64_t rate;

	if (!read_line(line, sizeof(line), "/proc/sys/kernel/perf_event_max_sample_rate"))
		return SAMPLES_A_SECOND;
	rate = strtoull(line, NULL, 10) / MARGIN;
	return rate > SAMPLES_A_SECOND ? SAMPLES_A_SECOND : rate ? rate : 1;
}

void check_timer(struct run *run)
{
	const uint64_t rate = safe_rate();
	HWPMU_OPTS(hwpmu_sampler_opts, opts, THIS_THREAD_STOPPED, .period = 1000000000 / rate);
	struct tally tally = { 0 };
	const struct sampling sampling = { spin_a_little, take, &tally, &tally.samples };
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_sampler(run->ctx, &opts, &stream, &run->err);
	double started = cpu_seconds(), due;
	enum verdict verdict;

	if (rc < 0 || sample_work(run, stream, &sampling) < 0) {
		report_error(run, "rate");
		return;
	}
	due = (cpu_seconds() - started) * (double)rate;
	verdict = judge((uint64_t)due, within((double)tally.samples, due * 2 / 3, due * 3 / 2));
	if (verdict == FAIL && safe_rate() < rate)
		verdict = INCONCLUSIVE;
	report(run, "rate", verdict,
	       "%" PRIu64 " samples in %.0f periods of CPU time, at %" PRIu64 " a second",
	       tally.samples, due, rate);
	report(run, "place", judge(tally.samples, share(tally.in_loop, tally.samples) >= 0.7),
	       "%" PRIu64 " of %" PRIu64 " samples in the loop", tally.in_loop, tally.samples);
}
