/* What the loader reads of a binary, which is there even without section headers. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include "symbol/elf/reader.h"

Elf_Data *hwp_elf_data_at(Elf *elf, const struct hwp_elf_file *file, uint64_t address,
			  uint64_t size, Elf_Type type)
{
	const struct hwp_segment *segment = hwp_elf_segment_at(file, address);

	/* glibc relocates some addresses in memory, and other loaders don't. */
	if (!segment) {
		address -= file->image_bias;
		segment = hwp_elf_segment_at(file, address);
	}
	if (!segment)
		return NULL;
	size = HWP_MIN(size, segment->length - (address - segment->address));
	return elf_getdata_rawchunk(elf, (int64_t)(segment->offset + (address - segment->address)),
				    (size_t)HWP_MIN(size, SIZE_MAX), type);
}

uint64_t hwp_elf_dynamic_value(Elf *elf, int64_t tag)
{
	GElf_Phdr header;
	GElf_Dyn entry;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		Elf_Data *data;

		if (header.p_type != PT_DYNAMIC)
			continue;
		data = elf_getdata_rawchunk(elf, (int64_t)header.p_offset, (size_t)header.p_filesz,
					    ELF_T_DYN);
		for (int at = 0; gelf_getdyn(data, at, &entry) && entry.d_tag != DT_NULL; at++)
			if (entry.d_tag == tag)
				return entry.d_un.d_val;
		break;
	}
	return 0;
}

static struct hwp_reader read_at(Elf *elf, const struct hwp_elf_file *file, uint64_t address,
				 uint64_t size)
{
	Elf_Data *data = address ? hwp_elf_data_at(elf, file, address, size, ELF_T_BYTE) : NULL;

	return (struct hwp_reader){ data ? data->d_buf : NULL, data ? data->d_size : 0,
				    hwp_elf_is_big_endian(elf) };
}

/* GNU's table has no count. The last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(Elf *elf, const struct hwp_elf_file *file, uint64_t address)
{
	const uint64_t header_bytes = 16, longest_chain = 65536;
	struct hwp_reader words = read_at(elf, file, address, header_bytes);
	uint64_t buckets = hwp_read_number(&words, 4), first = hwp_read_number(&words, 4), last = 0;

	address += header_bytes +
		   hwp_read_number(&words, 4) * gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	for (words = read_at(elf, file, address, 4 * buckets); words.size;) {
		uint64_t start = hwp_read_number(&words, 4);

		last = HWP_MAX(last, start);
	}
	if (last < first)
		return 0;
	words = read_at(elf, file, address + 4 * (buckets + last - first), 4 * longest_chain);
	while (words.size && !(hwp_read_number(&words, 4) & 1))
		last++;
	return last + 1;
}

bool hwp_elf_add_exports(Elf *elf, const struct hwp_elf_file *file, struct hwp_functions *functions)
{
	uint64_t gnu_hash = hwp_elf_dynamic_value(elf, DT_GNU_HASH);
	struct hwp_reader hash = read_at(elf, file, hwp_elf_dynamic_value(elf, DT_HASH), 8);
	uint64_t count =
		gnu_hash ? count_by_gnu_hash(elf, file, gnu_hash) : hwp_number_at(hash, 4, 4);
	struct hwp_reader names = read_at(elf, file, hwp_elf_dynamic_value(elf, DT_STRTAB),
					  hwp_elf_dynamic_value(elf, DT_STRSZ));
	Elf_Data *table =
		hwp_elf_data_at(elf, file, hwp_elf_dynamic_value(elf, DT_SYMTAB),
				count * gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT), ELF_T_SYM);
	GElf_Sym symbol;

	for (int i = 0; table && i < INT32_MAX && gelf_getsym(table, i, &symbol); i++) {
		struct hwp_function function = hwp_elf_function_of(
			&symbol, hwp_text_at(names, symbol.st_name), file->machine);
		const struct hwp_segment *segment = hwp_elf_segment_at(file, function.start);

		if (function.name && function.length && segment && segment->executable &&
		    !hwp_functions_add(functions, function, strlen(function.name)))
			return false;
	}
	return true;
}

#endif
