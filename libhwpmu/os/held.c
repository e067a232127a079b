#include "os/held.h"

#include "core/map.h"
#include "os/sys.h"

/* The kernel's table of descriptors grows to the highest number in use, and each fork copies it. */
#define DUPLICATES_END 1024
#define EVENTS_END 4096

struct hwp_held hwp_hold_event(int fd)
{
	return (struct hwp_held){ .fd = fd,
				  .is_event = true,
				  .identity = fd < 0 ? 0 : hwp_sys_event_id(fd) };
}

static struct hwp_held hold_as_it_is(int fd)
{
	if (fd < 0)
		return (struct hwp_held){ .fd = fd };
	return (struct hwp_held){ .fd = fd,
				  .mark = (uint8_t)hwp_sys_file_mark(fd),
				  .identity = hwp_sys_file_id(fd) };
}

static int end_of_numbers(uint64_t most)
{
	uint64_t limit;

	return (int)(hwp_sys_getrlimit(RLIMIT_NOFILE, &limit) < 0 ? most : HWP_MIN(limit, most));
}

/* New opens reach it last. It varies, since a later handle may be lent the same file. */
static int choose_high_number(void)
{
	int end = end_of_numbers(DUPLICATES_END);

	return end - 1 - (int)(hwp_hash(hwp_sys_now()) % (unsigned)(end / 4 + 1));
}

struct hwp_held hwp_hold_duplicate(int fd)
{
	struct hwp_held held =
		hold_as_it_is(fd < 0 ? fd : hwp_sys_move_up(fd, choose_high_number()));

	held.is_duplicate = true;
	return held;
}

/* All eventfds and epoll sets have one inode, and the host may open the very file that we did. */
struct hwp_held hwp_hold_file(int fd)
{
	if (fd >= 0)
		hwp_sys_mark_file(fd, hwp_hash(hwp_sys_now() + (uint64_t)fd));
	return hold_as_it_is(fd);
}

static bool is_same_file(const struct hwp_held *held)
{
	uint64_t identity;

	if (hwp_sys_file_mark(held->fd) != held->mark ||
	    (held->is_duplicate && !hwp_sys_closes_on_exec(held->fd)))
		return false;
	identity = hwp_sys_file_id(held->fd);
	/* A file that its server has removed has only the mark left. */
	return identity ? identity == held->identity : held->mark != 0;
}

int hwp_held_fd(const struct hwp_held *held)
{
	bool is_ours =
		held->fd >= 0 && (held->is_event ? hwp_sys_event_id(held->fd) == held->identity
						 : is_same_file(held));

	return is_ours ? held->fd : -EBADF;
}

bool hwp_held_move_high(struct hwp_held *held)
{
	int lowest = end_of_numbers(EVENTS_END) * 7 / 8;

	/* Without an identity, nothing shows that the number is ours to close. */
	if (!held->identity || hwp_held_fd(held) < 0)
		return false;
	held->fd = hwp_sys_move_up(held->fd, lowest);
	return held->fd >= lowest;
}

void hwp_held_close(struct hwp_held *held)
{
	hwp_sys_close(hwp_held_fd(held));
	*held = HWP_NOT_HELD;
}

int hwp_fail_closed(struct hwpmu_error *err, const char *what)
{
	hwp_error_set(err, -EBADF, HWPMU_REASON_CHANGED,
		      "other code of this process has closed the descriptors of the %s", what);
	hwp_remedy(err, "close the %s, and open it again after the program has closed its files",
		   what);
	return -EBADF;
}
