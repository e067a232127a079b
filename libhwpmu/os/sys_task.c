#include "os/sys_task.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/cpuset.h"
#include "os/sys.h"

/* The same on every architecture that lacks it in its headers. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#define PIDFD_OF_THREAD O_EXCL
#define SHORT_TURN_NS 250000

/* The kernel's struct sched_attr, in its first size. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t turn_ns, deadline, period;
};

int hwp_sys_pidfd_open(int id, bool of_thread)
{
	int fd = (int)syscall(SYS_pidfd_open, id, of_thread ? PIDFD_OF_THREAD : 0);
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd < 0 ? -errno : fd;
	moved = hwp_sys_dup(fd);
	hwp_sys_close(fd);
	return moved;
}

bool hwp_sys_task_exists(int id)
{
	return id > 0 && (getpgid(id) >= 0 || errno != ESRCH);
}

bool hwp_sys_has_thread(int pid, int tid)
{
	return syscall(SYS_tgkill, pid, tid, 0) == 0 || errno != ESRCH;
}

bool hwp_sys_has_seccomp_filter(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

void hwp_sys_take_short_turns(void)
{
	struct scheduling now = { 0 };

	/* A filter may kill for these calls. */
	if (hwp_sys_has_seccomp_filter() ||
	    syscall(SYS_sched_getattr, 0, &now, sizeof(now), 0) < 0 || now.policy != SCHED_OTHER)
		return;
	now.turn_ns = SHORT_TURN_NS;
	(void)syscall(SYS_sched_setattr, 0, &now, 0);
}

void hwp_sys_allowed_cpus(struct hwp_cpuset *cpus)
{
	cpu_set_t allowed[HWP_MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		return;
	for (int cpu = 0; cpu < HWP_MAX_CPUS; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed))
			hwp_cpuset_add(cpus, cpu);
}

bool hwp_sys_move_to_cpu(int cpu)
{
	cpu_set_t only[HWP_MAX_CPUS / CPU_SETSIZE] = { 0 };

	CPU_SET_S(cpu, sizeof(only), only);
	return sched_setaffinity(0, sizeof(only), only) == 0;
}

ssize_t hwp_sys_read_memory(int id, uint64_t address, void *buffer, size_t size)
{
	struct iovec from = { (void *)(uintptr_t)address, size }, to = { buffer, size };
	ssize_t copied = syscall(SYS_process_vm_readv, id, &to, 1UL, &from, 1UL, 0UL);

	return copied < 0 ? -errno : copied;
}

/* It keeps its id until the process ends, but has no memory to be read. */
bool hwp_sys_first_thread_has_ended(void)
{
	char byte = 0, copy;

	return hwp_sys_read_memory(getpid(), (uintptr_t)&byte, &copy, 1) == -ESRCH;
}
