/*
 * Scripted loads arrive whole, from PEBS.
 * Machines: intel
 */
#include "intel_support.h"

/* By the model's numbers, from 1. */
static const uint32_t levels[] = { HWPMU_LEVEL_L1, HWPMU_LEVEL_L2, HWPMU_LEVEL_L3,
				   HWPMU_LEVEL_DRAM };
static const uint32_t latencies[] = { 4, 14, 70, 300 };

static struct hwpmu_error err;
static char buffer[4096];

struct seen {
	size_t script_of_cpu[2];
	int loads[2], stores;
};

static void script_loads(struct seen *seen, size_t first)
{
	for (size_t cpu = 0; cpu < 2; cpu++) {
		size_t script = seen->script_of_cpu[cpu] = (first + cpu) % LENGTH(levels);

		stock_model("cpu=%zu data=%p data_size=%zu level=%zu latency=%u", cpu, buffer,
			    sizeof(buffer), script + 1, latencies[script]);
	}
}

static int check_access(const struct hwpmu_sample *sample, void *user)
{
	HWPMU_OPTS(hwpmu_memory_access, access);
	struct seen *seen = user;
	size_t script = seen->script_of_cpu[sample->cpu];

	ck_assert_int_eq(hwpmu_memory_decode(sample, &access, &err), 1);
	ck_assert_str_eq(sample->origin->pmu, core_pmu_of((int)sample->cpu));
	if (sample->ip >> 63 == 0)
		ck_assert_uint_lt(access.address - (uintptr_t)buffer, sizeof(buffer));
	if (strstr(sample->origin->name, "stores")) {
		seen->stores++;
		ck_assert_uint_eq(access.flags, HWPMU_MEMORY_STORE);
		return 0;
	}
	ck_assert_uint_eq(access.flags, HWPMU_MEMORY_LOAD);
	ck_assert_uint_eq(access.level, levels[script]);
	ck_assert_uint_eq(access.latency, latencies[script]);
	seen->loads[sample->cpu]++;
	return 0;
}

STOCK_TEST_EACH(accesses_decode_as_scripted, STOCK_USERS)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .fields = HWPMU_FIELD_CPU);
	int paranoid = stock_become(_i);
	struct hwpmu_stream *stream;
	struct seen seen = { 0 };

	script_loads(&seen, (size_t)_i);
	OPEN_AT_LEVEL(paranoid, hwpmu_open_memory(NULL, &opts, &stream, &err));
	sample_work(stream, 2, check_access, &seen);
	ck_assert(seen.loads[0] && seen.loads[1] && seen.stores);
}

STOCK_TEST(the_latency_filter_reaches_the_hardware)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .min_latency = 64,
		   .fields = HWPMU_FIELD_CPU | HWPMU_FIELD_WEIGHT_STRUCT);
	struct hwpmu_stream *stream;
	struct seen seen = { 0 };

	script_loads(&seen, 2);
	ASSERT_OK(hwpmu_open_memory(NULL, &opts, &stream, &err));
	sample_work(stream, 2, check_access, &seen);
	ck_assert(seen.loads[0] && seen.loads[1] && !seen.stores);
	ck_assert_uint_eq(stock_model_value("pebs_threshold"), 64);
}

STOCK_TEST_IF(loads_without_their_leader_get_a_remedy_that_works, 1, !stock_is("icelake"))
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "mem-loads:pp",
		   .fields = HWPMU_FIELD_DATA_SRC);
	struct hwpmu_stream *stream;

	ASSERT_FAILS(hwpmu_open_sampler(NULL, &opts, &stream, &err), HWPMU_REASON_UNSUPPORTED,
		     "mem-loads-aux");
	ASSERT_CONTAINS(err.remedy, "hwpmu_open_memory()");
	ASSERT_OK(hwpmu_open_memory(NULL, NULL, &stream, &err));
	hwpmu_stream_close(stream);
}

STOCK_TEST_EACH(a_data_profile_names_the_scripted_object, 2)
{
	HWPMU_OPTS(hwpmu_object, object, .address = (uintptr_t)buffer, .length = sizeof(buffer),
		   .name = "buffer");
	HWPMU_OPTS(hwpmu_profile_table_opts, objects, .kind = HWPMU_TABLE_OBJECTS);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT);
	const struct hwpmu_data_row *row;
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	if (_i)
		stock_become_user(2);
	stock_model("data=%p data_size=%zu level=4 latency=100", buffer, sizeof(buffer));
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &opts.objects, &err));
	ASSERT_OK(hwpmu_objects_add(opts.objects, &object, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	work_on(_i);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_table_open(profile, &objects, &table, &err));
	for (size_t i = 0; (row = hwpmu_profile_table_data(table, i)); i++)
		if (strcmp(row->object, "buffer") == 0)
			break;
	ck_assert_ptr_nonnull(row);
	ck_assert(row->loads && row->stores && row->loads + row->stores == row->samples);
	ck_assert(row->ram >= row->loads && !row->l1 && !row->l2 && !row->l3);
	ck_assert_double_eq(row->latency_p50, 100);
}
