/* What the guest tests of cache monitoring share. */
#ifndef HWPMU_TESTS_CQM_SUPPORT_H
#define HWPMU_TESTS_CQM_SUPPORT_H

#include <sys/types.h>

#include "guest.h"

#define CQM_DIR GUEST_PMU_DIR "/hwpmu_cqm"
#define CQM_CGROUPS "/sys/fs/cgroup"
#define CQM_FOREVER_MS 3600000

/* Polls for a condition. The limit only turns a hang into a message. */
#define CQM_AWAIT(condition)                                           \
	for (int polls = 0; !(condition); polls++) {                   \
		ck_assert_msg(polls < 12000, "never: %s", #condition); \
		cqm_pause();                                           \
	}

/* A process that sleeps until it is told to load lines. It dies with the test. */
struct cqm_worker {
	pid_t pid;
	int orders, answers;
};

/* Loads a fresh cache, with no warm-up and with turns of a few milliseconds. */
void cqm_start(unsigned int rmids);
void cqm_set(const char *setting, uint64_t value);
uint64_t cqm_get(const char *file);
void cqm_pause(void);

/* The calling thread moves to the CPU, and loads a working set there. */
void cqm_fill(int cpu, int set, int bytes);

/* `cgroup`, if not NULL, is made if need be. */
struct cqm_worker cqm_worker_start(const char *cgroup);
void cqm_worker_move(struct cqm_worker worker, const char *cgroup);
void cqm_worker_fill(struct cqm_worker worker, int cpu, int set, int bytes);
void cqm_worker_stop(struct cqm_worker worker);

#endif
