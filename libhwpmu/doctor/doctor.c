/* Tries each feature through its public call, so that the verdict is what that call would give. */
#include <stdio.h>

#include <hwpmu/hwpmu.h>

#include "core/opts.h"
#include "diagnose/unit.h"
#include "doctor/plain_unit.h"

/* A trial that works leaves flags and a description; one that fails, its error. */
struct trial {
	struct hwpmu_context *ctx;
	uint32_t flags;
	char opened[256];
	struct hwpmu_error err;
};

static void describe(struct trial *trial, const char *what, const char *detail)
{
	snprintf(trial->opened, sizeof(trial->opened), "%s%s%s%s%s", what,
		 trial->flags & HWPMU_FINDING_SIMULATED ? " (simulated)" : "",
		 trial->flags & HWPMU_FINDING_USER_ONLY ? ", in user space only" : "",
		 detail ? "; " : "", detail ? detail : "");
}

static int finish_stream(struct trial *trial, struct hwpmu_stream *stream)
{
	const struct hwpmu_origin *origin = hwpmu_stream_origin(stream, 0);
	uint32_t flags = hwpmu_stream_describe(stream)->flags;
	bool is_narrowed = flags & HWPMU_STREAM_NARROWED;

	trial->flags = (flags & HWPMU_STREAM_SIMULATED ? HWPMU_FINDING_SIMULATED : 0) |
		       (is_narrowed ? HWPMU_FINDING_USER_ONLY : 0);
	for (size_t i = 1; origin->flags & HWPMU_ORIGIN_NO_SAMPLES; i++)
		origin = hwpmu_stream_origin(stream, i);
	describe(trial, origin->name, is_narrowed ? NULL : hwpmu_stream_note(stream, 0));
	hwpmu_stream_close(stream);
	return 0;
}

static int finish_counters(struct trial *trial, struct hwpmu_counters *counters)
{
	struct hwpmu_reading *reading;
	int rc = hwpmu_counters_reading(counters, &reading, &trial->err);

	if (rc >= 0) {
		const struct hwpmu_row *row = hwpmu_reading_row(reading, 0);

		trial->flags =
			(row->value.flags & HWPMU_VALUE_SIMULATED ? HWPMU_FINDING_SIMULATED : 0) |
			(row->value.flags & HWPMU_VALUE_USER_ONLY ? HWPMU_FINDING_USER_ONLY : 0);
		describe(trial, row->name, NULL);
		hwpmu_reading_close(reading);
	}
	hwpmu_counters_close(counters);
	return rc;
}

static int try_timer(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_STOPPED);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_sampler(trial->ctx, &opts, &stream, &trial->err);

	return rc < 0 ? rc : finish_stream(trial, stream);
}

static int try_core(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cycles");
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(trial->ctx, &opts, &counters, &trial->err);

	return rc < 0 ? rc : finish_counters(trial, counters);
}

static int try_ibs(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .flags = HWPMU_LIVE_STOPPED);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_ibs(trial->ctx, &opts, &stream, &trial->err);

	return rc < 0 ? rc : finish_stream(trial, stream);
}

static int try_lbr(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_lbr_opts, opts, .flags = HWPMU_LIVE_STOPPED);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_lbr(trial->ctx, &opts, &stream, &trial->err);

	return rc < 0 ? rc : finish_stream(trial, stream);
}

static int try_memory(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .flags = HWPMU_LIVE_STOPPED);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_memory(trial->ctx, &opts, &stream, &trial->err);

	return rc < 0 ? rc : finish_stream(trial, stream);
}

/* Anyone may read resctrl; only making a group shows the right to, and a free id. */
static int try_cqm(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.scope = HWPMU_SCOPE_THREAD);
	HWPMU_OPTS(hwpmu_cqm_info, info);
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group = NULL;
	int rc = hwpmu_cqm_monitor_open(trial->ctx, NULL, &monitor, &trial->err);

	if (rc >= 0)
		rc = hwpmu_cqm_monitor_get_info(monitor, &info, &trial->err);
	if (rc >= 0)
		rc = hwpmu_cqm_group(monitor, &opts, &group, &trial->err);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	trial->flags = info.simulated ? HWPMU_FINDING_SIMULATED : 0;
	describe(trial,
		 info.source == HWPMU_CQM_SOURCE_MODULE ? hwp_unit_cqm.drivers->module_name
							: "resctrl",
		 NULL);
	return rc;
}

static int try_iommu(struct trial *trial)
{
	struct hwpmu_counters *counters;
	int rc = hwpmu_iommu_counters_open(trial->ctx, NULL, &counters, &trial->err);

	return rc < 0 ? rc : finish_counters(trial, counters);
}

static int take_name(const struct hwpmu_24x7_event *event, void *user)
{
	*(const char **)user = event->name;
	return 1;
}

static int try_24x7(struct trial *trial)
{
	HWPMU_OPTS(hwpmu_24x7_opts, opts);
	struct hwpmu_24x7_catalog *catalog;
	struct hwpmu_counters *counters;
	int rc = hwpmu_24x7_catalog_open(trial->ctx, NULL, &catalog, &trial->err);

	if (rc >= 0)
		rc = hwpmu_24x7_catalog_iter(catalog, 0, take_name, (void *)&opts.events,
					     &trial->err);
	if (rc == 0)
		rc = hwp_fail(&trial->err, -ENOENT, HWPMU_REASON_EMPTY,
			      "the 24x7 catalog has no usable event");
	if (rc >= 0)
		rc = hwpmu_24x7_counters_open(trial->ctx, &opts, &counters, &trial->err);
	hwpmu_24x7_catalog_close(catalog);
	return rc < 0 ? rc : finish_counters(trial, counters);
}

static int try_module(struct trial *trial)
{
	if (!hwp_host_has_module(trial->ctx))
		return hwp_diagnose_missing(trial->ctx, HWP_UNIT_MODULE, &trial->err);
	describe(trial,
		 hwp_host_has(trial->ctx, "/sys/module/hwpmu_sim") ? "hwpmu, with hwpmu_sim"
								   : "hwpmu",
		 NULL);
	return 0;
}

static int try_plain(struct trial *trial, const struct hwp_unit *unit)
{
	struct hwpmu_counters *counters;
	int rc = hwp_open_plain_unit(trial->ctx, unit, &counters, &trial->err);

	return rc < 0 ? rc : finish_counters(trial, counters);
}

/* For the units that are more than a PMU with named events. */
static int (*const own_trials[HWP_UNIT_COUNT])(struct trial *trial) = {
	[HWP_UNIT_TIMER] = try_timer,	[HWP_UNIT_CORE] = try_core,
	[HWP_UNIT_IBS] = try_ibs,	[HWP_UNIT_LBR] = try_lbr,
	[HWP_UNIT_MEMORY] = try_memory, [HWP_UNIT_CQM] = try_cqm,
	[HWP_UNIT_IOMMU] = try_iommu,	[HWP_UNIT_24X7] = try_24x7,
	[HWP_UNIT_MODULE] = try_module,
};

_Static_assert(HWP_UNIT_COUNT <= 32, "each unit needs a bit of hwpmu_doctor_opts::features");

#define ALL_FEATURES (HWP_BIT(HWP_UNIT_COUNT) - 1)

const char *hwpmu_feature_name(uint32_t feature)
{
	for (enum hwp_unit_id unit = 0; unit < HWP_UNIT_COUNT; unit++)
		if (feature == HWP_BIT(unit))
			return hwp_units[unit]->name;
	return NULL;
}

/* The finding borrows its texts from the trial. */
static struct hwpmu_finding examine(enum hwp_unit_id unit, struct trial *trial)
{
	struct hwpmu_finding finding = { .feature = (uint32_t)HWP_BIT(unit),
					 .name = hwp_units[unit]->name,
					 .message = trial->opened,
					 .remedy = "" };
	int rc = own_trials[unit] ? own_trials[unit](trial) : try_plain(trial, hwp_units[unit]);

	if (rc < 0) {
		finding.reason = trial->err.reason;
		finding.code = trial->err.code;
		finding.message = trial->err.message;
		finding.remedy = trial->err.remedy;
		finding.error = &trial->err;
	} else {
		finding.flags = trial->flags | HWPMU_FINDING_AVAILABLE;
	}
	return finding;
}

int hwpmu_doctor(struct hwpmu_context *ctx, const struct hwpmu_doctor_opts *opts,
		 hwpmu_finding_fn fn, void *user, struct hwpmu_error *err)
{
	struct hwpmu_doctor_opts own;
	int available = 0;
	int rc = HWP_OPTS_READ(&own, opts, err);

	if (rc == 0)
		rc = hwp_check_flags("features", own.features, ALL_FEATURES, err);
	if (rc < 0)
		return rc;
	for (enum hwp_unit_id unit = 0; unit < HWP_UNIT_COUNT; unit++) {
		struct trial trial = { .ctx = ctx };
		struct hwpmu_finding finding;

		if (own.features && !(own.features & HWP_BIT(unit)))
			continue;
		finding = examine(unit, &trial);
		/* That says nothing about the feature. */
		if (finding.reason == HWPMU_REASON_NO_MEMORY)
			return hwp_error_copy(err, &trial.err);
		available += !finding.code;
		if (fn && fn(&finding, user))
			break;
	}
	return available;
}
