/* The ways in which the soak opens, uses and closes streams. */
#include <string.h>
#include <sys/resource.h>

#include "soak.h"
#include "support/work.h"

#define STEPS 4
#define STEP_MS 50
#define RING_BYTES 4096

struct stream_totals stream_totals;
static struct hwpmu_error err;

static uint64_t process_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_minflt + (uint64_t)usage.ru_majflt;
}

static int count_sample(const struct hwpmu_sample *sample, void *watch)
{
	(void)sample;
	((struct watch *)watch)->delivered++;
	return 0;
}

void watch_open(struct watch *watch, uint32_t flags)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults", .period = 1, .flags = flags,
		   .fields = HWPMU_FIELD_CALLCHAIN,
		   .ring_bytes = flags & HWPMU_LIVE_PER_THREAD ? RING_BYTES : 8 * RING_BYTES);

	*watch = (struct watch){ .process_faults = process_faults() };
	REQUIRE_OK(hwpmu_open_sampler(NULL, &opts, &watch->stream, &err));
	watch->mark = churn_mark();
}

void watch_drain(struct watch *watch)
{
	REQUIRE_OK(hwpmu_stream_drain(watch->stream, 0, count_sample, watch, &err));
}

static void add_to_totals(const struct hwpmu_stream_stats *stats)
{
	stream_totals.streams++;
	stream_totals.samples += stats->samples;
	stream_totals.lost += stats->lost;
	stream_totals.unobserved += stats->unobserved;
	stream_totals.filtered += stats->filtered;
	stream_totals.events += stats->events;
}

void watch_finish(struct watch *watch)
{
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	uint64_t at_least = churn_pages_since(watch->mark), at_most, sum;
	uint32_t attach = hwpmu_stream_describe(watch->stream)->attach;

	REQUIRE_OK(hwpmu_stream_stop(watch->stream, &err));
	REQUIRE_OK(hwpmu_stream_run(watch->stream, count_sample, watch, &err));
	REQUIRE_OK(hwpmu_stream_get_stats(watch->stream, &stats, &err));
	/* A fault is an event each time that it is retried, but counts once for the process. */
	at_most = 2 * (process_faults() - watch->process_faults);
	sum = stats.samples + stats.lost + stats.unobserved + stats.filtered;
	REQUIRE(stats.samples == watch->delivered, "%" PRIu64 " samples came, not %" PRIu64,
		watch->delivered, stats.samples);
	REQUIRE(sum == stats.events ||
			(sum < stats.events && stats.flags & HWPMU_STATS_LOST_AT_LEAST),
		"attach %u: %" PRIu64 " delivered + %" PRIu64 " lost + %" PRIu64
		" unobserved + %" PRIu64 " filtered, of %" PRIu64,
		attach, stats.samples, stats.lost, stats.unobserved, stats.filtered, stats.events);
	REQUIRE(at_least <= stats.events && stats.events <= at_most,
		"attach %u: %" PRIu64 " events, where %" PRIu64 " to %" PRIu64 " happened", attach,
		stats.events, at_least, at_most);
	add_to_totals(&stats);
	hwpmu_stream_close(watch->stream);
}

static void step(struct hwpmu_stream *stream, struct hwpmu_jit *jit, struct watch *lasting)
{
	churn_step(stream, jit);
	sleep_ms(STEP_MS);
	watch_drain(lasting);
}

struct naming {
	struct watch watch;
	struct hwpmu_symbols *symbols;
};

static int name_sample(const struct hwpmu_sample *sample, void *user)
{
	struct naming *naming = user;
	const struct hwpmu_symbol *symbol;

	REQUIRE_OK(hwpmu_symbols_resolve(naming->symbols, sample->pid, sample->time, sample->ip,
					 &symbol, &err));
	stream_totals.named += symbol->function && !strcmp(symbol->function, "plugin_touch");
	return count_sample(sample, &naming->watch);
}

static void named_round(uint32_t flags, struct hwpmu_jit *jit, struct watch *lasting)
{
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .jit = jit);
	struct naming naming;

	watch_open(&naming.watch, flags);
	REQUIRE_OK(hwpmu_symbols_open(naming.watch.stream, &opts, &naming.symbols, &err));
	for (int i = 0; i < STEPS; i++) {
		step(naming.watch.stream, jit, lasting);
		REQUIRE_OK(hwpmu_stream_drain(naming.watch.stream, 0, name_sample, &naming, &err));
	}
	hwpmu_symbols_close(naming.symbols);
	watch_finish(&naming.watch);
}

static void stalled_round(uint32_t flags, struct hwpmu_jit *jit, struct watch *lasting)
{
	uint64_t lost = stream_totals.lost;
	struct watch watch;

	watch_open(&watch, flags);
	for (int i = 0; i < STEPS; i++) {
		work_fault_pages(1000);
		step(watch.stream, jit, lasting);
	}
	watch_finish(&watch);
	REQUIRE(stream_totals.lost > lost, "a stalled reader lost nothing");
}

static void background_round(uint32_t flags, struct hwpmu_jit *jit, struct watch *lasting)
{
	struct watch watch;

	watch_open(&watch, flags);
	REQUIRE_OK(hwpmu_stream_background_begin(watch.stream, count_sample, &watch, &err));
	for (int i = 0; i < STEPS; i++)
		step(watch.stream, jit, lasting);
	REQUIRE_OK(hwpmu_stream_background_end(watch.stream, &err));
	watch_finish(&watch);
}

static void profile_round(struct hwpmu_jit *jit, struct watch *lasting)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .period = 1, .jit = jit);
	struct hwpmu_profile *profile;
	size_t size;
	char *text;

	REQUIRE_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (int i = 0; i < STEPS; i++) {
		work_fault_pages(100);
		step(NULL, jit, lasting);
	}
	REQUIRE_OK(hwpmu_profile_stop(profile, &err));
	REQUIRE_OK(hwpmu_profile_export(profile, NULL, &text, &size, &err));
	REQUIRE(strstr(text, "work_touch_pages"), "the profile lacks the work:\n%s", text);
	hwpmu_free(text);
	hwpmu_profile_close(profile);
}

static void counter_round(struct hwpmu_jit *jit, struct watch *lasting)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "page-faults");
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	unsigned long mark, at_least;

	REQUIRE_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	REQUIRE_OK(hwpmu_counters_start(counters, &err));
	mark = churn_mark();
	for (int i = 0; i < STEPS; i++)
		step(NULL, jit, lasting);
	at_least = churn_pages_since(mark);
	REQUIRE_OK(hwpmu_counters_stop(counters, &err));
	REQUIRE_OK(hwpmu_counters_read(counters, &value, 1, &err));
	REQUIRE(value.status == HWPMU_STATUS_PARTIAL || value.count >= at_least,
		"%" PRIu64 " faults were counted, of at least %lu", value.count, at_least);
	hwpmu_counters_close(counters);
}

/* Each round has its own registry; service.c keeps one for life. */
void run_round(unsigned number, struct watch *lasting)
{
	uint32_t flags = number & 1 ? HWPMU_LIVE_PER_THREAD : 0;
	struct hwpmu_jit *jit;

	REQUIRE_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	switch (number / 2 % 4) {
	case 0:
		named_round(flags, jit, lasting);
		break;
	case 1:
		stalled_round(flags, jit, lasting);
		break;
	case 2:
		background_round(flags, jit, lasting);
		break;
	default:
		(flags ? counter_round : profile_round)(jit, lasting);
	}
	hwpmu_jit_close(jit);
}

static void require_denied(int rc, const void *handle)
{
	REQUIRE(rc < 0 && !handle && err.reason == HWPMU_REASON_SECCOMP && *err.remedy,
		"the filter was not named: %s", rc < 0 ? err.message : "the open succeeded");
	stream_totals.refusals++;
}

void run_denied_round(void)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "page-faults");
	struct hwpmu_counters *counters;
	struct hwpmu_profile *profile;
	struct hwpmu_stream *stream;
	struct hwpmu_jit *jit;
	int rc;

	rc = hwpmu_open_sampler(NULL, NULL, &stream, &err);
	require_denied(rc, stream);
	rc = hwpmu_profile_open(NULL, NULL, &profile, &err);
	require_denied(rc, profile);
	rc = hwpmu_counters_open(NULL, &opts, &counters, &err);
	require_denied(rc, counters);
	REQUIRE_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	churn_step(NULL, jit);
	hwpmu_jit_close(jit);
	sleep_ms(STEPS * STEP_MS);
}
