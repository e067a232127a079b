/* Every kind of live stream reads and checks the shared options alike, on any machine. */
#include "stream/options.h"
#include "support/machines.h"

static struct hwpmu_error err;
static struct hwpmu_stream *stream;

TEST(shared_options_are_copied_between_structs_and_own_ones_stay)
{
	struct hwpmu_ibs_opts to = { .units = 1, .fetch_latency = 2 };
	struct hwpmu_lbr_opts from;
	size_t set = 0;

	memset(&from, 0xff, sizeof(from));
	HWP_COPY_SHARED_OPTIONS(&to, &from);
	ck_assert_uint_eq(to.size, sizeof(to));
	ck_assert(to.units == 1 && !to.options && !to.load_latency && to.fetch_latency == 2);
	for (size_t i = 0; i < sizeof(to); i++)
		set += ((const uint8_t *)&to)[i] == 0xff;
	/* All but the size and the four own fields. */
	ck_assert_uint_eq(set, sizeof(to) - 5 * sizeof(uint32_t));
}

static const struct {
	struct hwpmu_sampler_opts opts;
	const char *message;
} refused_by_all[] = {
	{ { .period = 1, .frequency = 1 }, "a period or a frequency" },
	{ { .stack_bytes = 65536 }, "stack_bytes is 65536" },
	{ { .flags = HWPMU_LIVE_USER_ONLY | HWPMU_LIVE_KERNEL_ONLY }, "leave nothing" },
	{ { .flags = HWPMU_FIELD_CPU }, "flags has the unknown bits 0x80, which belong in fields" },
	{ { .fields = HWPMU_LIVE_STACKS }, "0x40000000, which belong in flags" },
	{ { .target.flags = HWPMU_LIVE_STACKS }, "0x40000000, which belong in flags" },
};

TEST_EACH(each_kind_refuses_a_bad_shared_option, HWP_LENGTH(refused_by_all))
{
	const char *message = refused_by_all[_i].message;
	struct hwpmu_sampler_opts sampler = { 0 };
	struct hwpmu_memory_opts memory = { 0 };
	struct hwpmu_ibs_opts ibs = { 0 };
	struct hwpmu_lbr_opts lbr = { 0 };

	HWP_COPY_SHARED_OPTIONS(&sampler, &refused_by_all[_i].opts);
	HWP_COPY_SHARED_OPTIONS(&memory, &sampler);
	HWP_COPY_SHARED_OPTIONS(&ibs, &sampler);
	HWP_COPY_SHARED_OPTIONS(&lbr, &sampler);
	ASSERT_FAILS(hwpmu_open_sampler(NULL, &sampler, &stream, &err), HWPMU_REASON_BAD_INPUT,
		     message);
	ASSERT_FAILS(hwpmu_open_memory(NULL, &memory, &stream, &err), HWPMU_REASON_BAD_INPUT,
		     message);
	ASSERT_FAILS(hwpmu_open_ibs(NULL, &ibs, &stream, &err), HWPMU_REASON_BAD_INPUT, message);
	ASSERT_FAILS(hwpmu_open_lbr(NULL, &lbr, &stream, &err), HWPMU_REASON_BAD_INPUT, message);
}

#define ASSERT_MISPLACED(kind, field, constant, message)                                       \
	do {                                                                                   \
		struct hwpmu_##kind##_opts opts = { .size = sizeof(opts), .field = constant }; \
		ASSERT_FAILS(hwpmu_open_##kind(NULL, &opts, &stream, &err),                    \
			     HWPMU_REASON_BAD_INPUT, message);                                 \
	} while (0)

TEST(a_misplaced_constant_is_refused_with_its_field)
{
	ASSERT_MISPLACED(ibs, units, HWPMU_IBS_L3_MISS_ONLY,
			 "units has the unknown bits 0x4, which belong in options");
	ASSERT_MISPLACED(ibs, options, HWPMU_LIVE_NO_RECORDS, "belong in flags");
	ASSERT_MISPLACED(lbr, flags, HWPMU_LBR_CALL_STACK, "belong in kinds or fields");
	ASSERT_MISPLACED(lbr, options, HWPMU_LBR_CALLS, "belong in kinds");
	ASSERT_MISPLACED(lbr, kinds, HWPMU_LBR_NO_TYPES, "belong in options");
}
