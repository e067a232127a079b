/* The files of perf before 2012, and the folder of `perf record --threads`. */
#include <unistd.h>

#include "replay.h"
#include "support/faults.h"
#include "support/tree.h"

#define PARTS 3
#define SAMPLES_IN_A_PART 3000

TEST_EACH(the_older_magic_is_read_in_each_form_and_byte_order, 4)
{
	struct recording r = plain_recording();
	struct outcome got;

	r.old_magic = true;
	r.big_endian = _i & 1;
	r.pipe_form = _i & 2;
	for (uint64_t i = 1; i <= 10; i++)
		recording_sample(&r, 7, i, 0x1000 * i);
	got = replay_all((struct hwpmu_replay_opts){ .path = path_of(&r) });
	ck_assert_msg(got.rc == 10 && got.ip_sum == 55 * 0x1000, "%s", got.err.message);
}

/* Byte for byte as Linux 2.6.33 lays it out, on this machine's byte order. */
TEST(the_tracepoints_and_build_ids_of_an_old_file_have_their_names)
{
	struct old_file {
		char magic[8];
		uint64_t size, attr_size, attrs[2], data[2], event_types[2], features[4];
		uint32_t type, size_of_attr;
		uint64_t config, period, sample_type, rest_of_attr[4], ids[2];
		uint64_t event_id;
		char event_name[64];
		struct perf_event_header sample;
		uint64_t ip, table[2];
		struct perf_event_header binary;
		uint8_t build_id[24];
		char path[64];
	};
	const struct old_file file = {
		{ 'P', 'E', 'R', 'F', 'F', 'I', 'L', 'E' },
		104,
		80,
		.attrs = { offsetof(struct old_file, type), 80 },
		.data = { offsetof(struct old_file, sample), 16 },
		.event_types = { offsetof(struct old_file, event_id), 72 },
		.features = { 1 << 2 },
		.type = PERF_TYPE_TRACEPOINT,
		64,
		55,
		1,
		PERF_SAMPLE_IP,
		.event_id = 55,
		"sched:sched_switch",
		.sample = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 16 },
		0x1234,
		.table = { offsetof(struct old_file, binary), 96 },
		.binary = { .size = 96 },
		{ 0xab, [19] = 0xcd },
		"/bin/old",
	};
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = path_of_bytes(&file, sizeof(file)));
	const struct hwpmu_build_id *binary;
	struct hwpmu_error err;
	struct hwpmu_stream *stream;

	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	binary = hwpmu_stream_build_id(stream, 0);
	ck_assert_str_eq(hwpmu_stream_origin(stream, 0)->name, "sched:sched_switch");
	ck_assert_str_eq(binary->path, "/bin/old");
	ck_assert(binary->id[0] == 0xab && binary->id[19] == 0xcd);
	ck_assert_int_eq(hwpmu_stream_run(stream, NULL, NULL, &err), 1);
	hwpmu_stream_close(stream);
}

/* The parts take turns in time. Part 1 lacks its last `cut` bytes. */
static const char *folder_of_threads(size_t samples, size_t cut)
{
	const char *folder = test_folder();
	struct recording index = plain_recording();
	struct bytes bytes;

	index.has_parts = true;
	recording_comm(&index, 7, 0, "app");
	bytes = recording_finish(&index);
	tree_write_bytes(folder, "data", bytes.data, bytes.size);
	free(bytes.data);
	for (size_t part = 0; part < PARTS; part++) {
		struct recording r = plain_recording();

		for (size_t i = 0; i < samples; i++) {
			recording_sample(&r, 7, 1 + i * PARTS + part, 1);
			if (i % 1000 == 0)
				recording_round(&r);
		}
		tree_write_bytes(folder, test_format("data.%zu", part), r.data.data,
				 r.data.size - (part == 1 ? cut : 0));
		free(r.data.data);
	}
	tree_write_bytes(folder, test_format("data.%d", PARTS), "", 0);
	return folder;
}

TEST_EACH(a_folder_of_threads_is_merged_in_time_order, 2)
{
	const char *folder = folder_of_threads(SAMPLES_IN_A_PART, 0);
	struct outcome got = replay_all(
		(struct hwpmu_replay_opts){ .path = _i ? test_format("%s/data", folder) : folder });

	ck_assert_msg(got.rc == PARTS * SAMPLES_IN_A_PART, "%s", got.err.message);
	ck_assert_uint_eq(got.time_reversals, 0);
}

TEST(a_part_that_is_cut_costs_only_its_last_record)
{
	struct outcome got = replay_all(
		(struct hwpmu_replay_opts){ .path = folder_of_threads(SAMPLES_IN_A_PART, 5) });

	ck_assert(got.rc == -ENODATA && got.samples == PARTS * SAMPLES_IN_A_PART - 1);
	ASSERT_CONTAINS(got.err.message, "data.1 ends inside a record");
}

TEST(a_missing_part_is_named)
{
	const char *folder = folder_of_threads(2, 0);
	struct outcome got;

	ck_assert_int_eq(unlink(test_format("%s/data.1", folder)), 0);
	got = replay_all((struct hwpmu_replay_opts){ .path = folder });
	ck_assert_int_eq(got.rc, -ENOENT);
	ASSERT_CONTAINS(got.err.message, "its part data.1");
}

static int read_folder(void *folder, struct hwpmu_error *failure)
{
	struct outcome got = replay_all((struct hwpmu_replay_opts){ .path = folder });

	*failure = got.err;
	ck_assert(got.rc < 0 || got.samples == PARTS * 2);
	return got.rc < 0 ? (int)got.rc : 0;
}

TEST(reading_a_folder_survives_every_fault)
{
	inject_faults(read_folder, (void *)(uintptr_t)folder_of_threads(2, 0));
}
