#include "profile/collect/source.h"

#include <stdio.h>
#include <string.h>

#include <hwpmu/runtime.h>

#include "core/parse.h"
#include "core/text.h"
#include "event/syntax.h"
#include "hardware/unit.h"
#include "memory/open.h"
#include "os/perf_abi.h"
#include "os/perf.h"
#include "stream/live.h"
#include "stream/observe.h"
#include "stream/options.h"
#include "stream/precision.h"

static struct hwpmu_sampler_opts sampler_opts(const struct hwpmu_profile_opts *opts)
{
	HWPMU_OPTS(hwpmu_sampler_opts, sampler, .flags = HWPMU_LIVE_STOPPED, .period = opts->period,
		   .frequency = opts->frequency, .ring_bytes = opts->ring_bytes,
		   .stack_bytes = opts->stack_bytes, .target = opts->target, .event = opts->event);

	if ((opts->target.flags & HWPMU_TARGET_ON_EXEC) && !(opts->flags & HWPMU_PROFILE_STOPPED))
		sampler.flags = 0;
	if (opts->flags & HWPMU_PROFILE_USER_ONLY)
		sampler.flags |= HWPMU_LIVE_USER_ONLY;
	if (opts->flags & HWPMU_PROFILE_FLAT)
		return sampler;
	if (opts->flags & HWPMU_PROFILE_FRAME_POINTERS)
		sampler.fields |= HWPMU_FIELD_CALLCHAIN;
	else
		sampler.flags |= HWPMU_LIVE_STACKS;
	return sampler;
}

/* The hwp_live_extra bits that a runtime's frames need. */
static uint32_t extras_for(const struct hwpmu_profile_opts *opts)
{
	uint32_t flags = opts->runtime ? opts->runtime->flags : HWPMU_RUNTIME_UNLIKELY;

	return (flags & HWPMU_RUNTIME_SIGTRAP ? HWP_LIVE_SIGNALS : 0) |
	       (flags & HWPMU_RUNTIME_UNLIKELY ? 0 : HWP_LIVE_IS_PROMPT);
}

/* No other event would fare better. */
static bool is_final(int rc)
{
	return rc == 0 || rc == -ENOMEM || rc == -EMFILE;
}

/* A rate that the caller chose stays as it is. */
static int open_best(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *sampler,
		     uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	uint32_t pace = sampler->period || sampler->frequency ? 0 : HWP_LIVE_ADAPTS_RATE;

	return hwp_open_sampler(ctx, sampler,
				extras | pace | HWP_LIVE_HAS_NO_OWNER | HWP_LIVE_HAS_STANDBY, out,
				err);
}

static int open_fallback(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *sampler,
			 uint32_t extras, const char *better, const struct hwpmu_error *why,
			 struct hwpmu_stream **out, struct hwpmu_error *err)
{
	int rc = open_best(ctx, sampler, extras, out, err);

	if (rc < 0)
		return rc;
	return hwp_stream_add_note(*out, 0, err, "%s stands in for %s: %s", sampler->event, better,
				   why->message);
}

static int open_best_for_code(struct hwpmu_context *ctx, struct hwpmu_sampler_opts sampler,
			      uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_error why_imprecise, why;
	int rc;

	sampler.event = "cycles:pp";
	rc = open_best(ctx, &sampler, extras, out, &why_imprecise);
	if (is_final(rc))
		return rc < 0 ? hwp_error_copy(err, &why_imprecise) : 0;
	sampler.event = "cycles";
	/* Many machines never have precise events, so only a passing lack is news. */
	rc = why_imprecise.reason == HWPMU_REASON_BUSY
		     ? open_fallback(ctx, &sampler, extras, "precise cycles", &why_imprecise, out,
				     &why)
		     : open_best(ctx, &sampler, extras, out, &why);
	if (is_final(rc))
		return rc < 0 ? hwp_error_copy(err, &why) : 0;
	sampler.event = "cpu-clock";
	return open_fallback(ctx, &sampler, extras, "cycles", &why, out, err);
}

static int open_best_for_data(struct hwpmu_context *ctx, struct hwpmu_sampler_opts sampler,
			      uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_memory_opts memory = { 0 };
	struct hwpmu_error why;
	int rc;

	HWP_COPY_SHARED_OPTIONS(&memory, &sampler);
	rc = hwp_open_memory(ctx, &memory, extras | HWP_LIVE_HAS_NO_OWNER, out, &why);
	if (is_final(rc) || (rc == -EINVAL && why.reason == HWPMU_REASON_BAD_INPUT))
		return rc < 0 ? hwp_error_copy(err, &why) : 0;
	/* A rate that was meant for memory accesses would miss nearly every fault. */
	sampler.event = "page-faults";
	sampler.period = 1;
	sampler.frequency = 0;
	sampler.fields |= HWPMU_FIELD_ADDR;
	return open_fallback(ctx, &sampler, extras, "memory sampling", &why, out, err);
}

bool hwp_counts_faults(uint32_t type, uint64_t config)
{
	return type == HWP_TYPE_SOFTWARE &&
	       (config == HWP_SW_PAGE_FAULTS || config == HWP_SW_PAGE_FAULTS_MIN ||
		config == HWP_SW_PAGE_FAULTS_MAJ);
}

/* An event with terms may have a rate of its own, so it does not count. */
static bool is_counted_by_the_kernel(const char *event)
{
	struct hwp_attr attr = { 0 };
	char name[32];

	hwp_copy_string(name, sizeof(name), event);
	name[strcspn(name, ":")] = '\0';
	return hwp_generic_find(hwp_trim(name), &attr) && hwp_attr_is_counted_in_software(&attr);
}

static int open_stream(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
		       struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_sampler_opts sampler = sampler_opts(opts);
	uint32_t extras = extras_for(opts);
	bool ranks_data = opts->objects || (opts->flags & HWPMU_PROFILE_MEMORY);

	if (opts->flags & HWPMU_PROFILE_WALL) {
		sampler.event = "cpu-clock";
		return open_best(ctx, &sampler, extras, out, err);
	}
	if (ranks_data)
		sampler.flags |= HWPMU_LIVE_DATA_MAPS;
	if (!opts->event && ranks_data)
		return open_best_for_data(ctx, sampler, extras, out, err);
	if (!opts->event)
		return open_best_for_code(ctx, sampler, extras, out, err);
	if (ranks_data)
		sampler.fields |= HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_WEIGHT;
	/* These come in bursts, so at a frequency the kernel gives samples the wrong weights. */
	if (!sampler.period && !sampler.frequency && is_counted_by_the_kernel(opts->event))
		sampler.period = 1;
	return hwp_open_sampler(ctx, &sampler, extras | HWP_LIVE_HAS_NO_OWNER, out, err);
}

bool hwp_source_copies_stacks(const struct hwpmu_stream *stream)
{
	const struct hwpmu_origin *origin;

	for (size_t i = 0; (origin = hwpmu_stream_origin(stream, i)); i++)
		if (!(~origin->fields & (HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK)))
			return true;
	return false;
}

int hwp_source_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
		    struct hwpmu_stream **out, struct hwpmu_error *err)
{
	int rc = open_stream(ctx, opts, out, err);

	if (rc < 0 || !(opts->flags & HWPMU_PROFILE_UNWIND) || hwp_source_copies_stacks(*out))
		return rc;
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "hwpmu can't unwind stacks on %s, but only on x86-64 and arm64",
		      hwpmu_stream_describe(*out)->machine->arch);
	hwp_remedy(err, "Leave the option out, and callers come from frame pointers.");
	return -EOPNOTSUPP;
}

static bool is_software(const struct hwpmu_origin *origin, uint64_t config)
{
	return origin->type == HWP_TYPE_SOFTWARE && origin->config == config;
}

static bool is_page_faults(const struct hwpmu_origin *origin)
{
	return hwp_counts_faults(origin->type, origin->config);
}

static bool gives_samples(const struct hwpmu_origin *origin)
{
	return !(origin->flags & HWPMU_ORIGIN_NO_SAMPLES) && !is_software(origin, HWP_SW_DUMMY);
}

static const char *without_pmu(const char *name)
{
	const char *slash = strchr(name, '/');

	return slash && slash[1] != '/' && slash[1] ? slash + 1 : name;
}

/* "cycles" also names "cycles:u" and "cpu_core/cycles/". */
static bool has_bare_name(const struct hwpmu_origin *origin, const char *wanted)
{
	char bare[128];

	hwp_copy_string(bare, sizeof(bare), without_pmu(origin->name));
	bare[strcspn(bare, ":/,")] = '\0';
	return hwp_equal_nocase(bare, wanted);
}

static bool samples_memory(const struct hwpmu_origin *origin)
{
	return (origin->fields & HWPMU_FIELD_DATA_SRC) &&
	       (strstr(origin->name, "mem") || strstr(origin->name, "MEM"));
}

/* Unless one of them was asked for, sampled loads and stores make one profile too. */
static bool belongs_with(const struct hwpmu_origin *first, const struct hwpmu_origin *other,
			 const char *wanted)
{
	if (first->type == other->type && first->config == other->config)
		return first == other;
	if (wanted && hwp_equal_nocase(first->name, wanted))
		return strcmp(first->name, other->name) == 0;
	return strcmp(without_pmu(first->name), without_pmu(other->name)) == 0 ||
	       (!wanted && samples_memory(first) && samples_memory(other));
}

static const struct hwpmu_origin *find_event(const struct hwpmu_stream *stream, const char *wanted)
{
	const struct hwpmu_origin *origin;
	const struct hwpmu_origin *near = NULL;

	for (size_t i = 0; (origin = hwpmu_stream_origin(stream, i)); i++) {
		if (!gives_samples(origin))
			continue;
		if (!wanted || hwp_equal_nocase(origin->name, wanted))
			return origin;
		if (!near && has_bare_name(origin, wanted))
			near = origin;
	}
	return near;
}

static void append(char *list, size_t size, const char *separator, const char *name)
{
	size_t length = strlen(list);

	snprintf(list + length, size - length, "%s%s", length ? separator : "", name);
}

static int fail_no_event(const struct hwpmu_stream *stream, const char *wanted,
			 struct hwpmu_error *err)
{
	const struct hwpmu_origin *origin;
	char names[320] = "";

	for (size_t i = 0; (origin = hwpmu_stream_origin(stream, i)); i++)
		if (gives_samples(origin))
			append(names, sizeof(names), ", ", origin->name);
	if (!wanted || !*names)
		return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
				"none of the stream's events takes samples");
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "the stream has no event \"%s\"",
		      wanted);
	hwp_remedy(err, "It has %s.", names);
	return -ENOENT;
}

static uint32_t flags_of(const struct hwpmu_origin *origin)
{
	bool is_precise = hwp_pmu_has_quirk(origin->pmu, HWP_QUIRK_PRECISE);
	bool may_be_memory = (origin->fields & HWPMU_FIELD_DATA_SRC) && !is_page_faults(origin) &&
			     origin->type != HWP_TYPE_BREAKPOINT;

	return (origin->flags & HWPMU_ORIGIN_SIMULATED ? HWPMU_SUMMARY_SIMULATED : 0) |
	       (origin->flags & HWPMU_ORIGIN_NO_KERNEL ? HWPMU_SUMMARY_USER_ONLY : 0) |
	       (is_precise ? HWPMU_SUMMARY_PRECISE : 0) |
	       (is_page_faults(origin) ? HWPMU_SUMMARY_PAGE_FAULTS : 0) |
	       (may_be_memory ? HWPMU_SUMMARY_MEMORY : 0);
}

static void add_name(struct hwp_source *source, const struct hwpmu_origin *origin)
{
	char name[sizeof(source->name)];

	append(source->name, sizeof(source->name), " + ", origin->name);
	hwp_copy_string(name, sizeof(name), origin->name);
	if (origin->precise && !hwp_has_constant_skid(origin))
		hwp_drop_precision(name);
	append(source->imprecise_name, sizeof(source->imprecise_name), " + ", name);
}

int hwp_source_choose(struct hwp_source *source, const struct hwpmu_stream *stream,
		      const char *wanted, struct hwpmu_error *err)
{
	const struct hwpmu_origin *first = find_event(stream, wanted);
	const struct hwpmu_origin *origin;

	if (!first)
		return fail_no_event(stream, wanted, err);
	source->unit = "count";
	if (is_software(first, HWP_SW_CPU_CLOCK) || is_software(first, HWP_SW_TASK_CLOCK))
		source->unit = "nanoseconds";
	add_name(source, first);
	for (size_t i = 0; (origin = hwpmu_stream_origin(stream, i)); i++) {
		uint8_t role = HWP_EVENT_LEFT_OUT;

		if (gives_samples(origin) && belongs_with(first, origin, wanted)) {
			role = is_page_faults(origin) || origin->type == HWP_TYPE_BREAKPOINT
				       ? HWP_EVENT_ADDRESSED
				       : HWP_EVENT_COUNTED;
			source->flags |= flags_of(origin);
			if (strcmp(origin->name, first->name) != 0)
				add_name(source, origin);
		}
		if (!HWP_PUSH(&source->roles, role))
			return hwp_fail_memory(err);
	}
	return 0;
}
