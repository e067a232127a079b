#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "hardware/unit.h"
#include "support/fake_ring.h"
#include "support/faults.h"
#include "support/machines.h"

#define REASON(name) HWPMU_REASON_##name
#define FEATURE(name) HWPMU_FEATURE_##name

static struct hwpmu_error err;
static struct hwpmu_finding found;
static int refusal;

static int keep(const struct hwpmu_finding *finding, void *user)
{
	(void)user;
	found = *finding;
	found.message = test_format("%s", finding->message);
	found.remedy = test_format("%s", finding->remedy);
	return 0;
}

/* With no root, it examines this machine. */
static void examine(const char *root, uint32_t feature, uint32_t reason)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = feature);
	struct hwpmu_context *ctx = root ? tree_context(root) : NULL;
	int available = hwpmu_doctor(ctx, &opts, keep, NULL, &err);

	ASSERT_OK(available);
	ck_assert_uint_eq(found.feature, feature);
	ck_assert_msg(found.reason == reason, "%s: %s", hwpmu_reason_name(found.reason),
		      found.message);
	ck_assert_int_eq(available, !reason);
	ck_assert_int_eq(found.flags & HWPMU_FINDING_AVAILABLE, !reason);
	ck_assert(!reason || (found.code < 0 && found.remedy[0]));
	hwpmu_context_close(ctx);
}

static int refuse_all(const struct hwp_attr *attr, int pid, int cpu)
{
	(void)attr;
	(void)pid;
	(void)cpu;
	return refusal;
}

static int refuse_hardware(const struct hwp_attr *attr, int pid, int cpu)
{
	return attr->type == HWP_TYPE_SOFTWARE ? 0 : refuse_all(attr, pid, cpu);
}

static int refuse_kernel(const struct hwp_attr *attr, int pid, int cpu)
{
	return attr->exclude_kernel ? 0 : refuse_all(attr, pid, cpu);
}

static void script(int (*judge)(const struct hwp_attr *attr, int pid, int cpu), int code)
{
	if (!fake_rings.events)
		fake_rings_install();
	machine_set_rights(MACHINE_NO_CAPABILITY);
	fake_rings.judge = judge;
	refusal = code;
}

/* Someone in a container gets no samples. Four surroundings give four causes and four remedies. */
TEST(four_environments_give_four_diagnoses)
{
	const char *root = machine_intel(0x55, "hypervisor");

	script(refuse_hardware, -ENOENT);
	examine(root, FEATURE(CORE), REASON(HYPERVISOR));
	ASSERT_CONTAINS(found.remedy, "virtual PMU");

	script(refuse_all, -EACCES);
	machine_set_paranoid(root, 3);
	examine(root, FEATURE(CORE), REASON(PARANOID));
	ASSERT_CONTAINS(found.remedy, "CAP_SYS_ADMIN");

	machine_set_rights(MACHINE_SYS_ADMIN);
	tree_write(root, "proc/self/uid_map", "0 100000 65536\n");
	examine(root, FEATURE(CORE), REASON(CAPABILITY));
	ASSERT_CONTAINS(found.remedy, "on the host");

	script(refuse_all, -EPERM);
	tree_write(root, "proc/self/status", "Name:\tapp\nSeccomp:\t2\n");
	examine(root, FEATURE(CORE), REASON(SECCOMP));
	ASSERT_CONTAINS(found.remedy, "--cap-add PERFMON");
}

/* The filter applies to this test's own process, and ends with it. */
TEST(real_seccomp_filter_is_recognised)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { LENGTH(steps), steps };

	test_need_perf();
	examine(NULL, FEATURE(TIMER), REASON(NONE));
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		test_skip(SKIP_PERMISSION, "this process can't take a seccomp filter");
	examine(NULL, FEATURE(TIMER), REASON(SECCOMP));
}

static int refuse_shared_maps(size_t size, int protection, int flags, int fd, void **out)
{
	return fd >= 0 ? -EPERM : real_sys.mmap(size, protection, flags, fd, out);
}

TEST(locked_memory_is_named)
{
	script(NULL, 0);
	fake_sys.mmap = refuse_shared_maps;
	examine(machine_intel(0x55, ""), FEATURE(TIMER), REASON(LOCKED_MEMORY));
	ASSERT_CONTAINS(found.remedy, "ulimit -l");
}

TEST(absent_units_have_their_own_causes)
{
	const char *root = machine_amd(0x19, 0x11, "cqm_llc");

	script(NULL, 0);
	tree_write(root, "sys/fs/resctrl/.keep", "");
	examine(root, FEATURE(IBS), REASON(FIRMWARE));
	examine(root, FEATURE(LBR), REASON(OLD_KERNEL));
	examine(root, FEATURE(CQM), REASON(NOT_MOUNTED));
	examine(root, FEATURE(IOMMU), REASON(FIRMWARE));
	examine(root, FEATURE(24X7), REASON(OTHER_VENDOR));
	examine(root, FEATURE(MODULE), REASON(MODULE_MISSING));
	tree_write(root, "sys/module/hwpmu/refcnt", "0\n");
	examine(root, FEATURE(MODULE), REASON(NONE));
}

static const char *zen4_server(void)
{
	const char *root = machine_amd(0x19, 0x11, "ibs amd_lbr_v2");

	tree_unpack(root, "sysfs/amd-zen4-8iommu-mixed.tar.gz");
	return root;
}

TEST(visible_pmu_proves_nothing_and_the_open_says_the_same)
{
	const char *root = zen4_server();
	struct hwpmu_context *ctx = tree_context(root);
	struct hwpmu_stream *stream;

	script(refuse_kernel, -EACCES);
	examine(root, FEATURE(IBS), REASON(PARANOID));
	ck_assert_int_eq(hwpmu_open_ibs(ctx, NULL, &stream, &err), found.code);
	ck_assert_str_eq(err.message, found.message);
	ck_assert_str_eq(err.remedy, found.remedy);
	examine(root, FEATURE(IOMMU), REASON(PARANOID));
	ASSERT_CONTAINS(found.remedy, "paranoid=0");
	examine(root, FEATURE(LBR), REASON(NONE));
	ck_assert(found.flags & HWPMU_FINDING_USER_ONLY);
	ck_assert_uint_eq(fake_rings.open_now, 0);
	hwpmu_context_close(ctx);
}

TEST(simulated_unit_says_so)
{
	const char *root = machine_arm();

	script(NULL, 0);
	machine_add_pmu(root, "hwpmu_ibs_op", 20, "caps/simulated=1");
	examine(root, FEATURE(MEMORY), REASON(NONE));
	ck_assert(found.flags & HWPMU_FINDING_SIMULATED);
	ck_assert_str_eq(found.message, "hwpmu_ibs_op (simulated)");
}

static int stop_at_first(const struct hwpmu_finding *finding, void *user)
{
	*(uint32_t *)user |= finding->feature;
	return 1;
}

TEST(callback_stops_it_and_unknown_features_are_refused)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = 1 << HWP_UNIT_COUNT);
	uint32_t seen = 0;

	ASSERT_OK(hwpmu_doctor(NULL, NULL, stop_at_first, &seen, &err));
	ck_assert_uint_eq(seen, FEATURE(TIMER));
	ASSERT_FAILS(hwpmu_doctor(NULL, &opts, NULL, NULL, &err), REASON(BAD_INPUT), "features");
}

static int doctor_scenario(void *ctx, struct hwpmu_error *failure)
{
	int available = hwpmu_doctor(ctx, NULL, NULL, NULL, failure);

	ck_assert_int_le(available, 1);
	return HWP_MIN(available, 0);
}

TEST(doctor_survives_faults)
{
	struct hwpmu_context *ctx = tree_context(machine_amd(0x19, 1, "hypervisor"));

	script(refuse_hardware, -ENOENT);
	inject_faults(doctor_scenario, ctx);
	hwpmu_context_close(ctx);
}

TEST(each_feature_has_its_name_and_nothing_else_has_one)
{
	ck_assert_str_eq(hwpmu_feature_name(FEATURE(TIMER)), "timer");
	ck_assert_str_eq(hwpmu_feature_name(FEATURE(24X7)), "24x7");
	ck_assert_str_eq(hwpmu_feature_name(FEATURE(MODULE)), "module");
	ck_assert_ptr_null(hwpmu_feature_name(0));
	ck_assert_ptr_null(hwpmu_feature_name(FEATURE(TIMER) | FEATURE(CORE)));
	ck_assert_ptr_null(hwpmu_feature_name(UINT32_C(1) << 31));
}
