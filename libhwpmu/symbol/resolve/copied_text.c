/*
 * Text that a program copied onto huge pages, or other memory, at its old address. It looks like
 * generated code, and so does what takes the place of a library that was closed.
 */
#include <string.h>

#include "os/process.h"
#include "symbol/resolve/resolver.h"

/* A copy is mapped, and then protected once or twice. */
#define MAX_LAYERS 8
#define COMPARED_BYTES 1024
/* Breakpoints and probes change a few. */
#define MAX_CHANGED_SHARE 16

enum evidence {
	EVIDENCE_NONE, /* its bytes must be compared */
	EVIDENCE_IN_PLACE, /* the rest of the binary is still mapped around it */
};

struct suspect {
	struct hwpmu_symbols *symbols;
	uint32_t pid;
	struct hwp_region *region;
	uint64_t address;
	int memory; /* negative if it may not be read */
	bool is_there; /* /proc still shows it */
	struct hwp_region neighbours[2]; /* the nearest mappings of files, below and above */
	const struct hwp_region *earlier; /* of the file whose code was at the address */
	bool had_gap; /* data came between the two, or an exec */
	uint64_t inode; /* of what /proc shows there; a record with a build id has none */
};

/* Looks at what was there before; false if the region can't be a copy. */
static bool look_beneath(struct suspect *suspect)
{
	const struct hwp_region *layer = suspect->region;
	uint64_t since = layer->born;

	for (int depth = 0; depth < MAX_LAYERS; depth++) {
		struct hwp_extent extent = { 0, UINT64_MAX, 0, UINT64_MAX };

		if (!since || (layer && layer->unheard))
			return layer && layer->unheard;
		layer = hwp_spaces_find(&suspect->symbols->spaces, suspect->pid, since - 1,
					suspect->address, &extent);
		since = extent.from;
		suspect->had_gap |= !layer;
		if (layer &&
		    (layer->module || (!layer->examined && !hwp_may_be_copy(layer->path)))) {
			suspect->earlier = suspect->had_gap ? NULL : layer;
			return true;
		}
		if (layer && layer->examined)
			return false;
	}
	return false;
}

static int on_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct suspect *suspect = user;
	bool is_above = mapping->start > suspect->address;
	struct hwp_region *neighbour = &suspect->neighbours[is_above];

	if (!is_above && suspect->address < mapping->end) {
		suspect->inode = mapping->inode;
		suspect->is_there = suspect->region->build_id.size
					    ? mapping->inode && mapping->inode != neighbour->inode
					    : mapping->inode == suspect->region->inode;
		return 0;
	}
	/* libhugetlbfs copies each segment to a file of its own. */
	if (!mapping->inode || mapping->inode == suspect->inode ||
	    strstr(mapping->path, "/libhugetlbfs.") ||
	    (hwp_path_is_anonymous(mapping->path) && !hwp_path_is_memfd(mapping->path)))
		return 0;
	hwp_free(neighbour->path);
	*neighbour = (struct hwp_region){ .born = suspect->region->born,
					  .start = mapping->start,
					  .last = mapping->end - 1,
					  .offset = mapping->offset,
					  .inode = mapping->inode,
					  .path = hwp_strdup(mapping->path) };
	return neighbour->path ? is_above : -ENOMEM;
}

/* 1 if the memory around the address has the bytes of the segment, else 0. */
static int has_same_bytes(const struct suspect *suspect, const struct hwp_elf_file *file,
			  const struct hwp_segment *text, uint64_t bias)
{
	uint64_t block = suspect->address / COMPARED_BYTES * COMPARED_BYTES;
	uint64_t start = HWP_MAX(block, bias + text->address), into = start - bias - text->address;
	size_t size = (size_t)HWP_MIN(block + COMPARED_BYTES - start, text->length - into);
	uint8_t theirs[COMPARED_BYTES], ours[COMPARED_BYTES];
	ssize_t got = hwp_elf_read_bytes(file, ours, size, text->offset + into);
	size_t changed = 0, filled = 0;

	if (got != (ssize_t)size || !hwp_memory_read(suspect->memory, theirs, size, start))
		return hwp_is_shortage((int)got) ? (int)got : 0;
	for (size_t i = 0; i < size; i++) {
		changed += theirs[i] != ours[i];
		filled += ours[i] != 0;
	}
	return changed <= filled / MAX_CHANGED_SHARE;
}

/* The code that the binary has at the address, if it was loaded with that bias; or NULL. */
static const struct hwp_segment *text_at(const struct suspect *suspect,
					 const struct hwp_elf_file *file, uint64_t bias)
{
	const struct hwp_segment *text = hwp_elf_segment_at(file, suspect->address - bias);

	if (!text || !text->executable ||
	    suspect->address - suspect->region->start >
		    text->offset + (suspect->address - bias - text->address))
		return NULL;
	return text;
}

static int adopt(struct suspect *suspect, struct hwp_module *module, const struct hwp_segment *text,
		 uint64_t bias)
{
	struct hwp_region copy = *suspect->region;

	copy.offset = copy.start - bias - text->address + text->offset;
	copy.module = module;
	/* A copy that starts with the headers has their build id. */
	if (!hwp_offset_fits(&copy) ||
	    (copy.build_id.size &&
	     !hwp_same_build_id(&copy.build_id, &module->binary->file.build_id)))
		return 0;
	*suspect->region = copy;
	return 1;
}

/* `part` is a mapping of some of the binary. Returns 1 if the region is a copy of it, else 0. */
static int try_binary(struct suspect *suspect, struct hwp_module *module,
		      const struct hwp_region *part, enum evidence evidence)
{
	const struct hwp_elf_file *file = &module->binary->file;
	uint64_t page = hwp_sys_page_size(), chosen = 0;
	size_t choices = 0;

	/* Segments may share a page of the file, so the offset may fit several. */
	for (size_t i = 0; i < file->segments.count; i++) {
		const struct hwp_segment *segment = &file->segments.items[i], *text;
		uint64_t bias = part->start - part->offset + segment->offset - segment->address;
		int rc;

		text = text_at(suspect, file, bias);
		if (!text || part->offset + page <= segment->offset ||
		    part->offset >= segment->offset + segment->length)
			continue;
		choices += !choices || bias != chosen;
		chosen = bias;
		rc = suspect->memory < 0 ? 0 : has_same_bytes(suspect, file, text, bias);
		if (rc)
			return rc < 0 ? rc : adopt(suspect, module, text, bias);
	}
	if (suspect->memory >= 0 || evidence == EVIDENCE_NONE || choices != 1)
		return 0;
	return adopt(suspect, module, text_at(suspect, file, chosen), chosen);
}

static int try_neighbour(struct suspect *suspect, struct hwp_region *part)
{
	struct hwp_module *module;
	int rc;

	if (!part->path)
		return 0;
	rc = hwp_module_for_file(suspect->symbols, suspect->pid, part, &module);
	return rc < 0 ? rc : try_binary(suspect, module, part, EVIDENCE_IN_PLACE);
}

static int try_earlier(struct suspect *suspect)
{
	struct hwp_region part = *suspect->earlier;
	struct hwp_module *module = part.module;
	int rc = module ? 0 : hwp_module_for_file(suspect->symbols, suspect->pid, &part, &module);

	if (rc == 0)
		rc = hwp_binary_find(suspect->symbols, module);
	/* A program stays for as long as its process. A library may have given way to its twin. */
	if (rc < 0 || !module->binary->file.is_program)
		return rc;
	return try_binary(suspect, module, &part, EVIDENCE_IN_PLACE);
}

/* When every segment of a program was copied, no mapping names it any more. */
static int try_program(struct suspect *suspect)
{
	struct hwp_region part = { .born = suspect->region->born,
				   .path = hwp_malloc(HWP_PATH_MAX) };
	struct hwp_module *module;
	struct hwp_path link;
	struct stat status;
	int process = hwp_proc_find(suspect->symbols->ctx, suspect->pid);
	int rc = part.path ? HWP_MIN(process, 0) : -ENOMEM;

	hwp_path(&link, suspect->symbols->ctx, "/proc/%d/exe", process);
	if (rc == 0)
		rc = hwp_sys_readlink(link.text, part.path, HWP_PATH_MAX);
	if (rc == 0)
		rc = hwp_sys_stat(link.text, &status);
	if (rc == 0) {
		part.inode = status.st_ino;
		rc = hwp_module_for_file(suspect->symbols, suspect->pid, &part, &module);
	}
	if (rc == 0 && module->binary->file.segments.count) {
		part.start = module->binary->file.segments.items[0].address;
		part.offset = module->binary->file.segments.items[0].offset;
		rc = try_binary(suspect, module, &part, EVIDENCE_NONE);
	}
	hwp_free(part.path);
	return rc > 0 || hwp_is_shortage(rc) ? rc : 0;
}

/* Sets what /proc can tell, as long as the region is still there. */
static int look_at_process(struct suspect *suspect)
{
	int rc = 0;

	if (suspect->symbols->provenance.live &&
	    !hwp_spaces_replaced(&suspect->symbols->spaces, suspect->pid, suspect->address,
				 suspect->region->born))
		rc = hwp_process_mappings(suspect->symbols->ctx, (int)suspect->pid, on_mapping,
					  suspect);
	if (rc >= 0 && suspect->is_there)
		rc = suspect->memory = hwp_memory_open(suspect->symbols, suspect->pid);
	return hwp_is_shortage(rc) ? rc : 0;
}

int hwp_recognise_copy(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
		       uint64_t address)
{
	struct suspect suspect = { symbols, pid,	  region,
				   address, .memory = -1, .inode = region->inode };
	int rc;

	if (!look_beneath(&suspect))
		return 0;
	rc = look_at_process(&suspect);
	if (rc == 0 && suspect.earlier)
		rc = try_earlier(&suspect);
	for (size_t i = 0; i < HWP_LENGTH(suspect.neighbours); i++) {
		if (rc == 0 && suspect.is_there)
			rc = try_neighbour(&suspect, &suspect.neighbours[i]);
		hwp_free(suspect.neighbours[i].path);
	}
	if (rc == 0 && suspect.memory >= 0 && !suspect.earlier && !region->build_id.size)
		rc = try_program(&suspect);
	hwp_sys_close(suspect.memory);
	return HWP_MIN(rc, 0);
}
