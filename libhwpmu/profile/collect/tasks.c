/* Counting samples by thread, in bounded memory however many threads come and go. */
#include <stdlib.h>

#include "core/intern_inline.h"
#include "profile/collect/collector.h"

/* These keep rows of their own: the heaviest tasks, and besides them so many that still run. */
#define HEAVIEST_TASKS 2048
#define LIVING_TASKS 8192
/* The others are merged into at most so many groups of each kind. */
#define GROUPS_OF_A_KIND 1024
#define NEW_TASKS_BETWEEN_MERGES 4096

/* Each kind of group tells less of its members than the one before. */
enum grouping {
	BY_THREAD_NAME,
	BY_PROCESS,
	BY_PROCESS_NAME,
	ALL_TOGETHER,
};

struct ranked {
	uint64_t events;
	uint32_t id;
};

struct merger {
	struct hwp_intern tasks;
	struct hwp_intern task_stacks;
	size_t living;
	size_t groups[ALL_TOGETHER + 1];
};

static struct hwp_task group_of(struct hwp_task task, enum grouping grouping)
{
	task.tid = 0;
	task.thread.born = 0;
	if (grouping >= BY_PROCESS)
		task.thread = (struct hwp_task_name){ .text = "[others]" };
	if (grouping >= BY_PROCESS_NAME) {
		task.pid = 0;
		task.process.born = 0;
	}
	if (grouping == ALL_TOGETHER)
		task.process = task.thread;
	return task;
}

/* Returns the id of the narrowest group that there is room for; HWP_NO_ID when out of memory. */
static uint32_t join_group(struct merger *merger, const struct hwp_task *task)
{
	for (enum grouping grouping = BY_THREAD_NAME;; grouping++) {
		struct hwp_task group = group_of(*task, grouping);
		uint32_t id = hwp_intern_find(&merger->tasks, &group, sizeof(group));

		if (id != HWP_NO_ID)
			return id;
		if (merger->groups[grouping]++ < GROUPS_OF_A_KIND || grouping == ALL_TOGETHER)
			return hwp_intern_add(&merger->tasks, &group, sizeof(group));
	}
}

static int by_falling_events(const void *a, const void *b)
{
	const struct ranked *left = a;
	const struct ranked *right = b;

	if (left->events != right->events)
		return left->events > right->events ? -1 : 1;
	return (left->id > right->id) - (left->id < right->id);
}

static void rank_tasks(const struct hwp_tally *tally, struct ranked *ranked)
{
	for (uint32_t id = 0; id < hwp_intern_count(&tally->tasks); id++)
		ranked[id].id = id;
	for (uint32_t id = 0; id < hwp_intern_count(&tally->task_stacks); id++) {
		const struct hwp_task_stack_key *key = hwp_intern_key(&tally->task_stacks, id);
		const struct hwp_stack_sums *sums = hwp_intern_value(&tally->task_stacks, id);

		ranked[key->task].events += sums->events;
	}
	qsort(ranked, hwp_intern_count(&tally->tasks), sizeof(*ranked), by_falling_events);
}

static bool renumber_tasks(struct merger *merger, const struct hwp_collector *collector,
			   const struct ranked *ranked, uint32_t *new_ids)
{
	const struct hwp_intern *tasks = &collector->tally.tasks;

	for (uint32_t rank = 0; rank < hwp_intern_count(tasks); rank++) {
		const struct hwp_task *task = hwp_intern_key(tasks, ranked[rank].id);
		bool stays =
			rank < HEAVIEST_TASKS || (hwp_threads_is_alive(&collector->threads, task) &&
						  merger->living++ < LIVING_TASKS);
		uint32_t id = stays ? hwp_intern_add(&merger->tasks, task, sizeof(*task))
				    : join_group(merger, task);

		if (id == HWP_NO_ID)
			return false;
		new_ids[ranked[rank].id] = id;
	}
	return true;
}

static bool move_stacks(struct merger *merger, const struct hwp_intern *task_stacks,
			const uint32_t *new_ids)
{
	for (uint32_t id = 0; id < hwp_intern_count(task_stacks); id++) {
		const struct hwp_task_stack_key *old = hwp_intern_key(task_stacks, id);
		struct hwp_task_stack_key key = { new_ids[old->task], old->stack };
		struct hwp_stack_sums *sums =
			hwp_intern_at(&merger->task_stacks, &key, sizeof(key));

		if (!sums)
			return false;
		hwp_stack_sums_add(sums, hwp_intern_value(task_stacks, id));
	}
	return true;
}

static void swap(struct hwp_intern *a, struct hwp_intern *b)
{
	struct hwp_intern first = *a;

	*a = *b;
	*b = first;
}

static HWP_NOINLINE bool merge_light_tasks(struct hwp_collector *collector)
{
	struct hwp_tally *tally = &collector->tally;
	struct merger merger = { .task_stacks = HWP_INTERN_OF(struct hwp_stack_sums) };
	struct ranked *ranked = hwp_calloc(hwp_intern_count(&tally->tasks), sizeof(*ranked));
	uint32_t *new_ids = hwp_calloc(hwp_intern_count(&tally->tasks), sizeof(*new_ids));
	bool ok = ranked && new_ids;

	if (ok)
		rank_tasks(tally, ranked);
	ok = ok && renumber_tasks(&merger, collector, ranked, new_ids) &&
	     move_stacks(&merger, &tally->task_stacks, new_ids);
	if (ok) {
		swap(&tally->tasks, &merger.tasks);
		swap(&tally->task_stacks, &merger.task_stacks);
		collector->tasks_after_merge = hwp_intern_count(&tally->tasks);
		collector->task_epoch++;
	}
	hwp_intern_clear(&merger.tasks);
	hwp_intern_clear(&merger.task_stacks);
	hwp_free(ranked);
	hwp_free(new_ids);
	return ok;
}

static uint32_t add_task(struct hwp_collector *collector, const struct hwp_task *task)
{
	struct hwp_intern *tasks = &collector->tally.tasks;

	if (hwp_intern_count(tasks) >= collector->tasks_after_merge + NEW_TASKS_BETWEEN_MERGES &&
	    !merge_light_tasks(collector))
		return HWP_NO_ID;
	return hwp_intern_add(tasks, task, sizeof(*task));
}

/*
 * The kernel gives no ids to a task at the very end of its exit. It gives 0 to its idle task, and
 * to tasks outside the reader's pid namespace.
 */
static HWP_NOINLINE uint32_t task_without_ids(struct hwp_collector *collector,
					      const struct hwpmu_sample *sample)
{
	static const struct hwp_task idle = { .process.text = "swapper", .thread.text = "swapper" };
	static const struct hwp_task unknown;
	bool is_idle = (sample->fields & HWPMU_FIELD_TID) && !sample->tid &&
		       (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_KERNEL;

	return add_task(collector, is_idle ? &idle : &unknown);
}

static HWP_NOINLINE uint32_t look_up_task(struct hwp_collector *collector,
					  const struct hwpmu_sample *sample, uint64_t time,
					  struct hwp_recent_task *recent)
{
	struct hwp_span_of_time holds;
	struct hwp_task task =
		hwp_threads_identify(&collector->threads, sample->pid, sample->tid, time, &holds);
	uint32_t id;

	if (task.tid == UINT32_MAX)
		task.tid = 0;
	id = add_task(collector, &task);
	if (id != HWP_NO_ID)
		*recent = (struct hwp_recent_task){ sample->pid, sample->tid, id,
						    collector->task_epoch, holds };
	return id;
}

static uint32_t task_of(struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	uint64_t time = sample->fields & HWPMU_FIELD_TIME ? sample->time : UINT64_MAX;
	struct hwp_recent_task *recent;

	if (!(sample->fields & HWPMU_FIELD_TID) || !sample->pid || sample->pid == UINT32_MAX)
		return task_without_ids(collector, sample);
	recent = &collector->recent_tasks[sample->tid % HWP_LENGTH(collector->recent_tasks)];
	if (recent->tid == sample->tid && recent->pid == sample->pid &&
	    recent->epoch == collector->task_epoch && recent->holds.from <= time &&
	    time <= recent->holds.last)
		return recent->id;
	return look_up_task(collector, sample, time, recent);
}

struct hwp_stack_sums *hwp_collector_task_sums(struct hwp_collector *collector,
					       const struct hwpmu_sample *sample, uint32_t stack)
{
	struct hwp_task_stack_key key = { task_of(collector, sample), stack };
	struct hwp_intern *sums = &collector->tally.task_stacks;
	uint32_t id = key.task == HWP_NO_ID ? HWP_NO_ID
					    : hwp_intern_guess(sums, &key, sizeof(key),
							       &collector->task_stack_guesses,
							       stack + key.task * 397);

	return id == HWP_NO_ID ? NULL : hwp_intern_value(sums, id);
}
