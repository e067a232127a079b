/* Gives each binary or script of the earlier profile the name that it has in the later. */
#include "profile/diff/pair.h"

#define MOST_RENAMES_NOTED 4
#define NAME_SIZE 256

/* What is known under one name of a module. */
struct namesake {
	uint32_t modules[HWP_SIDES]; /* the first that has it, plus one */
	uint32_t functions;
	bool has_several[HWP_SIDES]; /* of different builds or paths */
	bool is_paired;
	uint32_t later; /* the namesake that it became, if paired and not in the later profile */
};

struct matcher {
	struct hwp_pair *pair;
	struct hwp_intern names; /* of namesakes */
};

static struct hwp_report *report_of(const struct matcher *matcher, int side)
{
	return &matcher->pair->sides[side].report;
}

static struct namesake *namesake_at(const struct matcher *matcher, uint32_t id)
{
	return hwp_intern_value(&matcher->names, id);
}

static uint32_t namesake_of(const struct matcher *matcher, int side, uint32_t module)
{
	const struct hwp_report *report = report_of(matcher, side);
	const char *name = hwp_report_string(report, report->modules.items[module].name);

	return hwp_intern_find(&matcher->names, name, strlen(name) + 1);
}

static struct hwp_report_module *module_of(const struct matcher *matcher, int side, uint32_t id)
{
	return &report_of(matcher, side)
			->modules.items[namesake_at(matcher, id)->modules[side] - 1];
}

static bool gather(struct matcher *matcher)
{
	hwp_intern_clear(&matcher->names);
	for (int side = 0; side < HWP_SIDES; side++) {
		const struct hwp_report *report = report_of(matcher, side);

		for (uint32_t id = 0; id < report->modules.count; id++) {
			const char *name =
				hwp_report_string(report, report->modules.items[id].name);
			struct namesake *known =
				hwp_intern_at(&matcher->names, name, strlen(name) + 1);

			if (!known)
				return false;
			known->has_several[side] |= !!known->modules[side];
			if (!known->modules[side])
				known->modules[side] = id + 1;
			known->is_paired = known->modules[HWP_BEFORE] && known->modules[HWP_AFTER];
		}
	}
	return true;
}

/* Many scripts are called __init__.py or init.lua, so these take their folder's name too. */
static bool tell_scripts_apart(struct matcher *matcher, int side)
{
	struct hwp_report *report = report_of(matcher, side);

	for (uint32_t id = 0; id < report->modules.count; id++) {
		struct hwp_report_module *module = &report->modules.items[id];
		const struct namesake *known = namesake_at(matcher, namesake_of(matcher, side, id));
		const char *path = hwp_report_string(report, module->path);
		const char *start = hwp_file_name(path);
		char name[NAME_SIZE];

		if (module->kind != HWP_CODE_INTERPRETED || start == path ||
		    !(known->has_several[HWP_BEFORE] || known->has_several[HWP_AFTER]))
			continue;
		for (start--; start > path && start[-1] != '/';)
			start--;
		hwp_copy_string(name, sizeof(name), start);
		if (!hwp_report_intern(report, name, &module->name))
			return false;
	}
	return true;
}

static bool is_single(const struct matcher *matcher, uint32_t id, int side)
{
	const struct namesake *known = namesake_at(matcher, id);
	enum hwp_code_kind kind;

	if (known->is_paired || !known->modules[side])
		return false;
	kind = module_of(matcher, side, id)->kind;
	return kind == HWP_CODE_FILE || kind == HWP_CODE_INTERPRETED || kind == HWP_CODE_GENERATED;
}

static void pair_up(struct matcher *matcher, uint32_t earlier, uint32_t later)
{
	if (!is_single(matcher, earlier, HWP_BEFORE) || !is_single(matcher, later, HWP_AFTER) ||
	    module_of(matcher, HWP_BEFORE, earlier)->kind !=
		    module_of(matcher, HWP_AFTER, later)->kind)
		return;
	namesake_at(matcher, earlier)->is_paired = namesake_at(matcher, later)->is_paired = true;
	namesake_at(matcher, earlier)->later = later;
}

/* Leaves out versions and hashes: "libssl.so.1.1" and "libssl-3fa9c1.so.3" give "libsslso". */
static void stem_of(const char *name, char stem[NAME_SIZE])
{
	size_t length = 0;

	while (*name) {
		size_t part = strcspn(name, ".-_");
		bool is_number = strspn(name, "0123456789abcdef") >= part &&
				 strcspn(name, "0123456789") < part;

		for (size_t i = 0; !is_number && i < part && length < NAME_SIZE - 1; i++)
			if (name[i] < '0' || name[i] > '9')
				stem[length++] = name[i];
		name += part + !!name[part];
	}
	stem[length] = '\0';
}

/* What two modules must have in common; false if this one has none. */
typedef bool trait_fn(const struct hwp_report *report, const struct hwp_report_module *module,
		      char trait[NAME_SIZE]);

static bool build_of(const struct hwp_report *report, const struct hwp_report_module *module,
		     char trait[NAME_SIZE])
{
	hwp_copy_string(trait, NAME_SIZE, hwp_report_string(report, module->build_id));
	return *trait;
}

static bool unversioned_name_of(const struct hwp_report *report,
				const struct hwp_report_module *module, char trait[NAME_SIZE])
{
	stem_of(hwp_report_string(report, module->name), trait);
	return *trait && module->kind != HWP_CODE_INTERPRETED;
}

static bool being_a_program(const struct hwp_report *report, const struct hwp_report_module *module,
			    char trait[NAME_SIZE])
{
	*trait = '\0';
	return module->kind == HWP_CODE_FILE &&
	       !strstr(hwp_report_string(report, module->name), ".so");
}

/* Pairs those that are alone on their sides in having a trait. */
static bool pair_by(struct matcher *matcher, trait_fn *trait_of)
{
	struct holders {
		uint32_t counts[HWP_SIDES], last[HWP_SIDES];
	} * holders;
	struct hwp_intern traits = HWP_INTERN_OF(struct holders);
	char trait[NAME_SIZE];
	bool ok = true;

	for (uint32_t id = 0; ok && id < hwp_intern_count(&matcher->names); id++) {
		int side = namesake_at(matcher, id)->modules[HWP_BEFORE] ? HWP_BEFORE : HWP_AFTER;

		if (!is_single(matcher, id, side) ||
		    !trait_of(report_of(matcher, side), module_of(matcher, side, id), trait))
			continue;
		holders = hwp_intern_at(&traits, trait, strlen(trait) + 1);
		ok = holders;
		if (ok) {
			holders->counts[side]++;
			holders->last[side] = id;
		}
	}
	for (uint32_t id = 0; ok && id < hwp_intern_count(&traits); id++) {
		holders = hwp_intern_value(&traits, id);
		if (holders->counts[HWP_BEFORE] == 1 && holders->counts[HWP_AFTER] == 1)
			pair_up(matcher, holders->last[HWP_BEFORE], holders->last[HWP_AFTER]);
	}
	hwp_intern_clear(&traits);
	return ok;
}

struct votes {
	struct hwp_intern seen; /* each function of each namesake */
	struct hwp_intern homes; /* by a function's name: a later namesake that has it, plus one */
	struct hwp_intern shared; /* by two namesakes: the functions that both have */
};

static bool vote(struct matcher *matcher, struct votes *votes, int side, uint32_t site)
{
	const struct hwp_report *report = report_of(matcher, side);
	const struct hwp_report_site *at = &report->sites.items[site];
	uint32_t function = hwp_report_frame(report, site, at->frame_count - 1)->function;
	const char *name = hwp_report_string(report, function);
	uint32_t key[] = { namesake_of(matcher, side, at->module), function };
	uint32_t known = hwp_intern_count(&votes->seen);
	uint32_t *home, *shared;

	/* Every script of Python's library has a "<module>". */
	if (function == HWP_STRING_UNKNOWN || (at->is_library && *name == '<') ||
	    !is_single(matcher, key[0], side))
		return true;
	if (hwp_intern_add(&votes->seen, key, sizeof(key)) < known)
		return true;
	home = hwp_intern_at(&votes->homes, name, strlen(name) + 1);
	if (!home || hwp_intern_count(&votes->seen) == known)
		return false;
	namesake_at(matcher, key[0])->functions++;
	if (side == HWP_AFTER && !*home)
		*home = key[0] + 1;
	if (side == HWP_AFTER || !*home)
		return true;
	key[1] = *home - 1;
	shared = hwp_intern_at(&votes->shared, key, sizeof(key));
	if (shared)
		++*shared;
	return shared;
}

/* Pairs those that share half of the functions of the smaller, from the likest down. */
static void count_votes(struct matcher *matcher, const struct hwp_intern *shared)
{
	for (;;) {
		uint32_t best = HWP_NO_ID, most = 0;
		const uint32_t *key;

		for (uint32_t id = 0; id < hwp_intern_count(shared); id++) {
			uint32_t count = *(const uint32_t *)hwp_intern_value(shared, id);

			key = hwp_intern_key(shared, id);
			if (count > most &&
			    2 * count >= HWP_MIN(namesake_at(matcher, key[0])->functions,
						 namesake_at(matcher, key[1])->functions)) {
				most = count;
				best = id;
			}
		}
		if (best == HWP_NO_ID)
			return;
		key = hwp_intern_key(shared, best);
		pair_up(matcher, key[0], key[1]);
		*(uint32_t *)hwp_intern_value(shared, best) = 0;
	}
}

static bool pair_by_functions(struct matcher *matcher)
{
	struct votes votes = { .homes = HWP_INTERN_OF(uint32_t),
			       .shared = HWP_INTERN_OF(uint32_t) };
	bool ok = true;

	for (int side = HWP_AFTER; side >= HWP_BEFORE; side--)
		for (uint32_t site = 0; ok && site < report_of(matcher, side)->sites.count; site++)
			ok = vote(matcher, &votes, side, site);
	if (ok)
		count_votes(matcher, &votes.shared);
	hwp_intern_clear(&votes.seen);
	hwp_intern_clear(&votes.homes);
	hwp_intern_clear(&votes.shared);
	return ok;
}

static bool was_renamed(const struct namesake *known)
{
	return known->is_paired && !known->modules[HWP_AFTER];
}

static bool note_renames(struct matcher *matcher)
{
	struct hwp_text note = { 0 };
	size_t count = 0;

	for (uint32_t id = 0; id < hwp_intern_count(&matcher->names); id++) {
		const struct namesake *known = namesake_at(matcher, id);

		if (was_renamed(known) && count++ < MOST_RENAMES_NOTED)
			hwp_text_printf(
				&note, count == 1 ? "%s is compared with %s" : ", %s with %s",
				(const char *)hwp_intern_key(&matcher->names, id),
				(const char *)hwp_intern_key(&matcher->names, known->later));
	}
	if (count > MOST_RENAMES_NOTED)
		hwp_text_printf(&note, ", and %zu more likewise", count - MOST_RENAMES_NOTED);
	return !count || hwp_pair_note(matcher->pair, &note);
}

static bool rename_modules(struct matcher *matcher)
{
	struct hwp_report *before = report_of(matcher, HWP_BEFORE);
	const struct hwp_report *after = report_of(matcher, HWP_AFTER);

	for (uint32_t id = 0; id < before->modules.count; id++) {
		const struct namesake *known =
			namesake_at(matcher, namesake_of(matcher, HWP_BEFORE, id));
		struct hwp_report_module *module = &before->modules.items[id];
		const struct hwp_report_module *later;

		if (!was_renamed(known))
			continue;
		later = module_of(matcher, HWP_AFTER, known->later);
		if (!hwp_report_intern(before, hwp_report_string(after, later->name),
				       &module->name) ||
		    !hwp_report_intern(before, hwp_report_string(after, later->label),
				       &module->label))
			return false;
	}
	return true;
}

static const char *build_id_of(const struct matcher *matcher, int side, uint32_t id)
{
	return hwp_report_string(report_of(matcher, side), module_of(matcher, side, id)->build_id);
}

/* Modules of one name become one, and addresses stay only where they mean the same in both. */
static void merge_namesakes(struct matcher *matcher, int side)
{
	struct hwp_report *report = report_of(matcher, side);

	for (uint32_t id = 0; id < report->sites.count; id++) {
		struct hwp_report_site *site = &report->sites.items[id];
		uint32_t namesake = namesake_of(matcher, side, site->module);
		const struct namesake *known = namesake_at(matcher, namesake);
		bool is_named = hwp_report_frame(report, id, 0)->function != HWP_STRING_UNKNOWN;
		const char *build = build_id_of(matcher, side, namesake);
		bool may_be_same = !known->has_several[HWP_BEFORE] &&
				   !known->has_several[HWP_AFTER] &&
				   (!known->is_paired ||
				    strcmp(build, build_id_of(matcher, !side, namesake)) == 0);

		site->module = known->modules[side] - 1;
		matcher->pair->sides[side].is_same_build[site->module] = may_be_same && *build;
		if (!may_be_same || (!*build && is_named) ||
		    report->modules.items[site->module].kind != HWP_CODE_FILE)
			site->address = 0;
	}
}

bool hwp_pair_match_modules(struct hwp_pair *pair)
{
	struct matcher matcher = { pair, HWP_INTERN_OF(struct namesake) };
	bool ok = gather(&matcher) && tell_scripts_apart(&matcher, HWP_BEFORE) &&
		  tell_scripts_apart(&matcher, HWP_AFTER) && gather(&matcher) &&
		  pair_by(&matcher, build_of) && pair_by(&matcher, unversioned_name_of) &&
		  pair_by_functions(&matcher) && pair_by(&matcher, being_a_program) &&
		  note_renames(&matcher) && rename_modules(&matcher) && gather(&matcher);

	for (int side = 0; ok && side < HWP_SIDES; side++)
		merge_namesakes(&matcher, side);
	hwp_intern_clear(&matcher.names);
	return ok;
}

const char *hwp_pair_later_task(const struct hwp_pair *pair, const char *name)
{
	const struct hwp_side *side = &pair->sides[HWP_BEFORE];

	for (size_t id = 0; id < side->report.modules.count; id++) {
		uint32_t was = side->original->modules.items[id].name;
		uint32_t is = side->report.modules.items[id].name;

		if (was != is && strncmp(hwp_report_string(&side->report, was), name,
					 HWP_TASK_NAME_SIZE - 1) == 0)
			return hwp_report_string(&side->report, is);
	}
	return NULL;
}

const char *hwp_pair_later_mapping(const struct hwp_pair *pair, const char *label)
{
	const struct hwp_side *side = &pair->sides[HWP_BEFORE];

	for (size_t id = 0; id < side->report.modules.count; id++) {
		uint32_t was = side->original->modules.items[id].label;
		uint32_t is = side->report.modules.items[id].label;

		if (was != is && strcmp(hwp_report_string(&side->report, was), label) == 0)
			return hwp_report_string(&side->report, is);
	}
	return NULL;
}
