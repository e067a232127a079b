/* Opening branch records, with the event, period and filter that each kind of hardware needs. */
#include <inttypes.h>

#include "core/opts.h"
#include "diagnose/unit.h"
#include "event/pmu.h"
#include "lbr/unit.h"
#include "stream/live.h"

#define AMD_TAKEN_BRANCHES 0xc4
#define GENERIC_BRANCHES 4
/* A prime, so that it does not fall into step with a loop. */
#define BRS_DEFAULT_PERIOD 1000003

#define ALL_KINDS                                                                         \
	(HWPMU_LBR_ANY | HWPMU_LBR_CALLS | HWPMU_LBR_RETURNS | HWPMU_LBR_INDIRECT_CALLS | \
	 HWPMU_LBR_CONDITIONAL | HWPMU_LBR_CALL_STACK | HWPMU_LBR_INDIRECT_JUMPS |        \
	 HWPMU_LBR_DIRECT_CALLS)
#define COVERS_DIRECT_CALLS (HWPMU_LBR_ANY | HWPMU_LBR_CALLS | HWPMU_LBR_DIRECT_CALLS)

#define refuse(err, ...) hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED, __VA_ARGS__)

struct plan {
	struct hwpmu_context *ctx;
	struct hwpmu_lbr_opts opts;
	struct hwp_lbr_unit unit;
	struct hwp_events events;
	struct hwp_live_request request;
	uint64_t details; /* the filter's bits that ask for more about each branch */
	const char *notes[2];
};

static int check_options(struct hwpmu_lbr_opts *opts, struct hwpmu_error *err)
{
	if (!opts->kinds)
		opts->kinds = HWPMU_LBR_ANY;
	if (!(opts->kinds & HWPMU_LBR_CALL_STACK))
		return 0;
	if (opts->kinds != HWPMU_LBR_CALL_STACK)
		return hwp_fail_input(err,
				      "call-stack mode can't be combined with other branch kinds");
	if (opts->flags & HWPMU_LIVE_KERNEL_ONLY)
		return hwp_fail_input(err, "call-stack mode works in user space only");
	opts->flags |= HWPMU_LIVE_USER_ONLY;
	return 0;
}

static int fit_brs(struct plan *plan, struct hwpmu_error *err)
{
	struct hwpmu_lbr_opts *opts = &plan->opts;

	if (opts->kinds != HWPMU_LBR_ANY)
		return refuse(err, "Zen 3's branch sampling (BRS) can't filter by branch kind");
	if (opts->frequency)
		return refuse(err, "Zen 3's branch sampling (BRS) needs a period, not a frequency");
	if (!opts->period)
		opts->period = BRS_DEFAULT_PERIOD;
	if (opts->period <= plan->unit.layout.depth)
		return refuse(err, "Zen 3's branch sampling (BRS) needs a period above %" PRIu32,
			      plan->unit.layout.depth);
	return 0;
}

/* POWER has branch records, and shows no depth. */
static bool is_power(const struct hwp_lbr_unit *unit)
{
	return unit->has_core_pmu && unit->cpu.vendor == HWPMU_VENDOR_IBM;
}

/* Its driver refuses a second filter bit, even that for types; older ones ignore it. */
static int fit_power(const struct plan *plan, struct hwpmu_error *err)
{
	if (plan->opts.kinds & (plan->opts.kinds - 1))
		return refuse(err, "POWER's branch records take one branch kind at a time");
	return 0;
}

static int fit_unit(struct plan *plan, struct hwpmu_error *err)
{
	const struct hwpmu_lbr_layout *layout = &plan->unit.layout;
	bool is_call_stack = plan->opts.kinds == HWPMU_LBR_CALL_STACK;

	if (is_call_stack && layout->kind && !(layout->flags & HWPMU_LBR_HAS_CALL_STACK)) {
		hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
			      "this CPU's branch records have no call-stack mode");
		hwp_remedy(err, "ask for " HWP_TERM_FIELD_CALLCHAIN);
		return -EOPNOTSUPP;
	}
	if (layout->kind && (plan->opts.kinds & COVERS_DIRECT_CALLS) == HWPMU_LBR_DIRECT_CALLS &&
	    hwp_lbr_intel_misses_direct_calls(&plan->unit.cpu)) {
		hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
			      "the kernel can't filter this CPU's branch records for direct calls");
		hwp_remedy(err, "ask for " HWP_TERM_LBR_CALLS ", and test each branch's type");
		return -EOPNOTSUPP;
	}
	if (layout->kind == HWPMU_LBR_KIND_AMD_BRS)
		return fit_brs(plan, err);
	if (is_power(&plan->unit))
		return fit_power(plan, err);
	if (is_call_stack || (plan->opts.options & HWPMU_LBR_NO_TYPES))
		return 0;
	/* No x86 driver fills in the privilege. */
	plan->details = HWP_BRANCH_TYPE_SAVE | (layout->kind ? 0 : HWP_BRANCH_PRIV_SAVE);
	return 0;
}

/* Sampling by branches weighs each branch alike; call stacks are a profile of time. */
static const char *default_event(const struct plan *plan)
{
	if (plan->opts.kinds == HWPMU_LBR_CALL_STACK)
		return "cycles";
	if (plan->unit.cpu.vendor == HWPMU_VENDOR_AMD)
		return "rc4";
	return plan->unit.cpu.vendor == HWPMU_VENDOR_INTEL ? "branches" : "cycles";
}

static int add_module_event(struct plan *plan, struct hwpmu_error *err)
{
	struct hwpmu_error failure;
	struct hwp_event event;
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(plan->ctx, "hwpmu_lbr", &pmu, &failure);

	if (rc == -ENOENT)
		return hwp_diagnose_missing(plan->ctx, HWP_UNIT_LBR, err);
	if (rc < 0)
		return hwp_error_copy(err, &failure);
	if (plan->opts.event)
		return hwp_events_parse(plan->ctx, plan->opts.event, &plan->events, err);
	hwp_pmu_event(&pmu, pmu.name, &event);
	return HWP_PUSH(&plan->events, event) ? 0 : hwp_fail_memory(err);
}

static int add_events(struct plan *plan, struct hwpmu_error *err)
{
	if (!plan->unit.layout.depth && !is_power(&plan->unit))
		return add_module_event(plan, err);
	return hwp_events_parse(plan->ctx,
				plan->opts.event ? plan->opts.event : default_event(plan),
				&plan->events, err);
}

static int check_event(const struct plan *plan, const struct hwp_event *event,
		       struct hwpmu_error *err)
{
	const struct hwp_attr *attr = &event->attr;
	bool is_branches =
		attr->type == HWP_TYPE_HARDWARE && (uint32_t)attr->config == GENERIC_BRANCHES;

	if (plan->unit.layout.kind == HWPMU_LBR_KIND_AMD_BRS && !event->counts_only &&
	    (attr->type != HWP_TYPE_RAW || attr->config != AMD_TAKEN_BRANCHES))
		return refuse(err,
			      "Zen 3's branch sampling (BRS) can't be triggered by %s, only by "
			      "taken branches (rc4)",
			      event->name);
	if (plan->unit.cpu.vendor == HWPMU_VENDOR_INTEL && is_branches && plan->opts.period == 1)
		return refuse(
			err,
			"at a period of 1, Intel CPUs trace branches (BTS) and keep no records");
	return 0;
}

/* `flags` applies to the events whose text leaves the privilege open. */
static void configure(const struct plan *plan, uint32_t flags, struct hwp_event *event)
{
	struct hwp_attr *attr = &event->attr;

	if (!event->privilege_given) {
		attr->exclude_kernel = attr->exclude_hv = flags == HWPMU_LIVE_USER_ONLY;
		attr->exclude_user = flags == HWPMU_LIVE_KERNEL_ONLY;
		event->privilege_given = true;
	}
	if (event->counts_only)
		return;
	/* Left to the kernel, the privilege would take in the hypervisor, and need more rights. */
	attr->sample_type |= HWPMU_FIELD_BRANCHES;
	attr->branch_sample_type = plan->opts.kinds | plan->details |
				   (attr->exclude_user ? 0 : HWP_BRANCH_USER) |
				   (attr->exclude_kernel ? 0 : HWP_BRANCH_KERNEL);
}

static int try_open(struct plan *plan, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	uint32_t flags = plan->request.narrowed ? HWPMU_LIVE_USER_ONLY
						: plan->opts.flags & HWP_PRIVILEGE_FLAGS;
	struct hwp_event *events = hwp_calloc(plan->events.count, sizeof(*events));
	int rc;

	if (!events)
		return hwp_fail_memory(err);
	for (size_t i = 0; i < plan->events.count; i++) {
		events[i] = plan->events.items[i];
		configure(plan, flags, &events[i]);
	}
	plan->request.events = events;
	rc = hwp_live_open(plan->ctx, &plan->request, out, err);
	hwp_free(events);
	return rc;
}

/* Gives up what this refusal may be about; false if nothing is left to give up. */
static bool fall_back(struct plan *plan, const struct hwpmu_error *failure)
{
	struct hwp_live_request *request = &plan->request;

	if (failure->code == -EACCES && !request->narrowed &&
	    !(plan->opts.flags & HWP_PRIVILEGE_FLAGS)) {
		request->narrowed = true;
		plan->notes[request->note_count++] = "this process may not sample the kernel, so "
						     "only branches in user space are recorded";
		return true;
	}
	if (failure->reason == HWPMU_REASON_UNSUPPORTED && plan->details) {
		plan->details = 0;
		plan->notes[request->note_count++] = "this kernel does not give branch types";
		return true;
	}
	return false;
}

static int open_planned(struct plan *plan, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_error failure;

	for (size_t i = 0; i < plan->events.count; i++)
		if (check_event(plan, &plan->events.items[i], err) < 0)
			return -EOPNOTSUPP;
	HWP_COPY_SHARED_OPTIONS(&plan->request.opts, &plan->opts);
	plan->request.event_count = plan->events.count;
	plan->request.notes = plan->notes;
	while (try_open(plan, out, &failure) < 0)
		if (!fall_back(plan, &failure))
			return hwp_error_copy(err, &failure);
	return 0;
}

int hwpmu_open_lbr(struct hwpmu_context *ctx, const struct hwpmu_lbr_opts *opts,
		   struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct plan plan = { .ctx = ctx };
	const struct hwp_own_mask masks[] = {
		{ "kinds", &plan.opts.kinds, ALL_KINDS },
		{ "options", &plan.opts.options, HWPMU_LBR_NO_TYPES },
		{ NULL },
	};
	int rc = HWP_LIVE_OPTS_READ(&plan.opts, opts, masks, out, err);

	if (rc >= 0)
		rc = hwp_check_flags("reserved", (uintptr_t)plan.opts.reserved, 0, err);
	if (rc >= 0)
		rc = check_options(&plan.opts, err);
	if (rc >= 0)
		rc = hwp_lbr_unit_read(ctx, &plan.unit, err);
	if (rc >= 0)
		rc = fit_unit(&plan, err);
	if (rc >= 0)
		rc = add_events(&plan, err);
	if (rc >= 0)
		rc = open_planned(&plan, out, err);
	HWP_ARRAY_FREE(&plan.events);
	return rc;
}
