/*
 * Starts a thread for each request, which takes less than a period. Prints true CPU seconds.
 * It tidies up at the end, or with an argument a little after each request.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static double cpu_seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double work_for(double seconds)
{
	double start = cpu_seconds(CLOCK_THREAD_CPUTIME_ID), spent = 0;

	while (spent < seconds) {
		for (volatile int i = 0; i < 20000; i++)
			;
		spent = cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return spent;
}

/* Not static, so that the compiler makes no copies under other names. */
__attribute__((noinline)) void *answer(void *total)
{
	*(double *)total += work_for(0.0006);
	return NULL;
}

__attribute__((noinline)) void tidy_up(double *total, double seconds)
{
	*total += work_for(seconds);
}

int main(int argc, char **argv)
{
	double answering = 0, tidying = 0;

	(void)argv;
	for (int i = 0; i < 1200; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, answer, &answering) != 0)
			return 1;
		pthread_join(thread, NULL);
		if (argc > 1)
			tidy_up(&tidying, 0.00015);
	}
	if (argc == 1)
		tidy_up(&tidying, 0.2);
	fprintf(stderr, "answer %f\ntidy_up %f\nall %f\n", answering, tidying,
		cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
