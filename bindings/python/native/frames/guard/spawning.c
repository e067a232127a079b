/* Telling the running profiles of a new process before it is made. See stream/live/announce.c. */
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>

#include "guard.h"
#include "stream/live.h"

typedef int spawner(pid_t *, const char *, const posix_spawn_file_actions_t *,
		    const posix_spawnattr_t *, char *const *, char *const *);

static struct {
	void *vfork;
	spawner *posix_spawn, *posix_spawnp;
	int (*system)(const char *);
	FILE *(*popen)(const char *, const char *);
} real;

static void announce(void)
{
	int error = errno;

	hwp_announce_child();
	errno = error;
}

/* A child of vfork() shares the stack, so no frame of ours may lie between it and its caller. */
void *prepare_vfork(void);
void announced_vfork(void);

__attribute__((used, visibility("hidden"))) void *prepare_vfork(void)
{
	announce();
	return real.vfork;
}

#if defined(__x86_64__)
#define CALL_AND_JUMP "endbr64; push %rax; call prepare_vfork; pop %rcx; jmp *%rax"
#elif defined(__aarch64__)
#define CALL_AND_JUMP                                            \
	"hint #34; stp x29, x30, [sp, #-16]!; bl prepare_vfork;" \
	"ldp x29, x30, [sp], #16; mov x16, x0; br x16"
#else
#define CALL_AND_JUMP "" /* No call is redirected there. */
#endif
__asm__(".pushsection .text; .balign 16; .globl announced_vfork; .hidden announced_vfork;"
	"announced_vfork: " CALL_AND_JUMP "; .popsection");

static int announced_posix_spawn(pid_t *pid, const char *path,
				 const posix_spawn_file_actions_t *actions,
				 const posix_spawnattr_t *attributes, char *const *arguments,
				 char *const *environment)
{
	announce();
	return real.posix_spawn(pid, path, actions, attributes, arguments, environment);
}

static int announced_posix_spawnp(pid_t *pid, const char *name,
				  const posix_spawn_file_actions_t *actions,
				  const posix_spawnattr_t *attributes, char *const *arguments,
				  char *const *environment)
{
	announce();
	return real.posix_spawnp(pid, name, actions, attributes, arguments, environment);
}

static int announced_system(const char *command)
{
	announce();
	return real.system(command);
}

static FILE *announced_popen(const char *command, const char *mode)
{
	announce();
	return real.popen(command, mode);
}

void spawning_announce(void)
{
	static const struct redirection all[] = {
		REDIRECTION(announced_, vfork),	       REDIRECTION(announced_, posix_spawn),
		REDIRECTION(announced_, posix_spawnp), REDIRECTION(announced_, system),
		REDIRECTION(announced_, popen),
	};
	static bool has_tried, has_worked;

	if (!has_tried)
		has_worked = redirect_calls(all, HWP_LENGTH(all)) &&
			     pthread_atfork(announce, NULL, NULL) == 0;
	has_tried = true;
	if (has_worked)
		hwp_promise_to_announce_children();
}
