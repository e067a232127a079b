/*
 * Making a slot's folders hold exactly the target's threads or CPUs. The kernel moves one thread at
 * a time, and a thread that is not yet moved may start another, so this goes in rounds until one
 * moves nobody.
 */
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "cqm/resctrl.h"
#include "os/cpu.h"

#define MAX_ROUNDS 16

struct enrolment {
	struct hwp_resctrl *resctrl;
	struct hwp_resctrl_slot *slot;
	const struct hwp_cqm_target *target;
	struct hwpmu_error *err;
	/* What the last comparison found. */
	struct hwp_id_set missing;
	struct hwp_id_set strays; /* in our folders, and not wanted */
	uint32_t present;
	uint32_t hidden;
	/* What came of the moves. */
	struct hwp_id_set refused;
	struct hwpmu_error refusal; /* the reason for the latest */
	uint32_t moves;
};

static bool of_cpus(const struct enrolment *job)
{
	return job->target->kind == HWP_CQM_CPUS;
}

static const char *member_file(struct hwp_path *path, const struct enrolment *job,
			       const char *group)
{
	return hwp_resctrl_path(path, job->resctrl, group, of_cpus(job) ? "cpus_list" : "tasks");
}

static int read_members(const struct enrolment *job, const char *group, struct hwp_id_set *members,
			bool *gone)
{
	struct hwp_path path;
	int rc = of_cpus(job)
			 ? hwp_id_set_read_cpus(members, member_file(&path, job, group))
			 : hwp_id_set_read_threads(members, member_file(&path, job, group), NULL);

	if (gone)
		*gone = hwp_resctrl_has_gone(rc);
	if (rc < 0 && !hwp_resctrl_has_gone(rc))
		return hwp_fail_system(job->err, rc, "can't read %s", path.text);
	return 0;
}

static int read_wanted(struct enrolment *job, struct hwp_id_set *wanted)
{
	const struct hwp_id_set *cpus = &job->target->cpus;
	struct hwp_cpuset online;
	int rc;

	wanted->count = 0;
	if (!of_cpus(job))
		return hwp_cqm_target_threads(job->target, wanted, &job->hidden, job->err);
	rc = hwp_cpus_online(job->resctrl->ctx, &online, job->err);
	for (size_t i = 0; rc >= 0 && i < cpus->count; i++)
		if (hwp_cpuset_has(&online, cpus->ids[i]) &&
		    hwp_id_set_add(wanted, cpus->ids[i]) < 0)
			rc = hwp_fail_memory(job->err);
	return rc;
}

static int read_present(struct enrolment *job, struct hwp_id_set *present)
{
	for (size_t i = job->slot->parts.count; i-- > 0;) {
		bool gone;
		int rc = read_members(job, job->slot->parts.items[i].path, present, &gone);

		if (rc < 0)
			return rc;
		if (gone)
			hwp_resctrl_part_forget(job->resctrl, job->slot, i);
	}
	return 0;
}

/* A thread born meanwhile is present and seems unwanted, so a second look confirms strays. */
static int compare(struct enrolment *job)
{
	struct hwp_id_set wanted = { 0 };
	int rc = read_wanted(job, &job->missing);
	size_t common;

	job->strays.count = 0;
	if (rc >= 0)
		rc = read_present(job, &job->strays);
	if (rc < 0)
		return rc;
	hwp_resctrl_exits_check(job->resctrl, job->slot, job->target, &job->strays);
	job->present = (uint32_t)job->strays.count;
	common = hwp_id_set_common(&job->missing, &job->strays);
	hwp_id_set_subtract(&job->missing, &job->strays);
	hwp_id_set_subtract(&job->missing, &job->refused);
	if (common == job->strays.count)
		job->strays.count = 0;
	else
		rc = read_wanted(job, &wanted);
	hwp_id_set_subtract(&job->strays, &wanted);
	hwp_id_set_free(&wanted);
	return rc;
}

static int refuse(struct enrolment *job, const struct hwp_id_set *ids)
{
	return hwp_id_set_merge(&job->refused, ids) < 0 ? hwp_fail_memory(job->err) : 0;
}

static void note_joiner(const struct enrolment *job)
{
	job->slot->slot.had_absentees = job->slot->slot.lacks_lines = true;
}

/* One id a write, which every kernel takes, and which tells whose move failed. */
static int move_threads(struct enrolment *job, const char *group, const struct hwp_id_set *threads,
			bool joining)
{
	struct hwp_path path;
	int fd = hwp_sys_open(member_file(&path, job, group), O_WRONLY, 0);
	int rc = fd < 0 ? hwp_resctrl_refused(job->resctrl, fd, "write", path.text, job->err) : 0;

	for (size_t i = 0; rc >= 0 && i < threads->count; i++) {
		char text[48];
		int length = snprintf(text, sizeof(text), "%d\n", threads->ids[i]);
		int written = (int)hwp_sys_write(fd, text, (size_t)length);

		job->moves += written >= 0;
		if (written >= 0 && joining)
			note_joiner(job);
		if (written >= 0 || written == -ESRCH)
			continue;
		snprintf(text, sizeof(text), "move thread %d to", threads->ids[i]);
		hwp_resctrl_refused(job->resctrl, written, text, path.text, &job->refusal);
		if (written != -EPERM && written != -EINVAL)
			rc = hwp_error_copy(job->err, &job->refusal);
		else if (joining)
			rc = refuse(job, &(struct hwp_id_set){ &threads->ids[i], 1 });
	}
	hwp_sys_close(fd);
	return rc;
}

static int write_cpus(struct enrolment *job, const char *group, const struct hwp_id_set *cpus)
{
	char *list = hwp_id_set_format(cpus);
	char *line = list ? hwp_format("%s\n", list) : NULL;
	struct hwp_path path;
	int rc = line ? hwp_file_write(member_file(&path, job, group), line) : -ENOMEM;

	hwp_free(list);
	hwp_free(line);
	job->moves++;
	if (rc == -ENOMEM)
		return hwp_fail_memory(job->err);
	return rc < 0 ? hwp_resctrl_refused(job->resctrl, rc, "write", path.text, job->err) : 0;
}

/* They go back to the control group they are in, so their cache allocation stays. */
static int dismiss_strays(struct enrolment *job, const struct hwp_resctrl_part *part)
{
	struct hwp_id_set members = { 0 };
	int rc = read_members(job, part->path, &members, NULL);

	if (rc >= 0 && hwp_id_set_common(&members, &job->strays)) {
		if (of_cpus(job)) {
			hwp_id_set_subtract(&members, &job->strays);
			rc = write_cpus(job, part->path, &members);
		} else {
			hwp_id_set_intersect(&members, &job->strays);
			rc = move_threads(job, part->control, &members, false);
		}
	}
	hwp_id_set_free(&members);
	return rc;
}

/* Enrols members of one control group. A slot that has a folder can do without another. */
static int admit(struct enrolment *job, const char *control, struct hwp_id_set *members)
{
	int index = hwp_resctrl_part_under(job->resctrl, job->slot, control, &job->refusal);
	const char *group;
	int rc;

	if (index < 0 && job->slot->parts.count && hwp_cqm_lacks_id(index))
		return refuse(job, members);
	if (index < 0)
		return hwp_error_copy(job->err, &job->refusal);
	group = job->slot->parts.items[index].path;
	if (!of_cpus(job))
		return move_threads(job, group, members, true);
	note_joiner(job);
	rc = read_members(job, group, members, NULL);
	return rc < 0 ? rc : write_cpus(job, group, members);
}

/* Takes those of the missing that are in this group out of `missing`, and into `found`. */
static int claim_missing(struct enrolment *job, const char *group, struct hwp_id_set *found)
{
	int rc = read_members(job, group, found, NULL);

	hwp_id_set_intersect(found, &job->missing);
	hwp_id_set_subtract(&job->missing, found);
	return rc;
}

/* Our own groups are passed over: overlaps among them were ruled out before we got here. */
static int spare_foreign_members(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct enrolment *job = user;
	struct hwp_id_set held = { 0 };
	int rc;

	if (entry->is_control || entry->owner == HWPMU_CQM_OWNER_SELF ||
	    hwp_resctrl_reclaim(job->resctrl, entry))
		return 0;
	rc = claim_missing(job, entry->path, &held);
	if (rc >= 0 && held.count) {
		hwp_error_set(&job->refusal, -EBUSY, HWPMU_REASON_BUSY,
			      "%s %d is in another tool's group, %s",
			      of_cpus(job) ? "CPU" : "thread", held.ids[0], entry->path);
		hwp_remedy(&job->refusal, "read that group as an existing one, or take its members "
					  "with " HWP_TERM_CQM_TAKE);
		rc = refuse(job, &held);
	}
	hwp_id_set_free(&held);
	return rc;
}

static int admit_from_control_group(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct enrolment *job = user;
	struct hwp_id_set found = { 0 };
	int rc;

	if (!entry->is_control || !entry->path[0] || !job->missing.count)
		return 0;
	rc = claim_missing(job, entry->path, &found);
	if (rc >= 0 && found.count)
		rc = admit(job, entry->path, &found);
	hwp_id_set_free(&found);
	return rc;
}

/* Whoever is in no other control group is in the root, whose long list is never read. */
static int make_moves(struct enrolment *job)
{
	int rc = 0;

	job->moves = 0;
	/* A cgroup stops listing a thread when it exits, and resctrl only when it is reaped. */
	if (job->strays.count && (of_cpus(job) || hwp_cqm_any_lives(job->target, &job->strays)))
		job->slot->slot.had_strays = true;
	for (size_t i = 0; rc >= 0 && job->strays.count && i < job->slot->parts.count; i++)
		rc = dismiss_strays(job, &job->slot->parts.items[i]);
	if (rc >= 0 && job->missing.count && !job->target->take)
		rc = hwp_resctrl_walk(job->resctrl, spare_foreign_members, job, job->err);
	if (rc >= 0 && job->missing.count)
		rc = hwp_resctrl_walk(job->resctrl, admit_from_control_group, job, job->err);
	if (rc >= 0 && job->missing.count)
		rc = admit(job, "", &job->missing);
	job->missing.count = 0;
	return rc;
}

static int run_rounds(struct enrolment *job)
{
	for (int round = 0;; round++) {
		int rc = compare(job);

		if (rc < 0 || round == MAX_ROUNDS)
			return rc;
		rc = make_moves(job);
		if (rc < 0 || !job->moves)
			return rc;
	}
}

static int check_anyone_joined(const struct enrolment *job)
{
	if (job->present)
		return 0;
	if (job->refused.count)
		return hwp_error_copy(job->err, &job->refusal);
	if (!job->hidden)
		return 0;
	hwp_error_set(job->err, -EPERM, HWPMU_REASON_DENIED,
		      "the threads of %s are in another PID namespace", job->target->path);
	hwp_remedy(job->err, "run in the host's PID namespace");
	return -EPERM;
}

static int change_members(struct enrolment *job, bool first)
{
	int lock = hwp_resctrl_lock(job->resctrl, LOCK_EX, job->err);
	int rc = lock < 0 ? lock : run_rounds(job);

	if (rc >= 0 && first)
		rc = check_anyone_joined(job);
	/* A target that has no members yet still gets its id now. */
	if (rc >= 0 && !job->slot->parts.count && !job->refused.count)
		rc = hwp_resctrl_part_under(job->resctrl, job->slot, "", job->err);
	hwp_resctrl_unlock(lock);
	return rc;
}

struct bypassers {
	const struct enrolment *job;
	struct hwp_id_set threads;
};

/* A thread with a group of its own is not counted by its CPU's group. */
static int find_bypassers(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct bypassers *found = user;
	struct hwp_path path;
	int rc;

	if (!entry->path[0])
		return 0;
	hwp_resctrl_path(&path, found->job->resctrl, entry->path, "tasks");
	rc = hwp_id_set_read_threads(&found->threads, path.text, NULL);
	if (rc < 0 && !hwp_resctrl_has_gone(rc))
		return hwp_fail_system(found->job->err, rc, "can't read %s", path.text);
	return 0;
}

static void free_job(struct enrolment *job)
{
	hwp_id_set_free(&job->missing);
	hwp_id_set_free(&job->strays);
	hwp_id_set_free(&job->refused);
}

bool hwp_resctrl_members_changed(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
				 const struct hwp_cqm_target *target)
{
	struct enrolment job = { .resctrl = resctrl, .slot = slot, .target = target };
	struct bypassers bypassers = { &job };
	int rc = compare(&job);
	bool changed;

	if (rc >= 0 && of_cpus(&job))
		rc = hwp_resctrl_walk(resctrl, find_bypassers, &bypassers, NULL);
	changed = rc < 0 || job.strays.count ||
		  job.hidden + job.missing.count + bypassers.threads.count != slot->slot.missed;
	if (!changed)
		slot->slot.members = job.present;
	hwp_id_set_free(&bypassers.threads);
	free_job(&job);
	return changed;
}

int hwp_resctrl_enrol(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
		      const struct hwp_cqm_target *target, bool first, struct hwpmu_error *err)
{
	struct enrolment job = { .resctrl = resctrl, .slot = slot, .target = target, .err = err };
	struct bypassers bypassers = { &job };
	/* Mostly nothing has changed, and that can be seen without the lock. */
	int rc = first ? 0 : compare(&job);

	if (rc >= 0 && (job.missing.count || job.strays.count || !slot->parts.count))
		rc = change_members(&job, first);
	if (rc >= 0 && of_cpus(&job))
		rc = hwp_resctrl_list(&resctrl->backend, find_bypassers, &bypassers, err);
	if (rc >= 0) {
		slot->slot.members = job.present;
		slot->slot.missed = job.hidden + (uint32_t)(job.refused.count + job.missing.count +
							    bypassers.threads.count);
	}
	hwp_id_set_free(&bypassers.threads);
	free_job(&job);
	return HWP_MIN(rc, 0);
}
