/* Vendors' names. The expected codes are those of Intel's and AMD's manuals. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "core/context.h"
#include "machine.h"
#include "support/faults.h"
#include "support/machines.h"

static struct hwpmu_error err;
static struct hwp_events events;

static void need_x86_tables(void)
{
#ifndef __x86_64__
	test_skip(SKIP_ARCHITECTURE, "libpfm4 has Intel's and AMD's tables only on x86");
#endif
	if (!HWP_HAVE_LIBPFM)
		test_skip(SKIP_TOOL, "this build is without libpfm4");
}

/* Each test is a process of its own, so libpfm4 starts anew. */
static void force(const char *table)
{
	need_x86_tables();
	setenv("LIBPFM_FORCE_PMU", table, 1);
}

static int refuse(const char *root, const char *text)
{
	int rc = hwp_events_parse(context_of(root), text, &events, &err);

	HWP_ARRAY_FREE(&events);
	return rc;
}

static const struct {
	const char *table, *text;
	uint64_t config, config1;
} known[] = {
	{ "spr", "mem_load_retired.l3_miss", 0x20d1 },
	{ "spr", " MEM_LOAD_RETIRED.L3_Miss:upp ", 0x20d1 },
	{ "spr", "MEM_LOAD_RETIRED:L3_MISS:u", 0x20d1 },
	{ "spr", "cpu/mem_load_retired.l3_miss,edge/", 0x420d1 },
	{ "spr", "mem_load_retired.l3_miss/umask=4,period=9/", 0x04d1 },
	{ "spr", "mem_trans_retired.load_latency/ldlat=64/", 0x01cd, 64 },
	{ "spr", "ocr.demand_data_rd.l3_miss", 0x012a, 0x3fbfc00001 },
	{ "spr", "topdown.backend_bound_slots", 0x02a4 },
	{ "skl", "cycle_activity.stalls_l3_miss", 0x060006a3 },
	{ "amd64_fam19h_zen4", "retired_branch_instructions_mispredicted", 0xc3 },
	{ "amd64_fam19h_zen3", "op_cache_hit_miss.oc_miss", 0x20000048f },
};

TEST_EACH(names_get_the_codes_of_the_manuals, LENGTH(known))
{
	const struct hwp_events *list;

	force(known[_i].table);
	list = parse(server_tree(), known[_i].text);
	ck_assert_uint_eq(list->count, 1);
	ck_assert_str_eq(list->items->pmu, "cpu");
	ck_assert_uint_eq(list->items->attr.type, 4);
	ck_assert_uint_eq(list->items->attr.config, known[_i].config);
	ck_assert_uint_eq(list->items->attr.config1, known[_i].config1);
	ck_assert_uint_eq(list->items->attr.exclude_kernel, strstr(known[_i].text, ":u") != NULL);
}

static const struct {
	const char *text;
	uint32_t reason;
	const char *message, *remedy;
} refusals[] = {
	{ "mem_load_retired.l3_mis", HWPMU_REASON_NOT_FOUND, "no event", "retired.l3_miss" },
	{ "cpu/mem_load_retired.l3_mis/", HWPMU_REASON_NOT_FOUND, "PMU cpu", "retired.l3_miss" },
	{ "power/mem_load_retired.l3_miss/", HWPMU_REASON_NOT_FOUND, "PMU power", "power/events" },
	/* libpfm4 would take these, with a default variant or with a modifier that gets lost. */
	{ "br_inst_retired", HWPMU_REASON_NOT_FOUND, "no event", "br_inst_retired." },
	{ "br_inst_retired:I", HWPMU_REASON_NOT_FOUND, "no event", "br_inst_retired." },
	{ "inst_retired.any_p.u", HWPMU_REASON_NOT_FOUND, "no event", "inst_retired.any_p" },
	{ "inst_retired.any_p:z", HWPMU_REASON_BAD_INPUT, "not a modifier", "are u, k" },
	{ "inst_retired.any_p/mem-loads/", HWPMU_REASON_NOT_FOUND, "mem-loads", "" },
	{ "spr::INST_RETIRED:ANY", HWPMU_REASON_BAD_INPUT, "'::'", "write INST_RETIRED:ANY" },
	{ "sched:sched_swich", HWPMU_REASON_NOT_FOUND, "no tracepoint", "sched_switch" },
};

TEST_EACH(a_wrong_name_gets_its_cause, LENGTH(refusals))
{
	force("spr");
	ASSERT_FAILS(refuse(server_tree(), refusals[_i].text), refusals[_i].reason,
		     refusals[_i].message);
	ASSERT_CONTAINS(err.remedy, refusals[_i].remedy);
}

TEST(architectural_events_count_on_both_kinds_of_core)
{
	const struct hwp_events *list;

	force("ix86arch");
	list = parse(hybrid_tree(), "mispredicted_branch_retired");
	ck_assert_uint_eq(list->count, 2);
	ck_assert(list->items[0].attr.type == 10 && list->items[1].attr.type == 4);
	ck_assert(list->items[0].attr.config == 0xc5 && list->items[1].attr.config == 0xc5);
}

TEST(one_models_table_does_not_reach_the_other_kind_of_core)
{
	const struct hwp_events *list;

	force("spr");
	list = parse(hybrid_tree(), "mem_load_retired.l3_miss");
	ck_assert_uint_eq(list->count, 1);
	ck_assert_str_eq(list->items->pmu, "cpu_core");
	ASSERT_FAILS(refuse(hybrid_tree(), "cpu_atom/mem_load_retired.l3_miss/"),
		     HWPMU_REASON_NOT_FOUND, "PMU cpu_atom has no event");
}

TEST(an_unknown_cpu_gets_a_remedy)
{
	need_x86_tables();
	/* This hides every table that has a vowel in its name, or one of these letters. */
	setenv("LIBPFM_DISABLED_PMUS", "a,e,i,o,u,s,w,l,n,m", 1);
	ASSERT_FAILS(hwp_events_parse(NULL, "mem_load_retired.l3_miss", &events, &err),
		     HWPMU_REASON_NOT_FOUND, "libpfm4 does not know the CPU");
	ASSERT_CONTAINS(err.remedy, "newer than the CPU");
	ASSERT_FAILS(hwp_events_parse(NULL, "page_fault", &events, &err), HWPMU_REASON_NOT_FOUND,
		     "no event");
	ASSERT_CONTAINS(err.remedy, "page-faults");
}

TEST(a_forced_table_that_does_not_exist_is_named_as_the_cause)
{
	force("pentium9");
	ASSERT_FAILS(refuse(server_tree(), "inst_retired.any"), HWPMU_REASON_NOT_FOUND,
		     "LIBPFM_FORCE_PMU names no CPU");
}

static bool is_loaded(void)
{
	return dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

TEST(another_machine_does_not_get_this_cpus_codes)
{
	ASSERT_FAILS(refuse(machine_power("pSeries"), "retired_instructions"),
		     HWPMU_REASON_NOT_FOUND, "shows another");
	ASSERT_CONTAINS(err.remedy, "LIBPFM_FORCE_PMU");
	ck_assert(!is_loaded());
}

TEST(only_a_name_that_the_kernel_lacks_loads_libpfm)
{
	force("spr");
	parse(server_tree(),
	      "cycles,faults,r1c4,mem-loads,cpu/event=1/,sched:sched_switch,sched:*");
	ck_assert(!is_loaded());
	parse(server_tree(), "inst_retired.any");
	ck_assert(is_loaded());
	ck_assert_ptr_null(dlerror());
}

TEST(the_host_may_end_its_own_use_of_libpfm)
{
	void (*terminate)(void);
	void *found;

	force("spr");
	parse(server_tree(), "inst_retired.any");
	found = dlsym(dlopen("libpfm.so.4", RTLD_LAZY), "pfm_terminate");
	memcpy(&terminate, &found, sizeof(found));
	terminate();
	ck_assert_uint_eq(parse(server_tree(), "l2_lines_in.all")->items->attr.config, 0x1f25);
}

static int count_l3_miss(const struct hwpmu_named_event *event, void *count)
{
	if (strcmp(event->name, "mem_load_retired.l3_miss") == 0) {
		ck_assert_str_eq(event->terms, "config=0x20d1");
		ck_assert_str_eq(event->pmu, "cpu");
		++*(int *)count;
	}
	return 0;
}

static int resolve(void *ctx, struct hwpmu_error *failure)
{
	struct hwp_events list = { 0 };
	int rc = hwp_events_parse(ctx, "mem_load_retired.l3_miss/edge/,cpu/inst_retired.any/",
				  &list, failure);

	ck_assert(rc < 0 || (list.count == 2 && list.items[0].attr.config == 0x420d1 &&
			     list.items[1].attr.config == 0xc0));
	HWP_ARRAY_FREE(&list);
	return rc;
}

static void *resolve_and_search(void *ctx)
{
	struct hwp_events list = { 0 };
	int count = 0;

	ck_assert_int_eq(resolve(ctx, NULL), 0);
	ck_assert_int_eq(hwp_events_parse(ctx, "cpu/inst_retired.anu/", &list, NULL), -ENOENT);
	ck_assert_int_gt(hwpmu_event_search(ctx, "L3-miss retired", count_l3_miss, &count, NULL),
			 0);
	ck_assert_int_eq(count, 1);
	return NULL;
}

TEST(threads_may_be_the_first_together)
{
	struct hwpmu_context *ctx = context_of(server_tree());
	pthread_t threads[6];

	force("spr");
	pmu_write(hwp_context_root(ctx), "power/events/comma.scale", "1\n");
	for (size_t i = 0; i < LENGTH(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, resolve_and_search, ctx), 0);
	for (size_t i = 0; i < LENGTH(threads); i++)
		pthread_join(threads[i], NULL);
	test_on_small_stack(resolve_and_search, ctx);
}

static void *refuse_on_this_cpu(void *ctx)
{
	ck_assert_int_eq(hwp_events_parse(ctx, "cpu/no.such/", &events, NULL), -ENOENT);
	ck_assert_int_eq(hwp_events_parse(ctx, "no.such", &events, NULL), -ENOENT);
	return NULL;
}

/* Without a forced table, libpfm4 also reads sysfs and tracefs. */
TEST(detecting_the_cpu_fits_a_small_stack)
{
	const char *root = server_tree();

	unlink(test_format("%s/proc/cpuinfo", root));
	tree_link(root, "proc/cpuinfo", "/proc/cpuinfo");
	test_on_small_stack(refuse_on_this_cpu, context_of(root));
	ck_assert(is_loaded() || !HWP_HAVE_LIBPFM);
}

TEST(resolving_survives_faults)
{
	struct hwpmu_context *ctx = context_of(server_tree());

	force("spr");
	ck_assert_int_eq(resolve(ctx, &err), 0);
	inject_faults(resolve, ctx);
}
