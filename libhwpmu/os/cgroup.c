#include "os/cgroup.h"

#include <errno.h>
#include <string.h>

#include "core/parse.h"

#define MAX_LIST_BYTES (64 << 20)
#define MAX_FOLDERS 65536
#define FIELDS_BEFORE_ROOT 3

/* A path that first climbs from the root of our namespace. Both parts may be empty. */
struct route {
	size_t ups;
	const char *down; /* without a first slash */
};

static struct route route_of(const char *path)
{
	struct route route = { 0, path + strspn(path, "/") };

	for (; hwp_starts_with(route.down, "..") && strchr("/", route.down[2]); route.ups++)
		route.down += 2 + strspn(route.down + 2, "/");
	return route;
}

static int unless_absent(int rc)
{
	return rc == -ENOENT || rc == -ENOTDIR || rc == -ENODEV || rc == -EACCES ? 0 : rc;
}

/* mountinfo writes a space, a backslash and the like as three octal digits. */
static void unescape(char *text)
{
	const char *from = text;

	while (*from) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*text++ = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7)
					   : *from);
		from += is_escape ? 4 : 1;
	}
	*text = '\0';
}

/* The cgroup at which the topmost mount at that place starts, or NULL. It cuts up the text. */
static const char *root_of_mount(char *mountinfo, const char *mount)
{
	char *found = NULL;

	while (mountinfo) {
		char *line = strsep(&mountinfo, "\n"), *root = NULL;
		const char *place;

		for (int i = 0; i <= FIELDS_BEFORE_ROOT; i++)
			root = strsep(&line, " ");
		place = strsep(&line, " ");
		if (place && strcmp(place, mount) == 0)
			found = line && strstr(line, "- cgroup") ? root : NULL;
	}
	if (found)
		unescape(found);
	return found;
}

/* Lines are "NUMBER:CONTROLLERS:/PATH", and version 2 has no controllers. It cuts up the text. */
static const char *path_in_list(char *lines, bool version_1)
{
	while (lines) {
		char *line = strsep(&lines, "\n");
		const char *controllers = strsep(&line, ":") ? strsep(&line, ":") : NULL;

		if (line && controllers &&
		    (version_1 ? strstr(controllers, "perf_event") != NULL : !controllers[0]))
			return line;
	}
	return NULL;
}

/* 1, 0 or an error. */
static int lists_caller(const char *list)
{
	struct hwp_text ids = { 0 };
	int rc = unless_absent(hwp_file_read_all(list, MAX_LIST_BYTES, &ids));
	uint64_t id, caller = (uint64_t)hwp_sys_gettid();

	for (const char *at = ids.data; rc == 0 && at && hwp_scan_u64(&at, 10, &id);
	     at = hwp_skip_space(at))
		rc = id == caller;
	hwp_text_free(&ids);
	return rc;
}

static int push_copy(struct hwp_names *names, const char *text)
{
	char *copy = hwp_strdup(text);

	if (copy && HWP_PUSH(names, copy))
		return 0;
	hwp_free(copy);
	return -ENOMEM;
}

/* 1, 0 or an error. */
static int is_folder(const char *path)
{
	struct stat status;
	int rc = hwp_sys_stat(path, &status);

	return rc < 0 ? unless_absent(rc) : S_ISDIR(status.st_mode);
}

/* Replaces folders with those inside them. */
static int descend(struct hwp_names *folders, struct hwp_path *scratch)
{
	struct hwp_names inner = { 0 };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < folders->count && inner.count < MAX_FOLDERS; i++) {
		struct hwp_names names;

		rc = unless_absent(hwp_dir_list(folders->items[i], &names));
		for (size_t at = 0; rc == 0 && at < names.count; at++) {
			hwp_path(scratch, NULL, "%s/%s", folders->items[i], names.items[at]);
			rc = is_folder(scratch->text);
			if (rc > 0)
				rc = push_copy(&inner, scratch->text);
		}
		hwp_names_free(&names);
	}
	hwp_names_free(folders);
	*folders = inner;
	return rc;
}

/*
 * The names between a mount and our namespace's root are shown nowhere. So this looks, at that
 * depth below the mount in `out`, for the folder from which our own route leads to us. 1 if found.
 */
static int find_by_own_route(struct route own, size_t depth, bool version_1, struct hwp_path *out)
{
	struct hwp_names folders = { 0 };
	int rc = push_copy(&folders, out->text);

	while (rc == 0 && depth--)
		rc = descend(&folders, out);
	for (size_t i = 0; rc == 0 && i < folders.count; i++) {
		rc = lists_caller(hwp_path(out, NULL, "%s/%s/%s", folders.items[i], own.down,
					   version_1 ? "tasks" : "cgroup.threads"));
		hwp_path(out, NULL, "%s", folders.items[i]);
	}
	hwp_names_free(&folders);
	return rc;
}

static bool append(struct hwp_path *path, const char *down)
{
	size_t used = strlen(path->text);

	if (!*down)
		return true;
	if (used + 1 + strlen(down) >= sizeof(path->text))
		return false;
	path->text[used] = '/';
	return hwp_copy_string(path->text + used + 1, sizeof(path->text) - used - 1, down);
}

/* Both give 1 if they leave in `out` where the cgroup would be. */
static int locate_from_above(const struct hwpmu_context *ctx, const char *mount, struct route root,
			     struct route wanted, struct hwp_path *out)
{
	bool version_1 = strstr(mount, "perf_event");
	struct hwp_text lines = { 0 };
	int rc = unless_absent(hwp_file_read_all(hwp_path(out, ctx, "/proc/thread-self/cgroup"),
						 MAX_LIST_BYTES, &lines));
	const char *path = rc == 0 ? path_in_list(lines.data, version_1) : NULL;
	struct route own = route_of(path ? path : "");

	hwp_path(out, ctx, "%s", mount);
	if (path && own.ups <= wanted.ups)
		rc = find_by_own_route(own, root.ups - own.ups, version_1, out);
	for (size_t up = own.ups; rc > 0 && up < wanted.ups; up++)
		*strrchr(out->text, '/') = '\0';
	hwp_text_free(&lines);
	return rc > 0 ? append(out, wanted.down) : rc;
}

static int locate_from_root(const struct hwpmu_context *ctx, const char *mount, struct route root,
			    struct route wanted, struct hwp_path *out)
{
	size_t length = strlen(root.down);

	if (root.ups > wanted.ups && !length)
		return locate_from_above(ctx, mount, root, wanted, out);
	if (root.ups != wanted.ups || strncmp(wanted.down, root.down, length) != 0 ||
	    (length && !strchr("/", wanted.down[length])))
		return 0;
	hwp_path(out, ctx, "%s", mount);
	return append(out, wanted.down + length + strspn(wanted.down + length, "/"));
}

int hwp_cgroup_locate(const struct hwpmu_context *ctx, const char *mount, const char *name,
		      struct hwp_path *out)
{
	const char *below = name + strspn(name, "/");
	struct hwp_text mounts = { 0 };
	int rc = hwp_file_read_all(hwp_path(out, ctx, "/proc/thread-self/mountinfo"),
				   MAX_LIST_BYTES, &mounts);
	const char *root = rc == 0 ? root_of_mount(mounts.data, mount) : NULL;

	rc = root ? locate_from_root(ctx, mount, route_of(root), route_of(name), out)
		  : unless_absent(rc);
	hwp_text_free(&mounts);
	if (rc > 0)
		rc = is_folder(out->text);
	if (rc == 0)
		hwp_path(out, ctx, "%s%s%s", mount, *below ? "/" : "", below);
	return HWP_MIN(rc, 0);
}
