/* MiniDebugInfo: an ELF file with the symbols that stripping took, packed by xz into a section. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS && HWP_HAVE_LZMA

#include <lzma.h>

/* For the result, and for the decoder. */
#define MAX_BYTES (512 << 20)
#define STEP_BYTES (64 << 10)

struct unpacking {
	const struct hwp_elf_file *outer;
	HWP_ARRAY(uint8_t) image;
};

static int unpack(struct unpacking *unpacking, const struct hwp_elf_section *packed)
{
	lzma_stream stream = { .next_in = packed->bytes, .avail_in = packed->size };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_BYTES, 0);

	while (result == LZMA_OK && unpacking->image.count < MAX_BYTES) {
		if (!HWP_RESERVE(&unpacking->image, unpacking->image.count + STEP_BYTES)) {
			result = LZMA_MEM_ERROR;
			break;
		}
		stream.next_out = unpacking->image.items + unpacking->image.count;
		stream.avail_out = STEP_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		unpacking->image.count += STEP_BYTES - stream.avail_out;
	}
	lzma_end(&stream);
	if (result == LZMA_MEM_ERROR)
		return -ENOMEM;
	return result == LZMA_STREAM_END ? 0 : -ENOEXEC;
}

static int read_and_unpack(void *user)
{
	struct unpacking *unpacking = user;
	struct hwp_elf_section packed;
	struct hwp_open_elf open;
	int rc = hwp_elf_open(unpacking->outer, &open);

	if (rc == 0)
		rc = hwp_elf_read_section(&open, ".gnu_debugdata", &packed);
	if (rc == 0)
		rc = unpack(unpacking, &packed);
	hwp_elf_close(&open);
	return rc;
}

int hwp_elf_inspect_mini_debug(const struct hwp_elf_file *outer, struct hwp_elf_file *file)
{
	struct unpacking unpacking = { outer };
	int rc = hwp_elfutils_run(read_and_unpack, &unpacking);

	if (rc == 0)
		return hwp_elf_inspect_image((char *)unpacking.image.items, unpacking.image.count,
					     0, file);
	*file = (struct hwp_elf_file){ 0 };
	HWP_ARRAY_FREE(&unpacking.image);
	return rc;
}

#else

#include <errno.h>

int hwp_elf_inspect_mini_debug(const struct hwp_elf_file *outer, struct hwp_elf_file *file)
{
	(void)outer;
	*file = (struct hwp_elf_file){ 0 };
	return -ENOTSUP;
}

#endif
