/* Streams that take stacks: the size of their rings and copies, and that they lose nothing. */
#include <sys/resource.h>
#include <unistd.h>

#include "live.h"
#include "support/fake_ring.h"
#include "support/tree.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define PROCESS 5000000

static struct hwpmu_error err;

static void need_copies(void)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
	test_skip(SKIP_ARCHITECTURE, "stacks are copied on x86-64 and arm64");
#endif
}

static int limit_like_a_login(int resource, uint64_t *out)
{
	*out = resource == RLIMIT_MEMLOCK ? 8 * MIB : 1024;
	return 0;
}

static int has_none(int capability)
{
	(void)capability;
	return 0;
}

static int has_all(int capability)
{
	(void)capability;
	return 1;
}

static struct hwpmu_stream *open_scripted(int cpus, int threads, bool is_root, uint64_t frequency)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_STACKS, .frequency = frequency,
		   .target.id = PROCESS);
	const char *root = tree_new(cpus);
	struct hwpmu_context *ctx = tree_context(root);
	struct hwpmu_stream *stream;

	need_copies();
	tree_write(root, test_format("proc/%d/status", PROCESS),
		   test_format("Name:\tx\nTgid:\t%d\n", PROCESS));
	tree_write(root, test_format("proc/%d/maps", PROCESS), "");
	for (int i = 0; i < threads; i++)
		tree_write(root, test_format("proc/%d/task/%d/comm", PROCESS, PROCESS + i), "x\n");
	fake_rings_install();
	fake_sys.getrlimit = limit_like_a_login;
	fake_sys.has_capability = is_root ? has_all : has_none;
	ASSERT_OK(hwpmu_open_sampler(ctx, &opts, &stream, &err));
	hwpmu_context_close(ctx);
	return stream;
}

static const struct {
	int cpus, threads;
	bool is_root;
	uint64_t frequency, least_copy, most_locked;
} machines[] = {
	{ 2, 1, true, 1000, 32 * KIB, 9 * MIB },
	/* Half of the limit is left for the host. */
	{ 2, 1, false, 1000, 32 * KIB, 2 * 516 * KIB + 4 * MIB },
	{ 8, 4, false, 1000, 32 * KIB, 8 * 516 * KIB + 8 * MIB },
	{ 64, 1, true, 1000, 32 * KIB, 70 * MIB },
	{ 128, 1, false, 1000, 16 * KIB, 128 * 516 * KIB + 8 * MIB },
	{ 128, 1, true, 1000, 16 * KIB, 72 * MIB },
	/* Each thread has a ring, and the first thread's is the large one. */
	{ 128, 130, false, 1000, 32 * KIB, 128 * 516 * KIB + 8 * MIB },
	{ 2, 1, true, 20000, 4 * KIB, 9 * MIB },
};

TEST_EACH(rings_are_modest_and_hold_25_ms_of_samples, LENGTH(machines))
{
	struct hwpmu_stream *stream = open_scripted(machines[_i].cpus, machines[_i].threads,
						    machines[_i].is_root, machines[_i].frequency);
	uint64_t locked = 0, smallest_copy = UINT64_MAX;

	if (sysconf(_SC_PAGESIZE) != 4096)
		test_skip(SKIP_ARCHITECTURE, "these limits are those of 4 KiB pages");
	for (size_t i = 0; i < fake_rings.count; i++) {
		const struct fake_event *event = &fake_rings.events[i];
		uint64_t copy = event->attr.sample_stack_user;

		if (event->fd < 0 || !event->page)
			continue;
		locked += event->page->data_offset + event->page->data_size;
		if (!copy)
			continue;
		smallest_copy = copy < smallest_copy ? copy : smallest_copy;
		ck_assert_uint_ge(event->page->data_size / (copy + 400),
				  machines[_i].frequency * 25 / 1000);
		ck_assert(event->attr.watermark &&
			  event->attr.wakeup <= event->page->data_size / 4);
	}
	ck_assert_uint_le(locked, machines[_i].most_locked);
	ck_assert_uint_ge(fake_rings_sampler(0)->attr.sample_stack_user, machines[_i].least_copy);
	ck_assert_int_eq(strstr(notes_of(stream), "bytes of stack") != NULL,
			 smallest_copy < 32 * KIB);
	hwpmu_stream_close(stream);
}

struct faults {
	struct watched watched;
	size_t with_copies;
};

static int count_copies(const struct hwpmu_sample *sample, void *user)
{
	struct faults *faults = user;
	size_t before = faults->watched.hits;

	count_hits(sample, &faults->watched);
	faults->with_copies += faults->watched.hits > before && sample->user_stack_size;
	return 0;
}

/* Loop 0 reads often enough for every copy; loop 1 lets them overflow. */
TEST_EACH(page_faults_give_up_their_stacks_and_are_not_lost, 2)
{
	enum {
		PAGES = 3000,
		AT_ONCE = 5,
	};
	struct faults faults = { watch_pages(PAGES) };
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct hwpmu_stream *stream;

	need_copies();
	stream = open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_STACKS,
							  .ring_bytes = 2 * MIB,
							  .target.scope = HWPMU_SCOPE_THREAD });
	for (size_t done = 0; done < PAGES; done += AT_ONCE) {
		work_touch_pages(faults.watched.first + done * page, AT_ONCE);
		/* Reading a ring for the first time faults too, so leave nothing behind. */
		for (int pass = 0; !_i && pass < 3; pass++)
			ASSERT_OK(hwpmu_stream_drain(stream, 0, count_copies, &faults, &err));
	}
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_run(stream, count_copies, &faults, &err));
	ck_assert_uint_eq(faults.watched.hits, PAGES);
	ck_assert_uint_eq(stats_of(stream).lost, 0);
	ck_assert_uint_ge(faults.with_copies, _i ? 10 : PAGES * 9 / 10);
	ck_assert_uint_le(faults.with_copies, _i ? PAGES * 9 / 10 : PAGES);
	hwpmu_stream_close(stream);
}
