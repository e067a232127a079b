/* Collects samples from the library's streams, for the guest tests. */
#ifndef HWPMU_TESTS_SAMPLING_SUPPORT_H
#define HWPMU_TESTS_SAMPLING_SUPPORT_H

#include <hwpmu/hwpmu.h>

#include "guest.h"

#define GUEST_SAMPLES 60

/* Fails the test with the library's message if a call returned an error. */

/*
 * Works in guest_spin() until the stream has given GUEST_SAMPLES samples, and calls check on each.
 * Every one must be of this process and marked as simulated, and some must be in guest_spin().
 */
void guest_check_samples(struct hwpmu_stream *stream,
			 void (*check)(const struct hwpmu_sample *sample, void *user), void *user);

#endif
