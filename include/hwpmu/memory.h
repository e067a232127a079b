/**
 * @file
 * One view of a sampled memory access, whichever vendor's hardware took it.
 */
#ifndef HWPMU_MEMORY_H
#define HWPMU_MEMORY_H

#include <hwpmu/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Options of hwpmu_open_memory(). Samples always have the fields of the access. */
struct hwpmu_memory_opts {
	HWPMU_SHARED_OPTIONS
	uint32_t min_latency; /**< Keep only loads slower than this many cycles; 0 for all. */
	uint32_t reserved; /**< Zero. */
	HWPMU_LATER_SHARED_OPTIONS
};

/** What serves an access. */
enum hwpmu_memory_level {
	HWPMU_LEVEL_UNKNOWN = 0, /**< The hardware does not say. */
	HWPMU_LEVEL_L1 = 1, /**< The first-level cache. */
	HWPMU_LEVEL_L2 = 2, /**< The second. */
	HWPMU_LEVEL_L3 = 3, /**< The third. */
	HWPMU_LEVEL_L4 = 4, /**< The fourth, or a cache on the memory's side. */
	HWPMU_LEVEL_FILL_BUFFER = 5, /**< A miss that was already under way. */
	HWPMU_LEVEL_OTHER_CACHE = 6, /**< A cache beyond the core's own, of no stated level. */
	HWPMU_LEVEL_DRAM = 7, /**< DRAM. */
	HWPMU_LEVEL_PERSISTENT = 8, /**< Persistent or other slow memory. */
	HWPMU_LEVEL_EXTENSION = 9, /**< CXL memory, or an accelerator's. */
	HWPMU_LEVEL_IO = 10, /**< A device. */
	HWPMU_LEVEL_UNCACHED = 11, /**< Uncacheable memory. */
	HWPMU_LEVEL_L0 = 12, /**< A cache before the first level, which some Intel cores have. */
};

/** Which NUMA node serves an access. */
enum hwpmu_locality {
	HWPMU_LOCALITY_UNKNOWN = 0, /**< The hardware does not say. */
	HWPMU_LOCALITY_LOCAL = 1, /**< The CPU's own. */
	HWPMU_LOCALITY_REMOTE = 2, /**< Another. */
};

/** How an address was translated. */
enum hwpmu_tlb_outcome {
	HWPMU_TLB_UNKNOWN = 0, /**< The hardware does not say. */
	HWPMU_TLB_HIT = 1, /**< By a TLB, of no stated level. */
	HWPMU_TLB_L1_HIT = 2, /**< By the first-level TLB. */
	HWPMU_TLB_L2_HIT = 3, /**< By the second-level TLB. */
	HWPMU_TLB_MISS = 4, /**< By a walk of the page tables. */
};

/** Bits of hwpmu_memory_access::flags. A clear bit says only that this was not reported. */
enum hwpmu_memory_flag {
	HWPMU_MEMORY_LOAD = 1 << 0, /**< It loads. */
	HWPMU_MEMORY_STORE = 1 << 1, /**< It stores. */
	HWPMU_MEMORY_PREFETCH = 1 << 2, /**< It is a prefetch. */
	HWPMU_MEMORY_LOCKED = 1 << 3, /**< It is atomic. */
	HWPMU_MEMORY_MODIFIED = 1 << 4, /**< Another core held the line modified: contention. */
};

/** A memory access. In each field, zero means that the hardware does not say. */
struct hwpmu_memory_access {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t flags; /**< #hwpmu_memory_flag bits. */
	uint64_t address; /**< The virtual address. */
	uint64_t physical_address; /**< The physical one. */
	uint32_t level; /**< The #hwpmu_memory_level that served it. */
	uint32_t missed; /**< The deepest of L1, L2 and L3 that it is known to have missed. */
	uint32_t locality; /**< An #hwpmu_locality. */
	uint32_t tlb; /**< An #hwpmu_tlb_outcome. */
	uint32_t latency; /**< In core cycles. IBS gives it only for loads that miss L1. */
	uint32_t width; /**< The bytes accessed. */
};

/**
 * Opens the best memory sampling that the machine has and, unless told otherwise, starts it: IBS on
 * AMD, else the core PMUs' sampled loads and stores. The stream's origins say which. It never falls
 * back on page faults.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL to sample this process.
 * @param[out] out The stream, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -ENODEV if the machine has none, or an error as for hwpmu_open_ibs().
 */
HWPMU_API int hwpmu_open_memory(struct hwpmu_context *ctx, const struct hwpmu_memory_opts *opts,
				struct hwpmu_stream **out, struct hwpmu_error *err);

/**
 * Decodes a sample's memory access: from its IBS registers if it has them, else from its data
 * source and weight.
 * @param sample Any sample.
 * @param[out] out Filled in when 1 is returned.
 * @param[out] err Optional.
 * @return 1; 0 if the sample is no memory access, as page faults and most IBS ops are not; -EBADMSG
 *	for damaged IBS data, or -EINVAL.
 */
HWPMU_API int hwpmu_memory_decode(const struct hwpmu_sample *sample,
				  struct hwpmu_memory_access *out, struct hwpmu_error *err);

/** An #hwpmu_memory_level as static text, such as "L2" or "DRAM", or "unknown". */
HWPMU_API const char *hwpmu_memory_level_name(uint32_t level);

#ifdef __cplusplus
}
#endif

#endif
