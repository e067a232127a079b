/* Getting at the bytes of a binary that unwinding needs. */
#include <errno.h>
#include <string.h>

#include "symbol/elf/elfutils/open.h"
#include "symbol/unwind/tables.h"

#if HWP_HAVE_ELFUTILS

struct reading {
	const struct hwp_elf_file *file;
	enum hwp_frames_source source;
	struct hwp_frame_sections *sections;
	struct hwp_open_elf *open;
	struct hwp_cfi_section format;
};

static int read_named(struct reading *reading, const char *name, struct hwp_cfi_section *out)
{
	struct hwp_elf_section section = { 0 };
	int rc = hwp_elf_read_section(reading->open, name, &section);

	if (rc == 0 && section.size) {
		*out = reading->format;
		out->bytes = section.bytes;
		out->size = section.size;
		out->address = section.address;
	}
	return rc;
}

/* Reads from an address to the end of its segment, or `limit` bytes. */
static void read_loaded(struct reading *reading, uint64_t address, uint64_t limit,
			struct hwp_cfi_section *out)
{
	for (size_t i = 0; i < reading->file->segments.count && !out->size; i++) {
		const struct hwp_segment *segment = &reading->file->segments.items[i];
		uint64_t skipped = address - segment->address;
		uint64_t size = HWP_MIN(limit, segment->length - skipped);
		Elf_Data *data = NULL;

		if (skipped < segment->length && size <= INT32_MAX)
			data = elf_getdata_rawchunk(reading->open->elf,
						    (int64_t)(segment->offset + skipped),
						    (size_t)size, ELF_T_BYTE);
		if (data && data->d_buf) {
			*out = reading->format;
			out->bytes = data->d_buf;
			out->size = data->d_size;
			out->address = address;
		}
	}
}

/* The program headers lead to the tables even in a file that has lost its section headers. */
static void read_header(struct reading *reading)
{
	struct hwp_frame_sections *sections = reading->sections;
	struct hwp_cfi_header header;
	GElf_Phdr segment;
	size_t count;

	if (elf_getphdrnum(reading->open->elf, &count) != 0)
		return;
	for (size_t i = 0; i < HWP_MIN(count, UINT16_MAX); i++)
		if (gelf_getphdr(reading->open->elf, (int)i, &segment) &&
		    segment.p_type == PT_GNU_EH_FRAME)
			read_loaded(reading, segment.p_vaddr, segment.p_filesz, &sections->header);
	if (!sections->header.size || sections->frames[HWP_FRAMES_EH].size)
		return;
	hwp_cfi_read_header(&sections->header, &header);
	read_loaded(reading, header.frames_address, INT32_MAX, &sections->frames[HWP_FRAMES_EH]);
}

static int read_go(struct reading *reading)
{
	struct hwp_go_frames *go = &reading->sections->go;
	struct hwp_cfi_section table = { 0 };
	int rc = read_named(reading, ".gopclntab", &table);
	GElf_Shdr text;

	if (rc == 0 && !table.size)
		rc = read_named(reading, ".data.rel.ro.gopclntab", &table);
	if (table.size && hwp_elf_section(reading->open->elf, ".text", &text))
		*go = (struct hwp_go_frames){
			{ table.bytes, table.bytes + table.size, table.big_endian }, text.sh_addr
		};
	return rc;
}

static int read_sections(struct reading *reading)
{
	struct hwp_cfi_section *frames = reading->sections->frames;
	GElf_Ehdr header;
	int rc;

	if (!gelf_getehdr(reading->open->elf, &header))
		return -ENOEXEC;
	reading->format = (struct hwp_cfi_section){
		.word_size = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8,
		.big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB,
		.is_debug_frame = reading->source != HWP_FRAMES_EH,
	};
	if (reading->format.is_debug_frame)
		return read_named(reading, ".debug_frame", &frames[reading->source]);
	reading->sections->entry_point = header.e_entry;
	rc = read_named(reading, ".eh_frame", &frames[HWP_FRAMES_EH]);
	if (rc == 0)
		rc = read_named(reading, ".bolt.org.eh_frame", &frames[HWP_FRAMES_EH_BEFORE_BOLT]);
	if (rc == 0)
		read_header(reading);
	return rc == 0 ? read_go(reading) : rc;
}

static int open_and_read(void *user)
{
	struct reading *reading = user;
	int rc = hwp_elf_open(reading->file, reading->open);

	if (rc == 0)
		rc = read_sections(reading);
	hwp_elf_detach(reading->open);
	return rc;
}

static void close_file(struct hwp_open_elf *open)
{
	if (open)
		hwp_elf_close(open);
	hwp_free(open);
}

int hwp_frame_sections_read(const struct hwp_elf_file *file, enum hwp_frames_source source,
			    struct hwp_frame_sections *sections)
{
	struct hwp_frame_sections read = *sections;
	struct reading reading = { file, source, &read, hwp_calloc(1, sizeof(*reading.open)) };
	int rc = reading.open ? hwp_elfutils_run(open_and_read, &reading) : -ENOMEM;

	if (rc < 0) {
		close_file(reading.open);
		return rc;
	}
	read.files[source] = reading.open;
	*sections = read;
	return 0;
}

void hwp_frame_sections_free(struct hwp_frame_sections *sections)
{
	for (size_t i = 0; i < HWP_FRAMES_SOURCES; i++)
		close_file(sections->files[i]);
}

struct byte_reading {
	const struct hwp_elf_file *file;
	uint64_t offset;
	void *out;
	size_t size;
};

static int read_bytes(void *user)
{
	const struct byte_reading *reading = user;
	struct hwp_open_elf open;
	int rc = hwp_elf_open(reading->file, &open);

	if (rc < 0)
		return rc;
	rc = (int)hwp_sys_pread(open.fd, reading->out, reading->size, reading->offset);
	hwp_elf_close(&open);
	return rc;
}

int hwp_read_file_bytes(const struct hwp_elf_file *file, uint64_t offset, void *out, size_t size)
{
	if (!file->image)
		return hwp_elfutils_run(read_bytes,
					&(struct byte_reading){ file, offset, out, size });
	if (offset >= file->image_size)
		return 0;
	size = HWP_MIN(size, file->image_size - (size_t)offset);
	memcpy(out, file->image + offset, size);
	return (int)size;
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

int hwp_frame_sections_read(const struct hwp_elf_file *file, enum hwp_frames_source source,
			    struct hwp_frame_sections *sections)
{
	return -ENOTSUP;
}

void hwp_frame_sections_free(struct hwp_frame_sections *sections)
{
}

int hwp_read_file_bytes(const struct hwp_elf_file *file, uint64_t offset, void *out, size_t size)
{
	return -ENOTSUP;
}

#endif
