/* POWER's 24x7 counters, and what the library assumes of their domains. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sampling.h"

#define CLOCK_EVENT "*_32MHZ_CYC"
#define CLOCK_HZ 32e6
/* Counters are updated only now and then, so a true share of 1 can read as a little more. */
#define MOST_OF_A_CPU 1.25
#define PROBES_PAST_END 8

enum {
	HOME_CORE,
	HOME_CHIP,
	HOME_NODE,
	REMOTE_NODE,
	PLACES
};

struct events {
	const char *chip, *core, *clock;
};

/* The share of the time that a virtual CPU ran in each place. */
struct shares {
	double in[PLACES];
	double sum, largest;
};

static int choose_events(const struct hwpmu_24x7_event *event, void *state)
{
	struct events *events = state;

	if (event->domain == HWPMU_24X7_CHIP && !events->chip)
		events->chip = event->name;
	if (event->domain == HWPMU_24X7_CORE && !events->core)
		events->core = event->name;
	if (event->domain == HWPMU_24X7_CORE && !events->clock &&
	    fnmatch(CLOCK_EVENT, event->name, 0) == 0)
		events->clock = event->name;
	return 0;
}

/* Counts while this thread works for some seconds of CPU time. */
static int count(struct run *run, const struct hwpmu_24x7_opts *opts, double seconds,
		 struct hwpmu_reading **out)
{
	struct hwpmu_counters *counters;
	int rc = hwpmu_24x7_counters_open(run->ctx, opts, &counters, &run->err);

	if (rc >= 0)
		rc = hwpmu_counters_start(counters, &run->err);
	for (double until = cpu_seconds() + seconds; rc >= 0 && cpu_seconds() < until;)
		spin_a_little(NULL);
	if (rc >= 0)
		rc = hwpmu_counters_reading(counters, out, &run->err);
	hwpmu_counters_close(counters);
	return rc;
}

static bool answers(struct run *run, const char *event, unsigned long index)
{
	char text[24];
	HWPMU_OPTS(hwpmu_24x7_opts, opts, .events = event, .indexes = text);
	struct hwpmu_counters *counters;
	int rc;

	snprintf(text, sizeof(text), "%lu", index);
	rc = hwpmu_24x7_counters_open(run->ctx, &opts, &counters, NULL);
	hwpmu_counters_close(counters);
	return rc >= 0;
}

/* The library is sure of them all only if they are numbered from 0, without gaps. */
static void check_numbering(struct run *run, const char *kind, const char *event)
{
	HWPMU_OPTS(hwpmu_24x7_opts, opts, .events = event);
	unsigned long found = 0, last = 0, beyond = 0;
	struct hwpmu_reading *reading;
	const struct hwpmu_row *row;
	uint32_t status;

	if (!event) {
		report(run, kind, UNAVAILABLE, "the catalog has no event for a %s", kind);
		return;
	}
	if (count(run, &opts, 0, &reading) < 0) {
		report_error(run, kind);
		return;
	}
	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++) {
		if (*label(row, kind)) {
			last = strtoul(label(row, kind), NULL, 10);
			found++;
		}
	}
	status = hwpmu_reading_row(reading, 0)->value.status;
	hwpmu_reading_close(reading);
	for (unsigned long i = 1; i <= PROBES_PAST_END; i++)
		beyond += answers(run, event, last + i);
	report(run, kind, pass_if(found == last + 1 && !beyond && status != HWPMU_STATUS_PARTIAL),
	       "%lu answer, the last is number %lu (%s); of the next %d, %lu answer", found, last,
	       hwpmu_status_name(status), PROBES_PAST_END, beyond);
}

static struct shares shares_of(const struct hwpmu_reading *reading, const char *vcpu)
{
	struct shares shares = { 0 };
	const struct hwpmu_row *row;

	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++) {
		for (uint32_t place = 0; place < PLACES; place++) {
			const char *domain =
				hwpmu_24x7_domain_name(HWPMU_24X7_VCPU_HOME_CORE + place);

			if (strcmp(label(row, "vcpu"), vcpu) != 0 ||
			    strcmp(label(row, "domain"), domain) != 0)
				continue;
			shares.in[place] = row->rate.value / CLOCK_HZ;
			shares.sum += shares.in[place];
			if (shares.in[place] > shares.largest)
				shares.largest = shares.in[place];
		}
	}
	return shares;
}

static struct shares busiest_vcpu(const struct hwpmu_reading *reading)
{
	struct shares busiest = { 0 };
	const struct hwpmu_row *row;

	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++) {
		struct shares shares = shares_of(reading, label(row, "vcpu"));

		if (shares.sum > busiest.sum)
			busiest = shares;
	}
	return busiest;
}

/* If each domain held the one before it, none could count less, and they could add up past 1. */
static enum verdict judge_domains(const struct shares *shares)
{
	if (shares->sum > MOST_OF_A_CPU)
		return FAIL;
	if (shares->in[HOME_CHIP] < 0.9 * shares->in[HOME_CORE] ||
	    shares->in[HOME_NODE] < 0.9 * shares->in[HOME_CHIP])
		return PASS;
	return INCONCLUSIVE;
}

static void check_clock(struct run *run, const char *event)
{
	HWPMU_OPTS(hwpmu_24x7_opts, opts, .events = event, .partition = HWPMU_24X7_THIS_PARTITION);
	double seconds = run->simulated ? 0.3 : 5;
	struct hwpmu_reading *reading;
	struct hwpmu_value ticks;
	struct shares busiest;
	enum verdict verdict;

	if (!event) {
		report(run, "clock", UNAVAILABLE, "the catalog has no event " CLOCK_EVENT);
		return;
	}
	if (count(run, &opts, seconds, &reading) < 0) {
		report_error(run, "clock");
		return;
	}
	ticks = hwpmu_reading_row(reading, 0)->value;
	busiest = busiest_vcpu(reading);
	hwpmu_reading_close(reading);
	verdict =
		pass_if(ticks.value >= seconds * CLOCK_HZ / 2 && busiest.largest <= MOST_OF_A_CPU);
	if (ticks.status != HWPMU_STATUS_EXACT)
		verdict = INCONCLUSIVE;
	report(run, "clock", verdict,
	       "%.1f s of work: %.0f %s (%s), at most %.1f MHz in one domain", seconds, ticks.value,
	       event, hwpmu_status_name(ticks.status), busiest.largest * CLOCK_HZ / 1e6);
	report(run, "disjoint", verdict == PASS ? judge_domains(&busiest) : INCONCLUSIVE,
	       "the busiest virtual CPU's time: home core %.2f, chip %.2f, node %.2f, remote %.2f",
	       busiest.in[HOME_CORE], busiest.in[HOME_CHIP], busiest.in[HOME_NODE],
	       busiest.in[REMOTE_NODE]);
}

void check_24x7(struct run *run)
{
	const struct hwpmu_24x7_header *header;
	struct hwpmu_24x7_catalog *catalog;
	struct events events = { 0 };

	if (hwpmu_24x7_catalog_open(run->ctx, NULL, &catalog, &run->err) < 0) {
		report_error(run, "catalog");
		return;
	}
	header = hwpmu_24x7_catalog_header(catalog);
	run->simulated |= header->simulated;
	if (hwpmu_24x7_catalog_check(catalog, &run->err) < 0)
		report_error(run, "catalog");
	else
		report(run, "catalog", PASS,
		       "version %" PRIu64 " of %s is whole: %u usable events of %u, %u formulas",
		       header->version, header->timestamp, header->usable_count,
		       header->event_count, header->formula_count);
	/* Damage has been reported, and the events before it will do. */
	hwpmu_24x7_catalog_iter(catalog, 0, choose_events, &events, NULL);
	check_numbering(run, "chip", events.chip);
	check_numbering(run, "core", events.core);
	check_clock(run, events.clock);
	hwpmu_24x7_catalog_close(catalog);
}
