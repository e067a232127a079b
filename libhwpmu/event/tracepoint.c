/* Tracepoints: SYSTEM:NAME, numbered by tracefs. */
#include <fnmatch.h>
#include <string.h>

#include "core/parse.h"
#include "event/syntax.h"

static int find_tracefs(const struct hwpmu_context *ctx, struct hwp_path *folder,
			struct hwpmu_error *err)
{
	static const char *const mounts[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < HWP_LENGTH(mounts); i++) {
		struct stat status;
		int rc = hwp_sys_stat(hwp_path(folder, ctx, "%s/events", mounts[i]), &status);

		if (rc == 0)
			return 0;
		if (rc == -ENOENT)
			continue;
		hwp_error_set_system(err, rc, "can't look up tracepoints in %s", folder->text);
		if (rc == -EACCES)
			hwp_remedy(err, "run as root, or have root let you read that folder");
		return rc;
	}
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_MOUNTED,
		      "tracepoints need tracefs, which is not mounted");
	hwp_remedy(err, "mount -t tracefs nodev /sys/kernel/tracing");
	return -ENOENT;
}

static int refuse(const struct hwp_names *known, const char *name, const char *what,
		  struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no %s '%s'", what, name);
	for (size_t i = 0; i < known->count; i++)
		hwp_suggest_offer(&suggest, known->items[i]);
	hwp_suggest_remedy(&suggest, err);
	return -ENOENT;
}

/* Extends the path by the entry of this name, in any letter case. */
static int descend(struct hwp_path *path, const char *name, const char *what,
		   struct hwpmu_error *err)
{
	struct hwp_path parent = *path;
	struct hwp_names names;
	int rc = hwp_dir_list(parent.text, &names);
	size_t at = 0;

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list %s", parent.text);
	while (at < names.count && !hwp_equal_nocase(names.items[at], name))
		at++;
	if (at < names.count)
		hwp_path(path, NULL, "%s/%s", parent.text, names.items[at]);
	else
		rc = refuse(&names, name, what, err);
	hwp_names_free(&names);
	return rc;
}

/* Leaves the system in `system`, and returns the name. */
static char *split(const char *text, char *system, size_t size)
{
	char *name;

	hwp_copy_string(system, size, text);
	name = strchrnul(system, ':');
	if (*name)
		*name++ = '\0';
	return hwp_trim(name);
}

static int add_if_tracepoint(const char *folder, const char *system, const char *name,
			     struct hwp_names *out, struct hwpmu_error *err)
{
	struct hwp_path id;
	struct stat status;
	int rc = hwp_sys_stat(hwp_path(&id, NULL, "%s/%s/id", folder, name), &status);
	char *whole;

	/* Files such as "enable" lie among them. */
	if (rc == -ENOENT || rc == -ENOTDIR)
		return 0;
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't look at %s", id.text);
	whole = hwp_format("%s:%s", system, name);
	if (whole && HWP_PUSH(out, whole))
		return 0;
	hwp_free(whole);
	return hwp_fail_memory(err);
}

static int match_in_system(const char *events, const char *system, const char *pattern,
			   struct hwp_names *out, struct hwpmu_error *err)
{
	struct hwp_names names;
	struct hwp_path folder;
	int rc = hwp_dir_list(hwp_path(&folder, NULL, "%s/%s", events, system), &names);

	if (rc == -ENOENT || rc == -ENOTDIR)
		return 0;
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list %s", folder.text);
	for (size_t i = 0; rc == 0 && i < names.count; i++)
		if (fnmatch(pattern, names.items[i], FNM_CASEFOLD) == 0)
			rc = add_if_tracepoint(folder.text, system, names.items[i], out, err);
	hwp_names_free(&names);
	return rc;
}

int hwp_tracepoints_match(const struct hwpmu_context *ctx, const char *pattern,
			  struct hwp_names *out, struct hwpmu_error *err)
{
	char text[sizeof(((struct hwp_event *)NULL)->name)];
	const char *name = split(pattern, text, sizeof(text)), *system = hwp_trim(text);
	struct hwp_names systems;
	struct hwp_path events;
	int rc = find_tracefs(ctx, &events, err);

	if (rc < 0)
		return rc;
	rc = hwp_dir_list(events.text, &systems);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list %s", events.text);
	for (size_t i = 0; rc == 0 && i < systems.count; i++)
		if (fnmatch(system, systems.items[i], FNM_CASEFOLD) == 0)
			rc = match_in_system(events.text, systems.items[i], name, out, err);
	hwp_names_free(&systems);
	return rc;
}

int hwp_tracepoint_encode(const struct hwpmu_context *ctx, const char *text,
			  struct hwp_event *event, struct hwpmu_error *err)
{
	char system[sizeof(event->name)], *name = split(text, system, sizeof(system));
	struct hwp_path folder, id;
	int rc = find_tracefs(ctx, &folder, err);

	if (rc == 0)
		rc = descend(&folder, hwp_trim(system), "tracepoint system", err);
	if (rc == 0)
		rc = descend(&folder, name, "tracepoint", err);
	if (rc < 0)
		return rc;
	rc = hwp_file_read_u64(hwp_path(&id, NULL, "%s/id", folder.text), &event->attr.config);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", id.text);
	event->attr.type = HWP_TYPE_TRACEPOINT;
	hwp_copy_string(event->pmu, sizeof(event->pmu), "tracepoint");
	return 0;
}
