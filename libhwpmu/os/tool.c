#include "os/tool.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/cancel.h"
#include "core/parse.h"
#include "os/sys.h"

/* The rest could translate its output, or send it to the network for debug files. */
static const char *const passed_on[] = { "PATH=", "LD_LIBRARY_PATH=" };

static int spawn(const char *const *words, const posix_spawn_file_actions_t *actions, pid_t *pid)
{
	char *variables[HWP_LENGTH(passed_on) + 1] = { 0 };
	size_t count = 0;

	for (char **at = environ; at && *at; at++)
		for (size_t i = 0; i < HWP_LENGTH(passed_on); i++)
			if (count < HWP_LENGTH(passed_on) && hwp_starts_with(*at, passed_on[i]))
				variables[count++] = *at;
	return posix_spawnp(pid, words[0], actions, NULL, (char *const *)(uintptr_t)words,
			    variables);
}

static int run(const char *const *words, int input, int output)
{
	posix_spawn_file_actions_t actions;
	int status = 0, code = posix_spawn_file_actions_init(&actions);
	pid_t pid;

	if (code)
		return -code;
	code = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!code)
		code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!code)
		code = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
							O_WRONLY, 0);
	if (!code)
		code = spawn(words, &actions, &pid);
	posix_spawn_file_actions_destroy(&actions);
	if (code)
		return -code;
	/* A host that reaps all children takes the status, but the child has then ended too. */
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return status ? -ENOEXEC : 0;
}

int hwp_tool_run(const char *const *words, int input, struct hwp_text *out)
{
	char chunk[4096];
	ssize_t got = 1;
	int output, rc;

	/* The PATH of a setuid host is its caller's. */
	if (getauxval(AT_SECURE))
		return -EPERM;
	output = hwp_sys_memfd("hwpmu-tool");
	rc = output < 0 ? output : HWP_UNCANCELLED(run(words, input, output));
	for (uint64_t at = 0; rc == 0 && got > 0; at += (uint64_t)got) {
		got = hwp_sys_pread(output, chunk, sizeof(chunk), at);
		hwp_text_add(out, chunk, (size_t)HWP_MAX(got, 0));
		rc = out->failed ? -ENOMEM : (int)HWP_MIN(got, 0);
	}
	hwp_sys_close(output);
	return rc;
}
