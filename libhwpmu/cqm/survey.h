/* A survey keeps a group for each tenant of the machine, on a monitor of its own. */
#ifndef HWP_CQM_SURVEY_H
#define HWP_CQM_SURVEY_H

#include "cqm/target.h"
#include "os/file.h"

#define HWP_CQM_RESCTRL "/sys/fs/resctrl"

struct hwp_cqm_tenant {
	struct hwpmu_cqm_tenant shown; /* it borrows from the fields below */
	struct hwp_cqm_target target;
	char *locator; /* what opens it: a cgroup's or a group's full path; NULL for a process */
	int32_t pid;
	char *name;
	char command[32];
	struct hwpmu_cqm *group; /* NULL while there is a problem */
	char *borrowed; /* the path of that group, if someone else made it for this tenant */
	struct hwpmu_error problem;
	bool is_named; /* by the caller, so it stays when it has gone */
	bool is_seen; /* by the present look at the machine */
	bool is_new; /* its group has had no time to count */
};

struct hwpmu_cqm_survey {
	struct hwpmu_context *ctx;
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm_info info;
	bool finds_tenants;
	HWP_ARRAY(struct hwp_cqm_tenant *) tenants; /* ranked by the last reading */
	struct hwp_cqm_tenant *machine; /* NULL on the module, where it would need a turn */
	struct hwpmu_cqm_usage unmeasured;
	bool has_read;
};

/* cgroups.c */

/* Lists the containers, and the other cgroups that have threads, by their paths from /sys on. */
int hwp_cqm_find_cgroups(const struct hwpmu_context *ctx, struct hwp_names *out,
			 struct hwpmu_error *err);
/* 1 if the cgroup is a container, whose name is then added to `name`; else 0, or -ENOMEM. */
int hwp_cqm_container_name(const struct hwpmu_context *ctx, const char *cgroup,
			   struct hwp_text *name);

/* tenant.c */

/* Adds the tenant of these options, unless the survey has it. Either way it is seen. */
int hwp_cqm_tenant_add(struct hwpmu_cqm_survey *survey, const struct hwpmu_cqm_opts *opts,
		       bool is_named, struct hwpmu_error *err);
/* Gives it a group, or else a problem. `existing` is the path of one to borrow, or NULL. */
int hwp_cqm_tenant_open(struct hwpmu_cqm_survey *survey, struct hwp_cqm_tenant *tenant,
			const char *existing, struct hwpmu_error *err);
void hwp_cqm_tenant_release(struct hwp_cqm_tenant *tenant);
void hwp_cqm_tenant_free(struct hwp_cqm_tenant *tenant);

/* census.c */

/* Brings the tenants and their groups in line with the machine. */
int hwp_cqm_census(struct hwpmu_cqm_survey *survey, struct hwpmu_error *err);

/* survey.c */

/* Its usage of one domain or of all; never NULL. */
const struct hwpmu_cqm_usage *hwp_cqm_tenant_usage(const struct hwpmu_cqm_survey *survey,
						   const struct hwp_cqm_tenant *tenant,
						   int32_t domain);
/* The occupancy to rank and show. */
const struct hwpmu_value *hwp_cqm_held(const struct hwpmu_cqm_usage *usage);
/* As for qsort(): the larger comes first. */
int hwp_cqm_compare_usage(const struct hwpmu_cqm_usage *a, const struct hwpmu_cqm_usage *b);

#endif
