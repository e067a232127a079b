/* Opening 24x7 counters: a part, and a kernel group, for each chip, core or virtual CPU. */
#include "counter/counters.h"

#include <stdio.h>

#include "core/opts.h"
#include "hv24x7/plan.h"
#include "hv24x7/pmu.h"

/* The stock driver reads a group in one call, whose answers must fit 4,096 bytes. */
#define MAX_GROUP_LENGTH 64

/* What the counters keep. */
struct source {
	struct hwp_24x7_plan plan;
	const struct hwpmu_context *ctx; /* the counters hold it */
	const char *pmu; /* NULL if there is no catalog to watch */
	uint64_t version;
	struct hwpmu_error change; /* once set, for good: the catalog may change back */
};

struct builder {
	struct hwpmu_counters *counters;
	const struct hwp_24x7_machine *machine;
	const struct hwpmu_24x7_opts *opts;
	const struct hwp_24x7_plan *plan;
	struct hwpmu_error *err;
};

static int check_source(void *state, struct hwpmu_error *err)
{
	struct source *source = state;
	int rc;

	if (!source->pmu)
		return 0;
	if (source->change.code == -ESTALE)
		return hwp_error_copy(err, &source->change);
	rc = hwp_24x7_check_version(source->ctx, source->pmu, source->version, &source->change);
	return rc < 0 ? hwp_error_copy(err, &source->change) : 0;
}

static void release_source(void *state)
{
	struct source *source = state;

	hwp_24x7_plan_free(&source->plan);
	hwp_free(source);
}

static int add_metric(const struct builder *builder, const struct hwp_24x7_metric *planned)
{
	struct hwp_metric metric = {
		.name = planned->name,
		.unit = planned->unit,
		.inputs = planned->events,
		.formula = &planned->formula,
		.is_count = planned->traffic,
	};
	uint32_t domains = 0;

	for (size_t i = 0; i < planned->formula.inputs.count; i++)
		domains |= builder->plan->events.items[planned->events[i]].domains;
	metric.scope = hwp_24x7_scope(domains);
	/*
	 * A rate such as bytes / cycles * frequency, taken over summed counts, would be the chips'
	 * mean and pass for their sum. Chips and cores together have no part in common to add up.
	 */
	metric.adds_up = planned->is_rate &&
			 (metric.scope == HWPMU_SCOPE_CHIP || !(domains & 1U << HWPMU_24X7_CHIP));
	return hwp_counters_add_metric(builder->counters, &metric, builder->err);
}

/* A total's number is its event's index in the plan. */
static int add_totals(const struct builder *builder)
{
	const struct hwp_24x7_plan *plan = builder->plan;
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < plan->events.count; i++) {
		struct hwp_event event;

		hwp_pmu_event(&builder->machine->pmu, plan->events.items[i].name, &event);
		rc = hwp_counters_add_total(builder->counters, &event,
					    hwp_24x7_scope(plan->events.items[i].domains),
					    builder->err);
		if (rc >= 0)
			builder->counters->totals.items[i].is_input =
				plan->events.items[i].is_input;
	}
	for (size_t i = 0; rc >= 0 && i < plan->metrics.count; i++)
		rc = add_metric(builder, &plan->metrics.items[i]);
	return rc;
}

static int add_part(const struct builder *builder, const struct hwp_24x7_address *address)
{
	char index[12], partition[12] = "self";
	const struct hwpmu_label labels[] = {
		{ hwp_24x7_index_term(address->domain), index },
		{ "partition", partition },
		{ "domain", hwpmu_24x7_domain_name(address->domain) },
	};

	snprintf(index, sizeof(index), "%u", address->index);
	if (address->partition != HWPMU_24X7_THIS_PARTITION)
		snprintf(partition, sizeof(partition), "%u", address->partition);
	return hwp_counters_add_part(builder->counters, labels,
				     hwp_24x7_is_virtual(address->domain) ? HWP_LENGTH(labels) : 1,
				     hwp_24x7_scope(1U << address->domain), builder->err);
}

static int add_place(const struct builder *builder, struct hwp_24x7_address address)
{
	struct hwp_event event;
	struct hwp_count count = { .event = &event, .place = builder->machine->place };
	size_t added = 0;
	int rc = count.part = add_part(builder, &address);

	for (size_t i = 0; rc >= 0 && i < builder->plan->events.count; i++) {
		const struct hwp_24x7_planned_event *planned = &builder->plan->events.items[i];

		if (!(planned->domains & 1U << address.domain))
			continue;
		address.offset = planned->offset;
		count.total = (int)i;
		count.joins_group = added++ % MAX_GROUP_LENGTH != 0;
		rc = hwp_24x7_encode(builder->machine, planned->name, &address, &event,
				     builder->err);
		if (rc >= 0)
			rc = hwp_counters_add_event(builder->counters, &count, builder->err);
	}
	return rc;
}

static const struct hwp_24x7_planned_event *first_in_domain(const struct hwp_24x7_plan *plan,
							    uint32_t domain)
{
	for (size_t i = 0; i < plan->events.count; i++)
		if (plan->events.items[i].domains & 1U << domain)
			return &plan->events.items[i];
	return NULL;
}

static int add_domain(const struct builder *builder, uint32_t domain)
{
	const struct hwp_24x7_planned_event *first = first_in_domain(builder->plan, domain);
	struct hwp_24x7_address address = { .domain = domain,
					    .partition = builder->opts->partition };
	struct hwp_cpuset indexes;
	int rc;

	if (!first)
		return 0;
	if (!address.partition)
		address.partition = HWPMU_24X7_THIS_PARTITION;
	address.offset = first->offset;
	rc = hwp_24x7_find_indexes(builder->machine, first->name, address, builder->opts->indexes,
				   &indexes, builder->err);
	if (rc < 0)
		return rc;
	builder->counters->misses_parts |= rc > 0;

	HWP_FOR_EACH_CPU(index, &indexes) {
		address.index = (uint32_t)index;
		rc = add_place(builder, address);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int build(struct hwpmu_counters *counters, const struct hwp_24x7_machine *machine,
		 const struct hwpmu_24x7_opts *opts, struct hwpmu_error *err)
{
	struct source *source = hwp_calloc(1, sizeof(*source));
	struct builder builder = { counters, machine, opts, NULL, err };
	int rc;

	if (!source)
		return hwp_fail_memory(err);
	hwp_counters_set_source(
		counters, &(struct hwp_counter_source){ source, check_source, release_source });
	source->ctx = machine->pmu.ctx;
	if (machine->catalog) {
		source->pmu = machine->catalog->pmu;
		source->version = machine->catalog->header.version;
	}
	builder.plan = &source->plan;

	rc = hwp_24x7_plan(machine, opts, &source->plan, err);
	if (rc >= 0)
		rc = hwp_counters_add_label(counters, "group", opts->name, err);
	if (rc >= 0)
		rc = add_totals(&builder);
	for (uint32_t domain = HWPMU_24X7_CHIP; rc >= 0 && hwp_24x7_is_domain(domain); domain++)
		rc = add_domain(&builder, domain);
	return rc;
}

static int read_opts(struct hwpmu_24x7_opts *opts, const struct hwpmu_24x7_opts *given,
		     struct hwpmu_error *err)
{
	int rc = HWP_OPTS_READ(opts, given, err);

	if (rc < 0)
		return rc;
	if (opts->reserved)
		return hwp_fail_input(err, "the options' reserved field is not zero");
	if (opts->domain && !hwp_24x7_is_domain(opts->domain))
		return hwp_fail_input(err, "a 24x7 domain is 1 to 6, not %u", opts->domain);
	if (opts->partition > HWPMU_24X7_THIS_PARTITION)
		return hwp_fail_input(err, "a partition's id has 16 bits; %u has more",
				      opts->partition);
	return 0;
}

int hwpmu_24x7_counters_open(struct hwpmu_context *ctx, const struct hwpmu_24x7_opts *given,
			     struct hwpmu_counters **out, struct hwpmu_error *err)
{
	struct hwpmu_counters *counters = NULL;
	struct hwp_24x7_machine machine;
	struct hwpmu_24x7_opts opts;
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	rc = read_opts(&opts, given, err);
	if (rc < 0)
		return rc;

	rc = hwp_24x7_machine_open(ctx, &machine, err);
	if (rc >= 0)
		rc = hwp_counters_begin(ctx, &counters, err);
	if (rc >= 0)
		rc = build(counters, &machine, &opts, err);
	hwp_24x7_machine_close(&machine);
	return hwp_counters_finish(counters, rc, out, err);
}
