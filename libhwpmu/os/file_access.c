#include "os/file_access.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>

#include "core/alloc.h"
#include "os/sys.h"

#define ACL "system.posix_acl_access"
#define MODE_BITS 07777

struct attributes {
	char names[XATTR_LIST_MAX];
	char wanted[XATTR_SIZE_MAX], present[XATTR_SIZE_MAX];
};

/* These vouch for the old bytes, and a write would end them too. */
static bool is_about_content(const char *name)
{
	return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
	       strcmp(name, "security.evm") == 0;
}

static int copy_attribute(int from, int to, const char *name, struct attributes *space)
{
	ssize_t size = hwp_sys_fgetxattr(from, name, space->wanted, sizeof(space->wanted));

	if (size < 0)
		return (int)size;
	/* A security label is mostly right already, and may be one that we can't set. */
	if (hwp_sys_fgetxattr(to, name, space->present, sizeof(space->present)) == size &&
	    memcmp(space->wanted, space->present, (size_t)size) == 0)
		return 0;
	return hwp_sys_fsetxattr(to, name, space->wanted, (size_t)size);
}

static int copy_attributes(int from, int to)
{
	struct attributes *space = hwp_malloc(sizeof(*space));
	ssize_t size = space ? hwp_sys_flistxattr(from, space->names, XATTR_LIST_MAX) : -ENOMEM;
	/* A new file has its folder's default ACL, which the old one may not have. */
	int rc = size < 0 ? (int)size : hwp_sys_fremovexattr(to, ACL);

	if (rc == -ENODATA || rc == -EOPNOTSUPP)
		rc = 0;
	for (ssize_t at = 0; rc == 0 && at < size; at += (ssize_t)strlen(space->names + at) + 1)
		if (!is_about_content(space->names + at))
			rc = copy_attribute(from, to, space->names + at, space);
	hwp_free(space);
	return rc;
}

static bool has_same_owners(const struct stat *a, const struct stat *b)
{
	return a->st_uid == b->st_uid && a->st_gid == b->st_gid;
}

int hwp_file_copy_access(int from, int to)
{
	struct stat wanted, present;
	int rc = hwp_sys_fstat(from, &wanted);

	if (rc == 0)
		rc = hwp_sys_fstat(to, &present);
	if (rc == 0 && !has_same_owners(&wanted, &present))
		rc = hwp_sys_fchown(to, wanted.st_uid, wanted.st_gid);
	if (rc == 0)
		rc = copy_attributes(from, to);
	if (rc < 0)
		return rc;
	/* Some file systems refuse modes, and some ignore them, so the outcome decides. */
	rc = hwp_sys_fchmod(to, wanted.st_mode & MODE_BITS);
	if (hwp_sys_fstat(to, &present) == 0 && has_same_owners(&wanted, &present) &&
	    present.st_mode == wanted.st_mode)
		return 0;
	return rc < 0 ? rc : -EPERM;
}
