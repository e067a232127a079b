/* Looking up a symbol in a binary as another process has loaded it, wherever its file is. */
#include <link.h>
#include <string.h>

#include "frames.h"

#define MOST_ENTRIES 256

struct tables {
	uint64_t bias, symbols, strings, hashes;
};

static uint64_t find_dynamic(struct hwp_peeker *peeker, uint64_t image, uint64_t *bias)
{
	uint64_t dynamic = 0;
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;

	if (!hwp_peek(peeker, image, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	for (size_t i = 0; i < HWP_MIN(header.e_phnum, MOST_ENTRIES); i++) {
		if (!hwp_peek(peeker, image + header.e_phoff + i * sizeof(segment), &segment,
			      sizeof(segment)))
			return 0;
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			*bias = image - segment.p_vaddr;
		if (segment.p_type == PT_DYNAMIC)
			dynamic = segment.p_vaddr;
	}
	return dynamic ? *bias + dynamic : 0;
}

static struct tables find_tables(struct hwp_peeker *peeker, uint64_t image)
{
	struct tables tables = { 0 };
	uint64_t dynamic = find_dynamic(peeker, image, &tables.bias);
	ElfW(Dyn) entry;

	for (size_t i = 0; dynamic && i < MOST_ENTRIES; i++) {
		uint64_t address;

		if (!hwp_peek(peeker, dynamic + i * sizeof(entry), &entry, sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			break;
		/* Some loaders have added the bias already. */
		address = entry.d_un.d_ptr + (entry.d_un.d_ptr < tables.bias ? tables.bias : 0);
		if (entry.d_tag == DT_SYMTAB)
			tables.symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			tables.strings = address;
		else if (entry.d_tag == DT_GNU_HASH)
			tables.hashes = address;
	}
	return tables;
}

static uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;

	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	return hash;
}

uint64_t find_exported(struct hwp_peeker *peeker, uint64_t image, const char *name)
{
	struct tables tables = find_tables(peeker, image);
	struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
	} head;
	uint32_t index = 0, link = 0;
	uint64_t buckets;
	char found[64];

	if (!tables.hashes || !hwp_peek(peeker, tables.hashes, &head, sizeof(head)) ||
	    !head.buckets)
		return 0;
	buckets = tables.hashes + sizeof(head) + head.filter_words * sizeof(ElfW(Addr));
	hwp_peek(peeker, buckets + gnu_hash(name) % head.buckets * sizeof(index), &index,
		 sizeof(index));
	for (int i = 0; index >= head.first_symbol && !(link & 1) && i < MOST_ENTRIES;
	     i++, index++) {
		uint64_t place = (uint64_t)head.buckets + index - head.first_symbol;
		ElfW(Sym) symbol;

		if (!hwp_peek(peeker, buckets + place * sizeof(link), &link, sizeof(link)) ||
		    !hwp_peek(peeker, tables.symbols + index * sizeof(symbol), &symbol,
			      sizeof(symbol)))
			return 0;
		if (symbol.st_shndx != SHN_UNDEF &&
		    hwp_peek(peeker, tables.strings + symbol.st_name, found, strlen(name) + 1) &&
		    memcmp(found, name, strlen(name) + 1) == 0)
			return tables.bias + symbol.st_value;
	}
	return 0;
}
