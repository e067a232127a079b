/* Two agents at once, one of which keeps being killed. */
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"
#include "support/fake_sys.h"

#define KILLS 100
#define CALLS_IN_A_LIFE 150

static long calls_left;

static void count_down(void)
{
	if (--calls_left == 0)
		raise(SIGKILL);
}

static int fatal_open(const char *path, int flags, mode_t mode)
{
	count_down();
	return real_sys.open(path, flags, mode);
}

static ssize_t fatal_write(int fd, const void *bytes, size_t size)
{
	count_down();
	return real_sys.write(fd, bytes, size);
}

static int fatal_mkdir(const char *path, mode_t mode)
{
	count_down();
	return real_sys.mkdir(path, mode);
}

static int fatal_rmdir(const char *path)
{
	count_down();
	return real_sys.rmdir(path);
}

/* The point of death is counted in system calls, so that load can't bunch them at the start. */
static void live_until_killed(long calls)
{
	calls_left = calls;
	fake_sys.open = fatal_open;
	fake_sys.write = fatal_write;
	fake_sys.mkdir = fatal_mkdir;
	fake_sys.rmdir = fatal_rmdir;
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.lock_timeout_ms = 200000);

	for (;;) {
		struct hwpmu_cqm *cgroup = OPEN_GROUP(monitor, .target.cgroup = "victim");
		struct hwpmu_cqm *task = OPEN_GROUP(monitor, .target.id = 4);

		tick(monitor);
		hwpmu_cqm_close(cgroup);
		hwpmu_cqm_close(task);
	}
}

static unsigned groups_of(pid_t owner)
{
	static const char *const parents[] = { "mon_groups", "gold/mon_groups" };
	const char *mark = test_format("-%d-", owner);
	unsigned count = 0;

	for (size_t i = 0; i < LENGTH(parents); i++) {
		DIR *folder = opendir(in_resctrl(parents[i]));

		ck_assert_ptr_nonnull(folder);
		for (const struct dirent *entry; (entry = readdir(folder));) {
			const char *after_prefix = strchr(entry->d_name, '-');
			const char *pid = after_prefix ? strchr(after_prefix + 1, '-') : NULL;

			count += pid && strncmp(pid, mark, strlen(mark)) == 0;
		}
		closedir(folder);
	}
	return count;
}

/* The survivor changes groups of its own for as long as the victim lives. */
static void work_beside(struct hwpmu_cqm_monitor *survivor, pid_t victim)
{
	int status;

	do {
		hwpmu_cqm_close(OPEN_GROUP(survivor, .target.id = 6));
		advance(1000);
	} while (waitpid(victim, &status, WNOHANG) == 0);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

TEST(a_hundred_kills_leave_no_orphan_and_harm_nobody)
{
	unsigned seed = 1, orphans = 0;

	model_start("--ids 64 --domains 0");
	for (int tid = 1; tid <= 6; tid++)
		model("spawn %d %d %s", tid, tid, tid <= 3 ? "victim" : "other");
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "2"), 0);
	ck_assert_int_eq(resctrl_mkdir("mon_groups/pod"), 0);
	ck_assert_int_eq(resctrl_write("mon_groups/pod/tasks", "3"), 0);
	struct hwpmu_cqm_monitor *survivor = OPEN_MONITOR(.lock_timeout_ms = 200000);
	struct hwpmu_cqm *steady = OPEN_GROUP(survivor, .target.id = 5);

	for (int round = 0; round < KILLS; round++) {
		long calls = 1 + rand_r(&seed) % CALLS_IN_A_LIFE;
		struct hwpmu_cqm_monitor *restart;
		pid_t victim = fork();

		if (victim == 0)
			live_until_killed(calls);
		work_beside(survivor, victim);
		orphans += groups_of(victim);
		ASSERT_OK(hwpmu_cqm_monitor_open(context, NULL, &restart, &err));
		hwpmu_cqm_monitor_close(restart);
		ck_assert_uint_eq(groups_of(victim), 0);
		ck_assert_uint_eq(model_ids().used, 4);
		ck_assert_str_eq(group_of(2), "/gold");
		ck_assert_str_eq(group_of(3), "/mon_groups/pod");
		ASSERT_LOWER_BOUND(read_group(steady)->occupancy);
	}
	/* Otherwise the kills would have proved nothing. */
	ck_assert_uint_gt(orphans, 0);
	printf("KILLS: %d left %u orphans for the next start\n", KILLS, orphans);
}
