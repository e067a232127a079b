#include "stand_in.h"

#include <unistd.h>

#include "support/fake_sys.h"
#include "support/machines.h"

#define MAX_FDS 32768

struct stand_in stand_in;
static atomic_bool needs_ibs_for_a_task[MAX_FDS];

static int open_event(struct hwp_attr *attr, int pid, int cpu, int group, unsigned long flags)
{
	bool is_ibs = attr->type == MACHINE_IBS_OP_TYPE || attr->precise_ip;
	struct hwp_attr real = *attr;
	int fd;

	if (is_ibs && pid >= 0 && stand_in.per_cpu_only)
		return -EINVAL;
	if (pid < 0 && stand_in.denies_whole_cpus)
		return -EACCES;
	if (attr->type != HWP_TYPE_SOFTWARE) {
		real.type = HWP_TYPE_SOFTWARE;
		real.config = attr->precise_ip ? HWP_SW_DUMMY : HWP_SW_PAGE_FAULTS;
		real.precise_ip = real.freq = 0;
		real.sample_period = 1;
	}
	fd = real_sys.perf_event_open(&real, pid, cpu, group, flags);
	if (fd >= 0 && fd < MAX_FDS)
		needs_ibs_for_a_task[fd] = is_ibs && pid >= 0;
	return fd;
}

static int close_event(int fd)
{
	if (fd >= 0 && fd < MAX_FDS)
		needs_ibs_for_a_task[fd] = false;
	return real_sys.close(fd);
}

static ssize_t read_event(int fd, void *to, size_t size)
{
	ssize_t got = real_sys.read(fd, to, size);
	uint64_t *running_ns = (uint64_t *)to + 2;

	if (got > 0 && fd < MAX_FDS && needs_ibs_for_a_task[fd] && stand_in.is_held)
		*running_ns = 0;
	return got;
}

struct hwpmu_context *stand_in_boot(void)
{
	const char *root = test_folder();

	test_need_perf();
	if (geteuid())
		test_skip(SKIP_PERMISSION, "sampling CPUs needs root");
	tree_link(root, "proc", "/proc");
	tree_link(root, "sys/devices/system", "/sys/devices/system");
	machine_add_pmu(root, "cpu", HWP_TYPE_RAW, "format/event=config:0-7");
	machine_add_ibs(root, 0);
	fake_sys.perf_event_open = open_event;
	fake_sys.close = close_event;
	fake_sys.read = read_event;
	return tree_context(root);
}
