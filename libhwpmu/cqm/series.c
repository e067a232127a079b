#include "cqm/series.h"

/*
 * A counter that is taken from its group starts again from zero, and the kernel takes that for a
 * wrap: it adds 256 GiB at least. No cache moves so much so fast.
 */
#define LEAST_FALSE_WRAP (UINT64_C(1) << 37)
#define MOST_BYTES_PER_NS 2000

static bool continues(const struct hwp_cqm_traffic *traffic, uint64_t bytes, uint32_t flags,
		      uint64_t now)
{
	uint64_t gain = bytes - traffic->last_count;

	if ((flags & HWP_CQM_SAMPLE_RESTARTED) || bytes < traffic->last_count)
		return false;
	return !(flags & HWP_CQM_SAMPLE_CROWDED) || gain < LEAST_FALSE_WRAP ||
	       gain / MOST_BYTES_PER_NS <= now - traffic->last_time;
}

static void record_traffic(struct hwp_cqm_traffic *traffic, const struct hwp_cqm_count *count,
			   bool borrowed, uint32_t flags, uint64_t now)
{
	struct hwp_cqm_tally *tally = &traffic->tally;

	tally->with_absentees += !!(flags & HWP_CQM_SAMPLE_ABSENTEES);
	tally->with_strays += !!(flags & HWP_CQM_SAMPLE_STRAYS);
	tally->crowded += !!(flags & HWP_CQM_SAMPLE_CROWDED);
	tally->unwatched += !!(flags & HWP_CQM_SAMPLE_UNWATCHED);
	/* A sum that lacks a part can't be compared with the one before. */
	if (count->status != HWPMU_STATUS_EXACT) {
		tally->gaps += traffic->seen;
		traffic->dropped = true;
		traffic->running = false;
		return;
	}
	if (!traffic->seen) {
		/* The kernel counts from zero when a group is made. */
		traffic->undated_bytes = count->bytes;
		tally->gaps += traffic->dropped && !borrowed;
	} else if (!traffic->running) {
		tally->gaps += traffic->dropped;
	} else if (!continues(traffic, count->bytes, flags, now)) {
		tally->gaps++;
	} else if (count->undated) {
		traffic->undated_bytes += count->bytes - traffic->last_count;
	} else {
		tally->bytes += count->bytes - traffic->last_count;
		tally->observed_ns += now - traffic->last_time;
		tally->intervals++;
	}
	traffic->last_count = count->bytes;
	traffic->last_time = now;
	traffic->seen = traffic->running = true;
	traffic->dropped = false;
}

static void record_occupancy(struct hwp_cqm_domain_series *domain,
			     const struct hwp_cqm_count *count, uint32_t flags, uint64_t now)
{
	bool warming = (flags & HWP_CQM_SAMPLE_WARMING) || count->status == HWPMU_STATUS_WARMING_UP;

	domain->occupancy = *count;
	if (count->status && !warming) {
		domain->settled = *count;
		domain->settled_time = now - HWP_MIN(count->age_ns, now);
	}
}

void hwp_cqm_series_record(struct hwp_cqm_series *series, const struct hwp_cqm_count *counts,
			   uint32_t flags, uint64_t now)
{
	for (size_t i = 0; i < series->domains.count; i++, counts += HWP_CQM_EVENTS) {
		struct hwp_cqm_domain_series *domain = &series->domains.items[i];

		if ((flags & HWP_CQM_SAMPLE_FIRST) && !series->borrowed)
			domain->residue = counts[HWP_CQM_OCCUPANCY];
		record_occupancy(domain, &counts[HWP_CQM_OCCUPANCY], flags, now);
		domain->notes = counts[HWP_CQM_OCCUPANCY].notes;
		for (size_t kind = 0; kind < HWP_CQM_TRAFFICS; kind++) {
			const struct hwp_cqm_count *count = &counts[HWP_CQM_TOTAL + kind];

			record_traffic(&domain->traffic[kind], count, series->borrowed, flags, now);
			domain->notes |= count->notes;
		}
	}
}

void hwp_cqm_series_pause(struct hwp_cqm_series *series)
{
	for (size_t i = 0; i < series->domains.count; i++)
		for (size_t kind = 0; kind < HWP_CQM_TRAFFICS; kind++)
			series->domains.items[i].traffic[kind].running = false;
}
