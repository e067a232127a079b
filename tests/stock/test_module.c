/*
 * hwpmu.ko's native paths, beside the kernel's own LBR driver and resctrl.
 * It needs the kernel of `--variant module`.
 *
 * Machines: module+zen4 module+icelake module+sapphirerapids module+alderlake
 */
#include "stock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

#define CQM STOCK_PMU_DIR "/hwpmu_cqm"
#define RESCTRL "/sys/fs/resctrl"
#define LINE 64
#define POLLS 500

static struct hwpmu_error err;

static void pause_briefly(void)
{
	usleep(20000);
}

static void unload(const char *module)
{
	/* The last test's events may still be closing. */
	for (int polls = 0;
	     syscall(SYS_delete_module, module, O_NONBLOCK) < 0 && errno != ENOENT;) {
		ck_assert_msg(++polls < POLLS, "%s does not unload: %s", module, strerror(errno));
		pause_briefly();
	}
}

static void insert(const char *path, const char *parameters)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	ck_assert_msg(fd >= 0 && syscall(SYS_finit_module, fd, parameters, 0) == 0, "%s: %s", path,
		      strerror(errno));
	close(fd);
}

static void start_afresh(void)
{
	unload("hwpmu_sim");
	unload("hwpmu");
	umount(RESCTRL);
	stock_model("tick_us=4000 lines=0 decay=0 flush_caches=1");
}

static void mount_resctrl(void)
{
	ck_assert_int_eq(mount("resctrl", RESCTRL, "resctrl", 0, NULL), 0);
}

/* From Intel's and AMD's manuals. */
static struct hwpmu_lbr_layout documented_layout(void)
{
	if (stock_is("zen4"))
		return (struct hwpmu_lbr_layout){ .kind = HWPMU_LBR_KIND_AMD_V2,
						  .depth = 16,
						  .from_msr = 0xc0010300,
						  .to_msr = 0xc0010301,
						  .select_msr = 0xc000010e,
						  .stride = 2 };
	if (stock_is("icelake"))
		return (struct hwpmu_lbr_layout){ .kind = HWPMU_LBR_KIND_LEGACY,
						  .flags = HWPMU_LBR_HAS_CALL_STACK |
							   HWPMU_LBR_HAS_FORMAT,
						  .depth = 32,
						  .format = 5,
						  .tos_msr = 0x1c9,
						  .from_msr = 0x680,
						  .to_msr = 0x6c0,
						  .info_msr = 0xdc0,
						  .select_msr = 0x1c8,
						  .stride = 1 };
	return (struct hwpmu_lbr_layout){ .kind = HWPMU_LBR_KIND_ARCH,
					  .flags = HWPMU_LBR_HAS_CALL_STACK,
					  .depth = 32,
					  .from_msr = 0x1500,
					  .to_msr = 0x1600,
					  .info_msr = 0x1200,
					  .select_msr = 0x14ce,
					  .stride = 1 };
}

static void expect_documented_layout(void)
{
	struct hwpmu_lbr_layout found = { .size = sizeof(found) }, expected = documented_layout();

	ASSERT_OK(hwpmu_lbr_stack(NULL, &found, &err));
	ck_assert_uint_eq(found.source, HWPMU_LBR_SOURCE_MODULE);
	ck_assert_uint_eq(found.kind, expected.kind);
	ck_assert_uint_eq(found.flags, expected.flags);
	ck_assert_uint_eq(found.depth, expected.depth);
	ck_assert_uint_eq(found.format, expected.format);
	ck_assert_uint_eq(found.tos_msr, expected.tos_msr);
	ck_assert_uint_eq(found.from_msr, expected.from_msr);
	ck_assert_uint_eq(found.to_msr, expected.to_msr);
	ck_assert_uint_eq(found.info_msr, expected.info_msr);
	ck_assert_uint_eq(found.select_msr, expected.select_msr);
	ck_assert_uint_eq(found.stride, expected.stride);
}

/* The module asks the CPU that loads it, which on Alder Lake is a large or a small core. */
STOCK_TEST_EACH(any_user_gets_the_lbr_layout, 2)
{
	const char *core = stock_is("hybrid") ? "cpu_core" : "cpu";

	start_afresh();
	stock_pin(_i);
	insert("/modules/hwpmu.ko", "");
	stock_become_user(3);
	expect_documented_layout();
	ck_assert_str_eq(stock_read("/sys/kernel/hwpmu/lbr/depth"),
			 stock_read(STOCK_PMU_DIR "/%s/caps/branches", core));
}

STOCK_TEST(simulated_units_hide_neither_the_lbr_nor_the_cache)
{
	start_afresh();
	insert("/modules/hwpmu.ko", "native_cqm=1");
	insert("/modules/hwpmu_sim.ko", "units=lbr,cqm lbr_cpu=core2");
	expect_documented_layout();
	ck_assert_int_eq(access(CQM, F_OK), 0);
	ck_assert_int_eq(access(CQM "/caps/simulated", F_OK), -1);
}

/* One machine of each vendor, since they describe their caches by different CPUID leaves. */
#define CQM_TEST(name) STOCK_TEST_IF(name, 1, stock_is("zen4") || stock_is("icelake"))

static void load_lines(int cpu, uint64_t lines)
{
	stock_pin(cpu);
	stock_model("load_lines=%" PRIu64, lines);
}

static struct hwpmu_cqm_monitor *open_monitor(uint32_t source)
{
	struct hwpmu_cqm_info info = { .size = sizeof(info) };
	struct hwpmu_cqm_monitor *monitor;

	ASSERT_OK(hwpmu_cqm_monitor_open(NULL, NULL, &monitor, &err));
	ASSERT_OK(hwpmu_cqm_monitor_get_info(monitor, &info, &err));
	ck_assert_uint_eq(info.source, source);
	ck_assert_uint_eq(info.simulated, 0);
	return monitor;
}

static struct hwpmu_cqm_monitor *start_native_cqm(void)
{
	start_afresh();
	insert("/modules/hwpmu.ko", "native_cqm=1");
	return open_monitor(HWPMU_CQM_SOURCE_MODULE);
}

static struct hwpmu_cqm *open_group(struct hwpmu_cqm_monitor *monitor, const char *cgroup)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.cgroup = cgroup);
	struct hwpmu_cqm *group;

	ASSERT_OK(hwpmu_cqm_group(monitor, &opts, &group, &err));
	return group;
}

static const struct hwpmu_cqm_usage *usage_of(struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_usage *usage;

	ASSERT_OK(hwpmu_cqm_read(group, &usage, &err));
	return usage;
}

static void expect_lines(struct hwpmu_cqm *group, uint64_t first_domain, uint64_t second_domain)
{
	struct hwpmu_value sum = usage_of(group)->occupancy;

	ck_assert_uint_eq(hwpmu_cqm_domain(group, 0)->occupancy.count, first_domain * LINE);
	ck_assert_uint_eq(hwpmu_cqm_domain(group, 1)->occupancy.count, second_domain * LINE);
	ck_assert_uint_eq(sum.count, (first_domain + second_domain) * LINE);
	ck_assert_uint_ne(sum.status, HWPMU_STATUS_NOT_MEASURED);
	ck_assert_uint_ne(sum.status, HWPMU_STATUS_STALE);
	ck_assert(!(sum.flags & HWPMU_VALUE_SIMULATED));
}

static void await_stood_down(const char *value)
{
	for (int polls = 0; strcmp(stock_read(CQM "/stood_down"), value) != 0; pause_briefly())
		ck_assert_int_lt(++polls, POLLS);
}

CQM_TEST(cqm_finds_the_cache_that_resctrl_finds)
{
	start_afresh();
	mount_resctrl();
	const char *rmids = stock_read(RESCTRL "/info/L3_MON/num_rmids");
	const char *kibibytes = stock_read("/sys/devices/system/cpu/cpu0/cache/index3/size");
	const char *ids =
		stock_shell("cd " RESCTRL "/mon_data; ls | cut -d_ -f3 | xargs printf %%d,%%d");

	start_native_cqm();
	ck_assert_str_eq(stock_read(CQM "/num_rmids"), rmids);
	ck_assert_uint_eq(strtoull(stock_read(CQM "/max_recycle_threshold"), NULL, 10),
			  strtoull(kibibytes, NULL, 10) * 1024 / strtoull(rmids, NULL, 10));
	ck_assert_str_eq(stock_read(CQM "/domains"), ids);
}

CQM_TEST(cqm_counts_a_process_in_each_domain)
{
	struct hwpmu_cqm_monitor *monitor = start_native_cqm();

	load_lines(0, 7);
	struct hwpmu_cqm *group = open_group(monitor, NULL);
	load_lines(0, 1000);
	load_lines(1, 300);
	expect_lines(group, 1000, 300);
	/* The hardware counts traffic too, but this PMU does not read it. */
	ck_assert_uint_eq(usage_of(group)->total_bytes.status, HWPMU_STATUS_NOT_MEASURED);
}

static void enter_cgroup(const char *name)
{
	stock_shell("mkdir -p /sys/fs/cgroup/%s; echo %d >/sys/fs/cgroup/%s/cgroup.procs", name,
		    getpid(), name);
}

CQM_TEST(cqm_tells_cgroups_apart)
{
	struct hwpmu_cqm_monitor *monitor = start_native_cqm();

	stock_shell("mkdir -p /sys/fs/cgroup/db /sys/fs/cgroup/web");
	struct hwpmu_cqm *db = open_group(monitor, "db"), *web = open_group(monitor, "web");
	enter_cgroup("db");
	load_lines(0, 500);
	enter_cgroup("web");
	load_lines(0, 20);
	load_lines(1, 40);
	enter_cgroup(".");
	load_lines(1, 9);
	expect_lines(db, 500, 0);
	expect_lines(web, 20, 40);
}

CQM_TEST(cqm_is_off_by_default_and_refused_under_resctrl)
{
	start_afresh();
	insert("/modules/hwpmu.ko", "");
	ck_assert_int_eq(access(CQM, F_OK), -1);

	start_afresh();
	mount_resctrl();
	insert("/modules/hwpmu.ko", "native_cqm=1");
	ck_assert_int_eq(access(CQM, F_OK), -1);
	ASSERT_CONTAINS(stock_shell("dmesg | tail -n 3"), "refused: resctrl is mounted");
}

CQM_TEST(cqm_leaves_the_hardware_to_resctrl_and_takes_it_back)
{
	struct hwpmu_cqm_monitor *ours = start_native_cqm();
	HWPMU_OPTS(hwpmu_cqm_opts, init, .target.id = 1);
	struct hwpmu_cqm *first_group, *refused;

	/* It takes the RMID that resctrl will hand out, so that a tag of ours would differ. */
	ASSERT_OK(hwpmu_cqm_group(ours, &init, &first_group, &err));
	struct hwpmu_cqm *before = open_group(ours, NULL);
	hwpmu_cqm_close(first_group);
	load_lines(0, 1000);
	/* A value from the driver's warm-up would not be kept as the stale one. */
	stock_write(CQM "/warmup_ms", "0");
	pause_briefly();
	expect_lines(before, 1000, 0);

	mount_resctrl();
	await_stood_down("1");
	ASSERT_FAILS(hwpmu_cqm_group(ours, &init, &refused, &err), HWPMU_REASON_BUSY, "resctrl");

	/* Both now watch this process, which each change of CPU switches out and in. */
	struct hwpmu_cqm_monitor *theirs = open_monitor(HWPMU_CQM_SOURCE_RESCTRL);
	struct hwpmu_cqm *during = open_group(theirs, NULL);
	for (int i = 0; i < 6; i++) {
		load_lines(i % 2, 50);
		pause_briefly();
	}
	expect_lines(during, 150, 150);
	ck_assert_uint_eq(usage_of(before)->occupancy.status, HWPMU_STATUS_STALE);
	ck_assert_uint_eq(usage_of(before)->occupancy.count, 1000 * LINE);
	hwpmu_cqm_close(during);
	hwpmu_cqm_monitor_close(theirs);

	ck_assert_int_eq(umount(RESCTRL), 0);
	await_stood_down("0");
	for (int polls = 0; usage_of(before)->occupancy.status == HWPMU_STATUS_STALE;
	     pause_briefly())
		ck_assert_int_lt(++polls, POLLS);
	uint64_t first = hwpmu_cqm_domain(before, 0)->occupancy.count / LINE;
	uint64_t second = hwpmu_cqm_domain(before, 1)->occupancy.count / LINE;
	load_lines(1, 70);
	expect_lines(before, first, second + 70);
}
