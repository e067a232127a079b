/* Finding the files of a process: in the search path, in its container, or here. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "symbol/jit/run_code.h"

#define MILLISECOND INT64_C(1000000)
/* They count against the limit of the program that we are a guest in. */
#define MAX_DESCRIPTORS 64
#define REVISIT_NS (50 * MILLISECOND)
/* A recording that was written longer than this after a sample may be a copy from another boot. */
#define MAX_RECORDING_NS (24 * 3600 * 1000 * MILLISECOND)
#define READ_FLAGS (O_RDONLY | O_NONBLOCK)

void hwp_keep_open(struct hwpmu_symbols *symbols, struct hwp_held *kept, int fd)
{
	hwp_let_go(symbols, kept);
	if (symbols->generated.descriptors == MAX_DESCRIPTORS) {
		hwp_sys_close(fd);
		return;
	}
	symbols->generated.descriptors++;
	*kept = hwp_hold_file(fd);
}

void hwp_let_go(struct hwpmu_symbols *symbols, struct hwp_held *kept)
{
	if (kept->fd < 0)
		return;
	hwp_held_close(kept);
	symbols->generated.descriptors--;
}

int64_t hwp_clock_slack(const struct hwpmu_symbols *symbols, uint64_t time)
{
	int64_t slack = 20 * MILLISECOND, since;

	if (symbols->provenance.live && symbols->provenance.monotonic)
		return 0;
	if (time > INT64_MAX / 2)
		return -1;
	/* perf's usual clock also counts from the boot, but nothing keeps it from drifting. */
	if (!symbols->provenance.monotonic)
		slack = 2000 * MILLISECOND + (int64_t)time / 2000;
	if (symbols->provenance.live)
		return slack;
	if (!symbols->generated.recorded_at.tv_sec || !time || !hwp_provenance_is_local(symbols))
		return -1;
	since = hwp_moment_of_stamp(symbols->generated.recorded_at).latest - (int64_t)time;
	return since >= -slack && since < MAX_RECORDING_NS ? slack : -1;
}

static int only_shortage(int rc)
{
	return hwp_is_shortage(rc) ? rc : 0;
}

/* A fork from before the stream began has no record. */
static int find_parent(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	const struct hwp_process_home *home = &run->code->home;
	struct hwp_identity identity;
	struct hwp_program_run *parent;
	int rc;

	if (run->begin || !home->identity.is_fork || home->identity.stack_start <= 1)
		return 0;
	rc = hwp_process_identify(symbols->ctx, home->identity.parent, &identity);
	if (rc < 0 || identity.stack_start != home->identity.stack_start)
		return only_shortage(rc);
	parent = hwp_run_at(&symbols->generated.runs, home->identity.parent, 0);
	if (!parent)
		return -ENOMEM;
	parent->is_needed = true;
	run->code->parent = parent->pid;
	run->code->forked_at = hwp_since_boot(hwp_time_of_ticks(home->identity.start_ticks + 1));
	return 0;
}

/* 1 if the process of that pid is still the run's. */
static int identify(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_process_home *home = &run->code->home;
	uint64_t alive_at = run->code->alive_at;
	int64_t slack = hwp_clock_slack(symbols, alive_at);
	struct hwp_identity identity;
	int rc;

	if (slack < 0 || (!symbols->provenance.live && run->exited_at != HWP_NEVER))
		return 0;
	rc = hwp_process_identify(symbols->ctx, run->pid, &identity);
	if (rc < 0)
		return only_shortage(rc);
	if (home->is_identified && identity.start_ticks != home->identity.start_ticks)
		return 0;
	home->identity = identity;
	if (home->is_identified)
		return 1;
	home->started = hwp_time_of_ticks(identity.start_ticks);
	if (alive_at && hwp_since_boot(home->started - slack - MILLISECOND) > alive_at)
		return 0;
	rc = find_parent(symbols, run);
	home->is_identified = rc == 0;
	return rc < 0 ? rc : 1;
}

static int find_folder(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_process_home *home = &run->code->home;
	int fd = hwp_process_open(symbols->ctx, run->pid, "/tmp", O_RDONLY | O_DIRECTORY);
	struct stat theirs, ours;
	int rc = fd < 0 ? fd : hwp_sys_fstat(fd, &theirs);

	if (rc < 0) {
		if (home->place == HWP_HOME_UNKNOWN && home->identity.inner_pid != run->pid &&
		    !hwp_is_shortage(rc))
			home->place = HWP_HOME_HIDDEN;
		hwp_sys_close(fd);
		return only_shortage(rc);
	}
	rc = hwp_sys_stat("/tmp", &ours);
	if (hwp_is_shortage(rc) || (rc == 0 && hwp_same_file(&theirs, &ours))) {
		home->place = rc == 0 ? HWP_HOME_OURS : home->place;
		hwp_sys_close(fd);
		return rc;
	}
	home->place = HWP_HOME_ELSEWHERE;
	home->folder_owner = theirs.st_uid;
	hwp_keep_open(symbols, &home->folder, fd);
	return 0;
}

int hwp_home_visit(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_process_home *home = &run->code->home;
	uint64_t now = hwp_sys_now();
	int rc;

	if (home->visited_at && now - home->visited_at < REVISIT_NS)
		return 0;
	rc = identify(symbols, run);
	if (rc > 0)
		rc = find_folder(symbols, run);
	if (rc == 0)
		home->visited_at = now;
	return rc;
}

void hwp_home_leave(struct hwpmu_symbols *symbols, struct hwp_process_home *home)
{
	hwp_let_go(symbols, &home->folder);
}

/* Takes over the result of an open, if that is a file. */
static int take(int fd, const char *path, struct hwp_found_file *out)
{
	int rc = fd < 0 ? fd : hwp_sys_fstat(fd, &out->status);

	if (rc == 0 && S_ISREG(out->status.st_mode)) {
		out->path = hwp_pool_intern(out->texts, path);
		out->fd = out->path ? fd : -1;
		if (out->path)
			return 0;
		rc = -ENOMEM;
	}
	hwp_sys_close(fd);
	return only_shortage(rc);
}

static int refuse(const char *path, const char *why, struct hwp_found_file *out)
{
	char *text = hwp_format("%s %s, so it is not used", path, why);

	hwp_sys_close(out->fd);
	out->fd = -1;
	out->refusal = text ? hwp_pool_intern(out->texts, text) : NULL;
	hwp_free(text);
	return out->refusal ? 0 : -ENOMEM;
}

/* Looks before it opens, since opening a device may have effects. */
static int try_path(const char *path, struct hwp_found_file *out)
{
	int rc;

	if (out->fd >= 0)
		return 0;
	rc = hwp_sys_stat(path, &out->status);
	if (rc < 0 || !S_ISREG(out->status.st_mode))
		return only_shortage(rc);
	rc = hwp_sys_open(path, READ_FLAGS, 0);
	return rc == -EACCES ? refuse(path, "may not be read", out) : take(rc, path, out);
}

static int try_search_path(struct hwpmu_symbols *symbols, const char *usual,
			   struct hwp_found_file *out)
{
	const char *slash = strrchr(usual, '/');
	struct hwp_path path;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < symbols->folders.count; i++) {
		const char *folder = symbols->folders.items[i];

		rc = try_path(hwp_path(&path, NULL, "%s%s", folder, usual), out);
		hwp_path(&path, NULL, "%s/%s", folder, slash ? slash + 1 : usual);
		if (rc == 0)
			rc = try_path(path.text, out);
	}
	out->is_given = out->fd >= 0;
	return rc;
}

static int open_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		    struct hwp_found_file *out)
{
	const struct hwp_process_home *home = &run->code->home;
	char path[sizeof("/proc/4294967295/root/tmp/perf-4294967295.map")];
	const char *inner;
	int folder, fd;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root/tmp/perf-%" PRIu32 ".map", run->pid,
		 home->is_identified ? home->identity.inner_pid : run->pid);
	inner = strstr(path, "/tmp/");
	if (home->place == HWP_HOME_HIDDEN)
		return 0;
	if (home->place != HWP_HOME_ELSEWHERE)
		return try_path(inner, out);
	/* A link would be followed from our root, and not from theirs. */
	folder = hwp_held_fd(&home->folder);
	if (folder >= 0)
		fd = hwp_sys_openat(folder, inner + strlen("/tmp/"), READ_FLAGS | O_NOFOLLOW);
	else if (run->exited_at == HWP_NEVER)
		fd = hwp_process_open(symbols->ctx, run->pid, inner, READ_FLAGS);
	else
		return 0;
	return fd == -EACCES ? refuse(path, "may not be read", out) : take(fd, path, out);
}

static int open_dump(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		     const struct hwp_dump_file *dump, struct hwp_found_file *out)
{
	const struct hwp_process_home *home = &run->code->home;
	const char *path = dump->mapped_path;
	bool is_surely_ours = home->place == HWP_HOME_OURS ||
			      (home->place == HWP_HOME_UNKNOWN && !symbols->provenance.live);
	int rc = 0;

	if (home->is_identified && run->exited_at == HWP_NEVER) {
		int fd = hwp_process_open(symbols->ctx, run->pid, path, READ_FLAGS);

		if (fd == -ENOENT)
			fd = hwp_process_open(symbols->ctx, run->pid,
					      hwp_process_own_path(symbols->ctx, run->pid, path),
					      READ_FLAGS);
		rc = take(fd, path, out);
	}
	if (rc < 0 || out->fd >= 0)
		return rc;
	rc = try_path(path, out);
	if (rc < 0 || out->fd < 0 || is_surely_ours || out->status.st_ino == dump->inode ||
	    (!dump->inode && home->place == HWP_HOME_UNKNOWN))
		return rc;
	return refuse(path, "is not the file that the process mapped", out);
}

/* Anyone may plant a file in /tmp. */
static bool is_trusted(const struct hwp_process_home *home, uid_t owner)
{
	uid_t user = hwp_sys_geteuid();

	if (owner == 0 || owner == user)
		return true;
	if (!home->is_identified)
		return user == 0;
	return owner == home->identity.user ||
	       (home->place == HWP_HOME_ELSEWHERE && owner == home->folder_owner);
}

int hwp_home_open(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		  struct hwp_dump_file *dump, struct hwp_found_file *out)
{
	char map_path[sizeof("/tmp/perf-4294967295.map")];
	int rc = symbols->provenance.live ? 0 : hwp_provenance_update(symbols);

	*out = (struct hwp_found_file){ .fd = -1,
					.texts = dump ? &dump->file.texts
						      : &run->code->map.file.texts };
	snprintf(map_path, sizeof(map_path), "/tmp/perf-%" PRIu32 ".map", run->pid);
	if (rc == 0)
		rc = try_search_path(symbols, dump ? dump->mapped_path : map_path, out);
	if (rc < 0 || out->fd >= 0 || !hwp_provenance_is_local(symbols))
		return rc;
	if (dump || !run->code->map.is_known)
		rc = hwp_home_visit(symbols, run);
	if (rc == 0)
		rc = dump ? open_dump(symbols, run, dump, out) : open_map(symbols, run, out);
	if (rc < 0 || out->fd < 0 || is_trusted(&run->code->home, out->status.st_uid) ||
	    (dump && out->status.st_ino == dump->inode && symbols->provenance.live))
		return rc;
	return refuse(out->path, "belongs to another user", out);
}
