#include "counter/tripwire.h"

#include "os/timer_event.h"

int hwp_tripwire_open(const struct hwpmu_context *ctx, struct hwp_tripwire *out)
{
	const struct hwp_place here = { 0, -1 };
	struct hwp_attr attr = hwp_timer_attr();
	int leader, follower;

	attr.disabled = 1;
	leader = hwp_perf_open(ctx, &attr, here, -1);
	attr.disabled = 0;
	follower = leader < 0 ? leader : hwp_perf_open(ctx, &attr, here, leader);
	if (follower < 0) {
		hwp_sys_close(leader);
		return follower;
	}
	*out = (struct hwp_tripwire){ true, hwp_hold_event(leader), hwp_hold_event(follower) };
	return 0;
}

void hwp_tripwire_close(struct hwp_tripwire *wire)
{
	if (!wire->is_set)
		return;
	hwp_held_close(&wire->follower);
	hwp_held_close(&wire->leader);
	wire->is_set = false;
}

/* Switches one of the two on and the leader off, and takes their times, which then stand still. */
static int pulse(struct hwp_tripwire *wire, bool of_leader)
{
	int leader = hwp_held_fd(&wire->leader), follower = hwp_held_fd(&wire->follower);
	int rc = hwp_sys_ioctl(of_leader ? leader : follower, HWP_IOC_ENABLE, 0);

	if (rc == 0)
		rc = hwp_sys_ioctl(leader, HWP_IOC_DISABLE, 0);
	if (rc == 0)
		rc = hwp_timer_read(leader, &wire->leader_ns);
	return rc < 0 ? rc : hwp_timer_read(follower, &wire->follower_ns);
}

int hwp_tripwire_reset(struct hwp_tripwire *wire)
{
	return pulse(wire, false);
}

int hwp_tripwire_saw_enable(const struct hwp_tripwire *wire)
{
	uint64_t time = 0;
	int rc = hwp_timer_read(hwp_held_fd(&wire->leader), &time);

	return rc < 0 ? rc : time != wire->leader_ns;
}

int hwp_tripwire_test(struct hwp_tripwire *wire)
{
	const struct hwp_tripwire before = *wire;
	int rc = pulse(wire, true);

	if (rc < 0)
		return rc;
	if (wire->leader_ns == before.leader_ns)
		return HWP_TRIP_UNKNOWN;
	return wire->follower_ns - before.follower_ns < wire->leader_ns - before.leader_ns
		       ? HWP_TRIP_DISABLED
		       : HWP_TRIP_NONE;
}
