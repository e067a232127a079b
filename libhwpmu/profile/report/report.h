/* A tally with its names: all that tables and exports read. It never changes once it is built. */
#ifndef HWP_PROFILE_REPORT_REPORT_H
#define HWP_PROFILE_REPORT_REPORT_H

#include <stdatomic.h>

#include "profile/collect/tally.h"
#include "symbol/listing/binary.h"
#include "text/print.h"

/* The first strings of every report. */
enum {
	HWP_STRING_EMPTY,
	HWP_STRING_UNKNOWN,
	HWP_STRING_NOT_SAMPLED,
	HWP_STRING_CUT_STACK,
	HWP_STRING_BLOCKED,
	HWP_STRING_QUEUED,
};

#define HWP_CUT_STACK "[cut stack]"

/* How much is looked up for each site. */
enum hwp_detail {
	HWP_DETAIL_FUNCTIONS,
	HWP_DETAIL_LINES,
	HWP_DETAIL_ALL,
};

/* The region of samples outside all regions, and the ancestor of the others. */
#define HWP_REGION_NONE 0

enum hwp_code_kind {
	HWP_CODE_UNMAPPED,
	HWP_CODE_FILE,
	HWP_CODE_VDSO,
	HWP_CODE_KERNEL,
	HWP_CODE_GENERATED,
	HWP_CODE_INTERPRETED, /* a source file of a runtime's */
};

/* Here and below, text is an id in the report's strings. */
struct hwp_report_module {
	enum hwp_code_kind kind;
	uint32_t path;
	uint32_t name;
	uint32_t label; /* stands in for the names that it lacks */
	uint32_t build_id; /* in hexadecimal */
	bool is_readable;
	uint64_t text_address; /* of its first executable segment */
	struct hwp_binary_origin origin; /* with its texts in the report's `paths` */
};

struct hwp_report_frame {
	uint32_t function;
	uint32_t file;
	uint32_t line;
};

struct hwp_report_site {
	uint32_t module;
	uint32_t first_alike; /* the first site at this instruction, in any copy of its code */
	uint32_t first_frame; /* innermost; the last is the function that was not inlined */
	uint32_t frame_count;
	uint32_t linkage_name;
	uint32_t local_rank; /* among the local symbols of that name, from 1; 0 for a global */
	bool is_library; /* the system's code, or what a runtime says is not the user's */
	bool has_address; /* else `address` is an offset in a file that could not be read */
	uint64_t address;
	uint64_t function_address;
};

/* A region's id is above its parent's. */
struct hwp_report_region {
	uint32_t parent;
	uint32_t name;
	uint32_t path;
};

struct hwp_report {
	atomic_int references;
	struct hwp_tally tally;
	struct hwp_intern strings;
	struct hwp_pool paths;
	HWP_ARRAY(struct hwp_report_module) modules;
	HWP_ARRAY(struct hwp_report_frame) frames;
	HWP_ARRAY(struct hwp_report_site) sites;
	HWP_ARRAY(struct hwp_report_region) regions;
	HWP_ARRAY(uint32_t) object_names; /* by the tally's id */
	HWP_ARRAY(uint32_t) notes;
};

/* A report with a copy of the tally and no names yet; NULL when out of memory. */
struct hwp_report *hwp_report_new(const struct hwp_tally *tally);
struct hwp_report *hwp_report_hold(struct hwp_report *report);
void hwp_report_release(struct hwp_report *report);

/* Adds a string, and stores its id. False when out of memory. */
bool hwp_report_intern(struct hwp_report *report, const char *string, uint32_t *id);
bool hwp_report_add_note(struct hwp_report *report, const char *note);
void hwp_report_print_notes(const struct hwp_report *report, const char *prefix,
			    struct hwp_text *text);

static inline const char *hwp_report_string(const struct hwp_report *report, uint32_t id)
{
	return hwp_intern_key(&report->strings, id);
}

static inline const struct hwp_report_frame *hwp_report_frame(const struct hwp_report *report,
							      uint32_t site, uint32_t index)
{
	return &report->frames.items[report->sites.items[site].first_frame + index];
}

static inline const struct hwp_report_module *hwp_report_module_of(const struct hwp_report *report,
								   uint32_t site)
{
	return &report->modules.items[report->sites.items[site].module];
}

/* Tells apart functions of one name in a module. Generated code has only its name to go by. */
static inline uint64_t hwp_report_function_key(const struct hwp_report *report, uint32_t site)
{
	if (hwp_report_module_of(report, site)->kind == HWP_CODE_GENERATED)
		return 0;
	return report->sites.items[site].function_address;
}

/* Whether a binary, by its file's name, is one through which programs start and wait. */
bool hwp_is_system_library(const char *name);

/* The index of the site that a stack's own share goes to, among functions or among lines. */
size_t hwp_report_own_site(const struct hwp_report *report, const struct hwp_tally_stack *stack,
			   bool of_lines);

/* The index of the innermost site in the user's own scripts; the stack's depth if there is none. */
size_t hwp_report_user_site(const struct hwp_report *report, const struct hwp_tally_stack *stack);

/* The site as one of its frames sees it. */
struct hwpmu_code_place hwp_report_place(const struct hwp_report *report, uint32_t site,
					 uint32_t frame);

/* Variables of one name get their binary and address behind it. False when out of memory. */
bool hwp_report_name_objects(struct hwp_report *report);

/* These three also take HWP_NO_ID. */
const char *hwp_report_object(const struct hwp_report *report, uint32_t object);
const char *hwp_report_object_module(const struct hwp_report *report, uint32_t object);

static inline const char *hwp_report_data_name(const struct hwp_report *report, uint32_t id)
{
	return id == HWP_NO_ID ? "" : hwp_intern_key(&report->tally.data_names, id);
}

/* The part of a report that lies inside a region. */
struct hwp_view {
	const struct hwp_report *report;
	const char *region; /* or NULL for all */
	bool *includes; /* by region id */
	struct hwp_stack_sums sums; /* of its samples */
	uint64_t cut_events;
	/*
	 * What was not sampled, with the samples and latency that it would have had at the mean.
	 * Nothing in a region, since no one knows where it fell.
	 */
	struct hwp_stack_sums unsampled;
};

/* What shares are shares of. */
static inline uint64_t hwp_view_events(const struct hwp_view *view)
{
	return view->sums.events + view->unsampled.events;
}

static inline double hwp_share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

int hwp_view_open(struct hwp_view *view, const struct hwp_report *report, const char *region,
		  struct hwpmu_error *err);
void hwp_view_close(struct hwp_view *view);

/* The -ENODATA errors, which say why there is nothing. */
int hwp_view_fail_no_samples(const struct hwp_view *view, struct hwpmu_error *err);
int hwp_view_fail_no_branches(const struct hwp_view *view, struct hwpmu_error *err);
int hwp_view_fail_no_latency(const struct hwp_view *view, struct hwpmu_error *err);

/* One line, without its end, of the source, the samples and all that they lack. */
void hwp_view_print(const struct hwp_view *view, struct hwp_text *text, enum hwp_syntax syntax);

#endif
