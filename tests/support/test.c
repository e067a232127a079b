#include "support/test.h"

#include <dirent.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/sanitizer.h"

/* Among the ids that systemd lends to passing services. A container has them too. */
#define FIRST_USER 61184
#define USERS 4096

char test_run_folder[] = "/tmp/hwpmu-test-XXXXXX";

void test_skip(enum skip_kind kind, const char *why)
{
	const char *ci = getenv("CI");
	FILE *skips;

	if (ci && *ci && kind != SKIP_HARDWARE && kind != SKIP_ARCHITECTURE)
		ck_abort_msg("CI may not skip this: %s", why);
	skips = fopen(test_format("%s/skips", test_run_folder), "ae");
	ck_assert_ptr_nonnull(skips);
	fprintf(skips, "SKIPPED %s: %s\n", tcase_name(), why);
	fclose(skips);
	_exit(EXIT_SUCCESS);
}

const char *test_format(const char *format, ...)
{
	/* Chained, so that a leak checker sees them as reachable. */
	static struct kept {
		struct kept *next;
		char *text;
	} * all;
	struct kept *kept = malloc(sizeof(*kept));
	va_list args;

	va_start(args, format);
	if (!kept || vasprintf(&kept->text, format, args) < 0)
		abort();
	va_end(args);
	kept->next = __atomic_exchange_n(&all, kept, __ATOMIC_SEQ_CST);
	return kept->text;
}

const char *test_data(const char *relative)
{
	const char *folder = getenv("HWPMU_TEST_DATA");
	const char *path =
		test_format("%s/%s", folder ? folder : TEST_SOURCE_DIR "/../shared/data", relative);

	if (access(path, R_OK) < 0)
		test_skip(SKIP_DATA, test_format("%s is missing; set HWPMU_TEST_DATA", relative));
	return path;
}

const char *test_folder(void)
{
	char *path = (char *)test_format("%s/XXXXXX", test_run_folder);

	ck_assert_ptr_nonnull(mkdtemp(path));
	ck_assert_int_eq(chmod(path, 0777), 0);
	return path;
}

void test_need_perf(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (fd < 0 && errno == ENOSYS)
		test_skip(SKIP_ARCHITECTURE, "this kernel or emulator has no perf events");
	if (fd < 0)
		test_skip(SKIP_PERMISSION, "this user may not open perf events");
	close(fd);
}

void test_drop_privileges(void)
{
	if (geteuid() == 0) {
		uint32_t user;

		ck_assert_int_eq(getentropy(&user, sizeof(user)), 0);
		user = FIRST_USER + user % USERS;
		ck_assert_int_eq(setgroups(0, NULL), 0);
		ck_assert_int_eq(setgid(user), 0);
		ck_assert_int_eq(setuid(user), 0);
		/* The change of user hid the process from itself in /proc. */
		ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
	}
	test_need_perf();
}

void test_wait_for_success(pid_t child)
{
	int status;

	ck_assert_int_gt(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), 0);
	ck_assert_int_eq(status, 0);
}

int test_open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	ck_assert_ptr_nonnull(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count - 3; /* ".", "..", and the folder's own */
}

void test_check_failure(int rc, const struct hwpmu_error *err, uint32_t reason, const char *part,
			const char *file, int line)
{
	ck_assert_msg(rc < 0, "%s:%d: the call succeeded", file, line);
	ck_assert_msg(rc == err->code, "%s:%d: it returned %d, but the error has %d", file, line,
		      rc, err->code);
	ck_assert_msg(err->reason == reason && strstr(err->message, part),
		      "%s:%d: wanted %s with \"%s\", got %s: %s", file, line,
		      hwpmu_reason_name(reason), part, hwpmu_reason_name(err->reason),
		      err->message);
}

void test_on_small_stack(void *(*work)(void *), void *argument)
{
	/* A sanitizer's frames are several times as large. */
	size_t bytes = UNDER_ASAN || UNDER_TSAN ? 2 << 20 : 64 << 10;
	size_t least = (size_t)sysconf(_SC_THREAD_STACK_MIN);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	ck_assert_int_eq(pthread_attr_setstacksize(&attributes, bytes > least ? bytes : least), 0);
	/* So that no large frame steps over it. */
	pthread_attr_setguardsize(&attributes, 1 << 20);
	ck_assert_int_eq(pthread_create(&thread, &attributes, work, argument), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}
