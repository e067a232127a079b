#include "os/perf.h"

#include <inttypes.h>
#include <string.h>

#include "core/context.h"

#define TORN_GROUP_TRIES 200

enum {
	SW_CONTEXT_SWITCHES = 3,
	SW_CPU_MIGRATIONS = 4,
	SW_CGROUP_SWITCHES = 11
};

bool hwp_attr_needs_kernel(const struct hwp_attr *attr)
{
	if (attr->type != HWP_TYPE_SOFTWARE)
		return attr->type == HWP_TYPE_TRACEPOINT;
	return attr->config == SW_CONTEXT_SWITCHES || attr->config == SW_CPU_MIGRATIONS ||
	       attr->config == SW_CGROUP_SWITCHES;
}

static void print_field(struct hwp_text *text, const char *name, uint64_t value)
{
	if (value)
		hwp_text_printf(text, value < 10 ? " %s=%" PRIu64 : " %s=0x%" PRIx64, name, value);
}

void hwp_attr_print(const struct hwp_attr *attr, struct hwp_text *text)
{
#define FIELD(name) print_field(text, #name, (uint64_t)attr->name)
	hwp_text_printf(text, "type=%" PRIu32, attr->type);
	FIELD(config);
	FIELD(config1);
	FIELD(config2);
	FIELD(config3);
	FIELD(bp_type);
	FIELD(sample_period);
	FIELD(freq);
	FIELD(sample_type);
	FIELD(read_format);
	FIELD(branch_sample_type);
	FIELD(sample_regs_user);
	FIELD(sample_regs_intr);
	FIELD(sample_stack_user);
	FIELD(sample_max_stack);
	FIELD(precise_ip);
	FIELD(disabled);
	FIELD(inherit);
	FIELD(inherit_thread);
	FIELD(enable_on_exec);
	FIELD(pinned);
	FIELD(exclusive);
	FIELD(exclude_user);
	FIELD(exclude_kernel);
	FIELD(exclude_hv);
	FIELD(exclude_idle);
	FIELD(exclude_host);
	FIELD(exclude_guest);
	FIELD(exclude_callchain_kernel);
	FIELD(exclude_callchain_user);
	FIELD(mmap);
	FIELD(mmap2);
	FIELD(mmap_data);
	FIELD(build_id);
	FIELD(comm);
	FIELD(comm_exec);
	FIELD(task);
	FIELD(sample_id_all);
	FIELD(use_clockid);
	FIELD(clockid);
	FIELD(watermark);
	FIELD(wakeup);
#undef FIELD
}

static void log_open(const struct hwpmu_context *ctx, const struct hwp_attr *attr,
		     struct hwp_place place, int group_fd, int result)
{
	struct hwp_text text = { 0 };

	hwp_attr_print(attr, &text);
	if (!text.failed)
		hwp_log(ctx, HWPMU_LOG_DEBUG, "perf_event_open(%s; %s %d, cpu %d, group %d) = %d",
			text.data, place.is_cgroup ? "cgroup" : "pid", place.pid, place.cpu,
			group_fd, result);
	hwp_text_free(&text);
}

static bool fits_in(const struct hwp_attr *attr, uint32_t size)
{
	static const struct hwp_attr zeroes;

	return size >= HWP_ATTR_SIZE_FIRST && size < sizeof(*attr) &&
	       memcmp((const char *)attr + size, &zeroes, sizeof(*attr) - size) == 0;
}

bool hwp_await_whole_group(int try)
{
	if (try >= TORN_GROUP_TRIES)
		return false;
	hwp_sys_poll(NULL, 0, try < TORN_GROUP_TRIES / 2 ? 0 : 10);
	return true;
}

int hwp_perf_open_dummy(int tid)
{
	struct hwp_attr dummy = { .type = HWP_TYPE_SOFTWARE,
				  .size = HWP_ATTR_SIZE_FIRST,
				  .config = HWP_SW_DUMMY,
				  .disabled = 1,
				  .exclude_kernel = 1,
				  .exclude_hv = 1 };

	return hwp_sys_perf_event_open(&dummy, tid, -1, -1, 0);
}

/* 0, or why the plainest of events is refused. */
static int try_task(int tid)
{
	int fd = hwp_perf_open_dummy(tid);

	hwp_sys_close(fd);
	return HWP_MIN(fd, 0);
}

bool hwp_perf_is_forbidden(int tid)
{
	int rc = try_task(tid);

	return rc == -EACCES || rc == -EPERM;
}

int hwp_perf_open(const struct hwpmu_context *ctx, const struct hwp_attr *attr,
		  struct hwp_place place, int group_fd)
{
	unsigned long flags = place.is_cgroup ? HWP_OPEN_PID_CGROUP : 0;
	/* The kernel writes its own size into an attribute that it finds too new. */
	struct hwp_attr copy = *attr;
	int fd;

	copy.size = sizeof(copy);
	fd = hwp_sys_perf_event_open(&copy, place.pid, place.cpu, group_fd, flags);
	if (fd == -E2BIG && fits_in(&copy, copy.size)) {
		hwp_log(ctx, HWPMU_LOG_WARNING,
			"this kernel takes attributes of %" PRIu32
			" bytes; nothing past that is used",
			copy.size);
		fd = hwp_sys_perf_event_open(&copy, place.pid, place.cpu, group_fd, flags);
	}
	/* Newer kernels answer so when the thread has exited since its leader was opened. */
	if (fd == -ENODEV && group_fd >= 0 && place.pid > 0 && !place.is_cgroup &&
	    try_task(place.pid) == -ESRCH)
		fd = -ESRCH;
	if (hwp_log_wanted(ctx, HWPMU_LOG_DEBUG))
		log_open(ctx, attr, place, group_fd, fd);
	return fd;
}
