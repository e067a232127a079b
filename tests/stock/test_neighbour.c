/*
 * doc/guide-noisy-neighbour.md: `hwpmu cqm` on Linux's resctrl. Each CPU has a cache of its own.
 * Machines: zen4
 * Kernels: newest
 * Programs: hwpmu
 */
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stock.h"

#define RESCTRL "/sys/fs/resctrl"
#define CGROUPS "/sys/fs/cgroup/"
#define LINES_IN_MIB 16384
#define REPORT_ID "3f9a1c07be52d6480a7e91b3c5d2f4e6a8b0c1d3e5f70921436587a9cbedf012"
#define SHOP_ID "b81d44e0c9a7f3625d10e8b7a6c5d4e3f2011223344556677889900aabbccdde"
#define SECONDS 2

static struct tenant {
	const char *command, *cgroup;
	int cpu, held_mib, streamed_mib;
	pid_t pid;
	int orders, answers;
} tenants[] = {
	{ "java", "system.slice/docker-" REPORT_ID ".scope", 0, 24, 5976 },
	{ "postgres", "system.slice/postgresql.service", 0, 6, 794 },
	{ "node", "system.slice/docker-" SHOP_ID ".scope", 1, 9, 291 },
	{ "sshd", "system.slice/ssh.service", 1, 0, 0 },
};

#define FOR_EACH_TENANT(each) \
	for (struct tenant *each = tenants; each < tenants + LENGTH(tenants); each++)

static void start_tenant(struct tenant *tenant)
{
	int orders[2], answers[2], mib;

	ck_assert(pipe(orders) == 0 && pipe(answers) == 0);
	tenant->pid = fork();
	if (tenant->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, tenant->command);
		stock_pin(tenant->cpu);
		while (read(orders[0], &mib, sizeof(mib)) > 0) {
			stock_model("load_lines=%d", mib * LINES_IN_MIB);
			ck_assert_int_eq(write(answers[1], "", 1), 1);
		}
		_exit(0);
	}
	tenant->orders = orders[1];
	tenant->answers = answers[0];
	stock_shell("mkdir -p " CGROUPS "%1$s && echo %2$d >" CGROUPS "%1$s/cgroup.procs",
		    tenant->cgroup, tenant->pid);
}

static void load(const struct tenant *tenant, int mib)
{
	char done;

	ck_assert_int_eq(write(tenant->orders, &mib, sizeof(mib)), sizeof(mib));
	ck_assert_int_eq(read(tenant->answers, &done, 1), 1);
}

__attribute__((destructor)) static void unmount(void)
{
	if (getenv("STOCK_TAGS"))
		umount2(RESCTRL, MNT_DETACH);
}

/* Docker knows one container's name, and the other's runtime has made a group for it. */
static void start_machine(void)
{
	unmount();
	stock_model("tick_us=100000 lines=0 decay=0 flush_caches=1");
	ck_assert_int_eq(mount("resctrl", RESCTRL, "resctrl", 0, NULL), 0);
	FOR_EACH_TENANT(tenant)
	start_tenant(tenant);
	stock_shell("mkdir -p /var/lib/docker/containers/" REPORT_ID " && "
		    "echo '{\"Name\":\"/nightly-report\",\"Driver\":\"overlay2\"}' "
		    ">/var/lib/docker/containers/" REPORT_ID "/config.v2.json");
	stock_shell("cd " RESCTRL "/mon_groups && mkdir shop && echo %d >shop/tasks",
		    tenants[2].pid);
	load(&tenants[2], 0);
}

static int own_groups(void)
{
	return (int)strtol(stock_shell("ls " RESCTRL "/mon_groups | grep -c ^hwpmu- || true"), NULL,
			   10);
}

static pid_t start_command(const char *command)
{
	pid_t pid = fork();

	if (pid == 0) {
		execl("/bin/sh", "sh", "-c", test_format("exec %s >/tmp/out 2>&1", command), NULL);
		_exit(127);
	}
	for (int tries = 0; own_groups() < 3; tries++) {
		ck_assert_msg(tries < 200, "%s", stock_read("/tmp/out"));
		usleep(100000);
	}
	usleep(300000);
	return pid;
}

static const char *output_during_work(const char *command)
{
	pid_t pid = start_command(command);

	FOR_EACH_TENANT(tenant)
	load(tenant, tenant->streamed_mib);
	/* The next tick evicts all that was streamed. */
	stock_model("decay=1");
	usleep(250000);
	stock_model("decay=0");
	FOR_EACH_TENANT(tenant)
	load(tenant, tenant->held_mib);
	test_wait_for_success(pid);
	ck_assert_int_eq(own_groups(), 0);
	return stock_read("/tmp/out");
}

/* Checks the table's row at `*cursor`, and moves on. The interval is not exactly SECONDS. */
static void expect_row(const char **cursor, const char *cache, double mib_moved, const char *rest)
{
	char held[16], words[3][80];
	double rate = -1;

	*cursor = strchr(*cursor, '\n') + 1;
	sscanf(*cursor, "%15s %lf %79s %79s %79[^\n]", held, &rate, words[0], words[1], /* NOLINT */
	       words[2]);
	ck_assert_double_eq_tol(rate, mib_moved / SECONDS, mib_moved / 40 + 0.01);
	ck_assert_str_eq(held, cache);
	ck_assert_str_eq(test_format("%s %s %s", words[0], words[1], words[2]), rest);
}

STOCK_TEST(the_command_finds_and_ranks_the_tenants)
{
	const char *output, *row;

	start_machine();
	output = output_during_work("hwpmu cqm -d 2");
	puts(output);
	ASSERT_CONTAINS(output, "2 cache domains, 5 of ");
	row = strstr(output, "cache MiB");
	ck_assert_ptr_nonnull(row);
	expect_row(&row, ">=24.0", 6000, "0 java nightly-report");
	expect_row(&row, "9.0", 300, "1 node container b81d44e0c9a7");
	expect_row(&row, ">=6.0", 800, "0 postgres system.slice/postgresql.service");
	expect_row(&row, ">=0.0", 0, "- sshd system.slice/ssh.service");
	expect_row(&row, "39.0", 7100, "all - the whole machine");
	ck_assert_str_eq(stock_shell("ls " RESCTRL "/mon_groups"), "shop");
	ck_assert_int_eq(strtol(stock_read(RESCTRL "/mon_groups/shop/tasks"), NULL, 10),
			 tenants[2].pid);
}

STOCK_TEST(prometheus_gets_the_exact_bytes)
{
	const char *output;

	start_machine();
	output = output_during_work("hwpmu cqm -d 2 --prometheus");
	ASSERT_CONTAINS(output, "\nhwpmu_part_level_bytes{event=\"llc_occupancy\",scope=\"cgroup\","
				"group=\"nightly-report\",domain=\"0\"} 25165824\n");
	ASSERT_CONTAINS(output, "\nhwpmu_bytes_total{event=\"mbm_total_bytes\",scope=\"cgroup\","
				"group=\"nightly-report\"} 6291456000\n");
}

STOCK_TEST(no_group_outlives_a_killed_command)
{
	pid_t pid;

	start_machine();
	pid = start_command("hwpmu cqm -i 1");
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	sleep(2);
	ck_assert_str_eq(stock_shell("ls " RESCTRL "/mon_groups"), "shop");
}

STOCK_TEST(an_ordinary_user_sees_the_runtimes_group_and_what_is_missing)
{
	const char *output;

	start_machine();
	load(&tenants[2], 9);
	stock_become_user(2);
	output = stock_shell("hwpmu cqm");
	puts(output);
	ASSERT_CONTAINS(output, "(0 for this), 3 not monitored");
	ASSERT_CONTAINS(output, " 9.0           0.0  1        node      container b81d44e0c9a7");
	ASSERT_CONTAINS(output, "can't monitor nightly-report and 2 more: ");
}
