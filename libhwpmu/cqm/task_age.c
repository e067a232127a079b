/* Whether tasks still run, and since when. */
#include <string.h>

#include "core/parse.h"
#include "cqm/target.h"
#include "os/proc.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)
/* The start time is the 22nd field of "stat", and the name the second. */
#define SPACES_BEFORE_START 20

typedef bool (*test_fn)(const char *text, uint64_t argument);

static bool any_passes(const struct hwp_cqm_target *target, const struct hwp_id_set *threads,
		       const char *file, test_fn test, uint64_t argument)
{
	struct hwp_proc proc;
	bool found = threads->count && hwp_proc_examine(target->ctx, &proc) < 0;

	for (size_t i = 0; !found && i < threads->count; i++) {
		struct hwp_text text = { 0 };
		int rc = hwp_proc_number_of(&proc, threads->ids[i]);

		if (rc >= 0)
			rc = hwp_proc_read(&proc, rc, file, MAX_FILE_BYTES, &text);
		if (rc < 0)
			found = rc != -ESRCH && rc != -ENOENT;
		else
			found = !text.data || test(text.data, argument);
		hwp_text_free(&text);
	}
	return found;
}

static bool lives(const char *status, uint64_t unused)
{
	(void)unused;
	return !strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX");
}

bool hwp_cqm_any_lives(const struct hwp_cqm_target *target, const struct hwp_id_set *threads)
{
	return any_passes(target, threads, "status", lives, 0);
}

static bool started_before(const char *stat, uint64_t uptime)
{
	const char *at = strrchr(stat, ')');
	uint64_t start;

	for (int i = 0; at && i < SPACES_BEFORE_START; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return true;
	at++;
	return !hwp_scan_u64(&at, 10, &start) || start < uptime;
}

bool hwp_cqm_any_is_older(const struct hwp_cqm_target *target, const struct hwp_id_set *threads,
			  uint64_t uptime)
{
	return any_passes(target, threads, "stat", started_before, uptime);
}

uint64_t hwp_cqm_uptime(const struct hwp_cqm_target *target)
{
	uint64_t seconds, hundredths;
	struct hwp_path path;
	char line[64];
	const char *at = line;

	if (hwp_file_read_line(hwp_path(&path, target->ctx, "/proc/uptime"), line, sizeof(line)) <
		    0 ||
	    !hwp_scan_u64(&at, 10, &seconds) || *at++ != '.' || !hwp_scan_u64(&at, 10, &hundredths))
		return UINT64_MAX;
	return seconds * 100 + hundredths;
}
