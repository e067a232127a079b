/* Opening the best memory sampling that the machine has. */
#include "memory/open.h"

#include <stdio.h>

#include <hwpmu/ibs.h>
#include <hwpmu/memory.h>

#include "core/opts.h"
#include "diagnose/unit.h"
#include "ibs/find.h"
#include "os/perf.h"
#include "os/sys.h"
#include "stream/live.h"

/* With these in an IBS sample too, perf mem can read a saved stream. */
#define ACCESS_FIELDS (HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC)
/* The instruction's own address; level 3 would tie the event to one counter. */
#define WANTED_PRECISION 2

struct core_events {
	struct hwp_events list;
	uint32_t min_latency;
};

static int has_alias(const struct hwp_pmu *pmu, const char *alias, struct hwpmu_error *err)
{
	char terms[256];

	return hwp_pmu_read(pmu, "events", alias, terms, sizeof(terms), err);
}

/* Appends an event of the PMU's own list. Returns 1, or 0 if it has no such event. */
static int add_alias(const struct hwp_pmu *pmu, const char *alias, struct hwp_events *list,
		     struct hwpmu_error *err)
{
	struct hwp_event event;
	char name[sizeof(event.name)];
	int rc = has_alias(pmu, alias, err);

	if (rc <= 0)
		return rc;
	snprintf(name, sizeof(name), "%s/%s/", pmu->name, alias);
	hwp_pmu_event(pmu, name, &event);
	event.item = (unsigned)list->count;
	rc = hwp_pmu_apply(pmu, alias, &event, err);
	if (rc < 0)
		return rc;
	return HWP_PUSH(list, event) ? 1 : hwp_fail_memory(err);
}

static struct hwp_event *last_of(struct hwp_events *list)
{
	return &list->items[list->count - 1];
}

static int set_min_latency(const struct hwp_pmu *pmu, uint32_t cycles, struct hwp_attr *attr,
			   struct hwpmu_error *err)
{
	struct hwp_field field;
	int rc = hwp_pmu_field(pmu, "ldlat", &field, err);

	if (rc != 0)
		return rc < 0 ? rc : hwp_pmu_set(pmu, "ldlat", cycles, attr, err);
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED, "%s has no load-latency filter",
		      pmu->name);
	hwp_remedy(err, "leave min_latency out, and filter the decoded accesses");
	return -EOPNOTSUPP;
}

static int add_loads_and_stores(const struct hwp_pmu *pmu, unsigned precision,
				struct core_events *events, struct hwpmu_error *err)
{
	struct hwp_events *list = &events->list;
	/* Since Sapphire Rapids, loads have a data source only in a group behind this event. */
	int has_leader = add_alias(pmu, "mem-loads-aux", list, err);
	int rc;

	if (has_leader > 0)
		last_of(list)->counts_only = true;
	rc = has_leader < 0 ? has_leader : add_alias(pmu, "mem-loads", list, err);
	if (rc <= 0)
		return rc;
	last_of(list)->joins_group = has_leader;
	last_of(list)->attr.precise_ip = precision;
	if (events->min_latency)
		return set_min_latency(pmu, events->min_latency, &last_of(list)->attr, err);
	rc = add_alias(pmu, "mem-stores", list, err);
	if (rc > 0)
		last_of(list)->attr.precise_ip = precision;
	return rc;
}

/*
 * Linux says 0 until the first hardware event since boot has made it set PEBS up. That is usually
 * the NMI watchdog's, which may be off. Returns as hwp_pmu_cap() does.
 */
static int read_precision(const struct hwp_pmu *pmu, uint64_t *out, struct hwpmu_error *err)
{
	struct hwp_attr first = { .type = pmu->type, .disabled = 1, .exclude_kernel = 1 };
	int fd, rc = hwp_pmu_cap(pmu, "max_precise", out, err);

	if (rc <= 0 || *out)
		return rc;
	fd = hwp_perf_open(pmu->ctx, &first, (struct hwp_place){ 0, -1 }, -1);
	hwp_sys_close(fd);
	/* The real open meets the same refusal, and explains it. */
	if (fd == -EACCES || fd == -EPERM || fd == -EMFILE || fd == -ENOMEM) {
		*out = WANTED_PRECISION;
		return rc;
	}
	return hwp_pmu_cap(pmu, "max_precise", out, err);
}

static int add_core(const struct hwpmu_context *ctx, const char *name, struct core_events *events,
		    struct hwpmu_error *err)
{
	struct hwp_pmu pmu;
	uint64_t precision;
	int rc = hwp_pmu_open(ctx, name, &pmu, err);

	if (rc == 0)
		rc = has_alias(&pmu, "mem-loads", err);
	if (rc <= 0)
		return rc;
	/* Intel lists the event in guests too, where no precise sampling backs it. */
	rc = read_precision(&pmu, &precision, err);
	if (rc < 0 || (rc && !precision))
		return rc;
	return add_loads_and_stores(&pmu, (unsigned)HWP_MIN(precision, WANTED_PRECISION), events,
				    err);
}

static int add_cores(const struct hwpmu_context *ctx, struct core_events *events,
		     struct hwpmu_error *err)
{
	struct hwp_names cores = { 0 };
	int rc = hwp_pmu_cores(ctx, &cores, err);

	for (size_t i = 0; rc >= 0 && i < cores.count; i++)
		rc = add_core(ctx, cores.items[i], events, err);
	hwp_names_free(&cores);
	return rc;
}

static int open_ibs(struct hwpmu_context *ctx, const struct hwpmu_memory_opts *opts,
		    uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_ibs_opts ibs = { .load_latency = opts->min_latency };
	struct hwp_pmu pmu;
	int rc = hwp_ibs_find(ctx, hwp_unit_ibs.drivers[0].stock_name, &pmu, err);

	if (rc <= 0)
		return rc < 0 ? rc : hwp_diagnose_missing(ctx, HWP_UNIT_MEMORY, err);
	HWP_COPY_SHARED_OPTIONS(&ibs, opts);
	return hwp_open_ibs_for_memory(ctx, &ibs, extras, out, err);
}

int hwp_open_memory(struct hwpmu_context *ctx, const struct hwpmu_memory_opts *opts,
		    uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct core_events events = { 0 };
	struct hwpmu_memory_opts own;
	int rc = HWP_LIVE_OPTS_READ(&own, opts, NULL, out, err);

	if (rc == 0)
		rc = hwp_check_flags("reserved", own.reserved, 0, err);
	if (rc < 0)
		return rc;
	own.fields |=
		ACCESS_FIELDS | (own.fields & HWPMU_FIELD_WEIGHT_STRUCT ? 0 : HWPMU_FIELD_WEIGHT);
	/* They name what is no variable, here and in perf. */
	if (!(own.flags & HWPMU_LIVE_NO_RECORDS))
		own.flags |= HWPMU_LIVE_DATA_MAPS;
	events.min_latency = own.min_latency;

	rc = add_cores(ctx, &events, err);
	if (rc >= 0 && events.list.count) {
		struct hwp_live_request request = { .events = events.list.items,
						    .event_count = events.list.count,
						    .extras = extras };

		HWP_COPY_SHARED_OPTIONS(&request.opts, &own);
		rc = hwp_live_open(ctx, &request, out, err);
	} else if (rc >= 0) {
		rc = open_ibs(ctx, &own, extras, out, err);
	}
	HWP_ARRAY_FREE(&events.list);
	return rc;
}

int hwpmu_open_memory(struct hwpmu_context *ctx, const struct hwpmu_memory_opts *opts,
		      struct hwpmu_stream **out, struct hwpmu_error *err)
{
	return hwp_open_memory(ctx, opts, 0, out, err);
}
