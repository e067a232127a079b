/* From a location in generated code to its names. */
#include "symbol/jit/function_name.h"
#include "symbol/jit/run_code.h"

/* A file is not read again for each of the locations that are described in one go. */
#define FRESH_NS UINT64_C(1000000)

static void set_code(struct hwpmu_symbol *symbol, const struct hwp_code *code, bool lines,
		     bool timed)
{
	symbol->start = code->address;
	symbol->length = code->length;
	symbol->mangled = code->name;
	symbol->function = code->name_is_plain ? code->name : NULL;
	if (code->reused && !timed)
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	if (lines) {
		struct hwpmu_jit_line line = hwp_code_line(code, symbol->address);

		symbol->file = line.file;
		symbol->line = line.line;
	}
}

static void describe_registered(struct hwpmu_symbols *symbols, bool lines,
				struct hwpmu_symbol *symbol)
{
	const struct hwp_code *code = symbols->generated.last_located;

	if (!code || symbol->address - code->offset >= code->length)
		code = hwp_jit_code_at(symbols->jit, symbol->address);
	if (!code)
		return;
	symbol->address = code->address + (symbol->address - code->offset);
	set_code(symbol, code, lines, symbols->provenance.monotonic);
}

/* Other code that had the address by the last sample, but was still in the writer's buffer. */
static const struct hwp_lifetime_span *
find_late_successor(const struct hwp_dump_file *dump, const struct hwp_code *code, uint64_t address)
{
	const struct hwp_lifetime_span *span =
		hwp_timeline_find(&dump->table.timeline, address, code->last_sampled);

	return span && span->item != code && span->born > code->known_until ? span : NULL;
}

static int describe_dumped(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, bool lines,
			   struct hwpmu_symbol *symbol)
{
	bool is_live = symbols->provenance.live;
	const struct hwp_lifetime_span *late;
	const struct hwp_code *code;
	uint64_t last_sampled;
	int rc = 0;

	if (is_live && hwp_follow_dump(symbols, dump, hwp_sys_now() - FRESH_NS) == -ENOMEM)
		return -ENOMEM;
	code = hwp_code_at_offset(&dump->table, symbol->address);
	if (!code)
		return 0;
	symbol->address = code->address + (symbol->address - code->offset);
	last_sampled = code->last_sampled;
	late = is_live ? find_late_successor(dump, code, symbol->address) : NULL;
	if (late && late->born <= code->first_sampled && code->last_sampled != UINT64_MAX)
		rc = hwp_code_hold(&dump->table, late->item, HWP_DUMP_HOLDER);
	if (rc > 0)
		code = late->item;
	else if (late && !hwp_same_function(code->name, ((struct hwp_code *)late->item)->name))
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	set_code(symbol, code, lines, !dump->file.reader.ignore_times);
	if (rc < 0 || !hwp_dump_is_behind(dump, last_sampled))
		return HWP_MIN(rc, 0);
	rc = hwp_late_is_in_doubt(symbols, dump, code, last_sampled);
	if (rc > 0)
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	return HWP_MIN(rc, 0);
}

/* Whether the program before or after an exec had code there, and may have written the line. */
static bool is_shared_by_exec(struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
			      uint64_t address)
{
	const struct hwp_program_run *later = run->later;

	if (run->code->map.has_unknown_start && run->earlier && run->earlier->generates &&
	    hwp_had_code_at(symbols, run->pid, run->begin - 1, address))
		return true;
	return !symbols->provenance.live && later && later->generates &&
	       hwp_had_code_at(symbols, run->pid, hwp_run_end(later) - 1, address);
}

static int set_line(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		    struct hwp_map_answer answer, struct hwpmu_symbol *symbol)
{
	const struct hwp_map_file *map = &run->code->map;

	if (!answer.line)
		return 0;
	/* A recording's map is read before its records have told of the run's end. */
	if (!symbols->provenance.live && !map->file.is_given &&
	    hwp_is_after_run(symbols, run, map->written))
		return hwp_symbols_note(symbols,
					"%s was written after its program had ended, so it is not "
					"used; if it is right, put its folder in the search path",
					map->file.path);
	symbol->start = answer.line->address;
	symbol->length = answer.line->length;
	symbol->mangled = answer.line->name;
	if (answer.in_doubt || is_shared_by_exec(symbols, run, symbol->address))
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	return hwp_advice_check_map(symbols, run);
}

static int describe_line(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
			 struct hwpmu_symbol *symbol)
{
	const struct hwp_map_history *history = &run->code->map.history;
	uint64_t offset = symbol->address;
	int rc = 0;

	if (!hwp_history_is_settled(history, offset))
		rc = hwp_follow_map(symbols, run, UINT64_MAX);
	/* The file may yet show that its writer is late. */
	else if (symbols->provenance.live)
		rc = hwp_follow_map(symbols, run, hwp_sys_now() - FRESH_NS);
	if (rc < 0 && (rc == -ENOMEM || !hwp_history_is_settled(history, offset)))
		return rc;
	return set_line(symbols, run, hwp_history_describe(history, offset, &symbol->address),
			symbol);
}

/* A writer that buffers may have added the code long after the sample. */
static int look_again(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		      uint64_t forked_at, bool lines, struct hwpmu_symbol *symbol)
{
	const struct hwp_map_history *history = &run->code->map.history;
	struct hwp_map_answer answer;
	int rc;

	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older) {
		struct hwp_code *code;

		if (dump->is_registrys && forked_at == HWP_NEVER)
			continue;
		rc = hwp_follow_dump(symbols, dump, UINT64_MAX);
		if (rc < 0)
			return rc;
		/* A jitdump that was whole when the sample was located has had its say. */
		code = symbols->provenance.live || dump->was_unread
			       ? hwp_code_find(&dump->table, symbol->address, forked_at)
			       : NULL;
		rc = code ? hwp_code_hold(&dump->table, code, HWP_DUMP_HOLDER) : 0;
		if (rc > 0)
			set_code(symbol, code, lines, false);
		if (rc)
			return HWP_MIN(rc, 0);
	}
	answer = hwp_history_first(history, symbol->address);
	if (!answer.line) {
		rc = hwp_follow_map(symbols, run, UINT64_MAX);
		if (rc < 0)
			return rc;
		answer = hwp_history_first(history, symbol->address);
	}
	/* A parent's line from after the fork may be for code that the child never had. */
	if (answer.line && forked_at != HWP_NEVER)
		answer.in_doubt |= hwp_history_came_after(history, answer.line, forked_at);
	return set_line(symbols, run, answer, symbol);
}

static int describe_awaited(struct hwpmu_symbols *symbols, struct hwp_program_run *sampled,
			    bool lines, struct hwpmu_symbol *symbol)
{
	struct hwp_program_run *run = sampled;
	uint64_t forked_at = HWP_NEVER;
	int rc = 0;

	for (int forks = 0; rc == 0 && run && !symbol->mangled && forks < HWP_MAX_FORKS; forks++) {
		if (run->code)
			rc = look_again(symbols, run, forked_at, lines, symbol);
		run = hwp_run_inherits(symbols, run, symbol->address, &forked_at);
	}
	return rc < 0 ? rc
		      : hwp_advice_settle(symbols, sampled, symbol->address,
					  symbol->mangled != NULL);
}

static int describe_late(struct hwpmu_symbols *symbols, const struct hwp_code_source *source,
			 bool lines, struct hwpmu_symbol *symbol)
{
	const struct hwp_late_use *use = hwp_late_use_of(source, symbol->address);
	struct hwp_dump_file *dump = source->dump;
	struct hwp_code *first, *last, *code;
	int rc;

	if (!use)
		return describe_awaited(symbols, dump->source.run, lines, symbol);
	if (hwp_follow_dump(symbols, dump, hwp_sys_now() - (use->serial ? FRESH_NS : 0)) == -ENOMEM)
		return -ENOMEM;
	first = hwp_code_find(&dump->table, use->address, use->first);
	last = hwp_code_find(&dump->table, use->address, use->last);
	if (!first && !last)
		return use->serial ? 0 : describe_awaited(symbols, dump->source.run, lines, symbol);
	code = hwp_code_find(&dump->table, use->address, use->first + (use->last - use->first) / 2);
	code = !last || (first && code == first) ? first : last;
	rc = hwp_code_hold(&dump->table, code, HWP_DUMP_HOLDER);
	if (rc <= 0)
		return rc;
	set_code(symbol, code, lines, first != NULL);
	rc = last ? hwp_late_is_in_doubt(symbols, dump, last, use->last) : 0;
	if (rc < 0)
		return rc;
	if (rc ||
	    (first && first != last && (!last || !hwp_same_function(first->name, last->name))))
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	return use->serial ? 0 : hwp_advice_settle(symbols, dump->source.run, use->address, true);
}

bool hwp_generated_has_name(const struct hwp_module *module, uint64_t address)
{
	const struct hwp_late_use *use;

	if (!module->source || module->source->kind != HWP_SOURCE_LATE_DUMP)
		return module->backing == HWP_BACKED_BY_GENERATED_CODE;
	use = hwp_late_use_of(module->source, address);
	return use && use->serial;
}

int hwp_describe_generated(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   bool lines, struct hwpmu_symbol *symbol)
{
	const struct hwp_code_source *source = module->source;
	int rc = 0;

	if (module == symbols->generated.registry_module)
		describe_registered(symbols, lines, symbol);
	else if (source && source->kind == HWP_SOURCE_JITDUMP)
		rc = describe_dumped(symbols, source->dump, lines, symbol);
	else if (source && source->kind == HWP_SOURCE_PERF_MAP)
		rc = describe_line(symbols, source->run, symbol);
	else if (source && source->kind == HWP_SOURCE_LATE_DUMP)
		rc = describe_late(symbols, source, lines, symbol);
	else if (source)
		rc = describe_awaited(symbols, source->run, lines, symbol);
	if (rc < 0 || !symbol->mangled || symbol->function)
		return rc;
	symbol->function =
		symbols->flags & HWPMU_SYMBOLS_MANGLED
			? symbol->mangled
			: hwp_function_name(&symbols->generated.symbols, symbol->mangled);
	return symbol->function ? 0 : -ENOMEM;
}
