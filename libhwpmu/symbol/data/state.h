/* What a resolver and its binaries keep in order to name data. Zeroed ones are empty. */
#ifndef HWP_SYMBOL_DATA_STATE_H
#define HWP_SYMBOL_DATA_STATE_H

#include "symbol/data/data.h"
#include "symbol/elf/functions.h"
#include "symbol/resolve/spaces.h"

struct hwp_variable {
	uint64_t address;
	const char *name;
	const struct hwp_type *type;
};

struct hwp_variables {
	struct hwp_functions symbols; /* whose pool also holds what was found out about each */
	const struct hwp_variable **described; /* for each symbol; NULL until it is first hit */
	bool loaded, lists_all;
};

/* Addresses and times that lie in one mapping, and in one segment of a binary or in none. */
struct hwp_data_window {
	struct hwp_extent extent;
	uint64_t generation;
	uint32_t pid;
	const char *label; /* NULL if nothing is known to be there */
	struct hwp_module *module;
	uint64_t bias; /* what the loader added to the module's addresses */
	uint64_t space, shift; /* a datum's position is its address plus `shift` */
	bool is_doubtful;
	uint64_t code_start, code_last; /* of the module, which is there while its code runs */
};

/* The mapping that a name depends on. */
enum hwp_witness {
	HWP_WITNESS_ITSELF,
	HWP_WITNESS_CODE, /* of a library */
	HWP_WITNESS_GUARD, /* below a thread's stack */
};

struct hwp_data_question {
	uint32_t pid;
	uint64_t time, address;
	enum hwp_witness kind;
	const struct hwp_region *witness; /* NULL if nothing is known to be there */
};

struct hwp_data {
	struct hwp_spaces spaces; /* apart from those of code, whose searches they would slow */
	struct hwp_pool labels;
	struct hwp_data_window *windows;
	uint32_t turn;
	struct hwp_sighting *sightings; /* what /proc last showed of some processes */
	uint64_t next_look;
};

/* These give a bare negative errno. */

/* find.c */

/* Takes a record of any kind; false when out of memory. */
bool hwp_data_record(struct hwp_data *data, const struct hwpmu_record *record);
void hwp_data_forget(struct hwp_data *data, uint64_t time);
void hwp_data_free(struct hwp_data *data);

/* window.c */

bool hwp_region_is_anonymous(const struct hwp_region *region);

/* Fills in all but the generation. */
int hwp_data_window_at(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       struct hwp_data_window *out);

/* doubt.c */

/* Doubts the window, or names one that had no name. It may add to the mappings of data. */
int hwp_data_check_window(struct hwpmu_symbols *symbols, const struct hwp_data_question *question,
			  struct hwp_data_window *window);
void hwp_sightings_free(struct hwp_sighting *sightings);

/* variables.c */

/* Takes one of the binary's own addresses. Leaves `*out` NULL if no symbol covers it. */
int hwp_variable_at(struct hwpmu_symbols *symbols, struct hwp_module *module, uint64_t address,
		    bool is_fault, const struct hwp_variable **out);
void hwp_variables_free(struct hwp_variables *variables);

#endif
