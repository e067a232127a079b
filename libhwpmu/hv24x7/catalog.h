/* An open 24x7 catalog. */
#ifndef HWP_HV24X7_CATALOG_H
#define HWP_HV24X7_CATALOG_H

#include <hwpmu/hv24x7.h>

#include "core/array.h"
#include "core/suggest.h"
#include "core/text.h"
#include "portable/hv24x7_table.h"

struct hwp_24x7_schema {
	struct hwpmu_24x7_schema schema;
	size_t first_field;
};

struct hwpmu_24x7_catalog {
	struct hwpmu_context *ctx;
	const char *pmu; /* whose catalog it is; NULL for a file or memory */
	struct hwp_text bytes;
	struct hwpmu_24x7_header header;
	struct hwp_24x7_fault faults[HWP_24X7_SECTION_COUNT];

	struct hwp_24x7_table table;
	void *table_memory;
	struct hwpmu_24x7_event *events; /* one for each of the table's entries */
	HWP_ARRAY(struct hwpmu_24x7_group) groups;
	HWP_ARRAY(struct hwp_24x7_schema) schemas;
	HWP_ARRAY(struct hwpmu_24x7_field) fields;
	HWP_ARRAY(struct hwpmu_24x7_formula) formulas;
	HWP_ARRAY(char *) copies; /* of the strings that lack their NUL */
};

/* records.c: fills in everything that follows from `bytes`. */
int hwp_24x7_catalog_index(struct hwpmu_24x7_catalog *catalog, struct hwpmu_error *err);

/* records.c: 0 if the section is intact. */
int hwp_24x7_section_check(const struct hwpmu_24x7_catalog *catalog, enum hwp_24x7_section section,
			   struct hwpmu_error *err);

/* lookup.c: by the exact name, else in any case; NULL if there is none. */
const struct hwpmu_24x7_event *hwp_24x7_find_event(const struct hwpmu_24x7_catalog *catalog,
						   const char *name);
const struct hwpmu_24x7_formula *hwp_24x7_find_formula(const struct hwpmu_24x7_catalog *catalog,
						       const char *name);

/* plan.c: such an event holds the latest period's value, which the kernel can't give. */
bool hwp_24x7_is_last_sample(const char *name);

/* lookup.c: says why there is no usable event of this name. `suggest` may hold other candidates. */
int hwp_24x7_fail_no_event(const struct hwpmu_24x7_catalog *catalog, struct hwp_suggest *suggest,
			   struct hwpmu_error *err);

#endif
