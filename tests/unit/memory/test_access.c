/* Data-source words are put together as the kernel's drivers do it, from its own header. */
#include <endian.h>
#include <linux/perf_event.h>

#include "support/test.h"

#define P(field, value) PERF_MEM_S(field, value)
#define LOAD_HIT (P(OP, LOAD) | P(LVL, HIT))
#define REMOTE P(REMOTE, REMOTE)
/* These are newer than some systems' headers. */
#define HOPS(n) ((uint64_t)((n) + 1) << 43)
#define PEER (UINT64_C(2) << 38)
#define NUMBER(n) ((uint64_t)(n) << 33)

#define BIT(n) (UINT64_C(1) << (n))
#define LEVEL(name) HWPMU_LEVEL_##name
#define NEAR HWPMU_LOCALITY_LOCAL
#define FAR HWPMU_LOCALITY_REMOTE

static struct hwpmu_error err;
static struct hwpmu_memory_access result = { .size = sizeof(result) };

static int decode_event(uint32_t vendor, uint64_t config, uint64_t source)
{
	struct hwpmu_machine machine = { .vendor = vendor };
	struct hwpmu_origin origin = { .pmu = "cpu", .config = config, .machine = &machine };
	struct hwpmu_sample sample = { .fields = HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_ADDR |
						 HWPMU_FIELD_WEIGHT,
				       .data_src = source,
				       .addr = 0x7f001000,
				       .weight = 90,
				       .phys_addr = 0xbad,
				       .origin = &origin };

	return hwpmu_memory_decode(&sample, &result, &err);
}

static int decode_source(uint32_t vendor, uint64_t source)
{
	return decode_event(vendor, 0, source);
}

static int decode_ibs(uint32_t caps, uint32_t model, uint64_t data2, uint64_t data3)
{
	const uint64_t registers[] = {
		htole64(BIT(17) | BIT(18)), 0, 0, htole64(data2), htole64(data3 | 90ULL << 32),
		htole64(0x7f001000),	    0
	};
	uint8_t raw[4 + sizeof(registers)];
	struct hwpmu_machine machine = { HWPMU_VENDOR_AMD, 0x19, model };
	struct hwpmu_origin origin = { .pmu = "ibs_op", .machine = &machine };
	struct hwpmu_sample sample = {
		.fields = HWPMU_FIELD_RAW, .raw = raw, .raw_size = sizeof(raw), .origin = &origin
	};

	memcpy(raw, &(uint32_t){ htole32(caps) }, 4);
	memcpy(raw + 4, registers, sizeof(registers));
	return hwpmu_memory_decode(&sample, &result, &err);
}

static void assert_place(uint32_t level, uint32_t missed, uint32_t locality)
{
	ck_assert_str_eq(hwpmu_memory_level_name(result.level), hwpmu_memory_level_name(level));
	ck_assert_uint_eq(result.missed, missed);
	ck_assert_uint_eq(result.locality, locality);
}

static const struct {
	uint64_t source;
	uint32_t level, missed, locality;
} sources[] = {
	/* Intel */
	{ LOAD_HIT | P(LVL, L1) | NUMBER(1), LEVEL(L1), 0, NEAR },
	{ LOAD_HIT | P(LVL, LFB), LEVEL(FILL_BUFFER), LEVEL(L1), 0 },
	{ LOAD_HIT | P(LVL, L3) | NUMBER(3), LEVEL(L3), LEVEL(L2), NEAR },
	{ P(OP, LOAD) | P(LVL, MISS) | NUMBER(3), 0, LEVEL(L3), 0 },
	{ LOAD_HIT | P(LVL, REM_CCE1) | REMOTE | NUMBER(3), LEVEL(OTHER_CACHE), LEVEL(L2), FAR },
	{ LOAD_HIT | P(LVL, REM_RAM1) | REMOTE | NUMBER(3), LEVEL(DRAM), LEVEL(L3), FAR },
	{ LOAD_HIT | NUMBER(14) | REMOTE, LEVEL(PERSISTENT), LEVEL(L3), FAR },
	{ LOAD_HIT | P(LVL, UNC) | NUMBER(15), LEVEL(UNCACHED), 0, 0 },
	{ P(OP, STORE) | P(LVL, L1) | P(LVL, MISS), 0, LEVEL(L1), 0 },
	{ P(OP, LOAD) | P(LVL, NA) | NUMBER(15), 0, 0, 0 },
	{ LOAD_HIT | NUMBER(7), LEVEL(L0), 0, NEAR },
	{ P(OP, STORE) | P(LVL, MISS) | NUMBER(7), 0, 0, 0 },
	/* POWER */
	{ LOAD_HIT | P(LVL, LOC_RAM), LEVEL(DRAM), LEVEL(L3), NEAR },
	{ LOAD_HIT | P(LVL, L2) | NUMBER(2) | REMOTE | HOPS(0), LEVEL(OTHER_CACHE), LEVEL(L2),
	  NEAR },
	{ LOAD_HIT | P(LVL, REM_RAM2) | REMOTE | NUMBER(13) | HOPS(3), LEVEL(DRAM), LEVEL(L3),
	  FAR },
	/* Arm */
	{ P(OP, LOAD) | P(LVL, L3) | P(LVL, MISS) | REMOTE, 0, LEVEL(L3), FAR },
	{ LOAD_HIT | P(LVL, L2) | NUMBER(2), LEVEL(L2), LEVEL(L1), NEAR },
	{ LOAD_HIT | P(LVL, L2) | NUMBER(2) | PEER, LEVEL(OTHER_CACHE), LEVEL(L2), NEAR },
	{ LOAD_HIT | P(LVL, L3) | NUMBER(3) | PEER, LEVEL(OTHER_CACHE), LEVEL(L2), NEAR },
	/* AMD, as perf mem records it */
	{ LOAD_HIT | P(LVL, L3) | P(LVL, REM_CCE1) | NUMBER(11) | HOPS(0), LEVEL(OTHER_CACHE),
	  LEVEL(L2), NEAR },
	{ P(OP, LOAD) | NUMBER(9), LEVEL(EXTENSION), LEVEL(L3), NEAR },
};

TEST_EACH(data_source_gives_the_place, LENGTH(sources))
{
	ck_assert_int_eq(decode_source(0, sources[_i].source), 1);
	assert_place(sources[_i].level, sources[_i].missed, sources[_i].locality);
	ck_assert_uint_eq(result.address, 0x7f001000);
	ck_assert_uint_eq(result.physical_address, 0);
	ck_assert_uint_eq(result.latency, 90);
}

/* Linux 6.14 clears the physical address's valid bit, and makes the data source regardless. */
TEST(zen_5_keeps_its_tlb_result_for_an_ordinary_user)
{
	const uint64_t linear_load_that_missed_l1_tlb = BIT(0) | BIT(2) | BIT(17);
	const uint64_t registers[8] = { htole64(BIT(17) | BIT(18)),
					[4] = htole64(linear_load_that_missed_l1_tlb | BIT(4) |
						      33ULL << 48),
					htole64(0x7f001000) };
	uint8_t raw[4 + sizeof(registers)];
	struct hwpmu_machine machine = { HWPMU_VENDOR_AMD, 0x1a, 2 };
	struct hwpmu_origin origin = { .pmu = "ibs_op", .machine = &machine };
	struct hwpmu_sample sample = { .fields = HWPMU_FIELD_RAW | HWPMU_FIELD_DATA_SRC,
				       .raw = raw,
				       .raw_size = sizeof(raw),
				       .origin = &origin,
				       .data_src = P(OP, LOAD) | P(TLB, HIT) | P(TLB, L2) };
	HWPMU_OPTS(hwpmu_ibs_op, op);

	memcpy(raw, &(uint32_t){ htole32(0x81bff) }, 4);
	memcpy(raw + 4, registers, sizeof(registers));
	ck_assert_int_eq(hwpmu_memory_decode(&sample, &result, &err), 1);
	ck_assert_uint_eq(result.tlb, HWPMU_TLB_L2_HIT);
	ck_assert_int_eq(hwpmu_ibs_op_decode(&sample, &op, &err), 1);
	ck_assert(op.page_size == 2 << 20 && op.tlb_refill_latency == 33);
	ck_assert(!(op.fields & HWPMU_IBS_OP_HAS_PHYSICAL_ADDRESS));

	/* Here the hardware itself left the bit clear. */
	sample.data_src = P(OP, LOAD) | P(TLB, NA);
	ck_assert_int_eq(hwpmu_memory_decode(&sample, &result, &err), 1);
	ck_assert_uint_eq(result.tlb, HWPMU_TLB_UNKNOWN);
}

/* Linux 6.1 gives no hops there, and uses the first remote level for the CPU's own node. */
TEST(a_cache_one_step_away_is_local_on_amd_only)
{
	ck_assert_int_eq(decode_source(HWPMU_VENDOR_AMD, LOAD_HIT | P(LVL, L3) | P(LVL, REM_CCE1)),
			 1);
	assert_place(LEVEL(OTHER_CACHE), LEVEL(L2), NEAR);
	ck_assert_int_eq(decode_source(HWPMU_VENDOR_AMD, LOAD_HIT | P(LVL, REM_CCE1)), 1);
	assert_place(LEVEL(OTHER_CACHE), LEVEL(L2), NEAR);
	ck_assert_int_eq(decode_source(HWPMU_VENDOR_AMD, LOAD_HIT | P(LVL, REM_CCE2)), 1);
	assert_place(LEVEL(OTHER_CACHE), LEVEL(L2), FAR);
	ck_assert_int_eq(decode_source(HWPMU_VENDOR_INTEL, LOAD_HIT | P(LVL, REM_CCE1)), 1);
	assert_place(LEVEL(OTHER_CACHE), LEVEL(L2), FAR);
}

static const struct {
	uint32_t vendor, flags;
	uint64_t config;
} triggers[] = {
	{ HWPMU_VENDOR_INTEL, HWPMU_MEMORY_STORE, 0x6d0 },
	{ HWPMU_VENDOR_INTEL, HWPMU_MEMORY_STORE, 0x2cd },
	{ HWPMU_VENDOR_INTEL, HWPMU_MEMORY_LOAD, 0x5d0 },
	{ HWPMU_VENDOR_INTEL, HWPMU_MEMORY_LOAD, 0x1cd },
	{ HWPMU_VENDOR_ARM, HWPMU_MEMORY_LOAD, 0x6d0 },
};

/* Many kernels look a store's source up in the table of loads, and leave it marked as one. */
TEST_EACH(a_sample_of_intels_store_events_is_a_store, LENGTH(triggers))
{
	ck_assert_int_eq(decode_event(triggers[_i].vendor, triggers[_i].config,
				      LOAD_HIT | P(LVL, L1) | NUMBER(1)),
			 1);
	ck_assert_uint_eq(result.flags, triggers[_i].flags);
}

static const struct {
	uint32_t vendor, outcome;
	uint64_t source;
} translations[] = {
	{ HWPMU_VENDOR_INTEL, HWPMU_TLB_HIT, P(TLB, HIT) | P(TLB, L1) | P(TLB, L2) },
	{ HWPMU_VENDOR_INTEL, HWPMU_TLB_HIT, P(TLB, HIT) | P(TLB, L2) },
	{ HWPMU_VENDOR_INTEL, HWPMU_TLB_MISS, P(TLB, MISS) | P(TLB, L2) },
	{ HWPMU_VENDOR_AMD, HWPMU_TLB_L1_HIT, P(TLB, HIT) | P(TLB, L1) },
	{ HWPMU_VENDOR_AMD, HWPMU_TLB_L2_HIT, P(TLB, HIT) | P(TLB, L2) },
	{ HWPMU_VENDOR_ARM, HWPMU_TLB_HIT, P(TLB, HIT) | P(TLB, WK) },
	{ HWPMU_VENDOR_ARM, HWPMU_TLB_MISS, P(TLB, MISS) | P(TLB, WK) },
	{ HWPMU_VENDOR_IBM, HWPMU_TLB_UNKNOWN, P(TLB, NA) },
};

TEST_EACH(data_source_gives_the_translation, LENGTH(translations))
{
	ck_assert_int_eq(
		decode_source(translations[_i].vendor, P(OP, LOAD) | translations[_i].source), 1);
	ck_assert_uint_eq(result.tlb, translations[_i].outcome);
}

#define MISSED_L2 (BIT(7) | BIT(20))

static const struct {
	uint32_t caps, model;
	uint64_t data2, data3;
	uint32_t level, missed, locality;
} ops[] = {
	{ 0xbff, 0x11, 0x13, 1, LEVEL(L1), 0, NEAR },
	{ 0xbff, 0x11, 0x13, 1 | BIT(7), LEVEL(L2), LEVEL(L1), NEAR },
	{ 0xbff, 0x11, 0x01, 1 | MISSED_L2, LEVEL(L3), LEVEL(L2), NEAR },
	{ 0xbff, 0x11, 0x02, 1 | MISSED_L2, LEVEL(OTHER_CACHE), LEVEL(L2), NEAR },
	{ 0xbff, 0x11, 0x05, 1 | MISSED_L2, LEVEL(OTHER_CACHE), LEVEL(L2), FAR },
	{ 0xbff, 0x11, 0x03, 1 | MISSED_L2 | BIT(16), LEVEL(DRAM), LEVEL(L3), NEAR },
	{ 0xbff, 0x11, 0x50, 1 | MISSED_L2, LEVEL(EXTENSION), LEVEL(L3), FAR },
	{ 0xbff, 0x11, 0x04, 1 | MISSED_L2, 0, LEVEL(L2), 0 },
	{ 0xbff, 0x11, 0x00, 1 | MISSED_L2 | BIT(16), LEVEL(FILL_BUFFER), LEVEL(L1), 0 },
	{ 0xbff, 0x11, 0x03, 2 | MISSED_L2, 0, LEVEL(L2), 0 },
	{ 0xbff, 0x11, 0x03, 1 | BIT(14), LEVEL(UNCACHED), 0, 0 },
	{ 0xbff, 0x11, 0x07, 1 | BIT(14), LEVEL(IO), 0, 0 },
	{ 0x3ff, 0x01, 0x04, 1 | MISSED_L2, LEVEL(OTHER_CACHE), LEVEL(L2), FAR },
	/* Erratum 1293: a prefetch that seems to have hit L2 may not have. */
	{ 0x3ff, 0x01, 0x03, 1 | BIT(7) | BIT(21), 0, LEVEL(L1), 0 },
};

TEST_EACH(ibs_gives_the_place, LENGTH(ops))
{
	ck_assert_int_eq(decode_ibs(ops[_i].caps, ops[_i].model, ops[_i].data2, ops[_i].data3), 1);
	assert_place(ops[_i].level, ops[_i].missed, ops[_i].locality);
	ck_assert_uint_eq(result.address, 0);
}

TEST(ibs_and_intel_give_the_same_view_of_a_contended_load)
{
	struct hwpmu_memory_access intel;

	ck_assert_int_eq(decode_source(HWPMU_VENDOR_INTEL, LOAD_HIT | P(LVL, REM_CCE1) | REMOTE |
								   NUMBER(3) | P(SNOOP, HITM) |
								   P(LOCK, LOCKED) | P(TLB, MISS) |
								   P(TLB, L2)),
			 1);
	intel = result;
	ck_assert_uint_eq(intel.flags,
			  HWPMU_MEMORY_LOAD | HWPMU_MEMORY_LOCKED | HWPMU_MEMORY_MODIFIED);
	ck_assert_int_eq(
		decode_ibs(0xbff, 0x11, 5, 1 | MISSED_L2 | BIT(2) | BIT(3) | BIT(15) | BIT(17)), 1);
	ck_assert_mem_eq(&result, &intel, sizeof(intel));
}

/* Neither a page fault's address nor an op's leftover one may pass for a cache hit or miss. */
TEST(page_faults_and_non_memory_ops_are_no_accesses)
{
	ck_assert_int_eq(decode_source(0, P(OP, NA) | P(LVL, NA) | P(SNOOP, NA) | P(LOCK, NA) |
						  P(TLB, NA) | NUMBER(15)),
			 0);
	ck_assert_int_eq(decode_ibs(0x3ff, 0x21, 0x22, BIT(17) | BIT(18)), 0);
	ASSERT_FAILS(hwpmu_memory_decode(NULL, &result, &err), HWPMU_REASON_BAD_INPUT, "NULL");
}
