/* Threads that sleep, queue for a lock and share one CPU. It prints how long each kind took. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 3
#define NOINLINE __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static _Atomic long in_lock, in_backend, in_compute;
static volatile int keeps_frames;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static NOINLINE void take_lock(void)
{
	pthread_mutex_lock(&lock);
	keeps_frames++;
}

static NOINLINE void ask_backend(void)
{
	usleep(60000);
	keeps_frames++;
}

static NOINLINE void compute(void)
{
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + 100000000;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void measure(void (*step)(void), _Atomic long *total)
{
	long start = now(CLOCK_MONOTONIC);

	step();
	*total += now(CLOCK_MONOTONIC) - start;
}

static void *work(void *cpus)
{
	for (int i = 0; i < 4; i++) {
		measure(take_lock, &in_lock);
		measure(ask_backend, &in_backend);
		pthread_mutex_unlock(&lock);
	}
	sched_setaffinity(0, sizeof(cpu_set_t), cpus);
	pthread_barrier_wait(&barrier);
	measure(compute, &in_compute);
	return NULL;
}

int main(void)
{
	pthread_t workers[WORKERS];
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	pthread_barrier_init(&barrier, NULL, WORKERS);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, work, &one_cpu);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("take_lock %ld\nask_backend %ld\ncompute %ld\n", in_lock, in_backend, in_compute);
}
