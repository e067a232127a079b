/* pprof's profile.proto, gzipped. */
#include "profile/export/formats.h"

#if HWP_HAVE_ZLIB

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "core/protobuf.h"
#include "profile/pprof_fields.h"
#include "text/print.h"

enum label {
	LABEL_REGION,
	LABEL_MODULE,
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_PID,
	LABEL_TID,
	LABEL_STATE,
};

static const char *const label_keys[] = {
	[LABEL_REGION] = "region", [LABEL_MODULE] = "module", [LABEL_PROCESS] = "process",
	[LABEL_THREAD] = "thread", [LABEL_PID] = "pid",	      [LABEL_TID] = "tid",
	[LABEL_STATE] = "state",
};

static const char *const state_names[] = {
	[HWP_STATE_RUNNING] = "running",
	[HWP_STATE_BLOCKED] = "blocked",
	[HWP_STATE_QUEUED] = "waiting for a CPU",
};

struct function_key {
	uint32_t name;
	uint32_t file;
};

/* A failure is remembered in `profile`. */
struct writer {
	const struct hwp_view *view;
	const struct hwp_report *report;
	struct hwp_text profile;
	struct hwp_text message; /* a field of the profile, while it is built */
	struct hwp_text part; /* a field of that */
	struct hwp_intern functions;
	uint32_t string_count;
	uint32_t first_label_key;
	uint32_t first_state_name;
	uint32_t first_task_name; /* each task has two: of its process, and of its thread */
};

/* Appends to the string table, and returns the index. It uses `part`. */
static uint32_t put_string(struct writer *writer, const char *string)
{
	hwp_print_name(&writer->part, string, HWP_SYNTAX_PLAIN);
	hwp_put_bytes(&writer->profile, PROFILE_STRING, &writer->part);
	return writer->string_count++;
}

/* Returns the index of the type's name. */
static uint32_t put_value_type(struct writer *writer, unsigned field, const char *type,
			       const char *unit)
{
	uint32_t name = put_string(writer, type);

	hwp_put_number(&writer->message, VALUE_TYPE, name);
	hwp_put_number(&writer->message, VALUE_UNIT, put_string(writer, unit));
	hwp_put_bytes(&writer->profile, field, &writer->message);
	return name;
}

static void put_description(struct writer *writer, uint32_t weight)
{
	const struct hwpmu_profile_summary *summary = &writer->report->tally.summary;
	const struct hwp_stack_sums *sums = &writer->view->sums;
	struct hwp_text *profile = &writer->profile;
	uint32_t types[HWPMU_WEIGHT_LATENCY + 1] = { 0 };

	types[HWPMU_WEIGHT_SAMPLES] =
		put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	types[HWPMU_WEIGHT_EVENTS] =
		put_value_type(writer, PROFILE_SAMPLE_TYPE, summary->source, summary->unit);
	if (sums->latency)
		types[HWPMU_WEIGHT_LATENCY] =
			put_value_type(writer, PROFILE_SAMPLE_TYPE, "latency", "cycles");
	types[HWPMU_WEIGHT_DEFAULT] = types[HWPMU_WEIGHT_EVENTS];
	hwp_put_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, types[weight]);
	put_value_type(writer, PROFILE_PERIOD_TYPE, summary->source, summary->unit);
	if (sums->samples)
		hwp_put_number(profile, PROFILE_PERIOD, sums->events / sums->samples);
	if (writer->report->tally.began_ns)
		hwp_put_number(profile, PROFILE_TIME, writer->report->tally.began_ns);
	hwp_put_number(profile, PROFILE_DURATION, summary->duration_ns);

	hwp_view_print(writer->view, &writer->part, HWP_SYNTAX_PLAIN);
	hwp_put_bytes(profile, PROFILE_STRING, &writer->part);
	hwp_put_number(profile, PROFILE_COMMENT, writer->string_count++);
	for (size_t i = 0; i < writer->report->notes.count; i++)
		hwp_put_number(profile, PROFILE_COMMENT, writer->report->notes.items[i]);
}

/* The location of a frame that stands for no code, by the id of its name. */
static uint64_t placeholder_id(const struct writer *writer, uint32_t name)
{
	return writer->report->sites.count + name;
}

/* `field` is LABEL_STRING or LABEL_NUMBER. */
static void put_label(struct writer *writer, enum label label, unsigned field, uint32_t value)
{
	hwp_put_number(&writer->part, LABEL_KEY, writer->first_label_key + label);
	hwp_put_number(&writer->part, field, value);
	hwp_put_bytes(&writer->message, SAMPLE_LABEL, &writer->part);
}

static void put_task_labels(struct writer *writer, uint32_t id)
{
	const struct hwp_task *task = hwp_intern_key(&writer->report->tally.tasks, id);

	if (*task->process.text)
		put_label(writer, LABEL_PROCESS, LABEL_STRING, writer->first_task_name + 2 * id);
	if (*task->thread.text)
		put_label(writer, LABEL_THREAD, LABEL_STRING, writer->first_task_name + 2 * id + 1);
	if (task->pid)
		put_label(writer, LABEL_PID, LABEL_NUMBER, task->pid);
	if (task->tid)
		put_label(writer, LABEL_TID, LABEL_NUMBER, task->tid);
}

static void put_values(struct writer *writer, const struct hwp_stack_sums *sums)
{
	hwp_put_varint(&writer->part, sums->samples);
	hwp_put_varint(&writer->part, sums->events);
	if (writer->view->sums.latency)
		hwp_put_varint(&writer->part, sums->latency);
	hwp_put_bytes(&writer->message, SAMPLE_VALUES, &writer->part);
}

static void put_sample(struct writer *writer, uint32_t id)
{
	const struct hwp_report *report = writer->report;
	const struct hwp_task_stack_key *key = hwp_intern_key(&report->tally.task_stacks, id);
	struct hwp_tally_stack stack = hwp_tally_stack(&report->tally, key->stack);

	if (!writer->view->includes[stack.region])
		return;
	for (size_t i = 0; i < stack.depth; i++)
		hwp_put_varint(&writer->part, stack.sites[i] + 1);
	if (stack.is_cut)
		hwp_put_varint(&writer->part, placeholder_id(writer, HWP_STRING_CUT_STACK));
	hwp_put_bytes(&writer->message, SAMPLE_LOCATIONS, &writer->part);
	put_values(writer, hwp_intern_value(&report->tally.task_stacks, id));
	if (stack.region != HWP_REGION_NONE)
		put_label(writer, LABEL_REGION, LABEL_STRING,
			  report->regions.items[stack.region].path);
	put_label(writer, LABEL_MODULE, LABEL_STRING,
		  hwp_report_module_of(report, stack.sites[0])->name);
	if (report->tally.summary.flags & HWPMU_SUMMARY_WALL)
		put_label(writer, LABEL_STATE, LABEL_STRING,
			  writer->first_state_name + stack.state);
	put_task_labels(writer, key->task);
	hwp_put_bytes(&writer->profile, PROFILE_SAMPLE, &writer->message);
}

static void put_unsampled(struct writer *writer)
{
	hwp_put_varint(&writer->part, placeholder_id(writer, HWP_STRING_NOT_SAMPLED));
	hwp_put_bytes(&writer->message, SAMPLE_LOCATIONS, &writer->part);
	put_values(writer, &writer->view->unsampled);
	hwp_put_bytes(&writer->profile, PROFILE_SAMPLE, &writer->message);
}

/*
 * Addresses are the binary's own, so its mapping starts at zero. The flags keep pprof from naming
 * them again, with whatever binary has that path on the reader's machine.
 */
static void put_mapping(struct writer *writer, uint32_t id)
{
	const struct hwp_report_module *module = &writer->report->modules.items[id];

	hwp_put_number(&writer->message, MAPPING_ID, id + 1);
	hwp_put_number(&writer->message, MAPPING_LIMIT, UINT64_MAX);
	hwp_put_number(&writer->message, MAPPING_FILE, module->path);
	hwp_put_number(&writer->message, MAPPING_BUILD_ID, module->build_id);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		hwp_put_number(&writer->message, field, true);
	hwp_put_bytes(&writer->profile, PROFILE_MAPPING, &writer->message);
}

/* pprof takes the first mapping for the program, so libraries come after the others. */
static void put_mappings(struct writer *writer)
{
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 0; id < writer->report->modules.count; id++) {
			const struct hwp_report_module *module = &writer->report->modules.items[id];
			bool is_program =
				module->kind == HWP_CODE_FILE &&
				!strstr(hwp_report_string(writer->report, module->name), ".so");

			if (is_program == (pass == 0))
				put_mapping(writer, id);
		}
	}
}

static void put_line(struct writer *writer, struct function_key key, uint32_t line)
{
	uint32_t function = hwp_intern_add(&writer->functions, &key, sizeof(key));

	writer->profile.failed |= function == HWP_NO_ID;
	hwp_put_number(&writer->part, LINE_FUNCTION, function + 1);
	hwp_put_number(&writer->part, LINE_NUMBER, line);
	hwp_put_bytes(&writer->message, LOCATION_LINE, &writer->part);
}

static void put_placeholder(struct writer *writer, uint32_t name)
{
	hwp_put_number(&writer->message, LOCATION_ID, placeholder_id(writer, name));
	put_line(writer, (struct function_key){ name, HWP_STRING_EMPTY }, 0);
	hwp_put_bytes(&writer->profile, PROFILE_LOCATION, &writer->message);
}

static void put_location(struct writer *writer, uint32_t id)
{
	const struct hwp_report_site *site = &writer->report->sites.items[id];

	hwp_put_number(&writer->message, LOCATION_ID, id + 1);
	hwp_put_number(&writer->message, LOCATION_MAPPING, site->module + 1);
	hwp_put_number(&writer->message, LOCATION_ADDRESS, site->address);
	for (uint32_t i = 0; i < site->frame_count; i++) {
		const struct hwp_report_frame *frame = hwp_report_frame(writer->report, id, i);
		struct function_key key = { frame->function, frame->file };

		if (key.name == HWP_STRING_UNKNOWN)
			key.name = hwp_report_module_of(writer->report, id)->label;
		put_line(writer, key, frame->line);
	}
	hwp_put_bytes(&writer->profile, PROFILE_LOCATION, &writer->message);
}

static void put_function(struct writer *writer, uint32_t id)
{
	const struct function_key *key = hwp_intern_key(&writer->functions, id);

	hwp_put_number(&writer->message, FUNCTION_ID, id + 1);
	hwp_put_number(&writer->message, FUNCTION_NAME, key->name);
	hwp_put_number(&writer->message, FUNCTION_FILE, key->file);
	hwp_put_bytes(&writer->profile, PROFILE_FUNCTION, &writer->message);
}

static void put_strings(struct writer *writer)
{
	const struct hwp_report *report = writer->report;

	/* The report's strings come first, so that their ids hold in the file. */
	for (uint32_t id = 0; id < hwp_intern_count(&report->strings); id++)
		put_string(writer, hwp_report_string(report, id));
	writer->first_label_key = writer->string_count;
	for (size_t i = 0; i < HWP_LENGTH(label_keys); i++)
		put_string(writer, label_keys[i]);
	writer->first_state_name = writer->string_count;
	for (size_t i = 0; i < HWP_LENGTH(state_names); i++)
		put_string(writer, state_names[i]);
	writer->first_task_name = writer->string_count;
	for (uint32_t id = 0; id < hwp_intern_count(&report->tally.tasks); id++) {
		const struct hwp_task *task = hwp_intern_key(&report->tally.tasks, id);

		put_string(writer, task->process.text);
		put_string(writer, task->thread.text);
	}
}

static void put_profile(struct writer *writer, uint32_t weight)
{
	const struct hwp_report *report = writer->report;

	put_strings(writer);
	put_description(writer, weight);
	for (uint32_t id = 0; id < hwp_intern_count(&report->tally.task_stacks); id++)
		put_sample(writer, id);
	if (writer->view->unsampled.events)
		put_unsampled(writer);
	put_mappings(writer);
	for (uint32_t id = 0; id < report->sites.count; id++)
		put_location(writer, id);
	if (writer->view->cut_events)
		put_placeholder(writer, HWP_STRING_CUT_STACK);
	if (writer->view->unsampled.events)
		put_placeholder(writer, HWP_STRING_NOT_SAMPLED);
	for (uint32_t id = 0; id < hwp_intern_count(&writer->functions); id++)
		put_function(writer, id);
}

static void *zlib_allocate(void *unused, unsigned count, unsigned size)
{
	(void)unused;
	return hwp_calloc(count, size);
}

static void zlib_free(void *unused, void *memory)
{
	(void)unused;
	hwp_free(memory);
}

static int gzip(const struct hwp_text *plain, struct hwp_text *out, struct hwpmu_error *err)
{
	enum {
		WITH_GZIP_HEADER = 16,
		MEMORY_LEVEL = 8,
	};
	z_stream stream = { .next_in = (const Bytef *)plain->data,
			    .avail_in = (uInt)plain->length,
			    .zalloc = zlib_allocate,
			    .zfree = zlib_free };
	Bytef chunk[4096];
	int status;

	if (plain->length > INT_MAX)
		return hwp_fail_limit(err, "a pprof profile may have 2 GiB, and this has more");
	status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			      MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	while (status == Z_OK) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		hwp_text_add(out, chunk, sizeof(chunk) - stream.avail_out);
	}
	deflateEnd(&stream);
	if (status == Z_MEM_ERROR)
		return hwp_fail_memory(err);
	if (status != Z_STREAM_END)
		return hwp_fail(err, -EIO, HWPMU_REASON_SYSTEM, "zlib failed: %s", zError(status));
	return 0;
}

static int export_pprof(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
			struct hwp_text *out, struct hwpmu_error *err)
{
	struct writer writer = { .view = view, .report = view->report };
	int rc;

	if (opts->weight == HWPMU_WEIGHT_LATENCY && !view->sums.latency)
		return hwp_view_fail_no_latency(view, err);
	put_profile(&writer, opts->weight);
	rc = writer.profile.failed ? hwp_fail_memory(err) : gzip(&writer.profile, out, err);
	hwp_text_free(&writer.profile);
	hwp_text_free(&writer.message);
	hwp_text_free(&writer.part);
	hwp_intern_clear(&writer.functions);
	return rc;
}

#else

static int export_pprof(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
			struct hwp_text *out, struct hwpmu_error *err)
{
	(void)view;
	(void)opts;
	(void)out;
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_NOT_BUILT,
		      "pprof files are gzipped, and hwpmu was built with HWPMU_WITH_ZLIB=OFF");
	hwp_remedy(err, "Build with -DHWPMU_WITH_ZLIB=ON, or save a .folded or .svg file.");
	return -EOPNOTSUPP;
}

#endif

const struct hwp_format hwp_format_pprof = {
	.info = { .format = HWPMU_FORMAT_PPROF,
		  .name = "pprof",
		  .suffixes = ".pb.gz .pprof",
		  .description = "pprof" },
	.detail = HWP_DETAIL_LINES,
	.shows_unsampled = true,
	.write = export_pprof,
};
