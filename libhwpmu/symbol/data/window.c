/*
 * What lies at a data address. A binary's segments are placed by the mapping of its code, since
 * .bss is in no file's mapping, and many recordings have none of data at all.
 */
#include <string.h>

#include "symbol/resolve/resolver.h"

#define EVERYTHING ((struct hwp_extent){ 0, UINT64_MAX, 0, UINT64_MAX })
#define MAX_STEPS_TO_NEIGHBOUR 16
#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 65536
/* How far the main thread's stack may grow by default. */
#define STACK_LIMIT (UINT64_C(8) << 20)
/* The kernel starts the heap at a random place, up to so far beyond the program. */
#define MAX_GAP_TO_HEAP ((UINT64_C(1) << 30) + LARGEST_PAGE)

struct search {
	struct hwpmu_symbols *symbols;
	uint32_t pid;
	uint64_t time, address;
	struct hwp_data_window *window;
	const struct hwp_region *mapping; /* or NULL */
	uint64_t program_end; /* if the program is the nearest binary; else 0 */
	const struct hwp_region *code; /* of the window's module */
};

/* Whether the address lies in a range. The window shrinks until all of it gives that answer. */
static bool lies_in(const struct search *search, uint64_t start, uint64_t last)
{
	struct hwp_extent *extent = &search->window->extent;

	if (search->address < start) {
		extent->last = HWP_MIN(extent->last, start - 1);
		return false;
	}
	if (search->address > last) {
		extent->start = HWP_MAX(extent->start, last + 1);
		return false;
	}
	extent->start = HWP_MAX(extent->start, start);
	extent->last = HWP_MIN(extent->last, last);
	return true;
}

/* The window shrinks to the times at which this holds. */
static const struct hwp_region *look_at(const struct search *search, struct hwp_spaces *spaces,
					uint64_t address, struct hwp_extent *found)
{
	struct hwp_extent *extent = &search->window->extent;
	const struct hwp_region *region;

	*found = EVERYTHING;
	region = hwp_spaces_find(spaces, search->pid, search->time, address, found);
	extent->from = HWP_MAX(extent->from, found->from);
	extent->until = HWP_MIN(extent->until, found->until);
	return region;
}

enum direction {
	DOWNWARD,
	UPWARD,
};

static const struct hwp_region *nearest(const struct search *search, struct hwp_spaces *spaces,
					uint64_t address, enum direction direction)
{
	for (int step = 0; step < MAX_STEPS_TO_NEIGHBOUR; step++) {
		struct hwp_extent found;
		const struct hwp_region *region = look_at(search, spaces, address, &found);

		if (region || (direction == UPWARD ? found.last == UINT64_MAX : !found.start))
			return region;
		address = direction == UPWARD ? found.last + 1 : found.start - 1;
	}
	return NULL;
}

static void find_mapping(struct search *search)
{
	struct hwpmu_symbols *symbols = search->symbols;
	const struct hwp_region *code;

	search->window->extent = EVERYTHING;
	code = hwp_spaces_find(&symbols->spaces, search->pid, search->time, search->address,
			       &search->window->extent);
	search->mapping = hwp_spaces_find(&symbols->data.spaces, search->pid, search->time,
					  search->address, &search->window->extent);
	if (code && (!search->mapping || code->born > search->mapping->born))
		search->mapping = code;
}

bool hwp_region_is_anonymous(const struct hwp_region *region)
{
	return !region->path[0] || strcmp(region->path, "//anon") == 0 ||
	       hwp_starts_with(region->path, "/anon_hugepage");
}

static bool find_bias(const struct hwp_elf_file *file, const struct hwp_region *code,
		      uint64_t *bias)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const struct hwp_segment *segment = &file->segments.items[i];

		if (segment->executable && code->offset < segment->offset + segment->length &&
		    segment->offset <= code->offset + (code->last - code->start)) {
			*bias = code->start - code->offset + segment->offset - segment->address;
			return true;
		}
	}
	return false;
}

static const struct hwp_region *just_below(const struct search *search)
{
	struct hwp_extent ignored;

	return look_at(search, &search->symbols->data.spaces, search->mapping->start - 1, &ignored);
}

/* Whether the mapping starts where the loader maps the zeroes that end a segment. */
static bool starts_at_zeroes(const struct search *search, const struct hwp_segment *segment,
			     uint64_t bias)
{
	const struct hwp_region *below = just_below(search);
	uint64_t start = search->mapping->start, end = bias + segment->address + segment->length;
	/* If pages are larger, the file's own mapping reaches up to here. */
	uint64_t largest = below && hwp_region_is_anonymous(below) ? SMALLEST_PAGE : LARGEST_PAGE;

	for (uint64_t page = SMALLEST_PAGE; page <= largest; page *= 4)
		if (start == (end + page - 1) / page * page ||
		    (!segment->length && start == end / page * page))
			return true;
	return false;
}

/* Unloading a library leaves no record, but whatever takes its place does. */
static bool is_still_loaded(const struct search *search, const struct hwp_region *code,
			    const struct hwp_segment *segment, uint64_t bias)
{
	const struct hwp_region *mapping = search->mapping;

	if (!mapping || mapping->born <= code->born)
		return true;
	if (hwp_region_is_anonymous(mapping))
		return starts_at_zeroes(search, segment, bias);
	return strcmp(mapping->path, code->path) == 0 &&
	       mapping->start - mapping->offset == bias + segment->address - segment->offset;
}

static void try_segments(struct search *search, const struct hwp_region *code,
			 struct hwp_module *module)
{
	const struct hwp_elf_file *file = &module->binary->file;
	uint64_t bias;

	if (!find_bias(file, code, &bias))
		return;
	for (size_t i = 0; i < file->segments.count; i++) {
		const struct hwp_segment *segment = &file->segments.items[i];
		uint64_t start = bias + segment->address, end = start + segment->memory_length;

		if (end <= start)
			continue;
		if (file->is_program)
			search->program_end = HWP_MAX(search->program_end, end);
		if (lies_in(search, start, end - 1) &&
		    (file->is_program || is_still_loaded(search, code, segment, bias))) {
			search->window->module = module;
			search->window->bias = bias;
			search->code = code;
		}
	}
}

static int try_binary(struct search *search, enum direction direction)
{
	struct hwpmu_symbols *symbols = search->symbols;
	const struct hwp_region *code =
		nearest(search, &symbols->spaces, search->address, direction);
	struct hwp_module *module;
	int rc;

	if (!code || code->path[0] != '/' ||
	    (hwp_path_is_anonymous(code->path) && !hwp_path_is_memfd(code->path)))
		return 0;
	rc = hwp_module_for(symbols, search->pid, code, false, code->start, &module);
	if (rc == 0 && !code->examined)
		rc = -EMFILE;
	if (rc < 0 || module->backing != HWP_BACKED_BY_BINARY)
		return rc;
	rc = hwp_binary_find(symbols, module);
	if (rc == 0)
		try_segments(search, code, module);
	return rc;
}

/* The fault that makes the stack grow comes before the record of its new size. */
static bool is_below_stack(const struct search *search)
{
	const struct hwp_region *above =
		nearest(search, &search->symbols->data.spaces, search->address, UPWARD);

	return above && strcmp(above->path, "[stack]") == 0 &&
	       lies_in(search, above->start - HWP_MIN(above->start, STACK_LIMIT), above->last);
}

/* The C library reserves a thread's stack, and then opens all of it but a guard at the bottom. */
static bool is_thread_stack(const struct search *search)
{
	const struct hwp_region *mapping = search->mapping, *guard = just_below(search);

	if (!guard || !guard->is_inaccessible || !hwp_region_is_anonymous(guard) ||
	    mapping->start - guard->start > LARGEST_PAGE)
		return false;
	return guard->unheard ? mapping->unheard : lies_in(search, mapping->start, guard->last);
}

/* Since Linux 6.7, the record of the heap's first piece calls it anonymous. */
static bool is_first_of_heap(const struct search *search)
{
	const struct hwp_region *mapping = search->mapping, *below;

	if (mapping->unheard || !search->program_end || mapping->last < search->program_end ||
	    mapping->start > search->program_end + MAX_GAP_TO_HEAP)
		return false;
	below = nearest(search, &search->symbols->data.spaces, mapping->start - 1, DOWNWARD);
	return below && below->start < search->program_end;
}

/* NULL when out of memory. */
static const char *label_of_file(struct hwp_data *data, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash && slash[1] ? slash + 1 : path;
	char *label = hwp_format("[%.*s]", hwp_length_without_deleted(name), name);
	const char *kept = label ? hwp_pool_intern(&data->labels, label) : NULL;

	hwp_free(label);
	return kept;
}

/* NULL when out of memory. */
static const char *label_of_mapping(const struct search *search)
{
	struct hwp_data *data = &search->symbols->data;
	const char *path = search->mapping->path;

	if (hwp_starts_with(path, "/SYSV") || hwp_starts_with(path, "/dev/zero") ||
	    hwp_region_is_anonymous(search->mapping)) {
		if (search->mapping->is_shared)
			return "[shared memory]";
		if (is_thread_stack(search))
			return "[thread stack]";
		return is_first_of_heap(search) ? "[heap]" : "[anonymous]";
	}
	return path[0] == '[' ? hwp_pool_intern(&data->labels, path) : label_of_file(data, path);
}

/* Inodes of different file systems may be equal. The highest bit keeps processes' ids apart. */
static uint64_t space_of_shared(const struct hwp_region *mapping)
{
	uint64_t hash = hwp_hash(mapping->inode);

	for (int i = hwp_length_without_deleted(mapping->path); i-- > 0;)
		hash = hwp_hash(hash + (uint8_t)mapping->path[i]);
	return hash | HWP_BIT(63);
}

/* The program, the kernel's own areas and anonymous memory keep their names whatever is moved. */
static int check_name(const struct search *search)
{
	struct hwp_data_window *window = search->window;
	struct hwp_data_question question = { search->pid, search->time, search->address,
					      HWP_WITNESS_ITSELF, search->mapping };

	if (search->code) {
		if (window->module->binary->file.is_program)
			return 0;
		question.kind = HWP_WITNESS_CODE;
		question.witness = search->code;
		window->code_start = search->code->start;
		window->code_last = search->code->last;
	} else if (search->mapping && !search->mapping->is_shared &&
		   hwp_region_is_anonymous(search->mapping)) {
		if (!is_thread_stack(search))
			return 0;
		question.kind = HWP_WITNESS_GUARD;
		question.witness = just_below(search);
	} else if (search->mapping && search->mapping->path[0] == '[') {
		return 0;
	}
	return hwp_data_check_window(search->symbols, &question, window);
}

int hwp_data_window_at(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       struct hwp_data_window *out)
{
	struct search search = { symbols, pid, time, address, out };
	int rc;

	*out = (struct hwp_data_window){ .pid = pid, .space = pid };
	find_mapping(&search);
	rc = try_binary(&search, DOWNWARD);
	if (rc == 0 && !out->module)
		rc = try_binary(&search, UPWARD);
	if (rc < 0)
		return rc;
	if (!out->module && !search.mapping) {
		out->label = is_below_stack(&search) ? "[stack]" : NULL;
		return out->label ? 0 : check_name(&search);
	}
	if (search.mapping && search.mapping->is_shared) {
		out->space = space_of_shared(search.mapping);
		out->shift = search.mapping->offset - search.mapping->start;
	}
	out->label = out->module ? label_of_file(&symbols->data, out->module->info.path)
				 : label_of_mapping(&search);
	return out->label ? check_name(&search) : -ENOMEM;
}
