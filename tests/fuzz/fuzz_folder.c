/* The folder of `perf record --threads`. An input is two sizes, then the index and two parts. */
#include "fuzz.h"
#include "support/tree.h"

static const char *folder;

static void seed(uint64_t fields, bool big_endian)
{
	struct recording index = { .big_endian = big_endian,
				   .has_parts = true,
				   .event_count = 1,
				   .events = { { "cpu-clock", "software", 1, 0, 1000, fields } } };
	struct recording part = index;
	struct bytes first = recording_finish(&index);
	uint16_t sizes[2];
	uint8_t *all;

	fuzz_add_records(&part, 7);
	sizes[0] = (uint16_t)first.size;
	sizes[1] = (uint16_t)part.data.size;
	all = malloc(sizeof(sizes) + first.size + 2 * part.data.size);
	ck_assert_ptr_nonnull(all);
	memcpy(all, sizes, sizeof(sizes));
	memcpy(all + sizeof(sizes), first.data, first.size);
	for (size_t i = 0; i < 2; i++)
		memcpy(all + sizeof(sizes) + first.size + i * sizes[1], part.data.data, sizes[1]);
	fuzz_seed(all, sizeof(sizes) + first.size + 2 * part.data.size);
	free(all);
	free(first.data);
	free(part.data.data);
}

void fuzz_prepare(void)
{
	for (size_t i = 0; i < FUZZ_FIELD_SETS; i++)
		seed(fuzz_field_sets[i], i == 1);
	folder = test_folder();
	fuzz_confine();
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "data", "data.0", "data.1" };
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = folder, .max_buffer_bytes = 4 << 20);
	struct hwpmu_stream *stream;
	uint16_t sizes[2];
	size_t at = sizeof(sizes);

	if (size < sizeof(sizes))
		return;
	memcpy(sizes, data, sizeof(sizes));
	for (size_t i = 0; i < LENGTH(names); i++) {
		size_t length = i < LENGTH(sizes) && sizes[i] < size - at ? sizes[i] : size - at;

		tree_write_bytes(folder, names[i], data + at, length);
		at += length;
	}
	if (SUCCEEDS(hwpmu_open_replay(NULL, &opts, &stream, &fuzz_error)))
		SUCCEEDS(hwpmu_stream_run(stream, fuzz_use_sample, NULL, &fuzz_error));
	hwpmu_stream_close(stream);
}
