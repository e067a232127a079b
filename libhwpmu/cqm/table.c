/* All of a monitor's groups as one reading. */
#include <stdio.h>
#include <string.h>

#include "counter/reading.h"
#include "cqm/monitor.h"

void hwp_cqm_add_rows(struct hwpmu_reading *reading, const char *name, uint32_t features,
		      const struct hwpmu_cqm_usage *usage)
{
	bool is_part = usage->domain != HWPMU_CQM_ALL_DOMAINS;
	char domain[16];
	const struct hwpmu_label labels[] = { { "group", name }, { "domain", domain } };
	struct hwpmu_row rows[HWP_CQM_EVENTS] = {
		{ .name = "llc_occupancy", .flags = HWPMU_ROW_GAUGE, .value = usage->occupancy },
		{ .name = "mbm_total_bytes",
		  .value = usage->total_bytes,
		  .rate = usage->total_rate },
		{ .name = "mbm_local_bytes",
		  .value = usage->local_bytes,
		  .rate = usage->local_rate },
	};

	snprintf(domain, sizeof(domain), "%d", usage->domain);
	for (unsigned event = 0; event < HWP_CQM_EVENTS; event++) {
		rows[event].labels = labels;
		rows[event].label_count = is_part ? 2 : 1;
		rows[event].flags |= is_part ? HWPMU_ROW_PART : 0;
		if (features & (1U << event))
			hwp_reading_add(reading, &rows[event]);
	}
}

/* Handles of one target and one name would give every row twice. */
static bool repeats_earlier(const struct hwpmu_cqm_monitor *monitor, size_t index)
{
	const struct hwpmu_cqm *group = monitor->handles.items[index];

	for (size_t i = 0; group->workload->handles > 1 && i < index; i++)
		if (strcmp(monitor->handles.items[i]->name, group->name) == 0)
			return true;
	return false;
}

static int read_all(struct hwpmu_cqm_monitor *monitor, struct hwpmu_reading **out,
		    struct hwpmu_error *err)
{
	uint32_t features = monitor->backend->features;
	struct hwpmu_reading *reading;

	hwp_cqm_catch_up(monitor, monitor->workloads.items, monitor->workloads.count);
	reading = hwp_reading_begin(hwp_sys_now());
	for (size_t i = 0; i < monitor->handles.count; i++) {
		struct hwpmu_cqm *group = monitor->handles.items[i];
		int rc = hwp_cqm_group_read(group, err);

		if (rc < 0) {
			hwpmu_reading_close(reading);
			return rc;
		}
		if (repeats_earlier(monitor, i))
			continue;
		hwp_cqm_add_rows(reading, group->name, features, &group->sum);
		for (size_t domain = 0; domain < group->views.count; domain++)
			hwp_cqm_add_rows(reading, group->name, features,
					 &group->views.items[domain].usage);
	}
	return hwp_reading_finish(reading, out, err);
}

int hwpmu_cqm_monitor_reading(struct hwpmu_cqm_monitor *monitor, struct hwpmu_reading **out,
			      struct hwpmu_error *err)
{
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	rc = hwp_cqm_enter(monitor, err);
	return rc < 0 ? rc : hwp_cqm_leave(monitor, read_all(monitor, out, err));
}
