#include "os/cpu_watch.h"

#include "os/cpu.h"
#include "os/file.h"

/* The boot makes the CPUs' topology folders one after another, each with fewer inodes than this. */
#define MOST_INODES_A_FOLDER 32

/* /proc/softirqs has a column for each possible CPU, online or not, under a line of their names. */
struct softirq_table {
	struct hwp_cpuset spare_columns;
	bool is_past_names, is_in_number;
	int column;
	uint64_t number, sum;
};

static void take_character(struct softirq_table *table, const struct hwp_cpuset *watched, char c)
{
	if (c >= '0' && c <= '9') {
		table->number = table->number * 10 + (uint64_t)(c - '0');
		table->is_in_number = true;
		return;
	}
	if (table->is_in_number && table->column < HWP_MAX_CPUS) {
		if (table->is_past_names && hwp_cpuset_has(&table->spare_columns, table->column))
			table->sum += table->number;
		if (!table->is_past_names && table->number < HWP_MAX_CPUS &&
		    !hwp_cpuset_has(watched, (int)table->number))
			hwp_cpuset_add(&table->spare_columns, table->column);
		table->column++;
	}
	table->number = 0;
	table->is_in_number = false;
	if (c == '\n') {
		table->is_past_names = true;
		table->column = 0;
	}
}

/* A number that grows whenever a CPU outside `watched` is online; 0 if it can't be read. */
HWP_NOINLINE static uint64_t work_of_spares(const struct hwpmu_context *ctx,
					    const struct hwp_cpuset *watched)
{
	struct softirq_table table = { .sum = 1 };
	struct hwp_path path;
	char text[2048];
	int fd = hwp_sys_open(hwp_path(&path, ctx, "/proc/softirqs"), O_RDONLY, 0);
	ssize_t length = fd;

	while (fd >= 0 && (length = hwp_sys_read(fd, text, sizeof(text))) > 0)
		for (ssize_t i = 0; i < length; i++)
			take_character(&table, watched, text[i]);
	hwp_sys_close(fd);
	return length < 0 ? 0 : table.sum;
}

HWP_NOINLINE static uint64_t count_uevents(const struct hwpmu_context *ctx)
{
	struct hwp_path path;
	uint64_t count;

	hwp_path(&path, ctx, "/sys/kernel/uevent_seqnum");
	return hwp_file_read_u64(path.text, &count) < 0 ? 0 : count;
}

/* The folder goes when its CPU does, and comes back with a new inode. Gives a bare errno. */
HWP_NOINLINE static int find_topology(const struct hwpmu_context *ctx, int cpu, uint64_t *inode)
{
	struct hwp_path path;
	struct stat status;
	int rc = hwp_sys_stat(hwp_path(&path, ctx, "/sys/devices/system/cpu/cpu%d/topology", cpu),
			      &status);

	*inode = rc < 0 ? 0 : status.st_ino;
	return rc;
}

static uint64_t identity_of(const struct hwpmu_context *ctx, const struct hwp_cpuset *cpus)
{
	uint64_t identity = 1, inode;

	HWP_FOR_EACH_CPU(cpu, cpus) {
		int rc = find_topology(ctx, cpu, &inode);

		if (rc < 0 && rc != -ENOENT)
			return 0;
		identity = identity * 31 + inode;
	}
	return identity;
}

/* True too if that list of CPUs can't be read. */
HWP_NOINLINE static bool lists_more(const struct hwpmu_context *ctx, const char *file,
				    const struct hwp_cpuset *watched)
{
	struct hwp_cpuset listed;
	struct hwp_path path;
	char list[256];

	hwp_path(&path, ctx, "/sys/devices/system/cpu/%s", file);
	if (hwp_file_read_line(path.text, list, sizeof(list)) < 0 ||
	    hwp_cpuset_parse(list, &listed, NULL) < 0)
		return true;
	HWP_FOR_EACH_CPU(cpu, &listed)
		if (!hwp_cpuset_has(watched, cpu))
			return true;
	return false;
}

void hwp_cpu_watch_begin(const struct hwpmu_context *ctx, struct hwp_cpu_watch *watch,
			 const struct hwp_cpuset *cpus, unsigned changes)
{
	*watch = (struct hwp_cpu_watch){ .changes = changes, .cpus = *cpus };
	if ((changes & HWP_CPU_ARRIVED) && !lists_more(ctx, "possible", cpus))
		watch->changes &= ~(unsigned)HWP_CPU_ARRIVED;
	if ((watch->changes & HWP_CPU_ARRIVED) && lists_more(ctx, "present", cpus)) {
		watch->uevents = count_uevents(ctx);
		watch->work_of_spares = work_of_spares(ctx, cpus);
	}
	if (changes & HWP_CPU_LEFT)
		watch->identity = identity_of(ctx, cpus);
}

/* The table is long, so it is read only after a uevent, which each CPU sends as it comes. */
static bool spare_has_worked(const struct hwpmu_context *ctx, struct hwp_cpu_watch *watch)
{
	uint64_t uevents = count_uevents(ctx), work;

	if (uevents && uevents == watch->uevents)
		return false;
	work = work_of_spares(ctx, &watch->cpus);
	if (work == watch->work_of_spares)
		watch->uevents = uevents;
	return work && work != watch->work_of_spares;
}

unsigned hwp_cpu_watch_look(const struct hwpmu_context *ctx, struct hwp_cpu_watch *watch)
{
	uint64_t identity;

	if ((watch->changes & HWP_CPU_ARRIVED) && hwp_cpus_came_online(ctx, &watch->cpus))
		return HWP_CPU_ARRIVED;
	if (watch->work_of_spares && spare_has_worked(ctx, watch))
		return HWP_CPU_ARRIVED;
	identity = watch->identity ? identity_of(ctx, &watch->cpus) : 0;
	return identity && identity != watch->identity ? HWP_CPU_LEFT : 0;
}

bool hwp_cpu_has_returned(const struct hwpmu_context *ctx, int cpu)
{
	uint64_t first, inode;

	return find_topology(ctx, 0, &first) == 0 && find_topology(ctx, cpu, &inode) == 0 &&
	       inode - first > (uint64_t)cpu * MOST_INODES_A_FOLDER;
}
