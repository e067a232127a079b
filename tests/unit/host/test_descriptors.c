/* The host closes all descriptors, as a daemon does, and its own files take their numbers. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "support/test.h"
#include "support/work.h"

#define TAKEN 64

static struct hwpmu_error err;

/* The test framework's own lie below. */
static int first_free(void)
{
	int fd = dup(0);

	close(fd);
	return fd;
}

static void close_from(int first)
{
	for (int fd = first; fd < 1024; fd++)
		close(fd);
}

enum kind {
	FILES,
	EVENT_LOOP,
	KINDS
};

static void take_over(int first, enum kind kind, const char *path)
{
	close_from(first);
	for (int i = 0; i < TAKEN; i++) {
		int fd = kind == FILES ? open(path, O_RDWR | O_CREAT | O_APPEND, 0600)
			 : i == 0      ? epoll_create1(0)
				       : eventfd(1, EFD_NONBLOCK);

		ck_assert_int_ge(fd, 0);
	}
}

static void check_untouched(int first, enum kind kind)
{
	for (int fd = first; fd < first + TAKEN; fd++) {
		uint64_t count;

		ck_assert_msg(fcntl(fd, F_GETFD) >= 0, "descriptor %d was closed", fd);
		if (kind == FILES)
			ck_assert_int_eq(lseek(fd, 0, SEEK_END), 0);
		else if (fd > first)
			ck_assert(read(fd, &count, sizeof(count)) == sizeof(count) && count == 1);
	}
}

TEST_EACH(a_stream_says_so_and_leaves_the_new_files_alone, 2 * KINDS)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = _i / KINDS ? HWPMU_LIVE_PER_THREAD : 0);
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	const char *path = test_format("%s/host.dat", test_folder());
	int first = first_free();
	struct hwpmu_stream *stream;

	test_need_perf();
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	take_over(first, _i % KINDS, path);
	hwpmu_stream_wake(stream);
	ck_assert_int_eq(hwpmu_stream_fd(stream), -EBADF);
	ASSERT_FAILS(hwpmu_stream_poll(stream, -1, NULL, NULL, &err), HWPMU_REASON_CHANGED,
		     "has closed the descriptors");
	ASSERT_FAILS(hwpmu_stream_get_stats(stream, &stats, &err), HWPMU_REASON_CHANGED, "closed");
	ASSERT_FAILS(hwpmu_stream_stop(stream, &err), HWPMU_REASON_CHANGED, "closed");
	hwpmu_stream_close(stream);
	check_untouched(first, _i % KINDS);
}

TEST_EACH(a_profile_says_so_and_leaves_the_new_files_alone, KINDS)
{
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	const char *path = test_format("%s/host.dat", test_folder());
	int first = first_free();
	struct hwpmu_profile *profile;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	work_spin(50);
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	take_over(first, _i, path);
	ASSERT_FAILS(hwpmu_profile_stop(profile, &err), HWPMU_REASON_CHANGED, "closed");
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ck_assert_uint_gt(summary.samples, 0);
	ck_assert(summary.flags & HWPMU_SUMMARY_LOST_AT_LEAST);
	hwpmu_profile_close(profile);
	check_untouched(first, _i);
}

TEST(closing_an_old_stream_leaves_the_events_of_a_new_one_alone)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults", .period = 1);
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	int first = first_free();
	struct hwpmu_stream *old, *new;

	test_need_perf();
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &old, &err));
	close_from(first);
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &new, &err));
	hwpmu_stream_close(old);
	work_fault_pages(100);
	ASSERT_OK(hwpmu_stream_get_stats(new, &stats, &err));
	ck_assert_uint_ge(stats.events, 100);
	hwpmu_stream_close(new);
}

static const unsigned char machine_code[16];

static int add_code(struct hwpmu_jit *jit, const char *name)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .address = (uintptr_t)machine_code,
		   .length = sizeof(machine_code), .name = name);

	return hwpmu_jit_add(jit, &code, &err);
}

/* The map ends in another writer's half line, so that a line of ours waits for the close. */
static struct hwpmu_jit *open_writing_registry(uint32_t flags)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = flags, .folder = test_folder());
	FILE *map = fopen(test_format("%s/perf-%d.map", opts.folder, getpid()), "w");
	struct hwpmu_jit *jit;

	ck_assert(map && fputs("1000 10 half", map) >= 0 && fclose(map) == 0);
	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	ASSERT_OK(add_code(jit, "before"));
	return jit;
}

#define BOTH_FILES (HWPMU_JIT_WRITE_PERF_MAP | HWPMU_JIT_WRITE_JITDUMP)

TEST_EACH(a_jit_registry_says_so_once_and_leaves_the_new_files_alone, 3 * KINDS)
{
	static const uint32_t flags[] = { HWPMU_JIT_WRITE_PERF_MAP, HWPMU_JIT_WRITE_JITDUMP,
					  BOTH_FILES };
	HWPMU_OPTS(hwpmu_jit_match, match);
	const char *path = test_format("%s/host.dat", test_folder());
	int first = first_free();
	struct hwpmu_jit *jit = open_writing_registry(flags[_i / KINDS]);

	take_over(first, _i % KINDS, path);
	ASSERT_FAILS(add_code(jit, "after"), HWPMU_REASON_CHANGED, "has closed the descriptors");
	ck_assert_int_eq(hwpmu_jit_find(jit, (uintptr_t)machine_code, 0, &match, &err), 1);
	ck_assert_str_eq(match.name, "after");
	ASSERT_OK(add_code(jit, "later"));
	hwpmu_jit_close(jit);
	check_untouched(first, _i % KINDS);
}

TEST_EACH(closing_a_jit_registry_leaves_the_new_files_alone, KINDS)
{
	const char *path = test_format("%s/host.dat", test_folder());
	int first = first_free();
	struct hwpmu_jit *jit = open_writing_registry(BOTH_FILES);

	take_over(first, _i, path);
	hwpmu_jit_close(jit);
	check_untouched(first, _i);
}

TEST(closing_a_jit_registry_in_a_forked_child_leaves_its_files_alone)
{
	const char *path = test_format("%s/host.dat", test_folder());
	int first = first_free();
	struct hwpmu_jit *jit = open_writing_registry(BOTH_FILES);
	pid_t child = fork();

	if (child == 0) {
		take_over(first, FILES, path);
		hwpmu_jit_close(jit);
		check_untouched(first, FILES);
		_exit(0);
	}
	test_wait_for_success(child);
	ASSERT_OK(add_code(jit, "after"));
	hwpmu_jit_close(jit);
}
