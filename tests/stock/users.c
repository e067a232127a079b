/* An ordinary user here keeps root's capabilities in reserve: permitted, but not in effect. */
#include "stock.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USER 1000
#define DEBIAN_LOCKED_BYTES (8 << 20)

static uint64_t granted;

static void put_in_effect(uint64_t capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	ck_assert_int_eq(syscall(SYS_capget, &header, sets), 0);
	for (int i = 0; i < 2; i++) {
		sets[i].effective = sets[i].permitted & (uint32_t)(capabilities >> 32 * i);
		sets[i].inheritable = (uint32_t)(granted >> 32 * i);
	}
	ck_assert_int_eq(syscall(SYS_capset, &header, sets), 0);
}

void stock_become_user(int paranoid)
{
	const struct rlimit locked = { DEBIAN_LOCKED_BYTES, DEBIAN_LOCKED_BYTES };

	stock_write("/proc/sys/kernel/perf_event_paranoid", "%d", paranoid);
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &locked), 0);
	ck_assert_int_eq(prctl(PR_SET_KEEPCAPS, 1), 0);
	ck_assert_int_eq(setgroups(0, NULL), 0);
	ck_assert_int_eq(setresgid(USER, USER, USER), 0);
	ck_assert_int_eq(setresuid(USER, USER, USER), 0);
	put_in_effect(0);
	/* As after an exec: otherwise /proc/self would still belong to root. */
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
}

int stock_become(int index)
{
	if (index)
		stock_become_user(STOCK_ROOT + index);
	return STOCK_ROOT + index;
}

void stock_as_root(const char *format, ...)
{
	const char *command;
	pid_t child;

	STOCK_FORMAT(command, format);
	child = fork();
	ck_assert_int_ge(child, 0);
	if (child == 0) {
		put_in_effect(UINT64_MAX);
		ck_assert_int_eq(setresuid(0, 0, 0), 0);
		stock_shell("%s", command);
		_exit(EXIT_SUCCESS);
	}
	test_wait_for_success(child);
}

/* Programs that this process starts get it too. */
static void grant(int capability)
{
	granted |= UINT64_C(1) << capability;
	put_in_effect(granted);
	ck_assert_int_eq(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0), 0);
}

static void grant_named(const char *text)
{
	static const struct {
		const char *name;
		int number;
	} known[] = {
		{ "CAP_PERFMON", CAP_PERFMON },	  { "CAP_SYS_ADMIN", CAP_SYS_ADMIN },
		{ "CAP_IPC_LOCK", CAP_IPC_LOCK }, { "CAP_SYS_PTRACE", CAP_SYS_PTRACE },
		{ "CAP_SYSLOG", CAP_SYSLOG },
	};

	for (size_t i = 0; i < LENGTH(known); i++)
		if (strncmp(text, known[i].name, strlen(known[i].name)) == 0) {
			grant(known[i].number);
			return;
		}
	ck_abort_msg("can't grant %s", text);
}

static void raise_locked_memory(const char *text)
{
	const char *amount = strstr(text, " by ");
	struct rlimit limit;

	ck_assert_msg(amount, "\"%s\" names no amount", text);
	ck_assert_int_eq(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
	limit.rlim_cur += strtoull(amount + strlen(" by "), NULL, 10) * 1024;
	limit.rlim_max = limit.rlim_cur;
	put_in_effect(UINT64_MAX);
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	put_in_effect(granted);
}

/* A command ends where the sentence goes on. */
static void run_command(const char *text)
{
	static const char *const ends[] = { ", ", "; ", " and ", " or ", " (", "\n" };
	size_t length = strlen(text);

	for (size_t i = 0; i < LENGTH(ends); i++) {
		const char *end = strstr(text, ends[i]);

		if (end && (size_t)(end - text) < length)
			length = (size_t)(end - text);
	}
	/* BusyBox's sysctl sets only with -w. */
	stock_as_root("sysctl() { busybox sysctl -w \"$@\"; }; %.*s", (int)length, text);
}

void stock_apply_remedy(const char *remedy, const char *choice)
{
	const char *text = strstr(remedy, choice);

	if (!text)
		ck_abort_msg("the remedy \"%s\" lacks \"%s\"", remedy, choice);
	else if (strncmp(text, "CAP_", strlen("CAP_")) == 0)
		grant_named(text);
	else if (strncmp(text, "ulimit -l", strlen("ulimit -l")) == 0)
		raise_locked_memory(text);
	else
		run_command(text);
}
