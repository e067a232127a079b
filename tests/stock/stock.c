#include "stock.h"

#include <fcntl.h>
#include <regex.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODEL "/proc/model"
#define WAS_OFFLINE "/tmp/a-cpu-was-offline"
#define SETTINGS "/proc/sys/kernel/perf_"

const char *stock_vformat(const char *format, va_list args)
{
	char *text;
	const char *kept;

	ck_assert_int_ge(vasprintf(&text, format, args), 0);
	kept = test_format("%s", text);
	free(text);
	return kept;
}

static const char *read_all(FILE *file)
{
	char *text = NULL;
	size_t size = 0;
	ssize_t length = getdelim(&text, &size, '\0', file);
	const char *kept;

	if (length > 0 && text[length - 1] == '\n')
		length--;
	kept = length > 0 ? test_format("%.*s", (int)length, text) : "";
	free(text);
	return kept;
}

const char *stock_read(const char *path_format, ...)
{
	const char *path, *text;
	FILE *file;

	STOCK_FORMAT(path, path_format);
	file = fopen(path, "re");
	ck_assert_msg(file, "%s: %s", path, strerror(errno));
	text = read_all(file);
	fclose(file);
	return text;
}

void stock_write(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	const char *text;

	ck_assert_msg(fd >= 0, "%s: %s", path, strerror(errno));
	STOCK_FORMAT(text, format);
	if (write(fd, text, strlen(text)) < 0)
		ck_abort_msg("writing \"%.200s\" to %s: %s", text, path, strerror(errno));
	close(fd);
}

const char *stock_try_shell(int *status, const char *format, ...)
{
	const char *command, *output;
	FILE *pipe;
	int ended;

	STOCK_FORMAT(command, format);
	pipe = popen(test_format("exec 2>&1; %s", command), "re"); /* NOLINT(cert-env33-c) */
	ck_assert_ptr_nonnull(pipe);
	output = read_all(pipe);
	ended = pclose(pipe);
	if (status)
		*status = WIFEXITED(ended) ? WEXITSTATUS(ended) : -1;
	else
		ck_assert_msg(ended == 0, "%.200s failed: %.1500s", command, output);
	return output;
}

void stock_assert_matches(const char *text, const char *pattern)
{
	regex_t compiled;

	ck_assert_int_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
	ck_assert_msg(regexec(&compiled, text, 0, NULL, 0) == 0, "no /%s/ in:\n%.3000s", pattern,
		      text);
	regfree(&compiled);
}

/* What a page may take for granted. */
static const char *setting_of(const char *interpreter)
{
	if (strcmp(interpreter, "sh") == 0)
		return "set -e; sudo() { \"$@\"; }";
	return "import hwpmu; work = lambda: sum(range(2_000_000))";
}

const char *stock_run_block(const char *interpreter, const char *page, const char *text)
{
	const char *output = stock_shell(
		"block=$(/manual/scripts/manual-block %s '%s') && %s -c '%s\n'\"$block\"", page,
		text, interpreter, setting_of(interpreter));

	printf("%s, the block with \"%s\":\n%s\n", page, text, output);
	fflush(stdout);
	return output;
}

void stock_model(const char *format, ...)
{
	const char *script;

	STOCK_FORMAT(script, format);
	stock_write(MODEL, "%s", script);
}

uint64_t stock_model_value(const char *name)
{
	const char *line =
		strstr(test_format("\n%s", stock_read(MODEL)), test_format("\n%s ", name));

	if (!line)
		ck_abort_msg("the model has no %s", name);
	return line ? strtoull(line + strlen(name) + 2, NULL, 0) : 0;
}

bool stock_is(const char *tag)
{
	const char *tags = getenv("STOCK_TAGS");

	return tags && strstr(test_format(" %s ", tags), test_format(" %s ", tag));
}

bool stock_kernel_since(int major, int minor)
{
	struct utsname system;

	return uname(&system) == 0 &&
	       strverscmp(system.release, test_format("%d.%d", major, minor)) >= 0;
}

void stock_pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(set), &set), 0);
}

static const char *online_file(int cpu)
{
	return test_format("/sys/devices/system/cpu/cpu%d/online", cpu);
}

void stock_set_online(int cpu, bool online)
{
	if (!online)
		close(creat(WAS_OFFLINE, 0600));
	stock_write(online_file(cpu), "%d", online);
}

/* The kernel takes a new limit only while it may lower that by itself. */
void stock_set_sample_limit(unsigned per_second)
{
	stock_write(SETTINGS "cpu_time_max_percent", "25");
	stock_write(SETTINGS "event_max_sample_rate", "%u", per_second);
	stock_write(SETTINGS "cpu_time_max_percent", "0");
}

/*
 * Linux 7.3 forgets the size of PEBS records when a CPU comes back, and drops them until an event
 * needs other fields. One that needs none puts that right.
 */
static void mend_pebs(int cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.sample_period = 1 << 30,
					.sample_type = PERF_SAMPLE_IP,
					.precise_ip = 2 };
	const char *pmu = !stock_is("hybrid") ? "cpu" : cpu ? "cpu_atom" : "cpu_core";
	int fd;

	attr.type = (uint32_t)strtoul(stock_read(STOCK_PMU_DIR "/%s/type", pmu), NULL, 10);
	attr.config = 0x3c;
	fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
	ck_assert_int_ge(fd, 0);
	close(fd);
}

void stock_reset(void)
{
	/* These tests change the kernel's settings, which nobody wants on a real machine. */
	ck_assert_msg(getenv("STOCK_TAGS"), "this test runs only under ./dev vm --stock");
	if (access("/proc/self", F_OK) < 0)
		ck_assert_int_eq(mount("proc", "/proc", "proc", 0, NULL), 0);
	if (access(MODEL, F_OK) == 0)
		stock_model("reset");
	stock_write(SETTINGS "event_paranoid", "2");
	stock_write(SETTINGS "event_mlock_kb", "516");
	if (strcmp(stock_read(SETTINGS "event_max_sample_rate"), "100000") != 0)
		stock_set_sample_limit(100000);
	for (int cpu = 1; access(online_file(cpu), F_OK) == 0; cpu++)
		stock_set_online(cpu, true);
	if (stock_is("intel") && unlink(WAS_OFFLINE) == 0)
		mend_pebs(1);
}
