#include <pthread.h>
#include <unistd.h>

#include "helpers.h"
#include "profile/collect/regions.h"
#include "support/fake_sys.h"
#include "support/work.h"

static struct hwpmu_error err;

static void begin(struct hwpmu_profile *profile, const char *name)
{
	ck_assert_int_eq(hwpmu_profile_region_begin(profile, name, NULL), 0);
}

static void end(struct hwpmu_profile *profile)
{
	ck_assert_int_eq(hwpmu_profile_region_end(profile, NULL), 0);
}

static void *fault_in_own_region(void *profile)
{
	work_fault_pages(1);
	begin(profile, "worker");
	work_fault_pages(400);
	return NULL;
}

TEST(regions_nest_and_belong_to_their_thread)
{
	const struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;
	pthread_t worker;

	work_fault_pages(1);
	profile = PROFILE_FAULTS();
	begin(profile, "frame");
	work_fault_pages(100);
	ck_assert_int_eq(pthread_create(&worker, NULL, fault_in_own_region, profile), 0);
	begin(profile, "physics");
	work_fault_pages(20);
	pthread_join(worker, NULL);
	end(profile);
	end(profile);
	begin(profile, "physics");
	work_fault_pages(3);
	end(profile);
	work_fault_pages(5);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));

	ck_assert_uint_eq(touches(profile, "frame"), 120);
	ck_assert_uint_eq(touches(profile, "frame/physics"), 20);
	ck_assert_uint_eq(touches(profile, "physics"), 23);
	ck_assert_uint_eq(touches(profile, "worker"), 400);
	ck_assert_uint_eq(touches(profile, "[none]"), 6);
	table = TABLE(profile, .kind = HWPMU_TABLE_REGIONS);
	ck_assert_uint_ge(code_row(table, "frame").samples, 100);
	ck_assert_uint_eq(code_row(table, "frame").total_samples,
			  code_row(table, "frame").samples +
				  code_row(table, "frame/physics").samples);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED, .region = "frame/physics"),
			"region:frame;region:physics;");
	hwpmu_profile_close(profile);
}

static void *enter_many_regions(void *profile)
{
	/* Mapped once: each mapping costs a sanitizer faults of its own, enough to fill a ring. */
	char *pages = work_map_pages(400);
	size_t touched = 0;
	/* Check's assertions are too slow to run this often. */
	int failures = 0;

	for (int i = 0; i < 30000; i++) {
		failures += hwpmu_profile_region_begin(profile, i % 2 ? "odd" : "even", NULL) != 0;
		if (i % 100 == 0 || i % 300 == 1)
			work_touch_pages(pages + touched++ * getpagesize(), 1);
		failures += hwpmu_profile_region_end(profile, NULL) != 0;
	}
	work_unmap_pages(pages, 400);
	ck_assert_int_eq(failures, 0);
	return NULL;
}

TEST(labels_stay_exact_while_the_logs_are_trimmed)
{
	struct hwpmu_profile *profile;
	pthread_t threads[3];

	work_fault_pages(1);
	/* Without chains, the rings also hold the faults that a sanitizer adds as the logs grow. */
	profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_FLAT);
	for (size_t i = 0; i < LENGTH(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, enter_many_regions, profile), 0);
	for (size_t i = 0; i < LENGTH(threads); i++) {
		summary_of(profile);
		pthread_join(threads[i], NULL);
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(touches(profile, "even"), 3 * 300);
	ck_assert_uint_eq(touches(profile, "odd"), 3 * 100);
	hwpmu_profile_close(profile);
}

static int pretend_tid;

static int get_pretend_tid(void)
{
	return pretend_tid;
}

TEST(threads_that_are_gone_leave_nothing_behind)
{
	struct hwp_regions regions;

	hwp_regions_init(&regions);
	fake_sys.gettid = get_pretend_tid;
	for (pretend_tid = 1; pretend_tid <= 100; pretend_tid++) {
		ASSERT_OK(hwp_regions_begin(&regions, "never ended", &err));
		ck_assert_uint_ne(hwp_regions_at(&regions, getpid(), pretend_tid, UINT64_MAX),
				  HWP_REGION_NONE);
		/* As if a worker process had got the id, after an exit whose record was lost. */
		ck_assert_uint_eq(hwp_regions_at(&regions, getpid() + 1, pretend_tid, UINT64_MAX),
				  HWP_REGION_NONE);
		hwp_regions_thread_exited(&regions, pretend_tid, hwp_sys_now());
		ck_assert_uint_eq(hwp_regions_at(&regions, getpid(), pretend_tid, UINT64_MAX),
				  HWP_REGION_NONE);
	}
	hwp_regions_trim(&regions);
	hwp_regions_trim(&regions);
	ck_assert_uint_eq(regions.threads.count, 0);
	hwp_regions_free(&regions);
}

static void *end_inside_a_region(void *regions)
{
	hwp_regions_begin(regions, "never ended", NULL);
	return NULL;
}

TEST(threads_that_end_unheard_leave_nothing_behind)
{
	struct hwp_regions regions;
	pthread_t thread;

	hwp_regions_init(&regions);
	ASSERT_OK(hwp_regions_begin(&regions, "still open", &err));
	for (int i = 0; i < 20; i++) {
		ck_assert_int_eq(pthread_create(&thread, NULL, end_inside_a_region, &regions), 0);
		pthread_join(thread, NULL);
	}
	ck_assert_uint_eq(regions.threads.count, 21);
	/* A thread's id outlasts its join by a moment. */
	for (int tries = 0; tries < 10000 && regions.threads.count > 1; tries++) {
		hwp_regions_trim(&regions);
		usleep(1000);
	}
	ck_assert_uint_eq(regions.threads.count, 1);
	ASSERT_OK(hwp_regions_end(&regions, &err));
	hwp_regions_free(&regions);
}

TEST(misuse_of_regions_is_refused)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, misspelt, .region = "dep");
	struct hwpmu_profile *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_STOPPED);
	struct hwpmu_profile_table *table;

	ASSERT_FAILS(hwpmu_profile_region_end(profile, &err), HWPMU_REASON_BAD_STATE, "no region");
	ASSERT_FAILS(hwpmu_profile_region_begin(profile, "", &err), HWPMU_REASON_BAD_INPUT, "name");
	ASSERT_FAILS(hwpmu_profile_region_begin(profile, test_format("%1025s", "x"), &err),
		     HWPMU_REASON_LIMIT, "1024");
	for (int depth = 0; depth < 64; depth++)
		begin(profile, "deep");
	ASSERT_FAILS(hwpmu_profile_region_begin(profile, "deep", &err), HWPMU_REASON_LIMIT, "64");
	ASSERT_FAILS(hwpmu_profile_table_open(profile, &misspelt, &table, &err),
		     HWPMU_REASON_NOT_FOUND, "dep");
	ASSERT_CONTAINS(err.remedy, "deep");
	hwpmu_profile_close(profile);
}

TEST(the_number_of_regions_is_bounded)
{
	struct hwpmu_profile *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_STOPPED);
	int count = 0;
	char name[16];

	do {
		hwpmu_profile_region_end(profile, NULL);
		snprintf(name, sizeof(name), "%d", count++);
	} while (count < 70000 && hwpmu_profile_region_begin(profile, name, &err) == 0);
	ck_assert_int_eq(count, 65537);
	ck_assert_uint_eq(err.reason, HWPMU_REASON_LIMIT);
	begin(profile, "0");
	hwpmu_profile_close(profile);
}

TEST(resets_make_room_for_new_names_and_keep_the_open_regions)
{
	struct hwpmu_profile *snapshot, *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_FLAT);
	char name[32];

	ASSERT_OK(hwpmu_profile_region_begin(profile, "gone", &err));
	ASSERT_OK(hwpmu_profile_region_end(profile, &err));
	ASSERT_OK(hwpmu_profile_region_begin(profile, "service", &err));
	ASSERT_OK(hwpmu_profile_region_begin(profile, "loop", &err));
	for (int request = 0; request < 100000; request++) {
		snprintf(name, sizeof(name), "request %d", request);
		if (hwpmu_profile_region_begin(profile, name, &err) < 0 ||
		    hwpmu_profile_region_end(profile, &err) < 0)
			ck_abort_msg("%s", err.message);
		if (request % 10000 != 9999)
			continue;
		ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
		hwpmu_profile_close(snapshot);
	}
	work_fault_pages(30);
	ASSERT_OK(hwpmu_profile_region_end(profile, &err));
	work_fault_pages(12);
	ck_assert_uint_eq(touches(profile, "service/loop"), 30);
	ck_assert_uint_eq(touches(profile, "service"), 42);
	hwpmu_profile_close(profile);
}
