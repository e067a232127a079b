/* PMUs, as sysfs under the context's root describes them. Each file is read only when needed. */
#ifndef HWP_EVENT_PMU_H
#define HWP_EVENT_PMU_H

#include "core/suggest.h"
#include "event/event.h"
#include "hardware/unit.h"
#include "os/file.h"

#define HWP_PMU_FOLDER "/sys/bus/event_source/devices"

/* It owns nothing, so it needs no closing; it borrows the context. */
struct hwp_pmu {
	const struct hwpmu_context *ctx;
	char name[64];
	uint32_t type;
	bool simulated;
	bool is_shared; /* `cpus` is its cpumask */
	bool has_cpus; /* `cpus` is where it exists */
	struct hwp_cpuset cpus;
};

/* Where a format field lies: its bits, lowest first, in config (0) to config3 (3). */
struct hwp_field {
	unsigned word;
	uint64_t bits;
};

/* By its exact name; -ENOENT if there is none. */
int hwp_pmu_open(const struct hwpmu_context *ctx, const char *name, struct hwp_pmu *out,
		 struct hwpmu_error *err);

/* These five give names in order, perhaps none. Free them with hwp_names_free(). */
int hwp_pmu_names(const struct hwpmu_context *ctx, struct hwp_names *out, struct hwpmu_error *err);
/* The PMU of this name, or else its numbered instances, or what a wildcard matches. */
int hwp_pmu_instances(const struct hwpmu_context *ctx, const char *name, struct hwp_names *out,
		      struct hwpmu_error *err);
/* The driver's stock PMUs, or else the module's. */
int hwp_pmu_of_driver(const struct hwpmu_context *ctx, const struct hwp_driver *driver,
		      struct hwp_names *out, struct hwpmu_error *err);
/* The PMUs of the CPU's cores: several on a hybrid CPU. */
int hwp_pmu_all_cores(const struct hwpmu_context *ctx, struct hwp_names *out,
		      struct hwpmu_error *err);
/* The same, without those whose CPUs are all offline. */
int hwp_pmu_cores(const struct hwpmu_context *ctx, struct hwp_names *out, struct hwpmu_error *err);

/* The entries of its "format", "events" or "caps" folder, without files such as NAME.scale. */
int hwp_pmu_list(const struct hwp_pmu *pmu, const char *folder, struct hwp_names *out,
		 struct hwpmu_error *err);

/* Offers those entries as near matches. */
void hwp_pmu_offer(const struct hwp_pmu *pmu, const char *folder, struct hwp_suggest *suggest);

/* A one-line file such as ("caps", "pmu_name"). Returns 1, or 0 and "" if there is none. */
int hwp_pmu_read(const struct hwp_pmu *pmu, const char *folder, const char *name, char *line,
		 size_t size, struct hwpmu_error *err);

/* The same in any letter case; `name` is changed to the file's spelling. */
int hwp_pmu_find(const struct hwp_pmu *pmu, const char *folder, char *name, char *line, size_t size,
		 struct hwpmu_error *err);

/* A number in caps/. Returns 1, or 0 and zero if there is none. */
int hwp_pmu_cap(const struct hwp_pmu *pmu, const char *name, uint64_t *out,
		struct hwpmu_error *err);

/* Returns 1, or 0 if the PMU has no such format field. */
int hwp_pmu_field(const struct hwp_pmu *pmu, const char *name, struct hwp_field *out,
		  struct hwpmu_error *err);
uint64_t hwp_field_max(const struct hwp_field *field);

/* Replaces a format field. An unknown field, or a value too wide for it, is an error. */
int hwp_pmu_set(const struct hwp_pmu *pmu, const char *name, uint64_t value, struct hwp_attr *attr,
		struct hwpmu_error *err);

/* An event of this PMU with an empty configuration. */
void hwp_pmu_event(const struct hwp_pmu *pmu, const char *name, struct hwp_event *out);

/* Applies what stands between the slashes of "pmu/alias,term=value/" to such an event. */
int hwp_pmu_apply(const struct hwp_pmu *pmu, const char *text, struct hwp_event *event,
		  struct hwpmu_error *err);

#endif
