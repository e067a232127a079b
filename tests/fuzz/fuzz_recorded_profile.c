/* What a profile adds to its recording. An input is a size, the annex, and a sample's AUX field. */
#include "fuzz.h"

#define EVENT_UPDATE 78
#define KIND_OF_ANNEX 0x756d707768
#define MOST_BYTES 30000

#define STRING(length, text) "\x32" length text

/* Worked out by hand from pprof's profile.proto, and from the fields that we add. */
static const char annex[] = STRING("\x00", "") STRING("\x04", "/app") STRING("\x04", "abcd")
	STRING("\x04", "main") STRING("\x06", "region") STRING("\x06", "object")
		STRING("\x08", "has_data") STRING("\x08", "finished")
			STRING("\x0d", "note_on_names") STRING("\x05", "state")
				STRING("\x09", "queued_ns") STRING("\x0b", "instruction")
	/* a function, and a mapping of a file */
	"\x2a\x08\x08\x01\x10\x03\x18\x03\x20\x01"
	"\x1a\x09\x08\x01\x28\x01\x30\x02\xa0\x06\x01"
	/* a location in that, one of a runtime's, and the first again with two inlined frames */
	"\x22\x06\x08\x01\x10\x01\x18\x10"
	"\x22\x08\x08\x02\x22\x04\x08\x01\x10\x07"
	"\x22\x14\x08\x01\xa8\x06\x01\xb0\x06\x10\x22\x04\x08\x01\x10\x05\x22\x04\x08\x01\x10\x06"
	/* the totals */
	"\x12\x0c\x1a\x04\x08\x07\x18\x01\x1a\x04\x08\x08\x10\x03";

static const char sample[] =
	"\x12\x33"
	"\x0a\x02\x01\x02"
	"\x1a\x04\x08\x04\x10\x03\x1a\x04\x08\x05\x10\x03\x1a\x04\x08\x06\x18\x01"
	"\x1a\x04\x08\x09\x18\x01\x1a\x04\x08\x0a\x18\x05\x1a\x04\x08\x0b\x18\x01"
	"\xa2\x06\x02\x01\x01\xaa\x06\x03[1]";

static struct bytes recording_of(const uint8_t *told, size_t told_size, const uint8_t *aux,
				 size_t aux_size)
{
	struct recording r = {
		.arch = "x86_64",
		.events = { { "cycles", "cpu", .period = 1000,
			      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					     PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_DATA_SRC |
					     PERF_SAMPLE_ADDR | PERF_SAMPLE_AUX,
			      .branch_sample_type = PERF_SAMPLE_BRANCH_ANY } },
		.event_count = 1,
	};
	const uint64_t one_branch_and_a_load[] = { 1, 0x1000, 0x1010, 0,
						   PERF_MEM_S(OP, LOAD) | PERF_MEM_S(SNOOP, HITM) };

	recording_begin(&r, EVENT_UPDATE, 0);
	recording_u64(&r, KIND_OF_ANNEX);
	recording_u64(&r, 1);
	recording_u64(&r, told_size);
	recording_bytes(&r, told, told_size);
	recording_end(&r);
	recording_begin_sample(&r, 0, 7, 100, 0x1000);
	for (size_t i = 0; i < LENGTH(one_branch_and_a_load); i++)
		recording_u64(&r, one_branch_and_a_load[i]);
	recording_u64(&r, (aux_size + 7) / 8 * 8);
	recording_bytes(&r, aux, aux_size);
	recording_end(&r);
	return recording_finish(&r);
}

static void use_profile(struct hwpmu_profile *profile, size_t choice)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, table_opts);
	HWPMU_OPTS(hwpmu_export_opts, export_opts, .format = 1 + choice % HWPMU_FORMAT_AUTOFDO);
	const struct hwpmu_table_info *kind;
	char *text;

	for (size_t i = 0; (kind = hwpmu_profile_table_kind_at(i)); i++) {
		struct hwpmu_profile_table *table;

		table_opts.kind = kind->kind;
		if (SUCCEEDS(hwpmu_profile_table_open(profile, &table_opts, &table, &fuzz_error)) &&
		    SUCCEEDS(hwpmu_profile_table_text(table, &text, &fuzz_error)))
			hwpmu_free(text);
		hwpmu_profile_table_close(table);
	}
	if (SUCCEEDS(hwpmu_profile_export(profile, &export_opts, &text, NULL, &fuzz_error)))
		hwpmu_free(text);
}

static bool read_input(const uint8_t *data, size_t size)
{
	size_t told = size < 2 ? SIZE_MAX : data[0] | (size_t)data[1] << 8;
	HWPMU_OPTS(hwpmu_replay_opts, replay);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	struct hwpmu_profile *profile = NULL;
	struct bytes file;
	bool is_sound;

	if (told == SIZE_MAX || told > size - 2 || size > MOST_BYTES)
		return false;
	file = recording_of(data + 2, told, data + 2 + told, size - 2 - told);
	replay.path = fuzz_file(file.data, file.size);
	free(file.data);
	is_sound = SUCCEEDS(hwpmu_open_replay(NULL, &replay, &opts.stream, &fuzz_error)) &&
		   SUCCEEDS(hwpmu_profile_open(NULL, &opts, &profile, &fuzz_error));
	if (is_sound)
		use_profile(profile, size + data[size - 1]);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
	return is_sound;
}

void fuzz_prepare(void)
{
	uint8_t seed[sizeof(annex) + sizeof(sample)] = { sizeof(annex) - 1 };

	memcpy(seed + 2, annex, sizeof(annex) - 1);
	memcpy(seed + 1 + sizeof(annex), sample, sizeof(sample) - 1);
	fuzz_seed(seed, sizeof(seed));
	fuzz_confine();
	ck_assert_msg(read_input(seed, sizeof(seed)), "%s\n", fuzz_error.message);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	read_input(data, size);
}
