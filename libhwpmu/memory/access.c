/* One view of a memory access, from IBS or from the kernel's data source word. */
#include "memory/access.h"

#include "core/opts.h"

#define LEVEL(name) HWPMU_LEVEL_##name
#define IBS(name) HWPMU_IBS_ACCESS_##name

/* The kernel's perf_mem_data_src. */
#define SRC_LOAD HWP_BIT(1)
#define SRC_STORE HWP_BIT(2)
#define SRC_PREFETCH HWP_BIT(3)
#define SRC_HIT HWP_BIT(6)
#define SRC_MISS HWP_BIT(7)
#define SRC_L1 HWP_BIT(8)
#define SRC_FILL_BUFFER HWP_BIT(9)
#define SRC_L2 HWP_BIT(10)
#define SRC_L3 HWP_BIT(11)
#define SRC_LOCAL_RAM HWP_BIT(12)
#define SRC_REMOTE_RAM (HWP_BIT(13) | HWP_BIT(14))
#define SRC_REMOTE_CACHE (HWP_BIT(15) | HWP_BIT(16))
#define SRC_NEAREST_REMOTE_CACHE HWP_BIT(15)
#define SRC_IO HWP_BIT(17)
#define SRC_UNCACHED HWP_BIT(18)
#define SRC_SNOOP_MODIFIED HWP_BIT(23)
#define SRC_LOCKED HWP_BIT(25)
#define SRC_TLB_HIT HWP_BIT(27)
#define SRC_TLB_MISS HWP_BIT(28)
#define SRC_TLB_L1 HWP_BIT(29)
#define SRC_TLB_L2 HWP_BIT(30)
#define SRC_REMOTE HWP_BIT(37)
#define SRC_PEER HWP_BIT(39)
#define SRC_LEVEL_NUMBER(source) (((source) >> 33) & 0xf)
#define SRC_HOPS(source) (((source) >> 43) & 7)
#define HOPS_SAME_NODE 1

/* Intel's mem-stores, as event and unit mask. */
#define BIG_CORE_STORES 0x02cd
#define SMALL_CORE_STORES 0x06d0

static bool is_from(const struct hwpmu_origin *origin, uint32_t vendor)
{
	return origin->machine && origin->machine->vendor == vendor;
}

/* The deepest cache that an access must have missed to be served at this level. */
static uint32_t missed_before(uint32_t level)
{
	switch (level) {
	case LEVEL(L2):
	case LEVEL(FILL_BUFFER):
		return LEVEL(L1);
	case LEVEL(L3):
	case LEVEL(OTHER_CACHE):
		return LEVEL(L2);
	case LEVEL(L4):
	case LEVEL(DRAM):
	case LEVEL(PERSISTENT):
	case LEVEL(EXTENSION):
		return LEVEL(L3);
	default:
		return LEVEL(UNKNOWN);
	}
}

static bool is_own_cache(uint32_t level)
{
	return level == LEVEL(L0) || level == LEVEL(L1) || level == LEVEL(L2) || level == LEVEL(L3);
}

static uint32_t ibs_level(const struct hwpmu_ibs_op *op)
{
	static const uint8_t levels[] = {
		[HWPMU_IBS_SOURCE_CCX_CACHE] = LEVEL(L3),
		[HWPMU_IBS_SOURCE_NODE_CACHE] = LEVEL(OTHER_CACHE),
		[HWPMU_IBS_SOURCE_DRAM] = LEVEL(DRAM),
		[HWPMU_IBS_SOURCE_REMOTE_CACHE] = LEVEL(OTHER_CACHE),
		[HWPMU_IBS_SOURCE_REMOTE_CCX_CACHE] = LEVEL(OTHER_CACHE),
		[HWPMU_IBS_SOURCE_SLOW_DIMM] = LEVEL(PERSISTENT),
		[HWPMU_IBS_SOURCE_IO] = LEVEL(IO),
		[HWPMU_IBS_SOURCE_EXTENSION] = LEVEL(EXTENSION),
		[HWPMU_IBS_SOURCE_PEER_AGENT] = LEVEL(EXTENSION),
	};

	if (op->access & IBS(UNCACHED))
		return op->data_source == HWPMU_IBS_SOURCE_IO ? LEVEL(IO) : LEVEL(UNCACHED);
	if (!(op->access & IBS(L1_MISS)))
		return LEVEL(L1);
	if (op->known_access & ~op->access & IBS(L2_MISS))
		return LEVEL(L2);
	if (op->data_source)
		return levels[op->data_source];
	return op->access & IBS(JOINED_MISS) ? LEVEL(FILL_BUFFER) : LEVEL(UNKNOWN);
}

static uint32_t ibs_locality(const struct hwpmu_ibs_op *op, uint32_t level)
{
	if (is_own_cache(level))
		return HWPMU_LOCALITY_LOCAL;
	if (level == LEVEL(OTHER_CACHE))
		return op->data_source == HWPMU_IBS_SOURCE_NODE_CACHE ? HWPMU_LOCALITY_LOCAL
								      : HWPMU_LOCALITY_REMOTE;
	if (!(op->known_access & IBS(REMOTE_NODE)))
		return HWPMU_LOCALITY_UNKNOWN;
	return op->access & IBS(REMOTE_NODE) ? HWPMU_LOCALITY_REMOTE : HWPMU_LOCALITY_LOCAL;
}

static uint32_t ibs_tlb(const struct hwpmu_ibs_op *op)
{
	if (!(op->known_access & IBS(L1_TLB_MISS)))
		return HWPMU_TLB_UNKNOWN;
	if (!(op->access & IBS(L1_TLB_MISS)))
		return HWPMU_TLB_L1_HIT;
	return op->access & IBS(L2_TLB_MISS) ? HWPMU_TLB_MISS : HWPMU_TLB_L2_HIT;
}

static bool from_ibs(const struct hwpmu_ibs_op *op, struct hwpmu_memory_access *access)
{
	uint32_t level = ibs_level(op);
	bool is_modified = (op->known_access & ~op->access & IBS(OWNED)) &&
			   (level == LEVEL(L3) || level == LEVEL(OTHER_CACHE));

	access->flags = (op->access & IBS(LOAD) ? HWPMU_MEMORY_LOAD : 0) |
			(op->access & IBS(STORE) ? HWPMU_MEMORY_STORE : 0) |
			(op->access & IBS(PREFETCH) ? HWPMU_MEMORY_PREFETCH : 0) |
			(op->access & IBS(LOCKED) ? HWPMU_MEMORY_LOCKED : 0) |
			(is_modified ? HWPMU_MEMORY_MODIFIED : 0);
	access->address = op->data_address;
	access->physical_address = op->physical_address;
	access->level = level;
	access->missed = missed_before(level);
	if (level == LEVEL(UNKNOWN))
		access->missed = op->access & IBS(L2_MISS) ? LEVEL(L2) : LEVEL(L1);
	access->locality = ibs_locality(op, level);
	access->tlb = ibs_tlb(op);
	access->latency = op->miss_latency;
	access->width = op->width;
	return op->access & (IBS(LOAD) | IBS(STORE));
}

/* The word names a level twice: by old bits, and by a newer number. */
static uint32_t named_level(uint64_t source)
{
	static const uint8_t by_number[16] = {
		[1] = LEVEL(L1),    [2] = LEVEL(L2),	       [3] = LEVEL(L3),
		[4] = LEVEL(L4),    [5] = LEVEL(FILL_BUFFER),  [6] = LEVEL(L4),
		[7] = LEVEL(L0),    [8] = LEVEL(UNCACHED),     [9] = LEVEL(EXTENSION),
		[10] = LEVEL(IO),   [11] = LEVEL(OTHER_CACHE), [12] = LEVEL(FILL_BUFFER),
		[13] = LEVEL(DRAM), [14] = LEVEL(PERSISTENT),
	};
	static const struct {
		uint64_t bits;
		uint32_t level;
	} by_bit[] = {
		{ SRC_UNCACHED, LEVEL(UNCACHED) },
		{ SRC_IO, LEVEL(IO) },
		{ SRC_REMOTE_CACHE, LEVEL(OTHER_CACHE) },
		{ SRC_L3, LEVEL(L3) },
		{ SRC_L2, LEVEL(L2) },
		{ SRC_FILL_BUFFER, LEVEL(FILL_BUFFER) },
		{ SRC_L1, LEVEL(L1) },
	};

	/* These go first, since Intel numbers a shared line from remote DRAM as L3. */
	if (source & (SRC_LOCAL_RAM | SRC_REMOTE_RAM))
		return LEVEL(DRAM);
	if (by_number[SRC_LEVEL_NUMBER(source)])
		return by_number[SRC_LEVEL_NUMBER(source)];
	for (size_t i = 0; i < HWP_LENGTH(by_bit); i++)
		if (source & by_bit[i].bits)
			return by_bit[i].level;
	return LEVEL(UNKNOWN);
}

static uint32_t source_locality(uint64_t source, uint32_t level, const struct hwpmu_origin *origin)
{
	if (SRC_HOPS(source))
		return SRC_HOPS(source) == HOPS_SAME_NODE ? HWPMU_LOCALITY_LOCAL
							  : HWPMU_LOCALITY_REMOTE;
	/* On AMD this is a cache of the same node, and Linux 6.1 gives no hops to say so. */
	if ((source & SRC_NEAREST_REMOTE_CACHE) && is_from(origin, HWPMU_VENDOR_AMD))
		return HWPMU_LOCALITY_LOCAL;
	if (source & (SRC_REMOTE | SRC_REMOTE_RAM | SRC_REMOTE_CACHE))
		return HWPMU_LOCALITY_REMOTE;
	if (level == LEVEL(UNKNOWN) || level == LEVEL(FILL_BUFFER) || level == LEVEL(IO) ||
	    level == LEVEL(UNCACHED))
		return HWPMU_LOCALITY_UNKNOWN;
	return HWPMU_LOCALITY_LOCAL;
}

static uint32_t source_tlb(uint64_t source, const struct hwpmu_origin *origin)
{
	uint64_t levels = source & (SRC_TLB_L1 | SRC_TLB_L2);

	/* A miss of the first level alone does not say how it ended. */
	if (source & SRC_TLB_MISS)
		return levels == SRC_TLB_L1 ? HWPMU_TLB_UNKNOWN : HWPMU_TLB_MISS;
	if (!(source & SRC_TLB_HIT))
		return HWPMU_TLB_UNKNOWN;
	/* Intel knows only that the second level did not miss, but calls that an L2 hit. */
	if (is_from(origin, HWPMU_VENDOR_INTEL))
		return HWPMU_TLB_HIT;
	if (levels == SRC_TLB_L1)
		return HWPMU_TLB_L1_HIT;
	return levels == SRC_TLB_L2 ? HWPMU_TLB_L2_HIT : HWPMU_TLB_HIT;
}

static void set_level(uint64_t source, struct hwpmu_memory_access *access)
{
	uint32_t level = named_level(source);

	if (is_own_cache(level) && (source & (SRC_HIT | SRC_MISS)) == SRC_MISS) {
		access->missed = level == LEVEL(L0) ? LEVEL(UNKNOWN) : level;
		return;
	}
	if (is_own_cache(level) && (source & (SRC_REMOTE | SRC_PEER)))
		level = LEVEL(OTHER_CACHE);
	access->level = level;
	access->missed = missed_before(level);
}

static bool samples_intel_stores(const struct hwpmu_origin *origin)
{
	uint16_t event = (uint16_t)origin->config;

	return (event == BIG_CORE_STORES || event == SMALL_CORE_STORES) &&
	       is_from(origin, HWPMU_VENDOR_INTEL);
}

static bool has_source(const struct hwpmu_sample *sample)
{
	return (sample->fields & HWPMU_FIELD_DATA_SRC) &&
	       (sample->data_src & (SRC_LOAD | SRC_STORE | SRC_PREFETCH));
}

static bool from_source(const struct hwpmu_sample *sample, struct hwpmu_memory_access *access)
{
	uint64_t source = sample->data_src;

	if (!has_source(sample))
		return false;
	/* Many kernels look a store's source up among the loads', and leave it marked a load. */
	if (samples_intel_stores(sample->origin))
		source = (source & ~SRC_LOAD) | SRC_STORE;
	access->flags = (source & SRC_LOAD ? HWPMU_MEMORY_LOAD : 0) |
			(source & SRC_STORE ? HWPMU_MEMORY_STORE : 0) |
			(source & SRC_PREFETCH ? HWPMU_MEMORY_PREFETCH : 0) |
			(source & SRC_LOCKED ? HWPMU_MEMORY_LOCKED : 0) |
			(source & SRC_SNOOP_MODIFIED ? HWPMU_MEMORY_MODIFIED : 0);
	set_level(source, access);
	access->locality = source_locality(source, access->level, sample->origin);
	access->tlb = source_tlb(source, sample->origin);
	if (sample->fields & HWPMU_FIELD_ADDR)
		access->address = sample->addr;
	if (sample->fields & HWPMU_FIELD_PHYS_ADDR)
		access->physical_address = sample->phys_addr;
	if (sample->fields & HWPMU_FIELD_WEIGHT)
		access->latency = (uint32_t)HWP_MIN(sample->weight, UINT32_MAX);
	return true;
}

bool hwp_memory_access_of(const struct hwpmu_sample *sample, const struct hwpmu_ibs_op *op,
			  struct hwpmu_memory_access *out)
{
	*out = (struct hwpmu_memory_access){ .size = sizeof(*out) };
	return op ? from_ibs(op, out) : from_source(sample, out);
}

static HWP_NOINLINE int decode(const struct hwpmu_sample *sample, struct hwpmu_memory_access *out,
			       struct hwpmu_error *err)
{
	struct hwpmu_memory_access access;
	struct hwpmu_ibs_op op;
	int rc;

	op.size = sizeof(op);
	rc = sample->fields & HWPMU_FIELD_RAW ? hwpmu_ibs_op_decode(sample, &op, err) : 0;
	if (rc < 0)
		return rc;
	if (!hwp_memory_access_of(sample, rc ? &op : NULL, &access))
		return 0;
	if (HWP_LIKELY(out->size == sizeof(access))) {
		*out = access;
		return 1;
	}
	rc = HWP_OUT_WRITE(out, &access, err);
	return rc < 0 ? rc : 1;
}

int hwpmu_memory_decode(const struct hwpmu_sample *sample, struct hwpmu_memory_access *out,
			struct hwpmu_error *err)
{
	if (!sample || !out)
		return hwp_fail_input(err, "the sample or the struct to fill in is NULL");
	return (sample->fields & HWPMU_FIELD_RAW) || has_source(sample) ? decode(sample, out, err)
									: 0;
}

const char *hwpmu_memory_level_name(uint32_t level)
{
	static const char *const names[] = {
		[LEVEL(UNKNOWN)] = "unknown",
		[LEVEL(L1)] = "L1",
		[LEVEL(L2)] = "L2",
		[LEVEL(L3)] = "L3",
		[LEVEL(L4)] = "L4",
		[LEVEL(FILL_BUFFER)] = "fill_buffer",
		[LEVEL(OTHER_CACHE)] = "other_cache",
		[LEVEL(DRAM)] = "DRAM",
		[LEVEL(PERSISTENT)] = "persistent",
		[LEVEL(EXTENSION)] = "extension",
		[LEVEL(IO)] = "IO",
		[LEVEL(UNCACHED)] = "uncached",
		[LEVEL(L0)] = "L0",
	};

	return names[level < HWP_LENGTH(names) ? level : LEVEL(UNKNOWN)];
}
