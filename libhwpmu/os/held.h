/*
 * Descriptors that are kept from one call to the next. The host may close them meanwhile, as a
 * daemon closes all, and their numbers then go to its own files.
 */
#ifndef HWP_OS_HELD_H
#define HWP_OS_HELD_H

#include "core/error.h"

struct hwp_held {
	int fd; /* negative for none; use it only right after the open, or through hwp_held_fd() */
	bool is_event;
	bool is_duplicate;
	uint8_t mark;
	uint64_t identity;
};

struct hwp_held_list {
	struct hwp_held *items;
	size_t count, capacity;
};

#define HWP_NOT_HELD ((struct hwp_held){ .fd = -1 })

/* Each takes over a descriptor, or keeps a negative errno in its place. */
struct hwp_held hwp_hold_event(int fd);
struct hwp_held hwp_hold_file(int fd);
/* For a duplicate of the host's, which a mark would change too. It gets a high number instead. */
struct hwp_held hwp_hold_duplicate(int fd);

/* The descriptor, or -EBADF, which any system call refuses, if it is no longer ours. */
int hwp_held_fd(const struct hwp_held *held);

/*
 * For an event that is read without that check: a host that has closed it must then open many files
 * before one gets its number. False if no high number is free.
 */
bool hwp_held_move_high(struct hwp_held *held);

/* Closes it if it is still ours, and leaves none. */
void hwp_held_close(struct hwp_held *held);

/* `what` is such as "stream". Returns -EBADF. */
int hwp_fail_closed(struct hwpmu_error *err, const char *what);

#endif
