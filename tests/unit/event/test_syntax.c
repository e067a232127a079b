#include "machine.h"

#include <linux/perf_event.h>

#include "os/perf.h"
#include "support/fake_sys.h"
#include "support/faults.h"

/* The numbers are those of the kernel's headers, and of the bit ranges in machine.c. */
#define NO_GUEST " exclude_guest=1"

static const struct {
	const char *text, *attribute;
} encodings[] = {
	{ "cycles", "type=0" NO_GUEST },
	{ "branch-misses", "type=0 config=5" NO_GUEST },
	{ "cs", "type=1 config=3" },
	{ "dTLB-store-misses", "type=3 config=0x10103" NO_GUEST },
	{ "l1d-miss-speculative-read", "type=3 config=0x10200" NO_GUEST },
	{ "branch-load-misses", "type=3 config=0x10005" NO_GUEST },
	{ "r1c4", "type=4 config=0x1c4" NO_GUEST },
	{ "cpu/r0x1c4/", "type=4 config=0x1c4" NO_GUEST },
	{ "cpu/event=0x1c2,umask=3,edge/", "type=4 config=0x1000403c2" NO_GUEST },
	{ "cpu/event=010/", "type=4 config=0xa" NO_GUEST },
	{ "cpu/wide=0xffffffffffffffff,newest=15/",
	  "type=4 config2=0xffffffffffffffff config3=0xf0" NO_GUEST },
	{ "cpu/config=1,config1=2,config2=3,config3=4/",
	  "type=4 config=1 config1=2 config2=3 config3=4" NO_GUEST },
	{ "mem-loads", "type=4 config=0x1cd config1=3" NO_GUEST },
	{ "cpu/event=mem-loads/", "type=4 config=0x1cd config1=3" NO_GUEST },
	{ "cpu/ldlat=4,mem-loads/", "type=4 config=0x1cd config1=4" NO_GUEST },
	{ "mem-loads/ldlat=4/pp", "type=4 config=0x1cd config1=4 precise_ip=2" NO_GUEST },
	{ "cpu/instructions/", "type=4 config=0xc0" NO_GUEST },
	{ "cpu/cache-misses/", "type=0 config=3" NO_GUEST },
	{ "software/faults/", "type=1 config=2" },
	{ "hv/hpm_pcyc,core=2/", "type=21 config=0x9800020000" },
	{ "cycles/period=7/u", "type=0 sample_period=7 exclude_kernel=1 exclude_hv=1" NO_GUEST },
	{ "cycles/freq=9/", "type=0 sample_period=9 freq=1" NO_GUEST },
	{ "cycles:kh", "type=0 exclude_user=1" NO_GUEST },
	{ "cycles:GIDe", "type=0 pinned=1 exclusive=1 exclude_idle=1 exclude_host=1" },
	{ "{cycles:u}:k", "type=0 exclude_hv=1" NO_GUEST },
	{ "mem:0x1000", "type=5 config1=0x1000 config2=4 bp_type=3" },
	{ "mem:0x1000:k", "type=5 config1=0x1000 config2=4 bp_type=3 exclude_user=1 exclude_hv=1" },
	{ "mem:4096/8:w:uk", "type=5 config1=0x1000 config2=8 bp_type=2 exclude_hv=1" },
	{ "mem:0x10/2:r/period=5/", "type=5 config1=0x10 config2=2 bp_type=1 sample_period=5" },
	{ "sched:sched_switch", "type=2 config=0x13c" },
	{ "sched:sched_switch:uk", "type=2 config=0x13c exclude_hv=1" },
	/* As people type and save it. */
	{ "\xef\xbb\xbf PAGE-FAULTS : UK \r\n", "type=1 config=2 exclude_hv=1" },
	{ " CPU / Event = 0X3C , UMASK = 1 , / : uk", "type=4 config=0x13c exclude_hv=1" NO_GUEST },
	{ "\xc2\xa0MEM-LOADS\xc2\xa0", "type=4 config=0x1cd config1=3" NO_GUEST },
	{ "MEM : 0X1000 / 8 : W", "type=5 config1=0x1000 config2=8 bp_type=2" },
	{ "Sched : SCHED_SWITCH", "type=2 config=0x13c" },
	{ "{ R1C4 } : uk\n", "type=4 config=0x1c4 exclude_hv=1" NO_GUEST },
};

TEST(encodes_each_form)
{
	const char *root = server_tree();

	for (size_t i = 0; i < LENGTH(encodings); i++) {
		const struct hwp_events *events = parse(root, encodings[i].text);
		struct hwp_text text = { 0 };

		ck_assert_uint_eq(events->count, 1);
		hwp_attr_print(&events->items->attr, &text);
		ck_assert_msg(strcmp(text.data, encodings[i].attribute) == 0, "%s gave %s",
			      encodings[i].text, text.data);
		hwp_text_free(&text);
	}
}

static const struct {
	const char *text;
	uint32_t reason;
	const char *message, *remedy;
} refusals[] = {
	{ " \n", HWPMU_REASON_BAD_INPUT, "no event", "" },
	{ "cycles,", HWPMU_REASON_BAD_INPUT, "missing at the end", "" },
	{ "cycles,,cs", HWPMU_REASON_BAD_INPUT, "missing before ',cs'", "" },
	{ "{}", HWPMU_REASON_BAD_INPUT, "missing before '}'", "" },
	{ "{cycles", HWPMU_REASON_BAD_INPUT, "closing '}'", "" },
	{ "cycles}", HWPMU_REASON_BAD_INPUT, "comma before '}'", "" },
	{ "{cs,{cycles}}", HWPMU_REASON_BAD_INPUT, "another group", "" },
	{ "cpu/event=1", HWPMU_REASON_BAD_INPUT, "closing '/'", "" },
	{ "/event=1/", HWPMU_REASON_BAD_INPUT, "names no event", "" },
	{ "cylces", HWPMU_REASON_NOT_FOUND, "no event 'cylces'", "cycles" },
	{ "energy-pk", HWPMU_REASON_NOT_FOUND, "energy-pk", "energy-pkg" },
	{ "energy-pkg.unit", HWPMU_REASON_NOT_FOUND, "energy-pkg.unit", "" },
	{ "powr/event=1/", HWPMU_REASON_NOT_FOUND, "no PMU or event 'powr'", "power" },
	{ "../event=1/", HWPMU_REASON_NOT_FOUND, "'..'", "" },
	{ "cpu/mem-load/", HWPMU_REASON_NOT_FOUND, "'mem-load'", "mem-loads" },
	{ "cpu/umsk=1/", HWPMU_REASON_NOT_FOUND, "no field 'umsk'", "umask" },
	{ "cpu/umask=256/", HWPMU_REASON_BAD_INPUT, "'umask' of the PMU cpu, which takes 0 to 0xff",
	  "" },
	{ "cpu/event=0x1000/", HWPMU_REASON_BAD_INPUT, "0 to 0xfff", "" },
	{ "cpu/umask=-1/", HWPMU_REASON_BAD_INPUT, "'-1' of 'umask'", "0x" },
	{ "cpu/wide=0x10000000000000000/", HWPMU_REASON_BAD_INPUT, "64 bits", "" },
	{ "cpu/umask=1,UMASK=2/", HWPMU_REASON_BAD_INPUT, "twice", "" },
	{ "cpu/mem-loads,instructions/", HWPMU_REASON_BAD_INPUT, "both events", "" },
	{ "cpu/future=1/", HWPMU_REASON_BAD_DATA, "config4:0-7", "" },
	{ "cpu/broken/", HWPMU_REASON_NOT_FOUND, "sysfs defines broken", "" },
	{ "power/comma/", HWPMU_REASON_BAD_DATA, "'2,5'", "" },
	{ "power/cycles/", HWPMU_REASON_NOT_FOUND, "no event or field 'cycles'", "" },
	{ "hv/HPM_PCYC/", HWPMU_REASON_BAD_INPUT, "parameter 'core'", "core=NUMBER" },
	{ "clockticks", HWPMU_REASON_BAD_INPUT, "both power and uncore_imc_0",
	  "power/clockticks/" },
	{ "iTLB-stores", HWPMU_REASON_NOT_FOUND, "iTLB-stores", "" },
	{ "cycles/umask=1/", HWPMU_REASON_BAD_INPUT, "no term 'umask'", "" },
	{ "cycles/period=1,freq=2/", HWPMU_REASON_BAD_INPUT, "not both", "" },
	{ "cycles:x", HWPMU_REASON_BAD_INPUT, "'x' is not a modifier", "" },
	{ "cycles:pppp", HWPMU_REASON_BAD_INPUT, "three times", "" },
	{ "CYCLES:PP", HWPMU_REASON_BAD_INPUT, "can't be repeated", "" },
	{ "mem:", HWPMU_REASON_BAD_INPUT, "address", "mem:ADDRESS" },
	{ "mem:0x10/0", HWPMU_REASON_BAD_INPUT, "length", "" },
	{ "mem:0x10:rx", HWPMU_REASON_BAD_INPUT, "access", "" },
	{ "sched:sched_swich", HWPMU_REASON_NOT_FOUND, "tracepoint 'sched_swich'", "sched_switch" },
};

TEST(names_what_is_wrong)
{
	struct hwpmu_context *ctx = context_of(server_tree());

	for (size_t i = 0; i < LENGTH(refusals); i++) {
		struct hwp_events events = { 0 };
		struct hwpmu_error err;

		ASSERT_FAILS(hwp_events_parse(ctx, refusals[i].text, &events, &err),
			     refusals[i].reason, refusals[i].message);
		ASSERT_CONTAINS(err.remedy, refusals[i].remedy);
		HWP_ARRAY_FREE(&events);
	}
}

static const char *repeat(const char *piece, size_t times)
{
	static char text[2 * HWP_MAX_EVENT_TEXT];
	char *end = text;

	while (times--)
		end = stpcpy(end, piece);
	return text;
}

TEST(has_limits)
{
	struct hwpmu_context *ctx = context_of(server_tree());
	struct hwp_events events = { 0 };
	struct hwpmu_error err;

	ASSERT_FAILS(hwp_events_parse(ctx, repeat("x", 256), &events, &err), HWPMU_REASON_LIMIT,
		     "255 bytes");
	ASSERT_FAILS(hwp_events_parse(ctx, repeat("cs,", 30000), &events, &err), HWPMU_REASON_LIMIT,
		     "65536 bytes");
	ASSERT_FAILS(hwp_events_parse(ctx, repeat("cs,", 4097), &events, &err), HWPMU_REASON_LIMIT,
		     "4096 events");
	HWP_ARRAY_FREE(&events);
}

TEST(carries_what_sysfs_says)
{
	const struct hwp_event *event =
		parse(server_tree(),
		      "energy-pkg, level, hv/HPM_PCYC,core=0,name='a,b/c'/, task-clock")
			->items;

	ck_assert_double_eq(event[0].scale, 0x1p-32);
	ck_assert_str_eq(event[0].unit, "Joules");
	ck_assert(event[0].is_shared && !event[0].is_level && !event[0].simulated);
	ck_assert_uint_eq(event[0].cpus.words[0], 1 | 1 << 10);
	ck_assert(event[1].is_level);
	ck_assert_str_eq(event[1].name, "level");
	ck_assert(event[2].simulated);
	ck_assert_str_eq(event[2].name, "a,b/c");
	ck_assert_str_eq(event[3].unit, "ns");
	ck_assert_uint_eq(event[3].item, 3);
}

TEST(a_hypervisors_pmu_is_shared_without_a_cpumask)
{
	const char *root = tree_new(4);
	const struct hwp_event *event;

	pmu_write(root, "hv_24x7/type", "7");
	event = parse(root, "hv_24x7/config=1/")->items;
	ck_assert(event->is_shared);
	ck_assert_uint_eq(hwp_cpuset_count(&event->cpus), 1);
}

TEST(a_prefix_covers_every_numbered_instance)
{
	static const char *const texts[] = { "uncore_imc/reads/", "IMC/event=4/", "reads",
					     "uncore_imc_[0-9]*/reads/" };
	const char *root = server_tree();

	for (size_t i = 0; i < LENGTH(texts); i++) {
		const struct hwp_events *events = parse(root, texts[i]);

		ck_assert_uint_eq(events->count, 3);
		ck_assert_str_eq(events->items[1].pmu, "uncore_imc_2");
		ck_assert_uint_eq(events->items[2].attr.type, 40);
		ck_assert_uint_eq(events->items[2].attr.config, 4);
		ck_assert_uint_eq(events->items[2].item, 0);
	}
}

TEST(one_name_is_an_event_on_each_core_pmu)
{
	const struct hwp_events *events =
		parse(hybrid_tree(), "instructions,r3c,cpu_atom/LLC-loads/");
	const struct hwp_event *event = events->items;

	ck_assert_uint_eq(events->count, 5);
	ck_assert_uint_eq(event[0].attr.config, UINT64_C(10) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	ck_assert_uint_eq(event[0].cpus.words[0], 0xff00);
	ck_assert_uint_eq(event[1].attr.config, UINT64_C(4) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	ck_assert_uint_eq(event[2].attr.type, 10);
	ck_assert_uint_eq(event[3].attr.type, 4);
	ck_assert_uint_eq(event[4].attr.type, PERF_TYPE_HW_CACHE);
	ck_assert_uint_eq(event[4].attr.config, UINT64_C(10) << 32 | PERF_COUNT_HW_CACHE_LL);
}

TEST(a_sampling_leader_reads_its_members)
{
	const struct hwp_event *event = parse(server_tree(), "{cycles,faults}:SD,cs:P")->items;

	ck_assert(event[0].reads_group && event[0].attr.pinned && !event[0].counts_only);
	ck_assert(event[1].joins_group && event[1].counts_only && !event[1].attr.pinned);
	ck_assert(!event[2].joins_group && event[2].precise_max);
}

TEST(a_group_over_instances_becomes_one_for_each_pmu)
{
	static const char *const expected[] = { "cpu_atom cycles 0", "cpu_atom branches 1",
						"cpu_core cycles 0", "cpu_core branches 1",
						"software faults 0" };
	const struct hwp_events *events = parse(hybrid_tree(), "{cycles,faults,branches}");

	ck_assert_uint_eq(events->count, LENGTH(expected));
	for (size_t i = 0; i < LENGTH(expected); i++) {
		const struct hwp_event *event = &events->items[i];

		ck_assert_str_eq(
			test_format("%s %s %d", event->pmu, event->name, event->joins_group),
			expected[i]);
	}
}

static int open_only_cpu(const char *path, int flags, mode_t mode)
{
	ASSERT_CONTAINS(path, "/devices/cpu/");
	return real_sys.open(path, flags, mode);
}

TEST(reads_no_unrelated_pmu)
{
	const char *root = server_tree();
	long before = system_fault.calls;

	parse(root, "task-clock,page-faults:u,mem:0x10");
	ck_assert_int_eq(system_fault.calls, before);
	fake_sys.open = open_only_cpu;
	ck_assert_uint_eq(parse(root, "cycles,cpu/mem-loads/")->count, 2);
}

TEST(default_names_parse_back)
{
	static const char *const names[] = { "cycles",		"ref-cycles",	   "page-faults",
					     "LLC-load-misses", "node-prefetches", "r1c4",
					     "mem:0x10" };
	const char *root = server_tree();
	char name[64];

	for (size_t i = 0; i < LENGTH(names); i++) {
		hwp_event_default_name(&parse(root, names[i])->items->attr, name, sizeof(name));
		ck_assert_str_eq(name, names[i]);
	}
	hwp_event_default_name(&parse(hybrid_tree(), "branches")->items->attr, name, sizeof(name));
	ck_assert_str_eq(name, "branches");
}

static int parse_all_kinds(void *ctx, struct hwpmu_error *err)
{
	struct hwp_events events = { 0 };
	int rc = hwp_events_parse(ctx,
				  "{cycles,CPU/MEM-LOADS/}:u,imc/reads/,power/energy-pkg/,"
				  "sched:sched_switch",
				  &events, err);

	if (rc == 0) {
		ck_assert_uint_eq(events.count, 7);
		ck_assert_uint_eq(events.items[1].attr.config, 0x1cd);
		ck_assert_double_eq(events.items[5].scale, 0x1p-32);
		ck_assert(events.items[5].is_shared);
	}
	HWP_ARRAY_FREE(&events);
	return rc;
}

TEST(parsing_survives_faults)
{
	inject_faults(parse_all_kinds, context_of(server_tree()));
}
