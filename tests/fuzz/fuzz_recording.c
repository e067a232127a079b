/* perf.data, through all that reads one: delivery, names, saving, tables and exports. */
#include "fuzz.h"

#if HWP_HAVE_ZSTD
#include <zstd.h>
#endif

#define RECORD_COMPRESSED 83

static const char *saved_path;

static void compress_records(struct recording *r)
{
#if HWP_HAVE_ZSTD
	uint8_t packed[4096];
	size_t size = ZSTD_compress(packed, sizeof(packed), r->data.data, r->data.size, 1);

	ck_assert(!ZSTD_isError(size));
	r->data.size = 0;
	recording_begin(r, RECORD_COMPRESSED, 0);
	recording_u64(r, size);
	recording_bytes(r, packed, size);
	recording_end(r);
#else
	(void)r;
#endif
}

static void seed(uint64_t fields, unsigned form)
{
	struct recording r = {
		.big_endian = form & 1,
		.pipe_form = form & 2,
		.old_magic = form == 5,
		.arch = "x86_64",
		.cpu_id = "AuthenticAMD,25,17,1",
		.events = { { "ibs_op//", "ibs_op", 11, 0, 1000, fields, .regs_mask = 0x1c0,
			      .branch_sample_type = PERF_SAMPLE_BRANCH_ANY },
			    { "cpu-clock", "software", 1, 0, 1000, fields } },
		.event_count = form == 3 ? 2 : 1,
	};
	struct bytes all;

	fuzz_add_records(&r, 7);
	if (form == 4)
		compress_records(&r);
	all = recording_finish(&r);
	fuzz_seed(all.data, all.size);
	free(all.data);
}

void fuzz_prepare(void)
{
	for (size_t i = 0; i < FUZZ_FIELD_SETS; i++)
		for (unsigned form = 0; form < 6; form++)
			seed(fuzz_field_sets[i], form);
	saved_path = test_format("%s/saved.data", test_folder());
	fuzz_confine();
}

static struct hwpmu_stream *open_replay(const char *path, uint32_t order)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = path, .order = order,
		   .max_buffer_bytes = 4 << 20);
	struct hwpmu_stream *stream;

	SUCCEEDS(hwpmu_open_replay(NULL, &opts, &stream, &fuzz_error));
	return stream;
}

static int name_sample(const struct hwpmu_sample *sample, void *symbols)
{
	const struct hwpmu_stack *stack;

	if (SUCCEEDS(hwpmu_symbols_stack(symbols, sample, &stack, &fuzz_error)))
		for (uint32_t i = 0; i < stack->count; i++)
			fuzz_touch_text(stack->frames[i]->function);
	return fuzz_use_sample(sample, NULL);
}

static void use_description(const struct hwpmu_stream *stream)
{
	const struct hwpmu_machine *machine = hwpmu_stream_describe(stream)->machine;

	fuzz_touch_text(machine->arch);
	fuzz_touch_text(machine->cpu_id);
	fuzz_touch_text(machine->cpu_name);
	fuzz_touch_text(machine->kernel);
	for (size_t i = 0; hwpmu_stream_pmu_at(stream, i); i++)
		fuzz_touch_text(hwpmu_stream_pmu_at(stream, i)->caps);
	for (size_t i = 0; hwpmu_stream_build_id(stream, i); i++)
		fuzz_touch_text(hwpmu_stream_build_id(stream, i)->path);
}

static int64_t deliver(struct hwpmu_stream *stream)
{
	struct hwpmu_symbols *symbols;
	int64_t samples;

	if (!SUCCEEDS(hwpmu_symbols_open(stream, NULL, &symbols, &fuzz_error)))
		return -1;
	hwpmu_stream_on_record(stream, fuzz_use_record, NULL);
	samples = hwpmu_stream_run(stream, name_sample, symbols, &fuzz_error);
	SUCCEEDS(samples);
	use_description(stream);
	hwpmu_symbols_close(symbols);
	return samples;
}

static void use_profile(struct hwpmu_profile *profile, uint32_t choice)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, table_opts, .kind = choice % (HWPMU_TABLE_RANGES + 1));
	HWPMU_OPTS(hwpmu_export_opts, export_opts, .format = 1 + choice % HWPMU_FORMAT_AUTOFDO,
		   .module = "seed");
	struct hwpmu_profile_table *table;
	char *text;
	size_t size;

	if (SUCCEEDS(hwpmu_profile_table_open(profile, &table_opts, &table, &fuzz_error)) &&
	    SUCCEEDS(hwpmu_profile_table_text(table, &text, &fuzz_error)))
		hwpmu_free(text);
	hwpmu_profile_table_close(table);
	if (SUCCEEDS(hwpmu_profile_export(profile, &export_opts, &text, &size, &fuzz_error)))
		hwpmu_free(text);
}

static void profile(const char *path, uint32_t choice)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .stream = open_replay(path, HWPMU_ORDER_TIME));
	struct hwpmu_profile *profile;

	if (SUCCEEDS(hwpmu_profile_open(NULL, &opts, &profile, &fuzz_error)))
		use_profile(profile, choice);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}

static int skip_sync(int fd)
{
	(void)fd;
	return 0;
}

/* What was saved must replay, with as many samples. */
static void save(const char *path)
{
	struct hwpmu_stream *stream = open_replay(path, HWPMU_ORDER_ARRIVAL);
	int64_t samples = -1;

	fake_sys.fsync = skip_sync;
	if (SUCCEEDS(hwpmu_stream_save_begin(stream, saved_path, &fuzz_error)))
		samples = hwpmu_stream_run(stream, NULL, NULL, &fuzz_error);
	if (samples >= 0 && SUCCEEDS(hwpmu_stream_save_end(stream, &fuzz_error))) {
		struct hwpmu_stream *saved = open_replay(saved_path, HWPMU_ORDER_ARRIVAL);

		ck_assert_msg(saved && hwpmu_stream_run(saved, NULL, NULL, &fuzz_error) == samples,
			      "the saved copy differs: %s\n", fuzz_error.message);
		hwpmu_stream_close(saved);
	}
	hwpmu_stream_close(stream);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	struct hwpmu_stream *stream = open_replay(path, HWPMU_ORDER_ARRIVAL);
	uint32_t choice = 0;
	int64_t samples;

	if (!stream)
		return;
	samples = deliver(stream);
	hwpmu_stream_close(stream);
	if (samples <= 0)
		return;
	/* One table and one export for each input keep it quick. */
	for (size_t i = 0; i < size; i++)
		choice += data[i];
	profile(path, choice);
	if (choice % 5 == 0)
		save(path);
}
