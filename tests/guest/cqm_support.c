#include "cqm_support.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct order {
	int cpu, set, bytes;
};

void cqm_start(unsigned int rmids)
{
	char parameters[64];

	snprintf(parameters, sizeof(parameters), "units=cqm cqm_rmids=%u", rmids);
	guest_sim_load(parameters);
	cqm_set("refresh_ms", 8);
	cqm_set("slice_ms", 30);
	cqm_set("warmup_ms", 0);
	cqm_set("min_queue_ms", 8);
}

void cqm_set(const char *setting, uint64_t value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CQM_DIR "/%s", setting);
	guest_write(path, "%" PRIu64, value);
}

uint64_t cqm_get(const char *file)
{
	return guest_read_number(CQM_DIR "/%s", file);
}

void cqm_pause(void)
{
	usleep(5000);
}

void cqm_fill(int cpu, int set, int bytes)
{
	guest_pin(cpu);
	guest_sim("cqm", "fill %d %d", set, bytes);
}

static void obey(int orders, int answers)
{
	struct order order;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(orders, &order, sizeof(order)) == sizeof(order)) {
		cqm_fill(order.cpu, order.set, order.bytes);
		if (write(answers, "", 1) != 1)
			break;
	}
	_exit(0);
}

struct cqm_worker cqm_worker_start(const char *cgroup)
{
	int orders[2], answers[2];

	ck_assert_int_eq(pipe2(orders, O_CLOEXEC), 0);
	ck_assert_int_eq(pipe2(answers, O_CLOEXEC), 0);
	struct cqm_worker worker = { .pid = fork(), .orders = orders[1], .answers = answers[0] };
	ck_assert_int_ge(worker.pid, 0);
	if (worker.pid == 0) {
		close(orders[1]);
		obey(orders[0], answers[1]);
	}
	close(orders[0]);
	close(answers[1]);
	if (cgroup)
		cqm_worker_move(worker, cgroup);
	return worker;
}

void cqm_worker_move(struct cqm_worker worker, const char *cgroup)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CQM_CGROUPS "/%s", cgroup);
	ck_assert(mkdir(path, 0755) == 0 || errno == EEXIST);
	snprintf(path, sizeof(path), CQM_CGROUPS "/%s/cgroup.procs", cgroup);
	guest_write(path, "%d", worker.pid);
}

void cqm_worker_fill(struct cqm_worker worker, int cpu, int set, int bytes)
{
	struct order order = { cpu, set, bytes };
	char done;

	ck_assert_int_eq(write(worker.orders, &order, sizeof(order)), sizeof(order));
	ck_assert_int_eq(read(worker.answers, &done, 1), 1);
}

void cqm_worker_stop(struct cqm_worker worker)
{
	guest_kill(worker.pid);
	close(worker.orders);
	close(worker.answers);
}
