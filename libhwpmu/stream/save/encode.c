#include "stream/save/encode.h"

#include <string.h>
#include <sys/mman.h>

#include "stream/records.h"

#define MAX_PATH_BYTES 4095
/* The least that any perf takes. */
#define MAX_SYMBOL_BYTES 255
#define REC_KSYMBOL 17
#define KSYMBOL_OUT_OF_LINE 2

static void put_word(struct hwp_text *out, uint64_t word)
{
	hwp_text_add(out, &word, sizeof(word));
}

static void put_pair(struct hwp_text *out, uint32_t first, uint32_t second)
{
	hwp_text_add(out, (uint32_t[]){ first, second }, sizeof(hwp_word));
}

static void pad(struct hwp_text *out)
{
	hwp_text_add(out, &(hwp_word){ 0 }, -out->length % sizeof(hwp_word));
}

static void put_name(struct hwp_text *out, const char *name, size_t most_bytes)
{
	hwp_text_add(out, name, strnlen(name, most_bytes));
	hwp_text_add(out, "", 1);
	pad(out);
}

static void set_size(struct hwp_text *out)
{
	uint16_t size = (uint16_t)out->length;

	out->failed |= size != out->length;
	if (!out->failed)
		memcpy(out->data + offsetof(struct hwp_header, size), &size, sizeof(size));
}

static void put_branches(const struct hwp_layout *layout, const struct hwpmu_sample *sample,
			 struct hwp_text *out)
{
	put_word(out, sample->branch_count);
	if (layout->has_branch_index)
		put_word(out, sample->branch_index);
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		struct hwpmu_branch branch = sample->branches[i];

		if (HWP_BIG_ENDIAN)
			branch.flags = hwp_branch_flags_convert(branch.flags, false);
		hwp_text_add(out, &branch, sizeof(branch));
	}
}

static void put_later_words(uint32_t fields, const struct hwpmu_sample *sample,
			    struct hwp_text *out)
{
	const struct {
		uint32_t field;
		uint64_t value;
	} words[] = {
		{ HWPMU_FIELD_WEIGHT, sample->weight },
		{ HWPMU_FIELD_WEIGHT_STRUCT, sample->weight | (uint64_t)sample->weight2 << 32 |
						     (uint64_t)sample->weight3 << 48 },
		{ HWPMU_FIELD_DATA_SRC, sample->data_src },
		{ HWPMU_FIELD_TRANSACTION, sample->transaction },
		{ HWPMU_FIELD_PHYS_ADDR, sample->phys_addr },
		{ HWPMU_FIELD_DATA_PAGE_SIZE, sample->data_page_size },
		{ HWPMU_FIELD_CODE_PAGE_SIZE, sample->code_page_size },
	};

	for (size_t i = 0; i < HWP_LENGTH(words); i++)
		if (fields & words[i].field)
			put_word(out, words[i].value);
}

void hwp_encode_sample(const struct hwp_origin *origin, const struct hwpmu_sample *sample,
		       struct hwp_text *out)
{
	struct hwp_header header = { HWP_REC_SAMPLE, (uint16_t)sample->misc };
	uint32_t fields = origin->layout.fields;

	out->length = 0;
	hwp_text_add(out, &header, sizeof(header));
	put_word(out, origin->ids.items[0]);
	put_word(out, sample->ip);
	put_pair(out, sample->pid, sample->tid);
	put_word(out, sample->time);
	if (fields & HWPMU_FIELD_ADDR)
		put_word(out, sample->addr);
	if (fields & HWPMU_FIELD_CPU)
		put_pair(out, sample->cpu, 0);
	put_word(out, sample->period);
	put_word(out, sample->callchain_count);
	hwp_text_add(out, sample->callchain, sample->callchain_count * sizeof(uint64_t));
	if (fields & HWPMU_FIELD_RAW) {
		/* With its size, it fills whole words. */
		uint32_t size = HWP_MAX(sample->raw_size, sizeof(size));

		hwp_text_add(out, &size, sizeof(size));
		hwp_text_add(out, sample->raw, sample->raw_size);
		pad(out);
	}
	if (fields & HWPMU_FIELD_BRANCHES)
		put_branches(&origin->layout, sample, out);
	put_later_words(fields, sample, out);
	put_word(out, sample->aux_size + -sample->aux_size % sizeof(hwp_word));
	hwp_text_add(out, sample->aux, sample->aux_size);
	pad(out);
	set_size(out);
}

static void put_trailer(const struct hwp_origin *origin, const struct hwpmu_record *record,
			struct hwp_text *out)
{
	put_pair(out, record->pid, record->tid);
	put_word(out, record->time);
	if (origin->layout.fields & HWPMU_FIELD_CPU)
		put_word(out, 0);
	put_word(out, origin->ids.items[0]);
	set_size(out);
}

static void put_mapping(const struct hwpmu_record *record, struct hwp_text *out)
{
	bool is_data = record->flags & HWPMU_RECORD_IS_DATA;
	struct hwp_mmap2_record map = {
		.base = { { HWP_REC_MMAP2 },
			  record->pid,
			  record->tid,
			  record->address,
			  record->length,
			  record->offset },
		.inode = record->inode,
		.protection = is_data ? PROT_READ : PROT_READ | PROT_EXEC,
		.flags = record->flags & HWPMU_RECORD_IS_SHARED ? MAP_SHARED : MAP_PRIVATE,
	};

	map.base.header.misc =
		(record->flags & HWPMU_RECORD_IS_KERNEL ? HWPMU_MODE_KERNEL : HWPMU_MODE_USER) |
		(is_data ? HWP_MISC_MMAP_DATA : 0) |
		(record->build_id_size ? HWP_MISC_MMAP_BUILD_ID : 0);
	if (record->flags & HWPMU_RECORD_IS_INACCESSIBLE)
		map.protection = PROT_NONE;
	if (record->build_id_size) {
		map.build_id_size = (uint8_t)record->build_id_size;
		memcpy(map.build_id, record->build_id, sizeof(map.build_id));
	}
	hwp_text_add(out, &map, sizeof(map));
	put_name(out, record->name, MAX_PATH_BYTES);
}

static void put_header(struct hwp_text *out, uint32_t type, uint16_t misc)
{
	hwp_text_add(out, &(struct hwp_header){ type, misc }, sizeof(struct hwp_header));
}

void hwp_encode_record(const struct hwp_origin *origin, const struct hwpmu_record *record,
		       struct hwp_text *out)
{
	uint32_t kind = record->kind;

	out->length = 0;
	if (kind == HWPMU_RECORD_MAP) {
		put_mapping(record, out);
	} else if (kind == HWPMU_RECORD_NAME) {
		put_header(out, HWP_REC_COMM,
			   record->flags & HWPMU_RECORD_IS_EXEC ? HWP_MISC_COMM_EXEC : 0);
		put_pair(out, record->pid, record->tid);
		put_name(out, record->name, MAX_PATH_BYTES);
	} else if (kind == HWPMU_RECORD_FORK || kind == HWPMU_RECORD_EXIT) {
		put_header(out, kind == HWPMU_RECORD_FORK ? HWP_REC_FORK : HWP_REC_EXIT,
			   record->flags & HWPMU_RECORD_IS_SYNTHETIC ? HWP_MISC_FORK_EXEC : 0);
		put_pair(out, record->pid, record->parent_pid);
		put_pair(out, record->tid, record->parent_tid);
		put_word(out, record->time);
	} else if (kind == HWPMU_RECORD_LOST && !(record->flags & HWPMU_RECORD_NOT_SAMPLES)) {
		put_header(out, HWP_REC_LOST, 0);
		put_word(out, origin->ids.items[0]);
		put_word(out, record->count);
	} else if (kind == HWPMU_RECORD_THROTTLE || kind == HWPMU_RECORD_UNTHROTTLE) {
		put_header(out,
			   kind == HWPMU_RECORD_THROTTLE ? HWP_REC_THROTTLE : HWP_REC_UNTHROTTLE,
			   0);
		put_word(out, record->time);
		put_word(out, origin->ids.items[0]);
		put_word(out, origin->ids.items[0]);
	} else {
		return;
	}
	put_trailer(origin, record, out);
}

void hwp_encode_symbol(const struct hwp_origin *origin, uint64_t address, uint32_t length,
		       const char *name, struct hwp_text *out)
{
	const uint16_t type_and_flags[] = { KSYMBOL_OUT_OF_LINE, 0 };

	out->length = 0;
	put_header(out, REC_KSYMBOL, 0);
	put_word(out, address);
	hwp_text_add(out, &length, sizeof(length));
	hwp_text_add(out, type_and_flags, sizeof(type_and_flags));
	put_name(out, name, MAX_SYMBOL_BYTES);
	put_trailer(origin, &(struct hwpmu_record){ 0 }, out);
}
