/* Telling apart the contents that one inode has had, for binaries without a known build id. */
#ifndef HWP_SYMBOL_ELF_FILE_VERSION_H
#define HWP_SYMBOL_ELF_FILE_VERSION_H

#include <sys/stat.h>

#include "core/map.h"

/* A zeroed one is unknown. */
struct hwp_file_version {
	uint64_t
		content; /* from the size and the time of the last write, which `cp -p` sets back */
	uint64_t changed_at; /* no program can set this, but links and modes move it too */
	uint64_t attributes; /* from those links and modes */
};

static inline uint64_t hwp_nanoseconds(struct timespec time)
{
	return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline struct hwp_file_version hwp_file_version_of(const struct stat *status)
{
	uint64_t size = hwp_hash((uint64_t)status->st_size);

	return (struct hwp_file_version){
		.content = hwp_hash(size + hwp_nanoseconds(status->st_mtim)) | 1,
		.changed_at = hwp_nanoseconds(status->st_ctim),
		.attributes = (uint64_t)status->st_nlink << 32 | status->st_mode,
	};
}

static inline bool hwp_same_version(const struct hwp_file_version *a,
				    const struct hwp_file_version *b)
{
	return a->content == b->content &&
	       (a->changed_at == b->changed_at || a->attributes != b->attributes);
}

#endif
