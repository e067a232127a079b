/* What BOLT and llvm-profgen read. Each export is of one binary, in that binary's own addresses. */
#include <inttypes.h>

#include "core/suggest.h"
#include "profile/export/formats.h"
#include "profile/report/edges.h"
#include "text/print.h"

/* llvm-profgen counts from the first executable segment, rounded down to this on any machine. */
#define PROFGEN_ALIGNMENT 0x1000

enum content {
	CONTENT_SAMPLES,
	CONTENT_BRANCHES,
};

struct binary {
	const struct hwp_view *view;
	const struct hwp_report *report;
	uint32_t module;
	struct hwp_intern branches;
	struct hwp_intern ranges;
};

static const struct hwp_report_site *site_at(const struct binary *binary, uint32_t site)
{
	return &binary->report->sites.items[site];
}

static const char *binary_path(const struct binary *binary)
{
	return hwp_report_string(binary->report,
				 binary->report->modules.items[binary->module].path);
}

static void measure_heat(const struct binary *binary, enum content content, uint64_t *heat)
{
	const struct hwp_tally *tally = &binary->report->tally;

	if (content == CONTENT_BRANCHES) {
		for (uint32_t id = 0; id < hwp_intern_count(&tally->branches); id++) {
			const struct hwp_edge_key *key = hwp_intern_key(&tally->branches, id);
			const struct hwp_edge_sums *sums = hwp_intern_value(&tally->branches, id);

			if (binary->view->includes[key->region])
				heat[site_at(binary, key->from)->module] += sums->count;
		}
		return;
	}
	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);

		if (binary->view->includes[stack.region])
			heat[site_at(binary, stack.sampled)->module] += stack.sums->samples;
	}
}

static int choose_hottest(struct binary *binary, const char *wanted, const uint64_t *heat,
			  struct hwpmu_error *err)
{
	const struct hwp_report *report = binary->report;
	struct hwp_suggest suggest = { .wanted = wanted };

	binary->module = HWP_NO_ID;
	for (uint32_t id = 0; id < report->modules.count; id++) {
		const struct hwp_report_module *module = &report->modules.items[id];
		const char *name = hwp_report_string(report, module->name);

		if (module->kind != HWP_CODE_FILE || !heat[id])
			continue;
		if (wanted && strcmp(hwp_report_string(report, module->path), wanted) == 0) {
			binary->module = id;
			break;
		}
		if (wanted && strcmp(name, hwp_file_name(wanted)) != 0)
			hwp_suggest_offer(&suggest, name);
		else if (binary->module == HWP_NO_ID || heat[id] > heat[binary->module])
			binary->module = id;
	}
	if (binary->module != HWP_NO_ID)
		return 0;
	if (!wanted)
		return hwp_fail(err, -ENODATA, HWPMU_REASON_EMPTY,
				"nothing in the profile lies in a program or a library");
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "nothing in the profile lies in a binary called \"%s\"", wanted);
	hwp_suggest_remedy(&suggest, err);
	return -ENOENT;
}

static int choose_binary(struct binary *binary, const char *wanted, enum content content,
			 struct hwpmu_error *err)
{
	uint64_t *heat = hwp_calloc(binary->report->modules.count, sizeof(*heat));
	int rc;

	if (!heat)
		return hwp_fail_memory(err);
	measure_heat(binary, content, heat);
	rc = choose_hottest(binary, wanted, heat, err);
	hwp_free(heat);
	if (rc < 0 || binary->report->modules.items[binary->module].is_readable)
		return rc;
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "the export needs the very build of %s that ran, and it can't be read",
		      binary_path(binary));
	hwp_remedy(err, "Name its folder with " HWP_TERM_SEARCH_PATH ".");
	return -ENOENT;
}

static int open_branches(struct binary *binary, const struct hwp_view *view, const char *wanted,
			 struct hwpmu_error *err)
{
	const struct hwp_tally *tally = &view->report->tally;
	int rc;

	*binary = (struct binary){ .view = view, .report = view->report };
	if (!tally->summary.ranges)
		return hwp_view_fail_no_branches(view, err);
	rc = choose_binary(binary, wanted, CONTENT_BRANCHES, err);
	if (rc < 0)
		return rc;
	if (!hwp_edges_merge(&binary->branches, &tally->branches, view, binary->module) ||
	    !hwp_edges_merge(&binary->ranges, &tally->ranges, view, binary->module))
		return hwp_fail_memory(err);
	if (hwp_intern_count(&binary->ranges))
		return 0;
	hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
		      "none of the profile's ranges between two branches lies in %s",
		      binary_path(binary));
	hwp_remedy(err,
		   "Choose another module, or record every kind of branch while this one runs.");
	return -ENODATA;
}

static void close_branches(struct binary *binary)
{
	hwp_intern_clear(&binary->branches);
	hwp_intern_clear(&binary->ranges);
}

struct edge {
	uint64_t from, to, count, cost;
};

static struct edge edge_at(const struct binary *binary, const struct hwp_intern *edges, uint32_t id)
{
	const struct hwp_edge_key *key = hwp_intern_key(edges, id);
	const struct hwp_edge_sums *sums = hwp_intern_value(edges, id);

	return (struct edge){ site_at(binary, key->from)->address,
			      site_at(binary, key->to)->address, sums->count, sums->cost };
}

static int export_bolt(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		       struct hwp_text *out, struct hwpmu_error *err)
{
	struct binary binary;
	int rc = open_branches(&binary, view, opts->module, err);

	for (uint32_t id = 0; rc == 0 && id < hwp_intern_count(&binary.branches); id++) {
		struct edge edge = edge_at(&binary, &binary.branches, id);

		hwp_text_printf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
				edge.from, edge.to, edge.count, edge.cost);
	}
	for (uint32_t id = 0; rc == 0 && id < hwp_intern_count(&binary.ranges); id++) {
		struct edge edge = edge_at(&binary, &binary.ranges, id);

		hwp_text_printf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", edge.from, edge.to,
				edge.count);
	}
	close_branches(&binary);
	return rc;
}

static void write_profgen_edges(const struct binary *binary, const struct hwp_intern *edges,
				const char *separator, struct hwp_text *out)
{
	uint64_t base = binary->report->modules.items[binary->module].text_address &
			~(uint64_t)(PROFGEN_ALIGNMENT - 1);

	hwp_text_printf(out, "%" PRIu32 "\n", hwp_intern_count(edges));
	for (uint32_t id = 0; id < hwp_intern_count(edges); id++) {
		struct edge edge = edge_at(binary, edges, id);

		hwp_text_printf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", edge.from - base,
				separator, edge.to - base, edge.count);
	}
}

static int export_autofdo(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
			  struct hwp_text *out, struct hwpmu_error *err)
{
	struct binary binary;
	int rc = open_branches(&binary, view, opts->module, err);

	if (rc == 0) {
		write_profgen_edges(&binary, &binary.ranges, "-", out);
		write_profgen_edges(&binary, &binary.branches, "->", out);
	}
	close_branches(&binary);
	return rc;
}

/* BOLT reads words up to the next space, and event names up to the next colon. */
static void write_word(struct hwp_text *out, const char *word, const char *separators)
{
	for (; *word; word++)
		hwp_text_add(out, (uint8_t)*word <= ' ' || strchr(separators, *word) ? "_" : word,
			     1);
}

static void write_sampled_site(const struct binary *binary, uint32_t id, uint64_t samples,
			       struct hwp_text *out)
{
	const struct hwp_report_site *site = site_at(binary, id);

	hwp_text_puts(out, "1 ");
	write_word(out, hwp_report_string(binary->report, site->linkage_name), "");
	if (site->local_rank)
		hwp_text_printf(out, "/%" PRIu32, site->local_rank);
	hwp_text_printf(out, " %" PRIx64 " %" PRIu64 "\n", site->address - site->function_address,
			samples);
}

static int write_sampled_sites(const struct binary *binary, const uint64_t *samples,
			       struct hwp_text *out, struct hwpmu_error *err)
{
	const struct hwpmu_profile_summary *summary = &binary->report->tally.summary;
	bool any = false;

	hwp_text_puts(out,
		      summary->flags & HWPMU_SUMMARY_SIMULATED ? "no_lbr simulated-" : "no_lbr ");
	write_word(out, summary->source, ":");
	hwp_text_puts(out, ":\n");
	for (uint32_t id = 0; id < binary->report->sites.count; id++) {
		const struct hwp_report_site *site = site_at(binary, id);

		if (samples[id] && site->module == binary->module &&
		    site->linkage_name != HWP_STRING_EMPTY) {
			write_sampled_site(binary, id, samples[id], out);
			any = true;
		}
	}
	if (any)
		return 0;
	hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
		      "no sample lies in a function of %s that has a name", binary_path(binary));
	hwp_remedy(err, "Profile a build that is not stripped.");
	return -ENODATA;
}

static int export_bolt_no_branches(const struct hwp_view *view,
				   const struct hwpmu_export_opts *opts, struct hwp_text *out,
				   struct hwpmu_error *err)
{
	const struct hwp_tally *tally = &view->report->tally;
	struct binary binary = { .view = view, .report = view->report };
	int rc = choose_binary(&binary, opts->module, CONTENT_SAMPLES, err);
	uint64_t *samples;

	if (rc < 0)
		return rc;
	samples = hwp_calloc(view->report->sites.count, sizeof(*samples));
	if (!samples)
		return hwp_fail_memory(err);
	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);

		if (view->includes[stack.region])
			samples[stack.sampled] += stack.sums->samples;
	}
	rc = write_sampled_sites(&binary, samples, out, err);
	hwp_free(samples);
	return rc;
}

const struct hwp_format hwp_format_bolt = {
	.info = { .format = HWPMU_FORMAT_BOLT,
		  .name = "bolt",
		  .suffixes = ".preagg",
		  .description = "BOLT, from branch records" },
	.detail = HWP_DETAIL_FUNCTIONS,
	.write = export_bolt,
};

const struct hwp_format hwp_format_bolt_no_branches = {
	.info = { .format = HWPMU_FORMAT_BOLT_NO_BRANCHES,
		  .name = "bolt_no_branches",
		  .suffixes = ".fdata",
		  .description = "BOLT, without branch records" },
	.detail = HWP_DETAIL_ALL,
	.write = export_bolt_no_branches,
};

const struct hwp_format hwp_format_autofdo = {
	.info = { .format = HWPMU_FORMAT_AUTOFDO,
		  .name = "autofdo",
		  .suffixes = ".profgen",
		  .description = "AutoFDO, for llvm-profgen" },
	.detail = HWP_DETAIL_FUNCTIONS,
	.write = export_autofdo,
};
