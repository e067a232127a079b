/*
 * doc/guide-outside-the-cores.md: `hwpmu 24x7` on Linux's own driver, with POWER9's event names.
 * Machines: power9
 * Programs: hwpmu
 */
#include <fcntl.h>
#include <unistd.h>

#include "stock.h"
#include "support/builders/catalog_builder.h"

#define SCRIPT(...) stock_write("/proc/model_hypervisor", __VA_ARGS__)
#define FIRST_OFFSET 0x18
#define PORTS 4
/* What one count in each microsecond is, by the 1.6e-2 MB of perf's Memory_RD_BW_Chip. */
#define MIB_PER_SECOND 15625.0

/* The four ports' reads, and then their writes. */
static void power_on(void)
{
	struct catalog_builder builder = { .version = 1 };
	int fd = open("/proc/model_catalog", O_WRONLY | O_CLOEXEC);
	struct catalog_bytes bytes;

	SCRIPT("reset");
	for (int i = 0; i < 2 * PORTS; i++)
		CATALOG_EVENT(&builder, .domain = 1, .counter_offset = FIRST_OFFSET + 8 * i,
			      .name = test_format("PM_MCS%s_128B_%s_DISP_PORT%s",
						  i & 2 ? "23" : "01", i < PORTS ? "RD" : "WR",
						  i & 1 ? "23" : "01"),
			      .description = i < PORTS ? "Reads dispatched" : "Writes dispatched");
	bytes = catalog_finish(&builder);
	ck_assert_int_eq(write(fd, bytes.data, bytes.size), bytes.size);
	free(bytes.data);
	close(fd);
}

static void count_steadily(int chip, int event, int each_microsecond)
{
	SCRIPT("rate 1 0 %d %d %d", chip, FIRST_OFFSET + 8 * event, each_microsecond);
}

static void expect_line(const char *output, const char *label, double reads, double writes)
{
	const char *line = strstr(output, test_format("\n%s ", label));
	double got[2] = { -1, -1 };
	char status[16] = "";

	ck_assert_msg(line, "%s", output);
	sscanf(line, "%*s %lf MiB/s %lf MiB/s %15s", &got[0], &got[1], status); /* NOLINT */
	ck_assert_double_eq_tol(got[0], reads * MIB_PER_SECOND,
				reads * MIB_PER_SECOND / 100 + 0.01);
	ck_assert_double_eq_tol(got[1], writes * MIB_PER_SECOND,
				writes * MIB_PER_SECOND / 100 + 0.01);
	ck_assert_str_eq(status, "exact");
}

STOCK_TEST(the_command_gives_each_chips_bandwidth)
{
	const char *output;

	power_on();
	for (int port = 0; port < PORTS; port++)
		count_steadily(0, port, 1);
	count_steadily(0, PORTS, 1);
	count_steadily(0, PORTS + 3, 1);
	count_steadily(1, 2, 1);
	output = stock_shell("hwpmu 24x7 -d 10");
	puts(output);
	expect_line(output, "0", 4, 2);
	expect_line(output, "1", 1, 0);
	expect_line(output, "total", 5, 2);
}

STOCK_TEST(a_partition_that_may_not_collect_can_search_and_is_told_the_setting)
{
	const char *output;
	int status;

	power_on();
	SCRIPT("collect 0");
	ASSERT_CONTAINS(stock_try_shell(&status, "hwpmu 24x7"),
			"Performance Information Collection");
	ck_assert_int_eq(status, 1);
	stock_become_user(2);
	output = stock_shell("hwpmu 24x7 --search read");
	puts(output);
	ASSERT_CONTAINS(output, "\nmemory_read_bytes ");
	ASSERT_CONTAINS(output, "\nPM_MCS23_128B_RD_DISP_PORT01  chip event  Reads dispatched");
	ck_assert_ptr_null(strstr(output, "_WR_"));
}
