// SPDX-License-Identifier: MIT OR GPL-2.0
/* Fetches the catalog, and lists its events and their descriptions in sysfs. */
#include <linux/device.h>

#include "../../portable/hv24x7_table.h"
#include "hv24x7.h"

/* A catalog can be replaced between two pages. */
#define FETCH_ATTEMPTS 3
/* With its newline and a NUL, it fills the smallest page. */
#define MAX_TEXT_LENGTH 4094

enum folder_kind {
	EVENTS,
	DESCRIPTIONS,
	LONG_DESCRIPTIONS,
	FOLDER_COUNT,
};

struct event_file {
	struct device_attribute attr;
	const struct hwp_24x7_event_record *record;
	const struct hwp_24x7_string *text; /* NULL in events/ */
};

struct folder {
	struct attribute_group group;
	struct event_file *files;
};

struct hwpmu_24x7_listing {
	struct hwp_24x7_header header;
	void *catalog;
	void *table_memory;
	struct hwp_24x7_table table;
	struct folder folders[FOLDER_COUNT];
};

int hwpmu_24x7_read_header(struct hwpmu_24x7 *hv, struct hwp_24x7_header *header)
{
	void *page = hwpmu_zalloc(HWP_24X7_PAGE_SIZE);
	struct hwp_24x7_fault fault;
	int ret = 0;

	if (!page)
		return -ENOMEM;
	if (hv->ops->catalog_page(page, 0, 0)) {
		ret = -EIO;
	} else if (!hwp_24x7_parse_header(page, HWP_24X7_PAGE_SIZE, header, &fault)) {
		pr_notice_ratelimited("24x7 catalog: %s\n", hwp_24x7_damage_text(fault.damage));
		ret = -EBADMSG;
	}
	hwpmu_free(page);
	return ret;
}

static int fetch_pages(struct hwpmu_24x7 *hv, struct hwpmu_24x7_listing *listing)
{
	struct hwp_24x7_header *header = &listing->header;
	int ret = hwpmu_24x7_read_header(hv, header);
	size_t i;

	if (ret)
		return ret;
	hwpmu_free(listing->catalog);
	listing->catalog = hwpmu_calloc(header->pages, HWP_24X7_PAGE_SIZE);
	if (!listing->catalog)
		return -ENOMEM;

	for (i = 0; i < header->pages; i++) {
		if (hv->ops->catalog_page(listing->catalog + i * HWP_24X7_PAGE_SIZE,
					  header->version, i))
			return -EIO;
		cond_resched();
	}
	return 0;
}

static int build_table(struct hwpmu_24x7 *hv, struct hwpmu_24x7_listing *listing)
{
	struct hwp_24x7_cursor cursor;

	hwp_24x7_cursor_init(&cursor, listing->catalog,
			     (size_t)listing->header.pages * HWP_24X7_PAGE_SIZE, &listing->header,
			     HWP_24X7_EVENTS);
	listing->table_memory = hwpmu_zalloc(hwp_24x7_table_size(&cursor));
	if (!listing->table_memory)
		return -ENOMEM;

	hwp_24x7_table_build(&listing->table, listing->table_memory, &cursor,
			     hv->platform.version == 1 ? HWP_24X7_CORE : HWP_24X7_VCPU_REMOTE_NODE);
	if (cursor.fault.damage != HWP_24X7_INTACT)
		pr_notice("24x7 catalog: event %u at offset %#x: %s; listing those before it\n",
			  cursor.fault.record, cursor.fault.offset,
			  hwp_24x7_damage_text(cursor.fault.damage));
	return 0;
}

static ssize_t event_file_show(struct device *dev, struct device_attribute *attr, char *page)
{
	const struct event_file *file = container_of(attr, struct event_file, attr);
	u32 offset = file->record->offset;

	if (file->text)
		return sysfs_emit(page, "%.*s\n", min_t(int, file->text->room, MAX_TEXT_LENGTH),
				  file->text->text);

	switch (file->record->domain) {
	case HWP_24X7_CHIP:
		return sysfs_emit(page, "domain=1,offset=0x%x,chip=?,lpar=0x0\n", offset);
	case HWP_24X7_CORE:
		return sysfs_emit(page, "domain=?,offset=0x%x,core=?,lpar=0x0\n", offset);
	default:
		return sysfs_emit(page, "domain=?,offset=0x%x,vcpu=?,lpar=?\n", offset);
	}
}

static const struct hwp_24x7_string *text_for(const struct hwp_24x7_entry *entry,
					      enum folder_kind kind)
{
	if (kind == EVENTS)
		return NULL;
	return kind == DESCRIPTIONS ? &entry->record.description : &entry->record.long_description;
}

static int fill_folder(struct folder *folder, const struct hwp_24x7_table *table,
		       enum folder_kind kind)
{
	static const char *const names[] = { "events", "event_descs", "event_long_descs" };
	unsigned int i, count = 0;

	folder->group.name = names[kind];
	folder->group.attrs = hwpmu_calloc(table->usable + 1, sizeof(*folder->group.attrs));
	folder->files = hwpmu_calloc(table->usable + 1, sizeof(*folder->files));
	if (!folder->group.attrs || !folder->files)
		return -ENOMEM;

	for (i = 0; i < table->count; i++) {
		const struct hwp_24x7_entry *entry = &table->entries[i];
		const struct hwp_24x7_string *text = text_for(entry, kind);
		struct event_file *file = &folder->files[count];

		if (entry->skip != HWP_24X7_USABLE || (text && (!text->room || !text->text[0])))
			continue;
		sysfs_attr_init(&file->attr.attr);
		file->attr.attr.name = entry->name;
		file->attr.attr.mode = 0444;
		file->attr.show = event_file_show;
		file->record = &entry->record;
		file->text = text;
		folder->group.attrs[count++] = &file->attr.attr;
	}
	return 0;
}

void hwpmu_24x7_listing_free(struct hwpmu_24x7_listing *listing)
{
	int i;

	for (i = 0; i < FOLDER_COUNT; i++) {
		hwpmu_free(listing->folders[i].group.attrs);
		hwpmu_free(listing->folders[i].files);
	}
	hwpmu_free(listing->table_memory);
	hwpmu_free(listing->catalog);
	hwpmu_free(listing);
}

struct hwpmu_24x7_listing *hwpmu_24x7_listing_fetch(struct hwpmu_24x7 *hv)
{
	struct hwpmu_24x7_listing *listing = hwpmu_zalloc(sizeof(*listing));
	int i, ret = -EIO;

	if (!listing)
		return ERR_PTR(-ENOMEM);

	for (i = 0; i < FETCH_ATTEMPTS && ret == -EIO; i++)
		ret = fetch_pages(hv, listing);
	if (!ret)
		ret = build_table(hv, listing);
	for (i = 0; i < FOLDER_COUNT && !ret; i++)
		ret = fill_folder(&listing->folders[i], &listing->table, i);

	if (ret) {
		hwpmu_24x7_listing_free(listing);
		return ERR_PTR(ret);
	}
	return listing;
}

u64 hwpmu_24x7_listing_version(const struct hwpmu_24x7_listing *listing)
{
	return listing->header.version;
}

/* Removing a file waits for its readers, so the listing can go straight afterwards. */
static void remove_folders(struct hwpmu_24x7 *hv, struct hwpmu_24x7_listing *listing, int count)
{
	while (count--)
		sysfs_remove_group(&hv->pmu.pmu.dev->kobj, &listing->folders[count].group);
	hwpmu_24x7_listing_free(listing);
}

/* Takes over the listing, also on failure. */
int hwpmu_24x7_publish(struct hwpmu_24x7 *hv, struct hwpmu_24x7_listing *listing)
{
	int i, ret;

	for (i = 0; i < FOLDER_COUNT; i++) {
		ret = sysfs_create_group(&hv->pmu.pmu.dev->kobj, &listing->folders[i].group);
		if (ret) {
			remove_folders(hv, listing, i);
			return ret;
		}
	}
	hv->listing = listing;
	return 0;
}

void hwpmu_24x7_withdraw(struct hwpmu_24x7 *hv)
{
	if (hv->listing)
		remove_folders(hv, hv->listing, FOLDER_COUNT);
	hv->listing = NULL;
}
