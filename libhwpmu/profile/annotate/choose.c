/* From what a user types to the functions that they mean. */
#include <stdlib.h>

#include "core/parse.h"
#include "core/search.h"
#include "core/suggest.h"
#include "profile/annotate/annotate.h"
#include "symbol/demangle/demangle.h"
#include "text/short_name.h"

/* Each costs a run of the disassembler, and a template may have hundreds of instances. */
#define MOST_FUNCTIONS 8

enum fit {
	FIT_NONE,
	FIT_INLINED_END,
	FIT_INLINED,
	FIT_END, /* it has more scopes before what was typed */
	FIT_WHOLE,
};

struct chooser {
	const struct hwp_view *view;
	const char *wanted;
	struct hwp_text scratch;
	struct hwp_intern functions;
};

struct candidate {
	struct hwp_chosen_function function;
	enum fit fit;
};

/* Whether the rest of a name only tells which copy of a function it is. */
static bool is_suffix(const char *rest)
{
	static const char *const suffixes[] = { " const",      " [",	  "@",	    ".cold",
						".part.",      ".isra.",  ".llvm.", ".lto_priv.",
						".constprop.", ".__uniq." };

	for (size_t i = 0; i < HWP_LENGTH(suffixes); i++)
		if (hwp_starts_with(rest, suffixes[i]) && !strstr(rest, "::"))
			return true;
	return false;
}

/* The name without its template arguments, its parameters and such a suffix. */
static void add_bare_name(struct hwp_text *text, const char *name)
{
	size_t depth = 0;

	for (const char *at = name; *at && (depth || !is_suffix(at)); at++) {
		size_t kept = 1;

		if (hwp_starts_with(at, "operator"))
			kept = hwp_starts_with(at, "operator()") ? 10 : 8 + strspn(at + 8, "<>=-");
		if (*at == '<' || *at == '(' || hwp_starts_with(at, "[abi:"))
			depth++;
		else if (depth && (*at == '>' || *at == ')' || (*at == ']' && at[-1] != '[')))
			depth--;
		else if (!depth)
			hwp_text_add(text, at, kept);
		at += kept - 1;
	}
}

/* A JIT may put the place after the name, as in "JS:parse /app/main.js:1:13". */
static void add_first_word(struct hwp_text *text, const char *name)
{
	hwp_text_add(text, name, strcspn(name, " "));
}

static enum fit fit_of_text(const char *text, const char *wanted)
{
	size_t length = strlen(text), wanted_length = strlen(wanted);
	const char *end = text + length - HWP_MIN(length, wanted_length);

	if (strcmp(end, wanted) != 0)
		return FIT_NONE;
	/* What comes before a space is the type that a template returns. */
	if (end == text || end[-1] == ' ')
		return FIT_WHOLE;
	return end[-1] == ':' || end[-1] == '.' || end[-1] == '/' ? FIT_END : FIT_NONE;
}

/* The text holds until the next call. */
static const char *rewritten(struct chooser *chooser, const char *name,
			     void (*add)(struct hwp_text *text, const char *name))
{
	chooser->scratch.length = 0;
	add(&chooser->scratch, name);
	return chooser->scratch.length && !chooser->scratch.failed ? chooser->scratch.data : "";
}

static enum fit fit_of_frame(struct chooser *chooser, uint32_t site, uint32_t frame)
{
	const struct hwp_report *report = chooser->view->report;
	uint32_t id = hwp_report_frame(report, site, frame)->function;
	const char *name = hwp_report_string(report, id), *wanted = chooser->wanted;
	enum fit whole, as_shown, bare;

	if (id == HWP_STRING_UNKNOWN)
		return FIT_NONE;
	if (!wanted)
		return FIT_WHOLE;
	whole = fit_of_text(name, wanted);
	as_shown = fit_of_text(rewritten(chooser, name, hwp_shorten_name), wanted);
	bare = fit_of_text(rewritten(chooser, name, add_bare_name), wanted);
	if (!bare && hwp_report_module_of(report, site)->kind == HWP_CODE_GENERATED)
		bare = fit_of_text(rewritten(chooser, name, add_first_word), wanted);
	return HWP_MAX(whole, HWP_MAX(as_shown, bare));
}

static enum fit fit_of_site(struct chooser *chooser, uint32_t site)
{
	uint32_t frame = chooser->view->report->sites.items[site].frame_count - 1;
	enum fit best = fit_of_frame(chooser, site, frame);

	while (best < FIT_INLINED && chooser->wanted && frame--) {
		enum fit fit = fit_of_frame(chooser, site, frame);

		if (fit)
			best = fit == FIT_WHOLE ? FIT_INLINED : FIT_INLINED_END;
	}
	return best;
}

/* Gives the best fit. */
static int add_up(struct chooser *chooser, const struct hwp_intern *costs)
{
	const struct hwp_report *report = chooser->view->report;
	enum fit best = FIT_NONE;

	for (uint32_t id = 0; id < hwp_intern_count(costs); id++) {
		uint32_t site = hwp_costs_site(costs, id);
		struct hwp_line_key key = hwp_costs_function(report, site);
		enum hwp_code_kind kind = hwp_report_module_of(report, site)->kind;
		struct candidate *candidate = hwp_intern_at(&chooser->functions, &key, sizeof(key));
		enum fit fit = kind == HWP_CODE_INTERPRETED ? FIT_NONE : fit_of_site(chooser, site);

		if (!candidate)
			return -ENOMEM;
		/* Unasked, the kernel comes last, since its code can't be shown. */
		if (fit && !chooser->wanted && kind == HWP_CODE_KERNEL)
			fit = FIT_END;
		candidate->function.key = key;
		candidate->function.site = site;
		hwp_costs_add(&candidate->function.costs, hwp_intern_value(costs, id));
		candidate->fit = HWP_MAX(candidate->fit, fit);
		best = HWP_MAX(best, fit);
	}
	return chooser->scratch.failed ? -ENOMEM : (int)best;
}

static int by_heat(const void *a, const void *b)
{
	const struct hwp_chosen_function *left = a, *right = b;
	int order = hwp_order(right->costs.events, left->costs.events);

	return order ? order : hwp_order(left->site, right->site);
}

/* The function may well be in a binary whose names could not be read. */
static bool blame_binary(const struct chooser *chooser, struct hwpmu_error *err)
{
	const struct hwp_report *report = chooser->view->report;
	const struct hwp_report_module *module = NULL;
	uint64_t most = 0;

	for (uint32_t id = 0; id < hwp_intern_count(&chooser->functions); id++) {
		const struct hwp_chosen_function *each = hwp_intern_value(&chooser->functions, id);
		const struct hwp_report_module *its = &report->modules.items[each->key.module];

		if (each->key.function == HWP_STRING_UNKNOWN && its->kind == HWP_CODE_FILE &&
		    each->costs.samples > most) {
			most = each->costs.samples;
			module = its;
		}
	}
	if (module)
		hwp_remedy(err,
			   "%llu samples in %s have no names: %s. Give the folder with the %s "
			   "as " HWP_TERM_SEARCH_PATH ".",
			   (unsigned long long)most, hwp_report_string(report, module->name),
			   module->origin.flaw ? module->origin.flaw : "it is stripped",
			   module->origin.flaw ? "binary that was sampled" : "debug file");
	return module;
}

/* Callers have sites too, though no instruction of theirs was sampled. */
static int fail_as_caller(struct chooser *chooser, struct hwpmu_error *err)
{
	const struct hwp_report *report = chooser->view->report;

	for (uint32_t site = 0; site < report->sites.count; site++) {
		bool is_script = hwp_report_module_of(report, site)->kind == HWP_CODE_INTERPRETED;

		if (!fit_of_site(chooser, site))
			continue;
		hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
			      is_script ? "\"%s\" is interpreted, so it has no instructions"
					: "no sample is in the instructions of \"%s\" itself",
			      chooser->wanted);
		hwp_remedy(err, is_script ? "The table of lines shows where its time goes."
					  : "Annotate a function that it calls; the table of "
					    "functions ranks them.");
		return -ENODATA;
	}
	return 0;
}

static int fail_no_function(struct chooser *chooser, struct hwpmu_error *err)
{
	const struct hwp_report *report = chooser->view->report;
	struct hwp_suggest suggest = { .wanted = chooser->wanted };

	if (!chooser->view->sums.samples)
		return hwp_view_fail_no_samples(chooser->view, err);
	if (!chooser->wanted) {
		hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
			      "no sample is in a function that has a name");
		blame_binary(chooser, err);
		return -ENODATA;
	}
	if (fail_as_caller(chooser, err) < 0)
		return -ENODATA;
	for (uint32_t id = 0; id < hwp_intern_count(&chooser->functions); id++) {
		const struct hwp_line_key *key = hwp_intern_key(&chooser->functions, id);

		hwp_suggest_offer(&suggest,
				  rewritten(chooser, hwp_report_string(report, key->function),
					    add_bare_name));
	}
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "no sample is in a function named \"%s\"", chooser->wanted);
	if (!hwp_suggest_remedy(&suggest, err) && !blame_binary(chooser, err))
		hwp_remedy(err, "The table of functions lists those that have samples.");
	return -ENOENT;
}

/* Samples without names, and the kernel's, are passed over in looking for the hottest function. */
static void remark_on_hotter(const struct chooser *chooser, const struct hwp_costs *chosen,
			     struct hwp_text *remarks)
{
	uint64_t hotter = 0;

	for (uint32_t id = 0; id < hwp_intern_count(&chooser->functions); id++) {
		const struct hwp_chosen_function *each = hwp_intern_value(&chooser->functions, id);

		hotter += each->costs.events > chosen->events ? each->costs.events : 0;
	}
	if (!hotter)
		return;
	hwp_text_puts(remarks, "this is the hottest function that can be shown: ");
	hwp_print_percent(remarks, hwp_share(hotter, chooser->view->sums.events));
	hwp_text_puts(remarks, " is in hotter code that has no names, or is the kernel's\n");
}

static int choose(struct chooser *chooser, const struct hwp_intern *costs,
		  struct hwp_chosen_functions *out, struct hwp_text *remarks,
		  struct hwpmu_error *err)
{
	int best = add_up(chooser, costs);

	if (best <= 0)
		return best < 0 ? hwp_fail_memory(err) : fail_no_function(chooser, err);
	for (uint32_t id = 0; id < hwp_intern_count(&chooser->functions); id++) {
		const struct candidate *candidate = hwp_intern_value(&chooser->functions, id);

		if ((int)candidate->fit == best && !HWP_PUSH(out, candidate->function))
			return hwp_fail_memory(err);
	}
	qsort(out->items, out->count, sizeof(*out->items), by_heat);
	if (!chooser->wanted)
		remark_on_hotter(chooser, &out->items->costs, remarks);
	if (best <= FIT_INLINED) {
		hwp_print_name(remarks, chooser->wanted, HWP_SYNTAX_PLAIN);
		hwp_text_puts(remarks, " was inlined, so the code that holds it is shown\n");
	}
	if (chooser->wanted && out->count > MOST_FUNCTIONS)
		hwp_text_printf(remarks, "%zu functions fit that name; these are the hottest %d\n",
				out->count, MOST_FUNCTIONS);
	out->count = HWP_MIN(out->count, chooser->wanted ? MOST_FUNCTIONS : 1);
	return 0;
}

int hwp_annotation_choose(const struct hwp_view *view, const struct hwp_intern *costs,
			  const char *wanted, struct hwp_chosen_functions *out,
			  struct hwp_text *remarks, struct hwpmu_error *err)
{
	struct chooser chooser = { view, wanted, .functions = HWP_INTERN_OF(struct candidate) };
	struct hwp_demangler demangler = { 0 };
	struct hwp_text readable = { 0 };
	int rc;

	if (wanted && hwp_demangle(&demangler, wanted, &readable))
		chooser.wanted = readable.data;
	rc = readable.failed ? hwp_fail_memory(err) : choose(&chooser, costs, out, remarks, err);
	hwp_demangler_free(&demangler);
	hwp_text_free(&readable);
	hwp_text_free(&chooser.scratch);
	hwp_intern_clear(&chooser.functions);
	return rc;
}
