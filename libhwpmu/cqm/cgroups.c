/* Which cgroups are a machine's tenants, and what people call those that are containers. */
#include <string.h>

#include "core/parse.h"
#include "cqm/survey.h"

#define ID_DIGITS 64
/* As docker ps and podman ps show an id. */
#define SHORT_ID_DIGITS 12
#define LXC_PREFIX "lxc.payload."
#define MAX_DOCKER_CONFIG_BYTES ((size_t)4 << 20)

static const char *last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Runtimes call a cgroup ID or RUNTIME-ID.scope. That of conmon holds only its own helper. */
static const char *container_id(const char *cgroup)
{
	const char *name = last_name(cgroup), *dash = strrchr(name, '-');
	const char *id = dash ? dash + 1 : name;

	if (strspn(id, "0123456789abcdef") != ID_DIGITS || strstr(name, "-conmon-"))
		return NULL;
	return !id[ID_DIGITS] || strcmp(id + ID_DIGITS, ".scope") == 0 ? id : NULL;
}

static bool is_container(const char *cgroup)
{
	return container_id(cgroup) || hwp_starts_with(last_name(cgroup), LXC_PREFIX);
}

/* The kubelet keeps a link POD_NAMESPACE_CONTAINER-ID.log for each container. */
static int add_kubernetes_name(const struct hwpmu_context *ctx, const char *id,
			       struct hwp_text *name)
{
	struct hwp_names logs;
	struct hwp_path path;
	int rc = hwp_dir_list(hwp_path(&path, ctx, "/var/log/containers"), &logs);

	for (size_t i = 0; rc >= 0 && i < logs.count && !name->length; i++) {
		char *rest = logs.items[i], *dash = strrchr(rest, '-');
		const char *pod, *namespace;

		if (!dash || strncmp(dash + 1, id, ID_DIGITS) != 0)
			continue;
		*dash = '\0';
		pod = strsep(&rest, "_");
		namespace = strsep(&rest, "_");
		if (rest)
			hwp_text_printf(name, "%s/%s/%s", namespace, pod, rest);
	}
	hwp_names_free(&logs);
	return rc;
}

/* Labels may have a key "Name" too, and come before the container's own. */
static int add_docker_name(const struct hwpmu_context *ctx, const char *id, struct hwp_text *name)
{
	static const char before[] = "\"Name\":\"/", after[] = "\",\"Driver\":";
	struct hwp_text config = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(
		hwp_path(&path, ctx, "/var/lib/docker/containers/%.64s/config.v2.json", id),
		MAX_DOCKER_CONFIG_BYTES, &config);

	for (const char *at = rc < 0 ? NULL : config.data; at && (at = strstr(at, before));) {
		size_t length = strcspn(at += strlen(before), "\"");

		if (!name->length && hwp_starts_with(at + length, after))
			hwp_text_add(name, at, length);
	}
	hwp_text_free(&config);
	return rc;
}

int hwp_cqm_container_name(const struct hwpmu_context *ctx, const char *cgroup,
			   struct hwp_text *name)
{
	const char *id = container_id(cgroup);

	if (!is_container(cgroup))
		return 0;
	if (!id)
		hwp_text_puts(name, last_name(cgroup) + strlen(LXC_PREFIX));
	else if (add_kubernetes_name(ctx, id, name) == -ENOMEM ||
		 (!name->length && add_docker_name(ctx, id, name) == -ENOMEM))
		return -ENOMEM;
	if (id && !name->length)
		hwp_text_printf(name, "container %.*s", SHORT_ID_DIGITS, id);
	return name->failed ? -ENOMEM : 1;
}

struct hierarchy {
	const char *mount;
	const char *thread_list;
};

/* Of version 1's hierarchies, only systemd's has services as well as containers. */
static const struct hierarchy *find_hierarchy(const struct hwpmu_context *ctx)
{
	static const struct hierarchy known[] = {
		{ "/sys/fs/cgroup", "cgroup.threads" },
		{ "/sys/fs/cgroup/systemd", "tasks" },
		{ "/sys/fs/cgroup/unified", "cgroup.threads" },
		{ "/sys/fs/cgroup/perf_event", "tasks" },
	};
	struct hwp_path path;

	for (size_t i = 0; i < HWP_LENGTH(known); i++)
		if (hwp_file_exists(
			    hwp_path(&path, ctx, "%s/%s", known[i].mount, known[i].thread_list)))
			return &known[i];
	return known;
}

static int has_own_threads(const char *folder, const char *thread_list)
{
	struct hwp_id_set threads = { 0 };
	struct hwp_path path;
	uint32_t hidden = 0;
	int rc = hwp_id_set_read_threads(
		&threads, hwp_path(&path, NULL, "%s/%s", folder, thread_list), &hidden);

	if (rc >= 0)
		rc = threads.count || hidden;
	hwp_id_set_free(&threads);
	return rc == -ENOENT ? 0 : rc;
}

static int keep(struct hwp_names *names, const char *name)
{
	char *copy = hwp_strdup(name);

	if (copy && HWP_PUSH(names, copy))
		return 0;
	hwp_free(copy);
	return -ENOMEM;
}

/* A tenant includes its descendants, so none of them is one. */
int hwp_cqm_find_cgroups(const struct hwpmu_context *ctx, struct hwp_names *out,
			 struct hwpmu_error *err)
{
	const struct hierarchy *hierarchy = find_hierarchy(ctx);
	struct hwp_names folders = { 0 };
	struct hwp_path top;
	size_t root =
		strlen(hwp_path(&top, ctx, "%s", hierarchy->mount)) - strlen(hierarchy->mount);
	int rc = hwp_cqm_child_cgroups(&folders, top.text);

	*out = (struct hwp_names){ 0 };
	for (size_t i = 0; rc >= 0 && i < folders.count; i++) {
		const char *folder = folders.items[i];

		rc = is_container(folder) ? 1 : has_own_threads(folder, hierarchy->thread_list);
		if (rc >= 0)
			rc = rc ? keep(out, folder + root)
				: hwp_cqm_child_cgroups(&folders, folder);
		/* It has just been removed, or its owner keeps it private. */
		if (rc == -ENOENT || rc == -ENODEV || rc == -EACCES)
			rc = 0;
	}
	hwp_names_free(&folders);
	if (rc >= 0 || rc == -ENOENT)
		return 0;
	return hwp_fail_system(err, rc, "can't list the cgroups in %s", top.text);
}
