/*
 * Perf maps stay in /tmp, and a later process of the same pid may append to one. To know where its
 * own lines start, we remember how long each file was when.
 */
#include <string.h>

#include "core/parse.h"
#include "symbol/jit/run_code.h"

#define TAIL_BYTES 512
/* Later sightings of a file may be too late for the run that asks. */
#define SIGHTINGS 4
#define MAX_SURVEYED 256

struct sighting {
	int64_t written_by;
	struct timespec stamp;
	uint64_t size, tail;
};

struct sightings {
	struct sighting items[SIGHTINGS]; /* the latest first */
	size_t count;
};

int hwp_hash_file(int fd, uint64_t end, size_t size, uint64_t *hash)
{
	uint64_t words[512];

	for (uint64_t at = end - HWP_MIN(size, end); at < end; at += sizeof(words)) {
		size_t wanted = (size_t)HWP_MIN(end - at, sizeof(words));
		ssize_t got;

		memset(words, 0, sizeof(words));
		got = hwp_sys_pread(fd, words, wanted, at);
		if (got < 0)
			return (int)got;
		for (size_t i = 0; i * sizeof(*words) < wanted; i++)
			*hash = hwp_hash(*hash + words[i] + 1);
	}
	return 0;
}

static uint64_t key_of(const struct stat *status)
{
	return hwp_hash(status->st_dev) + status->st_ino;
}

int hwp_leftovers_note(struct hwpmu_symbols *symbols, int fd, const struct stat *status)
{
	struct sightings *seen = hwp_map_pointer(&symbols->generated.sightings, key_of(status));
	struct sighting now = { hwp_moment_of_stamp(status->st_mtim).latest, status->st_mtim,
				(uint64_t)status->st_size };
	int rc = hwp_hash_file(fd, now.size, TAIL_BYTES, &now.tail);

	if (rc < 0)
		return rc;
	now.written_by = HWP_MIN(now.written_by, (int64_t)hwp_sys_now());
	if (!seen) {
		seen = hwp_pool_take(&symbols->pool, sizeof(*seen));
		if (!seen ||
		    !hwp_map_set(&symbols->generated.sightings, key_of(status), (uintptr_t)seen))
			return -ENOMEM;
	}
	memmove(seen->items + 1, seen->items, (SIGHTINGS - 1) * sizeof(now));
	seen->items[0] = now;
	seen->count = HWP_MIN(seen->count + 1, SIGHTINGS);
	return 0;
}

int hwp_leftovers_find(struct hwpmu_symbols *symbols, int fd, const struct stat *status,
		       int64_t time, uint64_t *bytes)
{
	const struct sightings *seen =
		hwp_map_pointer(&symbols->generated.sightings, key_of(status));

	*bytes = 0;
	for (size_t i = 0; seen && i < seen->count; i++) {
		const struct sighting *then = &seen->items[i];
		bool is_untouched = then->stamp.tv_sec == status->st_mtim.tv_sec &&
				    then->stamp.tv_nsec == status->st_mtim.tv_nsec;
		uint64_t tail = 0;
		int rc;

		if (then->written_by > time)
			continue;
		/* A file that was written to and did not grow was written anew. */
		if ((uint64_t)status->st_size < then->size + !is_untouched)
			return 1;
		rc = hwp_hash_file(fd, then->size, TAIL_BYTES, &tail);
		if (rc == 0 && tail == then->tail)
			*bytes = then->size;
		return rc < 0 ? rc : 1;
	}
	return 0;
}

static bool is_map_name(const char *name, uint64_t *pid)
{
	if (!hwp_starts_with(name, "perf-"))
		return false;
	name += strlen("perf-");
	return hwp_scan_u64(&name, 10, pid) && strcmp(name, ".map") == 0;
}

static int survey_file(struct hwpmu_symbols *symbols, const char *name)
{
	struct hwp_path path;
	int fd = hwp_sys_open(hwp_path(&path, NULL, "/tmp/%s", name),
			      O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0);
	struct stat status;
	int rc = fd < 0 ? fd : hwp_sys_fstat(fd, &status);

	if (rc == 0 && S_ISREG(status.st_mode))
		rc = hwp_leftovers_note(symbols, fd, &status);
	hwp_sys_close(fd);
	return hwp_is_shortage(rc) ? rc : 0;
}

int hwp_leftovers_survey(struct hwpmu_symbols *symbols)
{
	struct hwp_names names;
	int rc = hwp_dir_list("/tmp", &names);
	size_t surveyed = 0;

	/* Our own pid comes first, and then those that the kernel will give out next. */
	for (int pass = 0; pass < 2; pass++) {
		uint64_t self = (uint64_t)hwp_sys_getpid(), pid;

		for (size_t i = 0; rc == 0 && i < names.count && surveyed < MAX_SURVEYED; i++) {
			if (!is_map_name(names.items[i], &pid) || (pid < self) != pass)
				continue;
			rc = survey_file(symbols, names.items[i]);
			surveyed++;
		}
	}
	hwp_names_free(&names);
	return hwp_is_shortage(rc) ? rc : 0;
}
