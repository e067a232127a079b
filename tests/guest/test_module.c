/* The frame: names, scripts, failures, hot-plug and unloading. The runner checks for warnings. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "raw_event.h"

#define PERIOD 200000
#define FAIL_ALLOCATION "/sys/module/hwpmu/parameters/fail_allocation"

static const char *const samplers[] = { "hwpmu_ibs_op", "hwpmu_ibs_fetch", "hwpmu_lbr" };

static const struct {
	const char *own, *stock;
} names[] = {
	{ "hwpmu_ibs_op", "ibs_op" },	    { "hwpmu_ibs_fetch", "ibs_fetch" },
	{ "hwpmu_iommu_0", "amd_iommu_0" }, { "hwpmu_iommu_1", "amd_iommu_1" },
	{ "hwpmu_24x7", "hv_24x7" },	    { "hwpmu_lbr", "hwpmu_lbr" },
	{ "hwpmu_cqm", "hwpmu_cqm" },
};

static void unload_and_expect_no_leak(void)
{
	ck_assert_int_eq(guest_try_unload("hwpmu_sim"), 0);
	ck_assert_uint_eq(guest_allocations(), 0);
}

static struct raw_event open_iommu(const char *pmu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = guest_pmu_type(pmu),
					.config = 5 };

	return raw_open(&attr, -1, 0);
}

START_TEST(every_pmu_says_that_it_is_simulated_under_either_name)
{
	guest_sim_load("");
	for (size_t i = 0; i < GUEST_LENGTH(names); i++) {
		ck_assert_str_eq(guest_read(GUEST_PMU_DIR "/%s/caps/simulated", names[i].own), "1");
		ck_assert(guest_exists(GUEST_PMU_DIR "/%s", names[i].stock) ==
			  !strcmp(names[i].own, names[i].stock));
	}
	guest_sim_load("stock_names=1");
	for (size_t i = 0; i < GUEST_LENGTH(names); i++)
		ck_assert_str_eq(guest_read(GUEST_PMU_DIR "/%s/caps/simulated", names[i].stock),
				 "1");
}
END_TEST

START_TEST(a_stock_name_that_is_taken_stays_with_its_driver)
{
	guest_try_unload("hwpmu_sim");
	ck_assert_int_eq(guest_try_load("test/name_holder", ""), 0);
	guest_sim_load("units=iommu stock_names=1");
	ck_assert(!guest_exists(GUEST_PMU_DIR "/amd_iommu_0/caps/simulated"));
	ck_assert(guest_exists(GUEST_PMU_DIR "/hwpmu_iommu_0/caps/simulated"));
	ck_assert(guest_exists(GUEST_PMU_DIR "/amd_iommu_1/caps/simulated"));
	ck_assert_int_eq(guest_try_unload("name_holder"), 0);
}
END_TEST

static const struct {
	const char *unit, *script, *complaint;
} bad_scripts[] = {
	{ "ibs", "sample", "line 1: ibs has no command 'sample'" },
	{ "ibs", "clear\nop colour=1", "line 2: the command has no field 'colour'" },
	{ "ibs", "op data = 1", "write data=NUMBER" },
	{ "ibs", "op data=0x10000000000000000", "data must be a number" },
	{ "ibs", "op data=", "data must be a number" },
	{ "ibs", "op 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18", "usage: op [data=N]" },
	{ "ibs", "late_nmi", "usage: late_nmi off|during" },
	{ "ibs", "late_nmi later", "there is no late_nmi mode 'later'" },
	{ "ibs", "foreign_nmi 4", "CPU must be a number from 0 to 3" },
	{ "iommu", "dma 2 5 1", "IOMMU must be a number from 0 to 1" },
	{ "iommu", "dma 0 reads 1", "there is no IOMMU event 'reads'" },
	{ "iommu", "dma 0 0 1", "EVENT 0 means" },
	{ "iommu", "dma 0 5 -1", "COUNT must be a number" },
	{ "iommu", "dma 0 5 1,000", "not '1,000'" },
	{ "iommu", "dma 0 5 1 devid=0x10000", "devid must be a number from 0 to 65535" },
	{ "lbr", "branch skip 1 2", "there is no kind of branch 'skip'" },
	{ "lbr", "branch call 0x8000000000000000 2", "FROM must be a canonical" },
	{ "lbr", "branch call 1 2 cycles=65536", "cycles must be a number" },
};

START_TEST(bad_scripts_are_refused_with_the_reason)
{
	guest_sim_load("units=ibs,iommu,lbr");
	for (size_t i = 0; i < GUEST_LENGTH(bad_scripts); i++) {
		ck_assert_int_eq(guest_try_sim(bad_scripts[i].unit, "%s", bad_scripts[i].script),
				 -EINVAL);
		const char *complaint = guest_read(GUEST_SIM_DIR "/error");
		ck_assert_msg(strstr(complaint, bad_scripts[i].complaint), "%s", complaint);
	}
	ck_assert_uint_eq(guest_sim_state("lbr", "branches"), 0);
}
END_TEST

START_TEST(scripts_have_limits)
{
	static char huge[65537];
	int accepted = 0;

	guest_sim_load("units=lbr");
	while (accepted < 1000 && guest_try_sim("lbr", "branch call 1 2") == 0)
		accepted++;
	ck_assert_int_eq(accepted, 256);

	int fd = open(GUEST_SIM_DIR "/lbr/control", O_WRONLY | O_CLOEXEC);
	memset(huge, '\n', sizeof(huge));
	ck_assert(write(fd, huge, sizeof(huge)) == -1 && errno == E2BIG);
	ck_assert(write(fd, "c\0l\0e\0a\0r\0", 10) == -1 && errno == EINVAL);
	ck_assert_ptr_nonnull(strstr(guest_read(GUEST_SIM_DIR "/error"), "UTF-8"));
}
END_TEST

START_TEST(a_script_may_come_from_any_editor)
{
	guest_sim_load("units=iommu");
	struct raw_event event = open_iommu("hwpmu_iommu_0");

	guest_sim("iommu", "\xef\xbb\xbf# caf\xc3\xa9\r\n\r\n  DMA\t0  MEM_TRANS_TOTAL 0X1F00 \r\n"
			   "dma 0 5 010 DevId=0xA");
	ck_assert_uint_eq(raw_count(&event), 0x1f00 + 10);
	ck_assert_str_eq(guest_read(GUEST_SIM_DIR "/error"), "");
}
END_TEST

START_TEST(bad_parameters_refuse_the_load)
{
	static const char *const bad[] = {
		"units=ibs,gpu",  "ibs_caps=0",
		"clock_mhz=0",	  "iommu_units=17",
		"iommu_banks=64", "iommu_counters=0",
		"iommu_dead=4",	  "lbr_cpu=z80",
		"lbr_depth=8",	  "lbr_cpu=arch lbr_depth=12",
	};

	guest_try_unload("hwpmu_sim");
	for (size_t i = 0; i < GUEST_LENGTH(bad); i++)
		ck_assert_msg(guest_try_load("hwpmu_sim", bad[i]) == -EINVAL, "%s", bad[i]);
	ck_assert_uint_eq(guest_allocations(), 0);
}
END_TEST

START_TEST(each_allocation_may_fail_and_spares_the_other_units)
{
	unsigned int nth = 0;

	guest_try_unload("hwpmu_sim");
	do {
		int present = 0;

		guest_write(FAIL_ALLOCATION, "%u", ++nth);
		guest_sim_load("units=ibs,iommu,lbr");
		present += guest_exists(GUEST_PMU_DIR "/hwpmu_ibs_op");
		present += guest_exists(GUEST_PMU_DIR "/hwpmu_iommu_0");
		present += guest_exists(GUEST_PMU_DIR "/hwpmu_iommu_1");
		present += guest_exists(GUEST_PMU_DIR "/hwpmu_lbr");
		ck_assert_int_eq(present, guest_read_number(FAIL_ALLOCATION) ? 4 : 3);
		unload_and_expect_no_leak();
	} while (guest_read_number(FAIL_ALLOCATION) == 0);
	guest_write(FAIL_ALLOCATION, "0");
	ck_assert_uint_gt(nth, 4);
}
END_TEST

START_TEST(a_package_can_go_and_come_with_events_open)
{
	struct raw_event on_cpu[GUEST_LENGTH(samplers)], on_task[GUEST_LENGTH(samplers)];
	struct raw_sample sample;

	guest_sim_load("iommu_units=4");
	guest_sim("ibs", "late_nmi after");
	struct raw_event iommu = open_iommu("hwpmu_iommu_3");
	ck_assert_str_eq(guest_read(GUEST_PMU_DIR "/hwpmu_iommu_3/cpumask"), "3");
	guest_pin(3);
	for (size_t i = 0; i < GUEST_LENGTH(samplers); i++) {
		struct perf_event_attr attr = raw_sampling_attr(samplers[i], 10ULL * PERIOD);

		attr.disabled = 0;
		on_cpu[i] = raw_open(&attr, -1, 2);
		on_task[i] = raw_open(&attr, 0, -1);
		raw_await(&on_cpu[i], &sample);
	}
	guest_sim("iommu", "dma 3 5 100");
	guest_set_online(2, false);
	guest_set_online(3, false);
	guest_sim("iommu", "dma 3 5 20");
	ck_assert_str_eq(guest_read(GUEST_PMU_DIR "/hwpmu_iommu_3/cpumask"), "0");
	guest_set_online(2, true);
	guest_set_online(3, true);
	guest_sim("iommu", "dma 3 5 3");
	ck_assert_uint_eq(raw_count(&iommu), 123);

	guest_pin(2);
	for (size_t i = 0; i < GUEST_LENGTH(samplers); i++) {
		while (raw_next(&on_task[i], &sample))
			;
		raw_await(&on_task[i], &sample);
		raw_close(&on_task[i]);
		raw_close(&on_cpu[i]);
	}
	raw_close(&iommu);
	ck_assert_uint_eq(guest_sim_state("ibs", "unknown_nmis"), 0);
	ck_assert_uint_eq(guest_sim_state("ibs", "enabled_units"), 0);
	unload_and_expect_no_leak();
}
END_TEST

/* Returns once the client has had a sample from every sampling PMU. */
static pid_t start_client(void)
{
	struct raw_sample sample;
	int ready[2];
	char byte = 0;

	ck_assert_int_eq(pipe(ready), 0);
	pid_t pid = check_fork();
	if (pid == 0) {
		open_iommu("hwpmu_iommu_0");
		for (size_t i = 0; i < GUEST_LENGTH(samplers); i++) {
			struct perf_event_attr attr = raw_sampling_attr(samplers[i], PERIOD);
			struct raw_event event = raw_open(&attr, 0, -1);

			raw_enable(&event);
			raw_await(&event, &sample);
		}
		ck_assert_int_eq(write(ready[1], &byte, 1), 1);
		for (;;)
			guest_spin();
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return pid;
}

START_TEST(twenty_loads_with_killed_clients_leak_nothing)
{
	for (int cycle = 0; cycle < 20; cycle++) {
		guest_sim_load("");
		guest_sim("ibs", "late_nmi valid");
		pid_t client = start_client();
		ck_assert_int_eq(guest_try_unload("hwpmu_sim"), -EWOULDBLOCK);
		ck_assert_uint_gt(guest_allocations(), 0);
		guest_kill(client);
		ck_assert_uint_eq(guest_sim_state("iommu", "active_counters"), 0);
		unload_and_expect_no_leak();
		ck_assert_int_eq(guest_try_unload("hwpmu"), 0);
		ck_assert_int_eq(guest_try_load("hwpmu", ""), 0);
	}
}
END_TEST

/* Linux 6.1 remembers, in a task, the PMU of its first event. Freed memory is poisoned here. */
START_TEST(a_task_that_slept_through_its_event_outlives_the_module)
{
	struct perf_event_attr clock = { .size = sizeof(clock), .type = PERF_TYPE_SOFTWARE };
	int status;

	guest_sim_load("units=lbr");
	pid_t sleeper = check_fork();
	if (sleeper == 0)
		_exit(raise(SIGSTOP));
	ck_assert_int_eq(waitpid(sleeper, &status, WUNTRACED), sleeper);
	struct perf_event_attr attr = raw_sampling_attr("hwpmu_lbr", PERIOD);
	struct raw_event event = raw_open(&attr, sleeper, -1);
	raw_close(&event);
	unload_and_expect_no_leak();

	/* While any task has an event, the scheduler looks at every task's context. */
	ck_assert_int_ge(raw_try_open(&clock, 0, -1, -1), 0);
	ck_assert_int_eq(kill(sleeper, SIGCONT), 0);
	ck_assert_int_eq(waitpid(sleeper, &status, 0), sleeper);
	ck_assert_int_eq(status, 0);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("frame");

	tcase_add_test(tests, every_pmu_says_that_it_is_simulated_under_either_name);
	tcase_add_test(tests, a_stock_name_that_is_taken_stays_with_its_driver);
	tcase_add_test(tests, bad_scripts_are_refused_with_the_reason);
	tcase_add_test(tests, scripts_have_limits);
	tcase_add_test(tests, a_script_may_come_from_any_editor);
	tcase_add_test(tests, bad_parameters_refuse_the_load);
	tcase_add_test(tests, each_allocation_may_fail_and_spares_the_other_units);
	tcase_add_test(tests, a_package_can_go_and_come_with_events_open);
	tcase_add_test(tests, twenty_loads_with_killed_clients_leak_nothing);
	tcase_add_test(tests, a_task_that_slept_through_its_event_outlives_the_module);
	return guest_run("module", tests);
}
