/* hwpmu_cqm_group() on the module's PMU returns what the simulated cache was given. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

#include "cqm_support.h"

#define CROWD 60

static struct hwpmu_error err;
static struct hwpmu_cqm_monitor *monitor;

static void start(unsigned int rmids, uint32_t flags)
{
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, opts, .flags = flags);

	cqm_start(rmids);
	ASSERT_OK(hwpmu_cqm_monitor_open(NULL, &opts, &monitor, &err));
}

static int try_group(struct hwpmu_cqm_opts opts, struct hwpmu_cqm **out)
{
	opts.size = sizeof(opts);
	return hwpmu_cqm_group(monitor, &opts, out, &err);
}

static struct hwpmu_cqm *open_group(struct hwpmu_cqm_opts opts)
{
	struct hwpmu_cqm *group;

	ASSERT_OK(try_group(opts, &group));
	return group;
}

static struct hwpmu_cqm *open_process(int32_t pid)
{
	return open_group((struct hwpmu_cqm_opts){ .target.id = pid });
}

static void expect_refusal(struct hwpmu_cqm_opts opts, int code, uint32_t reason)
{
	struct hwpmu_cqm *group;

	ck_assert_int_eq(try_group(opts, &group), code);
	ck_assert_uint_eq(err.reason, reason);
}

static struct hwpmu_value occupancy(struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_usage *usage;

	ASSERT_OK(hwpmu_cqm_read(group, &usage, &err));
	return usage->occupancy;
}

static void expect(struct hwpmu_value value, uint32_t status, uint64_t bytes)
{
	ck_assert_uint_eq(value.status, status);
	ck_assert_uint_eq(value.count, bytes);
	ck_assert(value.flags & HWPMU_VALUE_SIMULATED);
}

/* The best that work which was there before its group can get. */
static void expect_lower_bound(struct hwpmu_value value, uint64_t bytes)
{
	expect(value, HWPMU_STATUS_ESTIMATED, bytes);
	ck_assert(value.coverage == 1 && (value.flags & HWPMU_VALUE_LOWER_BOUND));
}

START_TEST(a_cgroup_is_exact_until_older_work_moves_in)
{
	start(8, 0);
	struct cqm_worker older = cqm_worker_start("db");

	cqm_worker_move(older, "web");
	cqm_worker_fill(older, 1, 0, 6400);
	usleep(20000); /* start times are in hundredths of a second */
	struct hwpmu_cqm *group = open_group((struct hwpmu_cqm_opts){ .target.cgroup = "db" });

	cqm_worker_fill(cqm_worker_start("db"), 3, 1, 64000);
	expect(occupancy(group), HWPMU_STATUS_EXACT, 64000);
	cqm_worker_move(older, "db");
	expect_lower_bound(occupancy(group), 64000);
}
END_TEST

START_TEST(a_cgroup_reads_exactly_what_it_loaded)
{
	start(8, 0);
	/* The driver's own warm-up does not apply to a monitor that asks for none. */
	cqm_set("warmup_ms", CQM_FOREVER_MS);
	struct cqm_worker outer = cqm_worker_start("db");
	struct cqm_worker other = cqm_worker_start("web");
	struct hwpmu_cqm *group = open_group((struct hwpmu_cqm_opts){ .target.cgroup = "db" });
	struct cqm_worker newcomer = cqm_worker_start("db/inner");

	cqm_worker_fill(outer, 1, 0, 64000);
	cqm_worker_fill(newcomer, 3, 1, 128000);
	cqm_worker_fill(other, 1, 2, 6400);
	expect_lower_bound(occupancy(group), 192000);
	expect_lower_bound(hwpmu_cqm_domain(group, 0)->occupancy, 64000);
	expect_lower_bound(hwpmu_cqm_domain(group, 1)->occupancy, 128000);
	ck_assert_uint_eq(hwpmu_cqm_domain(group, 0)->total_bytes.status,
			  HWPMU_STATUS_NOT_MEASURED);

	guest_sim("cqm", "fault 1 unavailable");
	expect(occupancy(group), HWPMU_STATUS_PARTIAL, 64000);
	ck_assert(isnan(hwpmu_cqm_domain(group, 1)->occupancy.value));
}
END_TEST

static pthread_barrier_t group_is_open;

static void *fill_when_open(void *unused)
{
	pthread_barrier_wait(&group_is_open);
	cqm_fill(2, 0, 64000);
	return unused;
}

static void *fill_now(void *unused)
{
	cqm_fill(1, 1, 6400);
	return unused;
}

START_TEST(a_process_has_old_and_new_threads_but_no_children)
{
	pthread_t old_thread, new_thread;

	start(8, 0);
	pthread_barrier_init(&group_is_open, NULL, 2);
	ck_assert_int_eq(pthread_create(&old_thread, NULL, fill_when_open, NULL), 0);
	struct hwpmu_cqm *group = open_process(0);

	pthread_barrier_wait(&group_is_open);
	pthread_join(old_thread, NULL);
	ck_assert_int_eq(pthread_create(&new_thread, NULL, fill_now, NULL), 0);
	pthread_join(new_thread, NULL);
	cqm_worker_fill(cqm_worker_start(NULL), 0, 2, 640);
	expect_lower_bound(occupancy(group), 70400);
	ck_assert_uint_eq(cqm_get("rmids_held"), 1);
}
END_TEST

START_TEST(members_come_and_go)
{
	start(8, 0);
	struct cqm_worker first = cqm_worker_start(NULL);
	struct cqm_worker second = cqm_worker_start(NULL);
	struct hwpmu_cqm *group = open_process(first.pid);

	ASSERT_OK(hwpmu_cqm_add(group, HWPMU_SCOPE_THREAD, second.pid, &err));
	cqm_worker_fill(first, 0, 0, 6400);
	cqm_worker_fill(second, 2, 1, 640);
	expect_lower_bound(occupancy(group), 7040);
	ASSERT_OK(hwpmu_cqm_remove(group, HWPMU_SCOPE_PROCESS, first.pid, &err));
	expect_lower_bound(occupancy(group), 640);
	cqm_worker_stop(second);
	ASSERT_OK(hwpmu_cqm_monitor_tick(monitor, &err));
	ck_assert_uint_eq(occupancy(group).status, HWPMU_STATUS_NOT_MEASURED);
}
END_TEST

START_TEST(without_rotation_a_refusal_names_its_cause_and_harms_nobody)
{
	const struct hwpmu_cqm_opts self = { 0 };
	const struct hwpmu_cqm_opts cgroup = { .target.cgroup = "idle" };

	start(2, 0);
	cqm_set("slice_ms", 0);
	cqm_set("min_queue_ms", CQM_FOREVER_MS);
	cqm_worker_start("idle");
	struct hwpmu_cqm *holder = open_process(cqm_worker_start(NULL).pid);

	/* A second monitor stands for another program. */
	ASSERT_OK(hwpmu_cqm_monitor_open(NULL, NULL, &monitor, &err));
	expect_refusal(self, -ENOSPC, HWPMU_REASON_EXHAUSTED);
	expect_refusal(cgroup, -ENOSPC, HWPMU_REASON_EXHAUSTED);
	expect_refusal((struct hwpmu_cqm_opts){ .target.scope = HWPMU_SCOPE_MACHINE }, -EBUSY,
		       HWPMU_REASON_CONFLICT);
	expect_refusal((struct hwpmu_cqm_opts){ .target.cpus = "1" }, -EOPNOTSUPP,
		       HWPMU_REASON_NOT_MOUNTED);
	expect_lower_bound(occupancy(holder), 0);
	hwpmu_cqm_close(holder);
	expect_refusal(self, -EAGAIN, HWPMU_REASON_DRAINING);
	expect_refusal(cgroup, -EAGAIN, HWPMU_REASON_DRAINING);
	guest_sim("cqm", "resctrl 1");
	expect_refusal(self, -EBUSY, HWPMU_REASON_BUSY);
	ck_assert_ptr_nonnull(strstr(err.message, "resctrl"));
}
END_TEST

/* The worker reloads its lines, as a busy program does; between turns they go to RMID 0. */
static bool reads_as(struct hwpmu_cqm *group, struct cqm_worker worker, int bytes, uint32_t status)
{
	cqm_worker_fill(worker, 1, 0, bytes);
	struct hwpmu_value value = occupancy(group);
	return value.status == status && value.count == (uint64_t)bytes;
}

START_TEST(overlapping_targets_take_turns)
{
	start(8, HWPMU_CQM_ROTATE);
	cqm_set("slice_ms", 100);
	struct cqm_worker worker = cqm_worker_start("nest");
	struct hwpmu_cqm *groups[3];

	cqm_worker_move(worker, "nest/egg");
	groups[0] = open_process(worker.pid);
	groups[1] = open_group((struct hwpmu_cqm_opts){ .target.cgroup = "nest" });
	groups[2] = open_group((struct hwpmu_cqm_opts){ .target.cgroup = "nest/egg" });
	open_group((struct hwpmu_cqm_opts){ .target.scope = HWPMU_SCOPE_MACHINE });
	for (int i = 2; i >= 0; i--) {
		CQM_AWAIT(reads_as(groups[i], worker, 6400, HWPMU_STATUS_ESTIMATED));
		ck_assert_uint_le(cqm_get("rmids_held"), 1);
	}
	struct hwpmu_value value;
	CQM_AWAIT((value = occupancy(groups[1])).status == HWPMU_STATUS_STALE && value.age_ns > 0);
	ck_assert(value.coverage > 0 && value.coverage < 1);
	CQM_AWAIT((value = occupancy(groups[1])).status == HWPMU_STATUS_ESTIMATED);
	ck_assert(value.coverage > 0 && value.coverage < 1);
}
END_TEST

/* Whether the group has a turn, and then reads a size that no other group loads. */
static bool serve(struct hwpmu_cqm *group, struct cqm_worker worker, int index)
{
	uint64_t bytes = 6400 * (uint64_t)(index + 1);

	if (occupancy(group).status != HWPMU_STATUS_ESTIMATED)
		return false;
	cqm_worker_fill(worker, index % GUEST_CPUS, index, (int)bytes);
	uint64_t measured = occupancy(group).count;
	guest_sim("cqm", "evict %d", index);
	ck_assert_msg(measured == bytes || measured == 0, "group %d has another's lines", index);
	return measured == bytes;
}

static bool serve_all(struct hwpmu_cqm **groups, const struct cqm_worker *workers, bool *served)
{
	bool all = true;

	for (int i = 0; i < CROWD; i++) {
		served[i] = served[i] || serve(groups[i], workers[i], i);
		all = all && served[i];
	}
	return all;
}

START_TEST(sixty_groups_on_eight_rmids_are_all_served)
{
	struct cqm_worker workers[CROWD];
	struct hwpmu_cqm *groups[CROWD];
	bool served[CROWD] = { false };

	start(8, HWPMU_CQM_ROTATE);
	cqm_set("slice_ms", 200);
	cqm_set("max_recycle_threshold", 0);
	uint64_t allocations = guest_allocations();

	for (int i = 0; i < CROWD; i++)
		workers[i] = cqm_worker_start(NULL);
	for (int i = 0; i < CROWD; i++)
		groups[i] = open_process(workers[i].pid);
	CQM_AWAIT(serve_all(groups, workers, served));
	for (int i = 0; i < CROWD; i++)
		hwpmu_cqm_close(groups[i]);
	ck_assert_uint_eq(guest_allocations(), allocations);

	/* Beside one group, every other RMID comes back. */
	open_process(0);
	CQM_AWAIT(cqm_get("rmids_free") == 6 && cqm_get("rmids_held") == 1);
}
END_TEST

START_TEST(a_tick_follows_a_package_that_returns)
{
	start(8, 0);
	struct hwpmu_cqm *group =
		open_group((struct hwpmu_cqm_opts){ .target.scope = HWPMU_SCOPE_MACHINE });

	cqm_fill(0, 0, 64000);
	guest_set_online(2, false);
	guest_set_online(3, false);
	expect(occupancy(group), HWPMU_STATUS_PARTIAL, 64000);
	guest_set_online(2, true);
	guest_set_online(3, true);
	expect(occupancy(group), HWPMU_STATUS_PARTIAL, 64000);
	ASSERT_OK(hwpmu_cqm_monitor_tick(monitor, &err));
	cqm_fill(3, 0, 128000);
	expect(occupancy(group), HWPMU_STATUS_ESTIMATED, 192000);
}
END_TEST

START_TEST(the_monitor_describes_the_module_and_an_ordinary_user_learns_what_is_lacking)
{
	struct hwpmu_cqm_info info = { .size = sizeof(info) };

	start(8, 0);
	ASSERT_OK(hwpmu_cqm_monitor_set_threshold(monitor, 6410, &err));
	ck_assert_int_eq(hwpmu_cqm_monitor_set_threshold(monitor, 1 << 30, &err), -EINVAL);
	ASSERT_OK(hwpmu_cqm_monitor_get_info(monitor, &info, &err));
	ck_assert_uint_eq(info.source, HWPMU_CQM_SOURCE_MODULE);
	ck_assert_uint_eq(info.simulated, 1);
	ck_assert_uint_eq(info.ids, 8);
	ck_assert_uint_eq(info.domains, 2);
	ck_assert_uint_eq(info.threshold, 6400);

	guest_become_nobody();
	ASSERT_OK(hwpmu_cqm_monitor_open(NULL, NULL, &monitor, &err));
	expect_refusal((struct hwpmu_cqm_opts){ 0 }, -EACCES, HWPMU_REASON_CAPABILITY);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	tcase_add_test(tests, a_cgroup_is_exact_until_older_work_moves_in);
	tcase_add_test(tests, a_cgroup_reads_exactly_what_it_loaded);
	tcase_add_test(tests, a_process_has_old_and_new_threads_but_no_children);
	tcase_add_test(tests, members_come_and_go);
	tcase_add_test(tests, without_rotation_a_refusal_names_its_cause_and_harms_nobody);
	tcase_add_test(tests, overlapping_targets_take_turns);
	tcase_add_test(tests, sixty_groups_on_eight_rmids_are_all_served);
	tcase_add_test(tests, a_tick_follows_a_package_that_returns);
	tcase_add_test(
		tests,
		the_monitor_describes_the_module_and_an_ordinary_user_learns_what_is_lacking);
	return guest_run("cqm_library", tests);
}
