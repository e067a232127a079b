// SPDX-License-Identifier: MIT OR GPL-2.0
/* format/, interface/ and cpumask, laid out as the stock driver has them. */
#include <linux/device.h>

#include "hv24x7.h"

#ifdef HWPMU_HAVE_CONST_BIN_ATTRIBUTE
#define BIN_CONST const
#else
#define BIN_CONST
#endif

static struct hwpmu_24x7 *driver_of(struct device *dev)
{
	return hwpmu_24x7_of(dev_get_drvdata(dev));
}

static struct attribute *format_files[] = {
	HWPMU_TEXT_ATTR(domain, "config:0-3"),
	HWPMU_TEXT_ATTR(core, "config:16-31"),
	HWPMU_TEXT_ATTR(chip, "config:16-31"),
	HWPMU_TEXT_ATTR(vcpu, "config:16-31"),
	HWPMU_TEXT_ATTR(offset, "config:32-63"),
	HWPMU_TEXT_ATTR(lpar, "config1:0-15"),
	NULL,
};

static const struct attribute_group format_group = { .name = "format", .attrs = format_files };

/* At most one page a call, each of the version that is current then. */
static ssize_t catalog_read(struct file *file, struct kobject *kobj,
			    BIN_CONST struct bin_attribute *attr, char *buffer, loff_t offset,
			    size_t count)
{
	struct hwpmu_24x7 *hv = driver_of(kobj_to_dev(kobj));
	struct hwp_24x7_header header;
	size_t start;
	void *page;
	int ret;

	ret = hwpmu_24x7_read_header(hv, &header);
	if (ret)
		return ret;
	if (offset >= (loff_t)header.pages * HWP_24X7_PAGE_SIZE)
		return 0;

	page = hwpmu_zalloc(HWP_24X7_PAGE_SIZE);
	if (!page)
		return -ENOMEM;
	start = (u32)offset % HWP_24X7_PAGE_SIZE;
	count = min_t(size_t, count, HWP_24X7_PAGE_SIZE - start);
	ret = hv->ops->catalog_page(page, header.version, (u32)offset / HWP_24X7_PAGE_SIZE);
	if (!ret)
		memcpy(buffer, page + start, count);
	hwpmu_free(page);
	return ret ? -EIO : (ssize_t)count;
}
static BIN_CONST BIN_ATTR_RO(catalog, 0);

static ssize_t catalog_len_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct hwp_24x7_header header;
	int ret = hwpmu_24x7_read_header(driver_of(dev), &header);

	return ret ? ret : sysfs_emit(page, "%u\n", header.pages * HWP_24X7_PAGE_SIZE);
}
static DEVICE_ATTR_RO(catalog_len);

/* Whoever sees a new version here finds its events already listed. */
static ssize_t catalog_version_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct hwpmu_24x7 *hv = driver_of(dev);
	struct hwp_24x7_header header;
	int ret = hwpmu_24x7_read_header(hv, &header);

	if (ret)
		return ret;
	hwpmu_24x7_refresh(hv);
	/* Signed, because the stock driver prints it so. */
	return sysfs_emit(page, "%lld\n", (long long)header.version);
}
static DEVICE_ATTR_RO(catalog_version);

static ssize_t sockets_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", driver_of(dev)->platform.sockets);
}
static DEVICE_ATTR_RO(sockets);

static ssize_t chipspersocket_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", driver_of(dev)->platform.chips_per_socket);
}
static DEVICE_ATTR_RO(chipspersocket);

static ssize_t coresperchip_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", driver_of(dev)->platform.cores_per_chip);
}
static DEVICE_ATTR_RO(coresperchip);

static struct attribute *interface_files[] = {
	&dev_attr_catalog_len.attr,
	&dev_attr_catalog_version.attr,
	&dev_attr_sockets.attr,
	&dev_attr_chipspersocket.attr,
	&dev_attr_coresperchip.attr,
	HWPMU_TEXT_ATTR(domains, "1: Physical Chip\n"
				 "2: Physical Core\n"
				 "3: VCPU Home Core\n"
				 "4: VCPU Home Chip\n"
				 "5: VCPU Home Node\n"
				 "6: VCPU Remote Node"),
	NULL,
};

static BIN_CONST struct bin_attribute *interface_binary_files[] = { &bin_attr_catalog, NULL };

static const struct attribute_group interface_group = {
	.name = "interface",
	.attrs = interface_files,
	.bin_attrs = interface_binary_files,
};

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(driver_of(dev)->cpu));
}
static DEVICE_ATTR_RO(cpumask);

static struct attribute *top_files[] = { &dev_attr_cpumask.attr, NULL };
static const struct attribute_group top_group = { .attrs = top_files };

const struct attribute_group *hwpmu_24x7_groups[] = {
	&format_group,
	&interface_group,
	&top_group,
	NULL,
};
