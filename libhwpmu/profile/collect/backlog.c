#include "profile/collect/backlog.h"

#include <string.h>
#include <sys/mman.h>

#include "core/cancel.h"
#include "diagnose/thread.h"
#include "os/sys.h"
#include "os/thread.h"
#include "stream/sample_copy.h"

#define CHUNK_BYTES ((size_t)256 << 10)
#define MOST_SPARE_BYTES (8 * CHUNK_BYTES)
/* Past the first, samples give up their copies of the stack; past the second, they are lost. */
#define MOST_BYTES_WITH_COPIES ((size_t)48 << 20)
#define MOST_BYTES ((size_t)96 << 20)
#define HURRIED_COPY_BYTES 4096
#define WAKE_INTERVAL_NS (50 * UINT64_C(1000000))

struct hwp_backlog_chunk {
	struct hwp_backlog_chunk *next;
	size_t used;
	uint64_t words[];
};

struct item {
	uint32_t size; /* with what follows */
	bool is_sample;
	union {
		struct hwpmu_sample sample;
		struct hwpmu_record record;
	};
	struct hwp_sample_extras extras;
	uint64_t parts[];
};

void hwp_backlog_init(struct hwp_backlog *backlog, struct hwp_backlog_sink sink)
{
	*backlog =
		(struct hwp_backlog){ sink, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
}

static void await_change(struct hwp_backlog *backlog)
{
	HWP_UNCANCELLED(pthread_cond_wait(&backlog->changed, &backlog->lock));
}

/* Not from the heap, which would keep the memory of a passing flood for good. */
static struct hwp_backlog_chunk *map_chunk(void)
{
	void *memory = NULL;

	hwp_sys_mmap(CHUNK_BYTES, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, &memory);
	return memory;
}

static bool add_chunk(struct hwp_backlog *backlog)
{
	struct hwp_backlog_chunk *chunk = backlog->spare;

	if (chunk) {
		backlog->spare = chunk->next;
		backlog->spare_bytes -= CHUNK_BYTES;
	} else if (!(chunk = map_chunk())) {
		(void)hwp_fail_memory(&backlog->failure);
		return false;
	}
	*chunk = (struct hwp_backlog_chunk){ 0 };
	*(backlog->last ? &backlog->last->next : &backlog->first) = chunk;
	backlog->last = chunk;
	backlog->bytes += CHUNK_BYTES;
	return true;
}

/* A record of the kernel's has under 64 KiB, so any item fits, with its frames, in a chunk. */
static struct item *add_item(struct hwp_backlog *backlog, size_t part_bytes, bool is_sample)
{
	size_t size = sizeof(struct item) + (part_bytes + 7) / 8 * 8;
	struct item *item;

	if (backlog->failure.code)
		return NULL;
	if ((!backlog->last || sizeof(*backlog->last) + backlog->last->used + size > CHUNK_BYTES) &&
	    !add_chunk(backlog))
		return NULL;
	item = (struct item *)((char *)backlog->last->words + backlog->last->used);
	backlog->last->used += size;
	item->size = (uint32_t)size;
	item->is_sample = is_sample;
	return item;
}

static bool add_sample(struct hwp_backlog *backlog, struct hwpmu_sample sample,
		       const struct hwp_sample_extras *extras, bool in_a_hurry)
{
	uint32_t copied = sample.user_stack_size;
	struct item *item;

	if (backlog->bytes > MOST_BYTES) {
		backlog->losses.samples++;
		backlog->losses.events +=
			sample.fields & HWPMU_FIELD_PERIOD ? sample.period : sample.origin->period;
		return true;
	}
	if (backlog->bytes > MOST_BYTES_WITH_COPIES)
		sample.user_stack_size = 0;
	else if (in_a_hurry)
		sample.user_stack_size = HWP_MIN(sample.user_stack_size, HURRIED_COPY_BYTES);
	backlog->losses.shortened += sample.user_stack_size < copied;
	item = add_item(backlog, extras->frame_bytes + hwp_sample_pack(&sample, NULL), true);
	if (!item)
		return false;
	item->sample = sample;
	item->extras = *extras;
	if (extras->frame_bytes)
		item->extras.frames = memcpy(item->parts, extras->frames, extras->frame_bytes);
	hwp_sample_pack(&item->sample, item->parts + extras->frame_bytes / sizeof(*item->parts));
	return true;
}

bool hwp_backlog_add_sample(struct hwp_backlog *backlog, const struct hwpmu_sample *sample,
			    const struct hwp_sample_extras *extras, bool in_a_hurry)
{
	bool ok;

	pthread_mutex_lock(&backlog->lock);
	ok = add_sample(backlog, *sample, extras, in_a_hurry);
	pthread_mutex_unlock(&backlog->lock);
	return ok;
}

bool hwp_backlog_add_record(struct hwp_backlog *backlog, const struct hwpmu_record *record)
{
	size_t name_bytes = strlen(record->name) + 1;
	struct item *item;

	pthread_mutex_lock(&backlog->lock);
	item = add_item(backlog, name_bytes, false);
	if (item) {
		item->record = *record;
		item->record.name = memcpy(item->parts, record->name, name_bytes);
		backlog->has_records = true;
	}
	pthread_mutex_unlock(&backlog->lock);
	return item;
}

void hwp_backlog_announce(struct hwp_backlog *backlog)
{
	uint64_t now = hwp_sys_now();
	bool wakes;

	pthread_mutex_lock(&backlog->lock);
	/* A mapping's file is best opened at once, while its process still runs. */
	wakes = backlog->first && (backlog->has_records || backlog->bytes > MOST_SPARE_BYTES / 2 ||
				   now - backlog->woken_at > WAKE_INTERVAL_NS);
	if (wakes) {
		backlog->is_due = true;
		backlog->woken_at = now;
	}
	pthread_mutex_unlock(&backlog->lock);
	if (wakes)
		pthread_cond_broadcast(&backlog->changed);
}

struct hwp_backlog_losses hwp_backlog_get_losses(struct hwp_backlog *backlog)
{
	struct hwp_backlog_losses losses;

	pthread_mutex_lock(&backlog->lock);
	losses = backlog->losses;
	pthread_mutex_unlock(&backlog->lock);
	return losses;
}

void hwp_backlog_hold(struct hwp_backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->waiting_holders++;
	while (backlog->is_held)
		await_change(backlog);
	backlog->waiting_holders--;
	backlog->is_held = true;
	pthread_mutex_unlock(&backlog->lock);
}

void hwp_backlog_release(struct hwp_backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->is_held = false;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
}

struct hwp_backlog_chunk *hwp_backlog_remove(struct hwp_backlog *backlog)
{
	struct hwp_backlog_chunk *removed;

	pthread_mutex_lock(&backlog->lock);
	removed = backlog->first;
	backlog->first = backlog->last = NULL;
	backlog->is_due = backlog->has_records = false;
	pthread_mutex_unlock(&backlog->lock);
	return removed;
}

static int take_in_chunk(const struct hwp_backlog_sink *sink, const struct hwp_backlog_chunk *chunk,
			 struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t at = 0; rc >= 0 && at < chunk->used;) {
		const struct item *item = (const struct item *)((const char *)chunk->words + at);

		rc = item->is_sample ? sink->sample(sink->user, &item->sample, &item->extras, err)
				     : sink->record(sink->user, &item->record, err);
		at += item->size;
	}
	return rc;
}

static void recycle(struct hwp_backlog *backlog, struct hwp_backlog_chunk *chunk)
{
	bool is_kept;

	pthread_mutex_lock(&backlog->lock);
	backlog->bytes -= CHUNK_BYTES;
	is_kept = backlog->spare_bytes < MOST_SPARE_BYTES;
	if (is_kept) {
		chunk->next = backlog->spare;
		backlog->spare = chunk;
		backlog->spare_bytes += CHUNK_BYTES;
	}
	pthread_mutex_unlock(&backlog->lock);
	if (!is_kept)
		hwp_sys_munmap(chunk, CHUNK_BYTES);
}

int hwp_backlog_take_in(struct hwp_backlog *backlog, struct hwp_backlog_chunk *removed,
			struct hwpmu_error *err)
{
	struct hwpmu_error why;
	int rc = 0;

	while (removed) {
		struct hwp_backlog_chunk *chunk = removed;

		removed = chunk->next;
		if (rc >= 0)
			rc = take_in_chunk(&backlog->sink, chunk, &why);
		recycle(backlog, chunk);
	}
	pthread_mutex_lock(&backlog->lock);
	if (rc < 0 && !backlog->failure.code)
		backlog->failure = why;
	rc = backlog->failure.code ? hwp_error_copy(err, &backlog->failure) : 0;
	pthread_mutex_unlock(&backlog->lock);
	return rc;
}

static void *work(void *argument)
{
	struct hwp_backlog *backlog = argument;
	uint64_t counted_ns = 0;
	bool is_last = false;

	hwp_thread_name_self("profile");
	pthread_mutex_lock(&backlog->lock);
	backlog->tid = hwp_sys_gettid();
	pthread_cond_broadcast(&backlog->changed);
	while (!is_last) {
		while (backlog->is_held || backlog->waiting_holders ||
		       !(backlog->is_due || backlog->is_ending))
			await_change(backlog);
		is_last = backlog->is_ending;
		backlog->is_held = true;
		pthread_mutex_unlock(&backlog->lock);
		hwp_backlog_take_in(backlog, hwp_backlog_remove(backlog), NULL);
		if (backlog->sink.worked)
			backlog->sink.worked(backlog->sink.user, &counted_ns);
		pthread_mutex_lock(&backlog->lock);
		backlog->is_held = false;
		pthread_cond_broadcast(&backlog->changed);
	}
	pthread_mutex_unlock(&backlog->lock);
	return NULL;
}

int hwp_backlog_begin(struct hwp_backlog *backlog, struct hwpmu_error *err)
{
	int rc;

	backlog->tid = 0;
	backlog->is_ending = false;
	backlog->failure.code = 0;
	rc = hwp_sys_thread_create(&backlog->thread, work, backlog);
	if (rc < 0)
		return hwp_diagnose_thread("the profile's thread", rc, err);
	pthread_mutex_lock(&backlog->lock);
	while (!backlog->tid)
		await_change(backlog);
	pthread_mutex_unlock(&backlog->lock);
	return backlog->tid;
}

void hwp_backlog_let_end(struct hwp_backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->is_ending = true;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
}

int hwp_backlog_end(struct hwp_backlog *backlog, struct hwpmu_error *err)
{
	hwp_backlog_let_end(backlog);
	hwp_thread_join(backlog->thread);
	/* The thread may have ended earlier. */
	hwp_backlog_take_in(backlog, hwp_backlog_remove(backlog), NULL);
	while (backlog->spare) {
		struct hwp_backlog_chunk *chunk = backlog->spare;

		backlog->spare = chunk->next;
		hwp_sys_munmap(chunk, CHUNK_BYTES);
	}
	backlog->spare_bytes = 0;
	return backlog->failure.code ? hwp_error_copy(err, &backlog->failure) : 0;
}
