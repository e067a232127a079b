/* The attributes that reach kernels of each generation, scripted after their IBS drivers. */
#include <unistd.h>

#include "support/fake_ring.h"
#include "support/faults.h"
#include "support/machines.h"

#define BIT(n) (UINT64_C(1) << (n))
#define LINUX_6_14 (MACHINE_IBS_L3 | MACHINE_IBS_SWFILT)
#define LINUX_7_1 (LINUX_6_14 | MACHINE_IBS_LDLAT | MACHINE_IBS_ZEN6)
#define ZEN5_MODEL 2
#define OPEN(...) \
	open_with((struct hwpmu_ibs_opts){ .size = sizeof(struct hwpmu_ibs_opts), __VA_ARGS__ })

static struct hwpmu_error err;
static struct hwpmu_context *ctx;
static struct hwpmu_stream *stream;
static struct {
	bool has_swfilt, per_cpu_only;
	int paranoid;
	const char *release;
} kernel;

static int judge(const struct hwp_attr *attr, int pid, int cpu)
{
	bool is_ibs = attr->precise_ip || attr->type > HWP_TYPE_BREAKPOINT;
	bool filters = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;

	(void)cpu;
	if (!attr->exclude_kernel && kernel.paranoid >= 2)
		return -EACCES;
	if (attr->precise_ip > 2)
		return -EOPNOTSUPP;
	if (is_ibs &&
	    (attr->exclude_guest || attr->exclude_host || attr->exclude_idle ||
	     !attr->sample_period || (filters && !(kernel.has_swfilt && (attr->config2 & 1))) ||
	     (pid >= 0 && kernel.per_cpu_only)))
		return -EINVAL;
	return pid < 0 && kernel.paranoid >= 1 ? -EACCES : 0;
}

static void boot_on(const char *root, int paranoid)
{
	machine_set_paranoid(root, paranoid);
	machine_set_rights(MACHINE_NO_CAPABILITY);
	kernel.paranoid = paranoid;
	ctx = tree_context(root);
	fake_rings_install();
	fake_rings.judge = judge;
}

static void boot(unsigned model, unsigned fields, int paranoid)
{
	const char *root = machine_amd(model == ZEN5_MODEL ? 0x1a : 0x19, model, "ibs");

	machine_add_ibs(root, fields);
	machine_add_pmu(root, "cpu", HWP_TYPE_RAW, "format/event=config:0-7");
	tree_write(root, "proc/sys/kernel/osrelease", kernel.release ? kernel.release : "6.2.0\n");
	if (model == ZEN5_MODEL)
		machine_add_pmu(root, "ibs_op", MACHINE_IBS_OP_TYPE, "caps/dtlb_pgsize=1");
	kernel.has_swfilt = fields & MACHINE_IBS_SWFILT;
	boot_on(root, paranoid);
}

static int open_with(struct hwpmu_ibs_opts opts)
{
	hwpmu_stream_close(stream);
	return hwpmu_open_ibs(ctx, &opts, &stream, &err);
}

static const struct hwp_attr *sent(uint32_t type)
{
	for (size_t i = 0; fake_rings_sampler(i); i++)
		if (fake_rings_sampler(i)->attr.type == type)
			return &fake_rings_sampler(i)->attr;
	ck_abort_msg("no event of type %u is open", type);
	return NULL;
}

static void assert_sent(struct hwp_attr expected)
{
	const struct hwp_attr *attr = sent(expected.type);

	ck_assert_uint_eq(attr->config, expected.config);
	ck_assert_uint_eq(attr->config1, expected.config1);
	ck_assert_uint_eq(attr->config2, expected.config2);
	ck_assert_uint_eq(attr->sample_period, expected.sample_period);
	ck_assert(attr->freq == expected.freq && attr->exclude_hv == 0 && attr->precise_ip == 0);
	ck_assert(attr->exclude_user == expected.exclude_user);
	ck_assert(attr->exclude_kernel == expected.exclude_kernel);
	ck_assert(attr->sample_type & HWPMU_FIELD_RAW);
}

#define ASSERT_OP(...) assert_sent((struct hwp_attr){ .type = MACHINE_IBS_OP_TYPE, __VA_ARGS__ })
#define ASSERT_FETCH(...) \
	assert_sent((struct hwp_attr){ .type = MACHINE_IBS_FETCH_TYPE, __VA_ARGS__ })

static bool has_note(const char *part)
{
	for (size_t i = 0; hwpmu_stream_note(stream, i); i++)
		if (strstr(hwpmu_stream_note(stream, i), part))
			return true;
	return false;
}

TEST(default_is_op_on_this_process_without_filters)
{
	boot(0x11, LINUX_6_14, 1);
	ASSERT_OK(hwpmu_open_ibs(ctx, NULL, &stream, &err));
	ASSERT_OP(.freq = 1, .sample_period = 1000);
	ck_assert_int_eq(fake_rings_sampler(0)->pid, getpid());
	ck_assert_ptr_null(hwpmu_stream_note(stream, 0));
	ck_assert_str_eq(hwpmu_stream_origin(stream, 0)->pmu, "ibs_op");
}

/* Old advice is to sample the whole machine as root. With swfilt, an ordinary user can do without.
 */
TEST(unprivileged_user_gets_the_software_filter)
{
	boot(0x11, LINUX_6_14, 2);
	ASSERT_OK(OPEN(.period = 65536, .fields = HWPMU_FIELD_CALLCHAIN));
	ASSERT_OP(.config2 = 1, .exclude_kernel = 1, .sample_period = 65536);
	ck_assert(sent(MACHINE_IBS_OP_TYPE)->exclude_callchain_kernel);
	ck_assert_int_eq(fake_rings_sampler(0)->pid, getpid());
	ck_assert(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED);
	ck_assert(has_note("user space only"));
}

/* Without swfilt, that user is told what is missing, and is never given more than was asked. */
TEST(without_the_software_filter_scope_is_never_widened)
{
	boot(0x11, MACHINE_IBS_L3, 2);
	ASSERT_FAILS(OPEN(.flags = HWPMU_LIVE_USER_ONLY), HWPMU_REASON_OLD_KERNEL, "6.14");
	ASSERT_FAILS(OPEN(), HWPMU_REASON_PARANOID, "is 2");
	ASSERT_CONTAINS(err.remedy, "paranoid=1");
	ck_assert_ptr_null(stream);
	ck_assert_uint_eq(fake_rings.open_now, 0);
}

TEST(privilege_that_was_asked_for_is_no_narrowing)
{
	boot(0x11, LINUX_6_14, 1);
	ASSERT_OK(OPEN(.flags = HWPMU_LIVE_KERNEL_ONLY, .period = 160));
	ASSERT_OP(.config2 = 1, .exclude_user = 1, .sample_period = 160);
	ASSERT_OK(OPEN(.flags = HWPMU_LIVE_USER_ONLY, .period = 160, .units = HWPMU_IBS_FETCH));
	ASSERT_FETCH(.config2 = 1, .exclude_kernel = 1, .sample_period = 160);
	ck_assert(!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED));
}

TEST(before_linux_6_2_every_cpu_is_sampled_and_that_is_reported)
{
	boot(1, 0, 0);
	kernel.per_cpu_only = true;
	ASSERT_OK(OPEN(.period = 65536));
	ASSERT_OP(.sample_period = 65536);
	for (int cpu = 0; cpu < 2; cpu++)
		ck_assert(fake_rings_sampler(cpu)->pid == -1 &&
			  fake_rings_sampler(cpu)->cpu == cpu);
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->attach, HWPMU_ATTACH_PER_CPU);
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->scope, HWPMU_SCOPE_PROCESS);
	ck_assert(has_note("every CPU"));
}

static int open_event(const char *event)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = event);

	hwpmu_stream_close(stream);
	return hwpmu_open_sampler(ctx, &opts, &stream, &err);
}

TEST_EACH(before_linux_6_2_the_remedy_is_that_for_whole_cpus, 2)
{
	kernel.release = "6.1.0-37-amd64\n";
	boot(1, 0, 1 + _i);
	kernel.per_cpu_only = true;
	ASSERT_FAILS(OPEN(), HWPMU_REASON_PARANOID, "whole CPUs");
	ASSERT_CONTAINS(err.message, "can't follow a task");
	ASSERT_CONTAINS(err.remedy, "paranoid=0");
	ASSERT_FAILS(open_event("ibs_fetch//"), HWPMU_REASON_PARANOID, "whole CPUs");
	ASSERT_FAILS(open_event("cycles:pp"), HWPMU_REASON_PARANOID, "whole CPUs");
	ASSERT_OK(open_event("cycles:P"));
	ck_assert_uint_eq(sent(HWP_TYPE_HARDWARE)->precise_ip, 0);
}

static const char *const ibs_events[] = { "ibs_op//",	"ibs_op//u", "ibs_fetch//",	"cycles:pp",
					  "cycles:upp", "cycles:P",  "cpu/event=0x76/p" };

TEST_EACH(every_way_to_ibs_gets_the_software_filter, LENGTH(ibs_events))
{
	const struct hwp_attr *attr;

	boot(0x11, LINUX_6_14, 2);
	ASSERT_OK(open_event(ibs_events[_i]));
	attr = &fake_rings_sampler(0)->attr;
	ck_assert(attr->config2 == 1 && attr->exclude_kernel);
	ck_assert(attr->precise_ip || attr->type > HWP_TYPE_BREAKPOINT);
	ck_assert_int_eq(has_note("user space only"), _i != 1 && _i != 4);
}

TEST(without_the_software_filter_an_event_gets_the_advice_of_ibs)
{
	boot(0x11, MACHINE_IBS_L3, 2);
	ASSERT_FAILS(open_event("ibs_op//"), HWPMU_REASON_PARANOID, "the kernel");
	ASSERT_CONTAINS(err.remedy, "paranoid=1");
	ASSERT_FAILS(open_event("cycles:pp"), HWPMU_REASON_PARANOID, "the kernel");
	ASSERT_FAILS(open_event("ibs_op//u"), HWPMU_REASON_OLD_KERNEL, "6.14");
	ASSERT_OK(open_event("cycles:P"));
	ck_assert_uint_eq(sent(HWP_TYPE_HARDWARE)->precise_ip, 0);
}

#if HWP_HAVE_ELFUTILS
TEST_EACH(default_profile_of_an_ordinary_user_is_precise_where_it_can_be, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_STOPPED);
	struct hwpmu_profile *profile;

	boot(0x11, _i ? LINUX_6_14 : MACHINE_IBS_L3, 2);
	ASSERT_OK(hwpmu_profile_open(ctx, &opts, &profile, &err));
	ck_assert_uint_eq(sent(HWP_TYPE_HARDWARE)->precise_ip, _i ? 2 : 0);
	ck_assert_uint_eq(sent(HWP_TYPE_HARDWARE)->config2, _i);
	hwpmu_profile_close(profile);
}
#endif

/* From Linux 6.15 to 7.0, an ordinary user who asks for the registers loses the TLB altogether. */
TEST_EACH(memory_sampling_on_zen_5_prefers_the_tlb_to_the_registers, 4)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .fields = _i == 3 ? HWPMU_FIELD_RAW : 0);

	kernel.release = _i == 1 ? "7.1.0\n" : "6.17.4\n";
	boot(ZEN5_MODEL, LINUX_6_14, _i == 2 ? 1 : 2);
	ASSERT_OK(hwpmu_open_memory(ctx, &opts, &stream, &err));
	ck_assert(sent(MACHINE_IBS_OP_TYPE)->sample_type & HWPMU_FIELD_DATA_SRC);
	ck_assert_int_eq(!(sent(MACHINE_IBS_OP_TYPE)->sample_type & HWPMU_FIELD_RAW), _i == 0);
	ck_assert_int_eq(has_note("no width"), _i == 0);
}

TEST(from_zen_5_ops_come_with_the_data_source)
{
	boot(ZEN5_MODEL, LINUX_6_14, 2);
	ASSERT_OK(OPEN(.units = HWPMU_IBS_OP | HWPMU_IBS_FETCH));
	ck_assert(sent(MACHINE_IBS_OP_TYPE)->sample_type & HWPMU_FIELD_DATA_SRC);
	ck_assert(!(sent(MACHINE_IBS_FETCH_TYPE)->sample_type & HWPMU_FIELD_DATA_SRC));
}

TEST(cpu_target_opens_only_its_cpus)
{
	boot(0x11, LINUX_6_14, 0);
	ASSERT_OK(OPEN(.target.cpus = "1"));
	ck_assert(fake_rings_sampler(0)->pid == -1 && fake_rings_sampler(0)->cpu == 1);
	ck_assert_ptr_null(fake_rings_sampler(1));
}

TEST(each_option_reaches_its_own_unit)
{
	boot(0x11, LINUX_7_1, 1);
	ASSERT_OK(OPEN(.units = HWPMU_IBS_OP | HWPMU_IBS_FETCH, .period = 4096, .load_latency = 256,
		       .fetch_latency = 1920,
		       .options =
			       HWPMU_IBS_COUNT_OPS | HWPMU_IBS_RANDOMIZE | HWPMU_IBS_L3_MISS_ONLY));
	ASSERT_OP(.config = BIT(16) | BIT(19), .config1 = 256, .sample_period = 4096);
	ASSERT_FETCH(.config = BIT(57) | BIT(59), .config1 = 1920, .sample_period = 4096);
	ck_assert(has_note("no total"));
	ASSERT_OK(OPEN(.options = HWPMU_IBS_STREAMING_ONLY, .frequency = 99));
	ASSERT_OP(.config1 = BIT(12), .freq = 1, .sample_period = 99);
}

TEST(rounding_is_reported)
{
	boot(0x11, LINUX_7_1, 1);
	ASSERT_OK(OPEN(.period = 100003));
	ASSERT_OP(.sample_period = 100000);
	ck_assert(has_note("100003 was rounded to 100000"));
	ASSERT_OK(OPEN(.period = 1));
	ASSERT_OP(.sample_period = 144);
	ASSERT_OK(OPEN(.period = 1, .units = HWPMU_IBS_FETCH));
	ASSERT_FETCH(.sample_period = 16);
}

/* The hardware filters in steps of 128 cycles, and the kernel drops the rest. */
TEST(latency_thresholds_are_sent_exactly)
{
	boot(0x11, LINUX_7_1, 1);
	ASSERT_OK(OPEN(.units = HWPMU_IBS_OP | HWPMU_IBS_FETCH, .period = 4096, .load_latency = 255,
		       .fetch_latency = 300));
	ASSERT_OP(.config1 = 255, .sample_period = 4096);
	ASSERT_FETCH(.config1 = 300, .sample_period = 4096);
	ck_assert(!has_note("rounded"));
}

TEST(option_that_the_kernel_would_ignore_is_refused)
{
	boot(0x11, 0, 1);
	ASSERT_FAILS(OPEN(.options = HWPMU_IBS_L3_MISS_ONLY), HWPMU_REASON_OLD_KERNEL,
		     "Zen 4 and Linux 5.19");
	ASSERT_FAILS(OPEN(.load_latency = 128), HWPMU_REASON_UNSUPPORTED, "Zen 5 and Linux 6.15");
	ASSERT_FAILS(OPEN(.units = HWPMU_IBS_FETCH, .fetch_latency = 128), HWPMU_REASON_UNSUPPORTED,
		     "7.1");
	ASSERT_FAILS(OPEN(.options = HWPMU_IBS_STREAMING_ONLY), HWPMU_REASON_UNSUPPORTED, "strmst");
	ck_assert_uint_eq(fake_rings.count, 0);
}

TEST(bad_options_are_refused)
{
	boot(0x11, LINUX_7_1, 1);
	ASSERT_FAILS(OPEN(.units = 4), HWPMU_REASON_BAD_INPUT, "units");
	ASSERT_FAILS(OPEN(.options = 16), HWPMU_REASON_BAD_INPUT, "options");
	ASSERT_FAILS(OPEN(.load_latency = 127), HWPMU_REASON_BAD_INPUT, "128 to 2048");
	ASSERT_FAILS(OPEN(.units = HWPMU_IBS_FETCH, .fetch_latency = 1921), HWPMU_REASON_BAD_INPUT,
		     "1920");
	ASSERT_FAILS(OPEN(.options = HWPMU_IBS_RANDOMIZE), HWPMU_REASON_BAD_INPUT,
		     "HWPMU_IBS_FETCH");
	ASSERT_FAILS(OPEN(.units = HWPMU_IBS_FETCH, .load_latency = 128), HWPMU_REASON_BAD_INPUT,
		     "HWPMU_IBS_OP");
	ASSERT_FAILS(OPEN(.options = HWPMU_IBS_STREAMING_ONLY, .load_latency = 128),
		     HWPMU_REASON_BAD_INPUT, "stores");
	ASSERT_FAILS(OPEN(.flags = HWPMU_LIVE_USER_ONLY | HWPMU_LIVE_KERNEL_ONLY),
		     HWPMU_REASON_BAD_INPUT, "only");
	ASSERT_FAILS(OPEN(.period = 160, .frequency = 1), HWPMU_REASON_BAD_INPUT, "frequency");
	ASSERT_FAILS(OPEN(.fields = HWPMU_FIELD_BRANCHES), HWPMU_REASON_UNSUPPORTED, "branch");
	ASSERT_FAILS(hwpmu_open_ibs(ctx, NULL, NULL, &err), HWPMU_REASON_BAD_INPUT, "NULL");
}

TEST(module_pmu_is_used_and_marked_as_simulated)
{
	const char *root = machine_intel(0x55, "hypervisor");

	machine_add_pmu(root, "hwpmu_ibs_op", MACHINE_IBS_OP_TYPE, "caps/simulated=1");
	boot_on(root, 1);
	ASSERT_OK(OPEN(.period = 160));
	ASSERT_OP(.sample_period = 160);
	ck_assert(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_SIMULATED);
}

static int open_scenario(void *user, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = 1000, .load_latency = 128, .ring_bytes = 1,
		   .flags = HWPMU_LIVE_NO_RECORDS, .target.scope = HWPMU_SCOPE_THREAD);
	int rc = hwpmu_open_ibs(user, &opts, &stream, failure);

	if (rc == 0)
		ASSERT_OP(.config1 = 128, .config2 = 1, .exclude_kernel = 1, .sample_period = 992);
	hwpmu_stream_close(stream);
	return rc;
}

TEST(open_survives_faults)
{
	boot(0x11, LINUX_7_1, 2);
	inject_faults(open_scenario, ctx);
}
