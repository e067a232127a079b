#include "namespaces.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	ck_assert_msg(write(fd, text, strlen(text)) > 0, "%s: %s", path, strerror(errno));
	close(fd);
}

void unshare_or_skip(int flags)
{
	uid_t user = geteuid();
	gid_t group = getegid();

	test_need_perf();
	flags |= CLONE_NEWNS | (user ? CLONE_NEWUSER : 0);
	if (unshare(flags) < 0)
		test_skip(SKIP_PERMISSION, "this user may not make namespaces");
	if (flags & CLONE_NEWUSER) {
		write_file("/proc/self/setgroups", "deny");
		write_file("/proc/self/uid_map", test_format("0 %u 1", user));
		write_file("/proc/self/gid_map", test_format("0 %u 1", group));
	}
	ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
}

pid_t start_child(void (*body)(void))
{
	pid_t child = fork();

	ck_assert_int_ge(child, 0);
	if (child)
		return child;
	body();
	/* The sanitizers' checks at an exit need an ordinary /proc. */
	_exit(0);
}

void finish_child(pid_t child)
{
	int status = 0;

	/* The child's message is the test's last, unless an assertion comes after it. */
	if (waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status))
		_exit(WEXITSTATUS(status));
	ck_assert_int_eq(status, 0);
}

void run_in_child(void (*body)(void))
{
	finish_child(start_child(body));
}

void gate_init(struct gate *gate)
{
	ck_assert_int_eq(pipe(gate->fds), 0);
}

void gate_open(const struct gate *gate)
{
	if (write(gate->fds[1], "", 1) != 1)
		abort();
}

void gate_pass(const struct gate *gate)
{
	char byte;

	if (read(gate->fds[0], &byte, 1) != 1)
		abort();
}

uint64_t samples_of(struct hwpmu_profile *profile, enum hwpmu_table_kind kind, const char *name)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = kind, .limit = UINT32_MAX);
	struct hwpmu_profile_table *table;
	const struct hwpmu_code_row *code;
	const struct hwpmu_data_row *data;
	struct hwpmu_error err;
	uint64_t samples = 0;

	ASSERT_OK(hwpmu_profile_table_open(profile, &opts, &table, &err));
	for (size_t i = 0; (code = hwpmu_profile_table_code(table, i)); i++)
		samples += strcmp(code->code.symbol, name) == 0 ? code->samples : 0;
	for (size_t i = 0; (data = hwpmu_profile_table_data(table, i)); i++)
		samples += strcmp(data->object, name) == 0 ? data->samples : 0;
	hwpmu_profile_table_close(table);
	return samples;
}
