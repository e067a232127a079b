#include "symbol/jit/runs.h"

#include "core/pool.h"

/* Samples may be delivered after later records, so a run stays for at least so many exits. */
#define RECENT_EXITS 4096

struct hwp_program_run *hwp_run_find(const struct hwp_runs *runs, uint32_t pid, uint64_t time)
{
	struct hwp_program_run *run = hwp_map_pointer(&runs->latest, pid);

	while (run && run->begin > time)
		run = run->earlier;
	return run;
}

/* Moves what was learned of `earlier` from records that were in truth about the new run. */
static void take_over(struct hwp_program_run *run, struct hwp_program_run *earlier)
{
	if (earlier->runtime && earlier->runtime_at >= run->begin) {
		run->runtime = earlier->runtime;
		run->runtime_at = earlier->runtime_at;
		earlier->runtime = HWP_RUNTIME_OTHER;
	}
	if (earlier->generates && earlier->generated_at >= run->begin) {
		run->generates = true;
		run->generated_at = earlier->generated_at;
		earlier->generates = false;
	}
	if (earlier->exited_at != HWP_NEVER && earlier->exited_at > run->begin) {
		run->exited_at = earlier->exited_at;
		earlier->exited_at = HWP_NEVER;
	}
}

struct hwp_program_run *hwp_run_begin(struct hwp_runs *runs, uint32_t pid, uint64_t time)
{
	struct hwp_program_run *earlier = hwp_map_pointer(&runs->latest, pid), *later = NULL, *run;

	for (; earlier && earlier->begin > time; earlier = earlier->earlier)
		later = earlier;
	if (earlier && earlier->begin == time)
		return earlier;
	run = hwp_malloc(sizeof(*run));
	if (!run || (!later && !hwp_map_set(&runs->latest, pid, (uintptr_t)run))) {
		hwp_free(run);
		return NULL;
	}
	*run = (struct hwp_program_run){ .pid = pid,
					 .begin = time,
					 .exited_at = HWP_NEVER,
					 .earlier = earlier,
					 .later = later };
	if (later)
		later->earlier = run;
	if (earlier) {
		earlier->later = run;
		take_over(run, earlier);
	}
	return run;
}

struct hwp_program_run *hwp_run_at(struct hwp_runs *runs, uint32_t pid, uint64_t time)
{
	struct hwp_program_run *run = hwp_run_find(runs, pid, time);

	return run ? run : hwp_run_begin(runs, pid, 0);
}

/* Gives the latest of the runs that are left. One that stays must still know when it ended. */
static struct hwp_program_run *sweep_pid(struct hwp_program_run *latest, uint64_t before,
					 hwp_run_fn release, void *user)
{
	for (struct hwp_program_run *run = latest, *earlier; run; run = earlier) {
		earlier = run->earlier;
		if (run->is_needed || hwp_run_end(run) >= before ||
		    (earlier && earlier->is_needed && earlier->exited_at == HWP_NEVER))
			continue;
		if (earlier) {
			earlier->exited_at = hwp_run_end(earlier);
			earlier->later = run->later;
		}
		if (run->later)
			run->later->earlier = earlier;
		else
			latest = earlier;
		release(run, user);
		hwp_free(run);
	}
	return latest;
}

void hwp_runs_sweep(struct hwp_runs *runs, uint64_t before, hwp_run_fn release, void *user)
{
	for (size_t i = 0; i < runs->latest.capacity; i++) {
		struct hwp_map_slot *slot = &runs->latest.slots[i];

		/* A removal may move another entry into the slot. */
		while (slot->used) {
			slot->value = (uintptr_t)sweep_pid((void *)(uintptr_t)slot->value, before,
							   release, user);
			if (slot->value)
				break;
			hwp_map_remove(&runs->latest, slot->key);
		}
	}
}

void hwp_runs_count_exit(struct hwp_runs *runs, uint64_t time, hwp_run_fn release, void *user)
{
	if (++runs->exits % RECENT_EXITS)
		return;
	hwp_runs_sweep(runs, runs->swept_at, release, user);
	runs->swept_at = time;
}

void hwp_runs_each(const struct hwp_runs *runs, hwp_run_fn fn, void *user)
{
	for (size_t i = 0; i < runs->latest.capacity; i++) {
		const struct hwp_map_slot *slot = &runs->latest.slots[i];
		struct hwp_program_run *run = slot->used ? (void *)(uintptr_t)slot->value : NULL;

		while (run) {
			struct hwp_program_run *earlier = run->earlier;

			fn(run, user);
			run = earlier;
		}
	}
}

static void free_run(struct hwp_program_run *run, void *unused)
{
	(void)unused;
	hwp_free(run);
}

void hwp_runs_free(struct hwp_runs *runs, hwp_run_fn release, void *user)
{
	hwp_runs_each(runs, release, user);
	hwp_runs_each(runs, free_run, NULL);
	hwp_map_free(&runs->latest);
}
