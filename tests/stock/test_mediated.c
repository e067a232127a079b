/*
 * Our events and a guest with a mediated PMU don't bar each other.
 * Machines: intel zen4
 * Kernels: newest
 */
#include "stock.h"

static struct hwpmu_error err;

STOCK_TEST_IF(a_guest_starts_beside_our_events_and_they_beside_it, 1, stock_kernel_since(7, 3))
{
	HWPMU_OPTS(hwpmu_counters_opts, usual, .events = "cycles,instructions");
	HWPMU_OPTS(hwpmu_counters_opts, with_guests, .events = "cycles:GH");
	HWPMU_OPTS(hwpmu_sampler_opts, precise, .event = "cycles:pp");
	struct hwpmu_counters *counters;
	struct hwpmu_stream *stream;

	/* The first round ends by creating the guest, and the second by ending it. */
	for (int has_guest = 0; has_guest < 2; has_guest++) {
		struct hwpmu_stream *branches, *accesses;
		struct hwpmu_counters *refused;

		ASSERT_OK(hwpmu_counters_open(NULL, &usual, &counters, &err));
		ASSERT_OK(hwpmu_open_sampler(NULL, &precise, &stream, &err));
		ASSERT_OK(hwpmu_open_lbr(NULL, NULL, &branches, &err));
		ASSERT_OK(hwpmu_open_memory(NULL, NULL, &accesses, &err));
		if (has_guest)
			ASSERT_FAILS(hwpmu_counters_open(NULL, &with_guests, &refused, &err),
				     HWPMU_REASON_BUSY, "mediated PMU");
		stock_model("mediated_guest=%d", !has_guest);
		hwpmu_stream_close(accesses);
		hwpmu_stream_close(branches);
		hwpmu_stream_close(stream);
		hwpmu_counters_close(counters);
	}
	ASSERT_OK(hwpmu_counters_open(NULL, &with_guests, &counters, &err));
	hwpmu_counters_close(counters);
}
