/* What the op and fetch decoders share: a sample's registers, and the CPU that they came from. */
#ifndef HWP_IBS_PAYLOAD_H
#define HWP_IBS_PAYLOAD_H

#include <endian.h>
#include <string.h>

#include <hwpmu/ibs.h>

#include "core/error.h"

/* CPUID 0x8000001B EAX. */
enum {
	HWP_IBS_CAP_COUNT_READABLE = 1 << 3,
	HWP_IBS_CAP_COUNT_OPS = 1 << 4,
	HWP_IBS_CAP_BRANCH_TARGET = 1 << 5,
	HWP_IBS_CAP_LONG_COUNT = 1 << 6,
	HWP_IBS_CAP_RIP_INVALID = 1 << 7,
	HWP_IBS_CAP_FUSED = 1 << 8,
	HWP_IBS_CAP_FETCH_EXTENDED = 1 << 9,
	HWP_IBS_CAP_ZEN4 = 1 << 11,
	HWP_IBS_CAP_LOAD_LATENCY = 1 << 12,
	HWP_IBS_CAP_STREAMING = 1 << 16,
	HWP_IBS_CAP_PAGE_SIZE = 1 << 19,
};

enum {
	HWP_FAMILY_ZEN = 0x17, /* with Zen 2; it has no errata here */
	HWP_FAMILY_ZEN3 = 0x19, /* with Zen 4 */
	HWP_FAMILY_ZEN5 = 0x1a, /* with Zen 6 */
};

/* Within the family that it shares with Zen 3. */
HWP_INLINE bool hwp_is_zen4_model(uint32_t model)
{
	return (model >= 0x10 && model < 0x20) || model >= 0x60;
}

#define HWP_IBS_MAX_REGISTERS 9

struct hwp_ibs_payload {
	const uint8_t *registers; /* little-endian, and not aligned */
	uint32_t count;
	uint32_t caps;
	uint32_t family; /* 0 if unknown */
	uint32_t model;
	uint32_t cleared_data3; /* bits that the hardware set, and the kernel cleared */
};

HWP_INLINE uint64_t hwp_ibs_register(const struct hwp_ibs_payload *payload, size_t index)
{
	uint64_t value;

	memcpy(&value, payload->registers + index * sizeof(value), sizeof(value));
	return le64toh(value);
}

/* For a sample with at least the capability word. */
HWP_INLINE struct hwp_ibs_payload hwp_ibs_payload_of(const struct hwpmu_sample *sample)
{
	const struct hwpmu_origin *origin = sample->origin;
	struct hwp_ibs_payload payload = {
		.registers = sample->raw + sizeof(uint32_t),
		.count = (sample->raw_size - (uint32_t)sizeof(uint32_t)) / sizeof(uint64_t),
	};

	memcpy(&payload.caps, sample->raw, sizeof(payload.caps));
	payload.caps = le32toh(payload.caps);
	/* A simulated unit has none of the errata of the CPU that runs it. */
	if (HWP_UNLIKELY(origin->flags & HWPMU_ORIGIN_SIMULATED)) {
		payload.family = HWP_FAMILY_ZEN;
	} else if (HWP_LIKELY(origin->machine)) {
		payload.family = origin->machine->family;
		payload.model = origin->machine->model;
	}
	return payload;
}

/* Zen 3's first models, which have errata 1197, 1238, 1293 and 1347; or what might be one. */
HWP_INLINE bool hwp_ibs_may_be_early_zen3(const struct hwp_ibs_payload *payload)
{
	if (payload->family == HWP_FAMILY_ZEN3)
		return payload->model < 0x10;
	return !payload->family && !(payload->caps & HWP_IBS_CAP_ZEN4);
}

#define HWP_IBS_PMU_IS(origin, name) (memcmp((origin)->pmu, name, sizeof(name)) == 0)

bool hwp_ibs_is_op(const struct hwpmu_origin *origin);
bool hwp_ibs_is_fetch(const struct hwpmu_origin *origin);

/* Checks the caller's registers, and lays them out in `storage` as a sample would have them. */
int hwp_ibs_payload_from(const struct hwpmu_ibs_registers *given,
			 uint64_t storage[HWP_IBS_MAX_REGISTERS], struct hwp_ibs_payload *out,
			 struct hwpmu_error *err);

/* Refuses raw data with fewer than `needed` registers; `unit` is "op" or "fetch". */
int hwp_ibs_check_size(const char *unit, size_t bytes, unsigned needed, struct hwpmu_error *err);

#endif
