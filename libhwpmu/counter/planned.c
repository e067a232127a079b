#include "counter/planned.h"

static int add_refused(struct hwpmu_counters *counters, struct hwp_planned_metric *planned,
		       enum hwpmu_scope scope, struct hwpmu_error *err)
{
	struct hwp_event stand_in = { .is_level = true };
	int rc;

	hwp_copy_string(stand_in.name, sizeof(stand_in.name), planned->name);
	hwp_copy_string(stand_in.unit, sizeof(stand_in.unit), planned->definition.name->unit);
	rc = hwp_counters_add_total(counters, &stand_in, scope, err);
	if (rc >= 0) {
		counters->totals.items[rc].refusal = planned->refusal;
		planned->refusal = NULL;
	}
	return rc;
}

int hwp_counters_add_planned(struct hwpmu_counters *counters, struct hwp_planned_metric *planned,
			     enum hwpmu_scope scope, struct hwpmu_error *err)
{
	const struct hwp_definition *definition = &planned->definition;
	int rc = planned->refusal ? add_refused(counters, planned, scope, err) : 0;

	for (size_t i = 0; rc >= 0 && i < definition->count; i++) {
		const struct hwp_metric metric = { .name = planned->name,
						   .unit = definition->name->unit,
						   .scope = scope,
						   .formula = &definition->variants[i].formula,
						   .inputs = planned->inputs[i],
						   .core_kind = planned->kinds[i],
						   .is_estimate = definition->is_estimate };

		rc = i ? hwp_counters_add_variant(counters, &metric, err)
		       : hwp_counters_add_metric(counters, &metric, err);
	}
	return rc;
}

static const struct hwpmu_error *refusal_of_inputs(const struct hwpmu_counters *counters,
						   const struct hwp_total *total)
{
	for (const struct hwp_recipe *recipe = total->recipe; recipe; recipe = recipe->next)
		for (size_t i = 0; i < recipe->input_count; i++)
			if (counters->totals.items[recipe->inputs[i]].refusal)
				return counters->totals.items[recipe->inputs[i]].refusal;
	return NULL;
}

int hwp_counters_pass_refusals_on(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	for (size_t i = 0; i < counters->totals.count; i++) {
		struct hwp_total *total = &counters->totals.items[i];
		const struct hwpmu_error *refusal = refusal_of_inputs(counters, total);

		if (!refusal)
			continue;
		total->refusal = hwp_malloc(sizeof(*refusal));
		if (!total->refusal)
			return hwp_fail_memory(err);
		*total->refusal = *refusal;
	}
	return 0;
}

void hwp_counters_join_bundles(struct hwpmu_counters *counters, size_t first_group)
{
	const struct hwp_member *members = counters->members.items;
	struct hwp_group *groups = counters->groups.items;

	for (size_t i = first_group + 1; i < counters->groups.count; i++) {
		unsigned kind = members[groups[i].first].core_kind;
		size_t like = first_group;

		while (like < i && (groups[like].bundle != groups[i].bundle ||
				    !members[groups[like].first].core_kind))
			like++;
		if (like == i || !groups[i].bundle || !kind ||
		    kind == members[groups[like].first].core_kind)
			continue;
		groups[i].peer = groups[like].peer;
		groups[like].peer = i;
		counters->has_peers = true;
	}
}
