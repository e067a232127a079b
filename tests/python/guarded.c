/* Resets SIGTRAP in each way, and then takes a signal like a tick's, which would kill it. */
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <hwpmu/runtime.h>

#include "guard.h"

static volatile sig_atomic_t taken;

static void on_signal(const ucontext_t *context, bool is_tick)
{
	volatile char needed[8192];

	(void)context;
	for (size_t i = 0; i < sizeof(needed); i++)
		needed[i] = 1;
	taken += is_tick;
}

static void renounce(const char *why)
{
	puts(why);
}

static void take_tick(void)
{
	siginfo_t info = { .si_signo = SIGTRAP, .si_code = SI_TIMER };

	info.si_value.sival_int = HWPMU_SIGTRAP_DATA;
	assert(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGTRAP, &info) == 0);
}

int main(void)
{
	sighandler_t (*volatile old_signal)(int, sighandler_t) = signal;
	long (*volatile old_syscall)(long, ...) = syscall;
	static const struct trap_user user = { on_signal, renounce };
	const long no_action[4] = { 0 };
	char *memory =
		mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert(!disposition_claim(&user));
	take_tick();
	assert(old_signal(SIGTRAP, SIG_DFL) == SIG_DFL);
	take_tick();
	assert(old_syscall(SYS_rt_sigaction, SIGTRAP, no_action, NULL, 8L) == 0);
	take_tick();
	assert(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
	assert(old_syscall(SYS_execve, "/", no_action, no_action) == -1 && errno == EACCES);

	assert(mprotect(memory, 1 << 16, PROT_NONE) == 0);
	assert(sigaltstack(&(stack_t){ .ss_sp = memory + (1 << 16), .ss_size = 12000 }, NULL) == 0);
	take_tick();
	printf("%d signals taken\n", taken);
	return 0;
}
