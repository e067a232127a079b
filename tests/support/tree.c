#include "support/tree.h"

#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *make_parents(const char *root, const char *path)
{
	char *full = (char *)test_format("%s/%s", root, path);

	for (char *slash = full + 1; (slash = strchr(slash, '/')); slash++) {
		*slash = '\0';
		ck_assert_msg(mkdir(full, 0777) == 0 || errno == EEXIST, "can't make %s", full);
		*slash = '/';
	}
	return full;
}

void tree_write_bytes(const char *root, const char *path, const void *bytes, size_t size)
{
	FILE *file = fopen(make_parents(root, path), "we");

	ck_assert_msg(file, "can't write %s", path);
	ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
	ck_assert_int_eq(fclose(file), 0);
}

void tree_write(const char *root, const char *path, const char *content)
{
	tree_write_bytes(root, path, content, strlen(content));
}

void tree_link(const char *root, const char *path, const char *target)
{
	ck_assert_int_eq(symlink(target, make_parents(root, path)), 0);
}

const char *tree_new(int cpus)
{
	const char *root = test_folder();
	const char *own = test_format("/proc/%d", getpid());

	tree_write(root, "sys/devices/system/cpu/online", test_format("0-%d\n", cpus - 1));
	tree_link(root, own + 1, own);
	return root;
}

void tree_unpack(const char *root, const char *archive)
{
	const char *argv[] = { "tar",  "--no-same-owner",  "-C", root,
			       "-xzf", test_data(archive), NULL };
	pid_t child;

	ck_assert_int_eq(posix_spawnp(&child, "tar", NULL, NULL, (char **)argv, environ), 0);
	test_wait_for_success(child);
}

struct hwpmu_context *tree_context(const char *root)
{
	HWPMU_OPTS(hwpmu_context_opts, opts, .root = root);
	struct hwpmu_context *ctx;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_context_open(&opts, &ctx, &err));
	return ctx;
}
