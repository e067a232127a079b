/*
 * Drains page-fault samples, 2,000 at a time, on the thread that caused them: through the library,
 * by a bare walk over a ring of the same samples, and through libperf if its path is given. Prints
 * the samples, the allocations, each one's median ns a sample, and libperf's samples.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

enum {
	BATCH = 2000,
	RING_BYTES = 1 << 20,
	CHAIN = 16,
	MAX_ROUNDS = 1001
};

static long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator. */
void *__libc_realloc(void *old, size_t size);
void *__libc_calloc(size_t count, size_t size);

void *realloc(void *ptr, size_t size)
{
	allocations++;
	return __libc_realloc(ptr, size);
}

void *calloc(size_t nmemb, size_t size)
{
	allocations++;
	return __libc_calloc(nmemb, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) static void fault(int depth, volatile char *pages)
{
	size_t page = (size_t)getpagesize();

	if (depth) {
		fault(depth - 1, pages);
	} else {
		for (size_t i = 0; i < BATCH; i++)
			pages[i * page] = 1;
		madvise((char *)pages, BATCH * page, MADV_DONTNEED);
	}
	__asm__ volatile("" ::: "memory");
}

static int add_sample(const struct hwpmu_sample *sample, void *sum)
{
	*(uint64_t *)sum += sample->ip + sample->callchain_count;
	return 0;
}

__attribute__((noinline)) static int64_t drain_with_hwpmu(struct hwpmu_stream *stream)
{
	uint64_t sum = 0;

	return hwpmu_stream_drain(stream, 0, add_sample, &sum, NULL);
}

static int64_t walk(struct perf_event_mmap_page *page)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	const char *data = (const char *)page + page->data_offset;
	int64_t samples = 0;

	for (uint64_t tail = page->data_tail; tail != head;) {
		const struct perf_event_header *header = (const void *)(data + tail % RING_BYTES);

		samples += header->type == PERF_RECORD_SAMPLE;
		tail += header->size;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	return samples;
}

static struct perf_event_attr attr_for(uint64_t fields)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = fields | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_PERIOD,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_callchain_kernel = 1,
		.sample_max_stack = CHAIN - 1,
	};
}

static struct perf_event_mmap_page *open_bare(uint64_t fields, int *fd)
{
	struct perf_event_attr attr = attr_for(fields);

	*fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	return mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
}

/* Debian has no package of libperf, so it is loaded by its path, and without its headers. */
static struct {
	void *library, *list, *ring;
	int (*read_init)(void *ring);
	struct perf_event_header *(*read_event)(void *ring);
	void (*consume)(void *ring), (*read_done)(void *ring);
} libperf;

#define LIBPERF(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(libperf.library, "perf_" #name))

static void open_libperf(const char *path, uint64_t fields)
{
	struct perf_event_attr attr = attr_for(fields);
	void *threads, *event;

	libperf.library = dlopen(path, RTLD_NOW);
	if (!libperf.library)
		return;
	((void (*)(void *))dlsym(libperf.library, "libperf_init"))(NULL);
	threads = LIBPERF(void *, thread_map__new_dummy, void)();
	LIBPERF(void, thread_map__set_pid, void *, int, int)(threads, 0, 0);
	libperf.list = LIBPERF(void *, evlist__new, void)();
	event = LIBPERF(void *, evsel__new, void *)(&attr);
	LIBPERF(void, evlist__add, void *, void *)(libperf.list, event);
	LIBPERF(void, evlist__set_maps, void *, void *, void *)
	(libperf.list, LIBPERF(void *, cpu_map__new_any_cpu, void)(), threads);
	if (LIBPERF(int, evlist__open, void *)(libperf.list) ||
	    LIBPERF(int, evlist__mmap, void *, int)(libperf.list, RING_BYTES / getpagesize()))
		return;
	libperf.ring =
		LIBPERF(void *, evlist__next_mmap, void *, void *, int)(libperf.list, NULL, 0);
	libperf.read_init = LIBPERF(int, mmap__read_init, void *);
	libperf.read_event = LIBPERF(struct perf_event_header *, mmap__read_event, void *);
	libperf.consume = LIBPERF(void, mmap__consume, void *);
	libperf.read_done = LIBPERF(void, mmap__read_done, void *);
}

/* It decodes nothing. */
__attribute__((noinline)) static int64_t drain_with_libperf(void)
{
	const struct perf_event_header *header;
	int64_t samples = 0;

	if (libperf.read_init(libperf.ring) < 0)
		return 0;
	while ((header = libperf.read_event(libperf.ring))) {
		samples += header->type == PERF_RECORD_SAMPLE;
		libperf.consume(libperf.ring);
	}
	libperf.read_done(libperf.ring);
	return samples;
}

static double time_libperf(char *pages, long long *total)
{
	int64_t samples;
	double start, took;

	LIBPERF(void, evlist__enable, void *)(libperf.list);
	fault(CHAIN, pages);
	start = now();
	samples = drain_with_libperf();
	took = now() - start;
	LIBPERF(void, evlist__disable, void *)(libperf.list);
	*total += samples;
	return took / (double)samples;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *times, int count)
{
	qsort(times, (size_t)count, sizeof(*times), compare);
	return times[count / 2];
}

int main(int argc, char **argv)
{
	int rounds = argc >= 3 ? (int)strtol(argv[2], NULL, 10) : 0, fd;
	uint64_t fields =
		HWPMU_FIELD_ADDR | (rounds && argv[1][0] == 'c' ? HWPMU_FIELD_CALLCHAIN : 0);
	/* The marker before the frames is an entry too. */
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1,
		   .fields = fields, .flags = HWPMU_LIVE_STOPPED | HWPMU_LIVE_NO_RECORDS,
		   .ring_bytes = RING_BYTES, .max_callchain = CHAIN - 1,
		   .target.scope = HWPMU_SCOPE_THREAD);
	char *pages = mmap(NULL, (size_t)BATCH * getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct perf_event_mmap_page *bare = open_bare(fields, &fd);
	static double ours[MAX_ROUNDS], walked[MAX_ROUNDS], theirs[MAX_ROUNDS];
	struct hwpmu_stream *stream;
	long long total = 0, their_total = 0;
	long our_allocations = 0;

	if (argc > 3)
		open_libperf(argv[3], fields);
	if ((argc > 3 && !libperf.ring) || rounds < 1 || rounds > MAX_ROUNDS ||
	    bare == MAP_FAILED || hwpmu_open_sampler(NULL, &opts, &stream, NULL) < 0)
		return fputs("usage: bench_drain flat|chains ROUNDS [LIBPERF], with perf events\n",
			     stderr),
		       1;
	madvise(pages, (size_t)BATCH * getpagesize(), MADV_NOHUGEPAGE);
	for (int round = 0; round < rounds; round++) {
		int64_t samples;
		double start;

		allocations = 0;
		hwpmu_stream_start(stream, NULL);
		/* Takes the wake-up that the start left, which a running stream would not have. */
		hwpmu_stream_drain(stream, 0, NULL, NULL, NULL);
		fault(CHAIN, pages);
		start = now();
		samples = drain_with_hwpmu(stream);
		ours[round] = (now() - start) / (double)samples;
		hwpmu_stream_stop(stream, NULL);
		total += samples;
		our_allocations += allocations;

		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		fault(CHAIN, pages);
		start = now();
		samples = walk(bare);
		walked[round] = (now() - start) / (double)samples;
		ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);

		if (libperf.ring)
			theirs[round] = time_libperf(pages, &their_total);
	}
	printf("%lld %ld ", total, our_allocations);
	printf("%f %f %f %lld\n", median(ours, rounds), median(walked, rounds),
	       median(theirs, rounds), their_total);
	hwpmu_stream_close(stream);
	return 0;
}
