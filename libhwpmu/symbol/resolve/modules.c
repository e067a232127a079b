#include <string.h>

#include "core/parse.h"
#include "symbol/resolve/resolver.h"

#define MAX_MODULES (HWP_BIT(64 - HWP_OFFSET_BITS) - 1)

/* Nothing tells whether such a file is the same at two times. */
static bool is_unseen(const struct hwpmu_symbols *symbols, const struct hwp_region *region)
{
	return symbols->provenance.live && region->inode && !region->build_id.size &&
	       !region->version.content && !region->overwritten;
}

/* For regions of one inode, which may have been rewritten, or reused for another file. */
static bool same_content(const struct hwp_region *a, const struct hwp_region *b, bool live)
{
	if (a->overwritten || b->overwritten)
		return a->overwritten == b->overwritten;
	if (a->version.content || b->version.content)
		return hwp_same_version(&a->version, &b->version);
	return !live || !a->inode || a->born == b->born;
}

static bool same_module(const struct hwp_module *a, const struct hwp_module *b, bool live)
{
	const struct hwp_build_id *left = &a->region.build_id, *right = &b->region.build_id;

	if (a->backing != b->backing || a->base != b->base || a->source != b->source ||
	    a->recorded_as != b->recorded_as || (hwp_module_is_anonymous(a) && a->pid != b->pid) ||
	    strcmp(a->info.path, b->info.path) != 0)
		return false;
	/* A file may be given an earlier build again. */
	if (a->binary && a->binary->watch.written_by &&
	    b->region.born >= a->binary->watch.intact_at)
		return false;
	if (left->size || right->size)
		return hwp_same_build_id(left, right);
	return a->region.inode == b->region.inode && same_content(&a->region, &b->region, live);
}

static void free_module(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	if (!module)
		return;
	if (module->binary) {
		symbols->held_files -=
			module->binary->file.is_held + module->binary->debug_file.is_held;
		hwp_binary_free(module->binary);
	}
	hwp_free(module->binary);
	hwp_pool_free(&module->texts);
	hwp_free(module);
}

static struct hwp_module *copy_module(struct hwpmu_symbols *symbols,
				      const struct hwp_module *wanted)
{
	struct hwp_module *module = hwp_malloc(sizeof(*module));
	bool has_binary = wanted->backing == HWP_BACKED_BY_BINARY;
	const char *path, *slash;

	if (!module)
		return NULL;
	*module = *wanted;
	module->texts = (struct hwp_pool){ 0 };
	module->binary = has_binary ? hwp_calloc(1, sizeof(*module->binary)) : NULL;
	path = hwp_pool_copy(&module->texts, wanted->info.path, strlen(wanted->info.path));
	if (!path || (has_binary && !module->binary)) {
		free_module(symbols, module);
		return NULL;
	}
	slash = strrchr(path, '/');
	module->info.path = path;
	module->info.name = slash && slash[1] ? slash + 1 : path;
	module->info.build_id_size = wanted->region.build_id.size;
	memcpy(module->info.build_id, wanted->region.build_id.bytes, wanted->region.build_id.size);
	module->region.path = NULL;
	return module;
}

static int add_module(struct hwpmu_symbols *symbols, const struct hwp_module *wanted, uint64_t hash,
		      struct hwp_module **out)
{
	struct hwp_module *module, *same_hash = hwp_map_pointer(&symbols->modules_by_hash, hash);
	size_t place = symbols->first_free_module;

	while (place < symbols->modules.count && symbols->modules.items[place])
		place++;
	if (place == MAX_MODULES)
		return -E2BIG;
	module = copy_module(symbols, wanted);
	if (!module || !HWP_RESERVE(&symbols->modules, place + 1) ||
	    !hwp_map_set(&symbols->modules_by_hash, hash, (uintptr_t)module)) {
		free_module(symbols, module);
		return -ENOMEM;
	}
	module->hash = hash;
	module->same_hash = same_hash;
	module->number = (uint32_t)place + 1;
	symbols->modules.items[place] = module;
	symbols->modules.count = HWP_MAX(symbols->modules.count, place + 1);
	symbols->first_free_module = place + 1;
	symbols->new_modules++;
	*out = module;
	return 0;
}

int hwp_module_get(struct hwpmu_symbols *symbols, const struct hwp_module *wanted,
		   struct hwp_module **out)
{
	uint64_t seed = wanted->base + (uintptr_t)wanted->source + wanted->recorded_as +
			(hwp_module_is_anonymous(wanted) ? wanted->pid : 0) +
			(is_unseen(symbols, &wanted->region) ? wanted->region.born : 0);
	uint64_t key = hwp_hash_text(hwp_hash(seed), wanted->info.path);
	struct hwp_module *module = hwp_map_pointer(&symbols->modules_by_hash, key);

	while (module && !same_module(module, wanted, symbols->provenance.live))
		module = module->same_hash;
	if (!module)
		return add_module(symbols, wanted, key, out);
	*out = module;
	return 0;
}

int hwp_module_for_file(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
			struct hwp_module **out)
{
	bool is_vdso = hwp_starts_with(region->path, "[vdso");
	struct hwp_module wanted = {
		.info = { .path = region->path,
			  .kind = is_vdso ? HWPMU_MODULE_VDSO : HWPMU_MODULE_FILE },
		.backing = HWP_BACKED_BY_BINARY,
		.pid = pid,
	};
	int rc = hwp_take_version(symbols, pid, region, HWP_ROUTE_PROCESS);

	wanted.region = *region;
	if (rc == 0)
		rc = hwp_module_get(symbols, &wanted, out);
	if (rc < 0 || !symbols->provenance.live)
		return rc;
	/* The file may be gone by the time that names are wanted. */
	rc = hwp_binary_find_through(symbols, *out, &wanted);
	return hwp_lacks_descriptor(rc) ? 0 : rc;
}

/* A memfd holds a binary, or code that a runtime generates and maps in many pieces. */
static int examine_memfd(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region)
{
	uint64_t key = hwp_hash(region->inode) + pid;
	struct hwp_module *module = NULL;
	int content, rc = 0;

	if (!symbols->provenance.live || hwp_map_find(&symbols->plain_memfds, key))
		return 0;
	content = hwp_peek_at_file(symbols, pid, region);
	if (content < 0)
		return content;
	if (content != HWP_CONTENT_OTHER)
		rc = hwp_module_for_file(symbols, pid, region, &module);
	if (rc < 0)
		return rc;
	if (module && !module->binary->searches)
		return -EMFILE;
	if (module && (hwp_elf_exists(&module->binary->file) ||
		       (content == HWP_CONTENT_ELF && region->overwritten))) {
		region->module = module;
		return 0;
	}
	return hwp_map_set(&symbols->plain_memfds, key, 0) ? 0 : -ENOMEM;
}

/* Finds out which binary a region's code is from, if any. */
static int examine(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
		   uint64_t address)
{
	bool has_id = region->build_id.size;
	struct hwp_module *module = NULL;
	int rc = 0;

	if (hwp_may_be_copy(region->path))
		rc = hwp_recognise_copy(symbols, pid, region, address);
	if (rc < 0 || region->module || !hwp_offset_fits(region))
		return rc;
	if (!has_id && hwp_path_is_anonymous(region->path))
		return hwp_path_is_memfd(region->path) ? examine_memfd(symbols, pid, region) : 0;
	rc = hwp_module_for_file(symbols, pid, region, &module);
	region->module = rc == 0 ? module : NULL;
	return rc;
}

int hwp_module_for(struct hwpmu_symbols *symbols, uint32_t pid, const struct hwp_region *region,
		   bool is_kernel, uint64_t address, struct hwp_module **out)
{
	struct hwp_module wanted = {
		.info = { .path = "[unknown]", .kind = HWPMU_MODULE_UNKNOWN },
		.backing = HWP_BACKED_BY_NOTHING,
		.pid = pid,
		.base = address & ~HWP_OFFSET_MASK,
	};
	const char *path = region ? region->path : NULL;

	if (path && !is_kernel && !region->examined) {
		struct hwp_region *fresh = (struct hwp_region *)(uintptr_t)region;
		int rc = examine(symbols, pid, fresh, address);

		/* A profile goes on without a descriptor to spare. */
		if (rc < 0 && !hwp_lacks_descriptor(rc))
			return rc;
		fresh->examined = rc == 0;
		symbols->is_provisional |= !fresh->examined;
	}
	if (is_kernel) {
		wanted.backing = HWP_BACKED_BY_KERNEL;
		wanted.info.kind = HWPMU_MODULE_KERNEL;
		wanted.info.path = path && !hwp_starts_with(path, "[kernel.") ? path : "[kernel]";
	} else if (path && region->module) {
		*out = region->module;
		return 0;
	} else if (path && hwp_path_is_anonymous(path)) {
		wanted.backing = HWP_BACKED_BY_MEMORY;
		wanted.info.kind = HWPMU_MODULE_JIT;
		wanted.info.path = "[jit]";
	}
	return hwp_module_get(symbols, &wanted, out);
}

const struct hwpmu_module *hwp_symbols_module(const struct hwpmu_symbols *symbols,
					      uint64_t location)
{
	return &hwp_module_of(symbols, location)->info;
}

static void unlink_module(struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	uint64_t *first = hwp_map_find(&symbols->modules_by_hash, module->hash);
	struct hwp_module *before = (struct hwp_module *)(uintptr_t)*first;

	if (before == module && module->same_hash) {
		*first = (uintptr_t)module->same_hash;
	} else if (before == module) {
		hwp_map_remove(&symbols->modules_by_hash, module->hash);
	} else {
		while (before->same_hash != module)
			before = before->same_hash;
		before->same_hash = module->same_hash;
	}
}

void hwp_modules_sweep(struct hwpmu_symbols *symbols)
{
	for (size_t i = 0; i < symbols->modules.count; i++) {
		struct hwp_module *module = symbols->modules.items[i];

		if (module && module->is_needed) {
			module->is_needed = false;
		} else if (module) {
			unlink_module(symbols, module);
			free_module(symbols, module);
			symbols->modules.items[i] = NULL;
		}
	}
	symbols->first_free_module = symbols->new_modules = 0;
}

void hwp_modules_free(struct hwpmu_symbols *symbols)
{
	for (size_t i = 0; i < symbols->modules.count; i++)
		free_module(symbols, symbols->modules.items[i]);
	HWP_ARRAY_FREE(&symbols->modules);
	hwp_map_free(&symbols->modules_by_hash);
	hwp_map_free(&symbols->plain_memfds);
}
