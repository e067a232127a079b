#include "support/work.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

char *work_map_pages(size_t pages)
{
	char *first = mmap(NULL, pages * page_size(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (first == MAP_FAILED)
		abort();
	madvise(first, pages * page_size(), MADV_NOHUGEPAGE);
	return first;
}

/* A sanitizer's own shadow pages would add faults. */
__attribute__((noinline, no_sanitize("address", "thread"))) void work_touch_pages(char *first,
										  size_t pages)
{
	size_t step = page_size();

	for (size_t i = 0; i < pages; i++)
		((volatile char *)first)[i * step] = 1;
}

void work_unmap_pages(char *first, size_t pages)
{
	munmap(first, pages * page_size());
}

void work_fault_pages(size_t pages)
{
	char *first = work_map_pages(pages);

	work_touch_pages(first, pages);
	work_unmap_pages(first, pages);
}

static uint64_t thread_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

__attribute__((noinline, no_sanitize("thread"))) void work_spin(uint64_t milliseconds)
{
	uint64_t end = thread_nanoseconds() + milliseconds * 1000000;

	while (thread_nanoseconds() < end)
		for (volatile int i = 0; i < 100000; i++)
			;
}
