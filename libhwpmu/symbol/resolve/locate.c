/* From an address to a location, when no cached window has the answer. */
#include "symbol/resolve/resolver.h"

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static struct hwp_extent whole_extent(uint64_t address)
{
	return (struct hwp_extent){ address & ~HWP_OFFSET_MASK, address | HWP_OFFSET_MASK, 0,
				    UINT64_MAX };
}

/* What an address is in. */
struct finding {
	const struct hwp_region *region; /* may be NULL */
	struct hwp_module *module;
	struct hwp_extent extent;
};

static int find_module(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       struct finding *found)
{
	struct hwp_spaces *spaces = &symbols->spaces;
	bool is_kernel = false;

	*found = (struct finding){ .extent = whole_extent(address) };
	if (pid != HWP_KERNEL_PID)
		found->region = hwp_spaces_find(spaces, pid, time, address, &found->extent);
	if (!found->region) {
		found->region =
			hwp_spaces_find(spaces, HWP_KERNEL_PID, time, address, &found->extent);
		is_kernel = found->region || is_kernel_address(address);
	}
	return hwp_module_for(symbols, pid, found->region, is_kernel, address, &found->module);
}

static int compare_with_proc(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			     const struct finding *found, struct hwp_extent *checked)
{
	const struct hwp_module *module = found->module;

	if (module->backing == HWP_BACKED_BY_KERNEL)
		return 0;
	if (module->info.kind == HWPMU_MODULE_FILE && found->extent.until == UINT64_MAX &&
	    symbols->provenance.misses_records) {
		bool is_in_doubt =
			time > hwp_vouched_until(symbols, pid, found->region, &found->extent);

		if (is_in_doubt || !module->binary->file.is_program)
			return hwp_confirm_binary(symbols, pid, time, found->region, is_in_doubt,
						  checked);
	}
	return hwp_rescan(symbols, pid, time, module->backing == HWP_BACKED_BY_NOTHING, checked);
}

static uint64_t location_of(const struct finding *found, uint64_t address)
{
	if (!found->region || found->module->backing != HWP_BACKED_BY_BINARY)
		return hwp_location(found->module, address & HWP_OFFSET_MASK);
	return hwp_location(found->module, address - found->region->start + found->region->offset);
}

static bool may_be_generated(const struct hwpmu_symbols *symbols, uint32_t pid,
			     const struct hwp_module *module)
{
	if (module->backing == HWP_BACKED_BY_KERNEL)
		return false;
	/* Code may be generated into any mapping, such as a file that is mapped twice. */
	return module->backing != HWP_BACKED_BY_BINARY || hwp_sources_has_jitdump(symbols, pid) ||
	       (symbols->jit && symbols->jit->registry.pid == pid);
}

static int fill_window(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       struct hwp_window *window)
{
	struct hwp_extent checked = whole_extent(address);
	uint64_t generation = symbols->spaces.generation;
	struct finding found;
	int rc;

	if (!symbols->provenance.first_time && time != UINT64_MAX)
		symbols->provenance.first_time = time;
	rc = find_module(symbols, pid, time, address, &found);
	if (rc == 0 && symbols->provenance.live)
		rc = compare_with_proc(symbols, pid, time, &found, &checked);
	if (rc == 0 && generation != symbols->spaces.generation)
		rc = find_module(symbols, pid, time, address, &found);
	if (rc == 0 && symbols->provenance.live)
		rc = hwp_drop_if_in_doubt(symbols, pid, time, address, found.region, &found.module,
					  &found.extent);
	if (rc == 0 && symbols->provenance.live && found.module)
		rc = hwp_follow_overwrites(symbols, pid, time, &found.module, &found.extent);
	if (rc == 0 && !found.module)
		rc = hwp_module_for(symbols, pid, NULL, false, address, &found.module);
	if (rc < 0)
		return rc;
	*window = (struct hwp_window){
		.start = found.extent.start,
		.span = found.extent.last - found.extent.start,
		.from = found.extent.from,
		.until = HWP_MIN(found.extent.until, checked.until),
		.shift = location_of(&found, address) - address,
		.generation = symbols->spaces.generation,
		.pid = pid,
		.may_be_generated = may_be_generated(symbols, pid, found.module),
	};
	if (symbols->is_provisional)
		window->until = HWP_MIN(window->until, time);
	symbols->is_provisional = false;
	if (rc > 0) {
		window->limit = window->until;
		window->until = HWP_MIN(window->limit, found.module->binary->watch.intact_at);
	}
	return 0;
}

/* Spares the search for a mapping if only the look at its file is too old. 1 if it does, else 0. */
static int renew_window(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			uint64_t address, struct hwp_window *window)
{
	struct hwp_module *module;
	int rc;

	if (time <= window->until || time > window->limit ||
	    !hwp_window_holds(symbols, window, pid, window->until, address))
		return 0;
	module = hwp_module_of(symbols, address + window->shift);
	rc = hwp_watch_file(symbols, pid, module, time);
	if (rc < 0 || module->binary->watch.successor)
		return rc;
	window->until = HWP_MIN(window->limit, module->binary->watch.intact_at);
	return 1;
}

/* 1 once the location is set. */
static int locate_in_registry(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			      uint64_t address, uint64_t *location)
{
	struct hwp_generated *generated = &symbols->generated;
	const struct hwp_code *code;
	int rc;

	if (!symbols->jit || symbols->jit->registry.pid != pid)
		return 0;
	if (HWP_UNLIKELY(!generated->code_reader.registry))
		hwp_registry_join(&generated->code_reader, &symbols->jit->registry);
	rc = hwp_jit_locate(symbols->jit, &generated->code_reader, address,
			    symbols->provenance.monotonic ? time : HWP_LATEST, &code);
	if (rc > 0) {
		generated->last_located = code;
		*location = hwp_location(generated->registry_module,
					 code->offset + (address - code->address));
	}
	return rc;
}

int hwp_locate_slowly(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		      uint64_t *location)
{
	struct hwp_window *window = hwp_window_for(symbols, pid, address);
	int rc = locate_in_registry(symbols, pid, time, address, location);

	if (rc)
		return HWP_MIN(rc, 0);
	if (!hwp_window_holds(symbols, window, pid, time, address)) {
		rc = renew_window(symbols, pid, time, address, window);
		if (rc == 0)
			rc = fill_window(symbols, pid, time, address, window);
		if (rc < 0)
			return rc;
	}
	*location = address + window->shift;
	if (!window->may_be_generated)
		return 0;
	return hwp_sources_locate(symbols, pid, time, address, location);
}

int hwp_locate_nowhere(struct hwpmu_symbols *symbols, uint64_t address, uint64_t *location)
{
	struct hwp_module *module;
	int rc = hwp_module_for(symbols, 0, NULL, false, address, &module);

	if (rc == 0)
		*location = hwp_location(module, address & HWP_OFFSET_MASK);
	return rc;
}

int hwp_symbols_locate(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		       uint64_t address, uint64_t *location, struct hwpmu_error *err)
{
	const uint64_t *pinned = hwp_map_find(&symbols->pinned, address);
	int rc = 0;

	symbols->generated.samples++;
	if (HWP_UNLIKELY(pinned))
		*location = *pinned;
	else if (HWP_UNLIKELY(hwp_mode_is_foreign(sample->misc & HWPMU_MISC_MODE)))
		rc = hwp_locate_nowhere(symbols, address, location);
	else
		rc = hwp_locate(symbols, hwp_sample_pid(sample), hwp_sample_time(sample), address,
				location);
	return rc < 0 ? hwp_symbols_explain(rc, err) : 0;
}

/* A caller is located one byte before its entry, so a window must hold both bytes. */
static bool extend_lease(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			 uint64_t address, const struct hwp_window **last,
			 struct hwp_stack_lease *lease)
{
	uint32_t pid = hwp_sample_pid(sample);
	uint64_t time = hwp_sample_time(sample);
	const struct hwp_window *windows[] = { *last, hwp_window_for(symbols, pid, address - 1),
					       hwp_window_for(symbols, pid, address) };

	for (size_t i = 0; i < HWP_LENGTH(windows); i++) {
		const struct hwp_window *window = windows[i];

		if (!window || !hwp_window_holds(symbols, window, pid, time, address) ||
		    address == window->start)
			continue;
		lease->from = HWP_MAX(lease->from, window->from);
		lease->until = HWP_MIN(lease->until, window->until);
		*last = window;
		return !window->may_be_generated;
	}
	return false;
}

bool hwp_symbols_lease_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			     uint32_t chain_count, struct hwp_stack_lease *out)
{
	const struct hwp_window *last = NULL;

	*out = (struct hwp_stack_lease){ 0, UINT64_MAX, symbols->spaces.generation + 1 };
	if (symbols->provenance.live || !extend_lease(symbols, sample, sample->ip, &last, out))
		return false;
	for (uint32_t i = 0; i < chain_count; i++)
		if (sample->callchain[i] < HWPMU_CHAIN_MARKER &&
		    !extend_lease(symbols, sample, sample->callchain[i], &last, out))
			return false;
	return true;
}

bool hwp_symbols_use_lease(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			   const struct hwp_stack_lease *lease)
{
	uint64_t time = hwp_sample_time(sample);
	bool holds = lease->generation == symbols->spaces.generation + 1 && time >= lease->from &&
		     time <= lease->until;

	symbols->generated.samples += holds;
	return holds;
}
