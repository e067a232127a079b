/* Reading counter files: one pread each, through descriptors that are kept within a budget. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "cqm/resctrl.h"

#define NOT_OPENED INT32_MIN
#define ASSIGNMENTS "mon_groups/%s/mbm_L3_assignments"
#define MAX_ASSIGNMENTS_BYTES (1 << 20)

/* One pass over a part's counters. */
struct pass {
	struct hwp_resctrl *resctrl;
	struct hwp_resctrl_slot *slot;
	struct hwp_resctrl_part *part;
	int folder; /* mon_data, so that each open walks two names; or the errno of opening it */
	char text[32];
};

static int open_counter(struct pass *pass, size_t index)
{
	struct hwp_path path;

	if (pass->folder == NOT_OPENED) {
		hwp_resctrl_path(&path, pass->resctrl, pass->part->path, "mon_data");
		pass->folder = hwp_sys_open(path.text, O_PATH | O_DIRECTORY, 0);
	}
	if (pass->folder < 0)
		return pass->folder;
	return hwp_sys_openat(pass->folder, pass->resctrl->counter_files.items[index].name,
			      O_RDONLY);
}

static ssize_t open_and_read(struct pass *pass, size_t index)
{
	struct hwp_resctrl *resctrl = pass->resctrl;
	int fd = open_counter(pass, index);
	ssize_t length = fd < 0 ? fd : hwp_sys_pread(fd, pass->text, sizeof(pass->text) - 1, 0);

	if (length >= 0 && resctrl->descriptors < resctrl->opts.max_descriptors) {
		pass->part->counter_fds.items[index] = hwp_hold_file(fd);
		resctrl->descriptors++;
	} else {
		hwp_sys_close(fd);
	}
	return length;
}

static void close_counter(struct hwp_resctrl *resctrl, struct hwp_held *file)
{
	if (file->fd < 0)
		return;
	hwp_held_close(file);
	resctrl->descriptors--;
}

static ssize_t read_counter(struct pass *pass, size_t index)
{
	struct hwp_held *file = &pass->part->counter_fds.items[index];
	ssize_t length;

	if (file->fd < 0)
		return open_and_read(pass, index);
	length = hwp_sys_pread(file->fd, pass->text, sizeof(pass->text) - 1, 0);
	if (!hwp_resctrl_has_gone(length))
		return length;
	/* If the file is there again, it counts for a new group of the same name. */
	close_counter(pass->resctrl, file);
	length = open_and_read(pass, index);
	pass->slot->slot.restarts += length >= 0;
	return length;
}

static uint32_t note_for_word(char *text)
{
	const char *word = hwp_trim(text);

	if (hwp_equal_nocase(word, "Unavailable"))
		return HWPMU_CQM_NOTE_UNAVAILABLE;
	return hwp_equal_nocase(word, "Unassigned") ? HWPMU_CQM_NOTE_UNASSIGNED
						    : HWPMU_CQM_NOTE_ERROR;
}

/* Gives a number, or the note for why there is none. */
static int read_bytes(struct pass *pass, size_t index, struct hwp_cqm_count *out)
{
	ssize_t length = read_counter(pass, index);

	*out = (struct hwp_cqm_count){ 0 };
	if (hwp_resctrl_has_gone(length)) {
		out->notes = HWPMU_CQM_NOTE_GONE;
	} else if (length == -EIO || length == -EINVAL || length == sizeof(pass->text) - 1) {
		out->notes = HWPMU_CQM_NOTE_ERROR;
	} else if (length < 0) {
		return (int)length;
	} else {
		pass->text[length] = '\0';
		if (hwp_parse_u64(pass->text, 10, &out->bytes))
			out->status = HWPMU_STATUS_EXACT;
		else
			*out = (struct hwp_cqm_count){ .notes = note_for_word(pass->text) };
	}
	return 0;
}

/* What a new id holds at first is residue. What another tool's holds may well be its own. */
static void watch_occupancy(const struct pass *pass, struct hwp_resctrl_history *history,
			    const struct hwp_cqm_count *occupancy)
{
	if (!occupancy->status)
		return;
	if (history->sampled || !pass->part->control)
		history->has_run |= occupancy->bytes > history->occupancy;
	history->occupancy = occupancy->bytes;
	history->sampled = true;
}

/*
 * On AMD, traffic is "Unavailable" in a domain until the group has run there, and then counts from
 * zero. For a folder of ours, an occupancy that has not grown shows as much on any machine.
 */
static bool may_not_have_run(const struct pass *pass, const struct hwp_resctrl_history *history,
			     const struct hwp_cqm_count *occupancy)
{
	bool is_ours = pass->part->control, has_pool = pass->resctrl->counter_pool;

	if (history->has_run)
		return false;
	return occupancy->status ? is_ours || has_pool : is_ours && has_pool;
}

static void interpret_traffic(const struct pass *pass, struct hwp_resctrl_history *history,
			      struct hwp_cqm_count *terms, enum hwp_cqm_event event)
{
	struct hwp_cqm_count *term = &terms[event];

	if (history->has_counted[event])
		return;
	if (term->status) {
		/* Another tool's group may have had a counter, and lost it, before we came. */
		term->undated = !pass->part->control && history->was_idle[event];
		history->has_counted[event] = true;
	} else if (term->notes == HWPMU_CQM_NOTE_UNAVAILABLE &&
		   may_not_have_run(pass, history, &terms[HWP_CQM_OCCUPANCY])) {
		*term = (struct hwp_cqm_count){ .status = HWPMU_STATUS_EXACT };
		history->was_idle[event] = true;
	}
}

static void add_term(struct hwp_cqm_count *count, const struct hwp_cqm_count *term)
{
	count->bytes += term->bytes;
	count->notes |= term->notes;
	count->undated |= term->undated;
	if (count->status || term->status)
		count->status = count->notes ? HWPMU_STATUS_PARTIAL : HWPMU_STATUS_EXACT;
}

/* Occupancy is read first, so traffic has a number by the time that occupancy shows a run. */
static int add_domain(struct pass *pass, size_t domain, struct hwp_cqm_count *counts)
{
	struct hwp_resctrl_history *history = &pass->part->history.items[domain];
	struct hwp_cqm_count terms[HWP_CQM_EVENTS] = { 0 };
	size_t first = domain * HWP_CQM_EVENTS;

	for (enum hwp_cqm_event event = 0; event < HWP_CQM_EVENTS; event++) {
		int rc;

		if (!(pass->resctrl->backend.features & (1U << event)))
			continue;
		rc = read_bytes(pass, first + event, &terms[event]);
		if (rc < 0)
			return rc;
		if (event == HWP_CQM_OCCUPANCY)
			watch_occupancy(pass, history, &terms[event]);
		else
			interpret_traffic(pass, history, terms, event);
		add_term(&counts[first + event], &terms[event]);
	}
	return 0;
}

/* A look at each would take longer than reading it, and a host closes descriptors by the range. */
static bool host_has_closed_any(const struct hwp_held_list *files)
{
	const struct hwp_held *lowest = NULL, *highest = NULL;

	for (size_t i = 0; i < files->count; i++) {
		const struct hwp_held *file = &files->items[i];

		if (file->fd >= 0 && (!lowest || file->fd < lowest->fd))
			lowest = file;
		if (file->fd >= 0 && (!highest || file->fd > highest->fd))
			highest = file;
	}
	return lowest && (hwp_held_fd(lowest) < 0 || hwp_held_fd(highest) < 0);
}

static int add_part(struct pass *pass, struct hwp_cqm_count *counts)
{
	const struct hwp_cqm_backend *backend = &pass->resctrl->backend;
	size_t files = (size_t)backend->domain_count * HWP_CQM_EVENTS;
	int rc = 0;

	if (host_has_closed_any(&pass->part->counter_fds))
		hwp_resctrl_close_counters(pass->resctrl, pass->part);
	while (pass->part->counter_fds.count < files)
		if (!HWP_PUSH(&pass->part->counter_fds, HWP_NOT_HELD))
			return -ENOMEM;
	while (pass->part->history.count < backend->domain_count)
		if (!HWP_PUSH(&pass->part->history, (struct hwp_resctrl_history){ 0 }))
			return -ENOMEM;
	for (size_t domain = 0; rc >= 0 && domain < backend->domain_count; domain++)
		rc = add_domain(pass, domain, counts);
	if (pass->folder >= 0)
		hwp_sys_close(pass->folder);
	return rc;
}

static int list_children(const struct pass *pass, struct hwp_names *out)
{
	struct hwp_path path;
	int rc = hwp_dir_list(
		hwp_resctrl_path(&path, pass->resctrl, pass->part->path, "mon_groups"), out);

	return hwp_resctrl_has_gone(rc) ? 0 : rc;
}

/* Both are in the order of a listing. */
static bool all_remain(const struct hwp_names *earlier, const struct hwp_names *later)
{
	size_t found = 0;

	for (size_t i = 0; i < later->count && found < earlier->count; i++)
		found += strcmp(later->items[i], earlier->items[found]) == 0;
	return found == earlier->count;
}

static bool lost_a_child(const struct pass *pass)
{
	struct hwp_path path;

	return hwp_folder_lost_entry(
		&pass->part->brief_children,
		hwp_resctrl_path(&path, pass->resctrl, pass->part->path, "mon_groups"));
}

/* The file has a line such as "mbm_total_bytes:0=e;1=_", where "_" stands for no counter. */
static void mark_unassigned(const struct pass *pass, char *lines, struct hwp_cqm_count *counts)
{
	const struct hwp_cqm_count missing = { .notes = HWPMU_CQM_NOTE_UNASSIGNED };

	for (const char *line; (line = strsep(&lines, "\n"));) {
		size_t event = hwp_starts_with(line, "mbm_local") ? HWP_CQM_LOCAL : HWP_CQM_TOTAL;

		for (size_t domain = 0;
		     strstr(line, "=_") && domain < pass->resctrl->backend.domain_count; domain++)
			add_term(&counts[domain * HWP_CQM_EVENTS + event], &missing);
	}
}

/* The kernel silently leaves a monitor group without a counter out of its control group's sum. */
static int check_assignments(const struct pass *pass, const struct hwp_names *children,
			     struct hwp_cqm_count *counts)
{
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < children->count; i++) {
		char file[NAME_MAX + sizeof(ASSIGNMENTS)];
		struct hwp_text text = { 0 };
		struct hwp_path path;

		snprintf(file, sizeof(file), ASSIGNMENTS, children->items[i]);
		hwp_resctrl_path(&path, pass->resctrl, pass->part->path, file);
		rc = hwp_file_read_all(path.text, MAX_ASSIGNMENTS_BYTES, &text);
		if (rc >= 0)
			mark_unassigned(pass, text.data, counts);
		hwp_text_free(&text);
		rc = hwp_resctrl_has_gone(rc) ? 0 : rc;
	}
	return rc;
}

/*
 * A control group's counts lose the bytes of a monitor group that is removed, and other traffic
 * can hide the fall. One may go while we read, so they are listed on both sides of that.
 */
static int add_control_group(struct pass *pass, struct hwp_cqm_count *counts)
{
	struct hwp_names before, after = { 0 };
	int rc = list_children(pass, &before);

	if (rc >= 0)
		rc = add_part(pass, counts);
	if (rc >= 0 && (pass->resctrl->backend.features & HWPMU_CQM_HAS_ASSIGNED_COUNTERS))
		rc = check_assignments(pass, &before, counts);
	if (rc >= 0)
		rc = list_children(pass, &after);
	if (rc >= 0) {
		pass->slot->slot.restarts += lost_a_child(pass) ||
					     !all_remain(&pass->part->children, &after) ||
					     !all_remain(&before, &after);
		hwp_names_free(&pass->part->children);
		pass->part->children = before;
	} else {
		hwp_names_free(&before);
	}
	hwp_names_free(&after);
	return rc;
}

int hwp_resctrl_sample(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		       struct hwp_cqm_count *counts, struct hwpmu_error *err)
{
	struct hwp_resctrl_slot *slot = hwp_resctrl_slot_of(base);

	for (size_t i = 0; i < slot->parts.count; i++) {
		struct pass pass = { hwp_resctrl_of(backend), slot, &slot->parts.items[i],
				     NOT_OPENED };
		bool is_control = !strchr(pass.part->path, '/');
		int rc = is_control ? add_control_group(&pass, counts) : add_part(&pass, counts);

		if (rc < 0)
			return hwp_fail_system(
				err, rc, "can't read the counters of the resctrl group \"/%s\"",
				pass.part->path);
	}
	return 0;
}

void hwp_resctrl_close_counters(struct hwp_resctrl *resctrl, struct hwp_resctrl_part *part)
{
	for (size_t i = 0; i < part->counter_fds.count; i++)
		close_counter(resctrl, &part->counter_fds.items[i]);
	HWP_ARRAY_FREE(&part->counter_fds);
}
