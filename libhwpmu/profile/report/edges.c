#include "profile/report/edges.h"

static bool lies_in(const struct hwp_report *report, uint32_t id, uint32_t module)
{
	const struct hwp_report_site *site = &report->sites.items[id];

	return module == HWP_ANY_MODULE || (site->module == module && site->has_address);
}

bool hwp_edges_merge(struct hwp_intern *merged, const struct hwp_intern *all,
		     const struct hwp_view *view, uint32_t module)
{
	const struct hwp_report_site *sites = view->report->sites.items;

	*merged = HWP_INTERN_OF(struct hwp_edge_sums);
	for (uint32_t id = 0; id < hwp_intern_count(all); id++) {
		const struct hwp_edge_key *key = hwp_intern_key(all, id);
		const struct hwp_edge_sums *sums = hwp_intern_value(all, id);
		struct hwp_edge_key anywhere = { HWP_REGION_NONE, sites[key->from].first_alike,
						 sites[key->to].first_alike };
		struct hwp_edge_sums *total;

		if (!view->includes[key->region] || !lies_in(view->report, key->from, module) ||
		    !lies_in(view->report, key->to, module))
			continue;
		total = hwp_intern_at(merged, &anywhere, sizeof(anywhere));
		if (!total)
			return false;
		total->count += sums->count;
		total->measured += sums->measured;
		total->cost += sums->cost;
	}
	return true;
}
