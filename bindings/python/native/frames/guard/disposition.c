/*
 * Sharing SIGTRAP with the program. By default it kills, and crash reporters take it for a crash,
 * so the kernel must never again give it to anything but our handler. The program's calls that
 * would change that come here instead. What it asks for is kept, and gets each SIGTRAP but ours.
 */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <hwpmu/runtime.h>

#include "guard.h"

#define CODE_OF_PERF 6

static const struct trap_user *user;
static struct sigaction wanted;
static sigaction_fn *real_sigaction = sigaction;
static int claimed_by;
static _Atomic(const char *) why_renounced;

/* The C library has no name for the word that follows the address. */
bool is_our_signal(const siginfo_t *info)
{
	unsigned long data;

	if (info->si_code == SI_TIMER)
		return info->si_signo == SIGTRAP && info->si_value.sival_int == HWPMU_SIGTRAP_DATA;
	memcpy(&data, (const char *)&info->si_addr + sizeof(info->si_addr), sizeof(data));
	return info->si_signo == SIGTRAP && info->si_code == CODE_OF_PERF &&
	       data == HWPMU_SIGTRAP_DATA;
}

__attribute__((noinline)) static void pass_on(siginfo_t *info, void *context)
{
	struct sigaction action = wanted;

	if (action.sa_handler == SIG_DFL) {
		real_sigaction(SIGTRAP, &action, NULL);
		(void)raise(SIGTRAP);
	}
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
		return;
	if (action.sa_flags & SA_RESETHAND)
		wanted = (struct sigaction){ .sa_handler = SIG_DFL };
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(SIGTRAP, info, context);
	else
		action.sa_handler(SIGTRAP);
}

static void take_ours(siginfo_t *info, ucontext_t *context)
{
	int error = errno;

	user->on_signal(context, info->si_code == SI_TIMER);
	errno = error;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	(void)number;
	if (is_our_signal(info))
		call_with_room(take_ours, info, context);
	else
		pass_on(info, context);
}

/*
 * Ours comes only once a system call is over. But if another signal has ended that call, our flags
 * may decide whether it starts again, and Python counts on its not doing so.
 */
static int install(void)
{
	struct sigaction ours = { .sa_sigaction = on_trap,
				  .sa_flags = SA_SIGINFO | SA_ONSTACK |
					      (wanted.sa_flags & SA_RESTART) };

	/* Another handler could leave by longjmp(), with a lane still taken. */
	sigfillset(&ours.sa_mask);
	sigdelset(&ours.sa_mask, SIGSEGV);
	sigdelset(&ours.sa_mask, SIGBUS);
	return real_sigaction(SIGTRAP, wanted.sa_handler == SIG_IGN ? &wanted : &ours, NULL);
}

bool disposition_is_claimed(void)
{
	return claimed_by == getpid();
}

bool disposition_has_other_handler(void)
{
	return wanted.sa_handler != SIG_DFL && wanted.sa_handler != SIG_IGN;
}

void disposition_renounce(const char *why)
{
	if (!atomic_exchange(&why_renounced, why))
		user->renounce(why);
}

static int shared_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before = wanted;
	int rc = 0;

	if (number != SIGTRAP || !disposition_is_claimed()) {
		rc = real_sigaction(number, action, old);
		if (rc == 0 && old && old->sa_sigaction == on_trap)
			*old = before;
		return rc;
	}
	if (action && action->sa_sigaction != on_trap) {
		wanted = *action;
		rc = install();
	}
	if (old)
		*old = before;
	return rc;
}

/* As the kernel takes it, on both architectures. */
struct raw_action {
	sighandler_t handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static long share_raw_action(const struct raw_action *raw, struct raw_action *raw_old)
{
	struct sigaction action = { 0 }, old;

	if (raw) {
		action.sa_handler = raw->handler;
		action.sa_flags = (int)raw->flags;
		memcpy(&action.sa_mask, &raw->mask, sizeof(raw->mask));
	}
	if (shared_sigaction(SIGTRAP, raw ? &action : NULL, &old) < 0)
		return -1;
	if (raw_old) {
		*raw_old = (struct raw_action){ old.sa_handler, (unsigned)old.sa_flags,
						old.sa_restorer };
		memcpy(&raw_old->mask, &old.sa_mask, sizeof(raw_old->mask));
	}
	return 0;
}

static long shared_syscall(long first, long second, long third, long fourth, long fifth,
			   long number)
{
	const long arguments[] = { first, second, third, fourth, fifth };

	if (number != SYS_rt_sigaction)
		return blocked_exec(number, arguments);
	if ((int)first != SIGTRAP || fourth != sizeof(uint64_t))
		return direct_syscall(number, arguments);
	return share_raw_action((const struct raw_action *)second, (struct raw_action *)third);
}

static int shared_execve(const char *path, char *const *arguments, char *const *environment)
{
	const long all[5] = { (long)path, (long)arguments, (long)environment };

	return (int)blocked_exec(SYS_execve, all);
}

static bool guard_once(void)
{
	static const struct detours detours = { shared_sigaction, &real_sigaction, shared_execve,
						shared_syscall };
	static bool has_tried, has_worked;

	if (!has_tried)
		has_worked = blocked_guard() && alternate_stack_guard() && detour_calls(&detours);
	has_tried = true;
	return has_worked;
}

const char *disposition_claim(const struct trap_user *new_user)
{
	struct sigaction now;

	user = new_user;
	if (real_sigaction(SIGTRAP, NULL, &now) < 0 ||
	    (now.sa_handler != SIG_DFL && now.sa_sigaction != on_trap))
		return "the program has its own use for SIGTRAP";
	if (!guard_once())
		return "the handler of SIGTRAP can't be protected in this process";
	if (atomic_load(&why_renounced))
		return atomic_load(&why_renounced);
	if (now.sa_handler == SIG_DFL)
		wanted = now;
	claimed_by = getpid();
	return install() < 0 ? "SIGTRAP can't be handled" : NULL;
}
