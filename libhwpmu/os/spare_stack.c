#include "os/spare_stack.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "os/sys.h"
#include "os/thread.h"

#define STACK_BYTES ((size_t)4 << 20)

#ifdef __GLIBC__

struct job {
	void *(*work)(void *);
	void *argument;
};

/* makecontext() passes nothing wider than an int. */
static void do_job(unsigned high, unsigned low)
{
	const struct job *job = (const struct job *)(uintptr_t)((uint64_t)high << 32 | low);

	job->work(job->argument);
}

int hwp_spare_stack_run(struct hwp_spare_stack *stack, void *(*work)(void *), void *argument)
{
	struct job job = { work, argument };
	uint64_t address = (uintptr_t)&job;
	ucontext_t caller, callee;

	if (!stack->memory) {
		int rc = hwp_sys_mmap(STACK_BYTES, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1,
				      &stack->memory);

		if (rc < 0)
			return rc;
	}
	if (getcontext(&callee) < 0)
		return -errno;
	callee.uc_stack = (stack_t){ .ss_sp = stack->memory, .ss_size = STACK_BYTES };
	callee.uc_link = &caller;
	/* A handler, such as a garbage collector's, may expect to be on its thread's own stack. */
	sigfillset(&callee.uc_sigmask);
	makecontext(&callee, (void (*)(void))do_job, 2, (unsigned)(address >> 32),
		    (unsigned)address);
	return swapcontext(&caller, &callee) < 0 ? -errno : 0;
}

#else

/* Other C libraries can't switch stacks, but a thread of ours has a large one. */
int hwp_spare_stack_run(struct hwp_spare_stack *stack, void *(*work)(void *), void *argument)
{
	pthread_t thread;
	int rc = hwp_sys_thread_create(&thread, work, argument);

	(void)stack;
	if (rc == 0)
		hwp_thread_join(thread);
	return rc;
}

#endif

void hwp_spare_stack_free(struct hwp_spare_stack *stack)
{
	if (stack->memory)
		hwp_sys_munmap(stack->memory, STACK_BYTES);
	stack->memory = NULL;
}
