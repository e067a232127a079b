/**
 * @file
 * The counters of AMD's and Intel's IOMMUs.
 */
#ifndef HWPMU_IOMMU_H
#define HWPMU_IOMMU_H

#include <hwpmu/counter.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One IOMMU. Its events are listed by hwpmu_event_iter() with its name. */
struct hwpmu_iommu {
	uint32_t size; /**< The size of this struct; the caller's to set for hwpmu_iommu_find(). */
	uint32_t number; /**< The N of `amd_iommu_N` or `dmarN`; numbers can have gaps. */
	uint32_t cpu; /**< The CPU that its events are opened on. */
	uint32_t simulated; /**< 1 for a simulated unit. */
	char name[64]; /**< Its PMU, such as "amd_iommu_0". */
	char pci_address[24]; /**< From hwpmu_iommu_find(): the device, as "0000:41:00.0". */
	uint32_t device_id; /**< From hwpmu_iommu_find(): the id that the IOMMU knows it by. */
	uint32_t reserved; /**< Zero. */
};

/** Receives an IOMMU, which lasts until it returns; non-zero stops the walk. */
typedef int (*hwpmu_iommu_fn)(const struct hwpmu_iommu *iommu, void *user);

/** Options of hwpmu_iommu_counters_open(). Each text may be NULL. */
struct hwpmu_iommu_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< Zero. */
	/**
	 * Events and metrics, separated by commas; by default mem_trans_total (on Intel,
	 * iommu_requests), tlb_miss_rate and dte_miss_rate, as far as the IOMMUs have their events.
	 * The metrics are X_hits, X_misses, X_hit_rate and X_miss_rate, where X is
	 * tlb, dte (the device table), int_dte (the same for interrupts, on AMD) or pasid (on
	 * Intel).
	 */
	const char *events;
	const char *iommu; /**< One IOMMU, by name or number; by default all, or the device's. */
	const char *device; /**< Count only this PCI address, network interface or disk. */
	/**
	 * Count only what matches, as in "pasid=5,domid=0x20,domid_mask=0xfff0". The fields are
	 * devid, pasid and domid; one without its mask must match in every bit. Linux
	 * compares only 16 bits of a PASID, so a wider one is refused. Intel's take only devid and
	 * domid, without masks.
	 */
	const char *filter;
	const char *name; /**< Any text, which every row carries as the label "group". */
};

/**
 * Calls `fn` for each IOMMU that has counters, in order.
 * @return How many it gave; -ENODEV, with the cause, if there is none; or the error of reading.
 */
HWPMU_API int hwpmu_iommu_iter(struct hwpmu_context *ctx, hwpmu_iommu_fn fn, void *user,
			       struct hwpmu_error *err);

/**
 * Finds the IOMMU in front of a device.
 * @param ctx A context, or NULL.
 * @param device A PCI address, such as "0000:41:00.0" or "41:00.0", a network interface or a disk.
 * @param[out] out Filled in, up to the size that the caller set.
 * @param[out] err Optional.
 * @return 0, -ENOENT for no such device, or -ENODEV if no IOMMU with counters serves it.
 */
HWPMU_API int hwpmu_iommu_find(struct hwpmu_context *ctx, const char *device,
			       struct hwpmu_iommu *out, struct hwpmu_error *err);

/**
 * Opens stopped counters on one IOMMU or on all. Their values are those named, in order, and then
 * any other events that the metrics need. They count for the whole machine, never for a process.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The counters, to be closed with hwpmu_counters_close(); NULL on failure.
 * @param[out] err Optional.
 * @return 0; -ENODEV, with the cause, if there is no IOMMU; -ENOENT, -EINVAL or -ERANGE for an
 *	option that is wrong; or the kernel's refusal.
 */
HWPMU_API int hwpmu_iommu_counters_open(struct hwpmu_context *ctx,
					const struct hwpmu_iommu_opts *opts,
					struct hwpmu_counters **out, struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
