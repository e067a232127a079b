/* A live profile that also writes a recording, and the profile of that recording. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"
#include "support/faults.h"
#include "support/tree.h"
#include "support/work.h"

static struct hwpmu_error err;

static struct hwpmu_profile *read_back(const char *path)
{
	struct hwpmu_profile *profile;

	ASSERT_OK(fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, &err));
	return profile;
}

static const char *new_path(void)
{
	return test_format("%s/perf.data", test_folder());
}

static void fault_in_region(struct hwpmu_profile *profile, const char *name, size_t pages)
{
	ASSERT_OK(hwpmu_profile_region_begin(profile, name, &err));
	work_fault_pages(pages);
	ASSERT_OK(hwpmu_profile_region_end(profile, &err));
}

TEST(a_recording_is_complete_after_each_stop_and_keeps_what_a_reset_drops)
{
	const char *path = new_path();
	struct hwpmu_profile *live = PROFILE_FAULTS(.record = path), *copy, *snapshot;

	fault_in_region(live, "first", 30);
	ASSERT_OK(hwpmu_profile_stop(live, &err));
	copy = read_back(path);
	ck_assert_str_eq(text_of(TABLE(copy, .kind = HWPMU_TABLE_LINES)),
			 text_of(TABLE(live, .kind = HWPMU_TABLE_LINES)));
	hwpmu_profile_close(copy);

	ASSERT_OK(hwpmu_profile_start(live, &err));
	fault_in_region(live, "second", 20);
	ASSERT_OK(hwpmu_profile_snapshot(live, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
	fault_in_region(live, "third", 10);
	hwpmu_profile_close(snapshot);
	hwpmu_profile_close(live);
	copy = read_back(path);
	ck_assert_uint_eq(touches(copy, "first"), 30);
	ck_assert_uint_eq(touches(copy, "second"), 20);
	ck_assert_uint_eq(touches(copy, "third"), 10);
	ck_assert(!(summary_of(copy).flags & HWPMU_SUMMARY_TRUNCATED));
	hwpmu_profile_close(copy);
}

TEST(a_profile_that_never_ran_leaves_the_old_file_alone)
{
	const char *folder = test_folder(), *path = test_format("%s/perf.data", folder);
	struct stat status;

	tree_write_bytes(folder, "perf.data", "old", 3);
	hwpmu_profile_close(PROFILE_FAULTS(.record = path, .flags = HWPMU_PROFILE_STOPPED));
	ck_assert(stat(path, &status) == 0 && status.st_size == 3);
	ck_assert(unlink(path) == 0 && rmdir(folder) == 0);
}

TEST(a_forked_child_leaves_the_recording_alone)
{
	const char *path = new_path();
	struct hwpmu_profile *live = PROFILE_FAULTS(.record = path, .flags = HWPMU_PROFILE_STOPPED);
	pid_t child = fork();

	if (!child) {
		hwpmu_profile_close(live);
		_exit(0);
	}
	test_wait_for_success(child);
	ASSERT_OK(hwpmu_profile_start(live, &err));
	fault_in_region(live, "work", 10);
	hwpmu_profile_close(live);
	live = read_back(path);
	ck_assert_uint_eq(touches(live, "work"), 10);
	hwpmu_profile_close(live);
}

TEST(only_a_live_profile_is_recorded)
{
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	ASSERT_FAILS(fixture_open(fixture_save(&r),
				  (struct hwpmu_profile_opts){ .record = new_path() }, &profile,
				  &err),
		     HWPMU_REASON_BAD_INPUT, "live");
}

static int record_faults(void *path, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .period = 1, .record = path,
		   .flags = HWPMU_PROFILE_FLAT | HWPMU_PROFILE_USER_ONLY, .ring_bytes = 1 << 16);
	struct hwpmu_profile *profile;
	int rc = hwpmu_profile_open(NULL, &opts, &profile, failure);

	if (rc == 0)
		rc = hwpmu_profile_region_begin(profile, "work", failure);
	work_fault_pages(5);
	if (rc == 0)
		rc = hwpmu_profile_stop(profile, failure);
	hwpmu_profile_close(profile);
	return rc;
}

TEST(recording_survives_every_fault)
{
	test_need_perf();
	inject_faults(record_faults, (void *)(uintptr_t)new_path());
}

static int read_faults(void *path, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	struct hwpmu_profile *profile = NULL;
	int rc = fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, failure);

	if (rc == 0)
		rc = hwpmu_profile_get_summary(profile, &summary, failure);
	ck_assert(rc < 0 || summary.samples >= 5);
	hwpmu_profile_close(profile);
	return rc;
}

TEST(reading_a_recording_survives_every_fault)
{
	void *path = (void *)(uintptr_t)new_path();

	test_need_perf();
	ASSERT_OK(record_faults(path, &err));
	inject_faults(read_faults, path);
}
