/* What the parts of the soak share. */
#ifndef TESTS_SOAK_SOAK_H
#define TESTS_SOAK_SOAK_H

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include <hwpmu/hwpmu.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define REQUIRE(condition, ...) ((condition) ? (void)0 : soak_fail(__VA_ARGS__))
#define REQUIRE_OK(call) REQUIRE((call) >= 0, "%s: %s", #call, err.message)
_Noreturn void soak_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void sleep_ms(unsigned milliseconds);

/* The busy host: threads that come and go, and fault pages. */
#define CHURN_THREADS 200

struct churn_totals {
	atomic_ulong threads, forks, loads, compilations;
};

extern struct churn_totals churn_totals;

void churn_begin(const char *plugin_path);
void churn_end(void);

/* Pages that were surely touched between a mark and a later call of the second function. */
unsigned long churn_mark(void);
unsigned long churn_pages_since(unsigned long mark);

/* Forks, loads the plugin and compiles, once each. The child closes the stream, which may be NULL.
 */
void churn_step(struct hwpmu_stream *stream, struct hwpmu_jit *jit);

/* The sums over all the streams that were checked. */
struct stream_totals {
	uint64_t streams, refusals, samples, lost, unobserved, filtered, events, named;
};

extern struct stream_totals stream_totals;

/* A stream of page faults, and what is known of them from outside the library. */
struct watch {
	struct hwpmu_stream *stream;
	unsigned long mark;
	uint64_t process_faults;
	uint64_t delivered;
};

void watch_open(struct watch *watch, uint32_t flags);
void watch_drain(struct watch *watch);
/* Stops it, checks that every fault is accounted for, and closes it. */
void watch_finish(struct watch *watch);

/* Each opens something, lets the host work, and closes it. `lasting` is drained meanwhile. */
void run_round(unsigned number, struct watch *lasting);
void run_denied_round(void);

struct resources {
	long heap, resident, descriptors, mappings;
};

struct resources resources_now(void);
long descriptors_now(void);

/* Fails if the second half of the readings rises above the first. */
void require_flat(const struct resources *readings, size_t count);

/* service.c: runs ten times as many rounds, and requires that the heap stays as it was. */
void run_service(unsigned long usual_rounds, const char *plugin);

#endif
