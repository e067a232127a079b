#include "event/pmu.h"

#include <fnmatch.h>
#include <string.h>

#include "core/parse.h"

#define LINE_SIZE 4096

static bool is_file_name(const char *name)
{
	return name[0] && name[0] != '.' && !strchr(name, '/');
}

static bool is_missing(int code)
{
	return code == -ENOENT || code == -ENOTDIR;
}

int hwp_pmu_read(const struct hwp_pmu *pmu, const char *folder, const char *name, char *line,
		 size_t size, struct hwpmu_error *err)
{
	struct hwp_path path;
	int rc;

	line[0] = '\0';
	if (!is_file_name(name))
		return 0;
	hwp_path(&path, pmu->ctx, HWP_PMU_FOLDER "/%s/%s%s%s", pmu->name, folder,
		 *folder ? "/" : "", name);
	rc = hwp_file_read_line(path.text, line, size);
	if (is_missing(rc))
		return 0;
	return rc < 0 ? hwp_fail_system(err, rc, "can't read %s", path.text) : 1;
}

static int read_number(const struct hwp_pmu *pmu, const char *folder, const char *name,
		       uint64_t *out, struct hwpmu_error *err)
{
	char line[64];
	int rc = hwp_pmu_read(pmu, folder, name, line, sizeof(line), err);

	*out = 0;
	if (rc > 0 && !hwp_parse_u64(line, 0, out))
		return hwp_fail_data(err, "the file '%s' of the PMU %s holds '%s', not a number",
				     name, pmu->name, line);
	return rc;
}

int hwp_pmu_cap(const struct hwp_pmu *pmu, const char *name, uint64_t *out, struct hwpmu_error *err)
{
	return read_number(pmu, "caps", name, out, err);
}

static int read_cpus(struct hwp_pmu *pmu, const char *name, bool *found, struct hwpmu_error *err)
{
	char line[LINE_SIZE];
	int rc = hwp_pmu_read(pmu, "", name, line, sizeof(line), err);

	if (rc <= 0)
		return rc;
	*found = true;
	if (hwp_cpuset_parse(line, &pmu->cpus, NULL) < 0)
		return hwp_fail_data(err, "the file '%s' of the PMU %s holds '%s', not a CPU list",
				     name, pmu->name, line);
	return 0;
}

int hwp_pmu_open(const struct hwpmu_context *ctx, const char *name, struct hwp_pmu *out,
		 struct hwpmu_error *err)
{
	uint64_t number = 0;
	int rc = 0;

	*out = (struct hwp_pmu){ .ctx = ctx };
	if (is_file_name(name) && hwp_copy_string(out->name, sizeof(out->name), name))
		rc = read_number(out, "", "type", &number, err);
	if (rc == 0)
		return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no PMU '%s'", name);
	if (rc < 0)
		return rc;
	if (number > UINT32_MAX)
		return hwp_fail_data(err, "the type of the PMU %s is out of range", name);
	out->type = (uint32_t)number;
	rc = read_cpus(out, "cpus", &out->has_cpus, err);
	if (rc == 0 && !out->has_cpus)
		rc = read_cpus(out, "cpumask", &out->is_shared, err);
	if (rc == 0)
		rc = hwp_pmu_cap(out, "simulated", &number, err);
	out->simulated = number != 0;
	if (!out->is_shared && hwp_pmu_has_quirk(name, HWP_QUIRK_SHARED)) {
		out->is_shared = true;
		hwp_cpuset_add(&out->cpus, 0);
	}
	return rc < 0 ? rc : 0;
}

void hwp_pmu_event(const struct hwp_pmu *pmu, const char *name, struct hwp_event *out)
{
	*out = (struct hwp_event){
		.attr.type = pmu->type,
		/* A core event that takes in guests and a guest with a mediated PMU bar each other.
		 */
		.attr.exclude_guest = pmu->has_cpus || hwp_pmu_has_quirk(pmu->name, HWP_QUIRK_CORE),
		.scale = 1,
		.simulated = pmu->simulated,
		.is_shared = pmu->is_shared,
		.has_cpus = pmu->has_cpus,
		.cpus = pmu->cpus,
	};
	hwp_copy_string(out->name, sizeof(out->name), name);
	hwp_copy_string(out->pmu, sizeof(out->pmu), pmu->name);
}

static int list_folder(const char *path, struct hwp_names *out, struct hwpmu_error *err)
{
	int rc = hwp_dir_list(path, out);

	return rc < 0 && !is_missing(rc) ? hwp_fail_system(err, rc, "can't list %s", path) : 0;
}

static void keep_names(struct hwp_names *names, bool (*keep)(const char *name, const void *with),
		       const void *with)
{
	size_t kept = 0;

	for (size_t i = 0; i < names->count; i++) {
		if (keep(names->items[i], with))
			names->items[kept++] = names->items[i];
		else
			hwp_free(names->items[i]);
	}
	names->count = kept;
}

static bool is_entry(const char *name, const void *unused)
{
	static const char *const details[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	const char *suffix = strrchr(name, '.');

	(void)unused;
	for (size_t i = 0; suffix && i < HWP_LENGTH(details); i++)
		if (strcmp(suffix, details[i]) == 0)
			return false;
	return true;
}

int hwp_pmu_list(const struct hwp_pmu *pmu, const char *folder, struct hwp_names *out,
		 struct hwpmu_error *err)
{
	struct hwp_path path;
	int rc = list_folder(hwp_path(&path, pmu->ctx, HWP_PMU_FOLDER "/%s/%s", pmu->name, folder),
			     out, err);

	keep_names(out, is_entry, NULL);
	return rc;
}

int hwp_pmu_find(const struct hwp_pmu *pmu, const char *folder, char *name, char *line, size_t size,
		 struct hwpmu_error *err)
{
	struct hwp_names names;
	int rc = is_entry(name, NULL) ? hwp_pmu_read(pmu, folder, name, line, size, err) : 0;

	if (rc != 0)
		return rc;
	rc = hwp_pmu_list(pmu, folder, &names, err);
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		if (!hwp_equal_nocase(names.items[i], name))
			continue;
		hwp_copy_string(name, strlen(name) + 1, names.items[i]);
		rc = hwp_pmu_read(pmu, folder, name, line, size, err);
	}
	hwp_names_free(&names);
	return rc;
}

int hwp_pmu_names(const struct hwpmu_context *ctx, struct hwp_names *out, struct hwpmu_error *err)
{
	struct hwp_path path;

	return list_folder(hwp_path(&path, ctx, HWP_PMU_FOLDER), out, err);
}

/* Returns 1 if the PMU has this file. */
static int has_file(const struct hwpmu_context *ctx, const char *pmu, const char *file,
		    struct hwpmu_error *err)
{
	struct hwp_path path;
	struct stat status;
	int rc = hwp_sys_stat(hwp_path(&path, ctx, HWP_PMU_FOLDER "/%s/%s", pmu, file), &status);

	if (is_missing(rc))
		return 0;
	return rc < 0 ? hwp_fail_system(err, rc, "can't look at %s", path.text) : 1;
}

static int add_name(struct hwp_names *names, const char *name, struct hwpmu_error *err)
{
	char *copy = hwp_strdup(name);

	if (copy && HWP_PUSH(names, copy))
		return 0;
	hwp_free(copy);
	return hwp_fail_memory(err);
}

static bool is_spelling(const char *name, const void *wanted)
{
	return hwp_equal_nocase(name, wanted);
}

static bool is_instance(const char *name, const void *wanted)
{
	static const char optional[] = "uncore_";
	char family[64];

	if (hwp_starts_with(name, optional) && is_instance(name + strlen(optional), wanted))
		return true;
	if (strchr(wanted, '*'))
		return fnmatch(wanted, name, FNM_CASEFOLD) == 0;
	hwp_copy_string(family, HWP_MIN(sizeof(family), hwp_pmu_family_length(name) + 1), name);
	return hwp_equal_nocase(name, wanted) || hwp_equal_nocase(family, wanted);
}

int hwp_pmu_instances(const struct hwpmu_context *ctx, const char *name, struct hwp_names *out,
		      struct hwpmu_error *err)
{
	int rc = is_file_name(name) ? has_file(ctx, name, "type", err) : 0;
	bool named = false;

	*out = (struct hwp_names){ 0 };
	if (rc != 0)
		return rc < 0 ? rc : add_name(out, name, err);
	rc = hwp_pmu_names(ctx, out, err);
	for (size_t i = 0; i < out->count; i++)
		named |= is_spelling(out->items[i], name);
	keep_names(out, named ? is_spelling : is_instance, name);
	return rc;
}

static bool is_stock(const char *name, const void *of)
{
	const struct hwp_driver *driver = of;

	return hwp_driver_names(driver, driver->stock_name, name);
}

static bool is_from_module(const char *name, const void *of)
{
	const struct hwp_driver *driver = of;

	return hwp_driver_names(driver, driver->module_name, name);
}

int hwp_pmu_of_driver(const struct hwpmu_context *ctx, const struct hwp_driver *driver,
		      struct hwp_names *out, struct hwpmu_error *err)
{
	int rc = hwp_pmu_names(ctx, out, err);
	bool has_stock = false;

	for (size_t i = 0; i < out->count; i++)
		has_stock |= is_stock(out->items[i], driver);
	keep_names(out, has_stock ? is_stock : is_from_module, driver);
	return rc;
}

static int scan_for_cores(const struct hwpmu_context *ctx, struct hwp_names *out,
			  struct hwpmu_error *err)
{
	struct hwp_names all;
	int rc = hwp_pmu_names(ctx, &all, err);

	for (size_t i = 0; rc >= 0 && i < all.count; i++) {
		const char *name = all.items[i];

		rc = hwp_pmu_has_quirk(name, HWP_QUIRK_CORE) ? 1 : has_file(ctx, name, "cpus", err);
		if (rc > 0)
			rc = add_name(out, name, err);
	}
	hwp_names_free(&all);
	if (rc < 0)
		hwp_names_free(out);
	return rc;
}

int hwp_pmu_all_cores(const struct hwpmu_context *ctx, struct hwp_names *out,
		      struct hwpmu_error *err)
{
	int rc = has_file(ctx, "cpu", "type", err);

	*out = (struct hwp_names){ 0 };
	if (rc != 0)
		return rc < 0 ? rc : add_name(out, "cpu", err);
	return scan_for_cores(ctx, out, err);
}

int hwp_pmu_cores(const struct hwpmu_context *ctx, struct hwp_names *out, struct hwpmu_error *err)
{
	int rc = hwp_pmu_all_cores(ctx, out, err);

	for (size_t i = out->count; rc == 0 && out->count > 1 && i--;) {
		struct hwp_pmu pmu;

		rc = hwp_pmu_open(ctx, out->items[i], &pmu, err);
		if (rc < 0 || !pmu.has_cpus || hwp_cpuset_next(&pmu.cpus, 0) >= 0)
			continue;
		hwp_free(out->items[i]);
		memmove(&out->items[i], &out->items[i + 1],
			(--out->count - i) * sizeof(*out->items));
	}
	if (rc < 0)
		hwp_names_free(out);
	return rc;
}
