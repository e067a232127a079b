/* What a partition offers for counting: its events by name, and its chips, cores and virtual CPUs.
 */
#ifndef HWP_HV24X7_MACHINE_H
#define HWP_HV24X7_MACHINE_H

#include "event/pmu.h"
#include "hv24x7/catalog.h"
#include "hv24x7/domain.h"
#include "os/perf.h"

struct hwp_24x7_machine {
	struct hwp_pmu pmu;
	struct hwp_place place; /* where its events are opened */
	struct hwpmu_24x7_catalog *catalog; /* NULL if there is none; the aliases may still do */
};

/* What an event's name stands for. */
struct hwp_24x7_counter {
	uint32_t offset;
	uint32_t home; /* the domain that it is listed under */
	uint32_t named; /* the domain that a suffix of the name chose, or 0 */
};

/* One counter of one chip, core or virtual CPU. */
struct hwp_24x7_address {
	uint32_t domain;
	uint32_t index;
	uint32_t partition;
	uint32_t offset;
};

/* machine.c. Close it after a failure too. */
int hwp_24x7_machine_open(struct hwpmu_context *ctx, struct hwp_24x7_machine *machine,
			  struct hwpmu_error *err);
void hwp_24x7_machine_close(struct hwp_24x7_machine *machine);

int hwp_24x7_encode(const struct hwp_24x7_machine *machine, const char *name,
		    const struct hwp_24x7_address *address, struct hwp_event *out,
		    struct hwpmu_error *err);

/*
 * machine.c: finds the indexes at which the hypervisor answers for this counter: those of `list`,
 * which all must, or every one for NULL. Returns how many may be missing.
 */
int hwp_24x7_find_indexes(const struct hwp_24x7_machine *machine, const char *name,
			  struct hwp_24x7_address address, const char *list, struct hwp_cpuset *out,
			  struct hwpmu_error *err);

/* resolve.c */
int hwp_24x7_resolve(const struct hwp_24x7_machine *machine, const char *name,
		     struct hwp_24x7_counter *out, struct hwpmu_error *err);

#endif
