/*
 * Readings as Prometheus text. An event's name is any text, so it is a label, and a family is named
 * after its unit. Parts have families of their own, so that no sum counts anything twice.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/parse.h"
#include "counter/render.h"
#include "text/utf8.h"

enum quantity {
	PLAIN,
	SECONDS,
	BYTES,
	BYTES_PER_SECOND,
	JOULES,
	WATTS,
	RATIO,
	QUANTITIES
};

static const char quantity_names[QUANTITIES][20] = {
	"", "seconds", "bytes", "bytes_per_second", "joules", "watts", "ratio"
};

static const struct unit {
	char name[8];
	enum quantity quantity;
	double per_base;
} units[] = {
	{ "ns", SECONDS, 1e9 },	   { "msec", SECONDS, 1e3 },
	{ "ms", SECONDS, 1e3 },	   { "s", SECONDS, 1 },
	{ "bytes", BYTES, 1 },	   { "KiB", BYTES, 0x1p-10 },
	{ "MiB", BYTES, 0x1p-20 }, { "bytes/s", BYTES_PER_SECOND, 1 },
	{ "Joules", JOULES, 1 },   { "W", WATTS, 1 },
	{ "ratio", RATIO, 1 },	   { "", PLAIN, 1 },
};

enum kind {
	COUNT,
	LEVEL,
	RECENT,
	STATUS,
	COVERAGE,
	AGE,
	KINDS
};

struct family {
	enum kind kind;
	enum quantity quantity;
	bool of_parts;
};

struct series {
	const struct hwpmu_row *row;
	const struct unit *unit;
	char *labels;
};

/* An unknown unit gets the last entry, and becomes a label. */
static const struct unit *find_unit(const char *name)
{
	const struct unit *unit = units;

	while (unit->name[0] && !hwp_equal_nocase(unit->name, name))
		unit++;
	return unit;
}

static void add_label(struct hwp_text *text, const char *name, const char *value)
{
	hwp_text_printf(text, "%s%s=\"", text->length ? "," : "", name);
	while (*value) {
		uint32_t code;
		size_t length = hwp_utf8_decode(value, &code);

		if (!length)
			hwp_text_printf(text, "\\\\x%02x", (unsigned char)*value);
		else if (code == '\n')
			hwp_text_puts(text, "\\n");
		else if (code != '\t' && (code < ' ' || (code >= 0x7f && code < 0xa0)))
			hwp_text_printf(text, "\\\\x%02x", code); /* a terminal would obey it */
		else if (code == '"' || code == '\\')
			hwp_text_printf(text, "\\%c", *value);
		else
			hwp_text_add(text, value, length);
		value += HWP_MAX(length, 1);
	}
	hwp_text_puts(text, "\"");
}

/* The names of labels are the library's own, so only their values need escaping. */
static int describe(struct series *series, struct hwpmu_error *err)
{
	const struct hwpmu_row *row = series->row;
	struct hwp_text text = { 0 };

	series->unit = find_unit(row->value.unit);
	add_label(&text, "event", row->name);
	add_label(&text, "scope", hwpmu_scope_name(row->value.scope));
	for (uint32_t i = 0; i < row->label_count; i++)
		add_label(&text, row->labels[i].name, row->labels[i].value);
	if (series->unit->quantity == PLAIN && row->value.unit[0])
		add_label(&text, "unit", row->value.unit);
	if (row->value.flags & HWPMU_VALUE_USER_ONLY)
		add_label(&text, "user_only", "true");
	if (row->value.flags & HWPMU_VALUE_SIMULATED)
		add_label(&text, "simulated", "true");
	return hwp_text_finish(&text, &series->labels, err);
}

static bool is_member(const struct series *series, const struct family *family)
{
	const struct hwpmu_row *row = series->row;
	bool is_gauge = row->flags & HWPMU_ROW_GAUGE;
	bool measured = row->value.status != HWPMU_STATUS_NOT_MEASURED;

	if (family->of_parts != !!(row->flags & HWPMU_ROW_PART) ||
	    family->quantity != (family->kind <= RECENT ? series->unit->quantity : PLAIN))
		return false;
	switch (family->kind) {
	case COUNT:
		return measured && !is_gauge;
	case LEVEL:
		return measured && is_gauge;
	case RECENT:
		return is_gauge && row->rate.status != HWPMU_STATUS_NOT_MEASURED;
	case COVERAGE:
		return measured;
	case AGE:
		return row->value.status == HWPMU_STATUS_STALE;
	default:
		return true;
	}
}

static void add_family_name(struct hwp_text *text, const struct family *family)
{
	static const char stems[KINDS][16] = { "events", "level",	   "recent",
					       "status", "coverage_ratio", "age_seconds" };
	const char *quantity = quantity_names[family->quantity];

	hwp_text_puts(text, family->of_parts ? "hwpmu_part_" : "hwpmu_");
	if (family->kind == COUNT)
		hwp_text_printf(text, "%s_total", *quantity ? quantity : stems[COUNT]);
	else
		hwp_text_printf(text, "%s%s%s", stems[family->kind], *quantity ? "_" : "",
				quantity);
}

static void add_heading(struct hwp_text *text, const struct family *family)
{
	static const char help[KINDS][64] = {
		"What was counted since the start",
		"A level, or a metric since the start",
		"A metric since the reading before",
		"How far a value can be trusted; unmeasured ones have only this",
		"The share of the time that was measured",
		"How old a stale value is",
	};

	hwp_text_puts(text, "# HELP ");
	add_family_name(text, family);
	hwp_text_printf(text, " %s%s.\n# TYPE ", help[family->kind],
			family->of_parts ? ", for each part of a total" : "");
	add_family_name(text, family);
	hwp_text_puts(text, family->kind == COUNT ? " counter\n" : " gauge\n");
}

static void add_number(struct hwp_text *text, const struct hwpmu_value *value, double per_base)
{
	if (per_base == 1 && value->value == (double)value->count)
		hwp_text_printf(text, "%" PRIu64, value->count);
	else
		hwp_text_double(text, value->value / per_base, -1);
}

static void add_sample(struct hwp_text *text, const struct series *series,
		       const struct family *family)
{
	const struct hwpmu_value *value = &series->row->value;

	add_family_name(text, family);
	hwp_text_printf(text, "{%s", series->labels);
	if (family->kind == STATUS)
		hwp_text_printf(text, ",status=\"%s\"%s%s", hwpmu_status_name(value->status),
				value->flags & HWPMU_VALUE_GAP ? ",gap=\"true\"" : "",
				value->flags & HWPMU_VALUE_LOWER_BOUND ? ",lower_bound=\"true\""
								       : "");
	hwp_text_puts(text, "} ");
	if (family->kind == STATUS)
		hwp_text_puts(text, "1");
	else if (family->kind == COVERAGE)
		hwp_text_double(text, value->coverage, -1);
	else if (family->kind == AGE)
		hwp_text_double(text, (double)value->age_ns / 1e9, -1);
	else
		add_number(text, family->kind == RECENT ? &series->row->rate : value,
			   series->unit->per_base);
	hwp_text_puts(text, "\n");
}

static void add_family(struct hwp_text *text, const struct series *all, size_t count,
		       const struct family *family)
{
	bool begun = false;

	for (size_t i = 0; i < count; i++) {
		if (!is_member(&all[i], family))
			continue;
		if (!begun)
			add_heading(text, family);
		begun = true;
		add_sample(text, &all[i], family);
	}
}

static int compare_series(const void *left, const void *right)
{
	const struct series *a = left, *b = right;
	int order = (int)(a->row->flags & HWPMU_ROW_PART) - (int)(b->row->flags & HWPMU_ROW_PART);

	return order ? order : strcmp(a->labels, b->labels);
}

/* Prometheus would silently keep one of two equal series. This reorders them. */
static int check_distinct(struct series *all, size_t count, struct hwpmu_error *err)
{
	qsort(all, count, sizeof(*all), compare_series);
	for (size_t i = 1; i < count; i++) {
		if (compare_series(&all[i - 1], &all[i]) != 0)
			continue;
		hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "two rows have the labels {%s}",
			      all[i].labels);
		hwp_remedy(err, "give each source a name, and render one reading of each");
		return -EINVAL;
	}
	return 0;
}

int hwp_render_prometheus(const struct hwp_rows *rows, struct hwp_text *text,
			  struct hwpmu_error *err)
{
	struct series *all = hwp_calloc(rows->count + 1, sizeof(*all));
	int rc = 0;

	if (!all)
		return hwp_fail_memory(err);
	for (size_t i = 0; rc == 0 && i < rows->count; i++) {
		all[i].row = rows->items[i];
		rc = describe(&all[i], err);
	}
	for (int of_parts = 0; rc == 0 && of_parts < 2; of_parts++)
		for (enum kind kind = COUNT; kind < KINDS; kind++)
			for (enum quantity quantity = PLAIN; quantity < QUANTITIES; quantity++)
				add_family(text, all, rows->count,
					   &(struct family){ kind, quantity, of_parts });
	if (rc == 0)
		rc = check_distinct(all, rows->count, err);
	for (size_t i = 0; i < rows->count; i++)
		hwp_free(all[i].labels);
	hwp_free(all);
	return rc;
}
