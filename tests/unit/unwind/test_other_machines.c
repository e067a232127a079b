/* POWER's and Arm's stacks, in a made-up binary that has program headers and no sections. */
#include <elf.h>

#include "rig.h"
#include "support/builders/recording.h"
#include "support/tree.h"

#define BASE 0x400000
#define KERNEL UINT64_C(0xc000000000001000)
#define HEADER_AT 0x100
#define FILE_BYTES 0x2000

/* Functions, and places in them. */
enum {
	LEAF = BASE + 0x1000, /* has no frame */
	FRAMED_LEAF =
		BASE + 0x1100, /* has a frame, and leaves its return address in the register */
	INNER = BASE + 0x1200, /* has a frame and saves its return address, after one instruction */
	OUTER = BASE + 0x1300, /* likewise */
	START = BASE + 0x1400,
	RULELESS = BASE + 0x1500,
	LEAVING = BASE + 0x1600, /* has saved its return address, and has no frame any more */
	IN = 0x10,
	AFTER_CALL = 0x24,
};

struct architecture {
	uint16_t machine;
	bool big_endian;
	uint8_t stack_pointer, link_register;
	const char *saves; /* the instructions that say where registers are saved */
};

static const struct architecture power[] = {
	{ EM_PPC64, false, 1, 65, "\x11\x41\x7e" },
	{ EM_PPC64, true, 1, 65, "\x11\x41\x7e" },
};
static const struct architecture arm64 = { EM_AARCH64, false, 31, 30, "\x9d\x04\x9e\x03" };

static void put16(struct recording *r, uint16_t number)
{
	uint8_t bytes[2];

	bytes[!r->big_endian] = (uint8_t)(number >> 8);
	bytes[r->big_endian] = (uint8_t)number;
	recording_bytes(r, bytes, sizeof(bytes));
}

static void pad(struct recording *r, size_t size)
{
	while (r->data.size < size)
		recording_bytes(r, "", 1);
}

static void put_segment(struct recording *r, uint32_t type, uint64_t offset, uint64_t size)
{
	const uint64_t words[] = { offset, BASE + offset, BASE + offset, size, size, 4 };

	recording_u32(r, type);
	recording_u32(r, PF_R | PF_X);
	for (size_t i = 0; i < LENGTH(words); i++)
		recording_u64(r, words[i]);
}

static void put_function(struct recording *r, size_t common, uint64_t start, const char *rules)
{
	recording_u32(r, (uint32_t)(20 + strlen(rules)));
	recording_u32(r, (uint32_t)(r->data.size - common));
	recording_u64(r, start);
	recording_u64(r, 0x100);
	recording_bytes(r, rules, strlen(rules));
}

static void put_frames(struct recording *r, const struct architecture *cpu)
{
	const uint8_t common[] = { 1, 0, 4, 0x78, cpu->link_register, 0x0c, cpu->stack_pointer, 0 };
	const char *with_frame = test_format("\x41\x0e\x20%s", cpu->saves);
	size_t start = HEADER_AT + 8;

	/* A header without a table. */
	recording_bytes(r, "\x01\x1b\xff\xff", 4);
	recording_u32(r, 4);
	recording_u32(r, 4 + sizeof(common));
	recording_u32(r, 0);
	recording_bytes(r, common, sizeof(common));
	put_function(r, start, LEAF, "");
	put_function(r, start, FRAMED_LEAF, "\x41\x0e\x20");
	put_function(r, start, INNER, with_frame);
	put_function(r, start, OUTER, with_frame);
	put_function(r, start, LEAVING, cpu->saves);
	put_function(r, start, START, test_format("\x07%c", cpu->link_register));
}

static struct hwpmu_symbols *open_binary(const struct architecture *cpu)
{
	const uint8_t ident[EI_NIDENT] = {
		0x7f, 'E', 'L', 'F', ELFCLASS64, 1 + cpu->big_endian, 1
	};
	struct recording r = { .big_endian = cpu->big_endian };
	struct hwpmu_symbols *symbols = rig_open();
	const char *folder = test_folder();
	struct hwpmu_error err;

	recording_bytes(&r, ident, sizeof(ident));
	put16(&r, ET_EXEC);
	put16(&r, cpu->machine);
	recording_u32(&r, EV_CURRENT);
	recording_u64(&r, START);
	recording_u64(&r, sizeof(Elf64_Ehdr));
	pad(&r, offsetof(Elf64_Ehdr, e_ehsize));
	put16(&r, sizeof(Elf64_Ehdr));
	put16(&r, sizeof(Elf64_Phdr));
	put16(&r, 2);
	pad(&r, sizeof(Elf64_Ehdr));
	put_segment(&r, PT_LOAD, 0, FILE_BYTES);
	put_segment(&r, PT_GNU_EH_FRAME, HEADER_AT, 8);
	pad(&r, HEADER_AT);
	put_frames(&r, cpu);
	for (uint64_t function = INNER; function <= RULELESS; function += 0x100) {
		pad(&r, function + AFTER_CALL - 4 - BASE);
		recording_u32(&r, 0xd63f0000); /* Arm's blr x0 */
	}
	pad(&r, FILE_BYTES);
	tree_write_bytes(folder, "app", r.data.data, r.data.size);
	free(r.data.data);
	ASSERT_OK(rig_map(symbols, BASE, FILE_BYTES, 0, test_format("%s/app", folder), &err));
	return symbols;
}

static const char *names_of(const struct architecture *cpu, const struct hwpmu_sample *sample)
{
	static const char *const names[] = { "leaf",  "framed_leaf", "inner",  "outer",
					     "start", "ruleless",    "leaving" };
	struct hwpmu_symbols *symbols = open_binary(cpu);
	struct hwpmu_error err;
	struct hwp_stack stack;
	const char *text = "";

	ASSERT_OK(hwp_symbols_locate_stack(symbols, sample, &stack, &err));
	for (uint32_t i = 0; i < stack.count; i++) {
		uint64_t offset = hwp_location_offset(stack.locations[i]);
		uint64_t index = (BASE + offset - LEAF) >> 8;

		if (hwp_symbols_module(symbols, stack.locations[i])->kind == HWPMU_MODULE_KERNEL)
			text = test_format("%sk%x ", text, (unsigned)(offset & 0xfff) >> 8);
		else
			text = test_format("%s%s ", text,
					   index < LENGTH(names) ? names[index] : "?");
	}
	text = test_format("%s%s", text, stack.flags & HWPMU_STACK_CUT ? "cut" : "end");
	hwpmu_symbols_close(symbols);
	return text;
}

static const char *power_stack(int which, const uint64_t *chain, size_t count)
{
	const struct hwpmu_machine machine = { .arch = which ? "ppc64" : "ppc64le" };
	const struct hwpmu_origin origin = { .machine = &machine };
	struct hwpmu_sample sample = {
		.fields = RIG_FIELDS,
		.ip = chain[1],
		.pid = RIG_PID,
		.misc = chain[0] == HWPMU_CHAIN_USER ? HWPMU_MODE_USER : HWPMU_MODE_KERNEL,
		.callchain = chain,
		.callchain_count = (uint32_t)count,
		.origin = &origin,
	};

	return names_of(&power[which], &sample);
}

#define POWER(...) \
	power_stack(_i, (uint64_t[]){ __VA_ARGS__ }, LENGTH(((uint64_t[]){ __VA_ARGS__ })))
#define USER HWPMU_CHAIN_USER
#define FROM(function) ((function) + AFTER_CALL)

/* Each chain is the address, the link register, the slot that it is saved in, and the callers. */
TEST_EACH(powers_link_register_counts_only_while_it_holds_the_caller, LENGTH(power))
{
	ck_assert_str_eq(POWER(USER, LEAF + IN, FROM(OUTER), FROM(START)), "leaf outer start end");
	ck_assert_str_eq(POWER(USER, INNER, FROM(OUTER), FROM(START)), "inner outer start end");
	ck_assert_str_eq(POWER(USER, INNER + IN, FROM(OUTER), FROM(OUTER), FROM(START)),
			 "inner outer start end");
	ck_assert_str_eq(POWER(USER, INNER + 0x40, FROM(INNER), FROM(OUTER), FROM(START)),
			 "inner outer start end");
	ck_assert_str_eq(POWER(USER, INNER, FROM(INNER), FROM(OUTER), FROM(START)),
			 "inner inner outer start end");
	ck_assert_str_eq(POWER(USER, FRAMED_LEAF + IN, FROM(OUTER), FROM(INNER), FROM(START)),
			 "framed_leaf outer start end");
	ck_assert_str_eq(POWER(USER, RULELESS, FROM(OUTER), FROM(OUTER), FROM(START), 0),
			 "ruleless outer start end");
}

TEST_EACH(powers_epilogue_has_a_gap_until_it_has_loaded_the_link_register, LENGTH(power))
{
	ck_assert_str_eq(POWER(USER, LEAVING + 0x40, FROM(LEAVING), FROM(START)),
			 "leaving ? start cut");
	ck_assert_str_eq(POWER(USER, LEAVING + 0x44, FROM(OUTER), FROM(START)),
			 "leaving outer start end");
}

TEST_EACH(powers_zeroed_entries_are_no_frames, LENGTH(power))
{
	ck_assert_str_eq(POWER(HWPMU_CHAIN_KERNEL, KERNEL, 0, KERNEL + 0x110, KERNEL + 0x210),
			 "k0 k1 k2 end");
	ck_assert_str_eq(POWER(HWPMU_CHAIN_KERNEL, KERNEL, KERNEL + 0x110, 0, KERNEL + 0x210, USER,
			       INNER + IN, 0, FROM(START)),
			 "k0 k1 k2 inner start end");
}

#define STACK_AT UINT64_C(0x7f0000001000)
#define SIGNATURE UINT64_C(0x0023000000000000)

/* The innermost frame record is outer()'s, or with `has_record` that of a function that it called.
 */
static const char *arm64_stack(uint64_t pc, uint64_t link, bool has_record, uint32_t copied)
{
	static const struct hwpmu_machine machine = { .arch = "aarch64" };
	static const struct hwpmu_origin origin = { .machine = &machine,
						    .user_regs_mask = UINT64_C(15) << 29 };
	const uint64_t words[] = { htole64(STACK_AT + 48),
				   htole64(FROM(OUTER) | SIGNATURE),
				   0,
				   0,
				   0,
				   0,
				   0,
				   htole64(FROM(START) | SIGNATURE),
				   0,
				   0 };
	const uint64_t records[] = { htole64(STACK_AT + 32), words[1], 0, 0, 0, words[7], 0, 0 };
	/* Code without rules keeps more above its record than the rules of inner() say. */
	const uint64_t *copy = !has_record ? words + 6 : pc >= RULELESS ? words : records;
	const uint64_t registers[] = { STACK_AT, link, STACK_AT, pc };
	const uint64_t chain[] = { USER, pc, has_record ? FROM(OUTER) : FROM(START), FROM(START) };
	struct hwpmu_sample sample = {
		.fields = RIG_FIELDS | RIG_COPY_FIELDS,
		.ip = pc,
		.pid = RIG_PID,
		.misc = HWPMU_MODE_USER,
		.callchain = chain,
		.callchain_count = 3 + has_record,
		.user_regs = registers,
		.user_regs_count = LENGTH(registers),
		.user_regs_abi = 2,
		.user_stack = (const uint8_t *)copy,
		.user_stack_size = HWP_MIN(copied, has_record ? 64 : 32),
		.origin = &origin,
	};

	return names_of(&arm64, &sample);
}

TEST_EACH(arms_leaf_has_its_caller_however_much_is_copied, 9)
{
	uint32_t copied = 8 * (uint32_t)_i;

	ck_assert_str_eq(arm64_stack(LEAF + IN, FROM(OUTER), false, copied),
			 "leaf outer start end");
	ck_assert_str_eq(arm64_stack(INNER, FROM(OUTER), false, copied), "inner outer start end");
	ck_assert_str_eq(arm64_stack(INNER + IN, FROM(OUTER), true, copied),
			 "inner outer start end");
	ck_assert_str_eq(arm64_stack(INNER + 0x40, FROM(INNER), true, copied),
			 "inner outer start end");
	ck_assert_str_eq(arm64_stack(RULELESS + IN, FROM(OUTER), true, copied),
			 "ruleless outer start end");
}
