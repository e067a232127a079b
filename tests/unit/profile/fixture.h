/* Hand-built recordings of this very program, whose functions therefore have names. */
#ifndef TESTS_PROFILE_FIXTURE_H
#define TESTS_PROFILE_FIXTURE_H

#include "helpers.h"
#include "support/builders/recording.h"

/* Three functions, each more than 16 bytes long. */
void alpha(void);
void beta(void);
void delta(void);

/* A chain that ends elsewhere counts as cut. */
int main(int argc, char **argv);

#define AT(function, offset) ((uint64_t)(uintptr_t)(function) + (offset))

/* Mapped as well: a library that does not exist, and memory for generated code. */
#define IN_LIBRARY 0x1000
#define IN_GENERATED 0x3000
#define UNMAPPED 0x5000

/* The recordings have no build ids, so the program is only trusted from here. */
#define FIXTURE_SEARCH_PATH TEST_BUILD_DIR "/tests/unit"

#define BASIC_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)

/* A recording of "cycles", with these fields besides the basic ones. */
struct recording fixture_new(uint64_t fields);

/* Call it once the events are described, and before the samples. */
void fixture_map(struct recording *r);

/* Adds samples with a call chain, innermost first. */
#define FIXTURE_STACK(r, times, ...)                         \
	fixture_stack(r, times, (uint64_t[]){ __VA_ARGS__ }, \
		      sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))
void fixture_stack(struct recording *r, int times, const uint64_t *chain, size_t depth);

const char *fixture_save(struct recording *r);

/* `opts.stream` is filled in, and closed again. */
int fixture_open(const char *path, struct hwpmu_profile_opts opts, struct hwpmu_profile **out,
		 struct hwpmu_error *err);

/* Saves and opens; the profile lasts until the test ends. */
#define FIXTURE_PROFILE(r, ...) \
	fixture_profile(r, (struct hwpmu_profile_opts){ .size = 0, __VA_ARGS__ })
struct hwpmu_profile *fixture_profile(struct recording *r, struct hwpmu_profile_opts opts);

#endif
