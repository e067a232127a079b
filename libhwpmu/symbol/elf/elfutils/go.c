/* Finding Go's table in a binary. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

/* Words of the runtime's description of a module, which starts with the table's address. */
#define MODULE_FIRST_FUNCTION 20
#define MODULE_TEXT 22

struct search {
	const struct hwp_elf_file *file;
	struct hwp_go_table *table;
	uint8_t **bytes;
	struct hwp_open_elf open;
};

static bool has_go_note(Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset,
					      (size_t)segment->p_filesz, ELF_T_NHDR);
	size_t at = 0, name, content;
	GElf_Nhdr note;

	while (data && (at = gelf_getnote(data, at, &note, &name, &content)))
		if (note.n_namesz >= sizeof("Go") &&
		    memcmp((const char *)data->d_buf + name, "Go", sizeof("Go")) == 0)
			return true;
	return false;
}

static Elf_Scn *table_section(Elf *elf, GElf_Shdr *header)
{
	Elf_Scn *section = hwp_elf_section(elf, ".gopclntab", header);

	return section ? section : hwp_elf_section(elf, ".data.rel.ro.gopclntab", header);
}

bool hwp_elf_is_go(Elf *elf)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	if (table_section(elf, &section) || hwp_elf_section(elf, ".go.buildinfo", &section))
		return true;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && has_go_note(elf, &segment))
			return true;
	return false;
}

/* Some linkers leave an address out of the data, and give it only in its relocation. */
static void relocate(const struct search *search, uint8_t *bytes, size_t size, uint64_t address)
{
	Elf *elf = search->open.elf;
	uint64_t table = hwp_elf_dynamic_value(elf, DT_RELA);
	Elf_Data *data = table ? hwp_elf_data_at(elf, search->file, table,
						 hwp_elf_dynamic_value(elf, DT_RELASZ), ELF_T_RELA)
			       : NULL;
	size_t word = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	bool big_endian = hwp_elf_is_big_endian(elf);
	GElf_Rela entry;

	for (int i = 0; data && i < INT32_MAX && gelf_getrela(data, i, &entry); i++) {
		uint64_t at = entry.r_offset - address;

		if (GELF_R_SYM(entry.r_info) || at > size || size - at < word)
			continue;
		for (size_t byte = 0; byte < word; byte++)
			bytes[at + (big_endian ? word - 1 - byte : byte)] =
				(uint8_t)((uint64_t)entry.r_addend >> 8 * byte);
	}
}

/* Leaves `*out` empty for what the file does not have. The caller frees its bytes. */
static int read_data(const struct search *search, const struct hwp_segment *part,
		     struct hwp_reader *out)
{
	const struct hwp_elf_file *file = search->file;
	uint64_t file_size = file->image ? file->image_size : (uint64_t)file->status.st_size;
	uint8_t *bytes;
	ssize_t got;

	*out = (struct hwp_reader){ .big_endian = hwp_elf_is_big_endian(search->open.elf) };
	if (!part->length || part->length > HWP_MIN(file_size, SIZE_MAX))
		return 0;
	out->bytes = bytes = hwp_malloc((size_t)part->length);
	got = bytes ? hwp_elf_read_bytes(file, bytes, (size_t)part->length, part->offset) : -ENOMEM;
	if (got < 0)
		return (int)got;
	out->size = (size_t)got;
	relocate(search, bytes, out->size, part->address);
	return 0;
}

/* From Go 1.26 on, only the runtime's own data say where the text starts. */
static int find_text_start(const struct search *search, uint64_t table_address)
{
	struct hwp_go_table *table = search->table;
	uint64_t first = hwp_go_table_address(table, 0);
	size_t word = table->word_bytes;
	int rc = 0;

	for (size_t i = search->file->segments.count; rc == 0 && !table->text_start && i-- > 0;) {
		struct hwp_reader data;

		rc = read_data(search, &search->file->segments.items[i], &data);
		for (size_t at = 0; !table->text_start && at < data.size; at += word) {
			uint64_t text;

			if (hwp_number_at(data, at, word) != table_address)
				continue;
			text = hwp_number_at(data, at + MODULE_TEXT * word, word);
			if (hwp_number_at(data, at + MODULE_FIRST_FUNCTION * word, word) ==
			    text + first)
				table->text_start = text;
		}
		hwp_free(data.bytes);
	}
	return rc;
}

/* A program may carry another one as data, whose table is then not about this file's code. */
static bool describes_code(const struct search *search)
{
	const struct hwp_go_table *table = search->table;
	const struct hwp_segment *segment =
		hwp_elf_segment_at(search->file, hwp_go_table_address(table, 0));

	return segment && segment->executable &&
	       segment == hwp_elf_segment_at(search->file,
					     hwp_go_table_address(table, table->count - 1));
}

/* 1 if the part of the file holds the table, else 0. */
static int scan(struct search *search, const struct hwp_segment *part)
{
	struct hwp_go_table *table = search->table;
	struct hwp_reader data;
	int rc = read_data(search, part, &data);

	for (size_t at = -part->address % 4; rc == 0 && at < data.size; at += 4) {
		if (data.bytes[at] < 0xf0 ||
		    !hwp_go_table_open(data.bytes + at, data.size - at, table))
			continue;
		if (table->layout == HWP_GO_1_18 && !table->text_start)
			rc = find_text_start(search, part->address + at);
		if (rc == 0 && describes_code(search)) {
			*search->bytes = (uint8_t *)(uintptr_t)data.bytes;
			return 1;
		}
	}
	*table = (struct hwp_go_table){ 0 };
	hwp_free(data.bytes);
	return rc;
}

static int find_table(void *user)
{
	struct search *search = user;
	const struct hwp_elf_file *file = search->file;
	GElf_Shdr header;
	int rc = hwp_elf_open(file, &search->open);

	if (rc == 0 && table_section(search->open.elf, &header))
		rc = scan(search, &(struct hwp_segment){ header.sh_addr, header.sh_offset,
							 header.sh_size });
	/* An outside linker merges that section into another. */
	for (size_t i = file->segments.count; rc == 0 && i-- > 0;)
		rc = scan(search, &file->segments.items[i]);
	hwp_elf_close(&search->open);
	return rc ? HWP_MIN(rc, 0) : -ENOTSUP;
}

int hwp_elf_read_go_table(const struct hwp_elf_file *file, struct hwp_go_table *table,
			  uint8_t **bytes)
{
	*bytes = NULL;
	return hwp_elfutils_run(find_table, &(struct search){ file, table, bytes });
}

#endif
