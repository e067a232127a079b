#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <string.h>

static uint8_t binding_of(const GElf_Sym *symbol)
{
	if (GELF_ST_BIND(symbol->st_info) == STB_WEAK)
		return HWP_BINDING_WEAK;
	return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? HWP_BINDING_LOCAL : HWP_BINDING_GLOBAL;
}

static bool may_be_code(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

/* Local labels, and Arm's marks between code and data. */
static bool is_label(const char *name)
{
	return !name[0] || name[0] == '$' || strncmp(name, ".L", 2) == 0;
}

struct hwp_function hwp_elf_function_of(const GElf_Sym *symbol, const char *name, uint32_t machine)
{
	return (struct hwp_function){
		/* The lowest bit says that it is Thumb code. */
		.start = machine == EM_ARM ? symbol->st_value & ~UINT64_C(1) : symbol->st_value,
		.length = symbol->st_size,
		.name = name && may_be_code(symbol) && !is_label(name) ? name : NULL,
		.binding = binding_of(symbol),
		.open_ended = !symbol->st_size,
	};
}

static bool add_symbol(Elf *elf, uint32_t machine, const GElf_Shdr *table, const GElf_Sym *symbol,
		       struct hwp_functions *functions)
{
	struct hwp_function function = hwp_elf_function_of(
		symbol, elf_strptr(elf, table->sh_link, symbol->st_name), machine);
	GElf_Shdr section;

	if (!function.name || !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    function.start - section.sh_addr >= section.sh_size)
		return true;
	if (function.open_ended) {
		/* The dynamic table leaves functions out, so the next one there tells nothing. */
		if (table->sh_type == SHT_DYNSYM)
			return true;
		function.length = section.sh_addr + section.sh_size - function.start;
	}
	return hwp_functions_add(functions, function, 1 + strcspn(function.name + 1, "@"));
}

static bool add_table(Elf *elf, uint32_t machine, const char *name, struct hwp_functions *functions)
{
	GElf_Shdr header;
	Elf_Scn *section = hwp_elf_section(elf, name, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; data && hwp_elf_in_table(i, &header) && gelf_getsym(data, i, &symbol); i++)
		if (may_be_code(&symbol) && !add_symbol(elf, machine, &header, &symbol, functions))
			return false;
	return true;
}

struct reading {
	const struct hwp_elf_file *file;
	struct hwp_functions *functions;
};

static int read_functions(void *user)
{
	const struct hwp_elf_file *file = ((struct reading *)user)->file;
	struct hwp_functions *functions = ((struct reading *)user)->functions;
	struct hwp_open_elf open;
	int rc = hwp_elf_open(file, &open);
	bool added;

	if (rc < 0)
		return rc;
	added = (file->symbol_bytes || hwp_elf_add_exports(open.elf, file, functions)) &&
		add_table(open.elf, file->machine, file->has_symtab ? ".symtab" : ".dynsym",
			  functions) &&
		hwp_elf_add_plt(open.elf, file->machine, functions) &&
		(!file->is_vdso || hwp_elf_add_jump_targets(open.elf, file->machine, functions));
	hwp_elf_close(&open);
	return added ? 0 : -ENOMEM;
}

int hwp_elf_read_functions(const struct hwp_elf_file *file, struct hwp_functions *functions)
{
	return hwp_elfutils_run(read_functions, &(struct reading){ file, functions });
}

static bool add_variable(Elf *elf, const GElf_Shdr *table, const GElf_Sym *symbol,
			 struct hwp_functions *variables)
{
	struct hwp_function variable = { symbol->st_value, symbol->st_size,
					 .binding = binding_of(symbol) };
	GElf_Shdr section;

	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || !symbol->st_size ||
	    symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_ALLOC))
		return true;
	variable.name = elf_strptr(elf, table->sh_link, symbol->st_name);
	return !variable.name || is_label(variable.name) ||
	       hwp_functions_add(variables, variable, 1 + strcspn(variable.name + 1, "@"));
}

static int read_variables(void *user)
{
	const struct reading *reading = user;
	struct hwp_open_elf open;
	int rc = hwp_elf_open(reading->file, &open);
	GElf_Shdr header;
	Elf_Scn *section;
	Elf_Data *data;
	GElf_Sym symbol;

	if (rc < 0)
		return rc;
	section = hwp_elf_section(open.elf, reading->file->has_symtab ? ".symtab" : ".dynsym",
				  &header);
	data = section ? elf_getdata(section, NULL) : NULL;
	for (int i = 0;
	     rc == 0 && data && hwp_elf_in_table(i, &header) && gelf_getsym(data, i, &symbol); i++)
		rc = add_variable(open.elf, &header, &symbol, reading->functions) ? 0 : -ENOMEM;
	hwp_elf_close(&open);
	return rc;
}

int hwp_elf_read_variables(const struct hwp_elf_file *file, struct hwp_functions *variables)
{
	return hwp_elfutils_run(read_variables, &(struct reading){ file, variables });
}

#endif
