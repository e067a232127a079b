/* Stacks at each instruction of real code, against the calls that were seen to be made. */
#include "os/perf_abi.h"
#include "support/sanitizer.h"
#include "support/faults.h"
#include "trace.h"

static const char *const with_rules[] = { "plain", "linked" };

static const struct hwpmu_symbol *symbol_at(struct trace *trace, uint64_t address)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_error err;

	if (hwpmu_symbols_resolve(trace->symbols, RIG_PID, 0, address, &symbol, &err) < 0)
		ck_abort_msg("%s", err.message);
	return symbol;
}

static void append(char *text, const struct hwpmu_symbol *symbol, bool with_offsets)
{
	text += strlen(text);
	text += sprintf(text, "%.40s", symbol->function ? symbol->function : symbol->module->name);
	sprintf(text, with_offsets ? "@%x " : " ", (unsigned)symbol->address);
}

struct text {
	char text[64 * (TRACE_MAX_DEPTH + 2)];
};

/* Up to the caller of the traced function. */
static const char *truth(struct trace *trace, const struct moment *moment, bool with_offsets)
{
	static struct text out;

	out.text[0] = 0;
	append(out.text, symbol_at(trace, moment->registers[PERF_IP]), with_offsets);
	for (uint32_t i = moment->depth; i-- > 0;)
		append(out.text, symbol_at(trace, moment->callers[i] - 1), with_offsets);
	return out.text;
}

static const char *found(struct trace *trace, const struct hwpmu_sample *sample, bool with_offsets,
			 uint32_t *flags)
{
	const struct hwpmu_symbol *last = symbol_at(trace, trace->moments[0].callers[0] - 1);
	const struct hwpmu_stack *stack;
	struct hwpmu_error err;
	static struct text out;

	if (hwpmu_symbols_stack(trace->symbols, sample, &stack, &err) < 0)
		ck_abort_msg("%s", err.message);
	out.text[0] = 0;
	for (uint32_t i = 0; i < stack->count && i <= TRACE_MAX_DEPTH; i++) {
		append(out.text, stack->frames[i], with_offsets);
		if (stack->frames[i] == last)
			break;
	}
	*flags = stack->flags;
	return out.text;
}

static void expect_whole(struct trace *trace, const struct hwpmu_sample *sample,
			 const struct moment *moment, bool with_offsets)
{
	uint32_t flags;
	const char *got = found(trace, sample, with_offsets, &flags);
	const char *wanted = truth(trace, moment, with_offsets);

	if (strcmp(got, wanted) != 0 || (flags & HWPMU_STACK_CUT))
		ck_abort_msg("at step %zu, with flags %u: %.900s\nand not: %.900s",
			     (size_t)(moment - trace->moments), flags, got, wanted);
}

TEST_EACH(every_instruction_has_its_whole_stack, LENGTH(with_rules))
{
	struct trace trace = trace_function(with_rules[_i], "call_every_way");
	size_t in_loader = 0;

	for (size_t i = 0; i < trace.count; i++) {
		struct hwpmu_sample sample = trace_sample(&trace.moments[i]);

		expect_whole(&trace, &sample, &trace.moments[i], true);
		in_loader += strncmp(symbol_at(&trace, sample.ip)->module->name, "ld-", 3) == 0;
	}
	/* Binding a symbol needs a register that the small rules don't keep. */
	ck_assert(in_loader > 100 || getenv("LD_BIND_NOW"));
	trace_free(&trace);
}

TEST(code_with_neither_rules_nor_frame_pointers_has_its_callers)
{
	struct trace trace = trace_function("ruleless", "call_directly");
	size_t right = 0;

	for (size_t i = 0; i < trace.count; i++) {
		struct hwpmu_sample sample = trace_sample(&trace.moments[i]);
		uint32_t flags;
		const char *got = found(&trace, &sample, true, &flags);

		if (!(flags & HWPMU_STACK_CUT)) {
			ck_assert_str_eq(got, truth(&trace, &trace.moments[i], true));
			right++;
		}
	}
	ck_assert_uint_gt(right, trace.count * 9 / 10);
	trace_free(&trace);
}

TEST(the_chain_takes_over_wherever_the_copy_ends)
{
	struct trace trace = trace_function("linked", "recurse_deeply");
	const struct moment *deepest = trace.moments;

	for (size_t i = 0; i < trace.count; i++)
		if (trace.moments[i].registers[PERF_SP] < deepest->registers[PERF_SP])
			deepest = &trace.moments[i];
	ck_assert_uint_gt(deepest->depth, 40);
	for (uint32_t size = 0; size < 3000; size += 4) {
		struct hwpmu_sample sample = trace_sample(deepest);
		uint32_t flags;

		sample.user_stack_size = size;
		ck_assert_str_eq(found(&trace, &sample, true, &flags),
				 truth(&trace, deepest, true));
	}
	trace_free(&trace);
}

TEST(a_chain_that_skips_frames_is_joined_across_an_unknown_one)
{
	struct trace trace = trace_function("plain", "recurse_deeply");
	struct hwpmu_sample sample = trace_sample(&trace.moments[trace.count / 2]);
	uint32_t flags;

	sample.user_stack_size = 256;
	ASSERT_CONTAINS(found(&trace, &sample, false, &flags),
			"recurse recurse [unknown] a_chain_that_skips");
	ck_assert_uint_eq(flags, HWPMU_STACK_UNWOUND | HWPMU_STACK_CUT);
	trace_free(&trace);
}

/* How drivers put a sample together from the moments of an op and of its interrupt. */
enum driver {
	IBS, /* the op's address, with everything else from the interrupt */
	PEBS, /* likewise */
	ADAPTIVE_PEBS, /* the registers as the op left them */
	OLD_IBS, /* the op's address at the start of the chain too */
	NO_USER_CHAIN,
	DRIVERS,
};

struct precise_sample {
	struct hwpmu_sample sample;
	struct hwpmu_origin origin;
	struct moment moment;
	uint8_t copy[TRACE_COPY_BYTES];
};

static struct hwpmu_sample *precise_sample(enum driver driver, const struct moment *op, size_t skid)
{
	const struct moment *interrupt = op + skid;
	static struct precise_sample out;

	out.moment = *interrupt;
	if (driver == ADAPTIVE_PEBS) {
		uint64_t start = op[1].registers[PERF_SP], later = interrupt->registers[PERF_SP];
		size_t popped = later > start ? later - start : 0;
		size_t pushed = later < start ? start - later : 0;

		memcpy(out.moment.registers, op[1].registers, sizeof(op->registers));
		memcpy(out.copy, op[1].copy, op[1].copy_size);
		memcpy(out.copy + popped, interrupt->copy + pushed,
		       HWP_MIN(op[1].copy_size - popped, interrupt->copy_size - pushed));
		out.moment.copy = out.copy;
		out.moment.copy_size = op[1].copy_size;
	}
	out.moment.registers[PERF_IP] = op->registers[PERF_IP];
	if (driver == OLD_IBS)
		out.moment.chain[1] = op->registers[PERF_IP];
	if (driver == NO_USER_CHAIN)
		out.moment.chain_count = 0;
	out.sample = trace_sample(&out.moment);
	out.sample.misc |= HWPMU_MISC_EXACT_IP;
	out.origin = *out.sample.origin;
	strcpy(out.origin.pmu, driver == IBS || driver == OLD_IBS ? "ibs_op" : "cpu");
	out.sample.origin = &out.origin;
	return &out.sample;
}

static bool keeps_frame(const struct moment *moment)
{
	return moment->chain[2] == moment->callers[moment->depth - 1];
}

/* Without the interrupt's address, only a direct call tells in which function it came. */
static bool is_called_directly(const struct trace *trace, size_t moment)
{
	return moment < trace->count && trace->moments[moment].depth > 1;
}

/* Without the interrupt's address, the frames of a sanitizer around the traced ones mislead. */
#define EXACT_DRIVERS (UNDER_ASAN || UNDER_TSAN ? OLD_IBS : DRIVERS)

TEST_EACH(a_precise_sample_has_the_stack_of_its_op, EXACT_DRIVERS *LENGTH(with_rules))
{
	struct trace trace = trace_function(with_rules[_i / EXACT_DRIVERS], "call_directly");
	enum driver driver = _i % EXACT_DRIVERS;
	/* Nor does anything then show that a prologue has yet to set the frame pointer. */
	bool needs_frame = driver >= OLD_IBS && _i / EXACT_DRIVERS;

	for (size_t op = 0; op < trace.count; op++)
		for (size_t skid = 1; is_called_directly(&trace, op + skid); skid++)
			if (!needs_frame || keeps_frame(&trace.moments[op + skid]))
				expect_whole(&trace,
					     precise_sample(driver, &trace.moments[op], skid),
					     &trace.moments[op], false);
	trace_free(&trace);
}

TEST_EACH(most_precise_samples_are_right_through_pointers_and_libraries, DRIVERS)
{
	struct trace trace = trace_function("plain", "call_every_way");
	size_t right = 0, all = 0;

	for (size_t op = 0; op < trace.count; op++) {
		for (size_t skid = 1; skid < 40 && op + skid < trace.count; skid += 7, all++) {
			struct hwpmu_sample *sample = precise_sample(_i, &trace.moments[op], skid);
			uint32_t flags;

			right += strcmp(found(&trace, sample, false, &flags),
					truth(&trace, &trace.moments[op], false)) == 0;
		}
	}
	ck_assert_uint_gt(right, all * (_i < OLD_IBS ? 85 : 75) / 100);
	trace_free(&trace);
}

TEST_EACH(a_precise_sample_needs_no_copy_where_frame_pointers_are_kept, 2)
{
	struct trace trace = trace_function("linked", "call_directly");
	size_t checked = 0;

	for (size_t op = 0; op < trace.count; op++) {
		for (size_t skid = 1; is_called_directly(&trace, op + skid); skid++) {
			struct hwpmu_sample *sample =
				precise_sample(_i ? OLD_IBS : IBS, &trace.moments[op], skid);
			uint32_t flags;

			if (!keeps_frame(&trace.moments[op + skid]))
				continue;
			sample->fields = RIG_FIELDS;
			ck_assert_str_eq(found(&trace, sample, false, &flags),
					 truth(&trace, &trace.moments[op], false));
			checked++;
		}
	}
	ck_assert_uint_gt(checked, 100);
	trace_free(&trace);
}

/* Without a mark, only PEBS at its lowest level has a stack from after the sample. */
TEST_EACH(a_request_for_precision_does_not_change_a_stack, 4)
{
	struct trace trace = trace_function("linked", "call_directly");
	size_t changed = 0;

	for (size_t op = 0; op + 8 < trace.count; op++) {
		struct hwpmu_sample *sample = precise_sample(OLD_IBS, &trace.moments[op], 8);
		struct hwpmu_origin origin = *sample->origin;
		struct hwpmu_machine machine = *origin.machine;
		struct text plain;
		uint32_t flags;

		strcpy(origin.pmu, "cpu");
		origin.type = HWP_TYPE_HARDWARE;
		origin.machine = &machine;
		machine.vendor = _i < 2 ? HWPMU_VENDOR_ARM : HWPMU_VENDOR_INTEL;
		sample->origin = &origin;
		sample->misc &= ~HWPMU_MISC_EXACT_IP;
		sample->fields = RIG_FIELDS;
		strcpy(plain.text, found(&trace, sample, false, &flags));
		origin.precise = _i % 2 ? 1 : 2;
		changed += strcmp(plain.text, found(&trace, sample, false, &flags)) != 0;
	}
	ck_assert_int_eq(changed > 0, _i == 3);
	trace_free(&trace);
}

static int unwind_afresh(void *user, struct hwpmu_error *err)
{
	struct hwpmu_symbols *symbols;
	struct hwp_stack stack;
	int rc = rig_try_open(&symbols, err);

	if (rc == 0)
		rc = trace_map_code(symbols, err);
	if (rc == 0)
		rc = hwp_symbols_locate_stack(symbols, user, &stack, err);
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST(guessing_and_rewinding_survive_faults)
{
	struct trace trace = trace_function("ruleless", "call_directly");
	struct moment *op = trace.moments;
	struct hwpmu_sample *sample;

	while (op->depth < 3)
		op++;
	sample = precise_sample(IBS, op, 8);
	sample->user_stack_size = 128;
	sample->callchain_count = 2;
	inject_faults(unwind_afresh, sample);
	trace_free(&trace);
}
