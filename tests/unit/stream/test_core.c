/* Streams on a scripted core PMU that is as choosy as the kernel's. */
#include "support/fake_ring.h"
#include "support/machines.h"

#define ATOM_TYPE 10

static struct hwpmu_error err;
static struct hwpmu_context *ctx;
static struct hwpmu_stream *stream;

static void boot(int (*judge)(const struct hwp_attr *attr, int pid, int cpu))
{
	const char *root = machine_intel(151, "arch_lbr");

	machine_add_pmu(root, "cpu_core", 4,
			"cpus=0-1 events/slots=config=0x400 events/mem-loads=config=0x1cd "
			"caps/max_precise=3 caps/branches=32");
	machine_add_pmu(root, "cpu_atom", ATOM_TYPE,
			"cpus= events/mem-loads=config=0x5d0 caps/max_precise=3 caps/branches=32");
	ctx = tree_context(root);
	fake_rings_install();
	fake_rings.judge = judge;
}

static int sample(const char *event)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = event, .target.scope = HWPMU_SCOPE_THREAD);

	hwpmu_stream_close(stream);
	return hwpmu_open_sampler(ctx, &opts, &stream, &err);
}

static int with_mediated_guest(const struct hwp_attr *attr, int pid, int cpu)
{
	(void)pid;
	(void)cpu;
	if (attr->type == ATOM_TYPE || attr->config >> 32 == ATOM_TYPE)
		return -ENOMEM;
	return attr->type == HWP_TYPE_SOFTWARE || attr->exclude_guest ? 0 : -EOPNOTSUPP;
}

TEST(every_kind_of_stream_opens_beside_a_mediated_guest_and_without_small_cores)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = HWPMU_FEATURE_LBR | HWPMU_FEATURE_MEMORY);

	boot(with_mediated_guest);
	ck_assert_int_eq(hwpmu_doctor(ctx, &opts, NULL, NULL, &err), 2);
	ASSERT_OK(sample("cycles:pp"));
	ck_assert_uint_eq(fake_rings_sampler(0)->attr.precise_ip, 2);
	ASSERT_OK(sample("cpu_atom/cycles/,cpu_core/cycles/"));
	ck_assert_ptr_null(fake_rings_sampler(1));
	ASSERT_FAILS(sample("cycles:G"), HWPMU_REASON_BUSY, "mediated PMU");
}

/* As IBS, to which AMD's driver hands precise cycles. */
static int without_guest_filter(const struct hwp_attr *attr, int pid, int cpu)
{
	(void)pid;
	(void)cpu;
	return attr->exclude_guest ? -EINVAL : 0;
}

TEST(a_pmu_that_cannot_leave_guests_out_costs_no_precision)
{
	boot(without_guest_filter);
	ASSERT_OK(sample("cycles:P"));
	ck_assert_uint_eq(fake_rings_sampler(0)->attr.precise_ip, 3);
	hwpmu_stream_close(stream);
}

TEST(top_down_metrics_are_read_by_another_events_samples)
{
	const struct hwp_attr *slots, *cycles;

	boot(NULL);
	ASSERT_FAILS(sample("r8000"), HWPMU_REASON_UNSUPPORTED, "r8000 can only be counted");
	ASSERT_CONTAINS(err.remedy, "{cycles,r8000}:S");
	ASSERT_FAILS(sample("{slots,r8000}:S"), HWPMU_REASON_UNSUPPORTED, "can only be counted");
	ASSERT_OK(sample("{cycles,r8000}:S"));
	slots = &fake_rings_sampler(0)->attr;
	cycles = &fake_rings_sampler(1)->attr;
	ck_assert(slots->config == 0x400 && !slots->sample_period);
	ck_assert(cycles->sample_period && (cycles->sample_type & HWPMU_FIELD_READ) &&
		  (cycles->read_format & HWP_FORMAT_GROUP));
	ck_assert(!fake_rings_sampler(2)->attr.sample_period);
	hwpmu_stream_close(stream);
}
