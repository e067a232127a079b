/* Laying a function's costs over its disassembly and its source. */
#include "profile/annotate/annotate.h"

#include <stdlib.h>

#include "core/opts.h"
#include "core/parse.h"
#include "core/search.h"
#include "symbol/listing/source_files.h"

struct sampled {
	uint64_t address;
	uint32_t site;
	const struct hwp_costs *costs;
};

struct annotator {
	struct hwp_table *table;
	const struct hwp_report *report;
	const struct hwpmu_annotate_opts *opts;
	struct hwp_intern costs;
	struct hwp_source_files sources;
	struct hwp_text remarks; /* a line each */
	/* Of the present function: */
	const struct hwp_chosen_function *function;
	const struct hwp_report_module *module;
	HWP_ARRAY(struct sampled) sampled; /* by address */
	struct hwp_reopened binary;
	struct hwp_instructions instructions;
};

/* Says something of the function's binary, once. */
static void remark(struct annotator *annotator, const char *before, const char *after)
{
	struct hwp_text line = { 0 }, *remarks = &annotator->remarks;

	hwp_text_puts(&line, before);
	hwp_print_name(&line, hwp_report_string(annotator->report, annotator->module->name),
		       HWP_SYNTAX_PLAIN);
	hwp_text_printf(&line, "%s\n", after);
	if (line.failed)
		remarks->failed = true;
	else if (!remarks->length || !strstr(remarks->data, line.data))
		hwp_text_puts(remarks, line.data);
	hwp_text_free(&line);
}

static int by_address(const void *a, const void *b)
{
	const struct sampled *left = a, *right = b;

	return hwp_order(left->address, right->address);
}

static bool gather_sampled(struct annotator *annotator)
{
	const struct hwp_intern *costs = &annotator->costs;

	annotator->sampled.count = 0;
	for (uint32_t id = 0; id < hwp_intern_count(costs); id++) {
		struct sampled sampled = { 0, hwp_costs_site(costs, id),
					   hwp_intern_value(costs, id) };
		const struct hwp_report_site *site = &annotator->report->sites.items[sampled.site];
		struct hwp_line_key key = hwp_costs_function(annotator->report, sampled.site);

		if (memcmp(&key, &annotator->function->key, sizeof(key)) != 0)
			continue;
		sampled.address = site->address;
		/* Its copies lie at different addresses. */
		if (annotator->module->kind == HWP_CODE_GENERATED)
			sampled.address -= site->function_address;
		if (!HWP_PUSH(&annotator->sampled, sampled))
			return false;
	}
	qsort(annotator->sampled.items, annotator->sampled.count, sizeof(struct sampled),
	      by_address);
	return true;
}

static const char *keep(struct annotator *annotator, const char *text)
{
	return hwp_pool_intern(&annotator->table->pool, text ? text : "");
}

static int set_source(struct annotator *annotator, struct hwpmu_instruction_row *row,
		      const struct hwp_build_proof *built)
{
	const char *source = "";
	int rc = 0;

	if (row->code.line && *row->code.file)
		rc = hwp_source_files_line(&annotator->sources, row->code.file, row->code.line,
					   built, &source);
	row->source = rc < 0 ? "" : keep(annotator, source);
	return row->source ? rc : -ENOMEM;
}

static int add_row(struct annotator *annotator, struct hwpmu_instruction_row *row,
		   const struct hwp_build_proof *built)
{
	int rc = set_source(annotator, row, built);
	size_t stale_rows = rc > 0 ? annotator->table->rows.count : 0;

	for (size_t i = 0; rc >= 0 && i < stale_rows; i++) {
		struct hwpmu_instruction_row *earlier =
			&annotator->table->rows.items[i].instruction;

		if (strcmp(earlier->code.file, row->code.file) == 0)
			rc = set_source(annotator, earlier, built);
	}
	if (rc < 0)
		return rc;
	row->function_address = annotator->function->key.function_address;
	row->function_share = hwp_share(row->events, annotator->function->costs.events);
	return HWP_PUSH(&annotator->table->rows,
			((struct hwp_table_row){ .name = "", .instruction = *row }))
		       ? 0
		       : -ENOMEM;
}

/* Without objdump, the binary may still be there to check the source by. */
static int find_proof(struct annotator *annotator, uint64_t address, struct hwp_build_proof *out)
{
	const struct hwpmu_symbol *symbol = NULL;
	int rc = 0;

	*out = annotator->binary.built;
	if (out->replaced)
		rc = hwp_reopened_describe(&annotator->binary, address, true, &symbol);
	return rc == 0 && symbol ? hwp_reopened_proof(&annotator->binary, symbol, out) : rc;
}

static int add_sampled_rows(struct annotator *annotator)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < annotator->sampled.count; i++) {
		const struct sampled *sampled = &annotator->sampled.items[i];
		struct hwpmu_instruction_row row =
			hwp_costs_row(annotator->table->view, sampled->site, sampled->costs);
		struct hwp_build_proof built;

		row.code.address = sampled->address;
		rc = find_proof(annotator, sampled->address, &built);
		if (rc == 0)
			rc = add_row(annotator, &row, &built);
	}
	return rc;
}

static int add_instruction(struct annotator *annotator, const struct hwp_instruction *instruction,
			   const struct hwp_costs *costs)
{
	struct hwpmu_instruction_row row =
		hwp_costs_row(annotator->table->view, annotator->function->site, costs);
	struct hwp_build_proof built = { 0 };
	const struct hwpmu_symbol *symbol;
	int rc = hwp_reopened_describe(&annotator->binary, instruction->address, true, &symbol);

	if (rc == 0 && symbol)
		rc = hwp_reopened_proof(&annotator->binary, symbol, &built);
	if (rc < 0)
		return rc;
	row.assembly = instruction->text;
	row.code.address = instruction->address;
	row.code.symbol =
		symbol && symbol->inlined_into ? keep(annotator, symbol->function) : row.function;
	row.code.file = keep(annotator, symbol ? symbol->file : NULL);
	row.code.line = symbol ? symbol->line : 0;
	return row.code.symbol && row.code.file ? add_row(annotator, &row, &built) : -ENOMEM;
}

static int add_all_rows(struct annotator *annotator)
{
	const struct hwp_instructions *all = &annotator->instructions;
	const struct sampled *next = annotator->sampled.items;
	const struct sampled *end = next + annotator->sampled.count;
	bool is_out_of_step = false;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < all->count; i++) {
		struct hwp_costs costs = { 0 };

		for (; next < end &&
		       (i + 1 == all->count || next->address < all->items[i + 1].address);
		     next++) {
			is_out_of_step |= next->address != all->items[i].address;
			hwp_costs_add(&costs, next->costs);
		}
		rc = add_instruction(annotator, &all->items[i], &costs);
	}
	if (is_out_of_step && !annotator->report->tally.has_fetches)
		remark(annotator, "some samples of ",
		       " lie inside an instruction: this may be another build, or objdump may be "
		       "too old for it");
	return rc;
}

/* Gives -ERANGE for a function of unknown length, or fails as hwp_disassemble() does. */
static int read_instructions(struct annotator *annotator)
{
	const struct hwp_binary_origin *origin = &annotator->module->origin;
	const struct hwpmu_symbol *symbol = NULL;
	int rc;

	if (!origin->file.path && !origin->is_vdso)
		return -ENODATA;
	rc = hwp_reopened_open(&annotator->binary, origin);
	if (rc == 0)
		rc = hwp_reopened_describe(&annotator->binary, annotator->sampled.items->address,
					   false, &symbol);
	if (rc < 0 || !symbol || !symbol->length)
		return rc < 0 ? rc : -ERANGE;
	/* The names may be the recording's own, and the file another build. */
	if (symbol->start != annotator->function->key.function_address) {
		annotator->binary.built = (struct hwp_build_proof){ 0 };
		return -ESTALE;
	}
	if (origin->is_unproven)
		remark(annotator, "the copy of ",
		       " in the search path is taken on trust: no build id was recorded");
	return hwp_disassemble(&annotator->binary, symbol->start, symbol->start + symbol->length,
			       annotator->opts->flags & HWPMU_ANNOTATE_INTEL_SYNTAX,
			       &annotator->table->pool, &annotator->instructions);
}

/* NULL for a failure that says nothing about the code. */
static const char *why_no_instructions(enum hwp_code_kind kind, int rc)
{
	if (kind == HWP_CODE_KERNEL)
		return ": the kernel rewrites its own code, and no file holds that";
	if (kind == HWP_CODE_GENERATED)
		return ", at their offsets: the bytes of generated code are not kept";
	switch (rc) {
	case -ENODATA:
		return ": the binary that ran is gone or has changed; put a copy in the search "
		       "path";
	case -ESTALE:
		return ": it was changed or removed after it was sampled";
	case -ERANGE:
		return ": its symbols don't say where the function ends";
	case -ENOENT:
		return ": there is no objdump here; install the package binutils";
	case -ENOEXEC:
		return ": objdump could not disassemble it; for another architecture, install the "
		       "package llvm";
	default:
		return NULL;
	}
}

static int add_function_rows(struct annotator *annotator)
{
	int rc = read_instructions(annotator);
	const char *cause = why_no_instructions(annotator->module->kind, rc);

	if (rc == 0)
		return add_all_rows(annotator);
	if (!cause)
		return rc;
	remark(annotator, "only sampled addresses are shown for ", cause);
	return add_sampled_rows(annotator);
}

static bool has_lines(const struct hwp_table_row *rows, size_t count)
{
	while (count--)
		if (rows[count].instruction.code.line)
			return true;
	return false;
}

static int add_function(struct annotator *annotator, const struct hwp_chosen_function *function)
{
	struct hwp_table *table = annotator->table;
	size_t first = table->rows.count;
	int rc;

	annotator->function = function;
	annotator->module = &annotator->report->modules.items[function->key.module];
	rc = gather_sampled(annotator) ? add_function_rows(annotator) : -ENOMEM;
	hwp_reopened_close(&annotator->binary);
	if (rc < 0)
		return rc;
	if (annotator->module->kind == HWP_CODE_FILE &&
	    !has_lines(table->rows.items + first, table->rows.count - first))
		remark(annotator, "there are no source lines for this code of ",
		       "; compile it with -g, or install its debug file");
	if (!(annotator->opts->flags & HWPMU_ANNOTATE_WHOLE))
		hwp_annotation_fold(table->rows.items + first, table->rows.count - first);
	return 0;
}

static int finish_remarks(struct annotator *annotator)
{
	const char *imprecision = hwp_costs_imprecision(annotator->report);
	struct hwp_text *remarks = &annotator->remarks;

	hwp_source_files_explain(&annotator->sources, remarks);
	if (imprecision)
		hwp_text_printf(remarks, "%s\n", imprecision);
	if (remarks->length && !remarks->failed)
		annotator->table->remark =
			hwp_pool_copy(&annotator->table->pool, remarks->data, remarks->length - 1);
	return remarks->failed || (remarks->length && !annotator->table->remark) ? -ENOMEM : 0;
}

static int annotate(struct annotator *annotator, struct hwp_chosen_functions *functions,
		    struct hwpmu_error *err)
{
	const struct hwp_view *view = annotator->table->view;
	int rc = hwp_source_files_open(&annotator->sources, annotator->opts->source_path, err);

	if (rc == 0 && !hwp_costs_by_instruction(&annotator->costs, view))
		rc = hwp_fail_memory(err);
	if (rc == 0)
		rc = hwp_annotation_choose(view, &annotator->costs, annotator->opts->function,
					   functions, &annotator->remarks, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; rc == 0 && i < functions->count; i++)
		rc = add_function(annotator, &functions->items[i]);
	if (rc == 0)
		rc = finish_remarks(annotator);
	if (rc == -ENOMEM)
		return hwp_fail_memory(err);
	return rc < 0 ? hwp_fail_system(err, rc, "can't read the code to annotate") : 0;
}

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	struct annotator annotator = { table, table->view->report, table->request };
	struct hwp_chosen_functions functions = { 0 };
	int rc = annotate(&annotator, &functions, err);

	HWP_ARRAY_FREE(&functions);
	HWP_ARRAY_FREE(&annotator.sampled);
	HWP_ARRAY_FREE(&annotator.instructions);
	hwp_intern_clear(&annotator.costs);
	hwp_source_files_close(&annotator.sources);
	hwp_text_free(&annotator.remarks);
	return rc;
}

/* Its rows have no ranks, so they keep their order. */
static const struct hwp_table_kind annotation = {
	.info.row_type = HWPMU_ROWS_INSTRUCTION,
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.print_rows = hwp_annotation_print,
};

int hwpmu_profile_annotate(struct hwpmu_profile *profile, const struct hwpmu_annotate_opts *given,
			   struct hwpmu_profile_table **out, struct hwpmu_error *err)
{
	struct hwpmu_annotate_opts opts;
	char *function = NULL;
	int rc;

	if (!out)
		return hwp_fail_input(err, "an annotation needs a place for its table");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc == 0)
		rc = hwp_check_flags("flags", opts.flags,
				     HWPMU_ANNOTATE_WHOLE | HWPMU_ANNOTATE_INTEL_SYNTAX, err);
	if (rc == 0 && opts.function) {
		function = hwp_strdup(opts.function);
		if (!function)
			return hwp_fail_memory(err);
		opts.function = hwp_trim(function);
		if (!*opts.function)
			rc = hwp_fail_input(err, "the name of the function to annotate is empty");
	}
	if (rc == 0)
		rc = hwp_table_open(profile,
				    &(struct hwp_table){ .kind = &annotation, .request = &opts },
				    opts.region, out, err);
	hwp_free(function);
	return rc;
}
