#include "stream/save/transcript.h"

#include <string.h>

#include "stream/save/encode.h"
#include "stream/save/writer.h"
#include "stream/stream.h"

struct hwp_transcript {
	struct hwp_description description;
	HWP_ARRAY(struct hwp_origin *) origins; /* by the stream's index; NULL if left out */
	struct hwp_writer *writer;
	struct hwp_text record;
	uint64_t newest, newest_at_round, earliest;
};

static struct hwp_attr attr_for_file(struct hwp_attr attr)
{
	attr.sample_type = (attr.sample_type & HWP_ENCODED_FIELDS) | HWP_ALWAYS_ENCODED_FIELDS;
	attr.branch_sample_type &= ~(uint64_t)HWP_BRANCH_COUNTERS;
	attr.read_format = attr.sample_regs_user = attr.sample_regs_intr = attr.sig_data = 0;
	attr.sample_stack_user = attr.exclude_callchain_user = attr.sigtrap = 0;
	attr.sample_id_all = attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	return attr;
}

static int copy_event(struct hwp_description *to, const struct hwp_origin *from, const char *name,
		      struct hwp_origin **out, struct hwpmu_error *err)
{
	struct hwp_attr attr = attr_for_file(from->attr);
	int rc = hwp_describe_origin(to, &attr, out, err);

	if (rc == 0)
		rc = hwp_describe_text(to, name, strlen(name), &(*out)->info.name, err);
	return rc < 0 ? rc : hwp_describe_id(to, *out, to->origins.count, err);
}

static int copy_machine(struct hwp_description *to, const struct hwp_description *from,
			struct hwpmu_error *err)
{
	struct hwpmu_machine *machine = &to->machine;
	const char **texts[] = { &machine->arch, &machine->cpu_id, &machine->cpu_name,
				 &machine->kernel };
	int rc = 0;

	*machine = from->machine;
	to->cpus_possible = from->cpus_possible;
	to->cpus_online = from->cpus_online;
	for (size_t i = 0; rc == 0 && i < HWP_LENGTH(texts); i++)
		rc = hwp_describe_text(to, *texts[i], strlen(*texts[i]), texts[i], err);
	for (size_t i = 0; rc == 0 && i < from->pmus.count; i++) {
		const struct hwpmu_stream_pmu *pmu = from->pmus.items[i];

		rc = hwp_describe_pmu(to, pmu->name, pmu->type, pmu->caps, err);
	}
	hwp_text_add(&to->tracing_data, from->tracing_data.data, from->tracing_data.length);
	return rc == 0 && to->tracing_data.failed ? hwp_fail_memory(err) : rc;
}

static int describe(struct hwp_transcript *transcript, struct hwpmu_stream *stream,
		    const uint8_t *is_wanted, const char *name, struct hwpmu_error *err)
{
	const struct hwp_description *from = &stream->description;
	int rc = stream->source->ops->prepare_save(stream->source, err);

	for (size_t i = 0; rc == 0 && i < from->origins.count; i++) {
		const struct hwp_origin *origin = from->origins.items[i];
		struct hwp_origin *copy = NULL;

		if (is_wanted[i])
			rc = copy_event(&transcript->description, origin,
					name ? name : origin->info.name, &copy, err);
		if (rc == 0 && !HWP_PUSH(&transcript->origins, copy))
			rc = hwp_fail_memory(err);
	}
	return rc < 0 ? rc : copy_machine(&transcript->description, from, err);
}

int hwp_transcript_open(struct hwpmu_stream *stream, const uint8_t *is_wanted, const char *name,
			const char *path, struct hwp_transcript **out, struct hwpmu_error *err)
{
	struct hwp_transcript *transcript = hwp_calloc(1, sizeof(*transcript));
	int rc;

	*out = transcript;
	if (!transcript)
		return hwp_fail_memory(err);
	hwp_description_init(&transcript->description);
	rc = describe(transcript, stream, is_wanted, name, err);
	return rc < 0 ? rc
		      : hwp_writer_open(&transcript->description, path, true, &transcript->writer,
					err);
}

void hwp_transcript_close(struct hwp_transcript *transcript, bool is_inherited)
{
	if (!transcript)
		return;
	if (is_inherited)
		hwp_writer_forget(transcript->writer);
	else
		hwp_writer_close(transcript->writer);
	hwp_description_free(&transcript->description);
	HWP_ARRAY_FREE(&transcript->origins);
	hwp_text_free(&transcript->record);
	hwp_free(transcript);
}

uint64_t hwp_transcript_earliest_time(const struct hwp_transcript *transcript)
{
	return transcript->earliest;
}

static void write_record(struct hwp_transcript *transcript, uint64_t time)
{
	const struct hwp_text *record = &transcript->record;

	transcript->newest = HWP_MAX(transcript->newest, time);
	if (record->failed)
		hwp_writer_fail(transcript->writer,
				record->length >= HWP_MAX_RECORD ? -EMSGSIZE : -ENOMEM);
	else if (record->length)
		hwp_writer_add(transcript->writer, (const hwp_word *)record->data);
}

void hwp_transcript_add_sample(struct hwp_transcript *transcript, const struct hwpmu_sample *sample)
{
	hwp_encode_sample(transcript->origins.items[sample->origin->index], sample,
			  &transcript->record);
	write_record(transcript, sample->time);
}

void hwp_transcript_add_record(struct hwp_transcript *transcript, const struct hwpmu_record *record)
{
	hwp_encode_record(transcript->description.origins.items[0], record, &transcript->record);
	write_record(transcript, record->time);
}

void hwp_transcript_add_symbol(struct hwp_transcript *transcript, uint64_t address, uint32_t length,
			       const char *name)
{
	hwp_encode_symbol(transcript->description.origins.items[0], address, length, name,
			  &transcript->record);
	write_record(transcript, 0);
}

void hwp_transcript_add_build_id(struct hwp_transcript *transcript, const char *path,
				 const uint8_t *id, size_t size)
{
	struct hwp_description *description = &transcript->description;
	int rc;

	for (size_t i = 0; i < description->build_ids.count; i++) {
		const struct hwpmu_build_id *known = description->build_ids.items[i];

		if (memcmp(known->id, id, size) == 0 && strcmp(known->path, path) == 0)
			return;
	}
	rc = hwp_describe_build_id(description, path, strlen(path), id, size, NULL);
	if (rc < 0)
		hwp_writer_fail(transcript->writer, rc);
}

void hwp_transcript_add_annex(struct hwp_transcript *transcript, struct hwp_text *bytes)
{
	if (bytes->failed)
		hwp_writer_fail(transcript->writer, -ENOMEM);
	else
		hwp_writer_add_annex(transcript->writer, bytes->data, bytes->length);
	bytes->length = 0;
}

int hwp_transcript_show(struct hwp_transcript *transcript, bool is_complete,
			struct hwpmu_error *err)
{
	transcript->earliest = transcript->newest_at_round;
	transcript->newest_at_round = transcript->newest;
	return hwp_writer_show(transcript->writer, is_complete, err);
}
