/* Tables by process and thread: who a sample belongs to, and what many threads cost. */
#include <unistd.h>

#include "fixture.h"
#include "profile/collect/collector.h"
#include "support/faults.h"

static void put_task(struct recording *r, uint32_t type, uint32_t pid, uint32_t tid,
		     uint32_t parent_pid, uint32_t parent_tid, uint64_t time)
{
	recording_begin(r, type, 0);
	recording_u32(r, pid);
	recording_u32(r, parent_pid);
	recording_u32(r, tid);
	recording_u32(r, parent_tid);
	recording_u64(r, time);
	recording_trailer(r, pid, time);
	recording_end(r);
}

static void put_name(struct recording *r, uint32_t pid, uint32_t tid, uint64_t time,
		     const char *name)
{
	recording_begin(r, PERF_RECORD_COMM, 0);
	recording_u32(r, pid);
	recording_u32(r, tid);
	recording_bytes(r, name, strlen(name) + 1);
	recording_trailer(r, pid, time);
	recording_end(r);
}

static void put_samples(struct recording *r, int times, uint32_t pid, uint32_t tid, uint64_t time)
{
	while (times--) {
		recording_begin(r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		recording_u64(r, UNMAPPED);
		recording_u32(r, pid);
		recording_u32(r, tid);
		recording_u64(r, time);
		recording_u64(r, 1000);
		recording_end(r);
	}
}

/* Each row as "samples name pid/tid process". */
static const char *rows_of(const struct hwpmu_profile_table *table)
{
	const struct hwpmu_code_row *row;
	const char *text = "";

	for (size_t i = 0; (row = hwpmu_profile_table_code(table, i)); i++)
		text = test_format("%s%d %s %u/%u %s\n", text, (int)row->samples, row->code.symbol,
				   row->pid, row->tid, row->process);
	return text;
}

static struct recording a_shell_session(void)
{
	struct recording r = fixture_new(0);

	put_name(&r, 10, 10, 1, "sh");
	put_task(&r, PERF_RECORD_FORK, 20, 20, 10, 10, 100);
	put_samples(&r, 1, 20, 20, 110);
	put_name(&r, 20, 20, 120, "server");
	put_samples(&r, 2, 20, 20, 130);
	put_task(&r, PERF_RECORD_FORK, 20, 21, 20, 20, 140);
	put_samples(&r, 4, 20, 21, 150);
	put_name(&r, 20, 21, 160, "a<worker threads>");
	put_samples(&r, 8, 20, 21, 170);
	put_task(&r, PERF_RECORD_EXIT, 20, 21, 10, 10, 180);
	put_task(&r, PERF_RECORD_EXIT, 20, 20, 10, 10, 190);
	put_task(&r, PERF_RECORD_FORK, 20, 20, 10, 10, 200);
	put_samples(&r, 16, 20, 20, 210);
	put_samples(&r, 32, 30, 21, 220);
	return r;
}

TEST(names_follow_forks_execs_renames_and_reused_ids)
{
	struct recording r = a_shell_session();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_profile_table *threads = TABLE(profile, .kind = HWPMU_TABLE_THREADS);

	ck_assert_str_eq(rows_of(TABLE(profile, .kind = HWPMU_TABLE_PROCESSES)),
			 "32 [unknown] 30/0 [unknown]\n16 sh 20/0 sh\n14 server 20/0 server\n"
			 "1 sh 20/0 sh\n");
	ck_assert_str_eq(rows_of(threads), "32 [unknown] 30/21 [unknown]\n16 sh 20/20 sh\n"
					   "8 a<worker thread 20/21 server\n4 server 20/21 server\n"
					   "2 server 20/20 server\n1 sh 20/20 sh\n");
	ASSERT_CONTAINS(text_of(threads), "share  samples  pid  tid  thread           process\n");
	ASSERT_CONTAINS(text_of(threads), "12.7%        8   20   21  a<worker thread  server\n");
}

static void tell(struct hwp_threads *threads, struct hwpmu_record record)
{
	if (!hwp_threads_record(threads, &record))
		ck_abort_msg("out of memory");
}

static const char *name_at(struct hwp_threads *threads, uint32_t pid, uint32_t tid, uint64_t time)
{
	struct hwp_span_of_time holds;
	struct hwp_task task = hwp_threads_identify(threads, pid, tid, time, &holds);

	return test_format("%s/%s", task.process.text, task.thread.text);
}

/* A live stream has a ring for each CPU, and reads them in turn. */
TEST_EACH(the_order_of_records_does_not_matter, 5)
{
	static const struct hwpmu_record records[] = {
		{ HWPMU_RECORD_NAME, .time = 10, .pid = 1, .tid = 1, .name = "first" },
		{ HWPMU_RECORD_FORK, .time = 20, .pid = 1, .tid = 2, .parent_tid = 1 },
		{ HWPMU_RECORD_NAME, .time = 30, .pid = 1, .tid = 1, .name = "second" },
		{ HWPMU_RECORD_FORK, .time = 40, .pid = 3, .tid = 3, .parent_tid = 2 },
		{ HWPMU_RECORD_NAME, .time = 50, .pid = 3, .tid = 3, .name = "third" },
	};
	struct hwp_threads threads = { 0 };

	for (size_t i = LENGTH(records); i--;)
		tell(&threads, records[(i + _i) % LENGTH(records)]);
	ck_assert_str_eq(name_at(&threads, 3, 3, 55), "third/third");
	ck_assert_str_eq(name_at(&threads, 3, 3, 45), "first/first");
	ck_assert_str_eq(name_at(&threads, 1, 2, 35), "second/first");
	ck_assert_str_eq(name_at(&threads, 1, 2, 25), "first/first");
	hwp_threads_free(&threads);
}

TEST(dead_threads_are_forgotten_and_living_ones_keep_their_names)
{
	struct hwp_collector *collector = calloc(1, sizeof(*collector));
	struct hwp_threads *threads = &collector->threads;
	size_t most = 0;

	hwp_collector_init(collector);
	tell(threads,
	     (struct hwpmu_record){ HWPMU_RECORD_NAME, .pid = 1, .tid = 1, .name = "main" });
	tell(threads, (struct hwpmu_record){ HWPMU_RECORD_FORK, .time = 1, .pid = 1, .tid = 2,
					     .parent_tid = 1 });
	tell(threads, (struct hwpmu_record){ HWPMU_RECORD_EXIT, .time = 2, .pid = 1, .tid = 1 });
	for (uint32_t tid = 3; tid < 1000000; tid++) {
		tell(threads, (struct hwpmu_record){ HWPMU_RECORD_FORK, .time = tid, .pid = 1,
						     .tid = tid, .parent_tid = 2 });
		tell(threads,
		     (struct hwpmu_record){ HWPMU_RECORD_EXIT, .time = tid, .pid = 1, .tid = tid });
		most = HWP_MAX(most, threads->all.count);
	}
	ck_assert_uint_lt(most, 50000);
	ck_assert_str_eq(name_at(threads, 1, 999999, 999999), "main/main");
	hwp_collector_reset(collector, 0);
	hwp_collector_reset(collector, 0);
	ck_assert_uint_eq(threads->all.count, 2);
	ck_assert_str_eq(name_at(threads, 1, 2, UINT64_MAX), "main/main");
	hwp_collector_free(collector);
	free(collector);
}

enum {
	SHORT_TASKS = 40000
};

/* Tasks of one sample each, between a light thread that lives on and a heavy one that ends. */
static struct recording many_short_tasks(bool are_processes, bool differ_in_name)
{
	struct recording r = fixture_new(0);

	put_name(&r, 1, 1, 1, "service");
	put_samples(&r, 1, 1, 1, 2);
	for (uint32_t tid = 100; tid < 100 + SHORT_TASKS; tid++) {
		uint32_t pid = are_processes ? tid : 1;
		char name[16];

		snprintf(name, sizeof(name), "job %u", differ_in_name ? tid : 0);
		put_task(&r, PERF_RECORD_FORK, pid, tid, 1, 1, tid);
		put_name(&r, pid, tid, tid, name);
		put_samples(&r, tid == 30000 ? 501 : 1, pid, tid, tid);
		put_task(&r, PERF_RECORD_EXIT, pid, tid, 1, 1, tid);
	}
	return r;
}

TEST_EACH(many_short_tasks_are_merged_and_no_sample_is_dropped, 4)
{
	struct recording r = many_short_tasks(_i & 1, _i & 2);
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_profile_table *threads = TABLE(profile, .kind = HWPMU_TABLE_THREADS);
	const struct hwpmu_code_row *row;
	uint64_t samples = 0, of_heavy = 0;
	size_t rows = 0;

	for (; (row = hwpmu_profile_table_code(threads, rows)); rows++) {
		samples += row->samples;
		of_heavy += row->tid == 30000 ? row->samples : 0;
	}
	ck_assert_uint_lt(rows, SHORT_TASKS / 4);
	ck_assert_uint_eq(samples, 1 + SHORT_TASKS + 500);
	ck_assert_uint_eq(of_heavy, 501);
	ck_assert_uint_eq(code_row(threads, "service").tid, 1);
	row = hwpmu_profile_table_code(threads, 0);
	ck_assert_uint_eq(row->tid, 0);
	ck_assert_str_eq(row->process,
			 ((const char *[]){ "service", "job 0", "service", "[others]" })[_i]);
	if (!(_i & 1))
		ck_assert_str_eq(rows_of(TABLE(profile, .kind = HWPMU_TABLE_PROCESSES)),
				 "40501 service 1/0 service\n");
}

static int tasks_scenario(void *path, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = HWPMU_TABLE_PROCESSES);
	struct hwpmu_profile_table *table = NULL;
	struct hwpmu_profile *profile;
	int rc = fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, failure);

	if (rc == 0)
		rc = hwpmu_profile_table_open(profile, &opts, &table, failure);
	ck_assert(rc < 0 || code_row(table, "server").samples == 14);
	hwpmu_profile_table_close(table);
	hwpmu_profile_close(profile);
	return rc;
}

TEST(tables_of_tasks_survive_every_fault)
{
	struct recording r = a_shell_session();

	inject_faults(tasks_scenario, (void *)fixture_save(&r));
}
