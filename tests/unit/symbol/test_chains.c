/* Call chains, as the kernel gives them. */
#include "resolver_rig.h"

#define KERNEL UINT64_C(0xffffffff81000000)
#define GUEST_MARKER UINT64_C(0xfffffffffffff780)

static const struct hwpmu_machine machine = { .arch = "" };
static const struct hwpmu_origin origin = { .machine = &machine };

/* The frames' addresses, as the process has them. */
static const char *stack_of(uint32_t mode, uint64_t ip, const uint64_t *chain, size_t count)
{
	struct hwpmu_sample sample = {
		.fields = HWPMU_FIELD_IP | HWPMU_FIELD_TID | (chain ? HWPMU_FIELD_CALLCHAIN : 0),
		.ip = ip,
		.pid = 1,
		.misc = mode,
		.callchain = chain,
		.callchain_count = (uint32_t)count,
		.origin = &origin,
	};
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const struct hwpmu_stack *stack;
	struct hwpmu_error err;
	const char *text = "";

	strcpy(symbols->provenance.kernel, "another");
	rig_map(symbols, 1, 0, 0, 0x1000, "/no/a");
	rig_map(symbols, 1, 0, 0x1000, 0x1000, "/no/b");
	ASSERT_OK(hwpmu_symbols_stack(symbols, &sample, &stack, &err));
	for (uint32_t i = 0; i < stack->count; i++)
		text = test_format("%s%s+%x ", text, stack->frames[i]->module->name,
				   (unsigned)(stack->frames[i]->address & 0xfff));
	text = test_format("%s%s", text, stack->flags & HWPMU_STACK_CUT ? "cut" : "end");
	hwpmu_symbols_close(symbols);
	return text;
}

#define STACK(mode, ip, ...) \
	stack_of(mode, ip, (uint64_t[]){ __VA_ARGS__ }, LENGTH(((uint64_t[]){ __VA_ARGS__ })))

TEST(callers_point_into_their_calls_and_markers_are_dropped)
{
	ck_assert_str_eq(STACK(HWPMU_MODE_KERNEL, KERNEL, HWPMU_CHAIN_KERNEL, KERNEL, KERNEL + 0x20,
			       HWPMU_CHAIN_USER, 0x1000, 0x1011, 0x1000, 0x1001),
			 "[kernel]+0 [kernel]+1f b+0 b+10 a+fff b+0 cut");
}

TEST(a_stack_starts_with_the_samples_own_address)
{
	ck_assert_str_eq(stack_of(HWPMU_MODE_USER, 0x10, NULL, 0), "a+10 end");
	ck_assert_str_eq(STACK(HWPMU_MODE_USER, 0x10, HWPMU_CHAIN_USER, 0x14, 0x21),
			 "a+10 a+20 cut");
	ck_assert_str_eq(STACK(HWPMU_MODE_KERNEL, KERNEL, HWPMU_CHAIN_USER, 0x14),
			 "[kernel]+0 a+14 cut");
	ck_assert_str_eq(STACK(HWPMU_MODE_KERNEL, KERNEL, HWPMU_CHAIN_KERNEL, KERNEL),
			 "[kernel]+0 end");
}

TEST(garbage_at_the_end_of_a_chain_is_dropped)
{
	ck_assert_str_eq(
		STACK(HWPMU_MODE_USER, 0x10, HWPMU_CHAIN_USER, 0x10, 0x21, 0x7777777, 0, KERNEL),
		"a+10 a+20 cut");
}

TEST(a_guests_addresses_are_not_looked_up_in_the_host)
{
	ck_assert_str_eq(STACK(HWPMU_MODE_GUEST_USER, 0x10, GUEST_MARKER, 0x10, 0x21),
			 "[unknown]+10 end");
}

TEST(an_op_and_its_interrupt_may_be_in_different_modes)
{
	ck_assert_str_eq(STACK(HWPMU_MODE_USER, 0x10, HWPMU_CHAIN_KERNEL, KERNEL, KERNEL + 0x20,
			       HWPMU_CHAIN_USER, 0x14, 0x1021),
			 "a+10 b+20 cut");
	ck_assert_str_eq(STACK(HWPMU_MODE_KERNEL, KERNEL, HWPMU_CHAIN_USER, 0x14, 0x1021),
			 "[kernel]+0 a+14 b+20 cut");
}

TEST(an_interrupt_in_another_file_stays_as_the_caller_of_its_op)
{
	ck_assert_str_eq(STACK(HWPMU_MODE_USER, 0x1010, HWPMU_CHAIN_USER, 0x14, 0x821),
			 "b+10 a+14 a+820 cut");
}

TEST(a_thread_whose_program_is_gone_lacks_no_frames)
{
	ck_assert_str_eq(STACK(HWPMU_MODE_KERNEL, KERNEL, HWPMU_CHAIN_KERNEL, KERNEL,
			       HWPMU_CHAIN_USER, 0x7777777),
			 "[kernel]+0 end");
}

TEST(a_kernel_chain_that_fills_the_limit_is_cut)
{
	uint64_t chain[128] = { HWPMU_CHAIN_KERNEL };

	for (size_t i = 1; i < LENGTH(chain); i++)
		chain[i] = KERNEL;
	ASSERT_CONTAINS(stack_of(HWPMU_MODE_KERNEL, KERNEL, chain, 128), " cut");
	ASSERT_CONTAINS(stack_of(HWPMU_MODE_KERNEL, KERNEL, chain, 127), " end");
}
