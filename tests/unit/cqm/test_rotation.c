/* More groups than monitoring ids. */
#include <math.h>
#include <unistd.h>

#include "rig.h"
#include "support/fake_sys.h"

#define TURN_MS 2000
#define TICK_MS 500

static void run_for(struct hwpmu_cqm_monitor *monitor, unsigned milliseconds)
{
	for (unsigned passed = 0; passed < milliseconds; passed += TICK_MS) {
		advance(TICK_MS);
		tick(monitor);
	}
}

static void spawn_jobs(int count)
{
	for (int tid = 1; tid <= count; tid++)
		model("spawn %d %d jobs/%d", tid, tid, tid);
}

TEST(without_rotation_none_left_differs_from_draining)
{
	model_start("--ids 3");
	spawn_jobs(3);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *first = OPEN_GROUP(monitor, .target.id = 1);

	OPEN_GROUP(monitor, .target.id = 2);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 3), HWPMU_REASON_EXHAUSTED, "Out of RMIDs");
	ck_assert_int_eq(err.code, -ENOSPC);
	hwpmu_cqm_close(first);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 3), HWPMU_REASON_DRAINING, "still have lines");
	ck_assert_int_eq(err.code, -EAGAIN);
	advance(1000);
	OPEN_GROUP(monitor, .target.id = 3);
}

TEST(without_rotation_the_budget_is_an_error)
{
	model_start("");
	spawn_jobs(2);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.max_ids = 1);

	OPEN_GROUP(monitor, .target.id = 1);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 2), HWPMU_REASON_EXHAUSTED, "budget of 1");
}

/* A tool ran out of space and blamed the wrong kind of id; old lines linger in the status file. */
TEST(control_ids_and_monitoring_ids_are_told_apart)
{
	model_start("--control-groups 1");
	spawn_jobs(1);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	model("fail-mkdir %d Out of CLOSIDs", ENOSPC);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 1), HWPMU_REASON_EXHAUSTED,
		     "no control id is left (resctrl says \"Out of CLOSIDs\")");
	model("fail-mkdir %d Out of RMIDs", ENOSPC);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 1), HWPMU_REASON_EXHAUSTED,
		     "no monitoring id is left, of 16 (resctrl says \"Out of RMIDs\")");
	ck_assert_uint_eq(model_ids().free, 15);
	/* With no control id to spare, monitoring still works. */
	model("fail-mkdir 0");
	OPEN_GROUP(monitor, .target.id = 1);
}

TEST(each_stage_of_a_turn_has_its_status)
{
	model_start("");
	spawn_jobs(2);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE, .max_ids = 1);
	struct hwpmu_cqm *first = OPEN_GROUP(monitor, .target.id = 1);
	struct hwpmu_cqm *second = OPEN_GROUP(monitor, .target.id = 2);
	const struct hwpmu_cqm_usage *usage;

	model("work 1 0 1024G 100M");
	ASSERT_STATUS(read_group(first)->occupancy, WARMING_UP);
	ASSERT_STATUS(read_group(first)->settled_occupancy, NOT_MEASURED);
	ASSERT_STATUS(read_group(second)->occupancy, NOT_MEASURED);
	ck_assert_uint_eq(read_group(second)->notes, HWPMU_CQM_NOTE_WAITING);
	run_for(monitor, 1000);
	ASSERT_LOWER_BOUND(read_group(first)->occupancy);

	/* Its turn ends at 2 s, the id drains until 3 s, and the other has it until 5 s. */
	run_for(monitor, 3000);
	usage = read_group(first);
	ASSERT_STATUS(usage->occupancy, STALE);
	ASSERT_STATUS(usage->total_rate, STALE);
	ASSERT_STATUS(usage->total_delta, PARTIAL);
	ck_assert_uint_eq(usage->occupancy.age_ns, 2000000000);
	ck_assert_double_eq_tol(usage->total_rate.value, 100 * MIB, MIB);
	usage = read_group(second);
	ASSERT_STATUS(usage->occupancy, ESTIMATED);
	ck_assert_double_eq(usage->occupancy.coverage, 0.25);

	run_for(monitor, 2000);
	usage = read_group(first);
	ASSERT_STATUS(usage->occupancy, WARMING_UP);
	ASSERT_STATUS(usage->settled_occupancy, STALE);
	ASSERT_STATUS(usage->total_rate, STALE);
	ck_assert_uint_eq(usage->total_rate.age_ns, 4000000000);
	run_for(monitor, 1500);
	usage = read_group(first);
	ASSERT_STATUS(usage->occupancy, ESTIMATED);
	ASSERT_STATUS(usage->total_rate, ESTIMATED);
	ASSERT_STATUS(usage->total_bytes, PARTIAL);
	ck_assert_double_eq(usage->occupancy.coverage, 3.5 / 7.5);
	ck_assert_double_eq_tol(usage->total_bytes.value, 350 * MIB, MIB);
	ck_assert_uint_eq(usage->notes, 0);
}

TEST(overlapping_targets_take_turns)
{
	static const struct hwpmu_target targets[] = {
		{ HWPMU_SCOPE_MACHINE }, { .cgroup = "jobs" }, { .cgroup = "jobs/1" }, { .id = 1 }
	};
	struct hwpmu_cqm *groups[LENGTH(targets)];

	model_start("");
	spawn_jobs(2);
	model("work 1 0 1024G 100M");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE);

	for (size_t i = 0; i < LENGTH(targets); i++)
		groups[i] = OPEN_GROUP(monitor, .target = targets[i]);
	for (int step = 0; step < 64; step++) {
		run_for(monitor, TICK_MS);
		ck_assert_uint_eq(info_of(monitor).waiting, LENGTH(targets) - 1);
	}
	for (size_t i = 0; i < LENGTH(targets); i++) {
		const struct hwpmu_cqm_usage *usage = read_group(groups[i]);

		ck_assert_double_eq_tol(usage->total_rate.value, 100 * MIB, MIB);
		ck_assert_double_eq_tol(usage->total_rate.coverage, 0.25, 0.01);
	}
}

TEST(a_control_group_without_ids_does_not_starve_the_others)
{
	model_start("--mpam --ids 2");
	spawn_jobs(3);
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_mkdir("gold/mon_groups/other"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "1"), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE, .max_ids = 2);
	struct hwpmu_cqm *blocked = OPEN_GROUP(monitor, .target.id = 1);
	struct hwpmu_cqm *behind = OPEN_GROUP(monitor, .target.id = 2);

	run_for(monitor, 15000);
	ASSERT_STATUS(read_group(blocked)->occupancy, NOT_MEASURED);
	ck_assert(read_group(behind)->settled_occupancy.status);
}

#define CROWD 200
#define AGGRESSOR 137

/* The jobs' working sets are 1 to 16 times `step_kib`, in two domains. One job streams. */
static const struct scenario {
	const char *name;
	unsigned step_kib;
	const char *aggressor_rate;
	unsigned stuck_ids;
	unsigned usable_ids;
	double aggressor_error; /* as a share of the truth */
} scenarios[] = {
	{ "busy", 64, "2G", 0, 11, 0.01 },
	{ "five ids never drain", 64, "2G", 5, 10, 0.01 },
	/*
	 * The aggressor replaces 1 - exp(-40 / 32) = 71% of the cache a second, so a settled value
	 * lacks at most 29%; the others' lines in the second domain are never loaded again.
	 */
	{ "calm", 16, "40M", 0, 11, 0.3 },
};

struct crowd {
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *groups[CROWD + 1];
	unsigned longest_wait_ms;
};

static void start_crowd(struct crowd *crowd, const struct scenario *scenario)
{
	model_start("--ids 16");
	for (unsigned id = 1; id <= scenario->stuck_ids; id++) {
		ck_assert_int_eq(resctrl_mkdir("mon_groups/t"), 0);
		ck_assert_int_eq(rmdir(in_resctrl("mon_groups/t")), 0);
		model("pin %u 0 2M", id);
	}
	spawn_jobs(CROWD);
	for (unsigned tid = 1; tid <= CROWD; tid++)
		model("work %u %u %uK 20M", tid, tid % 8, scenario->step_kib * (1 + tid % 16));
	model("work %d 0 4G %s", AGGRESSOR, scenario->aggressor_rate);
	advance(1000);
	crowd->monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE);
	for (int tid = 1; tid <= CROWD; tid++)
		crowd->groups[tid] =
			OPEN_GROUP(crowd->monitor, .target.cgroup = test_format("jobs/%d", tid));
}

static void watch_crowd(struct crowd *crowd, unsigned milliseconds)
{
	for (unsigned now = TICK_MS; now <= milliseconds; now += TICK_MS) {
		run_for(crowd->monitor, TICK_MS);
		for (int tid = 1; tid <= CROWD; tid++) {
			struct hwpmu_value value =
				read_group(crowd->groups[tid])->settled_occupancy;
			unsigned age = value.status ? (unsigned)(value.age_ns / 1000000) : now;

			if (age > crowd->longest_wait_ms)
				crowd->longest_wait_ms = age;
		}
	}
}

/* The figures that doc/cqm.md quotes. */
static void check_errors(struct crowd *crowd, const struct scenario *scenario)
{
	double aggressor = read_group(crowd->groups[AGGRESSOR])->settled_occupancy.value;
	double truth = model_truth(test_format("jobs/%d", AGGRESSOR)).occupancy;
	double worst = 0, total = 0, total_truth = 0;

	for (int tid = 1; tid <= CROWD; tid++) {
		struct hwpmu_value value = read_group(crowd->groups[tid])->settled_occupancy;
		double real = model_truth(test_format("jobs/%d", tid)).occupancy;

		ck_assert(value.status == HWPMU_STATUS_STALE ||
			  value.status == HWPMU_STATUS_ESTIMATED);
		ck_assert(value.flags & HWPMU_VALUE_LOWER_BOUND);
		if (tid == AGGRESSOR)
			continue;
		ck_assert_double_lt(value.value, aggressor);
		worst = fmax(worst, fabs(value.value - real));
		total += fabs(value.value - real);
		total_truth += real;
	}
	printf("ROTATION %s: oldest value %.1f s; aggressor %.2f MiB of %.2f; others off by %.0f "
	       "KiB "
	       "on "
	       "average, of %.0f, and %.0f at worst\n",
	       scenario->name, crowd->longest_wait_ms / 1e3, aggressor / MIB, truth / MIB,
	       total / (CROWD - 1) / KIB, total_truth / (CROWD - 1) / KIB, worst / KIB);
	ck_assert_double_eq_tol(aggressor, truth, truth * scenario->aggressor_error);
	ck_assert_double_lt(worst, (double)info_of(crowd->monitor).threshold);
}

TEST_EACH(two_hundred_groups_share_sixteen_ids, LENGTH(scenarios))
{
	const struct scenario *scenario = &scenarios[_i];
	unsigned rounds = (CROWD + scenario->usable_ids - 1) / scenario->usable_ids;
	unsigned bound_ms = rounds * (TURN_MS + 1000 + 2 * TICK_MS);
	struct crowd crowd = { 0 };

	start_crowd(&crowd, scenario);
	ck_assert_uint_eq(info_of(crowd.monitor).id_budget, 11);
	watch_crowd(&crowd, 2 * bound_ms);
	ck_assert_uint_le(crowd.longest_wait_ms, bound_ms);
	check_errors(&crowd, scenario);

	for (int tid = 1; tid <= CROWD; tid++)
		hwpmu_cqm_close(crowd.groups[tid]);
	advance(5000);
	ck_assert_uint_eq(model_ids().free, 15 - scenario->stuck_ids);
	ck_assert_uint_eq(model_ids().limbo, scenario->stuck_ids);
}

TEST(rotation_leaves_ids_for_other_agents)
{
	model_start("--ids 9");
	spawn_jobs(20);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE);

	for (int tid = 1; tid <= 20; tid++)
		OPEN_GROUP(monitor, .target.id = tid);
	for (int step = 0; step < 40; step++) {
		run_for(monitor, TICK_MS);
		ck_assert_uint_ge(model_ids().free, 2);
	}
}

TEST(the_thread_takes_turns_by_itself)
{
	model_start("");
	fake_sys.now = NULL;
	spawn_jobs(1);
	struct hwpmu_cqm_monitor *monitor =
		OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE | HWPMU_CQM_TICK_THREAD, .turn_ms = 20);
	struct hwpmu_cqm *first = OPEN_GROUP(monitor, .target.cgroup = "jobs");
	struct hwpmu_cqm *second = OPEN_GROUP(monitor, .target.id = 1);

	while (!read_group(second)->settled_occupancy.status)
		usleep(10000);
	hwpmu_cqm_monitor_close(monitor);
	hwpmu_cqm_close(first);
	hwpmu_cqm_close(second);
	ck_assert_uint_eq(model_ids().used, 1);
}
