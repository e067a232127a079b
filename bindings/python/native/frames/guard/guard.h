/*
 * Keeping the program safe from the SIGTRAP that follows each sample. Nothing here knows Python.
 */
#ifndef HWPMU_PYTHON_GUARD_H
#define HWPMU_PYTHON_GUARD_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* disposition.c */

struct trap_user {
	void (*on_signal)(const ucontext_t *context, bool is_tick);
	/* Must stop the signals for good, before it returns. `why` lasts. */
	void (*renounce)(const char *why);
};

/* Gives our signals to the user for good, or returns a sentence on why that is not safe. */
const char *disposition_claim(const struct trap_user *user);
/* False in a child, which gets no signals of ours, and after vfork() must not write to memory. */
bool disposition_is_claimed(void);
bool disposition_has_other_handler(void);
void disposition_renounce(const char *why);
bool is_our_signal(const siginfo_t *info);

/* blocked.c */

bool blocked_guard(void);
/* execve() and execveat(), with their arguments and results. */
long blocked_exec(long number, const long arguments[5]);

/* alternate_stack.c */

bool alternate_stack_guard(void);
/* For a signal handler. Makes the call on a spare stack if need be, or not if none is free. */
void call_with_room(void (*function)(siginfo_t *, ucontext_t *), siginfo_t *info,
		    ucontext_t *context);

/* spawning.c: from now on. If that can't be done, profiles with children raise no signals. */
void spawning_announce(void);

/* redirect.c */

struct redirection {
	const char *name;
	void *replacement;
	void **original;
};

/* To PREFIX_NAME, with the original in the file's `real.NAME`. */
#define REDIRECTION(prefix, name)                                \
	{                                                        \
#name, (void *)prefix##name, (void **)&real.name \
	}

/* Sends every binary's calls of these functions of the C library to others, also later ones'. */
bool redirect_calls(const struct redirection *all, size_t count);

/* detour.c */

typedef int sigaction_fn(int number, const struct sigaction *action, struct sigaction *old);

struct detours {
	sigaction_fn *sigaction, **real_sigaction;
	int (*execve)(const char *path, char *const *arguments, char *const *environment);
	/* For syscall() with rt_sigaction, execve or execveat. */
	long (*syscall)(long first, long second, long third, long fourth, long fifth, long number);
};

/* Has the C library's own functions lead to these, so that no pointer to them gets past. */
bool detour_calls(const struct detours *detours);
/* As syscall(), without the detour. */
long direct_syscall(long number, const long arguments[5]);

#endif
