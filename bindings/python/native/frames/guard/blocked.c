/*
 * In a thread that blocks SIGTRAP, ours stays pending. It must not then be handed to the program,
 * end one of its waits, or kill the next program.
 */
#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/compiler.h"
#include "guard.h"

#define READS_SIGTRAP "the program reads SIGTRAP from a signalfd"

static struct {
	int (*sigtimedwait)(const sigset_t *, siginfo_t *, const struct timespec *);
	void *sigwaitinfo, *sigwait;
	int (*sigsuspend)(const sigset_t *);
	int (*ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);
	/* NOLINTNEXTLINE(bugprone-reserved-identifier): it is the C library's name. */
	int (*__ppoll_chk)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *,
			   size_t);
	int (*pselect)(int, fd_set *, fd_set *, fd_set *, const struct timespec *,
		       const sigset_t *);
	int (*epoll_pwait)(int, struct epoll_event *, int, int, const sigset_t *);
	int (*epoll_pwait2)(int, struct epoll_event *, int, const struct timespec *,
			    const sigset_t *);
	int (*signalfd)(int, const sigset_t *, int);
	int (*fexecve)(int, char *const *, char *const *);
	void *execveat;
} real;

static sigset_t only_trap(void)
{
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	return trap;
}

/* Returns whether it was blocked. */
static bool change_mask(int how)
{
	sigset_t trap = only_trap(), before;

	pthread_sigmask(how, &trap, &before);
	return sigismember(&before, SIGTRAP) == 1;
}

static int shared_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t own;
	int rc;

	info = info ? info : &own;
	do
		rc = real.sigtimedwait(set, info, timeout);
	while (rc == SIGTRAP && is_our_signal(info));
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

/* A wait with a mask of its own leaves SIGTRAP blocked, unless the program waits for it. */
static const sigset_t *still_blocking(const sigset_t *mask, sigset_t *changed)
{
	if (!mask || disposition_has_other_handler() || pthread_sigmask(0, NULL, changed) != 0 ||
	    sigismember(changed, SIGTRAP) != 1)
		return mask;
	*changed = *mask;
	sigaddset(changed, SIGTRAP);
	return changed;
}

#define STILL_BLOCKING(mask) still_blocking(mask, &(sigset_t){ 0 })

static int shared_sigsuspend(const sigset_t *mask)
{
	return real.sigsuspend(STILL_BLOCKING(mask));
}

static int shared_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			const sigset_t *mask)
{
	return real.ppoll(fds, count, timeout, STILL_BLOCKING(mask));
}

static int shared___ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			      const sigset_t *mask, size_t size)
{
	return real.__ppoll_chk(fds, count, timeout, STILL_BLOCKING(mask), size);
}

static int shared_pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors,
			  const struct timespec *timeout, const sigset_t *mask)
{
	return real.pselect(count, reads, writes, errors, timeout, STILL_BLOCKING(mask));
}

static int shared_epoll_pwait(int fd, struct epoll_event *events, int count, int timeout,
			      const sigset_t *mask)
{
	return real.epoll_pwait(fd, events, count, timeout, STILL_BLOCKING(mask));
}

static int shared_epoll_pwait2(int fd, struct epoll_event *events, int count,
			       const struct timespec *timeout, const sigset_t *mask)
{
	return real.epoll_pwait2(fd, events, count, timeout, STILL_BLOCKING(mask));
}

static int shared_signalfd(int fd, const sigset_t *set, int flags)
{
	sigset_t trap = only_trap();
	siginfo_t info;

	if (disposition_is_claimed() && set && sigismember(set, SIGTRAP) == 1) {
		disposition_renounce(READS_SIGTRAP);
		if (shared_sigtimedwait(&trap, &info, &(struct timespec){ 0 }) == SIGTRAP)
			syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGTRAP,
				&info);
	}
	return real.signalfd(fd, set, flags);
}

static bool is_signalfd_of_trap(const char *info_path)
{
	FILE *file = fopen(info_path, "re");
	unsigned long long mask = 0;
	char line[128];

	while (file && !mask && fgets(line, sizeof(line), file))
		if (strncmp(line, "sigmask:", strlen("sigmask:")) == 0)
			mask = strtoull(line + strlen("sigmask:"), NULL, 16);
	if (file)
		(void)fclose(file);
	return mask >> (SIGTRAP - 1) & 1;
}

static void check_signalfds(void)
{
	glob_t infos;

	if (glob("/proc/self/fdinfo/*", GLOB_NOSORT, NULL, &infos) != 0)
		return;
	for (size_t i = 0; i < infos.gl_pathc; i++)
		if (is_signalfd_of_trap(infos.gl_pathv[i]))
			disposition_renounce(READS_SIGTRAP);
	globfree(&infos);
}

static bool begin_exec(void)
{
	return disposition_is_claimed() && change_mask(SIG_UNBLOCK);
}

static int fail_exec(bool was_blocked)
{
	if (was_blocked)
		change_mask(SIG_BLOCK);
	return -1;
}

long blocked_exec(long number, const long arguments[5])
{
	bool was_blocked = begin_exec();

	direct_syscall(number, arguments);
	return fail_exec(was_blocked);
}

static int shared_execveat(int folder, const char *path, char *const *arguments,
			   char *const *environment, int flags)
{
	const long all[] = { folder, (long)path, (long)arguments, (long)environment, flags };

	return (int)blocked_exec(SYS_execveat, all);
}

static int shared_fexecve(int fd, char *const *arguments, char *const *environment)
{
	bool was_blocked = begin_exec();

	real.fexecve(fd, arguments, environment);
	return fail_exec(was_blocked);
}

#define SHARED(name) REDIRECTION(shared_, name)

bool blocked_guard(void)
{
	static const struct redirection all[] = {
		SHARED(sigtimedwait), SHARED(sigwaitinfo), SHARED(sigwait), SHARED(sigsuspend),
		SHARED(ppoll),	      SHARED(__ppoll_chk), SHARED(pselect), SHARED(epoll_pwait),
		SHARED(epoll_pwait2), SHARED(signalfd),	   SHARED(fexecve), SHARED(execveat),
	};

	if (!redirect_calls(all, HWP_LENGTH(all)))
		return false;
	check_signalfds();
	return true;
}
