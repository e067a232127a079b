#include "profile/collect/threads.h"

#include "core/search.h"
#include "core/text.h"

/* More records than one delivery brings, so that no sample comes after its thread is forgotten. */
#define RECORDS_BETWEEN_SWEEPS 32768
/* A forged recording may make threads each other's parents. */
#define MAX_ANCESTORS 1024

/* From `time` on, the thread has this name. */
struct change {
	uint64_t time;
	uint64_t record; /* the number of the record that told of it */
	uint32_t pid;
	uint32_t named_after; /* the thread whose name it took, until that is looked up; else 0 */
	bool is_birth;
	char name[HWP_TASK_NAME_SIZE];
};

struct hwp_thread {
	uint32_t tid;
	bool is_needed;
	uint64_t born; /* when it began, if that was before its first change */
	uint64_t ended; /* the time of the last exit with this id */
	uint64_t ended_record; /* 0 if there was none */
	HWP_ARRAY(struct change) changes; /* by time */
};

void hwp_threads_free(struct hwp_threads *threads)
{
	for (size_t i = 0; i < threads->all.count; i++)
		HWP_ARRAY_FREE(&threads->all.items[i].changes);
	HWP_ARRAY_FREE(&threads->all);
	hwp_map_free(&threads->index);
}

static struct hwp_thread *find_thread(const struct hwp_threads *threads, uint32_t tid)
{
	const uint64_t *index = hwp_map_find(&threads->index, tid);

	return index ? &threads->all.items[*index] : NULL;
}

static struct hwp_thread *add_thread(struct hwp_threads *threads, uint32_t tid)
{
	struct hwp_thread *thread = find_thread(threads, tid);
	size_t index = threads->all.count;

	if (thread)
		return thread;
	if (!HWP_RESERVE(&threads->all, index + 1) || !hwp_map_set(&threads->index, tid, index))
		return NULL;
	threads->all.items[threads->all.count++] = (struct hwp_thread){ .tid = tid };
	return &threads->all.items[index];
}

static size_t changes_until(const struct hwp_thread *thread, uint64_t time)
{
	return HWP_COUNT_UP_TO(&thread->changes, time, time);
}

static struct change *change_at(const struct hwp_threads *threads, uint32_t tid, uint64_t time)
{
	const struct hwp_thread *thread = find_thread(threads, tid);
	size_t count = thread ? changes_until(thread, time) : 0;

	return count ? &thread->changes.items[count - 1] : NULL;
}

/* Not done at the fork, since the record of the parent's name may be still to come. */
static void inherit_name(const struct hwp_threads *threads, struct change *change)
{
	const struct change *source = change;

	for (int i = 0; source && source->named_after && i < MAX_ANCESTORS; i++)
		source = change_at(threads, source->named_after, source->time);
	if (source && source != change)
		memcpy(change->name, source->name, sizeof(change->name));
	change->named_after = 0;
}

static bool add_change(struct hwp_thread *thread, const struct change *change)
{
	size_t before = changes_until(thread, change->time);
	struct change *at;

	if (!HWP_RESERVE(&thread->changes, thread->changes.count + 1))
		return false;
	at = &thread->changes.items[before];
	memmove(at + 1, at, (thread->changes.count++ - before) * sizeof(*at));
	*at = *change;
	return true;
}

bool hwp_threads_record(struct hwp_threads *threads, const struct hwpmu_record *record)
{
	struct change change = { .time = record->time, .pid = record->pid };
	struct hwp_thread *thread;

	if (record->kind == HWPMU_RECORD_FORK && !(record->flags & HWPMU_RECORD_IS_SYNTHETIC)) {
		change.is_birth = true;
		change.named_after = record->parent_tid;
	} else if (record->kind == HWPMU_RECORD_NAME) {
		hwp_copy_string(change.name, sizeof(change.name), record->name);
	} else if (record->kind != HWPMU_RECORD_EXIT) {
		return true;
	}
	if (threads->records - threads->records_at_sweep >= RECORDS_BETWEEN_SWEEPS)
		hwp_threads_sweep(threads);
	thread = add_thread(threads, record->tid);
	if (!thread)
		return false;
	change.record = ++threads->records;
	if (record->kind != HWPMU_RECORD_EXIT)
		return add_change(thread, &change);
	thread->ended = HWP_MAX(thread->ended, record->time);
	thread->ended_record = change.record;
	return true;
}

static const struct change *last_change(const struct hwp_thread *thread)
{
	return thread->changes.count ? &thread->changes.items[thread->changes.count - 1] : NULL;
}

/* Its id comes back with a new thread, or when another thread of its process calls exec. */
static bool has_ended(const struct hwp_thread *thread)
{
	const struct change *last = last_change(thread);

	return thread->ended_record && (!last || last->time <= thread->ended);
}

/* When the thread began that had the id after `count` changes; 0 if before the records did. */
static uint64_t birth_time(const struct hwp_thread *thread, size_t count)
{
	while (count--)
		if (thread->changes.items[count].is_birth)
			return thread->changes.items[count].time;
	return thread->born;
}

static void mark_needed(struct hwp_threads *threads, struct hwp_thread *thread)
{
	const struct change *last;
	struct hwp_thread *first;

	for (size_t i = 0; i < thread->changes.count; i++)
		if (thread->changes.items[i].named_after &&
		    thread->changes.items[i].record <= threads->records_at_sweep)
			inherit_name(threads, &thread->changes.items[i]);
	if (has_ended(thread) && thread->ended_record <= threads->records_at_sweep)
		return;
	thread->is_needed = true;
	/* A process keeps the name of its first thread, even if that ends first. */
	last = last_change(thread);
	first = last ? find_thread(threads, last->pid) : NULL;
	if (first)
		first->is_needed = true;
}

static void drop_replaced_names(struct hwp_thread *thread, uint64_t last_old_record)
{
	size_t replaced = 0;

	while (replaced + 1 < thread->changes.count &&
	       thread->changes.items[replaced + 1].record <= last_old_record)
		replaced++;
	if (!replaced)
		return;
	thread->born = birth_time(thread, replaced);
	thread->changes.count -= replaced;
	memmove(thread->changes.items, thread->changes.items + replaced,
		thread->changes.count * sizeof(struct change));
}

void hwp_threads_sweep(struct hwp_threads *threads)
{
	size_t kept = 0;

	for (size_t i = 0; i < threads->all.count; i++)
		mark_needed(threads, &threads->all.items[i]);
	for (size_t i = 0; i < threads->all.count; i++) {
		struct hwp_thread *thread = &threads->all.items[i];
		uint64_t *index = hwp_map_find(&threads->index, thread->tid);

		if (index && thread->is_needed) {
			thread->is_needed = false;
			drop_replaced_names(thread, threads->records_at_sweep);
			*index = kept;
			threads->all.items[kept++] = *thread;
		} else {
			hwp_map_remove(&threads->index, thread->tid);
			HWP_ARRAY_FREE(&thread->changes);
		}
	}
	threads->all.count = kept;
	threads->records_at_sweep = threads->records;
}

static void identify(struct hwp_threads *threads, uint32_t pid, uint32_t tid, uint64_t time,
		     struct hwp_task_name *out, struct hwp_span_of_time *holds)
{
	struct hwp_thread *thread = find_thread(threads, tid);
	size_t count = thread ? changes_until(thread, time) : 0;
	struct change *change = count ? &thread->changes.items[count - 1] : NULL;

	if (thread && count < thread->changes.count)
		holds->last = HWP_MIN(holds->last, thread->changes.items[count].time - 1);
	if (!change)
		return;
	holds->from = HWP_MAX(holds->from, change->time);
	/* The id was reused, and the record of that was lost. */
	if (change->pid != pid)
		return;
	inherit_name(threads, change);
	out->born = birth_time(thread, count);
	memcpy(out->text, change->name, sizeof(out->text));
}

struct hwp_task hwp_threads_identify(struct hwp_threads *threads, uint32_t pid, uint32_t tid,
				     uint64_t time, struct hwp_span_of_time *holds)
{
	struct hwp_task task = { .pid = pid, .tid = tid };

	*holds = (struct hwp_span_of_time){ 0, UINT64_MAX };
	identify(threads, pid, pid, time, &task.process, holds);
	identify(threads, pid, tid, time, &task.thread, holds);
	return task;
}

bool hwp_threads_is_alive(const struct hwp_threads *threads, const struct hwp_task *task)
{
	const struct hwp_thread *thread = task->tid ? find_thread(threads, task->tid) : NULL;
	const struct change *last = thread ? last_change(thread) : NULL;

	return last && !has_ended(thread) &&
	       birth_time(thread, thread->changes.count) == task->thread.born &&
	       strcmp(last->name, task->thread.text) == 0;
}
