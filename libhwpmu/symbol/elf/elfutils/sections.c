/* The bytes of sections, however they are compressed. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <stdio.h>
#include <string.h>
#if HWP_HAVE_ZSTD
#include <zstd.h>
#endif

#include "core/parse.h"

#define COMPRESSED_BY_ZSTD 2
/* A zstd block takes at least 4 bytes, and gives at most 128 KiB. */
#define MAX_ZSTD_RATIO 32768

Elf_Scn *hwp_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	while ((section = elf_nextscn(elf, section))) {
		const char *found = gelf_getshdr(section, header)
					    ? elf_strptr(elf, names, header->sh_name)
					    : NULL;

		if (found && header->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

static int take_data(const Elf_Data *data, struct hwp_elf_section *out)
{
	if (!data || (!data->d_buf && data->d_size))
		return -ENOEXEC;
	out->bytes = data->d_buf;
	out->size = data->d_size;
	return 0;
}

#if HWP_HAVE_ZSTD
/* libelf does this only from version 0.189, and only if it was built to. */
static int unpack_zstd(struct hwp_open_elf *open, Elf_Scn *section, uint64_t size,
		       struct hwp_elf_section *out)
{
	size_t skipped = gelf_fsize(open->elf, ELF_T_CHDR, 1, EV_CURRENT), got;
	struct hwp_elf_section packed;
	ZSTD_DCtx *unpacker;
	uint8_t *bytes;

	if (take_data(elf_rawdata(section, NULL), &packed) < 0 || packed.size < skipped ||
	    size / MAX_ZSTD_RATIO > packed.size || size >= SIZE_MAX)
		return -ENOEXEC;
	bytes = hwp_malloc((size_t)size + 1);
	if (!bytes || !HWP_PUSH(&open->unpacked, bytes)) {
		hwp_free(bytes);
		return -ENOMEM;
	}
	unpacker = ZSTD_createDCtx();
	if (!unpacker)
		return -ENOMEM;
	got = ZSTD_decompressDCtx(unpacker, bytes, (size_t)size, packed.bytes + skipped,
				  packed.size - skipped);
	ZSTD_freeDCtx(unpacker);
	if (got != size)
		return -ENOEXEC;
	out->bytes = bytes;
	out->size = got;
	return 0;
}
#endif

static int unpack(struct hwp_open_elf *open, Elf_Scn *section, struct hwp_elf_section *out)
{
	GElf_Chdr header;

	if (!gelf_getchdr(section, &header))
		return -ENOEXEC;
#if HWP_HAVE_ZSTD
	if (header.ch_type == COMPRESSED_BY_ZSTD)
		return unpack_zstd(open, section, header.ch_size, out);
#else
	(void)open;
#endif
	if (elf_compress(section, 0, 0) < 0)
		return header.ch_type == ELFCOMPRESS_ZLIB ? -ENOEXEC : -ENOTSUP;
	return take_data(elf_getdata(section, NULL), out);
}

/* The older way: ".zdebug_info" for ".debug_info". */
static int read_gnu_section(struct hwp_open_elf *open, const char *name,
			    struct hwp_elf_section *out)
{
	char packed_name[64];
	GElf_Shdr header;
	Elf_Scn *section;

	snprintf(packed_name, sizeof(packed_name), ".z%s", name + 1);
	section = hwp_elf_section(open->elf, packed_name, &header);
	if (!section)
		return 0;
	if (elf_compress_gnu(section, 0, 0) < 0)
		return -ENOEXEC;
	return take_data(elf_getdata(section, NULL), out);
}

int hwp_elf_read_section(struct hwp_open_elf *open, const char *name, struct hwp_elf_section *out)
{
	GElf_Shdr header;
	Elf_Scn *section = hwp_elf_section(open->elf, name, &header);

	*out = (struct hwp_elf_section){ 0 };
	if (!section)
		return hwp_starts_with(name, ".debug_") ? read_gnu_section(open, name, out) : 0;
	out->address = header.sh_addr;
	if (header.sh_flags & SHF_COMPRESSED)
		return unpack(open, section, out);
	return take_data(elf_rawdata(section, NULL), out);
}

#endif
