/* The perf events that make up one of the hwpmu_cqm PMU's groups. */
#ifndef HWP_CQM_MODULE_EVENTS_H
#define HWP_CQM_MODULE_EVENTS_H

#include "cqm/backend.h"
#include "os/held.h"
#include "os/process.h"

#define HWP_CQM_PMU_DIR "/sys/bus/event_source/devices/hwpmu_cqm"

struct hwp_cqm_pmu {
	struct hwp_cqm_backend backend;
	struct hwpmu_context *ctx;
	uint32_t type;
	struct hwp_held refresh; /* none for a caller that may not write it */
	bool may_wait;
	bool warms_up;
	uint32_t groups; /* of the kernel's, that are open */
};

enum hwp_cqm_scope {
	HWP_CQM_SCOPE_THREAD,
	HWP_CQM_SCOPE_PROCESS,
	HWP_CQM_SCOPE_CPUS, /* a cgroup or the machine */
};

struct hwp_cqm_events {
	enum hwp_cqm_scope scope;
	int id; /* a thread, a process, a cgroup's descriptor, or -1 for the machine */
	struct hwp_held cgroup; /* owns that descriptor */
	uint64_t event_id;
	struct hwp_held_list readers; /* a descriptor for each domain */
	struct hwp_held_list
		tags; /* llc_coverage on each thread or CPU, to make it carry the RMID */
	bool lacks_cpus;
};

/* Opens them for `scope` and `id`; -ESRCH if the task has gone. Close them after a failure too. */
int hwp_cqm_events_open(struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			struct hwpmu_error *err);
void hwp_cqm_events_close(struct hwp_cqm_events *events);

/* Opens events on domains and CPUs that have come online. */
int hwp_cqm_events_follow(struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			  struct hwpmu_error *err);

/* Has the driver read the hardware now, if the caller may ask that. */
int hwp_cqm_events_refresh(const struct hwp_cqm_pmu *pmu, const struct hwp_cqm_events *events,
			   struct hwpmu_error *err);

/* The llc_reading word of the domain with this index; 0, which is unmeasured, for a new domain. */
int hwp_cqm_events_read(const struct hwp_cqm_events *events, size_t domain, uint64_t *out,
			struct hwpmu_error *err);

/* For a stale reading, which has its age in place of its coverage. */
int hwp_cqm_events_coverage(const struct hwp_cqm_events *events, double *out,
			    struct hwpmu_error *err);

/* Reads every domain's occupancy, and adds it to `counts`; with `first`, it replaces them. */
int hwp_cqm_events_sample(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events, bool first,
			  struct hwp_cqm_count *counts, struct hwpmu_error *err);

#endif
