/* What unwinding reads from a binary: call-frame information, Go's table, and prologues. */
#include "fuzz.h"
#include "symbol/unwind/code.h"
#include "symbol/unwind/frame.h"

#define ADDRESS 0x1000

void fuzz_prepare(void)
{
	static const uint8_t frames[] = {
		20,   0,  0,	0,    0,    0,	0,    0,    1,	  'z', 'R',  0,	 1,
		0x78, 16, 1,	0x1b, 0x0c, 7,	8,    0x90, 1,	  0,   0,    24, 0,
		0,    0,  28,	0,    0,    0,	0,    0,    0,	  0,   64,   0,	 0,
		0,    0,  0x41, 0x0a, 0x0e, 16, 0x86, 2,    0x0f, 3,   0x77, 8,	 0x06,
	};
	static const uint8_t header[] = { 1, 0x1b, 3, 0x3b, 0, 0, 0, 0, 1, [19] = 0 };
	static const uint8_t go[160] = {
		0xf1,	    0xff,      0xff,	  0xff,	     0,		0,	   1, 8,  1,
		[56] = 140, [64] = 72, [76] = 16, [80] = 64, [104] = 1, [141] = 2, 4, 16, 60,
	};

	fuzz_seed(frames, sizeof(frames));
	fuzz_seed(header, sizeof(header));
	fuzz_seed(go, sizeof(go));
	fuzz_seed_text("\x55\x48\x89\xe3\x48\x83\xec\x20");
}

static void apply_entries(const struct hwp_cfi_section *section, const struct hwp_processor *cpu)
{
	const struct hwp_stack_copy stack = { section->bytes, ADDRESS, section->size };
	const struct hwp_frame frame = { 1, ADDRESS, ADDRESS + 16, true };

	for (size_t offset = 0; offset < section->size;) {
		struct hwp_registers registers = { .known = UINT32_MAX };
		struct hwp_cfi_entry entry;
		struct hwp_frame caller;
		struct hwp_cfi_row row;

		if (hwp_cfi_read_entry(section, &offset, &entry) == HWP_CFI_FUNCTION &&
		    hwp_cfi_find_row(&entry, entry.start + entry.length / 2, &row))
			hwp_apply_row(cpu, &entry, &row, &stack, &frame, &registers, &caller);
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct hwp_go_frames go = { { data, data + size }, ADDRESS };
	struct hwp_cfi_header header;
	struct hwp_go_frame frame;

	for (unsigned form = 0; form < 8; form++) {
		struct hwp_cfi_section section = { data,     size,    ADDRESS, form & 1 ? 4 : 8,
						   form & 2, form & 4 };

		apply_entries(&section, form & 1 ? &hwp_arm64 : &hwp_x86_64);
		hwp_cfi_read_header(&section, &header);
		hwp_cfi_search_header(&header, ADDRESS + 8);
	}
	hwp_go_find_frame(&go, ADDRESS + 8, &frame);
	hwp_read_prologue(data, size);
}
