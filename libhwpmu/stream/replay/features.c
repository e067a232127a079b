#include "stream/replay/features.h"

#include "core/parse.h"
#include "os/cpu.h"
#include "stream/perf_data.h"
#include "stream/replay/swap.h"

#define MAX_CAPS_BYTES 4096
#define EVENT_TYPE_NAME_BYTES 64
#define MAX_ANNEX_BYTES (512 << 20)

int hwp_read_attr(struct hwp_description *description, struct hwp_record_cursor attr,
		  struct hwp_origin **out, struct hwpmu_error *err)
{
	struct hwp_attr native = { 0 };
	int rc;

	if (attr.left < HWP_ATTR_SIZE_FIRST)
		return hwp_fail_data(err, "an event's attribute has %zu bytes, and the least is %d",
				     attr.left, HWP_ATTR_SIZE_FIRST);
	memcpy(&native, attr.at, HWP_MIN(attr.left, sizeof(native)));
	if (attr.swapped)
		hwp_swap_attr(&native);
	rc = hwp_describe_origin(description, &native, out, err);
	if (rc == 0 && attr.swapped)
		(*out)->info.flags |= HWPMU_ORIGIN_OTHER_ENDIAN;
	return rc;
}

int hwp_read_ids(struct hwp_description *description, struct hwp_origin *origin,
		 struct hwp_record_cursor ids, struct hwpmu_error *err)
{
	int rc = 0;

	while (rc == 0 && ids.left >= sizeof(uint64_t))
		rc = hwp_describe_id(description, origin, hwp_take_u64(&ids), err);
	return rc;
}

int hwp_read_event_types(struct hwp_description *description, struct hwp_record_cursor types,
			 struct hwpmu_error *err)
{
	int rc = 0;

	for (int left = HWP_MAX_ORIGINS; rc == 0 && left && !types.overrun; left--) {
		uint64_t config = hwp_take_u64(&types);
		const char *name = (const char *)hwp_take_bytes(&types, EVENT_TYPE_NAME_BYTES);

		for (size_t i = 0; rc == 0 && name && *name && i < description->origins.count;
		     i++) {
			struct hwpmu_origin *origin = &description->origins.items[i]->info;

			if (origin->type == HWP_TYPE_TRACEPOINT && origin->config == config)
				rc = hwp_describe_text(description, name, EVENT_TYPE_NAME_BYTES,
						       &origin->name, err);
		}
	}
	return rc;
}

static int keep_string(struct hwp_description *description, struct hwp_record_cursor *body,
		       const char **out, struct hwpmu_error *err)
{
	const char *text = hwp_take_string(body);

	return hwp_describe_text(description, text, strlen(text), out, err);
}

/* x86 gives "GenuineIntel,6,85,4"; for the others only the architecture tells the vendor. */
static void identify_cpu(struct hwpmu_machine *machine)
{
	uint32_t *numbers[] = { &machine->family, &machine->model, &machine->stepping };
	const char *at = strchrnul(machine->cpu_id, ',');
	uint64_t number;

	machine->vendor = hwp_cpu_vendor_of(machine->cpu_id);
	for (size_t i = 0; machine->vendor && i < HWP_LENGTH(numbers) && *at++ == ','; i++) {
		if (!hwp_scan_u64(&at, 10, &number))
			break;
		*numbers[i] = (uint32_t)number;
	}
	if (hwp_starts_with(machine->arch, "aarch64") || hwp_starts_with(machine->arch, "arm"))
		machine->vendor = HWPMU_VENDOR_ARM;
	if (hwp_starts_with(machine->arch, "ppc") || hwp_starts_with(machine->arch, "powerpc"))
		machine->vendor = HWPMU_VENDOR_IBM;
}

static int read_event_names(struct hwp_description *description, struct hwp_record_cursor *body,
			    struct hwpmu_error *err)
{
	uint32_t count = hwp_take_u32(body);
	uint32_t attr_size = hwp_take_u32(body);
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < count && !body->overrun; i++) {
		struct hwp_origin *origin = NULL;
		struct hwp_record_cursor first_id;
		const char *name;
		uint32_t ids;

		hwp_take_bytes(body, attr_size);
		ids = hwp_take_u32(body);
		name = hwp_take_string(body);
		first_id = *body;
		hwp_take_bytes(body, (uint64_t)ids * sizeof(uint64_t));
		if (ids)
			origin = hwp_origin_by_id(description, hwp_take_u64(&first_id));
		if (!origin && i < description->origins.count)
			origin = description->origins.items[i];
		if (origin && *name)
			rc = hwp_describe_text(description, name, strlen(name), &origin->info.name,
					       err);
	}
	return rc;
}

static int read_pmu_types(struct hwp_description *description, struct hwp_record_cursor *body,
			  struct hwpmu_error *err)
{
	int rc = 0;

	for (uint32_t left = hwp_take_u32(body); rc == 0 && left && !body->overrun; left--) {
		uint32_t type = hwp_take_u32(body);

		rc = hwp_describe_pmu(description, hwp_take_string(body), type, NULL, err);
	}
	return rc;
}

/* One PMU's capabilities, which its name follows unless it is given. */
static int read_caps(struct hwp_description *description, struct hwp_record_cursor *body,
		     const char *pmu, struct hwpmu_error *err)
{
	struct hwp_text caps = { 0 };
	int rc;

	hwp_text_puts(&caps, "");
	for (uint32_t left = hwp_take_u32(body); left && !body->overrun; left--) {
		hwp_text_printf(&caps, "%s%s=", caps.length ? "," : "", hwp_take_string(body));
		hwp_text_puts(&caps, hwp_take_string(body));
	}
	if (!pmu)
		pmu = hwp_take_string(body);
	if (caps.failed)
		rc = hwp_fail_memory(err);
	else if (caps.length > MAX_CAPS_BYTES)
		rc = hwp_fail_limit(err, "the capabilities of %s pass the limit of %d bytes", pmu,
				    MAX_CAPS_BYTES);
	else
		rc = hwp_describe_pmu(description, pmu, UINT32_MAX, caps.data, err);
	hwp_text_free(&caps);
	return rc;
}

static int read_all_caps(struct hwp_description *description, struct hwp_record_cursor *body,
			 struct hwpmu_error *err)
{
	int rc = 0;

	for (uint32_t left = hwp_take_u32(body); rc == 0 && left && !body->overrun; left--)
		rc = read_caps(description, body, NULL, err);
	return rc;
}

static int read_build_ids(struct hwp_description *description, struct hwp_record_cursor *body,
			  struct hwpmu_error *err)
{
	struct hwp_build_id_record entry;
	int rc = 0;

	while (rc == 0 && body->left) {
		struct hwp_record_cursor header = *body;
		const uint8_t *bytes;
		uint16_t misc, size;
		size_t lacking;

		hwp_take_u32(&header);
		misc = hwp_take_u16(&header);
		size = hwp_take_u16(&header);
		body->overrun |= size < sizeof(entry);
		bytes = hwp_take_bytes(body, size);
		if (!bytes)
			break;
		memcpy(&entry, bytes, sizeof(entry));
		/* Before 2.6.35 there was no pid, so the path starts where the id's size now is. */
		lacking = entry.size == '/' || entry.size == '[' ? sizeof(entry.pid) : 0;
		rc = hwp_describe_build_id(
			description, (const char *)bytes + sizeof(entry) - lacking,
			size - sizeof(entry) + lacking,
			bytes + offsetof(struct hwp_build_id_record, id) - lacking,
			misc & HWP_MISC_BUILD_ID_SIZE ? entry.size : sizeof(entry.id), err);
	}
	return rc;
}

static const char *feature_name(uint64_t feature)
{
	static const char *const names[] = {
		[HWP_FEATURE_TRACING_DATA] = "tracepoint formats",
		[HWP_FEATURE_BUILD_ID] = "build ids",
		[HWP_FEATURE_OS_RELEASE] = "kernel release",
		[HWP_FEATURE_ARCH] = "architecture",
		[HWP_FEATURE_CPU_COUNT] = "CPU count",
		[HWP_FEATURE_CPU_NAME] = "CPU name",
		[HWP_FEATURE_CPU_ID] = "CPU id",
		[HWP_FEATURE_EVENT_NAMES] = "event names",
		[HWP_FEATURE_PMU_TYPES] = "PMU types",
		[HWP_FEATURE_CPU_PMU_CAPS] = "core PMU's capabilities",
		[HWP_FEATURE_PMU_CAPS] = "PMU capabilities",
	};

	return feature < HWP_LENGTH(names) ? names[feature] : NULL;
}

bool hwp_is_feature_wanted(uint64_t feature)
{
	return feature_name(feature) != NULL;
}

static int read_feature_body(struct hwp_description *description, uint64_t feature,
			     struct hwp_record_cursor *body, struct hwpmu_error *err)
{
	struct hwpmu_machine *machine = &description->machine;

	switch (feature) {
	case HWP_FEATURE_TRACING_DATA:
		description->tracing_data.length = 0;
		hwp_text_add(&description->tracing_data, body->at, body->left);
		return description->tracing_data.failed ? hwp_fail_memory(err) : 0;
	case HWP_FEATURE_BUILD_ID:
		return read_build_ids(description, body, err);
	case HWP_FEATURE_OS_RELEASE:
		return keep_string(description, body, &machine->kernel, err);
	case HWP_FEATURE_ARCH:
		return keep_string(description, body, &machine->arch, err);
	case HWP_FEATURE_CPU_COUNT:
		description->cpus_possible = hwp_take_u32(body);
		description->cpus_online = hwp_take_u32(body);
		return 0;
	case HWP_FEATURE_CPU_NAME:
		return keep_string(description, body, &machine->cpu_name, err);
	case HWP_FEATURE_CPU_ID:
		return keep_string(description, body, &machine->cpu_id, err);
	case HWP_FEATURE_EVENT_NAMES:
		return read_event_names(description, body, err);
	case HWP_FEATURE_PMU_TYPES:
		return read_pmu_types(description, body, err);
	case HWP_FEATURE_CPU_PMU_CAPS:
		return read_caps(description, body, "cpu", err);
	default:
		return read_all_caps(description, body, err);
	}
}

int hwp_read_feature(struct hwp_description *description, uint64_t feature,
		     struct hwp_record_cursor body, struct hwpmu_error *err)
{
	int rc;

	/* perf leaves a section empty when it had nothing to say. */
	if (!hwp_is_feature_wanted(feature) || !body.left)
		return 0;
	rc = read_feature_body(description, feature, &body, err);
	if (rc == 0 && body.overrun)
		return hwp_fail_data(err, "a size or count in its %s overruns the section",
				     feature_name(feature));
	identify_cpu(&description->machine);
	return rc;
}

static int read_attr_record(struct hwp_description *description, struct hwp_record_cursor *body,
			    struct hwpmu_error *err)
{
	struct hwp_record_cursor attr = *body, start = *body;
	struct hwp_origin *origin;
	uint32_t size;
	int rc;

	hwp_take_u32(&start);
	size = hwp_take_u32(&start);
	attr.left = size ? size : HWP_ATTR_SIZE_FIRST;
	if (!hwp_take_bytes(body, attr.left))
		return hwp_fail_data(err, "an attribute of %zu bytes overruns its record",
				     attr.left);
	rc = hwp_read_attr(description, attr, &origin, err);
	return rc < 0 ? rc : hwp_read_ids(description, origin, *body, err);
}

static int read_annex(struct hwp_text *annex, struct hwp_record_cursor *body,
		      struct hwpmu_error *err)
{
	uint64_t size = hwp_take_u64(body);
	const uint8_t *bytes = hwp_take_bytes(body, size);

	if (!bytes)
		return hwp_fail_data(err, "a piece of its names overruns its record");
	if (annex->length + size > MAX_ANNEX_BYTES)
		return hwp_fail_limit(err,
				      "the names that it brings along pass the limit of %d MiB",
				      MAX_ANNEX_BYTES >> 20);
	hwp_text_add(annex, bytes, (size_t)size);
	return annex->failed ? hwp_fail_memory(err) : 0;
}

static int read_event_update(struct hwp_description *description, struct hwp_record_cursor *body,
			     struct hwpmu_error *err)
{
	uint64_t kind = hwp_take_u64(body);
	struct hwp_origin *origin = hwp_origin_by_id(description, hwp_take_u64(body));

	if (kind == HWP_EVENT_UPDATE_ANNEX)
		return read_annex(&description->annex, body, err);
	if (body->overrun || kind != HWP_EVENT_UPDATE_NAME || !origin)
		return 0;
	return hwp_describe_text(description, (const char *)body->at, body->left,
				 &origin->info.name, err);
}

int hwp_read_tool_record(struct hwp_description *description, uint32_t type,
			 struct hwp_record_cursor record, struct hwpmu_error *err)
{
	struct hwp_record_cursor body = record;
	uint64_t feature;

	hwp_take_bytes(&body, sizeof(struct hwp_header));
	switch (type) {
	case HWP_TOOL_ATTR:
		return read_attr_record(description, &body, err);
	case HWP_TOOL_BUILD_ID:
		return hwp_read_feature(description, HWP_FEATURE_BUILD_ID, record, err);
	case HWP_TOOL_EVENT_UPDATE:
		return read_event_update(description, &body, err);
	case HWP_TOOL_FEATURE:
		feature = hwp_take_u64(&body);
		return hwp_read_feature(description, feature, body, err);
	default:
		return 0;
	}
}
