#include "event/open.h"

static bool may_be_about_guests(const struct hwp_event *event, const struct hwp_attr *attr,
				int code)
{
	if (event->guests_given || hwp_event_is_software(event))
		return false;
	return code == -EOPNOTSUPP || (code == -EINVAL && attr->exclude_guest);
}

int hwp_event_open(const struct hwpmu_context *ctx, const struct hwp_event *event,
		   struct hwp_attr *attr, struct hwp_place place, int group_fd)
{
	struct hwp_attr other = *attr;
	int first, second;

	/* The kernel's own answer varies, and one is ENOMEM. */
	if (hwp_event_lacks_cpus(event))
		return -ENODEV;
	first = hwp_perf_open(ctx, attr, place, group_fd);
	if (!may_be_about_guests(event, attr, first))
		return first;
	other.exclude_guest = !attr->exclude_guest;
	second = hwp_perf_open(ctx, &other, place, group_fd);
	if (second >= 0)
		*attr = other;
	/* These two may only refuse the change, and so hide the cause. */
	return second == -EOPNOTSUPP || second == -EINVAL ? first : second;
}
