/* Starts a thread for each request, in steps far shorter than a period. Prints true CPU seconds. */
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP_SECONDS 0.00012

static double seconds_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double work(void)
{
	double start = seconds_of(CLOCK_THREAD_CPUTIME_ID), spent = 0;

	while (spent < STEP_SECONDS) {
		for (volatile int i = 0; i < 2000; i++)
			;
		spent = seconds_of(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return spent;
}

#define EACH_STEP(X) X(accept) X(parse) X(check) X(look_up) X(render) X(reply)

/* Not static, so that the compiler makes no copies under other names. */
#define DEFINE(name)                                     \
	static double name##_seconds;                    \
	__attribute__((noinline)) void step_##name(void) \
	{                                                \
		name##_seconds += work();                \
	}
#define CALL(name) step_##name();
#define PRINT(name) fprintf(stderr, "step_" #name " %f\n", name##_seconds);

EACH_STEP(DEFINE)

static void *answer(void *unused)
{
	EACH_STEP(CALL)
	return unused;
}

/* As when idle CPUs take the new threads, however busy this machine is. */
static void keep_events_from_new_threads(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1 };

	syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		keep_events_from_new_threads();
	for (int i = 0; i < 3000; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, answer, NULL) != 0)
			return 1;
		pthread_join(thread, NULL);
	}
	EACH_STEP(PRINT)
	fprintf(stderr, "all %f\n", seconds_of(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
