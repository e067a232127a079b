/* From a series to values. Statuses are numbered from best to worst, so the larger of two wins. */
#include <math.h>

#include "cqm/series.h"

#define BYTES "bytes"
#define BYTES_PER_SECOND "bytes/s"

static struct hwpmu_value not_measured(const struct hwp_cqm_standing *standing, const char *unit)
{
	return (struct hwpmu_value){
		.value = NAN, .scope = standing->scope, .flags = standing->value_flags, .unit = unit
	};
}

static struct hwpmu_value measured(const struct hwp_cqm_standing *standing, uint64_t bytes,
				   uint32_t status)
{
	struct hwpmu_value value = not_measured(standing, BYTES);

	if (status) {
		value.value = (double)bytes;
		value.count = bytes;
		value.coverage = standing->coverage;
		value.status = HWP_MAX(status, standing->best);
	}
	return value;
}

static struct hwpmu_value of_count(const struct hwp_cqm_standing *standing,
				   const struct hwp_cqm_count *count)
{
	struct hwpmu_value value = measured(standing, count->bytes, count->status);

	value.age_ns = count->age_ns;
	if (count->status && count->coverage > 0)
		value.coverage = count->coverage;
	return value;
}

static void make_stale(struct hwpmu_value *value, uint64_t age_ns)
{
	if (value->status) {
		value->status = HWPMU_STATUS_STALE;
		value->age_ns = age_ns;
	}
}

static void doubt(struct hwpmu_value *value, uint32_t status, uint32_t flag)
{
	if (value->status) {
		value->status = HWP_MAX(value->status, status);
		value->flags |= flag;
	}
}

/* A line stays charged to the id that loaded it, and a hit loads nothing: no wait mends that. */
static struct hwpmu_value of_occupancy(const struct hwp_cqm_standing *standing,
				       const struct hwp_cqm_count *count)
{
	struct hwpmu_value value = of_count(standing, count);
	bool backend_had_no_id = count->status > HWPMU_STATUS_EXACT && count->coverage > 0 &&
				 (count->coverage < 1 || count->status == HWPMU_STATUS_ESTIMATED);

	if (standing->lacks_lines || standing->has_waited || backend_had_no_id)
		doubt(&value, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_LOWER_BOUND);
	if (standing->has_strays_lines)
		doubt(&value, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_WRONG_MEMBERS);
	return value;
}

static void view_occupancy(const struct hwp_cqm_domain_series *domain,
			   const struct hwp_cqm_standing *standing, struct hwpmu_cqm_usage *usage)
{
	struct hwpmu_value earlier = of_occupancy(standing, &domain->settled);

	make_stale(&earlier, standing->now - domain->settled_time);
	usage->occupancy = standing->waiting ? earlier : of_occupancy(standing, &domain->occupancy);
	if (standing->warming && usage->occupancy.status)
		usage->occupancy.status = HWP_MAX(usage->occupancy.status, HWPMU_STATUS_WARMING_UP);
	usage->settled_occupancy = usage->occupancy;
	if (usage->occupancy.status == HWPMU_STATUS_WARMING_UP)
		usage->settled_occupancy = earlier;
	usage->residue = of_count(standing, &domain->residue);
}

static uint64_t total_of(const struct hwp_cqm_traffic *traffic)
{
	return traffic->undated_bytes + traffic->tally.bytes;
}

static void doubt_traffic(struct hwpmu_value *value, const struct hwp_cqm_tally *tally)
{
	if (tally->with_absentees)
		doubt(value, HWPMU_STATUS_PARTIAL, HWPMU_VALUE_WRONG_MEMBERS);
	if (tally->with_strays)
		doubt(value, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_WRONG_MEMBERS);
	if (tally->crowded)
		doubt(value, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_CROWDED);
	if (tally->unwatched)
		doubt(value, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
}

/* Traffic while we were not looking is left out and not guessed, so the sum is partial. */
static struct hwpmu_value view_bytes(const struct hwp_cqm_traffic *traffic,
				     const struct hwp_cqm_standing *standing)
{
	bool whole = !traffic->tally.gaps && !standing->has_waited;
	struct hwpmu_value value;

	if (!traffic->seen || traffic->dropped)
		return not_measured(standing, BYTES);
	value = measured(standing, total_of(traffic),
			 whole ? HWPMU_STATUS_EXACT : HWPMU_STATUS_PARTIAL);
	if (standing->waiting)
		make_stale(&value, standing->now - traffic->last_time);
	return value;
}

static struct hwpmu_value view_delta(const struct hwp_cqm_tally *change,
				     const struct hwp_cqm_standing *standing)
{
	bool whole = !change->gaps && change->observed_ns >= standing->elapsed_ns;
	struct hwpmu_value value;

	if (!change->intervals)
		return not_measured(standing, BYTES);
	value = measured(standing, change->bytes,
			 whole ? HWPMU_STATUS_EXACT : HWPMU_STATUS_PARTIAL);
	value.coverage = 1;
	if (change->observed_ns < standing->elapsed_ns)
		value.coverage = (double)change->observed_ns / (double)standing->elapsed_ns;
	return value;
}

/* `rate` holds the reader's last one, which stands in, as stale, for want of a turn. */
static void view_rate(const struct hwp_cqm_traffic *traffic, const struct hwp_cqm_tally *change,
		      const struct hwp_cqm_standing *standing, double coverage,
		      struct hwpmu_value *rate)
{
	if (!change->observed_ns) {
		if (rate->status && !change->gaps)
			make_stale(rate, rate->age_ns + standing->elapsed_ns);
		else
			*rate = not_measured(standing, BYTES_PER_SECOND);
		return;
	}
	*rate = measured(standing, 0, coverage < 1 ? HWPMU_STATUS_ESTIMATED : HWPMU_STATUS_EXACT);
	rate->value = (double)change->bytes * 1e9 / (double)change->observed_ns;
	rate->unit = BYTES_PER_SECOND;
	rate->coverage = coverage;
	if (standing->waiting)
		make_stale(rate, standing->now - traffic->last_time);
}

/* Returns the notes that it adds. */
static uint32_t view_traffic(const struct hwp_cqm_traffic *traffic,
			     const struct hwp_cqm_tally *mark,
			     const struct hwp_cqm_standing *standing, struct hwpmu_value *bytes,
			     struct hwpmu_value *delta, struct hwpmu_value *rate)
{
	struct hwp_cqm_tally change = {
		.bytes = traffic->tally.bytes - mark->bytes,
		.observed_ns = traffic->tally.observed_ns - mark->observed_ns,
		.intervals = traffic->tally.intervals - mark->intervals,
		.gaps = traffic->tally.gaps - mark->gaps,
		.with_absentees = traffic->tally.with_absentees - mark->with_absentees,
		.with_strays = traffic->tally.with_strays - mark->with_strays,
		.crowded = traffic->tally.crowded - mark->crowded,
		.unwatched = traffic->tally.unwatched - mark->unwatched,
	};
	bool doubts_members = change.with_absentees || change.with_strays || change.unwatched;
	uint32_t notes = (doubts_members ? HWPMU_CQM_NOTE_MEMBERS : 0) |
			 (change.crowded ? HWPMU_CQM_NOTE_CROWDED : 0);

	*bytes = view_bytes(traffic, standing);
	*delta = view_delta(&change, standing);
	view_rate(traffic, &change, standing, delta->coverage, rate);
	doubt_traffic(bytes, &traffic->tally);
	doubt_traffic(delta, &change);
	doubt_traffic(rate, &change);
	if (!change.gaps)
		return notes;
	bytes->flags |= HWPMU_VALUE_GAP;
	delta->flags |= HWPMU_VALUE_GAP;
	rate->flags |= HWPMU_VALUE_GAP;
	return notes | HWPMU_CQM_NOTE_GAP;
}

void hwp_cqm_view_mark(struct hwp_cqm_view *view, const struct hwp_cqm_domain_series *domain)
{
	for (size_t kind = 0; kind < HWP_CQM_TRAFFICS; kind++)
		view->marks[kind] = domain->traffic[kind].tally;
}

static void view_domain(const struct hwp_cqm_domain_series *domain,
			const struct hwp_cqm_standing *standing, struct hwp_cqm_view *view)
{
	struct hwpmu_cqm_usage *usage = &view->usage;

	usage->notes = standing->notes | domain->notes;
	usage->members = standing->members;
	usage->missed = standing->missed;
	view_occupancy(domain, standing, usage);
	usage->notes |= view_traffic(&domain->traffic[0], &view->marks[0], standing,
				     &usage->total_bytes, &usage->total_delta, &usage->total_rate);
	usage->notes |= view_traffic(&domain->traffic[1], &view->marks[1], standing,
				     &usage->local_bytes, &usage->local_delta, &usage->local_rate);
	hwp_cqm_view_mark(view, domain);
}

static void add_value(struct hwpmu_value *sum, const struct hwpmu_value *part)
{
	uint32_t flags = sum->flags | part->flags;

	if (sum->status && part->status) {
		sum->value += part->value;
		sum->count += part->count;
		sum->coverage = HWP_MIN(sum->coverage, part->coverage);
		sum->age_ns = HWP_MAX(sum->age_ns, part->age_ns);
		sum->status = HWP_MAX(sum->status, part->status);
	} else if (sum->status || part->status) {
		if (part->status)
			*sum = *part;
		sum->status = HWP_MAX(sum->status, HWPMU_STATUS_PARTIAL);
	}
	sum->flags = flags;
}

static void add_usage(struct hwpmu_cqm_usage *sum, const struct hwpmu_cqm_usage *part)
{
	sum->notes |= part->notes;
	add_value(&sum->occupancy, &part->occupancy);
	add_value(&sum->settled_occupancy, &part->settled_occupancy);
	add_value(&sum->residue, &part->residue);
	add_value(&sum->total_bytes, &part->total_bytes);
	add_value(&sum->total_delta, &part->total_delta);
	add_value(&sum->total_rate, &part->total_rate);
	add_value(&sum->local_bytes, &part->local_bytes);
	add_value(&sum->local_delta, &part->local_delta);
	add_value(&sum->local_rate, &part->local_rate);
}

/* A domain that drops out keeps its share of the running total, which must never go back. */
static void restore_total(const struct hwp_cqm_series *series, size_t kind, struct hwpmu_value *sum)
{
	if (!sum->status)
		return;
	sum->count = 0;
	for (size_t i = 0; i < series->domains.count; i++)
		sum->count += total_of(&series->domains.items[i].traffic[kind]);
	sum->value = (double)sum->count;
}

void hwp_cqm_series_view(const struct hwp_cqm_series *series,
			 const struct hwp_cqm_standing *standing, struct hwp_cqm_view *views,
			 struct hwpmu_cqm_usage *sum)
{
	for (size_t i = 0; i < series->domains.count; i++) {
		view_domain(&series->domains.items[i], standing, &views[i]);
		if (i == 0)
			*sum = views[i].usage;
		else
			add_usage(sum, &views[i].usage);
	}
	sum->domain = HWPMU_CQM_ALL_DOMAINS;
	restore_total(series, 0, &sum->total_bytes);
	restore_total(series, 1, &sum->local_bytes);
}
