#include "guest.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT_SIZE 65536
#define TEST_TIME_LIMIT 300
#define UNLOAD_TRIES 3000
#define NOBODY 65534

/* Formats the caller's variable arguments into an array. */
#define FORMAT_INTO(array, format)                                        \
	do {                                                              \
		va_list args;                                             \
		va_start(args, format);                                   \
		int size = vsnprintf(array, sizeof(array), format, args); \
		va_end(args);                                             \
		ck_assert(size >= 0 && (size_t)size < sizeof(array));     \
	} while (0)

int guest_run(const char *name, TCase *tests)
{
	Suite *suite = suite_create(name);

	tcase_set_timeout(tests, TEST_TIME_LIMIT);
	suite_add_tcase(suite, tests);
	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int guest_try_load(const char *module, const char *parameters)
{
	const char *folder = getenv("HWPMU_MODULE_DIR");
	char path[PATH_MAX];

	ck_assert_msg(folder, "guest tests run only under scripts/vm");
	snprintf(path, sizeof(path), "%s/%s.ko", folder, module);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_msg(fd >= 0, "%s: %s", path, strerror(errno));
	int ret = syscall(SYS_finit_module, fd, parameters, 0) ? -errno : 0;
	close(fd);
	return ret;
}

int guest_try_unload(const char *module)
{
	return syscall(SYS_delete_module, module, O_NONBLOCK) ? -errno : 0;
}

void guest_sim_load(const char *parameters)
{
	int ret = guest_try_unload("hwpmu_sim");

	/* Processes that the last test left behind may still be dying. */
	for (int tries = 0; ret == -EWOULDBLOCK && tries < UNLOAD_TRIES; tries++) {
		usleep(10000);
		ret = guest_try_unload("hwpmu_sim");
	}
	ck_assert_msg(ret == 0 || ret == -ENOENT, "unloading hwpmu_sim: %s", strerror(-ret));
	ret = guest_try_load("hwpmu_sim", parameters);
	ck_assert_msg(ret == 0, "loading hwpmu_sim %s: %s", parameters, strerror(-ret));
}

static int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	int ret = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

static int write_script(const char *unit, const char *script)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), GUEST_SIM_DIR "/%s/control", unit);
	return write_text(path, script);
}

int guest_try_sim(const char *unit, const char *format, ...)
{
	char script[TEXT_SIZE];

	FORMAT_INTO(script, format);
	return write_script(unit, script);
}

void guest_sim(const char *unit, const char *format, ...)
{
	char script[TEXT_SIZE];

	FORMAT_INTO(script, format);
	int ret = write_script(unit, script);
	if (ret)
		ck_abort_msg("%s %.200s: %s: %s", unit, script, strerror(-ret),
			     guest_read(GUEST_SIM_DIR "/error"));
}

uint64_t guest_sim_state(const char *unit, const char *name)
{
	const char *line = guest_read(GUEST_SIM_DIR "/%s/state", unit);
	size_t length = strlen(name);

	while (strncmp(line, name, length) != 0 || line[length] != ' ') {
		line = strchr(line, '\n');
		if (!line) {
			ck_abort_msg("the state of %s has no %s", unit, name);
			return 0;
		}
		line++;
	}
	return strtoull(line + length, NULL, 0);
}

const char *guest_read(const char *path_format, ...)
{
	static char text[TEXT_SIZE];
	char path[PATH_MAX];

	FORMAT_INTO(path, path_format);
	FILE *file = fopen(path, "re");
	ck_assert_msg(file, "%s: %s", path, strerror(errno));
	size_t length = fread(text, 1, sizeof(text) - 1, file);
	ck_assert_msg(!ferror(file), "%s: %s", path, strerror(errno));
	fclose(file);
	if (length && text[length - 1] == '\n')
		length--;
	text[length] = '\0';
	return text;
}

uint64_t guest_read_number(const char *path_format, ...)
{
	char path[PATH_MAX];
	char *end;

	FORMAT_INTO(path, path_format);
	const char *text = guest_read("%s", path);
	uint64_t value = strtoull(text, &end, 0);
	ck_assert_msg(end != text && !*end, "%s holds '%.80s', not a number", path, text);
	return value;
}

bool guest_exists(const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_INTO(path, path_format);
	return access(path, F_OK) == 0;
}

void guest_write(const char *path, const char *format, ...)
{
	char text[TEXT_SIZE];

	FORMAT_INTO(text, format);
	int ret = write_text(path, text);
	ck_assert_msg(ret == 0, "writing '%.80s' to %s: %s", text, path, strerror(-ret));
}

uint32_t guest_pmu_type(const char *pmu)
{
	return (uint32_t)guest_read_number(GUEST_PMU_DIR "/%s/type", pmu);
}

uint64_t guest_allocations(void)
{
	return guest_read_number("/sys/kernel/hwpmu/allocations");
}

void guest_set_online(int cpu, bool online)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	guest_write(path, "%d", online);
}

void guest_pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(set), &set), 0);
}

void guest_become_nobody(void)
{
	ck_assert_int_eq(setgroups(0, NULL), 0);
	ck_assert_int_eq(setresgid(NOBODY, NOBODY, NOBODY), 0);
	ck_assert_int_eq(setresuid(NOBODY, NOBODY, NOBODY), 0);
	/* As after an exec: otherwise /proc/self would still belong to root. */
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
}

void guest_kill(pid_t child)
{
	int status;

	ck_assert_int_eq(kill(child, SIGKILL), 0);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
