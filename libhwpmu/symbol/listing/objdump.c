/* Disassembly by the objdump of GNU binutils or of LLVM, which know the newest instructions. */
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "os/tool.h"
#include "symbol/listing/binary.h"
#include "symbol/resolve/resolver.h"
#include "text/short_name.h"

/* GNU's usually knows only the machine's own architecture. */
static const struct {
	uint32_t machine; /* EM_NONE for any */
	const char *name;
} tools[] = {
	{ EM_NONE, "objdump" },
	{ EM_X86_64, "x86_64-linux-gnu-objdump" },
	{ EM_AARCH64, "aarch64-linux-gnu-objdump" },
	{ EM_PPC64, "powerpc64le-linux-gnu-objdump" },
	{ EM_NONE, "llvm-objdump" },
};

struct listing {
	struct hwp_reopened *binary;
	uint64_t start, end;
	bool intel_syntax;
	struct hwp_pool *texts;
	struct hwp_instructions *out;
};

/* The tools pad the mnemonic with spaces or with a tab. */
static void add_words(struct hwp_text *text, const char *words, const char *end)
{
	for (const char *at = words; at < end; at++)
		if (!hwp_is_space(*at) || (at + 1 < end && !hwp_is_space(at[1])))
			hwp_text_add(text, hwp_is_space(*at) ? " " : at, 1);
}

/*
 * An address is followed by a label such as "<main+0x10>". The tool's is mangled, and in a stripped
 * binary it is that of the nearest export, which has nothing to do with the address.
 */
static int add_label(const struct listing *listing, struct hwp_text *text, const char *number,
		     const char *label)
{
	const struct hwpmu_symbol *symbol = NULL;
	uint64_t address = 0;
	int rc = 0;

	if (hwp_scan_u64(&number, 16, &address))
		rc = hwp_reopened_describe(listing->binary, address, false, &symbol);
	if (rc < 0 || (address > listing->start && address < listing->end))
		return rc;
	if (symbol && symbol->function) {
		hwp_text_puts(text, " <");
		hwp_shorten_name(text, symbol->function);
		if (symbol->start && address != symbol->start)
			hwp_text_printf(text, "+0x%" PRIx64, address - symbol->start);
		hwp_text_puts(text, ">");
	} else if (!symbol &&
		   (listing->binary->module->binary->file.has_symtab || !strpbrk(label, "+-"))) {
		hwp_text_add(text, label, (size_t)(strrchr(label, '>') - label) + 1);
	}
	return 0;
}

static int add_instruction(const struct listing *listing, uint64_t address, const char *words)
{
	const char *label = strstr(words, " <"), *number = label;
	const char *after = label ? strrchr(label, '>') : NULL;
	struct hwp_instruction instruction = { address };
	struct hwp_text text = { 0 };
	int rc = 0;

	if (after) {
		while (number > words && strchr("0123456789abcdef", number[-1]))
			number--;
		add_words(&text, words, label);
		rc = add_label(listing, &text, number, label);
		words = after + 1;
	}
	add_words(&text, words, words + strlen(words));
	if (rc == 0 && !text.failed)
		instruction.text = hwp_pool_intern(listing->texts, text.data ? text.data : "");
	hwp_text_free(&text);
	if (rc < 0)
		return rc;
	return instruction.text && HWP_PUSH(listing->out, instruction) ? 0 : -ENOMEM;
}

/* An instruction's line is its address, a colon and its words. */
static int parse(const struct listing *listing, char *output)
{
	const struct hwp_instructions *out = listing->out;
	uint64_t next = listing->start;
	int rc = 0;

	while (rc == 0 && output) {
		const char *at = hwp_skip_space(strsep(&output, "\n"));
		uint64_t address;

		if (!hwp_scan_u64(&at, 16, &address) || *at != ':' || address < next ||
		    address >= listing->end)
			continue;
		rc = add_instruction(listing, address, hwp_skip_space(at + 1));
		next = address + 1;
	}
	return rc == 0 && (!out->count || out->items[0].address != listing->start) ? -ENOEXEC : rc;
}

static int try_tool(const struct listing *listing, const char *tool, int input)
{
	char start[40], end[40];
	/* The descriptor is of the file that was checked, whatever has its name by now. */
	const char *words[] = { tool,
				"-dz",
				"--no-show-raw-insn",
				start,
				end,
				"/proc/self/fd/0",
				listing->intel_syntax ? "-Mintel" : NULL,
				NULL };
	struct hwp_text output = { 0 };
	int rc;

	snprintf(start, sizeof(start), "--start-address=0x%" PRIx64, listing->start);
	snprintf(end, sizeof(end), "--stop-address=0x%" PRIx64, listing->end);
	listing->out->count = 0;
	rc = hwp_tool_run(words, input, &output);
	if (rc == 0)
		rc = parse(listing, output.data);
	hwp_text_free(&output);
	return rc;
}

static int try_tools(const struct listing *listing, uint32_t machine, int input)
{
	int failure = -ENOENT;

	for (size_t i = 0; i < HWP_LENGTH(tools); i++) {
		int rc = -ENOENT;

		if (tools[i].machine == EM_NONE || tools[i].machine == machine)
			rc = try_tool(listing, tools[i].name, input);
		if (rc == 0 || hwp_is_shortage(rc))
			return rc;
		/* That is also what a folder in the PATH gives which may not be searched. */
		if (rc != -ENOENT && rc != -EACCES)
			failure = -ENOEXEC;
	}
	return failure;
}

/* Gives a descriptor. */
static int open_bytes(const struct hwp_elf_file *file)
{
	int fd = file->image ? hwp_sys_memfd("hwpmu-image") : hwp_elf_descriptor(file);
	int rc = fd >= 0 && file->image ? hwp_write_all(fd, file->image, file->image_size) : 0;

	if (rc < 0)
		hwp_sys_close(fd);
	return rc < 0 ? rc : fd;
}

int hwp_disassemble(struct hwp_reopened *binary, uint64_t start, uint64_t end, bool intel_syntax,
		    struct hwp_pool *texts, struct hwp_instructions *out)
{
	const struct hwp_elf_file *file = &binary->module->binary->file;
	bool is_x86 = file->machine == EM_X86_64 || file->machine == EM_386;
	struct listing listing = { binary, start, end, intel_syntax && is_x86, texts, out };
	int input = open_bytes(file), rc = input;

	if (input >= 0) {
		rc = try_tools(&listing, file->machine, input);
		hwp_sys_close(input);
		if (rc < 0)
			return rc;
		rc = hwp_elf_check(file);
	}
	return rc == 0 || hwp_is_shortage(rc) ? rc : -ESTALE;
}
