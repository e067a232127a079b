/* From the options of IBS to its events. */
#include <inttypes.h>
#include <stdio.h>

#include <hwpmu/ibs.h>

#include "diagnose/unit.h"
#include "ibs/find.h"
#include "ibs/payload.h"
#include "diagnose/host.h"
#include "stream/live.h"

#define PERIOD_STEP 16
#define MIN_OP_PERIOD 144
#define MIN_LATENCY 128
#define MAX_LOAD_LATENCY 2048
#define MAX_FETCH_LATENCY 1920
#define MAX_NOTES 8
#define OP_OPTIONS (HWPMU_IBS_COUNT_OPS | HWPMU_IBS_STREAMING_ONLY)
#define ALL_OPTIONS (OP_OPTIONS | HWPMU_IBS_RANDOMIZE | HWPMU_IBS_L3_MISS_ONLY)

/* A format field, which the kernel shows only where both it and the CPU have the feature. */
struct feature {
	const char *field;
	const char *what;
	const char *cpu;
	const char *kernel;
	uint32_t family; /* the first to have it; 0 if that can't be told from the family */
};

static const struct feature count_ops = { "cnt_ctl", "counting micro-ops", "family 10h revision C",
					  "3.5" };
static const struct feature randomize = { "rand_en", "a random period", "family 10h", "3.5" };
static const struct feature l3_miss_only = { "l3missonly", "the L3-miss filter", "Zen 4", "5.19",
					     0x1a };
static const struct feature load_latency = { "ldlat", "the load-latency filter", "Zen 5", "6.15",
					     0x1a };
static const struct feature fetch_latency = { "fetchlat", "the fetch-latency filter", "Zen 6",
					      "7.1" };
static const struct feature streaming = { "strmst", "the streaming-store filter", "Zen 6", "7.1" };

struct plan {
	struct hwpmu_context *ctx;
	struct hwpmu_ibs_opts opts;
	struct hwp_pmu pmus[2];
	struct hwp_event events[2];
	struct hwp_live_request request;
	const char *notes[MAX_NOTES];
	char rounding[128];
	bool is_for_memory;
};

static void note(struct plan *plan, const char *text)
{
	plan->notes[plan->request.note_count++] = text;
}

static void round_period(struct plan *plan, uint64_t least)
{
	uint64_t period = plan->opts.period;
	uint64_t rounded = HWP_MAX(period - period % PERIOD_STEP, least);

	if (!period || rounded == period)
		return;
	snprintf(plan->rounding, sizeof(plan->rounding),
		 "the period of %" PRIu64 " was rounded to %" PRIu64
		 ": IBS takes multiples of %d, from %" PRIu64,
		 period, rounded, PERIOD_STEP, least);
	note(plan, plan->rounding);
	plan->opts.period = rounded;
}

static int check_latency(const char *name, uint32_t value, uint32_t most, struct hwpmu_error *err)
{
	if (value && (value < MIN_LATENCY || value > most))
		return hwp_fail_input(err,
				      "%s is %" PRIu32 ", but IBS takes %d to %" PRIu32 " cycles",
				      name, value, MIN_LATENCY, most);
	return 0;
}

static int check_options(const struct hwpmu_ibs_opts *opts, struct hwpmu_error *err)
{
	if (check_latency("load_latency", opts->load_latency, MAX_LOAD_LATENCY, err) < 0 ||
	    check_latency("fetch_latency", opts->fetch_latency, MAX_FETCH_LATENCY, err) < 0)
		return -EINVAL;
	if (!(opts->units & HWPMU_IBS_OP) && ((opts->options & OP_OPTIONS) || opts->load_latency))
		return hwp_fail_input(err,
				      "counting micro-ops, load_latency and the streaming-store "
				      "filter need " HWP_TERM_IBS_OP " in units");
	if (!(opts->units & HWPMU_IBS_FETCH) &&
	    ((opts->options & HWPMU_IBS_RANDOMIZE) || opts->fetch_latency))
		return hwp_fail_input(err,
				      "a random period and fetch_latency need " HWP_TERM_IBS_FETCH
				      " in units");
	if (opts->load_latency && (opts->options & HWPMU_IBS_STREAMING_ONLY))
		return hwp_fail_input(err, "load_latency keeps only loads, and the streaming-store "
					   "filter only stores");
	if (opts->fields & HWPMU_FIELD_BRANCHES)
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"IBS samples have no branch records; " HWP_TERM_OPEN_LBR
				" gives them");
	return 0;
}

static bool cpu_surely_has(const struct plan *plan, const struct feature *feature)
{
	struct hwp_cpu cpu;

	if (!feature->family || hwp_cpu_read(plan->ctx, &cpu) < 0)
		return false;
	/* Zen 4 shares its family with Zen 3. */
	return cpu.family >= feature->family ||
	       (feature == &l3_miss_only && (cpu.family == 0x19 && !hwp_cpu_is_zen3(&cpu)));
}

static bool cpu_is_zen5_or_later(const struct plan *plan)
{
	struct hwp_cpu cpu;

	return hwp_cpu_read(plan->ctx, &cpu) == 0 && cpu.family >= HWP_FAMILY_ZEN5;
}

/* The kernel ignores some fields that it lacks, and would give unfiltered samples. */
static int set_feature(struct plan *plan, size_t unit, const struct feature *feature,
		       uint64_t value, struct hwpmu_error *err)
{
	const struct hwp_pmu *pmu = &plan->pmus[unit];
	struct hwp_field field;
	int rc = value ? hwp_pmu_field(pmu, feature->field, &field, err) : 0;

	if (!value || rc < 0)
		return rc;
	if (rc)
		return hwp_pmu_set(pmu, feature->field, value, &plan->events[unit].attr, err);
	hwp_error_set(err, -EOPNOTSUPP,
		      cpu_surely_has(plan, feature) ? HWPMU_REASON_OLD_KERNEL
						    : HWPMU_REASON_UNSUPPORTED,
		      "%s needs %s and Linux %s, or later ones; %s has no %s here", feature->what,
		      feature->cpu, feature->kernel, pmu->name, feature->field);
	hwp_remedy(err, "leave that option out, and filter the decoded samples");
	return -EOPNOTSUPP;
}

static int add_unit(struct plan *plan, bool is_op, struct hwpmu_error *err)
{
	const struct hwpmu_ibs_opts *opts = &plan->opts;
	const struct {
		const struct feature *feature;
		uint64_t value;
	} settings[] = {
		{ &l3_miss_only, !!(opts->options & HWPMU_IBS_L3_MISS_ONLY) },
		{ &count_ops, is_op && (opts->options & HWPMU_IBS_COUNT_OPS) },
		{ &streaming, is_op && (opts->options & HWPMU_IBS_STREAMING_ONLY) },
		{ &load_latency, is_op ? opts->load_latency : 0 },
		{ &randomize, !is_op && (opts->options & HWPMU_IBS_RANDOMIZE) },
		{ &fetch_latency, is_op ? 0 : opts->fetch_latency },
	};
	size_t unit = plan->request.event_count++;
	struct hwp_pmu *pmu = &plan->pmus[unit];
	struct hwp_event *event = &plan->events[unit];
	int rc = hwp_ibs_find(plan->ctx, is_op ? "ibs_op" : "ibs_fetch", pmu, err);

	if (rc <= 0)
		return rc < 0 ? rc : hwp_diagnose_missing(plan->ctx, HWP_UNIT_IBS, err);
	hwp_pmu_event(pmu, pmu->name, event);
	event->item = (unsigned)unit;
	/* See hides_translation() in op.c. */
	if (is_op && cpu_is_zen5_or_later(plan))
		event->attr.sample_type |= HWPMU_FIELD_DATA_SRC;
	for (size_t i = 0; rc >= 0 && i < HWP_LENGTH(settings); i++)
		rc = set_feature(plan, unit, settings[i].feature, settings[i].value, err);
	return rc;
}

/*
 * A kernel that shows this capability makes the data source from registers in which it has cleared
 * the physical address's valid bit, and then leaves the TLB out. It clears nothing unless they are
 * asked for.
 */
static bool registers_cost_the_tlb(const struct plan *plan)
{
	struct hwp_rights rights;
	uint64_t needs_valid_bit = 0;

	hwp_pmu_cap(plan->pmus, "dtlb_pgsize", &needs_valid_bit, NULL);
	if (!needs_valid_bit || !hwp_linux_is_before(plan->ctx, HWP_LINUX(7, 1)))
		return false;
	hwp_rights_read(plan->ctx, &rights);
	return !rights.perfmon && rights.paranoid > 1;
}

static int make_plan(struct plan *plan, struct hwpmu_error *err)
{
	struct hwpmu_ibs_opts *opts = &plan->opts;
	bool has_op = opts->units & HWPMU_IBS_OP;
	int rc = 0;

	round_period(plan, has_op ? MIN_OP_PERIOD : PERIOD_STEP);
	if (opts->load_latency)
		note(plan, "on Zen 5 the load-latency filter also keeps only L3 misses");
	if (opts->load_latency || opts->fetch_latency ||
	    (opts->options & (HWPMU_IBS_L3_MISS_ONLY | HWPMU_IBS_STREAMING_ONLY)))
		note(plan, "a hardware filter drops samples unseen, so samples times the period is "
			   "no total");

	HWP_COPY_SHARED_OPTIONS(&plan->request.opts, opts);
	plan->request.events = plan->events;
	plan->request.notes = plan->notes;
	plan->request.cannot_count = true;
	if (has_op)
		rc = add_unit(plan, true, err);
	if (rc >= 0 && (opts->units & HWPMU_IBS_FETCH))
		rc = add_unit(plan, false, err);
	if (rc >= 0 && plan->is_for_memory && !(opts->fields & HWPMU_FIELD_RAW) &&
	    registers_cost_the_tlb(plan))
		note(plan, "accesses have no width: before Linux 7.1 an ordinary user gets either "
			   "that or the TLB's result");
	else
		plan->request.opts.fields |= HWPMU_FIELD_RAW;
	return rc;
}

static int open_ibs(struct hwpmu_context *ctx, const struct hwpmu_ibs_opts *opts,
		    bool is_for_memory, uint32_t extras, struct hwpmu_stream **out,
		    struct hwpmu_error *err)
{
	struct plan plan = { .ctx = ctx, .is_for_memory = is_for_memory };
	const struct hwp_own_mask masks[] = {
		{ "units", &plan.opts.units, HWPMU_IBS_OP | HWPMU_IBS_FETCH },
		{ "options", &plan.opts.options, ALL_OPTIONS },
		{ NULL },
	};
	int rc = HWP_LIVE_OPTS_READ(&plan.opts, opts, masks, out, err);

	if (rc < 0)
		return rc;
	if (!plan.opts.units)
		plan.opts.units = HWPMU_IBS_OP;
	rc = check_options(&plan.opts, err);
	if (rc >= 0)
		rc = make_plan(&plan, err);
	plan.request.extras |= extras;
	return rc < 0 ? rc : hwp_live_open(ctx, &plan.request, out, err);
}

int hwpmu_open_ibs(struct hwpmu_context *ctx, const struct hwpmu_ibs_opts *opts,
		   struct hwpmu_stream **out, struct hwpmu_error *err)
{
	return open_ibs(ctx, opts, false, 0, out, err);
}

int hwp_open_ibs_for_memory(struct hwpmu_context *ctx, const struct hwpmu_ibs_opts *opts,
			    uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	return open_ibs(ctx, opts, true, extras, out, err);
}
