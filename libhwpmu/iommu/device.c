/* From a PCI address, a network interface or a disk to its IOMMU and device id. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "core/parse.h"
#include "iommu/iommu.h"

#define MAX_BUS 0xff
#define MAX_SLOT 0x1f
#define MAX_FUNCTION 7
/* Linux numbers the domains behind Intel's VMD from above the firmware's segments. */
#define MAX_SEGMENT 0xffff

/* Where devices have names. A disk with several paths is virtual, but its controllers are not. */
static const char *const classes[] = { "net", "block", "nvme" };

struct pci_address {
	uint64_t segment, bus, slot, function;
};

/* [SEGMENT:]BUS:SLOT.FUNCTION, ended by a slash or by the text's end. */
static bool parse_address(const char *text, struct pci_address *out)
{
	*out = (struct pci_address){ 0 };
	if (!hwp_scan_u64(&text, 16, &out->bus) || *text++ != ':' ||
	    !hwp_scan_u64(&text, 16, &out->slot))
		return false;
	if (*text == ':') {
		text++;
		out->segment = out->bus;
		out->bus = out->slot;
		if (!hwp_scan_u64(&text, 16, &out->slot))
			return false;
	}
	return *text++ == '.' && hwp_scan_u64(&text, 16, &out->function) &&
	       (!*text || *text == '/') && out->segment <= UINT32_MAX && out->bus <= MAX_BUS &&
	       out->slot <= MAX_SLOT && out->function <= MAX_FUNCTION;
}

static int refuse_name(const struct hwpmu_context *ctx, const char *name, struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };
	struct hwp_names names[HWP_LENGTH(classes)];
	struct hwp_path path;

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "'%s' is neither a PCI address nor a network interface or a disk", name);
	for (size_t kind = 0; kind < HWP_LENGTH(classes); kind++) {
		hwp_dir_list(hwp_path(&path, ctx, "/sys/class/%s", classes[kind]), &names[kind]);
		for (size_t i = 0; i < names[kind].count; i++)
			hwp_suggest_offer(&suggest, names[kind].items[i]);
	}
	if (!hwp_suggest_remedy(&suggest, err))
		hwp_remedy(err, "write an address as lspci -D does, such as 0000:41:00.0");
	for (size_t kind = 0; kind < HWP_LENGTH(classes); kind++)
		hwp_names_free(&names[kind]);
	return -ENOENT;
}

/* The nearest PCI device above it does its DMA; virtio and USB put others between. */
static int find_named(const struct hwpmu_context *ctx, const char *name, struct pci_address *out,
		      struct hwpmu_error *err)
{
	struct hwp_path path, target;
	const char *base = hwp_starts_with(name, "/dev/") ? name + strlen("/dev/") : name;
	bool is_name = *base && *base != '.' && !strchr(base, '/');
	size_t kind = 0;
	int rc = -ENOENT;

	while (is_name && rc == -ENOENT && kind < HWP_LENGTH(classes))
		rc = hwp_sys_readlink(
			hwp_path(&path, ctx, "/sys/class/%s/%s", classes[kind++], base),
			target.text, sizeof(target.text));
	if (rc == -ENOENT || rc == -EINVAL)
		return refuse_name(ctx, name, err);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read the link %s", path.text);
	for (char *slash; (slash = strrchr(target.text, '/')); *slash = '\0')
		if (parse_address(slash + 1, out))
			return 0;
	hwp_error_set(err, -ENODEV, HWPMU_REASON_UNSUPPORTED,
		      "the %s %s is virtual, or not on a PCI device",
		      kind == 1 ? "interface" : "disk", name);
	hwp_remedy(err, "name the physical %s below it",
		   kind == 1 ? "interface" : "disk, or the NVMe controller such as nvme0,");
	return -ENODEV;
}

/* Gives the digits of "ivhdN" or "dmarN", which are those of its PMU. */
static int find_unit(const struct hwp_iommus *iommus, const char *address, char *number,
		     size_t size, struct hwpmu_error *err)
{
	const struct hwp_iommu_vendor *vendor = iommus->vendor;
	const struct hwpmu_context *ctx = iommus->items->ctx;
	struct hwp_path path, target;
	struct stat status;
	const char *unit;
	int rc = hwp_sys_stat(hwp_path(&path, ctx, "/sys/bus/pci/devices/%s", address), &status);

	if (rc == -ENOENT)
		return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no PCI device %s",
				address);
	if (rc == 0)
		rc = hwp_sys_readlink(
			hwp_path(&path, ctx, "/sys/bus/pci/devices/%s/iommu", address), target.text,
			sizeof(target.text));
	if (rc == -ENOENT)
		return hwp_fail(err, -ENODEV, HWPMU_REASON_NO_HARDWARE,
				"no IOMMU serves the PCI device %s", address);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	unit = strrchr(target.text, '/');
	unit = unit ? unit + 1 : target.text;
	if (!hwp_starts_with(unit, vendor->device_prefix))
		return hwp_fail(err, -ENODEV, HWPMU_REASON_OTHER_VENDOR,
				"the PCI device %s is served by %s, which is not an %s IOMMU",
				address, unit, vendor->name);
	hwp_copy_string(number, size, unit + strlen(vendor->device_prefix));
	return 0;
}

int hwp_iommus_select_device(struct hwp_iommus *iommus, const char *device, struct hwpmu_iommu *out,
			     struct hwpmu_error *err)
{
	const struct hwpmu_context *ctx = iommus->items->ctx;
	char copy[128], text[sizeof(out->pci_address)], number[16];
	struct pci_address address;
	int rc = 0;

	hwp_copy_string(copy, sizeof(copy), device);
	device = hwp_trim(copy);
	if (!parse_address(device, &address))
		rc = find_named(ctx, device, &address, err);
	if (rc < 0)
		return rc;
	snprintf(text, sizeof(text), "%04" PRIx32 ":%02" PRIx8 ":%02" PRIx8 ".%" PRIx8,
		 (uint32_t)address.segment, (uint8_t)address.bus, (uint8_t)address.slot,
		 (uint8_t)address.function);
	rc = find_unit(iommus, text, number, sizeof(number), err);
	if (rc < 0)
		return rc;
	/* The module's simulated units serve no real device. */
	if (hwp_iommus_select(iommus, number, NULL) < 0 || iommus->items->simulated)
		return hwp_fail(err, -ENODEV, HWPMU_REASON_NO_HARDWARE,
				"the PCI device %s is served by IOMMU %s, which has no counters",
				text, number);
	hwp_iommu_describe(iommus->items, out);
	hwp_copy_string(out->pci_address, sizeof(out->pci_address), text);
	out->device_id = (uint32_t)(address.bus << 8 | address.slot << 3 | address.function);
	return 0;
}

/* Linux shows a link's speed for every PCI Express device, and for no other. */
static bool is_express(const struct hwpmu_context *ctx, const char *address)
{
	struct hwp_path path;

	return hwp_file_exists(
		hwp_path(&path, ctx, "/sys/bus/pci/devices/%s/current_link_speed", address));
}

static int refuse_behind_vmd(const char *address, const char *controller, struct hwpmu_error *err)
{
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "the IOMMU can't tell %s from the other devices behind the controller %s",
		      address, controller);
	hwp_remedy(err, "name the device %s, which counts them all", controller);
	return -EOPNOTSUPP;
}

static int refuse_behind_bridge(const char *address, const char *bridge, uint64_t bus,
				struct hwpmu_error *err)
{
	hwp_error_set(
		err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		"%s is behind the PCI bridge %s, which passes its transfers on under another id",
		address, bridge);
	hwp_remedy(err, "count all devices behind the bridge with the filter devid=%#" PRIx64,
		   bus << 8);
	return -EOPNOTSUPP;
}

int hwp_iommu_check_own_id(const struct hwpmu_context *ctx, const char *address,
			   struct hwpmu_error *err)
{
	struct hwp_path path, target;
	struct pci_address place;
	const char *parent = NULL;
	char *rest = target.text;
	int rc = hwp_sys_readlink(hwp_path(&path, ctx, "/sys/bus/pci/devices/%s", address),
				  target.text, sizeof(target.text));

	if (rc < 0)
		return rc == -EINVAL ? 0 : hwp_fail_system(err, rc, "can't read %s", path.text);
	/* From the root down, since the id that arrives is that of the last to change it. */
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (!parse_address(name, &place))
			continue;
		if (parent && place.segment > MAX_SEGMENT)
			return refuse_behind_vmd(address, parent, err);
		if (parent && is_express(ctx, parent) && !is_express(ctx, name))
			return refuse_behind_bridge(address, parent, place.bus, err);
		parent = name;
	}
	return 0;
}

void hwp_iommu_warn_if_bypassed(const struct hwpmu_context *ctx, const char *address)
{
	struct hwp_path path;
	char type[32];

	hwp_path(&path, ctx, "/sys/bus/pci/devices/%s/iommu_group/type", address);
	if (hwp_file_read_line(path.text, type, sizeof(type)) > 0 && strcmp(type, "identity") == 0)
		hwp_log(ctx, HWPMU_LOG_WARNING,
			"the kernel's drivers use %s without translation, as under iommu=pt, so "
			"only a "
			"guest or a user-space driver that owns it can cause misses",
			address);
}

int hwpmu_iommu_find(struct hwpmu_context *ctx, const char *device, struct hwpmu_iommu *out,
		     struct hwpmu_error *err)
{
	struct hwp_iommus iommus = { 0 };
	struct hwpmu_iommu found;
	int rc;

	if (!device)
		return hwp_fail_input(err, "the device is NULL");
	rc = hwp_iommus_list(ctx, &iommus, err);
	if (rc == 0)
		rc = hwp_iommus_select_device(&iommus, device, &found, err);
	HWP_ARRAY_FREE(&iommus);
	return rc < 0 ? rc : HWP_OUT_WRITE(out, &found, err);
}
