/* What a live profile says of the time that its samples don't show. */
#include <dlfcn.h>
#include <unistd.h>

#include "helpers.h"
#include "os/clock.h"
#include "profile/collect/backlog.h"
#include "support/fake_sys.h"
#include "support/work.h"

static struct hwpmu_error err;

static struct hwpmu_profile *open_with(struct hwpmu_profile_opts opts)
{
	struct hwpmu_profile *profile;

	test_need_perf();
	opts.size = sizeof(opts);
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	return profile;
}

static const char *notes_of(struct hwpmu_profile *profile)
{
	const char *kept;
	char *notes;

	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	kept = test_format("%s", notes);
	hwpmu_free(notes);
	return kept;
}

TEST(a_target_that_mostly_waited_is_called_idle)
{
	struct hwpmu_profile *profile = open_with((struct hwpmu_profile_opts){ 0 });

	work_spin(10);
	usleep(400000);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_CONTAINS(notes_of(profile), "the target was mostly idle");
	hwpmu_profile_close(profile);
}

/* Loop 0 leaves the child outside the profile, and loop 1 follows it. */
TEST_EACH(children_outside_the_profile_are_told_of_until_a_reset, 2)
{
	struct hwpmu_profile *snapshot, *profile = open_with((struct hwpmu_profile_opts){
						.target.flags = _i ? HWPMU_TARGET_CHILDREN : 0 });

	if (fork() == 0) {
		work_spin(200);
		_exit(0);
	}
	test_wait_for_success(-1);
	ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
	ck_assert_int_eq(strstr(notes_of(snapshot), "child processes used") != NULL, !_i);
	ck_assert_int_eq(code_row(TABLE(snapshot), "work_spin").total_samples > 100, _i);
	ck_assert_ptr_null(strstr(notes_of(profile), "child processes used"));
	hwpmu_profile_close(snapshot);
	hwpmu_profile_close(profile);
}

TEST(blocks_shorter_than_a_period_add_up_to_samples)
{
	struct hwpmu_profile *profile = open_with((struct hwpmu_profile_opts){
		.event = "cpu-clock", .period = 4000000, .flags = HWPMU_PROFILE_STOPPED });
	uint64_t spun = 0;

	for (int block = 0; block < 200; block++) {
		uint64_t before;

		ASSERT_OK(hwpmu_profile_start(profile, &err));
		before = hwp_thread_cpu_ns();
		work_spin(2);
		spun += hwp_thread_cpu_ns() - before;
		ASSERT_OK(hwpmu_profile_stop(profile, &err));
	}
	ck_assert_uint_gt(code_row(TABLE(profile), "work_spin").total_samples, spun / 4000000 / 2);
	hwpmu_profile_close(profile);
}

static bool is_starved[1024];

/* A hardware event that opens, but for which others always have the counters. */
static int open_starved(struct hwp_attr *attr, int pid, int cpu, int group, unsigned long flags)
{
	struct hwp_attr real = *attr;
	int fd;

	if (attr->type == HWP_TYPE_HARDWARE) {
		real.type = HWP_TYPE_SOFTWARE;
		real.config = HWP_SW_DUMMY;
		real.precise_ip = 0;
	}
	fd = real_sys.perf_event_open(&real, pid, cpu, group, flags);
	if (fd >= 0 && fd < (int)LENGTH(is_starved))
		is_starved[fd] = attr->type == HWP_TYPE_HARDWARE;
	return fd;
}

static ssize_t read_starved(int fd, void *to, size_t size)
{
	ssize_t got = real_sys.read(fd, to, size);

	if (got > 0 && fd < (int)LENGTH(is_starved) && is_starved[fd])
		((uint64_t *)to)[2] = 0;
	return got;
}

TEST(an_event_that_never_got_a_counter_is_all_unsampled)
{
	struct hwpmu_profile *profile;

	fake_sys.perf_event_open = open_starved;
	fake_sys.read = read_starved;
	profile = open_with((struct hwpmu_profile_opts){ .event = "cycles" });
	work_spin(100);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(summary_of(profile).samples, 0);
	ck_assert_uint_ge(summary_of(profile).lost, 90);
	ck_assert_double_eq(code_row(TABLE(profile), "[not sampled]").share, 1);
	ASSERT_CONTAINS(notes_of(profile), "had to wait for a counter");
	hwpmu_profile_close(profile);
}

static atomic_bool is_slow;

/* Stands for a binary that takes long to read, for many times what a ring holds. */
static int stat_slowly(const char *path, struct stat *out)
{
	if (atomic_exchange(&is_slow, false))
		work_spin(600);
	return real_sys.stat(path, out);
}

TEST(a_slow_binary_loses_no_samples)
{
	struct hwpmu_profile *profile;

	fake_sys.stat = stat_slowly;
	profile = open_with((struct hwpmu_profile_opts){ .event = "cpu-clock" });
	atomic_store(&is_slow, true);
	work_spin(700);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert(!atomic_load(&is_slow));
	ck_assert_uint_eq(summary_of(profile).lost, 0);
	ck_assert_uint_gt(summary_of(profile).samples, 500);
	hwpmu_profile_close(profile);
}

static atomic_bool is_short;

static int open_unless_short(const char *path, int flags, mode_t mode)
{
	return atomic_load(&is_short) ? -EMFILE : real_sys.open(path, flags, mode);
}

static void work_in_new_places(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);
	unsigned long (*checksum)(unsigned long, const void *, unsigned) =
		dlsym(library, "adler32");
	static char bytes[1 << 20];

	ck_assert(checksum);
	for (int i = 0; i < 200; i++)
		checksum(1, bytes, sizeof(bytes));
	work_spin(30);
}

TEST(code_first_seen_without_a_free_descriptor_gets_its_names_later)
{
	const struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	fake_sys.open = open_unless_short;
	profile = open_with((struct hwpmu_profile_opts){ .target.flags = HWPMU_TARGET_CHILDREN });
	atomic_store(&is_short, true);
	if (fork() == 0) {
		work_spin(20);
		_exit(0);
	}
	work_in_new_places();
	test_wait_for_success(-1);
	ck_assert_uint_gt(summary_of(profile).samples, 40);
	atomic_store(&is_short, false);
	work_spin(50);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	table = TABLE(profile);
	ck_assert_uint_eq(summary_of(profile).lost, 0);
	ck_assert_uint_gt(code_row(table, "adler32_z").samples, 5);
	ck_assert_uint_gt(code_row(table, "main").total_samples, 30);
	hwpmu_profile_close(profile);
}

struct taken {
	uint64_t samples, with_copies;
};

static int count_taken(void *user, const struct hwpmu_sample *sample,
		       const struct hwp_sample_extras *extras, struct hwpmu_error *failure)
{
	struct taken *taken = user;

	(void)extras;
	(void)failure;
	if (sample->ip != taken->samples)
		ck_abort_msg("the samples are out of order");
	taken->samples++;
	taken->with_copies += sample->user_stack_size != 0;
	return 0;
}

TEST(a_full_backlog_gives_up_copies_first_and_then_counts_its_losses)
{
	enum {
		SAMPLES = 200000,
		PERIOD = 7,
	};
	static const uint8_t stack[32768];
	struct hwpmu_sample sample = { .fields = HWPMU_FIELD_PERIOD,
				       .period = PERIOD,
				       .user_stack = stack,
				       .user_stack_size = sizeof(stack) };
	struct hwp_backlog backlog;
	struct taken taken = { 0 };

	hwp_backlog_init(&backlog, (struct hwp_backlog_sink){ count_taken, NULL, &taken });
	ASSERT_OK(hwp_backlog_begin(&backlog, &err));
	for (sample.ip = 0; sample.ip < SAMPLES; sample.ip++)
		if (!hwp_backlog_add_sample(&backlog, &sample, &(struct hwp_sample_extras){ 0 },
					    false))
			ck_abort();
	ASSERT_OK(hwp_backlog_end(&backlog, &err));
	ck_assert_uint_gt(taken.with_copies, 1000);
	ck_assert_uint_gt(taken.samples, 100000);
	ck_assert_uint_lt(taken.samples, SAMPLES);
	ck_assert_uint_eq(hwp_backlog_get_losses(&backlog).samples, SAMPLES - taken.samples);
	ck_assert_uint_eq(hwp_backlog_get_losses(&backlog).events,
			  PERIOD * (SAMPLES - taken.samples));
}
