/* User and cgroup namespaces. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "event/target.h"
#include "namespaces.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/sanitizer.h"
#include "support/tree.h"

#define MOUNT "/sys/fs/cgroup"

static struct hwpmu_error err;

static uint32_t default_ring_bytes(void)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_STACKS | HWPMU_LIVE_STOPPED);
	struct hwpmu_stream *stream;
	uint32_t bytes;

	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	bytes = (uint32_t)hwpmu_stream_describe(stream)->ring_bytes;
	hwpmu_stream_close(stream);
	return bytes;
}

/* So that only the plan decides, and not what this user's other programs have locked. */
static int map_plain_memory(size_t size, int protection, int flags, int fd, void **out)
{
	(void)flags;
	(void)fd;
	return real_sys.mmap(size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, out);
}

static int accept_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	return request == HWP_IOC_SET_OUTPUT ? 0 : real_sys.ioctl(fd, request, argument);
}

static void compare_rings(void)
{
	uint32_t outside = default_ring_bytes();

	if (unshare(CLONE_NEWUSER) < 0)
		test_skip(SKIP_PERMISSION, "this user may not make namespaces");
	ck_assert_int_eq(hwp_sys_has_capability(CAP_IPC_LOCK), 1);
	ck_assert_uint_eq(default_ring_bytes(), outside);
}

TEST(root_of_a_user_namespace_plans_the_rings_of_an_ordinary_user)
{
	if (UNDER_TSAN)
		test_skip(SKIP_ARCHITECTURE,
			  "ThreadSanitizer's own thread rules out a user namespace");
	test_drop_privileges();
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 65536, 65536 }), 0);
	fake_sys.mmap = map_plain_memory;
	fake_sys.ioctl = accept_ioctl;
	compare_rings();
}

/* What mountinfo and /proc/self/cgroup show to a caller in pods/b/app, and where a name leads. */
static const struct {
	const char *mount_root, *own, *name, *folder;
} cgroups[] = {
	{ "/", "/pods/b/app", "/pods/a", "/pods/a" },
	{ "/../..", "/app", "/", "/pods/b" },
	{ "/../..", "/app", "/app", "/pods/b/app" },
	{ "/../..", "/app", "/../a/app", "/pods/a/app" },
	{ "/../..", "/app", "/../..", "" },
	{ "/../..", "/app", "pods/a", "/pods/a" },
	{ "/../../..", "/", "/", "/pods/b/app" },
	{ "/../..", "/../b/app", "/../b", "/pods/b" },
	{ "/a\\134x2db", "/a\\x2db/pods/b/app", "/a\\x2db/pods", "/pods" },
	{ "/docker/7", "/docker/7/pods/b/app", "/docker/7", "" },
	{ "/docker/7", "/docker/7/pods/b/app", "/docker/77", "/docker/77" },
	{ "/docker/7", "/docker/7/pods/b/app", "/pods", "/pods" },
};

struct lookup {
	struct hwpmu_context *ctx;
	const char *name, *expected;
};

static int look_up(void *user, struct hwpmu_error *error)
{
	const struct lookup *lookup = user;
	struct hwp_path path;
	int rc = hwp_cgroup_find(lookup->ctx, lookup->name, &path, error);

	if (rc < 0)
		return rc;
	ck_assert_str_eq(path.text, lookup->expected);
	return 0;
}

TEST_EACH(a_cgroup_is_named_as_proc_shows_it, LENGTH(cgroups))
{
	const char *root = test_folder();
	HWPMU_OPTS(hwpmu_context_opts, opts, .root = root);
	struct lookup lookup = { NULL, cgroups[_i].name,
				 test_format("%s" MOUNT "%s", root, cgroups[_i].folder) };

	tree_write(root, "proc/thread-self/mountinfo",
		   test_format("1 0 8:1 / / rw - ext4 /dev/sda rw\n"
			       "5 1 0:9 %s " MOUNT " rw shared:4 - cgroup2 none rw\n",
			       cgroups[_i].mount_root));
	tree_write(root, "proc/thread-self/cgroup",
		   test_format("1:memory:/other\n0::%s\n", cgroups[_i].own));
	tree_write(root, "sys/fs/cgroup/docker/77/cgroup.threads", "");
	tree_write(root, "sys/fs/cgroup/pods/a/app/cgroup.threads", "0\n");
	tree_write(root, "sys/fs/cgroup/pods/b/app/cgroup.threads",
		   test_format("0\n%d\n", gettid()));
	ASSERT_OK(hwpmu_context_open(&opts, &lookup.ctx, &err));
	inject_faults(look_up, &lookup);
	hwpmu_context_close(lookup.ctx);
}
