#include "os/overwrite.h"

#include <errno.h>

#include "core/alloc.h"
#include "core/compiler.h"
#include "os/sys.h"
#include "os/write.h"

#define CHUNK_BYTES (256 << 10)

static int copy_range(int fd, const struct hwp_content *content, uint64_t start, uint64_t end,
		      void *chunk)
{
	if (content->bytes)
		return hwp_write_all_at(fd, (const char *)content->bytes + start,
					(size_t)(end - start), start);
	while (start < end) {
		ssize_t got = hwp_sys_pread(content->fd, chunk,
					    (size_t)HWP_MIN(end - start, CHUNK_BYTES), start);
		int rc = got > 0 ? hwp_write_all_at(fd, chunk, (size_t)got, start) : (int)got;

		if (rc < 0 || !got)
			return rc < 0 ? rc : -EIO;
		start += (uint64_t)got;
	}
	return 0;
}

/* Fills the old part's holes, and writes what lies beyond it. */
static int take_room(int fd, const struct hwp_content *content, uint64_t old_part, void *chunk,
		     bool *is_damaged)
{
	uint64_t limit;
	int rc = hwp_sys_getrlimit(RLIMIT_FSIZE, &limit);

	/* The limit holds for bytes that the file has already, too. */
	if (rc == 0 && content->size > limit)
		return -EFBIG;
	rc = old_part ? hwp_sys_fallocate(fd, old_part) : 0;
	if (rc == -ENOSPC || rc == -EDQUOT)
		return rc;
	if (old_part == content->size)
		return 0;
	rc = copy_range(fd, content, old_part, content->size, chunk);
	/* A server tells of a full disk only now. */
	if (rc == 0)
		rc = hwp_sys_fsync(fd);
	*is_damaged = rc < 0 && hwp_sys_ftruncate(fd, old_part) < 0;
	return rc;
}

int hwp_overwrite(int fd, const struct hwp_content *content, bool *is_damaged)
{
	void *chunk = NULL;
	struct stat old;
	uint64_t old_part;
	int rc = hwp_sys_fstat(fd, &old);

	*is_damaged = false;
	if (rc < 0)
		return rc;
	if (!content->bytes && !(chunk = hwp_malloc(CHUNK_BYTES)))
		return -ENOMEM;
	old_part = HWP_MIN((uint64_t)old.st_size, content->size);
	rc = take_room(fd, content, old_part, chunk, is_damaged);
	if (rc == 0) {
		rc = copy_range(fd, content, 0, old_part, chunk);
		if (rc == 0 && (uint64_t)old.st_size > content->size)
			rc = hwp_sys_ftruncate(fd, content->size);
		if (rc == 0)
			rc = hwp_sys_fsync(fd);
		*is_damaged = rc < 0;
	}
	hwp_free(chunk);
	return rc;
}
