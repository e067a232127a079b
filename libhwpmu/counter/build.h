/*
 * Putting counters together: begin, add totals, parts and events, then finish. Calls that add
 * something return its index. After any failure, close the handle with hwpmu_counters_close().
 */
#ifndef HWP_COUNTER_BUILD_H
#define HWP_COUNTER_BUILD_H

#include <hwpmu/counter.h>

#include "event/event.h"
#include "metric/formula.h"
#include "os/perf.h"

#define HWP_MAX_PART_LABELS 3
#define HWP_MAX_SHARED_LABELS 6

/* One event in one place. Its PMU's name selects the workarounds for that driver. */
struct hwp_count {
	const struct hwp_event *event;
	struct hwp_place place;
	int total; /* which it adds to */
	int part; /* a total has at most one event in a part */
	bool joins_group; /* of the event added last, which has the same place */
	bool inherit; /* follow new threads */
	bool inherit_processes;
	bool on_exec;
};

/* A value worked out from totals, for the whole and for each part that has every input. */
struct hwp_metric {
	const char *name;
	const char *unit;
	enum hwpmu_scope scope;
	const struct hwp_formula *formula; /* its inputs are counts in their units; it is copied */
	const int *inputs; /* for each of those, the total of an event, which may be added later */
	unsigned core_kind; /* if not 0, only the events with this hwp_event_core_kind() count */
	bool is_count; /* it grows like its inputs, and is no level or ratio */
	bool adds_up; /* the whole is the sum of the parts, not the formula of the totals */
	bool is_estimate; /* even if its inputs are exact */
};

/* What a unit keeps with its counters. Each field is optional. */
struct hwp_counter_source {
	void *state;
	/* Runs after each read of the kernel, a failed one too; its error is the one reported. */
	int (*check)(void *state, struct hwpmu_error *err);
	void (*release)(void *state);
};

int hwp_counters_begin(struct hwpmu_context *ctx, struct hwpmu_counters **out,
		       struct hwpmu_error *err);

/* From now on the counters own the state. */
void hwp_counters_set_source(struct hwpmu_counters *counters,
			     const struct hwp_counter_source *source);

/* A label for every row, or none for a NULL value. Names are static; values are copied. */
int hwp_counters_add_label(struct hwpmu_counters *counters, const char *name, const char *value,
			   struct hwpmu_error *err);

/* Takes the name, the unit and the scale from `event`. Totals and metrics share one numbering. */
int hwp_counters_add_total(struct hwpmu_counters *counters, const struct hwp_event *event,
			   enum hwpmu_scope scope, struct hwpmu_error *err);
int hwp_counters_add_metric(struct hwpmu_counters *counters, const struct hwp_metric *metric,
			    struct hwpmu_error *err);
/* Gives the metric that was added last its formula for one more kind of core. */
int hwp_counters_add_variant(struct hwpmu_counters *counters, const struct hwp_metric *metric,
			     struct hwpmu_error *err);

/* Names are static; values are cut at 63 bytes. A part without labels gets no rows. */
int hwp_counters_add_part(struct hwpmu_counters *counters, const struct hwpmu_label *labels,
			  size_t label_count, enum hwpmu_scope scope, struct hwpmu_error *err);

/* Opens the event; a refusal comes back diagnosed. */
int hwp_counters_add_event(struct hwpmu_counters *counters, const struct hwp_count *count,
			   struct hwpmu_error *err);

/* If `rc`, the result of building, is no failure, moves them to `*out`; else closes them. */
int hwp_counters_finish(struct hwpmu_counters *counters, int rc, struct hwpmu_counters **out,
			struct hwpmu_error *err);

#endif
