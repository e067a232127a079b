#include "support/fake_ring.h"

#include <sys/mman.h>

#define MAX_OPENS 65536
#define MAX_FDS 32768

struct fake_rings fake_rings;
static struct fake_event *by_fd[MAX_FDS];
static uint64_t first_position;

static struct fake_event *event_of(int fd)
{
	return fd >= 0 && fd < MAX_FDS ? by_fd[fd] : NULL;
}

/* An eventfd stands in, since the stream waits on it with epoll. */
static int open_event(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	int fd = fake_rings.judge ? fake_rings.judge(attr, pid, cpu) : 0;

	if (fd == 0)
		fd = real_sys.eventfd();
	if (fd < 0)
		return fd;
	if (fd >= MAX_FDS || fake_rings.count == MAX_OPENS)
		ck_abort_msg("too many events for the scripted kernel");
	by_fd[fd] = &fake_rings.events[fake_rings.count++];
	*by_fd[fd] = (struct fake_event){ *attr, pid, cpu, group_fd, flags, fd, !attr->disabled };
	if (++fake_rings.open_now > fake_rings.most_open)
		fake_rings.most_open = fake_rings.open_now;
	return fd;
}

static int close_event(int fd)
{
	if (event_of(fd)) {
		by_fd[fd]->fd = -1;
		by_fd[fd] = NULL;
		fake_rings.open_now--;
	}
	return real_sys.close(fd);
}

static int map_ring(size_t size, int protection, int flags, int fd, void **out)
{
	struct fake_event *event = event_of(fd);
	int rc;

	if (!event)
		return real_sys.mmap(size, protection, flags, fd, out);
	rc = real_sys.mmap(size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, out);
	if (rc < 0)
		return rc;
	event->page = *out;
	event->page->data_offset = hwp_sys_page_size();
	event->page->data_size = size - event->page->data_offset;
	event->page->data_head = event->page->data_tail = first_position;
	return 0;
}

static uint64_t id_of(const struct fake_event *event)
{
	return (uint64_t)(event - fake_rings.events) + 1;
}

static int control_event(int fd, unsigned long request, uintptr_t argument)
{
	struct fake_event *event = event_of(fd);

	if (!event)
		return real_sys.ioctl(fd, request, argument);
	if (request == HWP_IOC_ID)
		*(uint64_t *)argument = id_of(event);
	if (request == HWP_IOC_ENABLE || request == HWP_IOC_DISABLE)
		event->enabled = request == HWP_IOC_ENABLE;
	return 0;
}

static ssize_t read_event(int fd, void *to, size_t size)
{
	struct fake_event *event = event_of(fd);
	uint64_t words[5] = { 0 };

	if (!event)
		return real_sys.read(fd, to, size);
	words[0] = event->count;
	words[3] = id_of(event);
	words[4] = event->lost;
	memcpy(to, words, sizeof(words));
	return sizeof(words);
}

static ssize_t read_counts(int fd, void *to, size_t size)
{
	if (!event_of(fd))
		return real_sys.read_counts(fd, to, size);
	memset(to, 0, size);
	return (ssize_t)size;
}

void fake_rings_install(void)
{
	fake_rings.events = calloc(MAX_OPENS, sizeof(*fake_rings.events));
	ck_assert_ptr_nonnull(fake_rings.events);
	fake_sys.perf_event_open = open_event;
	fake_sys.close = close_event;
	fake_sys.mmap = map_ring;
	fake_sys.ioctl = control_event;
	fake_sys.read = read_event;
	fake_sys.read_counts = read_counts;
}

struct fake_event *fake_rings_sampler(size_t index)
{
	for (size_t i = 0; i < fake_rings.count; i++) {
		struct fake_event *event = &fake_rings.events[i];
		bool is_dummy =
			event->attr.type == HWP_TYPE_SOFTWARE && event->attr.config == HWP_SW_DUMMY;

		if (event->fd >= 0 && !is_dummy && index-- == 0)
			return event;
	}
	return NULL;
}

void fake_rings_start_at(uint64_t position)
{
	first_position = position;
}

void fake_ring_write(struct fake_event *event, const void *bytes, size_t size)
{
	struct hwp_control_page *page = event->page;
	uint8_t *data = (uint8_t *)page + page->data_offset;

	for (size_t i = 0; i < size; i++)
		data[(page->data_head + i) % page->data_size] = ((const uint8_t *)bytes)[i];
	page->data_head += size;
}
