/* What the samples of a machine can tell of its cache lines. The machine may be NULL. */
#ifndef HWP_MEMORY_LINES_H
#define HWP_MEMORY_LINES_H

#include <hwpmu/sample.h>

#include "core/compiler.h"

#define HWP_MAX_LINE_BYTES 128

uint32_t hwp_memory_line_bytes(const struct hwpmu_machine *machine);

/* Whether a load may find its line modified elsewhere, and its sample not say so. */
bool hwp_memory_hides_modified(const struct hwpmu_machine *machine);

#endif
