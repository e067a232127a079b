/* The widths of accesses, against objdump's for each instruction of the C and maths libraries. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "memory/x86_width.h"
#include "support/test.h"

#if defined(__x86_64__)
static uint32_t width_named_in(const char *assembly)
{
	static const char *const names[] = { "BYTE",	"WORD",	   "DWORD",  "QWORD",
					     "XMMWORD", "YMMWORD", "ZMMWORD" };
	const char *end = strstr(assembly, " PTR"), *start = end;

	while (start && start[-1] >= 'A' && start[-1] <= 'Z')
		start--;
	for (size_t i = 0; start && i < sizeof(names) / sizeof(*names); i++)
		if (strncmp(start, names[i], strlen(names[i])) == 0)
			return 1U << i;
	return 0;
}

static FILE *disassemble(const char *library, const char *function)
{
	char command[512];
	Dl_info found;

	ck_assert(dladdr(dlsym(dlopen(library, RTLD_NOW), function), &found));
	snprintf(command, sizeof(command), "objdump -d -M intel --insn-width=15 '%s'",
		 found.dli_fname);
	return popen(command, "r"); // NOLINT(cert-env33-c)
}

TEST_EACH(a_width_is_never_wrong_and_seldom_unknown, 2)
{
	FILE *listing = _i ? disassemble("libm.so.6", "nan") : disassemble("libc.so.6", "abs");
	unsigned accesses = 0, known = 0, vectors = 0;
	char line[512];

	ck_assert_ptr_nonnull(listing);
	while (fgets(line, sizeof(line), listing)) {
		char *at = strchr(line, '\t'), *assembly = at ? strchr(at + 1, '\t') : NULL;
		uint8_t code[HWP_X86_CODE_BYTES] = { 0 };
		uint32_t width, expected;

		if (!assembly || strstr(assembly, "nop") || strstr(assembly, "(bad)"))
			continue;
		for (size_t i = 0; at + 3 * i + 3 < assembly && at[3 * i + 1] != ' '; i++)
			code[i] = (uint8_t)strtoul(at + 3 * i + 1, NULL, 16);
		width = hwp_x86_access_width(code);
		expected = width_named_in(assembly);
		if (width && expected && width != expected)
			ck_abort_msg("%u bytes for %s", width, line);
		accesses += expected != 0;
		known += width && expected;
		vectors += width >= 16 && expected;
	}
	ck_assert_int_eq(pclose(listing), 0);
	ck_assert_uint_gt(vectors, 100);
	ck_assert_uint_gt(known, accesses * 7 / 10);
}
#endif

TEST(forms_that_the_libraries_lack_have_their_widths)
{
	static const struct {
		uint32_t width;
		uint8_t code[HWP_X86_CODE_BYTES];
	} cases[] = {
		{ 16, { 0xf0, 0x48, 0x0f, 0xc7, 0x0f } }, /* lock cmpxchg16b [rdi] */
		{ 2, { 0x66, 0xf0, 0x0f, 0xc1, 0x07 } }, /* lock xadd [rdi], ax */
		{ 8, { 0x0f, 0x7f, 0x07 } }, /* movq [rdi], mm0 */
		{ 0, { 0x62, 0xf1, 0x7f, 0x49, 0x7f, 0x07 } }, /* vmovdqu8 [rdi]{k1}, zmm0 */
		{ 0, { 0x48, 0x89, 0xc7 } }, /* mov rdi, rax */
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		ck_assert_uint_eq(hwp_x86_access_width(cases[i].code), cases[i].width);
}
