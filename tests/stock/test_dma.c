/*
 * doc/guide-outside-the-cores.md: `hwpmu iommu` on Linux's own driver for AMD's IOMMU.
 * Machines: zen4
 * Kernels: newest
 * Programs: hwpmu
 */
#include <unistd.h>

#include "stock.h"

/* The emulator's disk controller, which the model puts behind IOMMU 1. */
#define DISK "0000:00:01.1"
#define DISK_ID 0x09
#define SECONDS 10

/* The PMU's event codes. */
enum {
	TRANSLATION = 5,
	SMALL_HIT,
	SMALL_MISS,
	LARGE_HIT,
	LARGE_MISS,
	DEVICE_HIT,
};

static void happen(int iommu, int device, int source, int each_second)
{
	stock_model("dma_iommu=%d dma_device=%d dma_source=%d dma=%d", iommu, device, source,
		    each_second * SECONDS);
}

static void translate(int iommu, int device, int hit_source, int hits, int misses)
{
	happen(iommu, device, TRANSLATION, hits + misses);
	happen(iommu, device, DEVICE_HIT, hits + misses);
	happen(iommu, device, hit_source, hits);
	happen(iommu, device, hit_source + 1, misses);
}

/* Beside the disk, another device on its IOMMU never misses, and IOMMU 0 is idle. */
static const char *output_during_traffic(const char *devices, bool has_huge_pages)
{
	FILE *command;
	char text[1024] = "";

	stock_model("dma_steady=0 tick_us=100000");
	/* NOLINTNEXTLINE(cert-env33-c) */
	command = popen(test_format("exec hwpmu iommu %s -d %d 2>&1", devices, SECONDS), "r");
	ck_assert_ptr_nonnull(command);
	sleep(SECONDS - 2);
	if (has_huge_pages)
		translate(1, DISK_ID, LARGE_HIT, 1996000, 4000);
	else
		translate(1, DISK_ID, SMALL_HIT, 1250000, 750000);
	translate(1, DISK_ID + 2, SMALL_HIT, 1000000, 0);
	ck_assert_uint_gt(fread(text, 1, sizeof(text) - 1, command), 0);
	ck_assert_msg(pclose(command) == 0, "%s", text);
	puts(text);
	return test_format("%s", text);
}

/* The interval is not exactly SECONDS. */
static void expect_line(const char *output, const char *label, double translations,
			const char *rest)
{
	const char *at = strstr(output, label);
	double rate = 0;
	char cells[3][16];

	ck_assert_msg(at, "%s", output);
	for (at += strlen(label); *at && *at != '/'; at++)
		if (*at >= '0' && *at <= '9')
			rate = rate * 10 + (*at - '0');
	ck_assert_double_eq_tol(rate, translations, translations / 100 + 0.5);
	ck_assert_int_eq(sscanf(at, "/s %15s %15s %15s", cells[0], cells[1], cells[2]), 3);
	ck_assert_str_eq(test_format("%s %s %s", cells[0], cells[1], cells[2]), rest);
}

STOCK_TEST(each_iommu_has_a_line)
{
	const char *output = output_during_traffic("", false);

	expect_line(output, "\namd_iommu_0 ", 0, "- - exact");
	expect_line(output, "\namd_iommu_1 ", 3e6, "25.0% 0.0% exact");
	expect_line(output, "\ntotal ", 3e6, "25.0% 0.0% exact");
}

STOCK_TEST_EACH(a_device_has_its_own_miss_rate, 2)
{
	expect_line(output_during_traffic(DISK, _i), DISK "  amd_iommu_1 ", 2e6,
		    _i ? "0.2% 0.0% exact" : "37.5% 0.0% exact");
}
