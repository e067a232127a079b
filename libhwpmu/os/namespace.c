#include "os/namespace.h"

#include <errno.h>
#include <string.h>

#include "core/parse.h"

int64_t hwp_namespace_of(const struct hwpmu_context *ctx, int number, const char *kind)
{
	struct hwp_path path;
	const char *at;
	char link[64];
	uint64_t inode;
	int rc;

	if (number)
		hwp_path(&path, ctx, "/proc/%d/ns/%s", number, kind);
	else
		hwp_path(&path, ctx, "/proc/thread-self/ns/%s", kind);
	rc = hwp_sys_readlink(path.text, link, sizeof(link));
	if (rc < 0)
		return rc;
	/* It reads "pid:[4026531836]". */
	at = link + strcspn(link, "[");
	return *at++ && hwp_scan_u64(&at, 10, &inode) && inode <= INT64_MAX ? (int64_t)inode
									    : -EBADMSG;
}
