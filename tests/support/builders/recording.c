#include "support/builders/recording.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	HEADER_SIZE = 104,
	FEATURE_DIRECTORY = 24,
	TOOL_ATTR = 64,
	TOOL_ROUND = 68,
	TOOL_FEATURE = 80
};
enum {
	FEATURE_ARCH = 6,
	FEATURE_CPU_ID = 9,
	FEATURE_NAMES = 12,
	FEATURE_PMUS = 16
};
enum {
	FLAG_EXCLUDE_KERNEL = 5,
	FLAG_PRECISE = 15,
	FLAG_SAMPLE_ID_ALL = 18
};

static const unsigned features[] = { FEATURE_ARCH, FEATURE_CPU_ID, FEATURE_NAMES, FEATURE_PMUS };
enum {
	FEATURES = sizeof(features) / sizeof(features[0])
};

static void pad_to(struct bytes *out, size_t size)
{
	if (size > out->capacity) {
		out->capacity = 2 * size;
		out->data = realloc(out->data, out->capacity); /* NOLINT: a failure aborts */
		if (!out->data)
			abort();
	}
	if (size > out->size)
		memset(out->data + out->size, 0, size - out->size);
	out->size = size;
}

static void put_bytes(struct bytes *out, const void *bytes, size_t size)
{
	pad_to(out, out->size + size);
	if (size)
		memcpy(out->data + out->size - size, bytes, size);
}

static void store(const struct recording *r, uint8_t *to, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[r->big_endian ? size - 1 - i : i] = (uint8_t)(number >> (8 * i));
}

static void put(const struct recording *r, struct bytes *out, uint64_t number, size_t size)
{
	uint8_t bytes[8];

	store(r, bytes, number, size);
	put_bytes(out, bytes, size);
}

void recording_begin(struct recording *r, uint32_t type, uint16_t misc)
{
	r->record_start = r->data.size;
	put(r, &r->data, type, 4);
	put(r, &r->data, misc, 2);
	put(r, &r->data, 0, 2);
}

void recording_u32(struct recording *r, uint32_t number)
{
	put(r, &r->data, number, 4);
}

void recording_u64(struct recording *r, uint64_t number)
{
	put(r, &r->data, number, 8);
}

void recording_bytes(struct recording *r, const void *bytes, size_t size)
{
	put_bytes(&r->data, bytes, size);
}

static void pad_record(struct recording *r)
{
	pad_to(&r->data, r->record_start + (r->data.size - r->record_start + 7) / 8 * 8);
}

void recording_end(struct recording *r)
{
	pad_record(r);
	store(r, r->data.data + r->record_start + 6, r->data.size - r->record_start, 2);
}

static void put_if(struct recording *r, uint64_t wanted, uint64_t number)
{
	if (wanted)
		recording_u64(r, number);
}

static void put_pair_if(struct recording *r, uint64_t wanted, uint32_t first, uint32_t second)
{
	if (wanted) {
		recording_u32(r, first);
		recording_u32(r, second);
	}
}

void recording_trailer(struct recording *r, uint32_t pid, uint64_t time)
{
	uint64_t type = r->events[0].sample_type;

	pad_record(r);
	put_pair_if(r, type & PERF_SAMPLE_TID, pid, pid);
	put_if(r, type & PERF_SAMPLE_TIME, time);
	put_if(r, type & PERF_SAMPLE_ID, 1);
	put_if(r, type & PERF_SAMPLE_STREAM_ID, 1);
	put_pair_if(r, type & PERF_SAMPLE_CPU, 0, 0);
	put_if(r, type & PERF_SAMPLE_IDENTIFIER, 1);
}

void recording_begin_sample(struct recording *r, size_t event, uint32_t pid, uint64_t time,
			    uint64_t ip)
{
	uint64_t type = r->events[event].sample_type;

	recording_begin(r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	put_if(r, type & PERF_SAMPLE_IDENTIFIER, event + 1);
	put_if(r, type & PERF_SAMPLE_IP, ip);
	put_pair_if(r, type & PERF_SAMPLE_TID, pid, pid);
	put_if(r, type & PERF_SAMPLE_TIME, time);
	put_if(r, type & PERF_SAMPLE_ADDR, 0);
	put_if(r, type & PERF_SAMPLE_ID, event + 1);
	put_if(r, type & PERF_SAMPLE_STREAM_ID, event + 1);
	put_pair_if(r, type & PERF_SAMPLE_CPU, 0, 0);
	put_if(r, type & PERF_SAMPLE_PERIOD, r->events[event].period);
}

void recording_sample(struct recording *r, uint32_t pid, uint64_t time, uint64_t ip)
{
	recording_begin_sample(r, 0, pid, time, ip);
	recording_end(r);
}

static void end_with_name(struct recording *r, uint32_t pid, uint64_t time, const char *name)
{
	recording_bytes(r, name, strlen(name) + 1);
	recording_trailer(r, pid, time);
	recording_end(r);
}

void recording_mmap(struct recording *r, uint32_t pid, uint64_t time, uint64_t address,
		    uint64_t length, uint64_t offset, const char *path)
{
	recording_begin(r, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
	put_pair_if(r, true, pid, pid);
	recording_u64(r, address);
	recording_u64(r, length);
	recording_u64(r, offset);
	end_with_name(r, pid, time, path);
}

void recording_comm(struct recording *r, uint32_t pid, uint64_t time, const char *name)
{
	recording_begin(r, PERF_RECORD_COMM, 0);
	put_pair_if(r, true, pid, pid);
	end_with_name(r, pid, time, name);
}

void recording_lost(struct recording *r, uint64_t time, uint64_t count)
{
	recording_begin(r, PERF_RECORD_LOST, 0);
	recording_u64(r, 1);
	recording_u64(r, count);
	recording_trailer(r, 0, time);
	recording_end(r);
}

void recording_round(struct recording *r)
{
	recording_begin(r, TOOL_ROUND, 0);
	recording_end(r);
}

static uint64_t bit_field(const struct recording *r, uint64_t value, unsigned at, unsigned width)
{
	return value << (r->big_endian ? 64 - at - width : at);
}

static void put_attr(const struct recording *r, const struct recording_event *event,
		     struct bytes *out)
{
	size_t start = out->size;

	put(r, out, event->type, 4);
	put(r, out, r->attr_size, 4);
	put(r, out, event->config, 8);
	put(r, out, event->period, 8);
	put(r, out, event->sample_type, 8);
	put(r, out, event->read_format, 8);
	put(r, out,
	    bit_field(r, 1, FLAG_SAMPLE_ID_ALL, 1) |
		    bit_field(r, event->precise_ip, FLAG_PRECISE, 2) |
		    bit_field(r, event->exclude_kernel, FLAG_EXCLUDE_KERNEL, 1),
	    8);
	pad_to(out, start + 72);
	put(r, out, event->branch_sample_type, 8);
	put(r, out, event->sample_type & PERF_SAMPLE_REGS_USER ? event->regs_mask : 0, 8);
	pad_to(out, start + 96);
	put(r, out, event->sample_type & PERF_SAMPLE_REGS_INTR ? event->regs_mask : 0, 8);
	pad_to(out, start + r->attr_size);
}

static void put_string(const struct recording *r, struct bytes *out, const char *text)
{
	size_t length = text ? strlen(text) : 0;
	size_t padded = (length / 64 + 1) * 64;

	put(r, out, padded, 4);
	put_bytes(out, text, length);
	pad_to(out, out->size + padded - length);
}

static void put_feature(const struct recording *r, unsigned feature, struct bytes *out)
{
	if (feature == FEATURE_ARCH || feature == FEATURE_CPU_ID) {
		put_string(r, out, feature == FEATURE_ARCH ? r->arch : r->cpu_id);
		return;
	}
	put(r, out, r->event_count, 4);
	if (feature == FEATURE_NAMES)
		put(r, out, r->attr_size, 4);
	for (size_t i = 0; i < r->event_count; i++) {
		const struct recording_event *event = &r->events[i];

		if (feature == FEATURE_PMUS) {
			put(r, out, event->type, 4);
			put_string(r, out, event->pmu ? event->pmu : "software");
			continue;
		}
		put_attr(r, event, out);
		put(r, out, 1, 4);
		put_string(r, out, event->name);
		put(r, out, i + 1, 8);
	}
}

static void put_pipe_form(struct recording *r, struct bytes *out)
{
	struct recording front = *r;

	front.data = (struct bytes){ 0 };
	for (size_t i = 0; i < r->event_count; i++) {
		recording_begin(&front, TOOL_ATTR, 0);
		put_attr(r, &r->events[i], &front.data);
		recording_u64(&front, i + 1);
		recording_end(&front);
	}
	for (size_t i = 0; i < FEATURES; i++) {
		recording_begin(&front, TOOL_FEATURE, 0);
		recording_u64(&front, features[i]);
		put_feature(r, features[i], &front.data);
		recording_end(&front);
	}
	put(r, out, 16, 8);
	put_bytes(out, front.data.data, front.data.size);
	put_bytes(out, r->data.data, r->data.size);
	free(front.data.data);
}

static void put_file_form(const struct recording *r, struct bytes *out)
{
	size_t entry = r->attr_size + 16;
	size_t attrs_at = HEADER_SIZE + 8 * r->event_count;
	const uint64_t numbers[] = { HEADER_SIZE,
				     entry,
				     attrs_at,
				     entry * r->event_count,
				     attrs_at + entry * r->event_count,
				     r->data.size,
				     0,
				     0 };
	uint64_t bitmap = 0;
	size_t table_at;

	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		put(r, out, numbers[i], 8);
	for (size_t i = 0; i < FEATURES; i++)
		bitmap |= UINT64_C(1) << features[i];
	put(r, out, bitmap | (uint64_t)r->has_parts << FEATURE_DIRECTORY, 8);
	pad_to(out, HEADER_SIZE);
	for (size_t i = 0; i < r->event_count; i++)
		put(r, out, i + 1, 8);
	for (size_t i = 0; i < r->event_count; i++) {
		put_attr(r, &r->events[i], out);
		put(r, out, HEADER_SIZE + 8 * i, 8);
		put(r, out, 8, 8);
	}
	put_bytes(out, r->data.data, r->data.size);
	table_at = out->size;
	pad_to(out, table_at + 16 * (FEATURES + r->has_parts));
	for (size_t i = 0; i < FEATURES; i++) {
		size_t start = out->size;

		put_feature(r, features[i], out);
		store(r, out->data + table_at + 16 * i, start, 8);
		store(r, out->data + table_at + 16 * i + 8, out->size - start, 8);
	}
	if (r->has_parts) {
		store(r, out->data + table_at + 16 * FEATURES, out->size, 8);
		store(r, out->data + table_at + 16 * FEATURES + 8, 8, 8);
		put(r, out, 1, 8);
	}
}

struct bytes recording_finish(struct recording *r)
{
	struct bytes out = { 0 };

	if (!r->attr_size)
		r->attr_size = 128;
	put_bytes(&out, r->old_magic ? "PERFFILE" : r->big_endian ? "2ELIFREP" : "PERFILE2", 8);
	if (r->pipe_form)
		put_pipe_form(r, &out);
	else
		put_file_form(r, &out);
	free(r->data.data);
	r->data = (struct bytes){ 0 };
	return out;
}

void recording_save(struct recording *r, const char *path)
{
	struct bytes all = recording_finish(r);
	FILE *file = fopen(path, "we");

	if (!file || fwrite(all.data, 1, all.size, file) != all.size || fclose(file))
		abort();
	free(all.data);
}
