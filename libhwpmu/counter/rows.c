/* A full reading of counters: totals, parts and rates. */
#include <stdio.h>

#include "counter/counters.h"
#include "counter/reading.h"

struct row {
	struct hwpmu_row row;
	struct hwpmu_label labels[HWP_MAX_SHARED_LABELS + 1 + HWP_MAX_PART_LABELS];
	char position[24];
};

static void add_label(struct row *row, const char *name, const char *value)
{
	row->labels[row->row.label_count++] = (struct hwpmu_label){ name, value };
}

static void begin_row(struct row *row, const struct hwpmu_counters *counters,
		      const struct hwp_total *total, const struct hwp_part *part)
{
	row->row = (struct hwpmu_row){ .name = total->name,
				       .labels = row->labels,
				       .flags = (total->is_level ? HWPMU_ROW_GAUGE : 0) |
						(total->is_input ? HWPMU_ROW_INPUT : 0) |
						(part ? HWPMU_ROW_PART : 0) };
	for (size_t i = 0; i < counters->label_count; i++)
		add_label(row, counters->labels[i].name, counters->labels[i].value);
	if (total->is_repeat) {
		snprintf(row->position, sizeof(row->position), "%td",
			 total - counters->totals.items);
		add_label(row, "position", row->position);
	}
	for (size_t i = 0; part && i < part->label_count; i++)
		add_label(row, part->labels[i].name, part->labels[i].value);
}

static struct hwpmu_value member_rate(const struct hwpmu_counters *counters,
				      const struct hwp_member *member)
{
	double seconds = hwp_member_seconds(counters, member, HWP_SINCE_READING);
	struct hwpmu_value rate = member->values[HWP_SINCE_READING];

	rate.unit = counters->totals.items[member->total].rate_unit;
	if (member->is_level || seconds <= 0)
		rate.status = HWPMU_STATUS_NOT_MEASURED;
	else
		rate.value /= seconds;
	return rate;
}

/* Each part is divided by its own time. */
static struct hwpmu_value total_rate(const struct hwpmu_counters *counters,
				     const struct hwp_total *total)
{
	struct hwpmu_value sum = total->values[HWP_SINCE_READING];
	bool any = false;

	if (total->recipe)
		return sum;
	sum.unit = total->rate_unit;
	if (total->side) {
		uint64_t passed = counters->read_at - counters->since[HWP_SINCE_READING];

		sum.value /= (double)HWP_MAX(passed, 1) / 1e9;
		return sum;
	}
	sum.value = 0;
	for (size_t i = total->first; i != HWP_NO_MEMBER; i = counters->members.items[i].next) {
		struct hwpmu_value rate = member_rate(counters, &counters->members.items[i]);

		if (rate.status != HWPMU_STATUS_NOT_MEASURED) {
			sum.value += rate.value;
			any = true;
		}
	}
	if (!any)
		sum.status = HWPMU_STATUS_NOT_MEASURED;
	return sum;
}

static void add_members(struct hwpmu_reading *reading, const struct hwpmu_counters *counters,
			const struct hwp_total *total)
{
	for (size_t i = total->first; i != HWP_NO_MEMBER; i = counters->members.items[i].next) {
		const struct hwp_member *member = &counters->members.items[i];
		const struct hwp_part *part = &counters->parts.items[member->part];
		struct row row;

		begin_row(&row, counters, total, part);
		row.row.value = member->values[HWP_SINCE_START];
		row.row.rate = member_rate(counters, member);
		/* The scheduler's accounts are of the whole only. */
		if (total->side) {
			hwp_clock_withhold(&row.row.value);
			hwp_clock_withhold(&row.row.rate);
		}
		if (part->label_count)
			hwp_reading_add(reading, &row.row);
	}
}

static void add_metric_parts(struct hwpmu_reading *reading, const struct hwpmu_counters *counters,
			     const struct hwp_total *total)
{
	for (size_t i = 0; i < counters->parts.count; i++) {
		struct row row;

		begin_row(&row, counters, total, &counters->parts.items[i]);
		if (counters->parts.items[i].label_count &&
		    hwp_metric_of_part(counters, total, i, HWP_SINCE_START, &row.row.value) &&
		    hwp_metric_of_part(counters, total, i, HWP_SINCE_READING, &row.row.rate))
			hwp_reading_add(reading, &row.row);
	}
}

static void add_total(struct hwpmu_reading *reading, const struct hwpmu_counters *counters,
		      const struct hwp_total *total)
{
	struct row row;

	begin_row(&row, counters, total, NULL);
	row.row.value = total->values[HWP_SINCE_START];
	row.row.rate = total_rate(counters, total);
	hwp_reading_add(reading, &row.row);
	if (total->recipe)
		add_metric_parts(reading, counters, total);
	else
		add_members(reading, counters, total);
}

static void begin_interval(struct hwpmu_counters *counters)
{
	counters->since[HWP_SINCE_READING] = counters->read_at;
	counters->accounts_since[HWP_SINCE_READING] = counters->accounts;
	for (size_t i = 0; i < counters->groups.count; i++)
		counters->groups.items[i].at_reading = counters->groups.items[i].now;
	for (size_t i = 0; i < counters->members.count; i++) {
		struct hwp_member *member = &counters->members.items[i];

		member->at_reading.count = member->raw - member->origin;
		member->at_reading.gaps = member->gaps;
		member->at_reading.estimate = (double)member->values[HWP_SINCE_START].count;
	}
}

int hwpmu_counters_reading(struct hwpmu_counters *counters, struct hwpmu_reading **out,
			   struct hwpmu_error *err)
{
	struct hwpmu_reading *reading;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the place for the reading is NULL");
	*out = NULL;
	rc = hwp_counters_refresh(counters, err);
	if (rc < 0)
		return rc;
	hwp_counters_evaluate(counters, HWP_SINCE_START);
	hwp_counters_evaluate(counters, HWP_SINCE_READING);
	reading = hwp_reading_begin(counters->read_at ? counters->read_at : hwp_sys_now());
	for (size_t i = 0; i < hwp_counters_shown(counters); i++)
		add_total(reading, counters, &counters->totals.items[i]);
	rc = hwp_reading_finish(reading, out, err);
	if (rc == 0 && counters->state == HWP_COUNTERS_RUNNING)
		begin_interval(counters);
	return rc;
}
