#include "hv24x7/traffic.h"

#include <string.h>

#include "core/parse.h"

#define READ(bytes_in_count, events)                                             \
	{                                                                        \
		.name = "memory_read_bytes",                                     \
		.description = "Bytes that the chip read from its memory",       \
		.expression = "(" events ") * " #bytes_in_count, .unit = "bytes" \
	}
#define WRITE(bytes_in_count, events)                                            \
	{                                                                        \
		.name = "memory_write_bytes",                                    \
		.description = "Bytes that the chip wrote to its memory",        \
		.expression = "(" events ") * " #bytes_in_count, .unit = "bytes" \
	}

#define EACH_CONTROLLER(before, after) \
	before "0" after " + " before "1" after " + " before "2" after " + " before "3" after
#define EACH_PORT(kind)                                                              \
	"PM_MCS01_128B_" kind "_DISP_PORT01 + PM_MCS01_128B_" kind "_DISP_PORT23 + " \
	"PM_MCS23_128B_" kind "_DISP_PORT01 + PM_MCS23_128B_" kind "_DISP_PORT23"

/*
 * POWER8's scale is that of its catalog's own formulas. Later chips count in larger steps than the
 * events' names say: theirs are the powers of two that perf's metrics give to two or three digits.
 */
static const struct hwpmu_24x7_formula formulas[] = {
	/* POWER8 */
	READ(128, EACH_CONTROLLER("PM_MCS_UP_128B_DATA_XFER_MC", "")),
	WRITE(128, EACH_CONTROLLER("PM_MCS_DOWN_128B_DATA_XFER_MC", "")),
	/* POWER9 */
	READ(16384, EACH_PORT("RD")),
	WRITE(16384, EACH_PORT("WR")),
	/* POWER10 */
	READ(524288, EACH_CONTROLLER("PM_MCS_128B_RD_DATA_BLOCKS_MC", "_CHAN01")),
	WRITE(262144, EACH_CONTROLLER("PM_MCS_64B_WR_DATA_BLOCKS_MC", "_CHAN01")),
};

static bool has_events(const struct hwpmu_24x7_catalog *catalog, const char *expression)
{
	for (const char *at = expression; (at = strstr(at, "PM_"));) {
		size_t length = strcspn(at, " )");
		char name[64];

		hwp_copy_string(name, HWP_MIN(length + 1, sizeof(name)), at);
		if (!hwp_24x7_find_event(catalog, name))
			return false;
		at += length;
	}
	return true;
}

bool hwp_24x7_is_traffic(const char *name)
{
	return hwp_equal_nocase(name, formulas[0].name) || hwp_equal_nocase(name, formulas[1].name);
}

const struct hwpmu_24x7_formula *hwp_24x7_traffic_at(const struct hwpmu_24x7_catalog *catalog,
						     size_t index)
{
	for (size_t i = 0; catalog && i < HWP_LENGTH(formulas); i++)
		if (has_events(catalog, formulas[i].expression) && index-- == 0)
			return &formulas[i];
	return NULL;
}

const struct hwpmu_24x7_formula *hwp_24x7_find_traffic(const struct hwpmu_24x7_catalog *catalog,
						       const char *name)
{
	for (size_t i = 0; catalog && i < HWP_LENGTH(formulas); i++)
		if (hwp_equal_nocase(name, formulas[i].name) &&
		    has_events(catalog, formulas[i].expression))
			return &formulas[i];
	return NULL;
}
