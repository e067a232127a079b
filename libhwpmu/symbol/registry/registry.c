#include "symbol/registry/registry.h"

#include <inttypes.h>
#include <string.h>

#include "core/context.h"

/* Without a reader, what was retired stays for at least so many more additions. */
#define UNREAD_ADDITIONS 131072
#define MIN_ADDITIONS_PER_SWEEP 1024

void hwp_registry_init(struct hwp_registry *registry, struct hwpmu_context *ctx, uint32_t pid)
{
	pthread_mutex_init(&registry->lock, NULL);
	atomic_init(&registry->references, 1);
	hwp_owner_claim(&registry->owner);
	registry->ctx = hwp_context_hold(ctx);
	registry->pid = pid ? pid : (uint32_t)registry->owner.pid;
}

bool hwp_registry_release(struct hwp_registry *registry)
{
	if (atomic_fetch_sub(&registry->references, 1) > 1 ||
	    pthread_mutex_trylock(&registry->lock) != 0)
		return false;
	pthread_mutex_unlock(&registry->lock);
	return true;
}

void hwp_registry_destroy(struct hwp_registry *registry)
{
	pthread_mutex_destroy(&registry->lock);
	hwp_owner_release(&registry->owner);
	hwpmu_context_close(registry->ctx);
}

void hwp_registry_join(struct hwp_registry_reader *reader, struct hwp_registry *registry)
{
	pthread_mutex_lock(&registry->lock);
	*reader = (struct hwp_registry_reader){ .registry = registry, .next = registry->readers };
	registry->readers = reader;
	pthread_mutex_unlock(&registry->lock);
}

void hwp_registry_advance(struct hwp_registry_reader *reader, uint64_t time, bool holds_locations)
{
	if (!reader->registry)
		return;
	pthread_mutex_lock(&reader->registry->lock);
	reader->needs.samples_from = HWP_MAX(reader->needs.samples_from, time);
	if (!holds_locations)
		reader->needs.locations_from = reader->needs.samples_from;
	pthread_mutex_unlock(&reader->registry->lock);
}

void hwp_registry_leave(struct hwp_registry_reader *reader)
{
	struct hwp_registry *registry = reader->registry;
	struct hwp_registry_reader **link;

	/* A forked child may have inherited the lock held, and never reads the list. */
	if (!registry || !hwp_owner_is_caller(&registry->owner))
		return;
	pthread_mutex_lock(&registry->lock);
	for (link = &registry->readers; *link != reader;)
		link = &(*link)->next;
	*link = reader->next;
	pthread_mutex_unlock(&registry->lock);
	reader->registry = NULL;
}

uint64_t hwp_registry_count_addition(struct hwp_registry *registry, uint64_t time)
{
	registry->keeps_history |= time != 0;
	time = hwp_time_or_now(time);
	if (++registry->additions % UNREAD_ADDITIONS == 0) {
		registry->mark_before = registry->last_mark;
		registry->last_mark = time;
	}
	return time;
}

struct hwp_needs hwp_registry_needs(const struct hwp_registry *registry)
{
	uint64_t unread = registry->keeps_history ? 0 : registry->mark_before;
	struct hwp_needs all = { UINT64_MAX, UINT64_MAX };

	if (!registry->readers)
		return (struct hwp_needs){ unread, unread };
	for (const struct hwp_registry_reader *reader = registry->readers; reader;
	     reader = reader->next) {
		all.samples_from = HWP_MIN(all.samples_from, reader->needs.samples_from);
		all.locations_from = HWP_MIN(all.locations_from, reader->needs.locations_from);
	}
	return all;
}

void hwp_registry_swept(struct hwp_registry *registry, size_t entries)
{
	registry->sweep_at = entries + HWP_MAX(entries / 2, MIN_ADDITIONS_PER_SWEEP);
}

int hwp_registry_check(const struct hwp_registry *registry, const char *what,
		       struct hwpmu_error *err)
{
	if (!registry)
		return hwp_fail_input(err, "the %s is NULL", what);
	if (!hwp_owner_is_caller(&registry->owner))
		return hwp_owner_refuse(&registry->owner, what, err);
	return 0;
}

int hwp_check_name(const char *what, const char *name, struct hwpmu_error *err)
{
	if (!name || !name[0])
		return hwp_fail_input(err, "the %s has no name", what);
	if (strnlen(name, HWP_MAX_NAME_BYTES + 1) > HWP_MAX_NAME_BYTES)
		return hwp_fail_limit(err, "the name of the %s \"%.40s...\" is over %d bytes long",
				      what, name, HWP_MAX_NAME_BYTES);
	return 0;
}

int hwp_check_range(const char *name, uint64_t address, uint64_t length, struct hwpmu_error *err)
{
	if (!length)
		return hwp_fail_input(err, "the length of \"%.200s\" is 0", name);
	if (length - 1 > UINT64_MAX - address)
		return hwp_fail_input(err,
				      "\"%.200s\", of %" PRIu64 " bytes at 0x%" PRIx64
				      ", runs past the end of the address space",
				      name, length, address);
	return 0;
}

int hwp_fail_not_registered(const char *what, uint64_t address, struct hwpmu_error *err)
{
	return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
			"no registered %s starts at 0x%" PRIx64 " at that time", what, address);
}
