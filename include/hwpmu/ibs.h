/**
 * @file
 * AMD Instruction-Based Sampling: opening it, and decoding its samples.
 *
 * The decoders are pure functions. A field that the CPU lacks, that has its valid bit clear, or
 * that an erratum voids is absent: its bit is clear in the mask that covers it, and it reads as
 * zero.
 */
#ifndef HWPMU_IBS_H
#define HWPMU_IBS_H

#include <hwpmu/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of hwpmu_ibs_opts::units. */
enum hwpmu_ibs_unit {
	HWPMU_IBS_OP = 1 << 0, /**< Follows one micro-op from dispatch to retirement. */
	HWPMU_IBS_FETCH = 1 << 1, /**< Follows one instruction fetch. */
};

/** Bits of hwpmu_ibs_opts::options. */
enum hwpmu_ibs_option {
	HWPMU_IBS_COUNT_OPS = 1 << 0, /**< Op: the period counts micro-ops, not cycles. */
	HWPMU_IBS_RANDOMIZE = 1 << 1, /**< Fetch: vary the period's low four bits. */
	HWPMU_IBS_L3_MISS_ONLY = 1 << 2, /**< Keep only what missed L3. From Zen 4. */
	HWPMU_IBS_STREAMING_ONLY = 1 << 3, /**< Op: keep only streaming stores. From Zen 6. */
};

/**
 * Options of hwpmu_open_ibs(). The period counts cycles, ops or fetches, and is rounded to 16.
 * Samples always have #HWPMU_FIELD_RAW.
 */
struct hwpmu_ibs_opts {
	HWPMU_SHARED_OPTIONS
	uint32_t units; /**< #hwpmu_ibs_unit bits; op by default. */
	uint32_t options; /**< #hwpmu_ibs_option bits. */
	uint32_t load_latency; /**< Keep only loads slower than this: 128 to 2,048 cycles. */
	uint32_t fetch_latency; /**< Keep only fetches at least this slow: 128 to 1,920 cycles. */
	HWPMU_LATER_SHARED_OPTIONS
};

/** Bits of hwpmu_ibs_op::fields: which of its numbers hold. */
enum hwpmu_ibs_op_field {
	HWPMU_IBS_OP_HAS_IP = 1 << 0, /**< `ip` */
	HWPMU_IBS_OP_HAS_BRANCH_TARGET = 1 << 1, /**< `branch_target` */
	HWPMU_IBS_OP_HAS_DATA_ADDRESS = 1 << 2, /**< `data_address` */
	HWPMU_IBS_OP_HAS_PHYSICAL_ADDRESS = 1 << 3, /**< `physical_address` */
	HWPMU_IBS_OP_HAS_COUNT = 1 << 4, /**< `count` */
	HWPMU_IBS_OP_HAS_LATENCY_THRESHOLD = 1 << 5, /**< `latency_threshold` */
	HWPMU_IBS_OP_HAS_MISS_LATENCY = 1 << 6, /**< `miss_latency` */
	HWPMU_IBS_OP_HAS_TLB_REFILL_LATENCY = 1 << 7, /**< `tlb_refill_latency` */
	HWPMU_IBS_OP_HAS_OPEN_REQUESTS = 1 << 8, /**< `open_requests` */
	HWPMU_IBS_OP_HAS_WIDTH = 1 << 9, /**< `width` */
	HWPMU_IBS_OP_HAS_PAGE_SIZE = 1 << 10, /**< `page_size` */
	HWPMU_IBS_OP_HAS_DATA_SOURCE = 1 << 11, /**< `data_source` */
};

/** Bits of hwpmu_ibs_op::flags and hwpmu_ibs_op::known_flags. */
enum hwpmu_ibs_op_flag {
	HWPMU_IBS_OP_RESYNC = 1 << 0, /**< The branch was a resync. Early families only. */
	HWPMU_IBS_OP_MISPREDICTED_RETURN = 1 << 1, /**< Early families only. */
	HWPMU_IBS_OP_RETURN = 1 << 2, /**< The branch was a return. */
	HWPMU_IBS_OP_TAKEN = 1 << 3, /**< The branch was taken. */
	HWPMU_IBS_OP_MISPREDICTED = 1 << 4, /**< The branch was mispredicted. */
	HWPMU_IBS_OP_BRANCH = 1 << 5, /**< It is a branch, and retired. */
	HWPMU_IBS_OP_FUSED = 1 << 7, /**< It is a fused branch. */
	HWPMU_IBS_OP_MICROCODE = 1 << 8, /**< It came from microcode. */
	HWPMU_IBS_OP_L3_MISS_ONLY = 1 << 16, /**< The unit kept only L3 misses. */
	HWPMU_IBS_OP_COUNTS_OPS = 1 << 19, /**< The period counts micro-ops, not cycles. */
};

/** Bits of hwpmu_ibs_op::access and hwpmu_ibs_op::known_access. */
enum hwpmu_ibs_access {
	HWPMU_IBS_ACCESS_LOAD = 1 << 0, /**< It loads. */
	HWPMU_IBS_ACCESS_STORE = 1 << 1, /**< It stores. */
	HWPMU_IBS_ACCESS_L1_TLB_MISS = 1 << 2, /**< It missed the first-level TLB. */
	HWPMU_IBS_ACCESS_L2_TLB_MISS = 1 << 3, /**< It missed the second-level TLB. */
	HWPMU_IBS_ACCESS_L1_TLB_HIT_2M = 1 << 4, /**< Before Zen 5; see `page_size`. */
	HWPMU_IBS_ACCESS_L1_TLB_HIT_1G = 1 << 5, /**< Before Zen 5; see `page_size`. */
	HWPMU_IBS_ACCESS_L2_TLB_HIT_2M = 1 << 6, /**< Before Zen 5; see `page_size`. */
	HWPMU_IBS_ACCESS_L1_MISS = 1 << 7, /**< It missed the data cache. */
	HWPMU_IBS_ACCESS_MISALIGNED = 1 << 8, /**< It was misaligned. */
	HWPMU_IBS_ACCESS_LOAD_BANK_CONFLICT = 1 << 9, /**< Early families only. */
	HWPMU_IBS_ACCESS_STORE_BANK_CONFLICT = 1 << 10, /**< Early families only. */
	HWPMU_IBS_ACCESS_FORWARDED = 1 << 11, /**< A store fed it. Early families only. */
	HWPMU_IBS_ACCESS_FORWARD_CANCELLED = 1 << 12, /**< Early families only. */
	HWPMU_IBS_ACCESS_WRITE_COMBINING = 1 << 13, /**< The memory is write-combining. */
	HWPMU_IBS_ACCESS_UNCACHED = 1 << 14, /**< The memory is uncacheable. */
	HWPMU_IBS_ACCESS_LOCKED = 1 << 15, /**< It was locked. */
	HWPMU_IBS_ACCESS_JOINED_MISS = 1 << 16, /**< Its line was on its way already. */
	HWPMU_IBS_ACCESS_L2_TLB_HIT_1G = 1 << 19, /**< Before Zen 5; see `page_size`. */
	HWPMU_IBS_ACCESS_L2_MISS = 1 << 20, /**< It missed L2. */
	HWPMU_IBS_ACCESS_PREFETCH = 1 << 21, /**< It is a software prefetch. */
	HWPMU_IBS_ACCESS_REMOTE_NODE = 1 << 24, /**< The data came from another node. */
	HWPMU_IBS_ACCESS_OWNED = 1 << 25, /**< The other cache's line was owned, not modified. */
	HWPMU_IBS_ACCESS_STREAMING = 1 << 28, /**< It is a streaming store. */
	HWPMU_IBS_ACCESS_REMOTE_SOCKET = 1 << 29, /**< The data came from another socket. */
};

/** Where a load's data came from, in the hardware's numbers. */
enum hwpmu_ibs_source {
	HWPMU_IBS_SOURCE_CCX_CACHE = 1, /**< From Zen 4: L3, or another core of this CCX. */
	HWPMU_IBS_SOURCE_NODE_CACHE = 2, /**< A cache in this node; from Zen 4, of another CCX. */
	HWPMU_IBS_SOURCE_DRAM = 3, /**< DRAM. */
	HWPMU_IBS_SOURCE_REMOTE_CACHE = 4, /**< Before Zen 4: a cache in another node. */
	HWPMU_IBS_SOURCE_REMOTE_CCX_CACHE = 5, /**< From Zen 4: a cache in another node. */
	HWPMU_IBS_SOURCE_SLOW_DIMM = 6, /**< From Zen 4: long-latency memory. */
	HWPMU_IBS_SOURCE_IO = 7, /**< MMIO, configuration space, PCI or the APIC. */
	HWPMU_IBS_SOURCE_EXTENSION = 8, /**< From Zen 4: extension memory, such as CXL. */
	HWPMU_IBS_SOURCE_PEER_AGENT = 12, /**< From Zen 4: another kind of processor's memory. */
};

/** One sampled micro-op. Times are in core cycles. */
struct hwpmu_ibs_op {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t caps; /**< The CPU's capability word, CPUID 0x8000001B EAX. */
	uint32_t fields; /**< #hwpmu_ibs_op_field bits. Numbers without one always hold. */
	uint32_t flags; /**< The #hwpmu_ibs_op_flag bits that are known and true. */
	uint32_t known_flags; /**< Those that are known, true or false. */
	uint32_t period; /**< The hardware's period. */
	uint32_t count; /**< How far the next period had run. */
	uint32_t completion_to_retire; /**< From its completion to its retirement. */
	uint32_t tag_to_retire; /**< From when it was picked to its retirement. */
	uint32_t known_access; /**< The #hwpmu_ibs_access bits that are known, true or false. */
	uint32_t access; /**< Those that are known and true. */
	uint32_t latency_threshold; /**< The load-latency filter that was in force. */
	uint32_t miss_latency; /**< From a load's miss to the data's arrival. */
	uint32_t tlb_refill_latency; /**< How long the first-level TLB took to refill. */
	uint32_t open_requests; /**< The cache fills that were outstanding. */
	uint32_t width; /**< The bytes accessed. */
	uint32_t page_size; /**< The bytes that the TLB's entry maps. */
	uint32_t data_source; /**< An #hwpmu_ibs_source. */
	uint64_t ip; /**< The instruction's address. */
	uint64_t branch_target; /**< The branch's target. */
	uint64_t data_address; /**< The virtual address accessed. */
	uint64_t physical_address; /**< The physical one. */
};

/** Bits of hwpmu_ibs_fetch::fields: which of its numbers hold. */
enum hwpmu_ibs_fetch_field {
	HWPMU_IBS_FETCH_HAS_LATENCY = 1 << 0, /**< `latency` */
	HWPMU_IBS_FETCH_HAS_TLB_REFILL_LATENCY = 1 << 1, /**< `tlb_refill_latency` */
	HWPMU_IBS_FETCH_HAS_PAGE_SIZE = 1 << 2, /**< `page_size` */
	HWPMU_IBS_FETCH_HAS_PHYSICAL_ADDRESS = 1 << 3, /**< `physical_address` */
};

/** Bits of hwpmu_ibs_fetch::flags and hwpmu_ibs_fetch::known_flags. */
enum hwpmu_ibs_fetch_flag {
	HWPMU_IBS_FETCH_COMPLETED = 1 << 2, /**< It delivered its bytes, and was not abandoned. */
	HWPMU_IBS_FETCH_L1_MISS = 1 << 3, /**< It missed the instruction cache. */
	HWPMU_IBS_FETCH_L1_TLB_MISS = 1 << 7, /**< It missed the first-level TLB. */
	HWPMU_IBS_FETCH_L2_TLB_MISS = 1 << 8, /**< It missed the second-level TLB. */
	HWPMU_IBS_FETCH_RANDOMIZED = 1 << 9, /**< The unit varied the period. */
	HWPMU_IBS_FETCH_L2_MISS = 1 << 10, /**< It missed L2. */
	HWPMU_IBS_FETCH_L3_MISS_ONLY = 1 << 11, /**< The unit kept only L3 misses. */
	HWPMU_IBS_FETCH_OP_CACHE_MISS = 1 << 12, /**< It missed the op cache. */
	HWPMU_IBS_FETCH_L3_MISS = 1 << 13, /**< It missed L3. */
};

/** One sampled instruction fetch. Times are in core cycles. */
struct hwpmu_ibs_fetch {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t caps; /**< The CPU's capability word, CPUID 0x8000001B EAX. */
	uint32_t fields; /**< #hwpmu_ibs_fetch_field bits. Numbers without one always hold. */
	uint32_t flags; /**< The #hwpmu_ibs_fetch_flag bits that are known and true. */
	uint32_t known_flags; /**< Those that are known, true or false. */
	uint32_t period; /**< The hardware's period. */
	uint32_t count; /**< The fetches counted. */
	uint32_t latency; /**< From the start of the fetch to its end. */
	uint32_t tlb_refill_latency; /**< How long the TLB took to refill. */
	uint32_t page_size; /**< The bytes that the TLB's entry maps. */
	uint64_t address; /**< The virtual address fetched. */
	uint64_t physical_address; /**< The physical one. */
};

/**
 * A sample's untouched registers, with the CPU that they came from.
 *
 * An op has OpCtl, OpRip, OpData, OpData2, OpData3, DcLinAd and DcPhysAd; then BrTarget with bit 5
 * of `caps`, and OpData4 with bit 10. A fetch has FetchCtl, FetchLinAd and FetchPhysAd; then
 * ExtdCtl with bit 9.
 */
struct hwpmu_ibs_registers {
	uint32_t size; /**< The size of this struct. */
	uint32_t caps; /**< The capability word, which the kernel puts first in a raw sample. */
	uint32_t family; /**< The CPU's family; if 0, whatever an erratum might void is absent. */
	uint32_t model; /**< The CPU's model. */
	uint32_t count; /**< How many of `values` are used. */
	uint32_t reserved; /**< Zero. */
	uint64_t values[9]; /**< The registers, in that order. */
};

/**
 * Opens a live stream of IBS samples and, unless told otherwise, starts it. The stream's notes tell
 * of a rounded period, of a narrowing to user space, and of a per-CPU attachment.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL to sample this process's micro-ops.
 * @param[out] out The stream, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENODEV without IBS, -EOPNOTSUPP for an option that this CPU
 *	or kernel lacks, or an error as for hwpmu_open_sampler().
 */
HWPMU_API int hwpmu_open_ibs(struct hwpmu_context *ctx, const struct hwpmu_ibs_opts *opts,
			     struct hwpmu_stream **out, struct hwpmu_error *err);

/**
 * Decodes an op sample, by the rules of the CPU that took it.
 * @param sample Any sample.
 * @param[out] out Filled in when 1 is returned.
 * @param[out] err Optional.
 * @return 1; 0 if the sample holds no valid op; -EBADMSG if its raw data is too short, or -EINVAL.
 */
HWPMU_API int hwpmu_ibs_op_decode(const struct hwpmu_sample *sample, struct hwpmu_ibs_op *out,
				  struct hwpmu_error *err);

/** As hwpmu_ibs_op_decode(), for a fetch sample. */
HWPMU_API int hwpmu_ibs_fetch_decode(const struct hwpmu_sample *sample, struct hwpmu_ibs_fetch *out,
				     struct hwpmu_error *err);

/** As hwpmu_ibs_op_decode(), but gives an op's or a fetch's registers, valid or not. */
HWPMU_API int hwpmu_ibs_get_registers(const struct hwpmu_sample *sample,
				      struct hwpmu_ibs_registers *out, struct hwpmu_error *err);

/** As hwpmu_ibs_op_decode(), without a stream. It needs seven registers or more. */
HWPMU_API int hwpmu_ibs_op_decode_registers(const struct hwpmu_ibs_registers *registers,
					    struct hwpmu_ibs_op *out, struct hwpmu_error *err);

/** As hwpmu_ibs_fetch_decode(), without a stream. It needs three registers or more. */
HWPMU_API int hwpmu_ibs_fetch_decode_registers(const struct hwpmu_ibs_registers *registers,
					       struct hwpmu_ibs_fetch *out,
					       struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
