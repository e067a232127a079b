/* What is particular to some of libpfm4's tables of events. */
#ifndef HWP_HARDWARE_EVENT_TABLES_H
#define HWP_HARDWARE_EVENT_TABLES_H

#include "core/compiler.h"

/* It has only the few events of every CPU of an architecture. */
bool hwp_event_table_is_architectural(const char *name);

/* Its events have a scale, which sysfs gives and libpfm4 does not. */
bool hwp_event_table_lacks_scales(const char *name);

/* Replaces the code of an event that libpfm4 has wrong. `event` is such as "topdown.slots". */
void hwp_event_table_correct(const char *name, const char *event, uint64_t *config,
			     uint64_t *config1);

enum hwp_core_kind {
	HWP_CORE_ANY,
	HWP_CORE_LARGE,
	HWP_CORE_SMALL,
};

/* libpfm4 offers both tables of a hybrid model, even where one kind of core is absent. */
enum hwp_core_kind hwp_event_table_core_kind(const char *description);
enum hwp_core_kind hwp_pmu_core_kind(const char *pmu);

#endif
