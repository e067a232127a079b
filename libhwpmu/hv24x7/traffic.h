/* A chip's memory traffic, under the same two names on every generation of POWER. */
#ifndef HWP_HV24X7_TRAFFIC_H
#define HWP_HV24X7_TRAFFIC_H

#include "hv24x7/catalog.h"

#define HWP_24X7_TRAFFIC_NAMES "memory_read_bytes,memory_write_bytes"

/* Whether the name is one of those. */
bool hwp_24x7_is_traffic(const char *name);

/* Its formula over this catalog's events; NULL if the catalog lacks them, or is NULL. */
const struct hwpmu_24x7_formula *hwp_24x7_find_traffic(const struct hwpmu_24x7_catalog *catalog,
						       const char *name);

/* Those of the two that the catalog can give, by index; NULL past the last. */
const struct hwpmu_24x7_formula *hwp_24x7_traffic_at(const struct hwpmu_24x7_catalog *catalog,
						     size_t index);

#endif
