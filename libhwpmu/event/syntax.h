/* What the files of the event parser share. */
#ifndef HWP_EVENT_SYNTAX_H
#define HWP_EVENT_SYNTAX_H

#include "event/pmu.h"

void hwp_field_store(const struct hwp_field *field, uint64_t value, struct hwp_attr *attr);

/* Sets the type and config of a hardware, cache or software name, or of rNNN. */
bool hwp_generic_find(const char *name, struct hwp_attr *attr);
/* Gives each generic name in its usual spelling, until `fn` returns non-zero; returns that. */
int hwp_generic_each(int (*fn)(const char *name, void *user), void *user);
/* What a generic event counts. */
const char *hwp_generic_description(const struct hwp_attr *attr);
/* Sets the unit of the kernel's clocks. */
void hwp_generic_unit(struct hwp_event *event);

/* Reads the scale, the unit and the kind of an alias. */
int hwp_alias_details(const struct hwp_pmu *pmu, const char *alias, struct hwp_event *event,
		      struct hwpmu_error *err);

/* Applies the terms that need no PMU: name, period, freq and the config words. */
int hwp_terms_apply_common(const char *text, struct hwp_event *event, struct hwpmu_error *err);

/* Applies fields and common terms to an event that is named already. */
int hwp_terms_apply_after_event(const struct hwp_pmu *pmu, const char *text,
				struct hwp_event *event, struct hwpmu_error *err);

bool hwp_modifiers_valid(const char *letters);
/* A group's letters add to those of its members. */
int hwp_modifiers_apply(const char *letters, struct hwp_event *event, struct hwpmu_error *err);

/* What follows "mem:", or NULL if the text is no breakpoint. */
const char *hwp_breakpoint_text(const char *text);

/* These two fill in the encoding from a text without terms or modifiers. */
int hwp_breakpoint_encode(const char *text, struct hwp_event *event, struct hwpmu_error *err);
int hwp_tracepoint_encode(const struct hwpmu_context *ctx, const char *text,
			  struct hwp_event *event, struct hwpmu_error *err);

/* Appends SYSTEM:NAME of each tracepoint that matches a pattern such as "sched:*", perhaps none. */
int hwp_tracepoints_match(const struct hwpmu_context *ctx, const char *pattern,
			  struct hwp_names *out, struct hwpmu_error *err);

/* Appends an event for each PMU that `head` stands for. `terms` is NULL without slashes. */
int hwp_event_resolve(const struct hwpmu_context *ctx, const char *head, const char *terms,
		      struct hwp_events *out, struct hwpmu_error *err);

/* Makes these events a group, or one on each PMU if they have instances. */
void hwp_events_link_group(struct hwp_event *events, size_t count);

/* Regroups the events from `first` on. A leader that the list lacks becomes a new item. */
int hwp_events_add_leaders(const struct hwpmu_context *ctx, struct hwp_events *list, size_t first,
			   unsigned next_item, struct hwpmu_error *err);

/* As strcspn(), whose vector code and tables would cost the first open two page faults. */
static inline size_t hwp_length_before(const char *text, const char *stops)
{
	for (size_t length = 0;; length++) {
		const char *stop = stops;

		while (*stop && *stop != text[length])
			stop++;
		if (*stop == text[length])
			return length;
	}
}

/* Steps to the first of `stops` outside single quotes, or to the end. */
char *hwp_find_unquoted(char *text, const char *stops);

#endif
