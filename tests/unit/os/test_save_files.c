/* Saving to regular files. */
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/new_file.h"
#include "os/save.h"
#include "os/sys.h"
#include "saving.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

#define STRANGER 4242
#define NOBODY 65534

static struct hwpmu_error err;

static struct stat status_of(const char *path)
{
	struct stat status;

	ck_assert_int_eq(lstat(path, &status), 0);
	return status;
}

static void need_root(void)
{
	if (geteuid() != 0)
		test_skip(SKIP_PERMISSION, "only root can make the files of others");
}

/* From here on paths are relative, since the folders above may be closed to us. */
static void work_as_a_user_in(const char *folder, mode_t mode)
{
	ck_assert(chdir(folder) == 0 && chmod(".", mode) == 0);
	if (geteuid() == 0)
		ck_assert(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void need_own_mounts(void)
{
	if (unshare(CLONE_NEWNS) < 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) < 0)
		test_skip(SKIP_PERMISSION, "it needs a mount namespace");
}

TEST_EACH(a_file_is_replaced_at_once_with_its_owner_group_and_mode, WAYS)
{
	const char *folder = test_folder(), *path = old_file(folder, "old", 0600);
	int reader = open(path, O_RDONLY);
	struct stat after;
	char seen[4] = "";

	need_root();
	ck_assert(chown(path, STRANGER, STRANGER + 1) == 0 && chmod(path, 02674) == 0);
	ASSERT_OK(save_text(_i, path, "new text", &err));
	after = status_of(path);
	ck_assert(after.st_uid == STRANGER && after.st_gid == STRANGER + 1);
	ck_assert_int_eq(after.st_mode & 07777, 02674);
	ck_assert_str_eq(content_of(path), "new text");
	ck_assert(read(reader, seen, 3) == 3 && strcmp(seen, "old") == 0);
	ck_assert_int_eq(count_files(folder), 1);
}

/* Little-endian: the owner, user 77, the group, the mask and others. */
static const char acl[] = "\2\0\0\0"
			  "\1\0\6\0\377\377\377\377"
			  "\2\0\4\0\115\0\0\0"
			  "\4\0\0\0\377\377\377\377"
			  "\20\0\4\0\377\377\377\377"
			  "\40\0\0\0\377\377\377\377";

TEST_EACH(a_file_keeps_its_acl_and_gains_none_from_its_folder, WAYS)
{
	const char *folder = test_folder(), *path = old_file(folder, "old", 0640);
	const size_t size = sizeof(acl) - 1;
	char kept[sizeof(acl)];

	if (setxattr(folder, "system.posix_acl_default", acl, size, 0) < 0)
		test_skip(SKIP_TOOL, "the file system has no ACLs");
	ASSERT_OK(save_text(_i, path, "new", &err));
	ck_assert_int_eq(getxattr(path, "system.posix_acl_access", kept, size), -1);

	ck_assert_int_eq(removexattr(folder, "system.posix_acl_default"), 0);
	ck_assert_int_eq(setxattr(path, "system.posix_acl_access", acl, size, 0), 0);
	ASSERT_OK(save_text(_i, path, "newer", &err));
	ck_assert_int_eq(getxattr(path, "system.posix_acl_access", kept, size), size);
	ck_assert(memcmp(kept, acl, size) == 0);
}

TEST_EACH(every_name_of_a_file_gets_the_new_content, WAYS)
{
	const char *folder = test_folder(), *path = old_file(folder, "the old text", 0644);
	const char *hard = test_format("%s/hard", folder), *soft = test_format("%s/soft", folder);
	const char *texts[] = { long_text(600000), "short", "" };

	ck_assert(link(path, hard) == 0 && symlink("file", soft) == 0);
	for (size_t i = 0; i < LENGTH(texts); i++) {
		ASSERT_OK(save_text(_i, soft, texts[i], &err));
		ck_assert(strcmp(content_of(hard), texts[i]) == 0);
	}
	ck_assert(S_ISLNK(status_of(soft).st_mode) && count_files(folder) == 3);
}

TEST_EACH(a_link_may_lead_to_a_new_file_with_the_longest_name, WAYS)
{
	const char *folder = test_folder(), *name = long_text(255);

	tree_link(folder, "7", name);
	umask(027);
	for (int round = 0; round < 2; round++)
		ASSERT_OK(save_text(_i, test_format("%s/7", folder), "new", &err));
	ck_assert_int_eq(status_of(test_format("%s/%s", folder, name)).st_mode, S_IFREG | 0640);
	ck_assert_int_eq(count_files(folder), 2);
}

TEST_EACH(a_read_only_file_is_refused_even_for_root, WAYS)
{
	const char *folder = test_folder(), *path = old_file(folder, "old", 0444);

	ASSERT_FAILS(save_text(_i, path, "new", &err), HWPMU_REASON_DENIED, "read-only");
	ASSERT_FAILS(hwp_check_savable(path, &err), HWPMU_REASON_DENIED, "read-only");
	ck_assert(strcmp(content_of(path), "old") == 0 && count_files(folder) == 1);
}

TEST_EACH(a_file_that_only_its_owner_may_write_is_refused_in_an_open_folder, WAYS)
{
	const char *folder = test_folder();

	need_root();
	old_file(folder, "old", 0644);
	work_as_a_user_in(folder, 0777);
	ASSERT_FAILS(save_text(_i, "file", "new", &err), HWPMU_REASON_DENIED, "file");
	ck_assert(strcmp(content_of("file"), "old") == 0 && count_files(".") == 1);
}

static const mode_t folder_modes[] = { 0555, 01777, 0777 };

TEST_EACH(anothers_writable_file_is_written_in_any_folder, LENGTH(folder_modes) * WAYS)
{
	const char *folder = test_folder();

	need_root();
	old_file(folder, "the old text", 0666);
	work_as_a_user_in(folder, folder_modes[_i / WAYS]);
	ASSERT_OK(hwp_check_savable("file", &err));
	ck_assert_str_eq(content_of("file"), "the old text");
	ASSERT_OK(save_text(_i % WAYS, "file", "new", &err));
	ck_assert_str_eq(content_of("file"), "new");
	ck_assert(status_of("file").st_uid == 0 && count_files(".") == 1);
}

TEST_EACH(a_mounted_file_is_written, WAYS)
{
	const char *outside = old_file(test_folder(), "old", 0644);
	const char *folder = test_folder(), *inside = old_file(folder, "", 0644);

	need_own_mounts();
	ck_assert_int_eq(mount(outside, inside, "", MS_BIND, NULL), 0);
	ASSERT_OK(save_text(_i, inside, "new text", &err));
	ck_assert(strcmp(content_of(outside), "new text") == 0 && count_files(folder) == 1);
}

TEST_EACH(a_full_disk_leaves_the_old_content, 2 * WAYS)
{
	const char *folder = test_folder(), *old = long_text(5000);

	need_own_mounts();
	ck_assert_int_eq(mount("none", folder, "tmpfs", 0, "size=128k"), 0);
	old_file(folder, old, 0666);
	/* Without a draft beside it, the file itself meets the full disk. */
	work_as_a_user_in(folder, _i / WAYS ? 0555 : 0777);
	ck_assert_int_eq(save_text(_i % WAYS, "file", long_text(300001) + 1, &err), -ENOSPC);
	ck_assert(strcmp(content_of("file"), old) == 0 && count_files(".") == 1);
}

TEST_EACH(the_limit_on_file_sizes_is_an_error_that_leaves_the_old_content, 2)
{
	const char *folder = test_folder(), *old = long_text(300000);
	struct rlimit limit = { 100000, 100000 };

	old_file(folder, old, 0666);
	work_as_a_user_in(folder, _i ? 0555 : 0777);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
	ASSERT_FAILS(save_text(AT_ONCE, "file", long_text(200001) + 1, &err), HWPMU_REASON_LIMIT,
		     "too large");
	ck_assert(strcmp(content_of("file"), old) == 0 && count_files(".") == 1);
	chmod(".", 0700);
}

TEST_EACH(a_writer_that_is_killed_leaves_no_draft, 2)
{
	const char *folder = test_folder(), *path = test_format("%s/file", folder);
	struct hwp_new_file file;
	int status;

	if (_i)
		old_file(folder, "old", 0644);
	if (fork() == 0) {
		if (hwp_new_file_open(&file, path, false, NULL) == 0 &&
		    hwp_new_file_write_at(&file, "new", 3, 0) == 0)
			raise(SIGKILL);
		_exit(1);
	}
	ck_assert(wait(&status) > 0 && WIFSIGNALED(status));
	ck_assert_int_eq(count_files(folder), _i);
}

static int open_as_on_nfs(const char *path, int flags, mode_t mode)
{
	return (flags & O_TMPFILE) == O_TMPFILE ? -EOPNOTSUPP : real_sys.open(path, flags, mode);
}

TEST_EACH(a_file_system_without_nameless_files_is_saved_to, WAYS)
{
	const char *folder = test_folder(), *path = old_file(folder, "old", 0644);

	fake_sys.open = open_as_on_nfs;
	ASSERT_OK(save_text(_i, path, "new text", &err));
	ck_assert(strcmp(content_of(path), "new text") == 0 && count_files(folder) == 1);
}

static int refuse_link(const char *from, const char *to)
{
	(void)from;
	(void)to;
	return -EPERM;
}

TEST_EACH(a_policy_against_links_costs_no_file, WAYS)
{
	const char *folder = test_folder(), *path = test_format("%s/file", folder);

	fake_sys.link = refuse_link;
	ASSERT_OK(save_text(_i, path, "new text", &err));
	ck_assert(strcmp(content_of(path), "new text") == 0 && count_files(folder) == 1);
}

TEST(the_host_may_change_its_folder_meanwhile)
{
	const char *folder = test_folder();
	struct hwp_new_file file;

	ck_assert_int_eq(chdir(folder), 0);
	ASSERT_OK(hwp_new_file_open(&file, "file", false, &err));
	ck_assert(hwp_new_file_write_at(&file, "new", 3, 0) == 0 && chdir(test_folder()) == 0);
	ASSERT_OK(hwp_new_file_commit(&file, &err));
	ck_assert_str_eq(content_of(test_format("%s/file", folder)), "new");
	ck_assert(count_files(folder) == 1 && count_files(".") == 0);
}

static int save_through_link(void *way, struct hwpmu_error *why)
{
	const char *content;
	int rc;

	old_file(".", "old", 0640);
	rc = save_text(*(int *)way, "link", "new text", why);
	content = content_of("file");
	if (rc == 0 || !strstr(why->message, "partly overwritten"))
		ck_assert_str_eq(content, rc < 0 ? "old" : "new text");
	ck_assert_int_eq(status_of("file").st_mode, S_IFREG | 0640);
	ck_assert_int_eq(count_files("."), 1 + status_of("file").st_nlink);
	return rc;
}

TEST_EACH(after_any_fault_a_file_is_whole_or_the_error_says_so, 2 * WAYS)
{
	int way = _i % WAYS;

	ck_assert(chdir(test_folder()) == 0 && symlink("file", "link") == 0);
	if (_i / WAYS)
		ck_assert_int_eq(link(old_file(".", "old", 0640), "hard"), 0);
	inject_faults(save_through_link, &way);
}
