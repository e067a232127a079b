/* Vendors' names for events, such as mem_load_retired.l3_miss, and the PMUs that count them. */
#ifndef HWP_EVENT_VENDOR_H
#define HWP_EVENT_VENDOR_H

#include "event/libpfm.h"
#include "event/pmu.h"

struct hwp_vendor {
	const struct hwpmu_context *ctx;
	struct hwp_pfm pfm;
	struct hwp_names cores;
	/* Why this CPU's names are missing, all or nearly all; its code is 0 if they are not. */
	struct hwpmu_error absence;
};

struct hwp_vendor_event {
	const char *name;
	const char *description; /* empty from hwp_vendor_find() */
	/* A PMU, or the prefix of numbered ones. Empty on a machine with no core PMU. */
	const char *pmu;
	struct hwp_pfm_code code;
};

typedef int (*hwp_vendor_event_fn)(const struct hwp_vendor_event *event, void *user);

/* It succeeds without libpfm4 too, and then has no names. Close it in any case. */
int hwp_vendor_open(const struct hwpmu_context *ctx, struct hwp_vendor *out,
		    struct hwpmu_error *err);
void hwp_vendor_close(struct hwp_vendor *vendor);

/* Both call `fn` for each PMU of an event, until it returns non-zero; they return that. */
int hwp_vendor_find(const struct hwp_vendor *vendor, const char *name, hwp_vendor_event_fn fn,
		    void *user, struct hwpmu_error *err);
int hwp_vendor_each(const struct hwp_vendor *vendor, hwp_vendor_event_fn fn, void *user,
		    struct hwpmu_error *err);

/* Whether the PMU of this name is among those of the event. */
bool hwp_vendor_event_is_on(const struct hwp_vendor_event *event, const char *pmu);
void hwp_vendor_event_store(const struct hwp_vendor_event *event, struct hwp_attr *attr);

/*
 * Completes the error for a name that nothing has, with the near matches among these and the
 * vendor's, or with why the vendor's are missing. False if it has nothing to add. `pmu` is the one
 * that was asked, or NULL.
 */
bool hwp_vendor_explain(const struct hwp_vendor *vendor, const char *pmu,
			struct hwp_suggest *suggest, struct hwpmu_error *err);

#endif
