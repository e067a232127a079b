#include "os/process_view.h"

#include <string.h>

#include "core/parse.h"
#include "os/proc.h"

#define MAX_STATUS_BYTES (1 << 20)
#define MAX_LINKS 16
#define FORKED_WITHOUT_EXEC 0x40
#define RANDOMIZED 0x400000

enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START = 22,
	STAT_STACK = 28
};

static const char *proc_path(struct hwp_path *path, const struct hwpmu_context *ctx, int number,
			     const char *entry, const char *rest)
{
	return hwp_path(path, ctx, "/proc/%d/%s%s", number, entry, rest);
}

static uint64_t last_number_of(const char *status, const char *key, uint64_t otherwise)
{
	const char *at = strstr(status, key);

	for (at = at ? at + strlen(key) : ""; *at == '\t';) {
		at++;
		if (!hwp_scan_u64(&at, 10, &otherwise))
			break;
	}
	return otherwise;
}

/* Fields count from 1. The second is the name, which may hold anything. */
static uint64_t stat_field(const char *stat, int field)
{
	const char *at = strrchr(stat, ')');
	uint64_t value;

	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	at = at ? at + 1 : "";
	return hwp_scan_u64(&at, 10, &value) ? value : 0;
}

int hwp_process_identify(const struct hwpmu_context *ctx, uint32_t pid, struct hwp_identity *out)
{
	struct hwp_text status = { 0 }, stat = { 0 };
	struct hwp_proc proc;
	int rc = hwp_proc_examine(ctx, &proc), parent = 0;
	int number = rc < 0 ? rc : hwp_proc_number_of(&proc, (int)pid);

	rc = number < 0 ? number
			: hwp_proc_read(&proc, number, "status", MAX_STATUS_BYTES, &status);
	if (rc == 0)
		rc = hwp_proc_read(&proc, number, "stat", MAX_STATUS_BYTES, &stat);
	if (rc == 0 && (!status.length || !stat.length))
		rc = -ESRCH;
	if (rc == 0)
		parent = hwp_proc_id_of(&proc, (int)stat_field(stat.data, STAT_PARENT));
	if (parent < 0 && parent != -ESRCH && parent != -EPERM)
		rc = parent;
	if (rc == 0)
		*out = (struct hwp_identity){
			.inner_pid = (uint32_t)last_number_of(status.data, "\nNStgid:", pid),
			.parent = (uint32_t)HWP_MAX(parent, 0),
			.user = (uid_t)last_number_of(status.data, "\nUid:", 0),
			.is_fork = stat_field(stat.data, STAT_FLAGS) & FORKED_WITHOUT_EXEC,
			.is_randomized = stat_field(stat.data, STAT_FLAGS) & RANDOMIZED,
			.start_ticks = stat_field(stat.data, STAT_START),
			.stack_start = stat_field(stat.data, STAT_STACK),
		};
	hwp_text_free(&status);
	hwp_text_free(&stat);
	return rc == -ENOENT || rc == HWP_NO_PROC ? -ESRCH : rc;
}

/* A path on its way from `rest` to `done`, which has no links. */
struct walk {
	struct hwp_path done, rest, link, whole;
	int links;
};

static int follow_link(struct walk *walk, size_t folder_length, const char **at)
{
	size_t length = strlen(walk->link.text);

	if (++walk->links > MAX_LINKS)
		return -ELOOP;
	if (!hwp_copy_string(walk->link.text + length, sizeof(walk->link.text) - length, *at))
		return -ENAMETOOLONG;
	walk->done.text[walk->link.text[0] == '/' ? 0 : folder_length] = '\0';
	walk->rest = walk->link;
	*at = walk->rest.text;
	return 0;
}

static int take_step(struct walk *walk, const struct hwpmu_context *ctx, int number,
		     const char **at)
{
	const char *name = *at + strspn(*at, "/");
	size_t length = strcspn(name, "/"), used = strlen(walk->done.text);
	int rc;

	*at = name + length;
	if (length == 2 && hwp_starts_with(name, "..") && used)
		*strrchr(walk->done.text, '/') = '\0';
	if (length <= 2 && strspn(name, ".") == length)
		return 0;
	if (used + length + 2 > sizeof(walk->done.text))
		return -ENAMETOOLONG;
	walk->done.text[used] = '/';
	hwp_copy_string(walk->done.text + used + 1, length + 1, name);
	rc = hwp_sys_readlink(proc_path(&walk->whole, ctx, number, "root", walk->done.text),
			      walk->link.text, sizeof(walk->link.text));
	if (rc < 0)
		return rc == -EINVAL ? 0 : rc;
	return follow_link(walk, used, at);
}

int hwp_process_open(const struct hwpmu_context *ctx, uint32_t pid, const char *path, int flags)
{
	struct walk *walk = hwp_calloc(1, sizeof(*walk));
	int number = walk ? hwp_proc_find(ctx, pid) : -ENOMEM;
	int rc = HWP_MIN(number, 0);

	while (rc == 0 && *path)
		rc = take_step(walk, ctx, number, &path);
	if (rc == 0)
		rc = hwp_sys_open(proc_path(&walk->whole, ctx, number, "root", walk->done.text),
				  flags | O_NOFOLLOW, 0);
	hwp_free(walk);
	return rc;
}

const char *hwp_process_own_path(const struct hwpmu_context *ctx, uint32_t pid, const char *path)
{
	int number = hwp_proc_find(ctx, pid);
	struct hwp_path link, root;

	if (number < 0 ||
	    hwp_sys_readlink(proc_path(&link, ctx, number, "root", ""), root.text,
			     sizeof(root.text)) < 0 ||
	    !hwp_starts_with(path, root.text) || path[strlen(root.text)] != '/')
		return path;
	return path + strlen(root.text);
}

int hwp_process_holds(const struct hwpmu_context *ctx, uint32_t pid, const struct stat *file)
{
	int number = hwp_proc_find(ctx, pid);
	struct hwp_names names = { 0 };
	struct hwp_path path;
	int rc =
		number < 0 ? number : hwp_dir_list(proc_path(&path, ctx, number, "fd", ""), &names);

	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		struct stat status;

		rc = hwp_sys_stat(proc_path(&path, ctx, number, "fd/", names.items[i]), &status) ==
			     0 &&
		     hwp_same_file(&status, file);
	}
	hwp_names_free(&names);
	return rc;
}
