/* The tables of instructions and of fetches, on hand-built IBS registers and branch records. */
#include <math.h>
#include <unistd.h>

#include "fixture.h"
#include "support/faults.h"

#define BIT(n) (UINT64_C(1) << (n))
#define ZEN2 "AuthenticAMD,23,49,0"
#define ZEN3 "AuthenticAMD,25,1,1"
#define ZEN4 "AuthenticAMD,25,17,1"

/* The registers' bits, from AMD's Processor Programming Reference. */
#define OP_RUNNING (BIT(17) | BIT(18))
#define TAKEN BIT(35)
#define MISPREDICTED BIT(36)
#define BRANCH BIT(37)
#define NO_ADDRESS BIT(38)
#define LOAD (BIT(0) | BIT(17))
#define STORE (BIT(1) | BIT(17))
#define WALK (BIT(2) | BIT(3))
#define L1_MISS BIT(7)
#define L2_MISS BIT(20)
#define CYCLES(count) ((uint64_t)(count) << 32)
#define FROM_L3 1
#define FROM_DRAM 3
#define FETCHED (BIT(48) | BIT(49) | BIT(50) | BIT(52))
#define FETCH_L1_MISS BIT(51)
#define FETCH_L1_TLB_MISS BIT(55)
#define FETCH_L2_TLB_MISS BIT(56)
#define FETCH_L2_MISS BIT(58)
#define FETCH_OP_CACHE_MISS BIT(60)
#define FETCH_L3_MISS BIT(61)

static struct hwpmu_error err;

static struct recording ibs_recording(const char *unit, const char *cpu)
{
	struct recording r = fixture_new(PERF_SAMPLE_RAW);

	r.events[0].name = r.events[0].pmu = unit;
	r.events[0].type = 11;
	r.arch = "x86_64";
	r.cpu_id = cpu;
	fixture_map(&r);
	return r;
}

static void add_registers(struct recording *r, int times, const uint64_t *registers, size_t count)
{
	while (times--) {
		recording_begin_sample(r, 0, getpid(), 100, registers[1]);
		recording_u32(r, 4 + 8 * count);
		recording_u32(r, strcmp(r->cpu_id, ZEN4) == 0 ? 0xbff : 0x3ff);
		for (size_t i = 0; i < count; i++)
			recording_u64(r, registers[i]);
		recording_end(r);
	}
}

static void add_ops(struct recording *r, int times, uint64_t ip, uint64_t data, uint64_t data2,
		    uint64_t data3)
{
	add_registers(r, times, (uint64_t[]){ OP_RUNNING, ip, data, data2, data3, 0x7000, 0, 0 },
		      8);
}

static void add_fetches(struct recording *r, int times, uint64_t ip, uint64_t control)
{
	add_registers(r, times, (uint64_t[]){ FETCHED | control, ip, 0x1000, 0 }, 4);
}

static struct recording some_ops(void)
{
	struct recording r = ibs_recording("ibs_op", ZEN4);

	add_ops(&r, 20, AT(alpha, 0), 0, 0, 0);
	add_ops(&r, 5, AT(alpha, 4), 0, 0, LOAD);
	add_ops(&r, 2, AT(alpha, 4), 0, 0, LOAD | L1_MISS | CYCLES(14));
	add_ops(&r, 1, AT(alpha, 4), 0, FROM_L3, LOAD | L1_MISS | L2_MISS | CYCLES(50));
	add_ops(&r, 2, AT(alpha, 4), 0, FROM_DRAM, LOAD | WALK | L1_MISS | L2_MISS | CYCLES(301));
	add_ops(&r, 6, AT(beta, 0), 0, 0, STORE | L1_MISS | L2_MISS);
	add_ops(&r, 3, AT(beta, 4), 0, 0, LOAD);
	add_ops(&r, 3, AT(beta, 8), BRANCH | TAKEN, 0, 0);
	add_ops(&r, 1, AT(beta, 8), BRANCH | MISPREDICTED, 0, 0);
	return r;
}

static const struct hwpmu_instruction_row *row_of(struct hwpmu_profile *profile, uint32_t kind,
						  uint32_t order, size_t index)
{
	return hwpmu_profile_table_instruction(TABLE(profile, .kind = kind, .order = order), index);
}

#define INSTRUCTION(profile, order, index) \
	row_of(profile, HWPMU_TABLE_INSTRUCTIONS, HWPMU_BY_##order, index)
#define FETCHES(profile, order, index) row_of(profile, HWPMU_TABLE_FETCHES, HWPMU_BY_##order, index)

TEST(an_instruction_has_its_misses_and_latency)
{
	struct recording r = some_ops();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_instruction_row *row = INSTRUCTION(profile, LATENCY, 0);

	ck_assert_str_eq(row->function, "alpha");
	ck_assert_uint_eq(row->code.address - row->function_address, 4);
	ck_assert(row->samples == 10 && row->accesses == 10 && row->share == 10.0 / 43);
	ck_assert(row->l1_misses == 5 && row->l2_misses == 3 && row->l3_misses == 2);
	ck_assert(row->l1_miss_rate == 0.5 && row->tlb_misses == 2);
	ck_assert(row->latency_total == 680 && row->mean_latency == 136);
	ck_assert_double_nan(row->mispredictions);
	ck_assert_ptr_null(INSTRUCTION(profile, LATENCY, 1));
	row = INSTRUCTION(profile, DEFAULT, 0);
	ck_assert(row->samples == 20 && isnan(row->l1_misses) && isnan(row->l3_misses));
	ck_assert_ptr_null(
		hwpmu_profile_table_caveat(TABLE(profile, .kind = HWPMU_TABLE_INSTRUCTIONS)));
}

TEST(misses_that_no_sample_tells_of_are_not_zero)
{
	struct recording r = some_ops();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_instruction_row *stores = INSTRUCTION(profile, MISSES, 0);
	const struct hwpmu_instruction_row *hits = INSTRUCTION(profile, MISSES, 2);

	ck_assert(stores->l1_misses == 6 && stores->l2_misses == 6 && isnan(stores->l3_misses));
	ck_assert(hits->samples == 3 && hits->l1_misses == 0 && hits->l3_misses == 0);
}

TEST(ibs_counts_the_mispredictions_of_branches_that_fell_through)
{
	struct recording r = some_ops();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_instruction_row *row = INSTRUCTION(profile, MISPREDICTIONS, 0);

	ck_assert(row->branches == 4 && row->mispredictions == 1);
	ck_assert_double_eq(row->misprediction_rate, 0.25);
	ASSERT_CONTAINS(text_of(TABLE(profile, .kind = HWPMU_TABLE_INSTRUCTIONS)), " of runs ");
}

TEST(an_op_without_its_address_is_charged_to_no_instruction)
{
	struct recording r = ibs_recording("ibs_op", ZEN4);
	const struct hwpmu_instruction_row *row;

	add_ops(&r, 1, AT(alpha, 0), NO_ADDRESS | BRANCH | MISPREDICTED, 0, LOAD | L1_MISS);
	row = INSTRUCTION(FIXTURE_PROFILE(&r), DEFAULT, 0);
	ck_assert(row->samples == 1 && row->accesses == 0 && row->branches == 0);
}

TEST(branch_records_count_for_their_source_and_plain_samples_are_not_precise)
{
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);
	const struct hwpmu_instruction_row *row;
	const struct hwpmu_profile_table *table;

	fixture_map(&r);
	recording_begin_sample(&r, 0, getpid(), 100, AT(alpha, 0));
	recording_u64(&r, 4);
	for (uint64_t i = 0; i < 4; i++) {
		recording_u64(&r, AT(beta, 8));
		recording_u64(&r, AT(delta, 4 * i));
		recording_u64(&r, i ? 1 : 2);
	}
	recording_end(&r);
	table = TABLE(FIXTURE_PROFILE(&r), .kind = HWPMU_TABLE_INSTRUCTIONS);
	row = hwpmu_profile_table_instruction(table, 1);
	ck_assert_str_eq(row->function, "beta");
	ck_assert(row->samples == 0 && row->branches == 4 && row->mispredictions == 3);
	ASSERT_CONTAINS(hwpmu_profile_table_caveat(table), "not precise");
	ASSERT_CONTAINS(text_of(table), " of taken ");
}

static struct recording some_fetches(const char *cpu)
{
	struct recording r = ibs_recording("ibs_fetch", cpu);

	add_fetches(&r, 9, AT(alpha, 0), CYCLES(5));
	add_fetches(&r, 1, AT(alpha, 8), CYCLES(15) | FETCH_OP_CACHE_MISS | FETCH_L1_TLB_MISS);
	add_fetches(&r, 2, AT(beta, 0), CYCLES(20) | FETCH_L1_MISS);
	add_fetches(&r, 1, AT(beta, 8),
		    CYCLES(410) | FETCH_L1_MISS | FETCH_L2_MISS | FETCH_L3_MISS |
			    FETCH_L1_TLB_MISS | FETCH_L2_TLB_MISS);
	return r;
}

TEST(fetches_rank_functions_by_their_latency)
{
	struct recording r = some_fetches(ZEN4);
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_instruction_row *row = FETCHES(profile, DEFAULT, 0);

	ck_assert_str_eq(row->code.symbol, "beta");
	ck_assert(row->samples == 3 && row->l1_misses == 3 && row->l2_misses == 1);
	ck_assert(row->l3_misses == 1 && row->tlb_misses == 1 && row->mean_latency == 150);
	row = FETCHES(profile, COUNT, 0);
	ck_assert(row->samples == 10 && row->op_cache_misses == 1 && row->l1_tlb_misses == 1);
	ck_assert(row->l1_misses == 0 && row->tlb_misses == 0 && row->latency_total == 60);
	ASSERT_CONTAINS(text_of(TABLE(profile, .kind = HWPMU_TABLE_INSTRUCTIONS)),
			"a fetch reads a block");
}

/* Zen 2 has no bits for L3 or the op cache, and erratum 1238 voids Zen 3's for L1. */
TEST_EACH(fetches_lack_what_the_cpu_does_not_say, 2)
{
	struct recording r = some_fetches(_i ? ZEN3 : ZEN2);
	const struct hwpmu_instruction_row *row = FETCHES(FIXTURE_PROFILE(&r), MISSES, 0);

	ck_assert_str_eq(row->function, "beta");
	ck_assert(row->l2_misses == 1 && isnan(row->l3_misses) && isnan(row->op_cache_misses));
	ck_assert(_i ? isnan(row->l1_misses) : row->l1_misses == 3);
}

TEST(what_plain_samples_lack_is_refused)
{
	static const struct {
		uint32_t kind, order;
		const char *words;
	} cases[] = {
		{ HWPMU_TABLE_FETCHES, HWPMU_BY_DEFAULT, "nothing of instruction fetches" },
		{ HWPMU_TABLE_INSTRUCTIONS, HWPMU_BY_MISSES, "nothing of cache misses" },
		{ HWPMU_TABLE_INSTRUCTIONS, HWPMU_BY_LATENCY, "no memory latencies" },
		{ HWPMU_TABLE_INSTRUCTIONS, HWPMU_BY_MISPREDICTIONS, "nothing of mispredictions" },
	};
	struct recording r = fixture_new(0);
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	fixture_map(&r);
	recording_sample(&r, getpid(), 100, AT(alpha, 0));
	profile = FIXTURE_PROFILE(&r);
	for (size_t i = 0; i < LENGTH(cases); i++) {
		HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = cases[i].kind,
			   .order = cases[i].order);

		ASSERT_FAILS(hwpmu_profile_table_open(profile, &opts, &table, &err),
			     HWPMU_REASON_EMPTY, cases[i].words);
	}
}

static int annotate_alpha(void *snapshot, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_annotate_opts, opts, .function = "alpha", .source_path = TEST_SOURCE_DIR);
	const struct hwpmu_instruction_row *row;
	struct hwpmu_profile_table *table;
	uint64_t samples = 0;
	char *text = NULL;
	int rc = hwpmu_profile_annotate(snapshot, &opts, &table, failure);

	for (size_t i = 0; (row = hwpmu_profile_table_instruction(table, i)); i++) {
		ck_assert_str_ne(row->assembly, "");
		samples += row->samples;
	}
	if (rc == 0) {
		ck_assert_uint_eq(samples, 30);
		rc = hwpmu_profile_table_text(table, &text, failure);
	}
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
	return rc;
}

TEST_HEAVY(annotating_survives_every_fault, 1)
{
	struct recording r = some_ops();
	struct hwpmu_profile *snapshot;

	ASSERT_OK(hwpmu_profile_snapshot(FIXTURE_PROFILE(&r), 0, &snapshot, &err));
	inject_faults(annotate_alpha, snapshot);
	hwpmu_profile_close(snapshot);
}

static int rank_both(void *path, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = HWPMU_TABLE_INSTRUCTIONS);
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;
	int rc = fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, failure);

	for (; rc == 0 && opts.kind <= HWPMU_TABLE_FETCHES; opts.kind++) {
		rc = hwpmu_profile_table_open(profile, &opts, &table, failure);
		hwpmu_profile_table_close(table);
	}
	hwpmu_profile_close(profile);
	return rc;
}

TEST(instructions_and_fetches_survive_every_fault)
{
	struct recording r = some_fetches(ZEN4);

	inject_faults(rank_both, (void *)fixture_save(&r));
}
