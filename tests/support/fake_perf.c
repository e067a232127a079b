#include "support/fake_perf.h"

#include "support/test.h"

struct fake_perf fake_perf;

/* The first open event from this one on, or NULL. */
static struct fake_event *next_open(struct fake_event *event)
{
	for (; event < fake_perf.events + fake_perf.count; event++)
		if (event->is_open)
			return event;
	return NULL;
}

static struct fake_event *first_open(void)
{
	return next_open(fake_perf.events);
}

struct fake_event *fake_perf_find(int fd)
{
	for (struct fake_event *event = first_open(); event; event = next_open(event + 1)) {
		if (event->fd == fd)
			return event;
	}
	return NULL;
}

static int open_event(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	struct fake_event *event;
	int rc;

	/* The events that only check the others need the real kernel. */
	if (attr->type == HWP_TYPE_SOFTWARE && attr->config == HWP_SW_DUMMY &&
	    (attr->read_format == HWP_FORMAT_TIME_ENABLED || attr->comm))
		return -ENOENT;
	if (!first_open())
		fake_perf.count = 0;
	ck_assert_uint_lt(fake_perf.count, FAKE_PERF_MAX_EVENTS);
	event = &fake_perf.events[fake_perf.count];
	*event = (struct fake_event){ .attr = *attr,
				      .pid = pid,
				      .cpu = cpu,
				      .flags = flags,
				      .leader = group_fd < 0 ? event : fake_perf_find(group_fd),
				      .is_enabled = !attr->disabled,
				      .share = 1 };
	if (!event->leader || event->leader->leader != event->leader || event->leader->pid != pid ||
	    event->leader->cpu != cpu)
		return -EINVAL;
	rc = fake_perf.on_open ? fake_perf.on_open(event) : 0;
	if (rc < 0)
		return rc;
	/* A real descriptor, so that a leak shows. */
	event->fd = real_sys.eventfd();
	event->is_open = event->fd >= 0;
	fake_perf.count += event->is_open;
	return event->fd;
}

static int close_event(int fd)
{
	struct fake_event *event = fake_perf_find(fd);

	if (event)
		event->is_open = false;
	return real_sys.close(fd);
}

void fake_perf_pass(uint64_t nanoseconds)
{
	fake_perf.now += nanoseconds;
	for (struct fake_event *event = first_open(); event; event = next_open(event + 1)) {
		uint64_t running = (uint64_t)((double)nanoseconds * event->leader->share + 0.5);

		if (!event->is_enabled || !event->leader->is_enabled || event->leader->is_offline)
			continue;
		event->enabled += nanoseconds;
		event->running += running;
		event->in_hardware +=
			(uint64_t)((double)event->per_second * (double)running / 1e9 + 0.5);
	}
}

static void collect(struct fake_event *event, bool is_stopping)
{
	event->count += event->in_hardware;
	if (is_stopping || !fake_perf.over_counts)
		event->in_hardware = 0;
}

static int control(int fd, unsigned long request, uintptr_t argument)
{
	struct fake_event *target = fake_perf_find(fd);

	if (!target)
		return real_sys.ioctl(fd, request, argument);
	ck_assert(request == HWP_IOC_ENABLE || request == HWP_IOC_DISABLE);
	fake_perf.ioctls++;
	if (request == HWP_IOC_ENABLE)
		fake_perf_pass(fake_perf.before_enable_ns);
	target->is_enabled = request == HWP_IOC_ENABLE;
	for (struct fake_event *event = first_open(); event; event = next_open(event + 1)) {
		if (event->leader == target && !target->is_enabled)
			collect(event, true);
	}
	if (fake_perf.ioctl_ns)
		fake_perf_pass(fake_perf.ioctl_ns);
	return 0;
}

static ssize_t read_counts(int fd, void *buffer, size_t size)
{
	struct fake_event *leader = fake_perf_find(fd);
	uint64_t *words = buffer;
	size_t used = 3;

	if (!leader)
		return real_sys.read_counts(fd, buffer, size);
	ck_assert_uint_eq(leader->attr.read_format, HWP_FORMAT_GROUP | HWP_FORMAT_ID |
							    HWP_FORMAT_TIME_ENABLED |
							    HWP_FORMAT_TIME_RUNNING);
	fake_perf.reads++;
	if (leader->reads_nothing)
		return 0;
	for (struct fake_event *event = first_open(); event; event = next_open(event + 1)) {
		if (event->leader != leader)
			continue;
		if ((used + 2) * sizeof(*words) > size)
			return -ENOSPC;
		collect(event, false);
		words[used++] = event->count;
		words[used++] = hwp_sys_event_id(event->fd);
	}
	words[0] = (used - 3) / 2;
	words[1] = leader->enabled;
	words[2] = leader->running;
	return (ssize_t)(used * sizeof(*words));
}

static uint64_t now(void)
{
	return fake_perf.now;
}

void fake_perf_install(void)
{
	fake_perf.now = FAKE_SECOND;
	fake_sys.perf_event_open = open_event;
	fake_sys.close = close_event;
	fake_sys.ioctl = control;
	fake_sys.read_counts = read_counts;
	fake_sys.now = now;
}
