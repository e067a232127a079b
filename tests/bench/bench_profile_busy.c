/*
 * A busy loop that measures its own slow-down. The run times of a shared machine vary by more than
 * the 1% in question, so it adds up the short gaps that interrupts leave between reads of the
 * clock. Prints that share of its time, and the share that this process's other threads took.
 *
 *	bench_profile_busy [default|frame-pointers] [FRAMES]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <hwpmu/hwpmu.h>

enum {
	RUN_NS = 2000000000,
	SHORTEST_INTERRUPT_NS = 500,
	/* A longer gap is another task's turn on the CPU. */
	LONGEST_INTERRUPT_NS = 200000,
	DEPTH = 12,
	FRAME_BYTES = 256,
};

static double now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) static double measure_slow_down(int depth)
{
	double working = 0, interrupted = 0;

	if (depth) {
		volatile double locals[FRAME_BYTES / sizeof(double)] = { measure_slow_down(depth -
											   1) };

		return locals[0];
	}
	for (double before = now(CLOCK_MONOTONIC); working < RUN_NS;) {
		double gap = now(CLOCK_MONOTONIC) - before;

		if (gap < SHORTEST_INTERRUPT_NS)
			working += gap;
		else if (gap < LONGEST_INTERRUPT_NS)
			interrupted += gap;
		before += gap;
	}
	return interrupted / working;
}

static double other_threads_ns(void)
{
	return now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "cpu-clock", .frequency = 1000);
	struct hwpmu_profile *profile = NULL;
	struct hwpmu_error err;
	double slow_down;

	if (argc > 1 && strcmp(argv[1], "frame-pointers") == 0)
		opts.flags = HWPMU_PROFILE_FRAME_POINTERS;
	if (argc > 1 && hwpmu_profile_open(NULL, &opts, &profile, &err) < 0) {
		fprintf(stderr, "%s\n", err.message);
		return EXIT_FAILURE;
	}
	slow_down = measure_slow_down(argc > 2 ? (int)strtol(argv[2], NULL, 10) : DEPTH);
	hwpmu_profile_close(profile);
	printf("%f %f\n", slow_down, other_threads_ns() / now(CLOCK_THREAD_CPUTIME_ID));
	return EXIT_SUCCESS;
}
