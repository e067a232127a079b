#include "symbol/registry/registry.h"

#include <inttypes.h>
#include <string.h>

#include "core/context.h"

void hwp_registry_init(struct hwp_registry *registry, struct hwpmu_context *ctx, uint32_t pid)
{
	pthread_mutex_init(&registry->lock, NULL);
	atomic_init(&registry->references, 1);
	hwp_owner_claim(&registry->owner);
	registry->ctx = hwp_context_hold(ctx);
	registry->pid = pid ? pid : (uint32_t)registry->owner.pid;
	registry->opened_at = hwp_sys_now();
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

uint64_t hwp_registry_other_bits(const struct hwp_registry_reader *reader)
{
	uint64_t bits = 0;

	for (const struct hwp_registry_reader *each = reader->registry->readers; each;
	     each = each->next)
		if (each != reader)
			bits |= each->bit;
	return bits;
}

void hwp_registry_join(struct hwp_registry_reader *reader, struct hwp_registry *registry)
{
	uint64_t free_bits;

	pthread_mutex_lock(&registry->lock);
	*reader = (struct hwp_registry_reader){ .until = UINT64_MAX,
						.registry = registry,
						.next = registry->readers };
	free_bits = ~hwp_registry_other_bits(reader) | HWP_BIT(63);
	reader->bit = free_bits & -free_bits;
	registry->readers = reader;
	pthread_mutex_unlock(&registry->lock);
}

void hwp_registry_advance(struct hwp_registry_reader *reader, uint64_t time)
{
	if (!hwp_registry_has_joined(reader))
		return;
	pthread_mutex_lock(&reader->registry->lock);
	reader->from = HWP_MAX(reader->from, time);
	pthread_mutex_unlock(&reader->registry->lock);
}

void hwp_registry_limit(struct hwp_registry_reader *reader, uint64_t time, bool is_finished)
{
	if (!hwp_registry_has_joined(reader))
		return;
	pthread_mutex_lock(&reader->registry->lock);
	reader->until = time;
	reader->is_finished = is_finished;
	pthread_mutex_unlock(&reader->registry->lock);
}

void hwp_registry_leave(struct hwp_registry_reader *reader)
{
	struct hwp_registry *registry = reader->registry;
	struct hwp_registry_reader **link;

	if (!hwp_registry_has_joined(reader))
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
	if (++registry->additions % HWP_ADDITIONS_PER_MARK == 0)
		registry->marks[registry->additions / HWP_ADDITIONS_PER_MARK % HWP_RECENT_MARKS] =
			hwp_sys_now();
	return hwp_time_or_now(time);
}

struct hwp_sample_needs hwp_registry_needs(struct hwp_registry *registry)
{
	struct hwp_sample_needs needs = { registry, hwp_sys_now(), true };

	for (const struct hwp_registry_reader *each = registry->readers; each; each = each->next)
		needs.awaits_recording &= each->is_finished;
	return needs;
}

/*
 * Only a recording can have samples in what was gone before the registry was opened, or in a
 * finished file. Neither grows as a program runs. Of the rest, the recent part stays.
 */
static bool may_be_recorded(const struct hwp_registry *registry,
			    const struct hwp_lifetime_span *span, bool is_loaded)
{
	uint64_t oldest = (registry->additions / HWP_ADDITIONS_PER_MARK + 1) % HWP_RECENT_MARKS;

	return is_loaded || span->died <= registry->opened_at ||
	       span->died > registry->marks[oldest];
}

bool hwp_span_is_needed(const struct hwp_sample_needs *needs, const struct hwp_lifetime_span *span,
			bool is_loaded)
{
	if (span->died <= span->born)
		return false;
	if (span->died > needs->now ||
	    (needs->awaits_recording && may_be_recorded(needs->registry, span, is_loaded)))
		return true;
	for (const struct hwp_registry_reader *each = needs->registry->readers; each;
	     each = each->next)
		if (span->died > each->from && span->born <= each->until)
			return true;
	return false;
}

int hwp_check_match(const void *match, size_t size, struct hwpmu_error *err)
{
	if (!match)
		return hwp_fail_input(err, "the match is NULL");
	if (*(const uint32_t *)match < size)
		return hwp_fail_input(err,
				      "the size field of the match is too small for its texts");
	return 0;
}

int hwp_fail_foreign_match(struct hwpmu_error *err)
{
	return hwp_fail_input(err, "the match was not found in this registry");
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
