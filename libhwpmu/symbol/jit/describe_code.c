/* From a location in generated code to its names. */
#include "symbol/resolver.h"

static void set_code(struct hwpmu_symbol *symbol, const struct hwp_code *code, bool lines,
		     bool timed)
{
	symbol->start = code->address;
	symbol->length = code->length;
	symbol->function = symbol->mangled = code->name;
	if (code->reused && !timed)
		symbol->flags |= HWPMU_SYMBOL_AMBIGUOUS;
	if (lines) {
		struct hwpmu_jit_line line = hwp_code_line(code, symbol->address);

		symbol->file = line.file;
		symbol->line = line.line;
	}
}

static const struct hwp_code *registered_at(struct hwpmu_symbols *symbols, uint64_t offset)
{
	const struct hwp_code *last = symbols->generated.last_registered;

	if (last && offset - last->offset < last->length)
		return last;
	return hwp_jit_code_at_offset(symbols->jit, offset);
}

static void describe_code(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			  bool lines, struct hwpmu_symbol *symbol)
{
	const struct hwp_code_source *source = module->source;
	uint64_t offset = symbol->address;
	const struct hwp_code *code = source ? hwp_code_at_offset(&source->table, offset)
					     : registered_at(symbols, offset);
	bool timed = source ? !source->reader.ignore_times : symbols->provenance.monotonic;

	if (!code)
		return;
	symbol->address = code->address + (offset - code->offset);
	set_code(symbol, code, lines, timed);
}

static int describe_anonymous(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			      bool lines, struct hwpmu_symbol *symbol)
{
	const struct hwp_code *code;
	int rc = hwp_sources_find(symbols, module, symbol->address, &code);

	if (rc == 0 && code)
		set_code(symbol, code, lines, false);
	return rc;
}

int hwp_describe_generated(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   bool lines, struct hwpmu_symbol *symbol)
{
	if (hwp_module_is_anonymous(module))
		return describe_anonymous(symbols, module, lines, symbol);
	if (module->role == HWP_ROLE_CODE)
		describe_code(symbols, module, lines, symbol);
	return 0;
}
