/* From an event's name to its counter, by the kernel's aliases and the catalog. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/parse.h"
#include "hv24x7/machine.h"
#include "hv24x7/traffic.h"

/* The text after "term=" in an alias's definition, or NULL. */
static const char *find_term(const char *definition, const char *term)
{
	size_t length = strlen(term);

	for (const char *at = definition; at; at = strchr(at, ',')) {
		at = hwp_skip_space(at + (*at == ','));
		if (strncmp(at, term, length) == 0 && at[length] == '=')
			return at + length + 1;
	}
	return NULL;
}

static bool parse_alias(const char *definition, struct hwp_24x7_counter *out)
{
	const char *offset_text = find_term(definition, "offset");
	const char *domain_text = find_term(definition, "domain");
	uint64_t offset, domain;

	if (!offset_text || !domain_text || !hwp_scan_u64(&offset_text, 0, &offset))
		return false;
	if (*domain_text == '?')
		domain =
			find_term(definition, "vcpu") ? HWPMU_24X7_VCPU_HOME_CORE : HWPMU_24X7_CORE;
	else if (!hwp_scan_u64(&domain_text, 0, &domain))
		return false;
	out->offset = (uint32_t)offset;
	out->home = (uint32_t)domain;
	return offset <= UINT32_MAX && hwp_24x7_is_domain(domain);
}

/* Returns 1, or 0 if there is none. Early kernels list a name only with a domain's suffix. */
static int find_alias(const struct hwp_pmu *pmu, const char *base, struct hwp_24x7_counter *out,
		      struct hwpmu_error *err)
{
	const char *const suffixes[] = { "", hwp_24x7_domain_suffix(HWPMU_24X7_CORE),
					 hwp_24x7_domain_suffix(HWPMU_24X7_CHIP), "__phys_chip" };
	char name[HWP_24X7_NAME_SIZE + 32], definition[256];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < HWP_LENGTH(suffixes); i++) {
		snprintf(name, sizeof(name), "%s%s", base, suffixes[i]);
		rc = hwp_pmu_find(pmu, "events", name, definition, sizeof(definition), err);
	}
	if (rc > 0 && !parse_alias(definition, out))
		return hwp_fail_data(err,
				     "sysfs defines %s as '%s', with no valid domain and offset",
				     name, definition);
	return rc;
}

static int offer_aliases(const struct hwp_pmu *pmu, struct hwp_suggest *suggest,
			 struct hwpmu_error *err)
{
	struct hwp_names aliases;
	int rc = hwp_pmu_list(pmu, "events", &aliases, err);

	for (size_t i = 0; rc == 0 && i < aliases.count; i++) {
		hwp_24x7_cut_suffix(aliases.items[i]);
		hwp_suggest_offer(suggest, aliases.items[i]);
	}
	hwp_names_free(&aliases);
	return rc;
}

static int fail_unknown(const struct hwp_24x7_machine *machine, const char *name,
			struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };
	const struct hwpmu_24x7_formula *traffic;
	int rc;

	if (machine->catalog) {
		for (size_t i = 0; (traffic = hwp_24x7_traffic_at(machine->catalog, i)); i++)
			hwp_suggest_offer(&suggest, traffic->name);
		for (size_t i = 0; i < machine->catalog->formulas.count; i++)
			hwp_suggest_offer(&suggest, machine->catalog->formulas.items[i].name);
		return hwp_24x7_fail_no_event(machine->catalog, &suggest, err);
	}
	rc = offer_aliases(&machine->pmu, &suggest, err);
	if (rc < 0)
		return rc;
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "the kernel lists no 24x7 event '%s', and has no usable catalog", name);
	hwp_suggest_remedy(&suggest, err);
	hwp_suggest_commas(name, err);
	return -ENOENT;
}

static int fail_outdated(const struct hwpmu_24x7_catalog *catalog, const char *name,
			 struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };
	struct hwpmu_error missing;

	hwp_24x7_fail_no_event(catalog, &suggest, &missing);
	hwp_error_set(
		err, -ENOENT, HWPMU_REASON_CHANGED,
		"the kernel lists the 24x7 event %s from the catalog that it booted with; the "
		"present one, version %" PRIu64 ", does not have it",
		name, catalog->header.version);
	hwp_remedy(err, "%s", missing.remedy);
	return -ENOENT;
}

static bool lists_every_event(const struct hwpmu_24x7_catalog *catalog)
{
	return catalog && catalog->table.usable &&
	       hwp_24x7_section_check(catalog, HWP_24X7_EVENTS, NULL) == 0;
}

int hwp_24x7_resolve(const struct hwp_24x7_machine *machine, const char *name,
		     struct hwp_24x7_counter *out, struct hwpmu_error *err)
{
	const struct hwpmu_24x7_event *listed;
	char base[HWP_24X7_NAME_SIZE];
	int has_alias;

	hwp_copy_string(base, sizeof(base), name);
	*out = (struct hwp_24x7_counter){ .named = hwp_24x7_cut_suffix(base) };
	listed = machine->catalog ? hwp_24x7_find_event(machine->catalog, base) : NULL;
	has_alias = find_alias(&machine->pmu, base, out, err);
	if (has_alias < 0)
		return has_alias;
	if (!has_alias && !listed)
		return fail_unknown(machine, base, err);

	/* The stock driver makes its aliases at boot, and keeps them when the catalog changes. */
	if (!listed)
		return lists_every_event(machine->catalog)
			       ? fail_outdated(machine->catalog, base, err)
			       : 0;
	if (has_alias && out->offset != listed->offset)
		hwp_log(machine->pmu.ctx, HWPMU_LOG_WARNING,
			"24x7: the kernel's alias %s is from an older catalog; using offset 0x%x",
			base, listed->offset);
	out->offset = listed->offset;
	out->home = listed->domain;
	return 0;
}
