/* Opening a parsed event. */
#ifndef HWP_EVENT_OPEN_H
#define HWP_EVENT_OPEN_H

#include "event/event.h"
#include "os/perf.h"

/*
 * As hwp_perf_open(), with the `attr` that was made from `event`. Unless the event's text chose,
 * it leaves guests out or takes them in as the PMU demands, and `attr` then tells which.
 */
int hwp_event_open(const struct hwpmu_context *ctx, const struct hwp_event *event,
		   struct hwp_attr *attr, struct hwp_place place, int group_fd);

#endif
