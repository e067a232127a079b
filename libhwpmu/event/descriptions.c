/* What the kernel's generic events count, for listings. */
#include "event/syntax.h"

static const char *const hardware[] = {
	"CPU cycles, at whatever frequency the core runs",
	"Instructions that completed",
	"Cache accesses; the CPU's driver chooses the level",
	"Cache misses; the CPU's driver chooses the level",
	"Branch instructions that completed",
	"Mispredicted branches",
	"Bus cycles",
	"Cycles in which the front end supplied no instruction",
	"Cycles in which the back end accepted no instruction",
	"CPU cycles at a fixed reference frequency",
};

static const char *const software[] = {
	"Time by each CPU's own timer",
	"Time for which the task ran",
	"Page faults",
	"Times that the task left its CPU",
	"Times that the task moved to another CPU",
	"Page faults that needed no disk",
	"Page faults that waited for a disk",
	"Unaligned accesses that the kernel completed",
	"Instructions that the kernel emulated",
	"Nothing; it only carries records, such as those of mappings",
	"Output of BPF programs",
	"Context switches to a task of another cgroup",
};

static const char *const caches[] = {
	"Level 1 data cache",
	"Level 1 instruction cache",
	"Last-level cache, usually L3",
	"Cache of address translations for data",
	"Cache of address translations for instructions",
	"Branch predictor",
	"Memory; a miss went to another NUMA node",
};

const char *hwp_generic_description(const struct hwp_attr *attr)
{
	if (attr->type == HWP_TYPE_HARDWARE && attr->config < HWP_LENGTH(hardware))
		return hardware[attr->config];
	if (attr->type == HWP_TYPE_SOFTWARE && attr->config < HWP_LENGTH(software))
		return software[attr->config];
	if (attr->type == HWP_TYPE_HW_CACHE && (attr->config & 0xff) < HWP_LENGTH(caches))
		return caches[attr->config & 0xff];
	return "";
}
