/* Streams on many threads, when other rings have taken most of the locked memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "live.h"
#include "os/process.h"
#include "support/fake_sys.h"

#define THREADS 8
#define PAGES 4

static size_t lockable_pages;

/* As the kernel does, but with an allowance that no other process draws on. */
static int lock_ring(size_t size, int protection, int flags, int fd, void **out)
{
	size_t pages = flags & MAP_SHARED ? size / hwp_sys_page_size() : 0;
	int rc = pages > lockable_pages ? -EPERM : real_sys.mmap(size, protection, flags, fd, out);

	lockable_pages -= rc == 0 ? pages : 0;
	return rc;
}

static int unlock_ring(void *ring, size_t size)
{
	lockable_pages += size > hwp_sys_page_size() ? size / hwp_sys_page_size() : 0;
	return real_sys.munmap(ring, size);
}

/* The smallest ring takes two pages. A sanitizer may have threads of its own. */
static size_t pages_for_all_threads(void)
{
	struct hwp_ids threads = { 0 };
	size_t count;

	ck_assert_int_eq(hwp_process_threads(NULL, getpid(), &threads), 0);
	count = threads.count;
	HWP_ARRAY_FREE(&threads);
	return 2 * count;
}

/* With 0 pages, there are just enough. */
static void sample_threads_within(size_t pages, uint32_t flags, size_t *hits, uint64_t *unobserved)
{
	struct watched watched = watch_pages(THREADS * PAGES);
	struct toucher touchers[THREADS];
	struct hwpmu_stream *stream;
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		start_toucher(&touchers[i], &watched, i, PAGES, &barrier);
	lockable_pages = pages ? pages : pages_for_all_threads();
	fake_sys.mmap = lock_ring;
	fake_sys.munmap = unlock_ring;
	stream = open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_PER_THREAD |
								   HWPMU_LIVE_NO_RECORDS | flags });
	ck_assert_int_eq(strstr(notes_of(stream), "some threads go unobserved: can't lock") != NULL,
			 !flags);
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(touchers[i].thread, NULL);
	finish(stream, &watched);
	*hits = watched.hits;
	*unobserved = stats_of(stream).unobserved + stats_of(stream).lost;
	hwpmu_stream_close(stream);
}

TEST(copies_of_stacks_are_given_up_before_any_thread)
{
	uint64_t unobserved;
	size_t hits;

	sample_threads_within(0, HWPMU_LIVE_STACKS, &hits, &unobserved);
	ck_assert_uint_ge(hits + unobserved, THREADS * PAGES);
}

TEST(threads_that_get_no_ring_are_counted_as_unobserved)
{
	uint64_t unobserved;
	size_t hits;

	sample_threads_within(THREADS, 0, &hits, &unobserved);
	ck_assert_uint_le(hits, THREADS / 2 * PAGES);
	ck_assert_uint_ge(hits + unobserved, THREADS * PAGES);
}
