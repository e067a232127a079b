/* libpfm4's tables for the CPU that we run on. The library is loaded by the first open. */
#ifndef HWP_EVENT_LIBPFM_H
#define HWP_EVENT_LIBPFM_H

#include "core/array.h"
#include "core/error.h"

#define HWP_VENDOR_NAME_SIZE 256

struct hwp_pfm_table {
	const char *name, *description;
	int first_event;
	bool is_core;
};

/* Of tables that differ only in an instance's number, it has the first. */
struct hwp_pfm {
	struct hwp_pfm_calls *calls;
	HWP_ARRAY(struct hwp_pfm_table) tables;
};

struct hwp_pfm_code {
	uint32_t type; /* of the PMU, in this machine's own sysfs */
	uint64_t config, config1, config2;
};

/* An event, or a variant of one, which vendors call a unit mask. */
struct hwp_pfm_event {
	const char *name; /* "event" or "event.variant", in lower case */
	const char *description;
	const char *variant_description; /* NULL without a variant */
};

/* -ENOENT if there is no libpfm4. Close it in any case. */
int hwp_pfm_open(struct hwp_pfm *out, struct hwpmu_error *err);
void hwp_pfm_close(struct hwp_pfm *pfm);

/* The user has told libpfm4 which table to take. */
bool hwp_pfm_is_forced(void);

/* Goes on until `fn` returns non-zero, and returns that. */
int hwp_pfm_each(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
		 int (*fn)(const struct hwp_pfm_event *event, void *user), void *user);

/*
 * Returns 1 if the table has this event with these variants, 0 if not, or -ENOMEM. Nothing else of
 * libpfm4's syntax passes, such as a modifier, or an event without one of its variants.
 */
int hwp_pfm_encode(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table, const char *name,
		   struct hwp_pfm_code *out);

/* The same without the check, for a name that hwp_pfm_each() gave. */
int hwp_pfm_encode_known(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
			 const char *name, struct hwp_pfm_code *out);

#endif
