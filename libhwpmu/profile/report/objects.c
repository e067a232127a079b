/* Giving each data object a name that no other has. */
#include <inttypes.h>

#include "profile/report/report.h"

static bool name_object(struct hwp_report *report, const struct hwp_object_key *key,
			bool has_namesake)
{
	const struct hwp_intern *names = &report->tally.data_names;
	const char *name = hwp_intern_key(names, key->name);
	const char *module = hwp_intern_key(names, key->module);
	char *longer = NULL;
	uint32_t id;
	bool ok;

	if (has_namesake && *module)
		name = longer = hwp_format("%s (%s@0x%" PRIx64 ")", name, module, key->address);
	ok = name && hwp_report_intern(report, name, &id) && HWP_PUSH(&report->object_names, id);
	hwp_free(longer);
	return ok;
}

bool hwp_report_name_objects(struct hwp_report *report)
{
	const struct hwp_intern *objects = &report->tally.objects;
	uint32_t *bearers; /* by name */
	bool ok = true;

	if (!hwp_intern_count(objects))
		return true;
	bearers = hwp_calloc(hwp_intern_count(&report->tally.data_names), sizeof(*bearers));
	if (!bearers)
		return false;
	for (uint32_t id = 0; id < hwp_intern_count(objects); id++)
		bearers[((const struct hwp_object_key *)hwp_intern_key(objects, id))->name]++;
	for (uint32_t id = 0; ok && id < hwp_intern_count(objects); id++) {
		const struct hwp_object_key *key = hwp_intern_key(objects, id);

		ok = name_object(report, key, bearers[key->name] > 1);
	}
	hwp_free(bearers);
	return ok;
}

const char *hwp_report_object(const struct hwp_report *report, uint32_t object)
{
	if (object == HWP_NO_ID)
		return "[unattributed]";
	return hwp_report_string(report, report->object_names.items[object]);
}

const char *hwp_report_object_module(const struct hwp_report *report, uint32_t object)
{
	const struct hwp_object_key *key =
		object == HWP_NO_ID ? NULL : hwp_intern_key(&report->tally.objects, object);

	return hwp_report_data_name(report, key ? key->module : HWP_NO_ID);
}
