/* One test's model of resctrl, with the library's clock tied to the model's. */
#ifndef TESTS_CQM_RIG_H
#define TESTS_CQM_RIG_H

#include "support/test.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

struct ids {
	unsigned used, limbo, free;
};

struct truth {
	double occupancy, traffic;
};

extern struct hwpmu_error err;
extern struct hwpmu_context *context;
extern const char *machine_root;

/* Mounts the model with these options, and sets the context and the root. */
void model_start(const char *options);
/* Runs a command, and gives what follows its "ok". */
const char *model(const char *format, ...) __attribute__((format(printf, 1, 2)));
void advance(unsigned milliseconds);
struct ids model_ids(void);
struct truth model_truth(const char *cgroup);
const char *group_of(int tid);

/* What another tool would do. Paths are under the mount, and results are 0 or an errno. */
const char *in_resctrl(const char *path);
int resctrl_mkdir(const char *path);
int resctrl_write(const char *path, const char *text);
const char *resctrl_read(const char *path);
bool resctrl_has(const char *path);

/* These must succeed, and take the fields of their options. */
#define OPEN_MONITOR(...)                              \
	open_monitor(&(struct hwpmu_cqm_monitor_opts){ \
		.size = sizeof(struct hwpmu_cqm_monitor_opts), __VA_ARGS__ })
#define OPEN_GROUP(monitor, ...) open_group(monitor, GROUP_OPTS(__VA_ARGS__))
#define GROUP_OPTS(...) \
	(&(struct hwpmu_cqm_opts){ .size = sizeof(struct hwpmu_cqm_opts), __VA_ARGS__ })

struct hwpmu_cqm_monitor *open_monitor(const struct hwpmu_cqm_monitor_opts *opts);
struct hwpmu_cqm *open_group(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts);
/* For ASSERT_FAILS(): it also checks that a failure gives no group. */
#define TRY_GROUP(monitor, ...) try_group(monitor, GROUP_OPTS(__VA_ARGS__))
int try_group(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts);
const struct hwpmu_cqm_usage *read_group(struct hwpmu_cqm *group);
struct hwpmu_cqm_info info_of(struct hwpmu_cqm_monitor *monitor);
void tick(struct hwpmu_cqm_monitor *monitor);

#define ASSERT_STATUS(value, expected)                      \
	ck_assert_str_eq(hwpmu_status_name((value).status), \
			 hwpmu_status_name(HWPMU_STATUS_##expected))

/* The best that the occupancy of work that was there before its group can be. */
#define ASSERT_LOWER_BOUND(occupancy)                                                        \
	do {                                                                                 \
		struct hwpmu_value bound_ = (occupancy);                                     \
		ASSERT_STATUS(bound_, ESTIMATED);                                            \
		ck_assert(bound_.coverage == 1 && (bound_.flags & HWPMU_VALUE_LOWER_BOUND)); \
	} while (0)

#endif
