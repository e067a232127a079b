/* The library's side of the hwpmu_cqm PMU, on a machine tree with scripted events. */
#include <sys/mman.h>
#include <unistd.h>

#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

#define PMU TREE_PMUS "/hwpmu_cqm/"
#define WORD(bytes, state, detail) ((bytes) | (uint64_t)(state) << 32 | (uint64_t)(detail) << 36)
#define COVERAGE 0x12
#define WORDS_PER_EVENT 8

enum {
	UNMEASURED,
	FRESH,
	WARMING,
	ESTIMATED,
	STALE,
	PARTIAL,
	UNAVAILABLE
};

/* What the readers of cache 0 and of cache 4 give. */
static uint64_t words[2];

static int open_event(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	int fd = memfd_create("event", MFD_CLOEXEC);
	uint64_t count =
		(attr->config & 0xff) == COVERAGE ? 250000 : words[attr->config >> 32 == 4];

	(void)pid, (void)cpu, (void)group_fd, (void)flags;
	ck_assert_uint_eq(attr->type, 42);
	for (off_t i = 0; i < WORDS_PER_EVENT; i++)
		ck_assert_int_eq(pwrite(fd, &count, 8, i * 8), 8);
	return fd;
}

static int give_id(int fd, unsigned long request, uintptr_t argument)
{
	ck_assert_uint_eq(request, HWP_IOC_ID);
	*(uint64_t *)argument = (uint64_t)fd; /* NOLINT(performance-no-int-to-ptr) */
	return 0;
}

static struct hwpmu_context *machine(const char *domains)
{
	const char *root = tree_new(2);

	tree_write(root, PMU "type", "42\n");
	tree_write(root, PMU "num_rmids", "8\n");
	tree_write(root, PMU "domains", domains);
	tree_write(root, PMU "refresh", "");
	tree_write(root, PMU "caps/simulated", "1\n");
	fake_sys.perf_event_open = open_event;
	fake_sys.ioctl = give_id;
	return tree_context(root);
}

static int measure(struct hwpmu_context *ctx, uint32_t scope, struct hwpmu_value *out,
		   struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, monitor_opts, .flags = HWPMU_CQM_ROTATE);
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.scope = scope);
	const struct hwpmu_cqm_usage *usage;
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group = NULL;
	int rc = hwpmu_cqm_monitor_open(ctx, &monitor_opts, &monitor, err);

	if (rc == 0)
		rc = hwpmu_cqm_group(monitor, &opts, &group, err);
	if (rc == 0)
		rc = hwpmu_cqm_read(group, &usage, err);
	if (rc == 0)
		*out = usage->occupancy;
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	return rc;
}

static const struct reading {
	uint64_t words[2];
	uint32_t status;
	uint64_t bytes;
} readings[] = {
	{ { WORD(64, FRESH, 1000000), WORD(128, FRESH, 1000000) }, HWPMU_STATUS_ESTIMATED, 192 },
	{ { WORD(64, WARMING, 1000000), WORD(0, WARMING, 1000000) }, HWPMU_STATUS_WARMING_UP, 64 },
	{ { WORD(64, ESTIMATED, 250000), WORD(64, ESTIMATED, 250000) },
	  HWPMU_STATUS_ESTIMATED,
	  128 },
	{ { WORD(64, STALE, 1500), WORD(64, STALE, 1500) }, HWPMU_STATUS_STALE, 128 },
	{ { WORD(64, FRESH, 1000000), WORD(64, PARTIAL, 1000000) }, HWPMU_STATUS_PARTIAL, 128 },
	{ { WORD(64, FRESH, 1000000), WORD(0, UNAVAILABLE, 0) }, HWPMU_STATUS_PARTIAL, 64 },
	{ { WORD(0, UNMEASURED, 0), WORD(0, UNMEASURED, 0) }, HWPMU_STATUS_NOT_MEASURED, 0 },
};

TEST_EACH(the_drivers_state_becomes_the_values_status, LENGTH(readings))
{
	struct hwpmu_context *ctx = machine("0,4\n");
	struct hwpmu_value value = { 0 };
	struct hwpmu_error err;

	memcpy(words, readings[_i].words, sizeof(words));
	ASSERT_OK(measure(ctx, HWPMU_SCOPE_PROCESS, &value, &err));
	ck_assert_uint_eq(value.status, readings[_i].status);
	ck_assert_uint_eq(value.count, readings[_i].bytes);
	/* The process was running before its group. */
	ck_assert(!(value.flags & HWPMU_VALUE_LOWER_BOUND) == !value.status);
	if (words[0] == WORD(64, ESTIMATED, 250000) || value.status == HWPMU_STATUS_STALE)
		ck_assert_double_eq_tol(value.coverage, 0.25, 1e-9);
	if (value.status == HWPMU_STATUS_STALE)
		ck_assert_uint_eq(value.age_ns, 1500000000);
	hwpmu_context_close(ctx);
}

static int unbound_events;

static int open_unbound(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	unbound_events++;
	return open_event(attr, pid, cpu, group_fd, flags);
}

static ssize_t bind_events(int fd, const void *bytes, size_t size, uint64_t offset)
{
	unbound_events = 0;
	return real_sys.pwrite(fd, bytes, size, offset);
}

/* An event on a CPU tags nothing until the driver binds it, as a write to `refresh` makes it do. */
TEST(cpus_that_return_are_tagged_by_the_end_of_the_tick)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_context *ctx = machine("0,4\n");
	const struct hwpmu_cqm_usage *usage;
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group;
	struct hwpmu_error err;

	words[0] = words[1] = WORD(64, PARTIAL, 1000000);
	ASSERT_OK(hwpmu_cqm_monitor_open(ctx, NULL, &monitor, &err));
	ASSERT_OK(hwpmu_cqm_group(monitor, &opts, &group, &err));
	ASSERT_OK(hwpmu_cqm_read(group, &usage, &err));
	fake_sys.perf_event_open = open_unbound;
	fake_sys.pwrite = bind_events;
	unbound_events = 1;
	ASSERT_OK(hwpmu_cqm_monitor_tick(monitor, &err));
	ck_assert_int_eq(unbound_events, 0);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	hwpmu_context_close(ctx);
}

static const char *const damaged_lists[] = { "\n", "0,\n", "0 4\n", "-1\n", "2147483648\n" };

TEST_EACH(a_damaged_list_of_domains_is_named, LENGTH(damaged_lists))
{
	struct hwpmu_context *ctx = machine(damaged_lists[_i]);
	struct hwpmu_value value;
	struct hwpmu_error err;

	ASSERT_FAILS(measure(ctx, HWPMU_SCOPE_PROCESS, &value, &err), HWPMU_REASON_BAD_DATA,
		     "hwpmu_cqm/domains");
	hwpmu_context_close(ctx);
}

static int measure_each_scope(void *ctx, struct hwpmu_error *err)
{
	static const uint32_t scopes[] = { HWPMU_SCOPE_THREAD, HWPMU_SCOPE_PROCESS,
					   HWPMU_SCOPE_MACHINE };

	for (size_t i = 0; i < LENGTH(scopes); i++) {
		struct hwpmu_value value = { 0 };
		int rc = measure(ctx, scopes[i], &value, err);

		if (rc < 0)
			return rc;
		ck_assert_uint_eq(value.count, 192);
		ck_assert(value.flags & HWPMU_VALUE_SIMULATED);
	}
	return 0;
}

TEST(groups_on_the_module_survive_faults)
{
	struct hwpmu_context *ctx = machine("0,4\n");

	memcpy(words, readings[0].words, sizeof(words));
	inject_faults(measure_each_scope, ctx);
	hwpmu_context_close(ctx);
}
