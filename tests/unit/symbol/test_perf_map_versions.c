/* Which of a perf map's lines a sample belongs to. */
#include <unistd.h>

#include "os/file_time.h"
#include "perf_map_rig.h"
#include "support/tree.h"

TEST(versions_at_one_address_keep_their_samples)
{
	uint64_t first, undelivered, second;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n");
	first = sample(0x1000);
	undelivered = hwp_sys_now();
	write_apart("a", "1000 10 second\n");
	second = sample(0x1000);
	ASSERT_NAME(sample_at(0x1000, undelivered), "first");
	ASSERT_NAME(first, "first");
	ASSERT_NAME(second, "second");
	finish();
}

TEST(only_samples_between_two_reads_are_in_doubt)
{
	uint64_t before, between;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n2000 10 JS:^f a.js:1:2\n3000 10 kept\n");
	before = sample(0x1000);
	between = hwp_sys_now();
	write_apart("a", "1000 10 second\n2000 10 JS:*f a.js:1:2\n4000 10 new\n5000 10 last\n");
	ASSERT_NAME(sample(0x1000), "second");
	ASSERT_NAME(before, "first");
	ASSERT_NAME(sample_at(0x1000, between), "first or another");
	ASSERT_NAME(sample_at(0x2000, between), "JS:f a.js:1:2");
	ASSERT_NAME(sample_at(0x3000, between), "kept");
	ASSERT_NAME(sample_at(0x4000, between), "new");
	finish();
}

TEST(a_writer_that_is_late_gets_its_names)
{
	uint64_t first, either, second, kept, last;

	claim_map();
	follow_self();
	first = sample(0x1000);
	either = sample(0x2000);
	write_apart("a", "1000 10 first\n2000 10 one\n2000 10 two\n3000 10 kept\n");
	second = sample(0x1000);
	kept = sample(0x3000);
	write_apart("a", "1000 10 second\n");
	ASSERT_NAME(first, "first");
	ASSERT_NAME(either, "two or another");
	ASSERT_NAME(second, "second or another");
	ASSERT_NAME(kept, "kept");
	last = sample(0x1000);
	ASSERT_NAME(last, "second or another");
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ASSERT_NAME(last, "second");
	finish();
}

TEST(the_jvms_list_holds_until_it_writes_another)
{
	claim_map();
	follow_self();
	rig_map(writer.symbols, writer.pid, 0, 0x100000, 0x1000, "/jdk/lib/server/libjvm.so");
	write_apart("w", "1000 10 f\n");
	ASSERT_NAME(sample(0x1000), "f");
	finish();
}

/* Lists "first" through a buffer, and then other code until the buffer has been written once. */
static FILE *begin_buffered_map(size_t buffer_bytes, int line_bytes)
{
	static char buffer[4096];
	FILE *file = fopen(writer.path, "w");

	ck_assert(file && setvbuf(file, buffer, _IOFBF, buffer_bytes) == 0);
	for (size_t size = 0; size <= buffer_bytes; size += line_bytes)
		fprintf(file, "%-*s\n", line_bytes - 1, size ? "2000 10 other" : "1000 10 first");
	pause_a_little();
	return file;
}

/* The file ends inside a line at 4 KiB, between two lines there, or inside one elsewhere. */
TEST_EACH(a_line_in_the_writers_buffer_leaves_no_old_name_as_sure, 6)
{
	bool is_killed = _i / 3;
	uint64_t reused, kept;
	FILE *file;

	claim_map();
	follow_self();
	file = begin_buffered_map(_i % 3 == 2 ? 1000 : 4096, _i % 3 == 1 ? 32 : 30);
	fputs("1000 10 second\n", file);
	reused = sample(0x1000);
	kept = sample(0x2000);
	ASSERT_NAME(reused, "first or another");
	pause_a_little();
	if (!is_killed)
		fflush(file);
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ASSERT_NAME(reused, is_killed ? "first or another" : "second or another");
	ASSERT_NAME(kept, is_killed ? "other or another" : "other");
	fclose(file);
	finish();
}

TEST_EACH(a_recording_doubts_a_cut_map_from_its_last_write_on, 2)
{
	struct timespec recorded_at;
	uint64_t before, after;
	FILE *file;

	become(5000000 + (uint32_t)getpid());
	writer.symbols = rig_open(0, NULL);
	map_code(0);
	before = hwp_sys_now();
	pause_a_little();
	pause_a_little();
	file = begin_buffered_map(4096, 30);
	if (_i)
		fflush(file);
	after = hwp_sys_now();
	clock_gettime(CLOCK_REALTIME, &recorded_at);
	writer.symbols->provenance.written_at = hwp_nanoseconds(recorded_at);
	ck_assert_int_eq(hwp_sources_begin(writer.symbols), 0);
	before = sample_at(0x1000, before);
	ASSERT_NAME(sample_at(0x1000, after), _i ? "first" : "first or another");
	ASSERT_NAME(before, "first");
	fclose(file);
	finish();
}

/* No address is without a line, so only the time of the write gives the buffer away. */
TEST_EACH(lines_that_come_with_the_exit_may_have_been_held_back, 2)
{
	uint64_t reused;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n3000 10 kept\n");
	reused = sample(0x1000);
	pause_a_little();
	put("a", _i ? "1000 10 second\n1000 10 first\n" : "1000 10 second\n");
	sample(0x3000);
	tell(HWPMU_RECORD_EXIT, 0, last_write(), 1);
	ASSERT_NAME(reused, _i ? "first or another" : "second or another");
	finish();
}

TEST(the_first_write_that_is_seen_may_be_a_whole_buffer)
{
	uint64_t before;

	claim_map();
	follow_self();
	before = hwp_sys_now();
	write_apart("a", "1000 10 first\n1000 10 second\n");
	ASSERT_NAME(sample_at(0x1000, before), "second or another");
	finish();
}

TEST(a_writer_that_turns_out_to_be_late_leaves_no_old_name_as_sure)
{
	uint64_t reused, kept;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n3000 10 kept\n");
	reused = sample(0x1000);
	kept = sample(0x3000);
	sample(0x2000);
	write_apart("a", "1000 10 second\n2000 10 held back\n");
	ASSERT_NAME(reused, "second or another");
	ASSERT_NAME(kept, "kept");
	finish();
}

TEST_EACH(a_map_that_is_written_anew_is_read_anew, 6)
{
	static const char *const texts[] = { "1000 10 new\n", "1000 10 new\n3000 10 others\n",
					     "1000 10 new\n3000 10 a longer name\n4000 10 more\n" };
	const char *spare;
	uint64_t old, dropped;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 old\n2000 10 second\n");
	old = sample(0x1000);
	dropped = sample(0x2000);
	if (_i < 3) {
		write_apart("w", texts[_i]);
	} else {
		spare = test_format("%s.new", writer.path);
		tree_write("/", spare, texts[_i - 3]);
		pause_a_little();
		ck_assert_int_eq(rename(spare, writer.path), 0);
		pause_a_little();
	}
	ASSERT_NAME(sample(0x1000), "new");
	ASSERT_NAME(sample(0x2000), "?");
	ASSERT_NAME(old, "old");
	ASSERT_NAME(dropped, "second");
	ck_assert_str_eq(rig_notes(writer.symbols), "");
	finish();
}

TEST(a_rewrite_that_is_seen_halfway_loses_no_names)
{
	uint64_t while_empty, while_half;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 f\n2000 10 a long name\n");
	sample(0x1000);
	write_apart("w", "");
	while_empty = sample(0x2000);
	write_apart("a", "1000 10 f\n2000 10 a lo");
	while_half = sample(0x2000);
	write_apart("a", "ng name\n");
	ASSERT_NAME(while_empty, "a long name");
	ASSERT_NAME(while_half, "a long name");
	finish();
}

TEST(a_map_that_is_deleted_at_the_exit_is_read_to_its_end)
{
	int descriptors = test_open_descriptors();
	uint64_t undelivered;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 early\n");
	sample(0x1000);
	write_apart("a", "2000 10 late\n");
	undelivered = hwp_sys_now();
	unlink(writer.path);
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ck_assert_int_eq(test_open_descriptors(), descriptors);
	write_apart("w", "2000 10 of the next process\n3000 10 likewise\n");
	ASSERT_NAME(sample_at(0x2000, undelivered), "late");
	ASSERT_NAME(sample_at(0x3000, undelivered), "?");
	finish();
}

TEST(a_descriptor_that_the_host_took_over_is_left_alone)
{
	const char *folder = test_folder();
	int next = dup(0), hosts;

	close(next);
	claim_map();
	follow_self();
	write_apart("w", "1000 10 f\n");
	sample(0x1000);
	tree_write(folder, "hosts", "1000 10 not a map\n");
	ck_assert_int_eq(close(next), 0);
	hosts = open(test_format("%s/hosts", folder), O_RDONLY);
	ck_assert_int_eq(hosts, next);
	write_apart("a", "2000 10 g\n");
	ASSERT_NAME(sample(0x1000), "f");
	ASSERT_NAME(sample(0x2000), "g");
	finish();
	ck_assert_int_eq(close(hosts), 0);
}
