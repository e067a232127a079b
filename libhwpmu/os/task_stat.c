#include "os/task_stat.h"

#include <string.h>
#include <unistd.h>

#include "core/parse.h"
#include "os/proc.h"

/* The places of fields in a stat file, counted from the state. */
enum {
	USER_TICKS = 11,
	KERNEL_TICKS = 12,
	CHILD_USER_TICKS = 13,
	CHILD_KERNEL_TICKS = 14,
	FIELDS
};

struct task_stat {
	char state;
	uint64_t fields[FIELDS];
};

static int read_stat(const struct hwpmu_context *ctx, int id, bool is_thread, struct task_stat *out)
{
	struct hwp_path path;
	char line[1280];
	const char *at;
	int rc, number = hwp_proc_find(ctx, (uint32_t)id);

	if (number < 0)
		return number;
	if (is_thread)
		hwp_path(&path, ctx, "/proc/%d/task/%d/stat", number, number);
	else
		hwp_path(&path, ctx, "/proc/%d/stat", number);
	rc = hwp_file_read_line(path.text, line, sizeof(line));
	if (rc < 0)
		return rc == -ENOENT ? -ESRCH : rc;
	/* The name before it may hold any character. */
	at = strrchr(line, ')');
	if (!at || at[1] != ' ')
		return -EBADMSG;
	at += 2;
	*out = (struct task_stat){ .state = *at };
	for (int field = 1; field < FIELDS; field++) {
		at = strchr(at, ' ');
		if (!at)
			return -EBADMSG;
		at++;
		hwp_scan_u64(&at, 10, &out->fields[field]);
	}
	return 0;
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static int add_usage(int who, struct hwp_cpu_times *times)
{
	struct rusage usage;

	if (getrusage(who, &usage) < 0)
		return -errno;
	times->user += nanoseconds(usage.ru_utime);
	times->kernel += nanoseconds(usage.ru_stime);
	return 0;
}

int hwp_task_cpu_times(const struct hwpmu_context *ctx, int pid, int tid, bool with_children,
		       struct hwp_cpu_times *out)
{
	uint64_t tick_ns = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
	struct task_stat stat;
	int rc;

	*out = (struct hwp_cpu_times){ 0 };
	if (tid ? tid == hwp_sys_gettid() : pid == hwp_sys_getpid()) {
		rc = add_usage(tid ? RUSAGE_THREAD : RUSAGE_SELF, out);
		return rc == 0 && with_children ? add_usage(RUSAGE_CHILDREN, out) : rc;
	}
	rc = read_stat(ctx, tid ? tid : pid, tid != 0, &stat);
	if (rc < 0)
		return rc;
	out->user = stat.fields[USER_TICKS] * tick_ns;
	out->kernel = stat.fields[KERNEL_TICKS] * tick_ns;
	if (with_children) {
		out->user += stat.fields[CHILD_USER_TICKS] * tick_ns;
		out->kernel += stat.fields[CHILD_KERNEL_TICKS] * tick_ns;
	}
	return 0;
}

void hwp_task_await_memory(const struct hwpmu_context *ctx, int tid)
{
	int number = hwp_proc_find(ctx, (uint32_t)tid);
	struct hwp_path path;
	char start[2];

	/* The kernel takes this file from the task's memory, under the lock that a fork holds. */
	if (number > 0)
		hwp_file_read_line(hwp_path(&path, ctx, "/proc/%d/cmdline", number), start,
				   sizeof(start));
}

int hwp_task_is_busy(const struct hwpmu_context *ctx, int tid)
{
	struct task_stat stat;
	int rc = read_stat(ctx, tid, true, &stat);

	if (rc < 0)
		return rc == -ESRCH || rc == -EACCES || rc == -EPERM || rc == HWP_NO_PROC ? 0 : rc;
	return stat.state == 'R' || stat.state == 'D';
}
