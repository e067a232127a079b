/* What a group measures, and which threads that means at the moment. */
#ifndef HWP_CQM_TARGET_H
#define HWP_CQM_TARGET_H

#include <hwpmu/cqm.h>

#include "cqm/id_set.h"
#include "os/file.h"

enum hwp_cqm_kind {
	HWP_CQM_TASKS,
	HWP_CQM_CGROUP,
	HWP_CQM_CPUS,
	HWP_CQM_MACHINE,
	HWP_CQM_EXISTING,
};

struct hwp_cqm_target {
	struct hwpmu_context *ctx;
	enum hwp_cqm_kind kind;
	enum hwpmu_scope scope;
	bool take;
	char *path; /* of a cgroup or an existing group, without outer slashes; "" is the root */
	char *namespace_root; /* the path that /proc/PID/cgroup shows as "/" */
	char *cgroup_directory; /* the full path, the context's root included */
	const char *thread_list; /* the file in it that lists threads */
	struct hwp_id_set cpus;
	struct hwp_id_set processes;
	struct hwp_id_set threads;
	/* Found by hwp_cqm_target_refresh(), so that overlaps are decided without system calls. */
	bool gone;
	struct hwp_id_set thread_owners;
	char *member_cgroups; /* the tasks' cgroup files, one after another */
};

/* Checks the options and that the target exists. Free the target after a failure too. */
int hwp_cqm_target_init(struct hwp_cqm_target *target, struct hwpmu_context *ctx,
			const struct hwpmu_cqm_opts *opts, struct hwpmu_error *err);
void hwp_cqm_target_free(struct hwp_cqm_target *target);

/* A label for people, to be freed; NULL without memory. */
char *hwp_cqm_target_label(const struct hwp_cqm_target *target);

/* The set that holds members of this scope, with `*id` made canonical. */
int hwp_cqm_target_locate(struct hwp_cqm_target *target, uint32_t scope, int32_t *id,
			  struct hwp_id_set **set, struct hwpmu_error *err);

/* Forgets tasks that have exited, before their ids are reused, and notes where the others are. */
int hwp_cqm_target_refresh(struct hwp_cqm_target *target, struct hwpmu_error *err);

/* Adds the present threads of tasks or a cgroup. `*hidden` are in other PID namespaces. */
int hwp_cqm_target_threads(const struct hwp_cqm_target *target, struct hwp_id_set *threads,
			   uint32_t *hidden, struct hwpmu_error *err);

/* Appends the full paths of the cgroups in this folder. It gives a bare errno. */
int hwp_cqm_child_cgroups(struct hwp_names *folders, const char *folder);

/* task_age.c: where proc/ can't tell, both say yes. */
bool hwp_cqm_any_lives(const struct hwp_cqm_target *target, const struct hwp_id_set *threads);
bool hwp_cqm_any_is_older(const struct hwp_cqm_target *target, const struct hwp_id_set *threads,
			  uint64_t uptime);
/* In the hundredths of a second that proc/ counts in; UINT64_MAX if it can't be read. */
uint64_t hwp_cqm_uptime(const struct hwp_cqm_target *target);

/* How targets overlap. */
bool hwp_cqm_target_same(const struct hwp_cqm_target *a, const struct hwp_cqm_target *b);
bool hwp_cqm_target_intersects(const struct hwp_cqm_target *a, const struct hwp_cqm_target *b);
bool hwp_cqm_target_contains(const struct hwp_cqm_target *cgroup,
			     const struct hwp_cqm_target *inner);

#endif
