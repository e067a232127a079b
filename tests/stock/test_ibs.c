/*
 * What the model's IBS reports reaches the decoders, the memory view and a data profile.
 * Machines: amd
 */
#include "amd.h"

#define PERIOD 262144
#define LEAST_SAMPLES 10
#define OP(name) HWPMU_IBS_OP_##name
#define ACCESS(name) HWPMU_IBS_ACCESS_##name
#define FETCH(name) HWPMU_IBS_FETCH_##name

static struct hwpmu_error err;
static struct hwpmu_stream *stream;
static _Alignas(64) char cold[4096], hot[64];
static bool is_narrowed;
static struct {
	unsigned slow_ops, fast_ops, slow_fetches, fast_fetches, in_kernel;
} seen;

static void script_work(void)
{
	amd_script(amd_slow_work,
		   "data=%p data_size=%zu level=4 latency=300 ibs_tlb=2 fetch_level=4 "
		   "fetch_latency=150",
		   (void *)cold, sizeof(cold));
	amd_script(amd_fast_work, "data=%p ibs_store=1", (void *)hot);
}

static void run_work(hwpmu_sample_fn fn, void *user)
{
	amd_slow_work();
	amd_fast_work();
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_drain(stream, 0, fn, user, &err));
	hwpmu_stream_close(stream);
}

/* Becomes that user, and mends a refusal as it says. */
static void become(int index, const char *choice)
{
	int paranoid = stock_become(index), needed = amd_ibs_paranoid();

	if (paranoid > needed) {
		ASSERT_FAILS(hwpmu_open_ibs(NULL, NULL, &stream, &err), HWPMU_REASON_PARANOID,
			     test_format("perf_event_paranoid is %d", paranoid));
		ASSERT_CONTAINS(err.remedy, test_format("paranoid=%d", needed));
		stock_apply_remedy(err.remedy, choice);
		paranoid = strcmp(choice, "sysctl") == 0 ? needed : STOCK_ROOT;
	}
	is_narrowed = paranoid == 2;
}

static void check_slow_op(const struct hwpmu_ibs_op *op)
{
	ck_assert_uint_eq(op->access, ACCESS(LOAD) | ACCESS(L1_MISS) | ACCESS(L2_MISS) |
					      ACCESS(L1_TLB_MISS) | ACCESS(L2_TLB_MISS));
	ck_assert_uint_lt(op->data_address - (uintptr_t)cold, sizeof(cold));
	ck_assert_uint_eq(op->miss_latency, 300);
	ck_assert_uint_eq(op->tag_to_retire, 302);
	ck_assert_uint_eq(op->data_source, HWPMU_IBS_SOURCE_DRAM);
	ck_assert_uint_eq(op->width, 8);
	ck_assert_uint_eq(op->physical_address,
			  is_narrowed ? 0 : 0x5678000 | (op->data_address & 0xfff));
	ck_assert_int_eq(!(op->fields & OP(HAS_PHYSICAL_ADDRESS)), is_narrowed);
	seen.slow_ops++;
}

static void check_fast_op(const struct hwpmu_ibs_op *op)
{
	ck_assert_uint_eq(op->access, ACCESS(STORE));
	ck_assert_uint_eq(op->data_address, (uintptr_t)hot);
	ck_assert_uint_eq(op->page_size, 4096);
	ck_assert(!(op->fields & (OP(HAS_MISS_LATENCY) | OP(HAS_DATA_SOURCE))));
	seen.fast_ops++;
}

static void check_fetch(const struct hwpmu_ibs_fetch *fetch, bool is_slow)
{
	/* Erratum 1238 voids the L1 miss on this Zen 3, and the L3 miss came with Zen 4. */
	uint32_t misses = FETCH(L2_MISS) | (stock_is("zen3") ? 0 : FETCH(L1_MISS) | FETCH(L3_MISS));

	ck_assert_uint_eq(fetch->flags, FETCH(COMPLETED) | (is_slow ? misses : 0));
	ck_assert_uint_eq(fetch->latency, is_slow ? 150 : 12);
	ck_assert_uint_eq(fetch->physical_address,
			  is_narrowed ? 0 : 0x1234000 | (fetch->address & 0xfff));
	++*(is_slow ? &seen.slow_fetches : &seen.fast_fetches);
}

static int check_ibs(const struct hwpmu_sample *sample, void *user)
{
	bool is_slow = amd_is_in(amd_slow_work, sample->ip);
	HWPMU_OPTS(hwpmu_ibs_fetch, fetch);
	HWPMU_OPTS(hwpmu_ibs_op, op);

	(void)user;
	seen.in_kernel += (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_KERNEL;
	if (!is_slow && !amd_is_in(amd_fast_work, sample->ip))
		return 0;
	if (hwpmu_ibs_op_decode(sample, &op, &err) == 1) {
		ck_assert_uint_eq(op.ip, sample->ip);
		(is_slow ? check_slow_op : check_fast_op)(&op);
		return 0;
	}
	ck_assert_int_eq(hwpmu_ibs_fetch_decode(sample, &fetch, &err), 1);
	ck_assert_uint_eq(fetch.address, sample->ip);
	check_fetch(&fetch, is_slow);
	return 0;
}

static void sample_both_units(void)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = PERIOD, .units = HWPMU_IBS_OP | HWPMU_IBS_FETCH);

	script_work();
	ASSERT_OK(hwpmu_open_ibs(NULL, &opts, &stream, &err));
	ck_assert_int_eq(!!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED),
			 is_narrowed);
	ck_assert_int_eq(hwpmu_stream_describe(stream)->attach == HWPMU_ATTACH_PER_CPU,
			 !stock_kernel_since(6, 2));
	run_work(check_ibs, NULL);
	ck_assert(seen.slow_ops >= LEAST_SAMPLES && seen.fast_ops >= LEAST_SAMPLES);
	ck_assert(seen.slow_fetches >= LEAST_SAMPLES && seen.fast_fetches >= LEAST_SAMPLES);
	ck_assert(!is_narrowed || !seen.in_kernel);
}

STOCK_TEST_EACH(ops_and_fetches_have_the_scripted_values, STOCK_USERS)
{
	become(_i, "sysctl");
	sample_both_units();
}

STOCK_TEST_EACH(the_capability_in_the_remedy_is_enough, 2)
{
	become(STOCK_USERS - 1 - _i, "CAP_");
	sample_both_units();
}

STOCK_TEST_EACH(an_event_string_has_the_rights_and_remedies_of_ibs, 3)
{
	static const char *const events[] = { "ibs_op//", "ibs_fetch//", "cycles:pp" };
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = events[_i], .period = PERIOD,
		   .fields = HWPMU_FIELD_RAW);

	stock_become_user(2);
	is_narrowed = amd_ibs_paranoid() == 2;
	if (!is_narrowed) {
		ASSERT_FAILS(hwpmu_open_sampler(NULL, &opts, &stream, &err), HWPMU_REASON_PARANOID,
			     "is 2");
		stock_apply_remedy(err.remedy, "sysctl");
	}
	script_work();
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	run_work(check_ibs, NULL);
	ck_assert_uint_ge(_i == 1 ? seen.slow_fetches : seen.slow_ops, LEAST_SAMPLES);
}

/* Where an option is refused, its remedy is to leave it out. */
STOCK_TEST_EACH(a_filter_keeps_the_slow_loads_or_is_refused, 2)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = PERIOD, .load_latency = _i ? 256 : 0,
		   .options = _i ? 0 : HWPMU_IBS_L3_MISS_ONLY);
	bool has_filter = _i ? stock_is("zen5") && stock_kernel_since(6, 15) : !stock_is("zen3");

	script_work();
	if (!has_filter) {
		ck_assert_int_eq(hwpmu_open_ibs(NULL, &opts, &stream, &err), -EOPNOTSUPP);
		ck_assert_uint_eq(err.reason, stock_is("zen5") ? HWPMU_REASON_OLD_KERNEL
							       : HWPMU_REASON_UNSUPPORTED);
		opts.load_latency = opts.options = 0;
	}
	ASSERT_OK(hwpmu_open_ibs(NULL, &opts, &stream, &err));
	run_work(check_ibs, NULL);
	ck_assert_uint_ge(seen.slow_ops, LEAST_SAMPLES);
	ck_assert_int_eq(seen.fast_ops == 0, has_filter);
}

static const struct place {
	const char *script;
	uint32_t level, missed, locality, tlb, latency;
} places[] = {
	{ "level=1", HWPMU_LEVEL_L1, 0, HWPMU_LOCALITY_LOCAL, HWPMU_TLB_L1_HIT, 0 },
	{ "level=2 latency=14 ibs_tlb=1", HWPMU_LEVEL_L2, HWPMU_LEVEL_L1, HWPMU_LOCALITY_LOCAL,
	  HWPMU_TLB_L2_HIT, 14 },
	{ "level=3 latency=50", HWPMU_LEVEL_L3, HWPMU_LEVEL_L2, HWPMU_LOCALITY_LOCAL,
	  HWPMU_TLB_L1_HIT, 50 },
	{ "level=4 latency=300 ibs_tlb=2", HWPMU_LEVEL_DRAM, HWPMU_LEVEL_L3, HWPMU_LOCALITY_LOCAL,
	  HWPMU_TLB_MISS, 300 },
	{ "level=4 latency=500 ibs_remote=1", HWPMU_LEVEL_DRAM, HWPMU_LEVEL_L3,
	  HWPMU_LOCALITY_REMOTE, HWPMU_TLB_L1_HIT, 500 },
};

static void check_access(const struct hwpmu_sample *sample, const struct place *place)
{
	bool is_untold = place->level == HWPMU_LEVEL_L3 && stock_is("zen3");
	HWPMU_OPTS(hwpmu_memory_access, access);

	ck_assert_int_eq(hwpmu_memory_decode(sample, &access, &err), 1);
	ck_assert_uint_eq(access.flags & (HWPMU_MEMORY_LOAD | HWPMU_MEMORY_STORE),
			  HWPMU_MEMORY_LOAD);
	ck_assert_uint_eq(access.address, (uintptr_t)hot);
	ck_assert_uint_eq(access.level, is_untold ? HWPMU_LEVEL_OTHER_CACHE : place->level);
	ck_assert_uint_eq(access.missed, place->missed);
	ck_assert_uint_eq(access.locality, place->locality);
	ck_assert_uint_eq(access.tlb, place->tlb);
	ck_assert_uint_eq(access.latency, place->latency);
}

/* Once from the registers, and once from the kernel's own reading of them. */
static int check_both_views(const struct hwpmu_sample *sample, void *place)
{
	struct hwpmu_sample without_registers = *sample;

	if (!amd_is_in(amd_slow_work, sample->ip))
		return 0;
	ck_assert(sample->fields & HWPMU_FIELD_RAW);
	without_registers.fields &= ~(uint64_t)HWPMU_FIELD_RAW;
	check_access(sample, place);
	check_access(&without_registers, place);
	seen.slow_ops++;
	return 0;
}

STOCK_TEST_EACH(the_memory_view_has_each_place, 2)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .period = PERIOD);

	become(_i ? STOCK_USERS - 2 : 0, "sysctl");
	for (size_t i = 0; i < LENGTH(places); i++) {
		stock_model("reset");
		amd_script(amd_slow_work, "data=%p %s", (void *)hot, places[i].script);
		seen.slow_ops = 0;
		ASSERT_OK(hwpmu_open_memory(NULL, &opts, &stream, &err));
		run_work(check_both_views, (void *)&places[i]);
		ck_assert_uint_ge(seen.slow_ops, LEAST_SAMPLES);
	}
}

static const struct hwpmu_data_row *row_of(const struct hwpmu_profile_table *table,
					   const char *object)
{
	const struct hwpmu_data_row *row;

	for (size_t i = 0; (row = hwpmu_profile_table_data(table, i)); i++)
		if (strcmp(row->object, object) == 0)
			break;
	ck_assert_msg(row, "no row for %s", object);
	return row;
}

STOCK_TEST_EACH(a_data_profile_blames_the_object_that_misses, STOCK_USERS)
{
	HWPMU_OPTS(hwpmu_object, missing, .name = "cold", .address = (uintptr_t)cold,
		   .length = sizeof(cold));
	HWPMU_OPTS(hwpmu_object, hitting, .name = "hot", .address = (uintptr_t)hot,
		   .length = sizeof(hot));
	HWPMU_OPTS(hwpmu_profile_table_opts, by_object, .kind = HWPMU_TABLE_OBJECTS);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT);
	const struct hwpmu_data_row *row;
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	become(_i, "sysctl");
	script_work();
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &opts.objects, &err));
	ASSERT_OK(hwpmu_objects_add(opts.objects, &missing, &err));
	ASSERT_OK(hwpmu_objects_add(opts.objects, &hitting, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	amd_slow_work();
	amd_fast_work();
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_table_open(profile, &by_object, &table, &err));
	row = row_of(table, "cold");
	ck_assert_str_eq(row->code.symbol, "amd_slow_work");
	ck_assert(row->samples && row->loads == row->samples && row->ram == row->samples);
	ck_assert(row->tlb_misses == row->samples && row->latency_total == 300.0 * row->samples);
	row = row_of(table, "hot");
	ck_assert_str_eq(row->code.symbol, "amd_fast_work");
	ck_assert(row->samples && row->stores == row->samples && row->l1 == row->samples);
	ck_assert(row->tlb_samples == row->samples && !row->tlb_misses && !row->latency_samples);
	hwpmu_profile_table_close(table);
	hwpmu_profile_close(profile);
	hwpmu_objects_close(opts.objects);
}
