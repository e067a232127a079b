#include "support/fake_ring.h"
#include "support/faults.h"
#include "support/machines.h"

#define INTEL_FORMAT "format/event=config:0-7 format/umask=config:8-15 format/ldlat=config1:0-15 "
#define BIG_CORE                                                      \
	INTEL_FORMAT "events/mem-loads=event=0xcd,umask=0x1,ldlat=3 " \
		     "events/mem-stores=event=0xcd,umask=0x2 "
#define NEEDS_LEADER "events/mem-loads-aux=event=0x03,umask=0x82 "
#define ACCESS_FIELDS (HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_WEIGHT)

static struct hwpmu_error err;
static struct hwpmu_stream *stream;

static int open_on(const char *root, uint32_t min_latency)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .period = 1600, .min_latency = min_latency,
		   .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_context *ctx = tree_context(root);
	int rc;

	if (!fake_rings.events)
		fake_rings_install();
	hwpmu_stream_close(stream);
	rc = hwpmu_open_memory(ctx, &opts, &stream, &err);
	hwpmu_context_close(ctx);
	return rc;
}

static struct fake_event *sent(uint32_t type, uint64_t config)
{
	for (size_t i = 0; fake_rings_sampler(i); i++)
		if (fake_rings_sampler(i)->attr.type == type &&
		    fake_rings_sampler(i)->attr.config == config)
			return fake_rings_sampler(i);
	return NULL;
}

static void assert_samples(uint32_t type, uint64_t config, uint64_t config1, unsigned precision)
{
	const struct fake_event *event = sent(type, config);

	ck_assert_ptr_nonnull(event);
	ck_assert_uint_eq(event->attr.config1, config1);
	ck_assert_uint_eq(event->attr.sample_period, 1600);
	ck_assert_uint_eq(event->attr.sample_type & ACCESS_FIELDS, ACCESS_FIELDS);
	ck_assert(event->attr.precise_ip == precision);
}

TEST(amd_uses_ibs)
{
	const char *root = machine_amd(0x1a, 2, "ibs");

	ASSERT_FAILS(open_on(machine_amd(0x1a, 2, ""), 0), HWPMU_REASON_FIRMWARE, "IBS");
	machine_add_pmu(root, "cpu", 4, "caps/max_precise=0");
	machine_add_ibs(root, MACHINE_IBS_LDLAT);
	ASSERT_OK(open_on(root, 256));
	assert_samples(MACHINE_IBS_OP_TYPE, 0, 256, 0);
}

TEST(intel_samples_loads_and_stores)
{
	const char *root = machine_intel(0x55, "");

	machine_add_pmu(root, "cpu", 4, BIG_CORE "caps/max_precise=3");
	ASSERT_OK(open_on(root, 0));
	assert_samples(4, 0x1cd, 3, 2);
	assert_samples(4, 0x2cd, 0, 2);
	ASSERT_OK(open_on(root, 64));
	assert_samples(4, 0x1cd, 64, 2);
	ck_assert_ptr_null(sent(4, 0x2cd));
}

static const char *fresh_machine;

static int set_pebs_up(const struct hwp_attr *attr, int pid, int cpu)
{
	(void)pid, (void)cpu;
	if (attr->type == 4)
		machine_add_pmu(fresh_machine, "cpu", 4, "caps/max_precise=3");
	return 0;
}

TEST(intel_tells_its_precision_only_after_the_first_event_since_boot)
{
	fresh_machine = machine_intel(0x55, "");
	machine_add_pmu(fresh_machine, "cpu", 4, BIG_CORE "caps/max_precise=0");
	fake_rings_install();
	fake_rings.judge = set_pebs_up;
	ASSERT_OK(open_on(fresh_machine, 0));
	assert_samples(4, 0x1cd, 3, 2);
}

static const char *hybrid_machine(void)
{
	const char *root = machine_intel(0xba, "");

	machine_add_pmu(root, "cpu_core", 4, BIG_CORE NEEDS_LEADER "cpus=0 caps/max_precise=3");
	machine_add_pmu(root, "cpu_atom", 7,
			INTEL_FORMAT
			"events/mem-loads=event=0xd0,umask=0x5,ldlat=3 cpus=1 caps/max_precise=3");
	return root;
}

TEST(hybrid_big_core_loads_follow_their_leader)
{
	ASSERT_OK(open_on(hybrid_machine(), 0));
	assert_samples(7, 0x5d0, 3, 2);
	assert_samples(4, 0x1cd, 3, 2);
	ck_assert_uint_eq(sent(4, 0x8203)->attr.sample_period, 0);
	ck_assert_int_eq(sent(4, 0x1cd)->group_fd, sent(4, 0x8203)->fd);
	ck_assert_int_eq(sent(7, 0x5d0)->group_fd, -1);
}

TEST(power_uses_its_marked_loads)
{
	const char *root = machine_power("pSeries");

	machine_add_pmu(root, "cpu", 4,
			"format/event=config:0-51 events/mem-loads=event=0x34340401e0");
	ASSERT_OK(open_on(root, 0));
	assert_samples(4, 0x34340401e0, 0, 0);
	ASSERT_FAILS(open_on(root, 64), HWPMU_REASON_UNSUPPORTED, "load-latency");
}

TEST(machine_without_memory_sampling_gets_no_substitute)
{
	const char *guest = machine_intel(0x55, "hypervisor"), *arm = machine_arm();

	machine_add_pmu(guest, "cpu", 4, BIG_CORE "caps/max_precise=0");
	ASSERT_FAILS(open_on(guest, 0), HWPMU_REASON_HYPERVISOR, "memory sampling");
	ASSERT_FAILS(open_on(arm, 0), HWPMU_REASON_NO_HARDWARE, "data source");
	machine_add_pmu(arm, "arm_spe_0", 9, "");
	ASSERT_FAILS(open_on(arm, 0), HWPMU_REASON_UNSUPPORTED, "SPE");
	ck_assert_uint_eq(fake_rings.open_now, 0);
}

static int open_scenario(void *ctx, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .period = 1600, .ring_bytes = 1,
		   .flags = HWPMU_LIVE_NO_RECORDS, .target.scope = HWPMU_SCOPE_THREAD);
	int rc = hwpmu_open_memory(ctx, &opts, &stream, failure);

	ck_assert(rc < 0 ||
		  (sent(7, 0x5d0) && sent(4, 0x1cd) && sent(4, 0x2cd) && sent(4, 0x8203)));
	hwpmu_stream_close(stream);
	return rc;
}

TEST(open_survives_faults)
{
	struct hwpmu_context *ctx = tree_context(hybrid_machine());

	fake_rings_install();
	inject_faults(open_scenario, ctx);
	hwpmu_context_close(ctx);
}
