/* Two threads count in adjacent fields, which is false sharing, and in one, which is true. */
#include <pthread.h>

#define TIMES 4000000

_Alignas(64) struct {
	long reads, writes;
} stats;
_Alignas(64) long requests;

__attribute__((noinline)) void count_request(void);
void *reader(void *unused);
void *writer(void *unused);

/* Each loop is on one line, so that all of its samples have that line. */
/* clang-format off */
void count_request(void)
{
	for (long i = 0; i < TIMES / 4; i++) __sync_fetch_and_add(&requests, 1);
}

void *reader(void *unused)
{
	for (long i = 0; i < TIMES; i++) __sync_fetch_and_add(&stats.reads, 1);
	count_request();
	return unused;
}

void *writer(void *unused)
{
	for (long i = 0; i < TIMES; i++) __sync_fetch_and_add(&stats.writes, 1);
	count_request();
	return unused;
}
/* clang-format on */

int main(void)
{
	pthread_t threads[2];

	return pthread_create(&threads[0], NULL, reader, NULL) ||
	       pthread_create(&threads[1], NULL, writer, NULL) || pthread_join(threads[0], NULL) ||
	       pthread_join(threads[1], NULL);
}
