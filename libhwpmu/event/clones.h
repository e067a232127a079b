/*
 * A new thread copies its creator's events early in clone(), and shows in /proc only at the end.
 * So one that was on its way while events were opened has none, and no list of threads shows it.
 */
#ifndef HWP_EVENT_CLONES_H
#define HWP_EVENT_CLONES_H

#include "os/process.h"

/*
 * Waits until each of these threads has left any clone() that it is in now; with `of_processes`,
 * any fork() too. Returns 1; 0 if that can't be known within a second; or a bare errno.
 */
int hwp_await_clones(const struct hwpmu_context *ctx, const struct hwp_ids *threads,
		     bool of_processes);

#endif
