#include "stock_driver.h"

#include "support/fake_sys.h"

#define OWN_PARTITION 0xffff
#define LAST_PARTITION 7

struct stock_driver stock;

static struct stock_event *event_of(int fd)
{
	for (size_t i = 0; fd >= 0 && i < stock.event_count; i++)
		if (stock.events[i].fd == fd)
			return &stock.events[i];
	return NULL;
}

static bool place_exists(uint64_t domain, uint64_t index, uint64_t partition)
{
	if (domain == 1)
		return index < stock.chips;
	if (domain == 2)
		return index < stock.cores && (int)index != stock.absent_core;
	return index < stock.virtual_cpus &&
	       (partition == OWN_PARTITION || (partition >= 1 && partition <= LAST_PARTITION));
}

static int open_event(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	uint64_t domain = attr->config & 0xffff;
	size_t slot = 0;
	int fd;

	(void)flags;
	if (attr->type != PMU_TYPE)
		return -ENOENT;
	if (pid != -1 || domain < 1 || domain > 6 || (attr->config >> 32) % 8 ||
	    attr->exclude_kernel || attr->exclude_hv || attr->exclude_guest)
		return -EINVAL;
	if (!stock.may_collect && (domain <= 2 || attr->config1 != OWN_PARTITION))
		return -EACCES;
	if (!place_exists(domain, attr->config >> 16 & 0xffff, attr->config1))
		return -EIO;

	fd = real_sys.eventfd();
	ck_assert_int_ge(fd, 0);
	while (slot < stock.event_count && stock.events[slot].fd >= 0)
		slot++;
	ck_assert_uint_lt(slot, STOCK_MAX_EVENTS);
	stock.event_count += slot == stock.event_count;
	stock.events[slot] = (struct stock_event){ .fd = fd,
						   .leader = group_fd < 0 ? fd : group_fd,
						   .cpu = cpu,
						   .config = attr->config,
						   .config1 = attr->config1 };
	return fd;
}

static int close_event(int fd)
{
	struct stock_event *event = event_of(fd);

	if (event)
		event->fd = -1;
	return real_sys.close(fd);
}

static bool is_member(const struct stock_event *event, int leader)
{
	return event->fd >= 0 && event->leader == leader;
}

/* Enabling takes no new baseline, so what was counted while disabled comes in at the next read. */
static int switch_group(int fd, unsigned long request, uintptr_t argument)
{
	(void)argument;
	ck_assert(request == HWP_IOC_ENABLE || request == HWP_IOC_DISABLE);
	for (size_t i = 0; i < stock.event_count; i++) {
		struct stock_event *event = &stock.events[i];

		if (!is_member(event, fd))
			continue;
		if (event->enabled)
			event->count = event->hypervisor;
		event->enabled = request == HWP_IOC_ENABLE;
	}
	return 0;
}

static ssize_t read_group(int fd, void *to, size_t size)
{
	const struct stock_event *leader = event_of(fd);
	uint64_t words[3 + 2 * STOCK_MAX_EVENTS] = { 0 };
	size_t length;

	if (!leader)
		return real_sys.read(fd, to, size);
	words[1] = words[2] = leader->time;
	for (size_t i = 0; i < stock.event_count; i++) {
		struct stock_event *event = &stock.events[i];

		if (!is_member(event, fd))
			continue;
		if (event->enabled)
			event->count = event->hypervisor;
		words[3 + 2 * words[0]++] = event->count;
	}
	/* One call answers for the whole group: 56 bytes a core of eight threads, in 4,064. */
	if (words[0] > 72)
		return -EIO;
	length = (3 + 2 * words[0]) * sizeof(uint64_t);
	ck_assert_uint_le(length, size);
	memcpy(to, words, length);
	return (ssize_t)length;
}

static uint64_t scripted_now(void)
{
	return stock.now;
}

void stock_install(void)
{
	stock = (struct stock_driver){ .may_collect = true,
				       .chips = 2,
				       .cores = 6,
				       .virtual_cpus = 2,
				       .absent_core = -1,
				       .now = 1 };
	fake_sys.perf_event_open = open_event;
	fake_sys.close = close_event;
	fake_sys.ioctl = switch_group;
	fake_sys.read_counts = read_group;
	fake_sys.now = scripted_now;
}

void stock_count(unsigned domain, unsigned index, uint64_t offset, uint64_t amount)
{
	for (size_t i = 0; i < stock.event_count; i++)
		if (stock.events[i].config == (domain | index << 16 | offset << 32))
			stock.events[i].hypervisor += amount;
}

void stock_pass_seconds(double seconds)
{
	uint64_t nanoseconds = (uint64_t)(seconds * 1e9);

	stock.now += nanoseconds;
	for (size_t i = 0; i < stock.event_count; i++)
		if (stock.events[i].enabled)
			stock.events[i].time += nanoseconds;
}

size_t stock_open_events(void)
{
	size_t count = 0;

	for (size_t i = 0; i < stock.event_count; i++)
		count += stock.events[i].fd >= 0;
	return count;
}

size_t stock_open_groups(void)
{
	size_t count = 0;

	for (size_t i = 0; i < stock.event_count; i++)
		count += is_member(&stock.events[i], stock.events[i].fd);
	return count;
}

const struct stock_event *stock_find(uint64_t config, uint64_t config1)
{
	const struct stock_event *found = NULL;

	for (size_t i = 0; i < stock.event_count; i++) {
		const struct stock_event *event = &stock.events[i];

		if (event->fd >= 0 && event->config == config && event->config1 == config1)
			found = event;
	}
	ck_assert_msg(found, "no event has config %#llx", (unsigned long long)config);
	return found;
}
