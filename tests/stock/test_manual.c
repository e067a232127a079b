/*
 * The manual's examples that need a unit run to their end, as they are written.
 * Machines: zen4 alderlake
 * Kernels: newest
 * Programs: hwpmu filter
 * Libraries: libpfm.so.4
 * Examples: guide-branches ibs lbr memory cqm iommu
 */
#include <sys/mount.h>

#include "stock.h"

#define RESCTRL "/sys/fs/resctrl"
#define SERVICE "/sys/fs/cgroup/system.slice/db.service"

/* Gives the start of what it printed, and logs that. */
static const char *run_program(const char *name)
{
	const char *output = stock_shell("%s >printed && head -n 6 printed", name);

	printf("%s:\n%s\n", name, output);
	fflush(stdout);
	return output;
}

STOCK_TEST_IF(branch_records, 1, stock_is("intel"))
{
	stock_model("mispredict_every=2");
	stock_assert_matches(run_program("lbr-1"), "^mispredicted at [0-9a-f]+$");
	stock_assert_matches(run_program("guide-branches-1"),
			     "^ *[0-9.]+% +[0-9,]+ +[1-9][0-9,]* +[0-9.]+% ");
	stock_assert_matches(stock_read("app.preagg"), "^B ");
}

STOCK_TEST_IF(ibs_and_memory, 1, stock_is("amd"))
{
	stock_model("data=0x7f0000002000 level=4 latency=100 fetch_level=3 fetch_latency=45");
	stock_assert_matches(run_program("ibs-1"), " waited 100 cycles$");
	stock_assert_matches(run_program("memory-1"), "^7f00000020[0-9a-f]+ missed L3$");
	stock_shell("ln -sf /opt/filter .");
	stock_assert_matches(stock_run_block("python3", "doc/ibs.md", "fetches("),
			     " 45 +sum_large +filter$");
}

/* Each tenth of a second, 5 of the disk's 8 translations hit the TLB. A read may split a batch. */
STOCK_TEST_IF(iommu, 1, stock_is("amd"))
{
	const char *traffic = stock_shell(
		"while sleep 0.1; do echo dma_iommu=1 dma_device=9 dma_source=5 dma=200000 "
		"dma_source=10 dma=200000 dma_source=6 dma=125000 dma_source=7 dma=75000 "
		">/proc/model; done >/dev/null 2>&1 & echo $!");

	stock_model("dma_steady=0 tick_us=100000");
	stock_assert_matches(run_program("iommu-1"),
			     "^0\\.(3[4-9]|4[01])[0-9]+ \\((exact|estimated)\\)$");
	stock_assert_matches(
		stock_run_block("python3", "doc/guide-outside-the-cores.md", "counters_iommu"),
		" 37\\.[0-9]% ");
	stock_shell("kill %s", traffic);
}

/* The service loads 100 more lines of 64 bytes now and then, and none is evicted. */
STOCK_TEST_IF(cache_monitoring, 1, stock_is("amd"))
{
	const char *service;

	umount2(RESCTRL, MNT_DETACH);
	stock_model("tick_us=100000 lines=0 decay=0 flush_caches=1");
	stock_run_block("sh", "doc/cqm.md", "mount -t resctrl");
	service = stock_shell("while usleep 20000; do echo load_lines=100 >/proc/model; done "
			      ">/dev/null 2>&1 & echo $!");
	stock_shell("mkdir -p " SERVICE " && echo %s >" SERVICE "/cgroup.procs", service);
	stock_assert_matches(run_program("cqm-1"),
			     "^system.slice/db.service holds [1-9][0-9]*00 bytes$");
	stock_assert_matches(run_program("cqm-2"), "^domain [01]: [1-9][0-9]*00 bytes ");
	stock_assert_matches(stock_run_block("python3", "doc/python.md", "cqm_survey()"),
			     "^[1-9][0-9,]*00 ");

	ck_assert_int_eq(umount(RESCTRL), 0);
	/* The row is an estimate if the service forks while its tasks are being enrolled. */
	stock_assert_matches(
		stock_run_block("sh", "doc/guide-noisy-neighbour.md", "mount -t resctrl"),
		"^ *>=[0-9.]+ .* system.slice/db.service( +estimated)?$");
	stock_shell("kill %s", service);
	ck_assert_int_eq(umount(RESCTRL), 0);
}

STOCK_TEST_IF(vendors_names, 1, stock_is("amd"))
{
	stock_shell("cp /opt/filter app");
	stock_assert_matches(stock_run_block("sh", "doc/events.md", "hwpmu stat -e retired_"),
			     "^retired_branch_instructions_mispredicted +[1-9][0-9,]* .* exact$");
}
