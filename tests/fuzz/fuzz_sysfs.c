/* The text files of sysfs and procfs, each through the calls that read it. */
#include "core/context.h"
#include "fuzz.h"
#include "os/file.h"
#include "support/fake_ring.h"
#include "support/tree.h"
#include "symbol/resolve/kallsyms.h"

#define PMU(path) TREE_PMUS "/" path
#define LBR(name) "sys/kernel/hwpmu/lbr/" name

static int use_pmu(const struct hwpmu_pmu_info *pmu, void *unused)
{
	(void)unused;
	fuzz_touch_text(pmu->cpus);
	fuzz_touch_text(pmu->fields);
	fuzz_touch_text(pmu->caps);
	return 0;
}

static int use_event(const struct hwpmu_named_event *event, void *unused)
{
	(void)unused;
	fuzz_touch_text(event->terms);
	fuzz_touch_text(event->unit);
	return 0;
}

static void events(struct hwpmu_context *ctx)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "power/energy,edge/",
		   .target = { HWPMU_SCOPE_MACHINE });
	struct hwpmu_counters *counters;

	SUCCEEDS(hwpmu_pmu_iter(ctx, use_pmu, NULL, &fuzz_error));
	SUCCEEDS(hwpmu_event_iter(ctx, "power", use_event, NULL, &fuzz_error));
	SUCCEEDS(hwpmu_counters_open(ctx, &opts, &counters, &fuzz_error));
	hwpmu_counters_close(counters);
}

static void sampler(struct hwpmu_context *ctx)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .target = { HWPMU_SCOPE_PROCESS, 7 });
	struct hwpmu_stream *stream;

	if (SUCCEEDS(hwpmu_open_sampler(ctx, &opts, &stream, &fuzz_error))) {
		hwpmu_stream_on_record(stream, fuzz_use_record, NULL);
		SUCCEEDS(hwpmu_stream_drain(stream, 0, NULL, NULL, &fuzz_error));
	}
	hwpmu_stream_close(stream);
}

static void ibs(struct hwpmu_context *ctx)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .options = HWPMU_IBS_COUNT_OPS, .load_latency = 256,
		   .target = { HWPMU_SCOPE_PROCESS, 7 });
	struct hwpmu_stream *stream;

	SUCCEEDS(hwpmu_open_ibs(ctx, &opts, &stream, &fuzz_error));
	hwpmu_stream_close(stream);
}

static void lbr(struct hwpmu_context *ctx)
{
	HWPMU_OPTS(hwpmu_lbr_layout, layout);

	SUCCEEDS(hwpmu_lbr_stack(ctx, &layout, &fuzz_error));
}

static int refuse(const struct hwp_attr *attr, int pid, int cpu)
{
	(void)attr;
	(void)pid;
	(void)cpu;
	return -EACCES;
}

static int use_finding(const struct hwpmu_finding *finding, void *unused)
{
	(void)unused;
	fuzz_touch_text(finding->message);
	fuzz_touch_text(finding->remedy);
	return 0;
}

static void diagnosis(struct hwpmu_context *ctx)
{
	fake_rings.judge = refuse;
	SUCCEEDS(hwpmu_doctor(ctx, NULL, use_finding, NULL, &fuzz_error));
	fake_rings.judge = NULL;
}

static void kernel_names(struct hwpmu_context *ctx)
{
	struct hwp_functions functions = { 0 };
	struct hwp_kernel_marks marks = { 0 };
	struct hwp_build_id id = { 0 };
	struct hwp_path path;

	hwp_kallsyms_read(hwp_path(&path, ctx, "/proc/kallsyms"), &functions, &marks);
	hwp_functions_free(&functions);
	hwp_kernel_build_id(ctx, &id);
}

static const struct fuzz_tree_file files[] = {
	{ PMU("power/type"), "20\n", events },
	{ PMU("power/cpumask"), "0-1\n", events },
	{ PMU("power/caps/simulated"), "1\n", events },
	{ PMU("power/format/event"), "config:0-7,32-35\n", events },
	{ PMU("power/format/edge"), "config2:18\n", events },
	{ PMU("power/events/energy"), "event=0x102,edge=?\n", events },
	{ PMU("power/events/energy.scale"), "2.3283064365386962890625e-10\n", events },
	{ PMU("power/events/energy.unit"), "Joules\n", events },
	{ PMU("ibs_op/type"), "11\n", ibs },
	{ PMU("ibs_op/format/cnt_ctl"), "config:19\n", ibs },
	{ PMU("ibs_op/format/ldlat"), "config1:0-11\n", ibs },
	{ "sys/devices/system/cpu/online", "0-1\n", sampler },
	{ "proc/7/status", "Name:\tseed\nTgid:\t7\n", sampler },
	{ "proc/7/task/7/comm", "seed\n", sampler },
	{ "proc/7/maps",
	  "400000-401000 r-xp 00001000 fe:01 1234   /bin/a b (deleted)\n"
	  "7f0000-7f1000 rwxs 00000000 00:00 0 \n7fff00-7fffff r-xp 0 00:00 0 [vdso]\n",
	  sampler },
	{ "proc/sys/kernel/perf_event_mlock_kb", "516\n", sampler },
	{ "proc/sys/kernel/perf_event_max_sample_rate", "100000\n", sampler },
	{ "proc/sys/kernel/perf_event_paranoid", "-1\n", diagnosis },
	{ "proc/cpuinfo",
	  "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\n"
	  "model name\t: Seed\nstepping\t: 1\nflags\t\t: fpu ibs hypervisor amd_lbr_v2\n\n"
	  "cpu\t: POWER9\nplatform\t: pSeries\nCPU implementer\t: 0x41\n",
	  diagnosis },
	{ "proc/cmdline", "ro amd_iommu=off rdt=!cmt\n", diagnosis },
	{ "proc/self/status", "Seccomp:\t2\nCapEff:\t0000000000000000\n", diagnosis },
	{ "proc/self/uid_map", "0 1000 1\n", diagnosis },
	{ "sys/class/dmi/id/sys_vendor", "QEMU\n", diagnosis },
	{ "proc/kallsyms",
	  "ffffffff81000000 T _text\nffffffff81000000 T _stext\nffffffff81000040 t f\n"
	  "ffffffffc0000000 t g\t[module]\n",
	  kernel_names },
	{ "sys/kernel/notes", "\4\1\1\1\4\1\1\1\3\1\1\1GNU\1abcd", kernel_names },
	{ LBR("kind"), "legacy\n", lbr },
	{ LBR("depth"), "32\n", lbr },
	{ LBR("format"), "5\n", lbr },
	{ LBR("tos"), "0x1c9\n", lbr },
	{ LBR("from"), "0x680\n", lbr },
	{ LBR("to"), "0x6c0\n", lbr },
	{ LBR("info"), "0xdc0\n", lbr },
	{ LBR("select"), "0x1c8\n", lbr },
	{ LBR("stride"), "1\n", lbr },
	{ LBR("call_stack"), "1\n", lbr },
};

void fuzz_prepare(void)
{
	fuzz_tree_prepare(files, LENGTH(files));
	fake_rings_install();
	fake_sys.read_counts = fake_sys.read;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	fake_rings.count = 0;
	fuzz_tree_one(data, size);
	ck_assert_uint_eq(fake_rings.open_now, 0);
}
