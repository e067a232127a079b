/* The system calls that ask about a task by its id, on the terms of os/sys.h. */
#ifndef HWP_OS_SYS_TASK_H
#define HWP_OS_SYS_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hwp_cpuset;

/* Needs Linux 5.3, and 6.9 for a thread that is not its process's first. */
int hwp_sys_pidfd_open(int id, bool of_thread);

/* Whoever owns it, and until it has been waited for. */
bool hwp_sys_task_exists(int id);

/* Whether the process has this thread. It is true too if the kernel will not say. */
bool hwp_sys_has_thread(int pid, int tid);

bool hwp_sys_has_seccomp_filter(void);

/* Since Linux 6.12, a thread that asks for short turns gets its CPU sooner when it wakes. */
void hwp_sys_take_short_turns(void);

/* Adds those that the calling thread may run on; none if the kernel will not say. */
void hwp_sys_allowed_cpus(struct hwp_cpuset *cpus);
/* Binds the calling thread, which must be one of the library's own. */
bool hwp_sys_move_to_cpu(int cpu);

/* process_vm_readv() of one range. */
ssize_t hwp_sys_read_memory(int id, uint64_t address, void *buffer, size_t size);

/* Of this process. It is false too if the kernel will not say. */
bool hwp_sys_first_thread_has_ended(void);

#endif
