/* Names for code that has no symbol: the stubs of a PLT, and the insides of the vDSO. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <string.h>

#include "core/text.h"

#define X86_STUB_BYTES 16
#define X86_INDIRECT_JUMP_BYTES 6
#define X86_JUMP_BYTES 5
#define ARM64_PLT_HEADER_BYTES 32

static uint64_t signed32(const uint8_t *bytes)
{
	uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;

	return (uint64_t)(int64_t)(int32_t)word;
}

static bool add_stub(struct hwp_functions *functions, uint64_t start, uint64_t length,
		     const char *target)
{
	char *name = hwp_format("%s@plt", target ? target : "[indirect]");
	struct hwp_function stub = { start, length, name, .binding = HWP_BINDING_GLOBAL };
	bool added = name && hwp_functions_add(functions, stub, strlen(name));

	hwp_free(name);
	return added;
}

struct relocations {
	Elf *elf;
	GElf_Shdr header, symbols_header;
	Elf_Data *data, *symbols;
};

static bool open_relocations(Elf *elf, const char *name, struct relocations *out)
{
	Elf_Scn *section = hwp_elf_section(elf, name, &out->header);
	Elf_Scn *symbols = section ? elf_getscn(elf, out->header.sh_link) : NULL;

	out->elf = elf;
	if (!symbols || !gelf_getshdr(symbols, &out->symbols_header))
		return false;
	out->data = elf_getdata(section, NULL);
	out->symbols = elf_getdata(symbols, NULL);
	return out->data && out->symbols;
}

static bool relocation_at(const struct relocations *table, int index, GElf_Rela *out)
{
	return hwp_elf_in_table(index, &table->header) && gelf_getrela(table->data, index, out);
}

static const char *target_of(const struct relocations *table, const GElf_Rela *relocation)
{
	uint64_t index = GELF_R_SYM(relocation->r_info);
	GElf_Sym symbol;

	if (!index || index > INT32_MAX || !gelf_getsym(table->symbols, (int)index, &symbol))
		return NULL;
	return elf_strptr(table->elf, table->symbols_header.sh_link, symbol.st_name);
}

/* Maps each slot of the GOT that holds a function to its name, or to NULL. */
static bool list_slots(Elf *elf, const char *section, struct hwp_map *slots)
{
	struct relocations table;
	GElf_Rela relocation;

	if (!open_relocations(elf, section, &table))
		return true;
	for (int i = 0; relocation_at(&table, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		    type != R_X86_64_IRELATIVE)
			continue;
		if (!hwp_map_set(slots, relocation.r_offset,
				 (uintptr_t)target_of(&table, &relocation)))
			return false;
	}
	return true;
}

/* Whatever its flavour, a stub has a `jmp *slot(%rip)`. */
static bool add_x86_stubs(Elf *elf, const char *name, const struct hwp_map *slots,
			  struct hwp_functions *functions)
{
	GElf_Shdr header;
	Elf_Scn *section = hwp_elf_section(elf, name, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	size_t size = data && header.sh_entsize == 8 ? 8 : X86_STUB_BYTES;

	for (size_t at = 0; data && data->d_buf && at + size <= data->d_size; at += size) {
		const uint8_t *bytes = data->d_buf;
		const uint8_t *jump = memmem(bytes + at, size - sizeof(int32_t), "\xff\x25", 2);
		uint64_t slot;

		if (!jump)
			continue;
		slot = header.sh_addr + (uint64_t)(jump - bytes) + X86_INDIRECT_JUMP_BYTES +
		       signed32(jump + 2);
		if (hwp_map_find(slots, slot) &&
		    !add_stub(functions, header.sh_addr + at, size, hwp_map_pointer(slots, slot)))
			return false;
	}
	return true;
}

static bool add_x86_plt(Elf *elf, struct hwp_functions *functions)
{
	struct hwp_map slots = { 0 };
	bool added = list_slots(elf, ".rela.plt", &slots) && list_slots(elf, ".rela.dyn", &slots) &&
		     add_x86_stubs(elf, ".plt", &slots, functions) &&
		     add_x86_stubs(elf, ".plt.sec", &slots, functions) &&
		     add_x86_stubs(elf, ".plt.got", &slots, functions);

	hwp_map_free(&slots);
	return added;
}

/* Stubs follow the order of their relocations. A PLT with anything else in it stays unnamed. */
static bool add_arm64_plt(Elf *elf, struct hwp_functions *functions)
{
	struct relocations table;
	GElf_Rela relocation;
	GElf_Shdr plt;
	uint64_t count, size, start;

	if (!hwp_elf_section(elf, ".plt", &plt) || !open_relocations(elf, ".rela.plt", &table))
		return true;
	count = table.header.sh_size / sizeof(Elf64_Rela);
	size = plt.sh_size == ARM64_PLT_HEADER_BYTES + count * 24 ? 24 : 16;
	if (plt.sh_size != ARM64_PLT_HEADER_BYTES + count * size)
		return true;
	start = plt.sh_addr + ARM64_PLT_HEADER_BYTES;
	for (int i = 0; relocation_at(&table, i, &relocation); i++, start += size)
		if (!add_stub(functions, start, size, target_of(&table, &relocation)))
			return false;
	return true;
}

bool hwp_elf_add_plt(Elf *elf, uint32_t machine, struct hwp_functions *functions)
{
	if (machine == EM_X86_64)
		return add_x86_plt(elf, functions);
	return machine != EM_AARCH64 || add_arm64_plt(elf, functions);
}

/* The distance to the next function in the unwinder's index, or 0. */
static uint64_t length_by_unwind_index(Elf *elf, uint64_t start)
{
	/* Its version, and the encodings that every linker uses. */
	static const uint8_t usual[] = { 1, 0x1b, 0x03, 0x3b };
	const size_t head_bytes = 12, row_bytes = 8;
	GElf_Shdr header;
	Elf_Scn *section = hwp_elf_section(elf, ".eh_frame_hdr", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (!data || data->d_size < head_bytes || memcmp(data->d_buf, usual, sizeof(usual)) != 0)
		return 0;
	for (size_t at = head_bytes; at + row_bytes <= data->d_size; at += row_bytes) {
		uint64_t next = header.sh_addr + signed32((const uint8_t *)data->d_buf + at);

		if (next > start)
			return next - start;
	}
	return 0;
}

/* In the x86 vDSO, clock_gettime and others are a lone jump to a function without a symbol. */
bool hwp_elf_add_jump_targets(Elf *elf, uint32_t machine, struct hwp_functions *functions)
{
	GElf_Shdr text;
	Elf_Scn *section = hwp_elf_section(elf, ".text", &text);
	Elf_Data *data = section && machine == EM_X86_64 ? elf_getdata(section, NULL) : NULL;

	for (size_t i = 0, count = functions->list.count; data && i < count; i++) {
		struct hwp_function target = functions->list.items[i];
		uint64_t end = target.start + target.length - text.sh_addr;
		const uint8_t *jump;

		/* It may have an endbr64 before the jump. */
		if ((target.length != X86_JUMP_BYTES && target.length != X86_JUMP_BYTES + 4) ||
		    end < X86_JUMP_BYTES || end > data->d_size)
			continue;
		jump = (const uint8_t *)data->d_buf + end - X86_JUMP_BYTES;
		if (*jump != 0xe9)
			continue;
		target.start += target.length + signed32(jump + 1);
		target.length = length_by_unwind_index(elf, target.start);
		target.open_ended = true;
		if (!HWP_PUSH(&functions->list, target))
			return false;
	}
	return true;
}

#endif
