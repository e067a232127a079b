/*
 * What each process had mapped when. Records may come in any order. The distant past is forgotten,
 * and then looks unmapped.
 */
#ifndef HWP_SYMBOL_RESOLVE_SPACES_H
#define HWP_SYMBOL_RESOLVE_SPACES_H

#include <hwpmu/sample.h>

#include "core/array.h"
#include "core/map.h"
#include "symbol/elf/file_version.h"

#define HWP_KERNEL_PID UINT32_MAX

struct hwp_build_id {
	uint32_t size;
	uint8_t bytes[20];
};

/* How /proc last showed a region, in one of the processes that have it. */
struct hwp_region_sighting {
	uint64_t time;
	uint64_t start, end, inode;
	uint32_t pid;
};

struct hwp_region {
	uint64_t born;
	uint64_t start, last;
	uint64_t offset, inode;
	struct hwp_build_id build_id;
	char *path; /* among code, NULL for data, which only hides what was there */
	struct hwp_file_version version; /* of a file without a build id, as it was mapped */
	bool overwritten; /* its file had changed by the first look at it */
	bool unheard; /* it was found in place, so what lay there before is unknown */
	bool is_shared, is_inaccessible;
	/* The resolver sets these at the first address in it, and `offset` if it is a copy. */
	bool examined;
	struct hwp_module *module; /* of its binary; NULL if it has none */
	struct hwp_region_sighting sighting;
};

/* The addresses and times, ends included, for which a lookup has the same answer. */
struct hwp_extent {
	uint64_t start, last;
	uint64_t from, until;
};

/* A zeroed one is empty. */
struct hwp_spaces {
	struct hwp_map by_pid;
	HWP_ARRAY(struct hwp_space *) all;
	uint64_t exits;
	uint64_t generation; /* rises whenever an answer may have changed */
	bool is_of_data; /* it is given the mappings of data, in place of those of code */
};

/* Takes in a mapping, fork, exec or exit; false when out of memory. */
bool hwp_spaces_record(struct hwp_spaces *spaces, const struct hwpmu_record *record);
/* The same for a mapping, with the `version` and `overwritten` of `seen`. */
bool hwp_spaces_map(struct hwp_spaces *spaces, const struct hwpmu_record *record,
		    const struct hwp_region *seen);

/* Makes the addresses of a mapping look unmapped from its time on. */
bool hwp_spaces_hide(struct hwp_spaces *spaces, const struct hwpmu_record *record);

/* The code mapped there, or NULL. It holds until the next change. It only narrows `extent`. */
const struct hwp_region *hwp_spaces_find(struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
					 uint64_t address, struct hwp_extent *extent);

/* The reverse: where an offset of a module's is mapped, with the extent of that; or 0. */
uint64_t hwp_spaces_address_of(struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
			       bool (*holds)(const struct hwp_region *, const struct hwp_module *),
			       const struct hwp_module *module, uint64_t offset,
			       struct hwp_extent *extent);

/* Whether the code that was at an address at that time is known to have given way to other. */
bool hwp_spaces_replaced(struct hwp_spaces *spaces, uint32_t pid, uint64_t address, uint64_t time);

/* When the process last forked off or ran exec; UINT64_MAX if it is known to have ended. */
uint64_t hwp_spaces_running_since(const struct hwp_spaces *spaces, uint32_t pid);

/* Of the first and the last of some events; UINT64_MAX and 0 if there are none. */
struct hwp_times {
	uint64_t first, last;
	bool is_partial; /* older ones may have been forgotten */
};

/* Of the wanted mappings in the program that a process ran at that time, hidden or not. */
struct hwp_times hwp_spaces_births(const struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
				   bool (*is_wanted)(const struct hwp_region *, uint64_t),
				   uint64_t argument);

/* The same for the ends of a process's threads. Only spaces of data know these. */
struct hwp_times hwp_spaces_ends_of_threads(const struct hwp_spaces *spaces, uint32_t pid);

/* When its mappings were last compared with /proc; the caller sets it. NULL when out of memory. */
uint64_t *hwp_spaces_checked_at(struct hwp_spaces *spaces, uint32_t pid);

/* While threads of it ran unheard; zero if none did. The caller sets it. NULL likewise. */
struct hwp_times *hwp_spaces_new_threads(struct hwp_spaces *spaces, uint32_t pid);

/* Forgets the processes that had ended, and the code that was replaced, by that time. */
void hwp_spaces_forget(struct hwp_spaces *spaces, uint64_t time);
/* Calls `fn` with each region's module, which may be NULL. */
void hwp_spaces_each_module(const struct hwp_spaces *spaces, void (*fn)(struct hwp_module *));

void hwp_spaces_free(struct hwp_spaces *spaces);

#endif
