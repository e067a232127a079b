// SPDX-License-Identifier: MIT OR GPL-2.0
/* What each IBS unit can do, given the capability word, and the sysfs files that say so. */
#include "unit.h"

#define MIN_OP_PERIOD 144

struct feature {
	u32 needed_caps;
	u64 option_bits;
	struct attribute *format;
	struct attribute *cap_file;
};

static const struct feature fetch_features[] = {
	{ 0, 0, HWPMU_TEXT_ATTR(swfilt, "config2:0") },
	{ 0, FETCH_CTL_RANDOM, HWPMU_TEXT_ATTR(rand_en, "config:57") },
	{ IBS_CAP_ZEN4, FETCH_CTL_L3_MISS_ONLY, HWPMU_TEXT_ATTR(l3missonly, "config:59"),
	  HWPMU_TEXT_ATTR(zen4_ibs_extensions, "1") },
	{}
};

static const struct feature op_features[] = {
	{ 0, 0, HWPMU_TEXT_ATTR(swfilt, "config2:0") },
	{ IBS_CAP_COUNT_OPS, OP_CTL_COUNT_OPS, HWPMU_TEXT_ATTR(cnt_ctl, "config:19") },
	{ IBS_CAP_ZEN4, OP_CTL_L3_MISS_ONLY, HWPMU_TEXT_ATTR(l3missonly, "config:16"),
	  HWPMU_TEXT_ATTR(zen4_ibs_extensions, "1") },
	{ IBS_CAP_LOAD_LATENCY, 0, HWPMU_TEXT_ATTR(ldlat, "config1:0-11"),
	  HWPMU_TEXT_ATTR(ldlat, "1") },
	{ IBS_CAP_PAGE_SIZE, 0, NULL, HWPMU_TEXT_ATTR(dtlb_pgsize, "1") },
	{}
};

static void add_features(struct ibs_unit *unit, const struct feature *feature)
{
	struct attribute **format = unit->formats, **cap_file = unit->cap_files;

	for (; feature->format || feature->cap_file; feature++) {
		if (feature->needed_caps & ~unit->caps)
			continue;
		unit->option_bits |= feature->option_bits;
		if (feature->format)
			*format++ = feature->format;
		if (feature->cap_file)
			*cap_file++ = feature->cap_file;
	}
	unit->format_group.name = "format";
	unit->format_group.attrs = unit->formats;
	unit->groups[0] = &unit->format_group;
	unit->pmu.groups = unit->groups;
	unit->pmu.caps = unit->cap_files;
}

void hwpmu_ibs_describe(struct ibs_unit *unit)
{
	unit->period_bits = IBS_CTL_PERIOD;
	if (unit->is_op) {
		if (unit->caps & IBS_CAP_LONG_COUNT)
			unit->period_bits |= OP_CTL_LONG_PERIOD;
		unit->ctl = IBS_REG_OP_CTL;
		unit->enable_bit = OP_CTL_ENABLE;
		unit->valid_bit = OP_CTL_VALID;
		unit->min_period = MIN_OP_PERIOD;
		unit->max_period = hwpmu_ibs_op_period(unit->period_bits);
		add_features(unit, op_features);
	} else {
		unit->ctl = IBS_REG_FETCH_CTL;
		unit->enable_bit = FETCH_CTL_ENABLE;
		unit->valid_bit = FETCH_CTL_VALID;
		unit->min_period = IBS_PERIOD_STEP;
		unit->max_period = hwpmu_ibs_fetch_period(unit->period_bits);
		add_features(unit, fetch_features);
	}
}
