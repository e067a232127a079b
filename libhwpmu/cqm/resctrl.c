/* Opening the resctrl backend, and what it knows of the machine. */
#include "cqm/resctrl.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "core/parse.h"
#include "cqm/task_log.h"
#include "hardware/units/cqm.h"

#define RESCTRL_MAGIC 0x7655821
#define INFO "info/L3_MON"
#define THRESHOLD "max_threshold_occupancy"
#define DOMAIN_PREFIX "mon_L3_"
#define MAX_DOMAINS 4096

static const char *const event_files[HWP_CQM_EVENTS] = { "llc_occupancy", "mbm_total_bytes",
							 "mbm_local_bytes" };

/* Whole words only: "mbm_total_bytes_config" is a setting, not a counter. */
static bool has_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
		if ((at == text || hwp_is_space(at[-1])) &&
		    (!at[length] || hwp_is_space(at[length])))
			return true;
	return false;
}

/* 1 or 0, or a negative errno. An administrator may change the mode at any time. */
static int assigns_counters(const struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	struct hwp_path path;
	char text[256];
	int rc = hwp_file_read_line(hwp_resctrl_path(&path, resctrl, INFO, "mbm_assign_mode"), text,
				    sizeof(text));

	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	return rc >= 0 && has_word(text, "[mbm_event]");
}

static int find_counter_pool(struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	struct hwp_host host;
	int rc = hwp_host_read(resctrl->ctx, &host, err);

	if (rc >= 0 && (resctrl->backend.features &
			(HWPMU_CQM_HAS_TOTAL_BANDWIDTH | HWPMU_CQM_HAS_LOCAL_BANDWIDTH)))
		resctrl->counter_pool = hwp_cqm_counter_pool(&host);
	return rc;
}

static int read_features(struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	struct hwp_path path;
	char text[4096];
	int rc = hwp_file_read_line(hwp_resctrl_path(&path, resctrl, INFO, "mon_features"), text,
				    sizeof(text));

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	for (unsigned event = 0; event < HWP_CQM_EVENTS; event++)
		if (has_word(text, event_files[event]))
			resctrl->backend.features |= 1U << event;
	if (!resctrl->backend.features)
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"%s lists neither occupancy nor bandwidth", path.text);
	rc = assigns_counters(resctrl, err);
	if (rc > 0)
		resctrl->backend.features |= HWPMU_CQM_HAS_ASSIGNED_COUNTERS;
	return HWP_MIN(rc, 0);
}

static bool name_counter_files(struct hwp_resctrl *resctrl, int32_t domain)
{
	if (!HWP_RESERVE(&resctrl->counter_files, resctrl->counter_files.count + HWP_CQM_EVENTS))
		return false;
	for (size_t event = 0; event < HWP_CQM_EVENTS; event++) {
		struct hwp_resctrl_file *file =
			&resctrl->counter_files.items[resctrl->counter_files.count++];

		snprintf(file->name, sizeof(file->name), DOMAIN_PREFIX "%02d/%s", domain,
			 event_files[event]);
	}
	return true;
}

static int add_domain(struct hwp_cqm_backend *backend, const char *name, struct hwpmu_error *err)
{
	int32_t *ids;
	uint64_t id;

	if (!hwp_starts_with(name, DOMAIN_PREFIX) ||
	    !hwp_parse_u64(name + strlen(DOMAIN_PREFIX), 10, &id) || id > INT32_MAX)
		return 0;
	for (uint32_t i = 0; i < backend->domain_count; i++)
		if (backend->domain_ids[i] == (int32_t)id)
			return 0;
	if (backend->domain_count == MAX_DOMAINS)
		return hwp_fail_limit(err, "resctrl has more than %d cache domains", MAX_DOMAINS);
	ids = hwp_realloc(backend->domain_ids, (backend->domain_count + 1) * sizeof(*ids));
	if (!ids)
		return hwp_fail_memory(err);
	backend->domain_ids = ids;
	if (!name_counter_files(hwp_resctrl_of(backend), (int32_t)id))
		return hwp_fail_memory(err);
	ids[backend->domain_count++] = (int32_t)id;
	return 0;
}

/* A sub-NUMA domain's own files hold the sum of its folders, so those are never entered. */
static int find_domains(struct hwp_cqm_backend *backend, struct hwpmu_error *err)
{
	struct hwp_names names;
	struct hwp_path path;
	int rc = hwp_dir_list(hwp_resctrl_path(&path, hwp_resctrl_of(backend), "", "mon_data"),
			      &names);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list %s", path.text);
	for (size_t i = 0; rc >= 0 && i < names.count; i++)
		rc = add_domain(backend, names.items[i], err);
	hwp_names_free(&names);
	if (rc >= 0 && !backend->domain_count)
		return hwp_fail_data(err, "%s has no cache domain", path.text);
	return rc;
}

static int count_group(const struct hwpmu_cqm_entry *entry, void *count)
{
	(void)entry;
	++*(uint32_t *)count;
	return 0;
}

static int take_from_pool(const struct hwpmu_cqm_entry *entry, void *left)
{
	(void)entry;
	return (*(uint32_t *)left)-- == 0;
}

/* Everyone's groups draw on the pool, the root too. If they can't be counted, it may be empty. */
static bool is_crowded(struct hwp_cqm_backend *backend)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	uint32_t left = resctrl->counter_pool;

	return left && backend->ids > left && assigns_counters(resctrl, NULL) <= 0 &&
	       hwp_resctrl_walk(resctrl, take_from_pool, &left, NULL) != 0;
}

static int describe(struct hwp_cqm_backend *backend, struct hwpmu_cqm_info *info,
		    struct hwpmu_error *err)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	struct hwp_path path;
	int rc = hwp_file_read_u64(hwp_resctrl_path(&path, resctrl, INFO, THRESHOLD),
				   &info->threshold);

	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	info->ids_held = resctrl->ids_held;
	info->reclaimed = resctrl->reclaimed;
	info->descriptors = resctrl->descriptors;
	return hwp_resctrl_list(backend, count_group, &info->ids_in_use, err);
}

static int set_threshold(struct hwp_cqm_backend *backend, uint64_t bytes, struct hwpmu_error *err)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	int lock = hwp_resctrl_lock(resctrl, LOCK_EX, err);
	struct hwp_path path;
	uint64_t before = 0, after = 1;
	char text[32];
	int rc;

	if (lock < 0)
		return lock;
	rc = hwp_file_read_u64(hwp_resctrl_path(&path, resctrl, INFO, THRESHOLD), &before);
	snprintf(text, sizeof(text), "%" PRIu64 "\n", bytes);
	if (rc >= 0)
		rc = hwp_file_write(path.text, text);
	if (rc >= 0)
		rc = hwp_file_read_u64(path.text, &after);
	if (!after) {
		snprintf(text, sizeof(text), "%" PRIu64 "\n", before);
		hwp_file_write(path.text, text);
	}
	hwp_resctrl_unlock(lock);
	if (!after)
		return hwp_fail_input(err,
				      "a threshold of %" PRIu64 " bytes rounds down to 0, "
				      "with which no id is ever reused",
				      bytes);
	if (rc == -EINVAL || rc == -ERANGE)
		return hwp_fail_input(err, "a threshold of %" PRIu64 " bytes exceeds the cache",
				      bytes);
	return rc < 0 ? hwp_resctrl_refused(resctrl, rc, "write", path.text, err) : 0;
}

static void close_backend(struct hwp_cqm_backend *backend)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);

	hwp_held_close(&resctrl->presence);
	hwp_task_log_close(resctrl->task_log);
	HWP_ARRAY_FREE(&resctrl->watched);
	HWP_ARRAY_FREE(&resctrl->release_times);
	HWP_ARRAY_FREE(&resctrl->counter_files);
	hwp_free(backend->domain_ids);
	hwp_free(resctrl);
}

struct survey {
	struct hwp_resctrl *resctrl;
	uint32_t survivors;
};

static int reclaim_or_count(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct survey *survey = user;

	survey->survivors += !hwp_resctrl_reclaim(survey->resctrl, entry);
	return 0;
}

/* Rotation would otherwise keep every id busy, so by default it leaves a quarter to others. */
static uint32_t choose_budget(const struct hwp_resctrl *resctrl, uint32_t in_use)
{
	uint32_t unused = resctrl->backend.ids - HWP_MIN(in_use, resctrl->backend.ids);

	if (resctrl->opts.max_ids)
		return resctrl->opts.max_ids;
	if (!(resctrl->opts.flags & HWPMU_CQM_ROTATE))
		return UINT32_MAX;
	return HWP_MAX((uint32_t)((uint64_t)unused * 3 / 4), 1);
}

static int start(struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	struct survey survey = { resctrl };
	int64_t filesystem;
	int lock;
	int rc = read_features(resctrl, err);

	if (rc >= 0)
		rc = find_counter_pool(resctrl, err);
	if (rc >= 0)
		rc = find_domains(&resctrl->backend, err);
	if (rc >= 0)
		rc = hwp_resctrl_identify(resctrl, err);
	if (rc < 0)
		return rc;
	filesystem = hwp_sys_filesystem_type(resctrl->presence.fd);
	if (filesystem < 0)
		return hwp_fail_system(err, (int)filesystem,
				       "can't tell resctrl from a model of it");
	resctrl->backend.simulated = filesystem != RESCTRL_MAGIC;
	lock = hwp_resctrl_lock(resctrl, LOCK_EX, err);
	rc = lock < 0 ? lock : hwp_resctrl_walk(resctrl, reclaim_or_count, &survey, err);
	hwp_resctrl_unlock(lock);
	resctrl->backend.id_budget = choose_budget(resctrl, survey.survivors);
	return rc;
}

int hwp_cqm_resctrl_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			 struct hwp_cqm_backend **out, struct hwpmu_error *err)
{
	static const struct hwp_cqm_backend_ops ops = {
		.attach = hwp_resctrl_attach,
		.follow = hwp_resctrl_follow,
		.is_behind = hwp_resctrl_is_behind,
		.is_crowded = is_crowded,
		.sample = hwp_resctrl_sample,
		.detach = hwp_resctrl_detach,
		.describe = describe,
		.set_threshold = set_threshold,
		.find_domains = find_domains,
		.list = hwp_resctrl_list,
		.close = close_backend,
	};
	struct hwp_resctrl *resctrl;
	struct hwp_path path;
	uint64_t ids = 0;
	int rc =
		hwp_file_read_u64(hwp_path(&path, ctx, "/sys/fs/resctrl/" INFO "/num_rmids"), &ids);

	if (rc == -ENOENT)
		return -ENODEV;
	if (rc == -EBADMSG || ids > UINT32_MAX)
		return hwp_fail_data(err, "%s does not hold a number of ids", path.text);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	resctrl = hwp_malloc(sizeof(*resctrl));
	if (!resctrl)
		return hwp_fail_memory(err);
	*resctrl = (struct hwp_resctrl){
		.backend = { .ops = &ops,
			     .source = HWPMU_CQM_SOURCE_RESCTRL,
			     .ids = (uint32_t)ids },
		.ctx = ctx,
		.opts = *opts,
		.presence = HWP_NOT_HELD,
	};
	rc = start(resctrl, err);
	if (rc < 0)
		close_backend(&resctrl->backend);
	else
		*out = &resctrl->backend;
	return rc;
}
