/* Running part of a test in new namespaces. */
#ifndef TESTS_HOST_NAMESPACES_H
#define TESTS_HOST_NAMESPACES_H

#include <sched.h>
#include <sys/types.h>

#include "support/test.h"

#define NEW_TIME 0x80

/* Unshares these and the mounts; an ordinary user does so in a user namespace. Skips if refused. */
void unshare_or_skip(int flags);

/* Calls `body` in a child, whose failure is the test's. */
pid_t start_child(void (*body)(void));
void finish_child(pid_t child);
void run_in_child(void (*body)(void));

void write_file(const char *path, const char *text);

/* Where two processes or threads wait for each other. */
struct gate {
	int fds[2];
};

void gate_init(struct gate *gate);
void gate_open(const struct gate *gate);
void gate_pass(const struct gate *gate);

/* What a profile's table gives the rows of that name. */
uint64_t samples_of(struct hwpmu_profile *profile, enum hwpmu_table_kind kind, const char *name);

#endif
