/* What a recorder asks of a live resolver. */
#include <string.h>

#include "os/kernel_landmark.h"
#include "symbol/resolve/recorded.h"

struct hwp_recorded_module hwp_module_to_record(const struct hwpmu_module *info)
{
	const struct hwp_module *module = (const struct hwp_module *)info;
	/* No file will pass for one that was overwritten. */
	struct hwp_recorded_module recorded = { info->kind,
						info->path,
						module->base,
						module->region.overwritten ? UINT64_MAX
									   : module->region.inode,
						{ info->build_id_size } };

	memcpy(recorded.build_id.bytes, info->build_id, info->build_id_size);
	return recorded;
}

/* A library that is overwritten in place stays in the region of its first build. */
static bool holds(const struct hwp_region *region, const struct hwp_module *module)
{
	const struct hwp_module *build = region->module;

	while (build && build != module)
		build = build->binary->watch.successor;
	return build;
}

uint64_t hwp_symbols_address(struct hwpmu_symbols *symbols, struct hwp_address_cache *cache,
			     const struct hwpmu_sample *sample, uint64_t location)
{
	const struct hwp_module *module = hwp_module_of(symbols, location);
	struct hwp_window *window =
		&cache->windows[(module->number + sample->pid * 61) % HWP_LENGTH(cache->windows)];
	struct hwp_extent extent;
	uint64_t address = location - window->shift;

	if (module->backing != HWP_BACKED_BY_BINARY)
		return module->base + hwp_location_offset(location);
	if (hwp_window_holds(symbols, window, sample->pid, sample->time, address))
		return address;
	address = hwp_spaces_address_of(&symbols->spaces, sample->pid, sample->time, holds, module,
					hwp_location_offset(location), &extent);
	if (address)
		*window = (struct hwp_window){ .start = extent.start,
					       .span = extent.last - extent.start,
					       .from = extent.from,
					       .until = extent.until,
					       .shift = location - address,
					       .generation = symbols->spaces.generation,
					       .pid = sample->pid };
	return address;
}

int hwp_symbols_peek(struct hwpmu_symbols *symbols, uint64_t location, struct hwpmu_symbol *out)
{
	const struct hwp_module *module = hwp_module_of(symbols, location);
	uint64_t address = module->base + hwp_location_offset(location);
	int rc;

	if (!hwp_generated_has_name(module, address))
		return 0;
	*out = (struct hwpmu_symbol){ .address = address, .module = &module->info };
	rc = hwp_describe_generated(symbols, module, true, out);
	return rc < 0 ? rc : 1;
}

int hwp_kernel_mapping(const struct hwpmu_context *ctx, struct hwpmu_record *out)
{
	struct hwp_build_id id;
	int rc;

	*out = (struct hwpmu_record){ HWPMU_RECORD_MAP, HWPMU_RECORD_IS_KERNEL,
				      .pid = HWP_KERNEL_PID };
	rc = hwp_kernel_landmark(ctx, &out->address, &out->name);
	if (rc < 0 || hwp_is_shortage(rc = hwp_kernel_build_id(ctx, &id)))
		return rc;
	out->offset = out->address;
	out->length = ~out->address;
	out->build_id_size = id.size;
	memcpy(out->build_id, id.bytes, id.size);
	return out->address != 0;
}
