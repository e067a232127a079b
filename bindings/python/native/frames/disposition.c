/*
 * Sharing SIGTRAP with the program. By default it kills, and crash reporters take it for a crash,
 * so the kernel must never again give it to anything but our handler. The program's calls that
 * would change that come here instead. What it asks for is kept, and gets each SIGTRAP but ours.
 */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "frames.h"

#define CODE_OF_PERF 6

static trap_handler on_ours;
static struct sigaction wanted;
/* A child gets no signals of ours, and after vfork() it must not write to our memory. */
static int claimed_by;

static struct {
	int (*sigaction)(int, const struct sigaction *, struct sigaction *);
	sighandler_t (*signal)(int, sighandler_t);
	sighandler_t (*sysv_signal)(int, sighandler_t);
	sighandler_t (*sigset)(int, sighandler_t);
	int (*sigtimedwait)(const sigset_t *, siginfo_t *, const struct timespec *);
	int (*sigwaitinfo)(const sigset_t *, siginfo_t *);
	int (*sigwait)(const sigset_t *, int *);
	int (*execve)(const char *, char *const *, char *const *);
	int (*execv)(const char *, char *const *);
	int (*execvp)(const char *, char *const *);
	int (*execvpe)(const char *, char *const *, char *const *);
	void *execl, *execle, *execlp;
	int (*fexecve)(int, char *const *, char *const *);
} real;

/* The C library has no name for the word that follows the address. */
static bool is_ours(const siginfo_t *info)
{
	unsigned long data;

	if (info->si_code == SI_TIMER)
		return info->si_signo == SIGTRAP && info->si_value.sival_int == HWPMU_SIGTRAP_DATA;
	memcpy(&data, (const char *)&info->si_addr + sizeof(info->si_addr), sizeof(data));
	return info->si_signo == SIGTRAP && info->si_code == CODE_OF_PERF &&
	       data == HWPMU_SIGTRAP_DATA;
}

static void pass_on(siginfo_t *info, void *context)
{
	struct sigaction action = wanted;

	if (action.sa_handler == SIG_DFL) {
		real.sigaction(SIGTRAP, &action, NULL);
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

static void on_trap(int number, siginfo_t *info, void *context)
{
	int error = errno;

	(void)number;
	if (!is_ours(info)) {
		pass_on(info, context);
		return;
	}
	on_ours(context, info->si_code == SI_TIMER);
	errno = error;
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
	return real.sigaction(SIGTRAP, wanted.sa_handler == SIG_IGN ? &wanted : &ours, NULL);
}

static bool is_claimed(int number)
{
	return number == SIGTRAP && claimed_by == getpid();
}

static int shared_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before = wanted;
	int rc = 0;

	if (!is_claimed(number)) {
		rc = real.sigaction(number, action, old);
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

static sighandler_t set_handler(sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	return shared_sigaction(SIGTRAP, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

static sighandler_t shared_signal(int number, sighandler_t handler)
{
	return number == SIGTRAP ? set_handler(handler, SA_RESTART) : real.signal(number, handler);
}

static sighandler_t shared_sysv_signal(int number, sighandler_t handler)
{
	return number == SIGTRAP ? set_handler(handler, (int)SA_RESETHAND)
				 : real.sysv_signal(number, handler);
}

/* Returns whether it was blocked. */
static bool change_mask(int how)
{
	sigset_t trap, before;

	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	pthread_sigmask(how, &trap, &before);
	return sigismember(&before, SIGTRAP) == 1;
}

static sighandler_t shared_sigset(int number, sighandler_t handler)
{
	sighandler_t old;

	if (number != SIGTRAP || handler == SIG_HOLD)
		return real.sigset(number, handler);
	old = set_handler(handler, 0);
	return change_mask(SIG_UNBLOCK) ? SIG_HOLD : old;
}

/* A thread that blocks the signal, and waits for any, must not be handed ours. */
static int shared_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t own;
	int rc;

	info = info ? info : &own;
	do
		rc = real.sigtimedwait(set, info, timeout);
	while (rc == SIGTRAP && is_ours(info));
	return rc;
}

static int shared_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
	return shared_sigtimedwait(set, info, NULL);
}

static int shared_sigwait(const sigset_t *set, int *number)
{
	int rc;

	do
		rc = shared_sigtimedwait(set, NULL, NULL);
	while (rc < 0 && errno == EINTR);
	if (rc < 0)
		return errno;
	*number = rc;
	return 0;
}

/* A blocked signal stays pending through an exec, and would kill the next program. */
static bool begin_exec(void)
{
	return is_claimed(SIGTRAP) && change_mask(SIG_UNBLOCK);
}

static int fail_exec(bool was_blocked)
{
	if (was_blocked)
		change_mask(SIG_BLOCK);
	return -1;
}

static int shared_execve(const char *path, char *const *arguments, char *const *environment)
{
	bool was_blocked = begin_exec();

	real.execve(path, arguments, environment);
	return fail_exec(was_blocked);
}

static int shared_execv(const char *path, char *const *arguments)
{
	return shared_execve(path, arguments, environ);
}

static int shared_execvpe(const char *name, char *const *arguments, char *const *environment)
{
	bool was_blocked = begin_exec();

	real.execvpe(name, arguments, environment);
	return fail_exec(was_blocked);
}

static int shared_execvp(const char *name, char *const *arguments)
{
	return shared_execvpe(name, arguments, environ);
}

/* A child of vfork() may call these, so the list goes on the stack. */
static int exec_list(const char *path, const char *first, va_list *rest, char variant)
{
	const char **arguments;
	size_t count = 1;
	va_list counted;

	va_copy(counted, *rest);
	for (const char *word = first; word; word = va_arg(counted, const char *))
		count++;
	va_end(counted);
	arguments = __builtin_alloca(count * sizeof(*arguments));
	for (size_t i = 0; i < count; i++)
		arguments[i] = i ? va_arg(*rest, const char *) : first;
	return (variant == 'p' ? shared_execvpe : shared_execve)(
		path, (char *const *)arguments, variant == 'e' ? va_arg(*rest, char **) : environ);
}

#define EXEC_OF_LIST(name, variant)                                        \
	static int shared_##name(const char *path, const char *first, ...) \
	{                                                                  \
		va_list rest;                                              \
		int rc;                                                    \
                                                                           \
		va_start(rest, first);                                     \
		rc = exec_list(path, first, &rest, variant);               \
		va_end(rest);                                              \
		return rc;                                                 \
	}

EXEC_OF_LIST(execl, 0)
EXEC_OF_LIST(execle, 'e')
EXEC_OF_LIST(execlp, 'p')

static int shared_fexecve(int fd, char *const *arguments, char *const *environment)
{
	bool was_blocked = begin_exec();

	real.fexecve(fd, arguments, environment);
	return fail_exec(was_blocked);
}

#define SHARED(name) REDIRECTION(shared_, name)

static bool redirect_once(void)
{
	static const struct redirection all[] = {
		SHARED(sigaction),    SHARED(signal),	   SHARED(sysv_signal), SHARED(sigset),
		SHARED(sigtimedwait), SHARED(sigwaitinfo), SHARED(sigwait),	SHARED(execve),
		SHARED(execv),	      SHARED(execvp),	   SHARED(fexecve),	SHARED(execvpe),
		SHARED(execl),	      SHARED(execle),	   SHARED(execlp),
	};
	static bool has_tried, has_worked;

	if (!has_tried)
		has_worked = redirect_calls(all, HWP_LENGTH(all));
	has_tried = true;
	return has_worked;
}

const char *disposition_claim(trap_handler handler)
{
	struct sigaction now;

	if ((real.sigaction ? real.sigaction : sigaction)(SIGTRAP, NULL, &now) < 0 ||
	    (now.sa_handler != SIG_DFL && now.sa_sigaction != on_trap))
		return "the program has its own use for SIGTRAP";
	if (!redirect_once())
		return "the handler of SIGTRAP can't be protected in this process";
	if (now.sa_handler == SIG_DFL)
		wanted = now;
	on_ours = handler;
	claimed_by = getpid();
	return install() < 0 ? "SIGTRAP can't be handled" : NULL;
}
