#include "event/vendor.h"

#include <string.h>

#include "core/context.h"
#include "core/parse.h"
#include "hardware/event_tables.h"
#include "os/cpu.h"

/* A name that is so few letters from a known one is mistyped. */
#define SLIP 2

/* libpfm4 asks the CPU itself, and one model's codes mean something else on another. */
HWP_NOINLINE static int is_this_cpu(const struct hwpmu_context *ctx, struct hwpmu_error *err)
{
	struct hwp_cpu own, other;
	int rc = hwp_cpu_read(ctx, &other);

	if (rc >= 0)
		rc = hwp_cpu_read(NULL, &own);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read proc/cpuinfo");
	return own.vendor == other.vendor && strcmp(own.id, other.id) == 0 &&
	       strcmp(own.name, other.name) == 0 && strcmp(own.flags, other.flags) == 0;
}

static void note_other_cpu(struct hwp_vendor *vendor)
{
	hwp_error_set(&vendor->absence, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "vendors' event names are those of the running CPU, and %s shows another",
		      hwp_context_root(vendor->ctx));
	hwp_remedy(&vendor->absence,
		   "set LIBPFM_FORCE_PMU to libpfm4's name for that CPU, such as spr");
}

HWP_NOINLINE static int note_unknown_cpu(struct hwp_vendor *vendor, struct hwpmu_error *err)
{
	struct hwpmu_error *absence = &vendor->absence;
	struct hwp_cpu cpu;
	int rc;

	if (hwp_pfm_is_forced()) {
		hwp_error_set(absence, -ENOENT, HWPMU_REASON_NOT_FOUND,
			      "LIBPFM_FORCE_PMU names no CPU model that this libpfm4 knows");
		hwp_remedy(absence, "unset it, or give a name such as spr or amd64_fam19h_zen4");
		return 0;
	}
	rc = hwp_cpu_read(vendor->ctx, &cpu);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read proc/cpuinfo");
	hwp_error_set(absence, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "vendors' event names are missing, as this libpfm4 does not know the CPU%s%s",
		      cpu.id[0] || cpu.name[0] ? " " : "", cpu.id[0] ? cpu.id : cpu.name);
	hwp_remedy(absence,
		   "use a libpfm4 that is newer than the CPU, or give the event by its code, as in "
		   "%s/event=0x3c/",
		   vendor->cores.count ? vendor->cores.items[vendor->cores.count - 1] : "cpu");
	return 0;
}

static bool is_for_model(const struct hwp_pfm_table *table)
{
	return table->is_core && !hwp_event_table_is_architectural(table->name);
}

/* A model's table repeats the architectural events, and a later one replaces a deprecated one. */
static bool is_superseded(const struct hwp_pfm *pfm, size_t index)
{
	const struct hwp_pfm_table *table = &pfm->tables.items[index];

	for (size_t i = 0; table->is_core && i < pfm->tables.count; i++) {
		const struct hwp_pfm_table *other = &pfm->tables.items[i];

		if (!is_for_model(other))
			continue;
		if (!is_for_model(table) ||
		    (i > index && hwp_event_table_core_kind(other->description) ==
					  hwp_event_table_core_kind(table->description)))
			return true;
	}
	return false;
}

/* Returns whether one of them is for this model of CPU. */
static bool keep_useful_tables(struct hwp_pfm *pfm)
{
	bool knows_model = false;

	for (size_t i = pfm->tables.count; i--;) {
		struct hwp_pfm_table *table = &pfm->tables.items[i];

		knows_model |= is_for_model(table);
		if (is_superseded(pfm, i) || hwp_event_table_lacks_scales(table->name))
			memmove(table, table + 1, (--pfm->tables.count - i) * sizeof(*table));
	}
	return knows_model;
}

int hwp_vendor_open(const struct hwpmu_context *ctx, struct hwp_vendor *out,
		    struct hwpmu_error *err)
{
	int rc = *hwp_context_root(ctx) && !hwp_pfm_is_forced() ? is_this_cpu(ctx, err) : 1;

	*out = (struct hwp_vendor){ .ctx = ctx };
	if (rc == 0)
		note_other_cpu(out);
	if (rc <= 0)
		return rc;
	rc = hwp_pfm_open(&out->pfm, &out->absence);
	if (rc < 0)
		return rc == -ENOENT ? 0 : hwp_error_copy(err, &out->absence);
	rc = hwp_pmu_all_cores(ctx, &out->cores, err);
	if (rc == 0 && !keep_useful_tables(&out->pfm))
		rc = note_unknown_cpu(out, err);
	return rc;
}

void hwp_vendor_close(struct hwp_vendor *vendor)
{
	hwp_pfm_close(&vendor->pfm);
	hwp_names_free(&vendor->cores);
}

/* One table's events on their way to a callback. */
struct delivery {
	const struct hwp_vendor *vendor;
	const struct hwp_pfm_table *table;
	hwp_vendor_event_fn fn;
	void *user;
	struct hwpmu_error *err;
	bool has_searched;
	char pmu_of_type[sizeof(((struct hwp_pmu *)NULL)->name)]; /* empty if there is none */
};

HWP_NOINLINE static int find_pmu_of_type(struct delivery *delivery, uint32_t type)
{
	struct hwp_names names;
	int rc = hwp_pmu_names(delivery->vendor->ctx, &names, delivery->err);

	for (size_t i = 0; rc == 0 && i < names.count && !*delivery->pmu_of_type; i++) {
		struct hwp_pmu pmu;

		rc = hwp_pmu_open(delivery->vendor->ctx, names.items[i], &pmu, delivery->err);
		if (rc == 0 && pmu.type == type)
			memcpy(delivery->pmu_of_type, pmu.name, sizeof(pmu.name));
	}
	hwp_names_free(&names);
	/* libpfm4 may have fewer tables than there are instances, and a sum must have them all. */
	if (!delivery->table->is_core)
		delivery->pmu_of_type[hwp_pmu_family_length(delivery->pmu_of_type)] = '\0';
	delivery->has_searched = true;
	return rc;
}

static int deliver(struct delivery *delivery, struct hwp_vendor_event *event)
{
	const struct hwp_pfm_table *table = delivery->table;
	const struct hwp_names *cores = &delivery->vendor->cores;
	enum hwp_core_kind kind = hwp_event_table_core_kind(table->description);
	int rc = 0;

	/* The open then fails, and its diagnosis says why. */
	if (table->is_core && !cores->count) {
		event->pmu = "";
		return delivery->fn(event, delivery->user);
	}
	/* Outside the cores, and on unlike cores that libpfm4 has no words for, its type tells. */
	if (!table->is_core || (cores->count > 1 && is_for_model(table) && kind == HWP_CORE_ANY)) {
		if (!delivery->has_searched)
			rc = find_pmu_of_type(delivery, event->code.type);
		event->pmu = delivery->pmu_of_type;
		return rc == 0 && *event->pmu ? delivery->fn(event, delivery->user) : rc;
	}
	for (size_t i = 0; rc == 0 && i < cores->count; i++) {
		event->pmu = cores->items[i];
		if (kind == HWP_CORE_ANY || kind == hwp_pmu_core_kind(event->pmu))
			rc = delivery->fn(event, delivery->user);
	}
	return rc;
}

int hwp_vendor_find(const struct hwp_vendor *vendor, const char *name, hwp_vendor_event_fn fn,
		    void *user, struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < vendor->pfm.tables.count; i++) {
		struct delivery delivery = { vendor, &vendor->pfm.tables.items[i], fn, user, err };
		struct hwp_vendor_event event = { .name = name, .description = "" };

		rc = hwp_pfm_encode(&vendor->pfm, delivery.table, name, &event.code);
		if (rc < 0)
			return hwp_fail_memory(err);
		if (rc)
			rc = deliver(&delivery, &event);
	}
	return rc;
}

static void describe(const struct hwp_pfm_event *event, struct hwp_text *out)
{
	const char *variant = event->variant_description;

	hwp_text_puts(out, event->description);
	if (!variant || !*variant)
		return;
	if (!out->failed && out->length)
		hwp_text_puts(out, out->data[out->length - 1] == '.' ? " " : ". ");
	hwp_text_puts(out, variant);
}

static int deliver_known(const struct hwp_pfm_event *known, void *user)
{
	struct delivery *delivery = user;
	struct hwp_vendor_event event = { .name = known->name };
	struct hwp_text description = { 0 };
	/* Some variants count only together with others. */
	int rc = hwp_pfm_encode_known(&delivery->vendor->pfm, delivery->table, known->name,
				      &event.code);

	if (rc <= 0)
		return rc;
	describe(known, &description);
	event.description = description.data ? description.data : "";
	rc = description.failed ? -ENOMEM : deliver(delivery, &event);
	hwp_text_free(&description);
	return rc;
}

int hwp_vendor_each(const struct hwp_vendor *vendor, hwp_vendor_event_fn fn, void *user,
		    struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < vendor->pfm.tables.count; i++) {
		struct delivery delivery = { vendor, &vendor->pfm.tables.items[i], fn, user, err };

		rc = hwp_pfm_each(&vendor->pfm, delivery.table, deliver_known, &delivery);
	}
	return rc == -ENOMEM ? hwp_fail_memory(err) : rc;
}

bool hwp_vendor_event_is_on(const struct hwp_vendor_event *event, const char *pmu)
{
	return strcmp(event->pmu, pmu) == 0 || (hwp_starts_with(pmu, event->pmu) &&
						hwp_pmu_family_length(pmu) == strlen(event->pmu));
}

void hwp_vendor_event_store(const struct hwp_vendor_event *event, struct hwp_attr *attr)
{
	attr->config = event->code.config;
	attr->config1 = event->code.config1;
	attr->config2 = event->code.config2;
}

struct offering {
	const char *pmu;
	struct hwp_suggest *suggest;
};

static int offer(const struct hwp_vendor_event *event, void *user)
{
	const struct offering *offering = user;

	if (!offering->pmu || hwp_vendor_event_is_on(event, offering->pmu))
		hwp_suggest_offer(offering->suggest, event->name);
	return 0;
}

bool hwp_vendor_explain(const struct hwp_vendor *vendor, const char *pmu,
			struct hwp_suggest *suggest, struct hwpmu_error *err)
{
	/* Only vendors' names have a dot, and a kernel's name that is near one would mislead. */
	bool has_dot = strchr(suggest->wanted, '.');
	bool may_be_vendors = has_dot || (!pmu && strchr(suggest->wanted, '_'));

	if (has_dot)
		suggest->count = 0;
	hwp_vendor_each(vendor, offer, &(struct offering){ pmu, suggest }, NULL);
	if (vendor->absence.code && may_be_vendors &&
	    (has_dot || !suggest->count || suggest->best[0].distance > SLIP)) {
		hwp_error_copy(err, &vendor->absence);
		hwp_error_prefix(err, "the kernel has no event '%s'", suggest->wanted);
		return true;
	}
	return hwp_suggest_remedy(suggest, err);
}
