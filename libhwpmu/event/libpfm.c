#include "event/libpfm.h"

#include <stdlib.h>

void hwp_pfm_close(struct hwp_pfm *pfm)
{
	hwp_free(pfm->calls);
	pfm->calls = NULL;
	HWP_ARRAY_FREE(&pfm->tables);
}

bool hwp_pfm_is_forced(void)
{
	return secure_getenv("LIBPFM_FORCE_PMU") != NULL;
}

#if HWP_HAVE_LIBPFM

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <perfmon/pfmlib_perf_event.h>

#include "core/cancel.h"
#include "core/parse.h"
#include "core/text.h"
#include "hardware/event_tables.h"
#include "os/sys.h"

#define EACH_CALL(ROW)               \
	ROW(pfm_initialize)          \
	ROW(pfm_get_pmu_info)        \
	ROW(pfm_get_event_next)      \
	ROW(pfm_get_event_info)      \
	ROW(pfm_get_event_attr_info) \
	ROW(pfm_get_os_event_encoding)
#define POINTER_TO(name) __typeof__(name) *(name);
#define NAME_OF(name) #name,

struct hwp_pfm_calls {
	EACH_CALL(POINTER_TO)
};

static int load(struct hwp_pfm_calls *calls, struct hwpmu_error *err)
{
	static const char *const names[] = { EACH_CALL(NAME_OF) };
	/* It stays, since the host may use it too, as PAPI does. */
	void *library = dlopen(HWP_LIBPFM_FILE, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	void *found[HWP_LENGTH(names)];
	size_t count = 0;
	const char *why;

	while (library && count < HWP_LENGTH(names) &&
	       (found[count] = dlsym(library, names[count])))
		count++;
	/* Also so that the host does not find our failure in its own dlerror(). */
	why = dlerror();
	if (count < HWP_LENGTH(names)) {
		hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
			      "vendors' event names need libpfm4, which can't be loaded: %s", why);
		hwp_remedy(err, "install the package libpfm4 (Debian's name)");
	} else {
		memcpy(calls, found, sizeof(*calls));
	}
	if (library)
		dlclose(library);
	return count < HWP_LENGTH(names) ? -ENOENT : 0;
}

/*
 * Only this call of libpfm4's writes to its globals. It is made at every open, as the host may have
 * called pfm_terminate(). The lock holds a process id, so a forked child does not wait for a thread
 * that it lacks.
 */
static int initialize(const struct hwp_pfm_calls *calls)
{
	static atomic_int initializing;
	int self = hwp_sys_getpid(), rc;

	while (atomic_exchange(&initializing, self) == self)
		hwp_sys_poll(NULL, 0, 1);
	rc = HWP_UNCANCELLED(calls->pfm_initialize());
	atomic_store(&initializing, 0);
	return rc;
}

static size_t length_without_number(const char *name)
{
	size_t length = strlen(name);

	while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
		length--;
	return length;
}

static bool has_instance_of(const struct hwp_pfm *pfm, const char *name)
{
	size_t length = length_without_number(name);

	for (size_t i = 0; i < pfm->tables.count; i++) {
		const char *other = pfm->tables.items[i].name;

		if (length_without_number(other) == length && strncmp(other, name, length) == 0)
			return true;
	}
	return false;
}

/* The library may be newer than its header, and so have tables past PFM_PMU_MAX. */
static int find_tables(struct hwp_pfm *pfm, struct hwpmu_error *err)
{
	for (int id = PFM_PMU_NONE + 1;; id++) {
		pfm_pmu_info_t info = { .size = sizeof(info) };
		int rc = pfm->calls->pfm_get_pmu_info((pfm_pmu_t)id, &info);
		struct hwp_pfm_table table = { info.name, info.desc, info.first_event,
					       info.type == PFM_PMU_TYPE_CORE };

		if (rc == PFM_ERR_NOTSUPP || (rc == PFM_SUCCESS && !info.is_present))
			continue;
		if (rc != PFM_SUCCESS)
			return 0;
		if (!table.is_core &&
		    (info.type != PFM_PMU_TYPE_UNCORE || has_instance_of(pfm, info.name)))
			continue;
		if (!HWP_PUSH(&pfm->tables, table))
			return hwp_fail_memory(err);
	}
}

int hwp_pfm_open(struct hwp_pfm *out, struct hwpmu_error *err)
{
	int rc;

	*out = (struct hwp_pfm){ .calls = hwp_malloc(sizeof(*out->calls)) };
	if (!out->calls)
		return hwp_fail_memory(err);
	rc = HWP_UNCANCELLED(load(out->calls, err));
	if (rc < 0)
		return rc;
	/* A failure means that it has no table for this machine. */
	return initialize(out->calls) == PFM_SUCCESS ? find_tables(out, err) : 0;
}

/* Returns 1, 0 for an entry that can't be read, or -ENOMEM. */
static int outcome(int pfm_code)
{
	return pfm_code == PFM_ERR_NOMEM ? -ENOMEM : pfm_code == PFM_SUCCESS;
}

static int read_event(const struct hwp_pfm *pfm, int index, pfm_event_info_t *out)
{
	*out = (pfm_event_info_t){ .size = sizeof(*out) };
	return outcome(pfm->calls->pfm_get_event_info(index, PFM_OS_NONE, out));
}

/* An event's variants come before its other attributes. Returns 0 after the last. */
static int read_variant(const struct hwp_pfm *pfm, const pfm_event_info_t *event, int index,
			pfm_event_attr_info_t *out)
{
	int rc;

	if (index >= event->nattrs)
		return 0;
	*out = (pfm_event_attr_info_t){ .size = sizeof(*out) };
	rc = outcome(pfm->calls->pfm_get_event_attr_info(event->idx, index, PFM_OS_NONE, out));
	return rc > 0 ? out->type == PFM_ATTR_UMASK : rc;
}

/* Some tables describe a whole event with the words for one of its variants. */
static bool borrows_description(const struct hwp_pfm *pfm, const pfm_event_info_t *event)
{
	size_t length = strcspn(event->desc, ".");
	pfm_event_attr_info_t variant;

	for (int i = 0; read_variant(pfm, event, i, &variant) > 0; i++)
		if (variant.desc && strcspn(variant.desc, ".") == length &&
		    strncmp(variant.desc, event->desc, length) == 0)
			return true;
	return false;
}

static int give(const pfm_event_info_t *event, const pfm_event_attr_info_t *variant,
		int (*fn)(const struct hwp_pfm_event *event, void *user), void *user)
{
	char name[HWP_VENDOR_NAME_SIZE];
	struct hwp_pfm_event given = { name, event->desc, variant ? variant->desc : NULL };

	snprintf(name, sizeof(name), "%s%s%s", event->name, variant ? "." : "",
		 variant ? variant->name : "");
	for (char *at = name; *at; at++)
		*at = hwp_lower(*at);
	return fn(&given, user);
}

int hwp_pfm_each(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
		 int (*fn)(const struct hwp_pfm_event *event, void *user), void *user)
{
	int rc = 0;

	for (int at = table->first_event; !rc && at >= 0; at = pfm->calls->pfm_get_event_next(at)) {
		pfm_event_attr_info_t variant;
		pfm_event_info_t event;
		int count = 0;

		rc = read_event(pfm, at, &event);
		if (rc <= 0)
			continue;
		if (!event.desc || borrows_description(pfm, &event))
			event.desc = "";
		while ((rc = read_variant(pfm, &event, count, &variant)) > 0) {
			count++;
			rc = give(&event, &variant, fn, user);
			if (rc)
				return rc;
		}
		if (!rc && !count)
			rc = give(&event, NULL, fn, user);
	}
	return rc;
}

int hwp_pfm_encode_known(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
			 const char *name, struct hwp_pfm_code *out)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };
	char text[HWP_VENDOR_NAME_SIZE * 2];
	int rc;

	snprintf(text, sizeof(text), "%s::%s", table->name, name);
	/* It reads the PMU's type from sysfs. */
	rc = HWP_UNCANCELLED(pfm->calls->pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3,
								   PFM_OS_PERF_EVENT, &request));
	/* The header has no other names for the last two. */
	*out = (struct hwp_pfm_code){ attr.type, attr.config, attr.bp_addr, attr.bp_len };
	hwp_event_table_correct(table->name, name, &out->config, &out->config1);
	return outcome(rc);
}

static int find_event(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
		      const char *name, pfm_event_info_t *out)
{
	for (int at = table->first_event; at >= 0; at = pfm->calls->pfm_get_event_next(at)) {
		int rc = read_event(pfm, at, out);

		if (rc < 0 || (rc && hwp_equal_nocase(out->name, name)))
			return rc;
	}
	return 0;
}

static int has_variant(const struct hwp_pfm *pfm, const pfm_event_info_t *event, const char *name)
{
	pfm_event_attr_info_t variant;
	int rc, index = 0;

	do
		rc = read_variant(pfm, event, index++, &variant);
	while (rc > 0 && !hwp_equal_nocase(variant.name, name));
	return rc;
}

/* Cuts `names` up. */
static int has_variants(const struct hwp_pfm *pfm, const pfm_event_info_t *event, char *names)
{
	int rc = 1;

	while (rc > 0 && names)
		rc = has_variant(pfm, event, strsep(&names, "."));
	return rc;
}

static void replace(char *text, char old, char by)
{
	for (; (text = strchr(text, old)); text++)
		*text = by;
}

int hwp_pfm_encode(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table, const char *name,
		   struct hwp_pfm_code *out)
{
	char text[HWP_VENDOR_NAME_SIZE], pieces[sizeof(text)], *variants = pieces;
	pfm_event_attr_info_t unused;
	pfm_event_info_t event;
	int rc;

	if (!hwp_copy_string(text, sizeof(text), name))
		return 0;
	replace(text, ':', '.');
	memcpy(pieces, text, sizeof(text));
	rc = find_event(pfm, table, strsep(&variants, "."), &event);
	if (rc <= 0)
		return rc;
	if (!variants) {
		rc = read_variant(pfm, &event, 0, &unused);
		rc = rc < 0 ? rc : !rc;
	} else if ((rc = has_variants(pfm, &event, variants)) == 0) {
		/* Intel's ocr.demand_data_rd.l3_miss is libpfm4's ocr.demand_data_rd_l3_miss. */
		variants = text + (variants - pieces);
		replace(variants, '.', '_');
		rc = has_variant(pfm, &event, variants);
	}
	return rc > 0 ? hwp_pfm_encode_known(pfm, table, text, out) : rc;
}

#else

int hwp_pfm_open(struct hwp_pfm *out, struct hwpmu_error *err)
{
	*out = (struct hwp_pfm){ 0 };
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_BUILT,
		      "vendors' event names need libpfm4, and hwpmu was built with "
		      "HWPMU_WITH_LIBPFM=OFF");
	hwp_remedy(err, "build it with -DHWPMU_WITH_LIBPFM=ON");
	return -ENOENT;
}

/* There is no table to call these with. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int hwp_pfm_each(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
		 int (*fn)(const struct hwp_pfm_event *event, void *user), void *user)
{
	return 0;
}

int hwp_pfm_encode(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table, const char *name,
		   struct hwp_pfm_code *out)
{
	return 0;
}

int hwp_pfm_encode_known(const struct hwp_pfm *pfm, const struct hwp_pfm_table *table,
			 const char *name, struct hwp_pfm_code *out)
{
	return 0;
}

#endif
