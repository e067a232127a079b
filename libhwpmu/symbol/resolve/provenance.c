#include <string.h>

#include "symbol/resolve/resolver.h"

bool hwp_same_build_id(const struct hwp_build_id *a, const struct hwp_build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

int hwp_provenance_add_build_id(struct hwpmu_symbols *symbols, const struct hwpmu_build_id *listed)
{
	struct hwp_map *ids = &symbols->provenance.build_ids;
	struct hwp_build_id id = { .size = HWP_MIN(listed->size, sizeof(id.bytes)) };
	uint64_t key = hwp_hash_text(0, listed->path);
	struct hwp_build_id *kept = hwp_map_pointer(ids, key);

	memcpy(id.bytes, listed->id, id.size);
	if (kept) {
		/* The file was replaced during the recording, and the list does not say when. */
		if (!hwp_same_build_id(kept, &id))
			kept->size = 0;
		return 0;
	}
	kept = hwp_pool_take(&symbols->pool, sizeof(*kept));
	if (!kept || !hwp_map_set(ids, key, (uintptr_t)kept))
		return -ENOMEM;
	*kept = id;
	return 0;
}

struct hwp_build_id hwp_provenance_build_id(const struct hwpmu_symbols *symbols, const char *path)
{
	const struct hwp_build_id *id =
		hwp_map_pointer(&symbols->provenance.build_ids, hwp_hash_text(0, path));

	return id ? *id : (struct hwp_build_id){ 0 };
}

int hwp_provenance_update(struct hwpmu_symbols *symbols)
{
	struct hwp_provenance *known = &symbols->provenance;
	const struct hwpmu_stream_info *info;
	const struct hwpmu_origin *origin;
	const struct hwpmu_build_id *listed;

	if (!symbols->stream)
		return known->incomplete ? -ENOMEM : 0;
	info = hwpmu_stream_describe(symbols->stream);
	origin = hwpmu_stream_origin(symbols->stream, 0);
	known->live = info->attach != HWPMU_ATTACH_NONE;
	known->created_at = hwp_stream_created_at(symbols->stream);
	known->written_at = hwp_stream_written_at(symbols->stream);
	known->monotonic = origin && (origin->flags & HWPMU_ORIGIN_MONOTONIC);
	known->attaches_late = info->attach == HWPMU_ATTACH_PER_THREAD;
	known->misses_records |= known->attaches_late;
	hwp_copy_string(known->kernel, sizeof(known->kernel), info->machine->kernel);
	while ((listed = hwpmu_stream_build_id(symbols->stream, known->build_id_count))) {
		if (hwp_provenance_add_build_id(symbols, listed) < 0)
			return -ENOMEM;
		known->build_id_count++;
	}
	return 0;
}

bool hwp_provenance_is_local(const struct hwpmu_symbols *symbols)
{
	struct utsname here;

	if (symbols->provenance.live)
		return true;
	return hwp_sys_uname(&here) == 0 && strcmp(here.release, symbols->provenance.kernel) == 0;
}
