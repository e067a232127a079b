/* Reaching the bytes of a file, and only while it is the one that was inspected. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <string.h>

#include "os/process_view.h"

#define CHECKSUM_STEP_BYTES (256 << 10)
#define CRC32_POLYNOMIAL 0xedb88320

static int open_regular(const char *path)
{
	struct stat status;
	/* Opening a device could have effects, and a recording may name any path. */
	int rc = hwp_sys_stat(path, &status);

	if (rc < 0 || !S_ISREG(status.st_mode))
		return rc < 0 ? rc : -ENOEXEC;
	return hwp_sys_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

int hwp_elf_descriptor(const struct hwp_elf_file *file)
{
	int held = file->is_held ? hwp_held_fd(&file->held) : -EBADF;
	int fd = held >= 0 ? hwp_sys_dup(held) : open_regular(file->path);
	struct hwp_file_version then = hwp_file_version_of(&file->status), now;
	struct stat status;
	int rc = fd < 0 ? fd : hwp_sys_fstat(fd, &status);

	if (rc == 0) {
		now = hwp_file_version_of(&status);
		if (hwp_same_file(&status, &file->status) &&
		    (held >= 0 ? then.content == now.content : hwp_same_version(&then, &now)))
			return fd;
		rc = -ESTALE;
	}
	hwp_sys_close(fd);
	return rc;
}

static int begin(const struct hwp_elf_file *file, struct hwp_open_elf *out)
{
	elf_version(EV_CURRENT);
	/* A mapped file that is truncated would kill the host by SIGBUS. */
	out->elf = file->image ? elf_memory(file->image, file->image_size)
			       : elf_begin(out->fd, ELF_C_READ, NULL);
	return out->elf && elf_kind(out->elf) == ELF_K_ELF ? 0 : -ENOEXEC;
}

int hwp_elf_open_first(struct hwp_elf_file *file, struct hwp_open_elf *out)
{
	int rc = 0;

	*out = (struct hwp_open_elf){ .fd = -1 };
	if (!file->image) {
		out->fd = open_regular(file->path);
		rc = out->fd < 0 ? out->fd : hwp_sys_fstat(out->fd, &file->status);
	}
	return rc < 0 ? rc : begin(file, out);
}

int hwp_elf_open(const struct hwp_elf_file *file, struct hwp_open_elf *out)
{
	int rc;

	*out = (struct hwp_open_elf){ .fd = file->image ? -1 : hwp_elf_descriptor(file) };
	rc = file->image || out->fd >= 0 ? begin(file, out) : out->fd;
	if (rc < 0)
		hwp_elf_close(out);
	return rc;
}

void hwp_elf_detach(struct hwp_open_elf *open)
{
	if (open->elf && open->fd >= 0)
		elf_cntl(open->elf, ELF_C_FDDONE);
	hwp_sys_close(open->fd);
	open->fd = -1;
}

void hwp_elf_close(struct hwp_open_elf *open)
{
	hwp_elf_detach(open);
	elf_end(open->elf);
	open->elf = NULL;
	for (size_t i = 0; i < open->unpacked.count; i++)
		hwp_free(open->unpacked.items[i]);
	HWP_ARRAY_FREE(&open->unpacked);
}

int hwp_elf_hold(struct hwp_elf_file *file)
{
	int fd = hwp_elf_descriptor(file);

	file->held = hwp_hold_file(fd);
	file->is_held = fd >= 0;
	return HWP_MIN(fd, 0);
}

int hwp_elf_check(const struct hwp_elf_file *file)
{
	int fd = file->image ? -1 : hwp_elf_descriptor(file);

	hwp_sys_close(fd);
	return file->image ? 0 : HWP_MIN(fd, 0);
}

ssize_t hwp_elf_read_bytes(const struct hwp_elf_file *file, void *to, size_t size, uint64_t offset)
{
	ssize_t got;
	int fd;

	if (file->image) {
		offset = HWP_MIN(offset, file->image_size);
		size = (size_t)HWP_MIN(size, file->image_size - offset);
		memcpy(to, file->image + offset, size);
		return (ssize_t)size;
	}
	fd = hwp_elf_descriptor(file);
	got = fd < 0 ? fd : hwp_sys_pread(fd, to, size, offset);
	hwp_sys_close(fd);
	return got;
}

int hwp_elf_checksum(const struct hwp_elf_file *file, uint32_t *out)
{
	uint8_t *bytes = hwp_malloc(CHECKSUM_STEP_BYTES);
	uint32_t table[256], sum = UINT32_MAX;
	ssize_t got = bytes ? 1 : -ENOMEM;

	for (uint32_t i = 0; i < HWP_LENGTH(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? CRC32_POLYNOMIAL : 0);
	}
	for (uint64_t at = 0; got > 0; at += (uint64_t)got) {
		got = hwp_elf_read_bytes(file, bytes, CHECKSUM_STEP_BYTES, at);
		for (ssize_t i = 0; i < got; i++)
			sum = sum >> 8 ^ table[(sum ^ bytes[i]) & 0xff];
	}
	hwp_free(bytes);
	*out = ~sum;
	return (int)got;
}

void hwp_elf_file_free(struct hwp_elf_file *file)
{
	if (file->is_held)
		hwp_held_close(&file->held);
	hwp_free(file->path);
	hwp_free(file->image);
	hwp_free(file->debug_link);
	HWP_ARRAY_FREE(&file->segments);
	*file = (struct hwp_elf_file){ 0 };
}

#endif
