#include "stream/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "stream/layout.h"

#define MAX_STACK_BYTES 65528
#define MAX_MASKS 8
#define FLAGS_KNOWN                                                         \
	(HWPMU_LIVE_STOPPED | HWP_PRIVILEGE_FLAGS | HWPMU_LIVE_TIME_ORDER | \
	 HWPMU_LIVE_NO_RECORDS | HWPMU_LIVE_DATA_MAPS | HWPMU_LIVE_PER_THREAD | HWPMU_LIVE_STACKS)

struct first_options {
	HWPMU_SHARED_OPTIONS
};

struct shared_options {
	HWPMU_SHARED_OPTIONS
	HWPMU_LATER_SHARED_OPTIONS
};

struct mask {
	const char *name;
	uint64_t value;
	uint64_t known;
};

/* No public struct has padding, so the later options are the last bytes of each. */
void hwp_copy_shared_options(void *to, size_t to_size, const void *from, size_t from_size)
{
	const size_t first = sizeof(struct first_options);
	const size_t later = sizeof(struct shared_options) - first;

	memcpy(to, from, first);
	memcpy((char *)to + to_size - later, (const char *)from + from_size - later, later);
	memcpy(to, &(uint32_t){ (uint32_t)to_size }, sizeof(uint32_t));
}

/* Bits that mean nothing in one mask were probably meant for another that knows them. */
static int check_mask(const struct mask *mask, const struct mask *all, size_t count,
		      struct hwpmu_error *err)
{
	uint64_t stray = mask->value & ~mask->known;
	char homes[96] = "";

	if (!stray)
		return 0;
	for (size_t i = 0, length = 0; i < count; i++, length = strlen(homes))
		if (!(stray & ~all[i].known))
			snprintf(homes + length, sizeof(homes) - length, "%s%s",
				 length ? " or " : ", which belong in ", all[i].name);
	return hwp_fail_input(err, "%s has the unknown bits 0x%" PRIx64 "%s", mask->name, stray,
			      homes);
}

static int check_masks(const struct shared_options *opts, const struct hwp_own_mask *own,
		       struct hwpmu_error *err)
{
	struct mask masks[MAX_MASKS];
	size_t count = 0;

	for (; own && own->name; own++)
		masks[count++] = (struct mask){ own->name, *own->value, own->known };
	masks[count++] = (struct mask){ "flags", opts->flags, FLAGS_KNOWN };
	masks[count++] = (struct mask){ "fields", opts->fields, HWP_FIELDS_KNOWN };
	masks[count++] = (struct mask){ "target.flags", opts->target.flags,
					HWPMU_TARGET_CHILDREN | HWPMU_TARGET_ON_EXEC };
	for (size_t i = 0; i < count; i++)
		if (check_mask(&masks[i], masks, count, err) < 0)
			return -EINVAL;
	return 0;
}

static int check_values(const struct shared_options *opts, struct hwpmu_error *err)
{
	if ((opts->flags & HWP_PRIVILEGE_FLAGS) == HWP_PRIVILEGE_FLAGS)
		return hwp_fail_input(err, "user only and kernel only leave nothing to sample");
	if (opts->period && opts->frequency)
		return hwp_fail_input(err, "give a period or a frequency, and not both");
	if (opts->period > INT64_MAX)
		return hwp_fail_input(err, "the period %" PRIu64 " is past the largest, 2^63 - 1",
				      opts->period);
	if (opts->stack_bytes > MAX_STACK_BYTES)
		return hwp_fail_input(err, "stack_bytes is %" PRIu32 ", and the most is %d",
				      opts->stack_bytes, MAX_STACK_BYTES);
	if (opts->max_callchain > UINT16_MAX)
		return hwp_fail_input(err, "max_callchain is %" PRIu32 ", and the most is %d",
				      opts->max_callchain, UINT16_MAX);
	if ((opts->flags & HWPMU_LIVE_NO_RECORDS) && (opts->flags & HWPMU_LIVE_DATA_MAPS))
		return hwp_fail_input(err, "data mappings are records, so they can't go with none");
	if ((opts->flags & HWPMU_LIVE_STOPPED) && (opts->target.flags & HWPMU_TARGET_ON_EXEC))
		return hwp_fail_input(err,
				      "a stream can start at an exec or on request, and not both");
	return 0;
}

int hwp_live_opts_read(void *copy, size_t size, const void *given, const struct hwp_own_mask *own,
		       struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct shared_options shared;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the place for the stream is NULL");
	*out = NULL;
	rc = hwp_opts_read(copy, size, given, err);
	if (rc < 0)
		return rc;
	hwp_copy_shared_options(&shared, sizeof(shared), copy, size);
	rc = check_masks(&shared, own, err);
	return rc < 0 ? rc : check_values(&shared, err);
}
