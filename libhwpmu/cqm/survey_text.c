/* A survey's last reading as a table for people. */
#include <stdlib.h>
#include <string.h>

#include "cqm/survey.h"
#include "text/grid.h"
#include "text/print.h"
#include "text/words.h"

#define MIB (1024.0 * 1024.0)
#define SECOND UINT64_C(1000000000)
#define WIDEST_NAME 48

struct line {
	const struct hwp_cqm_tenant *tenant;
	const struct hwpmu_cqm_usage *usage;
};

struct page {
	const struct hwpmu_cqm_survey *survey;
	int32_t domain;
	HWP_ARRAY(struct line) lines;
	struct hwp_text text;
};

static int by_rank(const void *first, const void *second)
{
	const struct line *a = first, *b = second;
	int order = hwp_cqm_compare_usage(a->usage, b->usage);

	return order ? order : strcmp(a->tenant->name, b->tenant->name);
}

static bool list_lines(struct page *page)
{
	const struct hwpmu_cqm_survey *survey = page->survey;

	for (size_t i = 0; i <= survey->tenants.count; i++) {
		const struct hwp_cqm_tenant *tenant =
			i < survey->tenants.count ? survey->tenants.items[i] : survey->machine;
		struct line line = { tenant };

		if (!tenant)
			continue;
		line.usage = hwp_cqm_tenant_usage(survey, tenant, page->domain);
		if (!HWP_PUSH(&page->lines, line))
			return false;
	}
	if (page->lines.items)
		qsort(page->lines.items, survey->tenants.count, sizeof(struct line), by_rank);
	return true;
}

static int check_domain(const struct page *page, struct hwpmu_error *err)
{
	const struct hwpmu_cqm_usage *part;
	struct hwp_id_set known = { 0 };
	char *list;
	int rc = 0;

	for (size_t i = 0; i < page->lines.count; i++)
		for (size_t at = 0;
		     rc == 0 && (part = hwpmu_cqm_domain(page->lines.items[i].tenant->group, at));
		     at++)
			rc = hwp_id_set_add(&known, part->domain);
	list = rc < 0 ? NULL : hwp_id_set_format(&known);
	if (!list) {
		rc = hwp_fail_memory(err);
	} else if (known.count && !hwp_id_set_has(&known, page->domain)) {
		rc = hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no cache domain %d",
			      page->domain);
		hwp_remedy(err, "choose from %s", list);
	}
	hwp_free(list);
	hwp_id_set_free(&known);
	return rc;
}

static void print_heading(struct page *page)
{
	const struct hwpmu_cqm_info *info = &page->survey->info;
	struct hwp_text *text = &page->text;
	size_t unmonitored = 0;

	for (size_t i = 0; i < page->lines.count; i++)
		unmonitored += !page->lines.items[i].tenant->group;
	if (page->domain != HWPMU_CQM_ALL_DOMAINS)
		hwp_text_printf(text, "cache domain %d", page->domain);
	else
		hwp_text_printf(text, "%u cache domain%s", info->domains,
				info->domains == 1 ? "" : "s");
	hwp_text_printf(text, ", %u of %u monitoring ids in use (%u for this)", info->ids_in_use,
			info->ids, info->ids_held);
	if (info->waiting)
		hwp_text_printf(text, ", %u waiting for a turn", info->waiting);
	if (unmonitored)
		hwp_text_printf(text, ", %zu not monitored", unmonitored);
	hwp_text_printf(text, "%s\n\n", info->simulated ? ", " HWP_WORDS_SIMULATED : "");
}

static void add_mib(struct hwp_grid *grid, const struct hwpmu_value *value)
{
	if (value->status && (value->flags & HWPMU_VALUE_LOWER_BOUND))
		hwp_text_puts(&grid->cells, ">=");
	hwp_grid_number(grid, value->value / MIB, 1);
}

/* The domains in which it holds at least half as much as in its fullest. */
static void add_main_domains(struct hwp_grid *grid, const struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_usage *part;
	struct hwp_id_set domains = { 0 };
	double most = 0;
	char *list;

	for (size_t i = 0; (part = hwpmu_cqm_domain(group, i)); i++)
		if (hwp_cqm_held(part)->value > most)
			most = hwp_cqm_held(part)->value;
	for (size_t i = 0; most > 0 && (part = hwpmu_cqm_domain(group, i)); i++)
		if (hwp_cqm_held(part)->value >= most / 2)
			grid->cells.failed |= hwp_id_set_add(&domains, part->domain) < 0;
	list = hwp_id_set_format(&domains);
	grid->cells.failed |= !list;
	hwp_grid_text(grid, "%s", list && *list ? list : "-");
	hwp_free(list);
	hwp_id_set_free(&domains);
}

/* Its status without what the heading and the ">=" have said, and with its age in whole seconds. */
static struct hwpmu_value doubt_of(const struct hwpmu_value *value)
{
	uint32_t flags = value->flags & ~(uint32_t)HWPMU_VALUE_SIMULATED;
	bool is_only_bound = value->status == HWPMU_STATUS_ESTIMATED &&
			     flags == HWPMU_VALUE_LOWER_BOUND && value->coverage >= 1;

	return (struct hwpmu_value){ .status = is_only_bound ? HWPMU_STATUS_EXACT : value->status,
				     .coverage = 1,
				     .age_ns = (value->age_ns + SECOND / 2) / SECOND * SECOND };
}

static void print_doubts(struct hwp_text *text, uint32_t features,
			 const struct hwpmu_cqm_usage *usage)
{
	struct hwpmu_value cache = doubt_of(hwp_cqm_held(usage)),
			   memory = doubt_of(&usage->total_rate);
	bool of_cache = (features & HWPMU_CQM_HAS_OCCUPANCY) && cache.status != HWPMU_STATUS_EXACT;
	bool of_memory =
		(features & HWPMU_CQM_HAS_TOTAL_BANDWIDTH) && memory.status != HWPMU_STATUS_EXACT;

	if (of_cache && of_memory && cache.status == memory.status) {
		hwp_print_status(text, cache.age_ns > memory.age_ns ? &cache : &memory);
		return;
	}
	if (of_cache) {
		hwp_text_puts(text, "cache ");
		hwp_print_status(text, &cache);
	}
	if (of_memory) {
		hwp_text_puts(text, of_cache ? "; memory " : "memory ");
		hwp_print_status(text, &memory);
	}
}

static void add_status(struct hwp_grid *grid, const struct page *page, const struct line *line)
{
	const struct hwpmu_value *held = hwp_cqm_held(line->usage);

	if (!line->tenant->group) {
		hwp_text_puts(&grid->cells, "not monitored");
	} else if (line->usage == &page->survey->unmeasured) {
		hwp_text_puts(&grid->cells, "just found");
	} else if (line->usage->notes & HWPMU_CQM_NOTE_WAITING && !held->status) {
		hwp_text_puts(&grid->cells, "waiting for a turn");
	} else if (line->tenant->is_named && line->usage->notes & HWPMU_CQM_NOTE_GONE) {
		hwp_text_puts(&grid->cells, "gone, or on a cache that is offline");
	} else {
		print_doubts(&grid->cells, page->survey->info.features, line->usage);
	}
	hwp_grid_end_cell(grid);
}

static void print_table(struct page *page)
{
	bool shows_domains =
		page->domain == HWPMU_CQM_ALL_DOMAINS && page->survey->info.domains > 1;
	struct hwp_grid grid = { .widest_column = WIDEST_NAME };

	hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "cache MiB");
	hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "memory MiB/s");
	if (shows_domains)
		hwp_grid_column(&grid, HWP_COLUMN_NAME, "domains");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "command");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "name");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "");
	for (size_t i = 0; i < page->lines.count; i++) {
		const struct line *line = &page->lines.items[i];
		const char *command = line->tenant->command;

		add_mib(&grid, hwp_cqm_held(line->usage));
		add_mib(&grid, &line->usage->total_rate);
		if (shows_domains && line->tenant == page->survey->machine)
			hwp_grid_text(&grid, "all");
		else if (shows_domains)
			add_main_domains(&grid, line->tenant->group);
		hwp_print_name(&grid.cells, *command ? command : "-", HWP_SYNTAX_ESCAPED);
		hwp_grid_end_cell(&grid);
		hwp_print_name(&grid.cells, line->tenant->name, HWP_SYNTAX_ESCAPED);
		hwp_grid_end_cell(&grid);
		add_status(&grid, page, line);
	}
	hwp_grid_finish(&grid, &page->text);
}

static void print_causes(struct page *page)
{
	static const struct {
		uint32_t flag;
		const char *about;
	} causes[] = { { HWPMU_VALUE_LOWER_BOUND, "\">=\" marks a lower bound: " },
		       { HWPMU_VALUE_WRONG_MEMBERS, "where a row is not exact, " },
		       { HWPMU_VALUE_CROWDED, "memory traffic is estimated: " },
		       { HWPMU_VALUE_UNWATCHED, "where memory traffic is estimated, " } };
	uint32_t flags = 0;

	for (size_t i = 0; i < page->lines.count; i++) {
		const struct hwpmu_cqm_usage *usage = page->lines.items[i].usage;

		flags |= hwp_cqm_held(usage)->flags | usage->total_rate.flags;
	}
	for (size_t i = 0; i < HWP_LENGTH(causes); i++)
		if (flags & causes[i].flag)
			hwp_text_printf(&page->text, "note: %s%s\n", causes[i].about,
					hwpmu_value_cause(causes[i].flag));
}

static size_t count_alike(const struct line *lines, size_t count, const struct hwpmu_error *problem)
{
	size_t alike = 0;

	for (size_t i = 0; i < count; i++)
		alike += !lines[i].tenant->group && lines[i].tenant->problem.code == problem->code;
	return alike;
}

/* One note for each kind of problem. */
static void print_problems(struct page *page)
{
	struct hwp_text *text = &page->text;

	for (size_t i = 0; i < page->lines.count; i++) {
		const struct hwp_cqm_tenant *tenant = page->lines.items[i].tenant;
		size_t others;

		if (tenant->group || count_alike(page->lines.items, i, &tenant->problem))
			continue;
		others = count_alike(page->lines.items, page->lines.count, &tenant->problem) - 1;
		hwp_text_puts(text, "note: can't monitor ");
		hwp_print_name(text, tenant->name, HWP_SYNTAX_ESCAPED);
		if (others)
			hwp_text_printf(text, " and %zu more", others);
		hwp_text_puts(text, ": ");
		hwp_print_name(text, tenant->problem.message, HWP_SYNTAX_ESCAPED);
		hwp_text_puts(text, tenant->problem.remedy[0] ? ". To mend it: " : "");
		hwp_print_name(text, tenant->problem.remedy, HWP_SYNTAX_ESCAPED);
		hwp_text_puts(text, "\n");
	}
}

int hwpmu_cqm_survey_text(const struct hwpmu_cqm_survey *survey, int32_t domain, char **out,
			  struct hwpmu_error *err)
{
	struct page page = { .survey = survey, .domain = domain };
	int rc;

	if (out)
		*out = NULL;
	if (!survey || !out)
		return hwp_fail_input(err, "the survey or the place for its text is NULL");
	if (!survey->has_read)
		return hwp_fail_input(err, "the survey has not been read yet");
	rc = list_lines(&page) ? 0 : hwp_fail_memory(err);
	if (rc == 0 && domain != HWPMU_CQM_ALL_DOMAINS)
		rc = check_domain(&page, err);
	if (rc == 0) {
		print_heading(&page);
		print_table(&page);
		hwp_text_puts(&page.text, "\n");
		print_causes(&page);
		print_problems(&page);
		if (!page.text.failed && page.text.data[page.text.length - 2] == '\n')
			page.text.data[--page.text.length] = '\0';
		rc = hwp_text_finish(&page.text, out, err);
	}
	HWP_ARRAY_FREE(&page.lines);
	return rc;
}
