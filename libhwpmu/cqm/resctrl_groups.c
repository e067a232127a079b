/*
 * The groups on the machine, and who owns them.
 *
 * Ours are called hwpmu-NAMESPACE-PID-TOKEN-NUMBER. The namespace and the process id are for
 * people. What proves an owner alive is its lock on byte TOKEN of a file in the mount: the kernel
 * drops it when the process dies, and it looks the same from every namespace.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "core/context.h"
#include "core/parse.h"
#include "cqm/resctrl.h"

#define NAME_PREFIX "hwpmu"
#define TOKEN_MASK (HWP_BIT(60) - 1)
#define TOKEN_DIGITS 15

struct walk {
	struct hwp_resctrl *resctrl;
	hwpmu_cqm_entry_fn fn;
	void *user;
	struct hwpmu_error *err;
};

int hwp_resctrl_identify(struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	struct hwp_path path;
	struct stat status;
	int rc = hwp_sys_random(&resctrl->token, sizeof(resctrl->token));

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't get random bytes to name groups with");
	resctrl->token &= TOKEN_MASK;
	if (hwp_sys_stat("/proc/self/ns/pid", &status) == 0)
		resctrl->pid_namespace = status.st_ino;
	hwp_resctrl_path(&path, resctrl, "info/L3_MON", "num_rmids");
	resctrl->presence = hwp_hold_file(hwp_sys_open(path.text, O_RDONLY, 0));
	rc = resctrl->presence.fd;
	if (rc >= 0)
		rc = hwp_sys_lock_byte(resctrl->presence.fd, resctrl->token);
	return rc < 0 ? hwp_fail_system(err, rc, "can't lock a byte of %s", path.text) : 0;
}

char *hwp_resctrl_new_path(struct hwp_resctrl *resctrl, const char *control)
{
	return hwp_format("%s%smon_groups/" NAME_PREFIX "-%" PRIu64 "-%d-%0*" PRIx64 "-%" PRIu64,
			  control, *control ? "/" : "", resctrl->pid_namespace, hwp_sys_getpid(),
			  TOKEN_DIGITS, resctrl->token, ++resctrl->groups_made);
}

static bool scan_field(const char **cursor, unsigned base, uint64_t *out)
{
	if (**cursor != '-')
		return false;
	++*cursor;
	return hwp_scan_u64(cursor, base, out);
}

/* A name that differs from our pattern in any way is someone else's. */
static bool parse_name(const char *name, struct hwpmu_cqm_entry *entry, uint64_t *token)
{
	uint64_t namespace, pid, number;
	const char *before_token;

	if (!hwp_starts_with(name, NAME_PREFIX))
		return false;
	name += strlen(NAME_PREFIX);
	if (!scan_field(&name, 10, &namespace) || !scan_field(&name, 10, &pid) || pid > INT32_MAX)
		return false;
	before_token = name;
	if (!scan_field(&name, 16, token) || name - before_token != 1 + TOKEN_DIGITS)
		return false;
	if (!scan_field(&name, 10, &number) || *name)
		return false;
	entry->pid_namespace = namespace;
	entry->pid = (int32_t)pid;
	return true;
}

static void find_owner(const struct hwp_resctrl *resctrl, const char *name,
		       struct hwpmu_cqm_entry *entry)
{
	uint64_t token;

	if (!parse_name(name, entry, &token))
		entry->owner = HWPMU_CQM_OWNER_OTHER_TOOL;
	else if (token == resctrl->token)
		entry->owner = HWPMU_CQM_OWNER_SELF;
	else if (hwp_sys_byte_is_locked(hwp_held_fd(&resctrl->presence), token) == 0)
		entry->owner = HWPMU_CQM_OWNER_DEAD;
	else /* If we can't tell, it lives. */
		entry->owner = HWPMU_CQM_OWNER_LIVE;
}

static int walk_control_group(const struct walk *walk, const char *control)
{
	struct hwpmu_cqm_entry entry = { .path = control,
					 .owner = HWPMU_CQM_OWNER_OTHER_TOOL,
					 .is_control = 1 };
	struct hwp_names names;
	struct hwp_path path;
	int rc = walk->fn(&entry, walk->user);

	if (rc)
		return rc;
	rc = hwp_dir_list(hwp_resctrl_path(&path, walk->resctrl, control, "mon_groups"), &names);
	if (hwp_resctrl_has_gone(rc))
		return 0;
	if (rc < 0)
		return hwp_fail_system(walk->err, rc, "can't list %s", path.text);
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		hwp_path(&path, NULL, "%s%smon_groups/%s", control, *control ? "/" : "",
			 names.items[i]);
		entry = (struct hwpmu_cqm_entry){ .path = path.text };
		find_owner(walk->resctrl, names.items[i], &entry);
		rc = walk->fn(&entry, walk->user);
	}
	hwp_names_free(&names);
	return rc;
}

static int walk_if_control_group(const struct walk *walk, const char *name)
{
	struct hwp_path path;
	struct stat status;
	int rc;

	if (strcmp(name, "info") == 0 || strcmp(name, "mon_data") == 0 ||
	    strcmp(name, "mon_groups") == 0)
		return 0;
	rc = hwp_sys_stat(hwp_resctrl_path(&path, walk->resctrl, name, ""), &status);
	if (rc < 0 && !hwp_resctrl_has_gone(rc))
		return hwp_fail_system(walk->err, rc, "can't look at %s", path.text);
	return rc == 0 && S_ISDIR(status.st_mode) ? walk_control_group(walk, name) : 0;
}

int hwp_resctrl_walk(struct hwp_resctrl *resctrl, hwpmu_cqm_entry_fn fn, void *user,
		     struct hwpmu_error *err)
{
	struct walk walk = { resctrl, fn, user, err };
	struct hwp_names names;
	struct hwp_path mount;
	int rc = hwp_dir_list(hwp_resctrl_path(&mount, resctrl, "", ""), &names);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list %s", mount.text);
	rc = walk_control_group(&walk, "");
	for (size_t i = 0; rc == 0 && i < names.count; i++)
		rc = walk_if_control_group(&walk, names.items[i]);
	hwp_names_free(&names);
	return rc;
}

int hwp_resctrl_list(struct hwp_cqm_backend *backend, hwpmu_cqm_entry_fn fn, void *user,
		     struct hwpmu_error *err)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	int lock = hwp_resctrl_lock(resctrl, LOCK_SH, err);
	int rc = lock < 0 ? lock : hwp_resctrl_walk(resctrl, fn, user, err);

	hwp_resctrl_unlock(lock);
	return rc;
}

bool hwp_resctrl_reclaim(struct hwp_resctrl *resctrl, const struct hwpmu_cqm_entry *entry)
{
	struct hwp_path path;

	if (entry->owner != HWPMU_CQM_OWNER_DEAD ||
	    hwp_sys_rmdir(hwp_resctrl_path(&path, resctrl, entry->path, "")) < 0)
		return false;
	hwp_log(resctrl->ctx, HWPMU_LOG_DEBUG, "removed %s, whose owner has died", path.text);
	resctrl->reclaimed++;
	return true;
}
