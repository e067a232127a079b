/* The names of metrics, which may stand in a list of events. metric/ has their definitions. */
#ifndef HWP_EVENT_METRIC_NAMES_H
#define HWP_EVENT_METRIC_NAMES_H

#include "core/suggest.h"

struct hwp_metric_name {
	char name[24];
	char unit[20];
	bool is_topdown;
	char description[84];
};

/* NULL past the last. */
const struct hwp_metric_name *hwp_metric_name_at(size_t index);
/* The index, or -1. Letter case is ignored, and a hyphen passes for an underscore. */
int hwp_metric_name_find(const char *name);
void hwp_metric_names_offer(struct hwp_suggest *suggest);

#endif
