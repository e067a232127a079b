/* Reading hardware counters through a scripted control page. */
#include "common.h"

static struct hwp_control_page page, page_of_new_event;
static uint64_t hardware;
static int mapped, instructions, interruptions;

static int map_page(size_t size, int protection, int flags, int fd, void **out)
{
	if (!fake_perf_find(fd))
		return real_sys.mmap(size, protection, flags, fd, out);
	mapped++;
	*out = fake_perf_find(fd)->pid ? &page : &page_of_new_event;
	return 0;
}

static int unmap_page(void *address, size_t size)
{
	return address == &page || address == &page_of_new_event ? 0
								 : real_sys.munmap(address, size);
}

static uint64_t rdpmc(uint32_t counter)
{
	ck_assert_uint_eq(counter, page.index - 1);
	instructions++;
	if (interruptions-- <= 0)
		return hardware;
	page.lock += 2;
	return 999999;
}

static uint64_t rdtsc(void)
{
	return 4000;
}

/* The register stands at -24 in 48 bits, and the kernel's offset is 1024. */
static struct hwpmu_context *with_rdpmc(struct hwpmu_context *machine)
{
	if (!HWP_HAVE_RDPMC)
		test_skip(SKIP_ARCHITECTURE, "rdpmc is an x86 instruction");
	page = (struct hwp_control_page){ .index = 3,
					  .offset = 1024,
					  .cap_user_rdpmc = 1,
					  .pmc_width = 48,
					  .time_enabled = 100,
					  .time_running = 100 };
	page_of_new_event = page;
	hardware = (UINT64_C(1) << 48) - 24;
	fake_sys.mmap = map_page;
	fake_sys.munmap = unmap_page;
	fake_sys.rdpmc = rdpmc;
	fake_sys.rdtsc = rdtsc;
	return machine;
}

/* Reads by the system call, in quick succession, until the last of them allows rdpmc for a time. */
static struct hwpmu_counters *read_often(struct hwpmu_context *machine, const char *events)
{
	struct hwpmu_counters *counters = started(with_rdpmc(machine), events, ON_THREAD);
	int pages = mapped;

	fake_perf_pass(FAKE_SECOND);
	for (int i = 0; i < 1000 && mapped == pages; i++) {
		fake_perf.now += 100000;
		value_at(counters, 0);
	}
	ck_assert_int_eq(instructions, 0);
	page.time_enabled = page.time_running = FAKE_SECOND;
	fake_perf.reads = 0;
	return counters;
}

TEST(the_measured_thread_reads_without_a_system_call)
{
	struct hwpmu_counters *counters = read_often(plain_machine(), "cycles");

	interruptions = 2;
	ASSERT_VALUE(value_at(counters, 0), "exact", 1000);
	ck_assert_int_eq(instructions, 3);
	ck_assert_uint_eq(fake_perf.reads, 0);
}

static void *read_elsewhere(void *counters)
{
	ASSERT_VALUE(value_at(counters, 0), "exact", 77);
	return NULL;
}

/* On another thread the instruction would read that thread's CPU, and give a plausible number. */
TEST(another_thread_reads_by_the_system_call)
{
	struct hwpmu_counters *counters = read_often(plain_machine(), "cycles");
	pthread_t thread;

	fake_perf.events[0].count = 77;
	ck_assert_int_eq(pthread_create(&thread, NULL, read_elsewhere, counters), 0);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	ck_assert_int_eq(instructions, 0);
}

TEST(only_the_callers_own_hardware_events_are_mapped)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cycles", .target = ON_THREAD,
		   .flags = HWPMU_COUNTERS_NO_RDPMC);
	struct hwpmu_context *ctx = with_rdpmc(plain_machine());
	struct hwpmu_counters *counters;

	opened(ctx, "cycles", ON_PROCESS);
	opened(ctx, "cycles", ON_MACHINE);
	opened(ctx, "{cycles,faults}", ON_THREAD);
	ck_assert_int_eq(hwpmu_counters_open(ctx, &opts, &counters, NULL), 0);
	hwpmu_counters_close(counters);
	ck_assert_int_eq(mapped, 0);
}

TEST_EACH(the_page_can_forbid_it, 4)
{
	struct hwpmu_counters *counters = read_often(plain_machine(), "cycles");
	const uint32_t indexes[] = { 3, 0, (1 << 29) + 1, 3 };

	page.cap_user_rdpmc = _i != 0;
	page.index = indexes[_i];
	page.time_running -= _i == 3;
	fake_perf.events[0].count = 5;
	ASSERT_VALUE(value_at(counters, 0), "exact", 5);
	ck_assert_int_eq(instructions, 0);
}

/* 4000 cycles at half a nanosecond, less 1000, bring the times to four seconds and one. */
TEST(a_multiplexed_count_is_scaled_by_the_time_stamp)
{
	struct hwpmu_counters *counters = read_often(plain_machine(), "cycles");

	page.cap_user_time = 1;
	page.time_enabled = 4 * FAKE_SECOND - 1000;
	page.time_running = FAKE_SECOND - 1000;
	page.time_shift = 10;
	page.time_mult = 512;
	page.time_offset = (uint64_t)-1000;
	ASSERT_VALUE(value_at(counters, 0), "estimated", 4000);
	ck_assert_uint_eq(fake_perf.reads, 0);
}

/* The pages of open events go on saying that it is allowed. */
TEST(it_ends_once_root_has_switched_it_off)
{
	struct hwpmu_counters *counters = read_often(plain_machine(), "cycles");

	page_of_new_event.cap_user_rdpmc = 0;
	fake_perf.now += 10 * FAKE_MILLISECOND;
	for (int i = 0; i < 1000; i++) {
		fake_perf.now += 100000;
		value_at(counters, 0);
	}
	ck_assert_int_eq(instructions, 0);
}

/* Alder Lake's small cores have six general registers and three fixed ones; `slots` is a fourth. */
static const struct {
	uint32_t index;
	int instructions;
} registers[] = { { 5, 1 }, { 6, 0 }, { 7, 0 }, { (1 << 30) + 2, 1 }, { (1 << 30) + 3, 0 } };

TEST_EACH(a_hybrid_cpu_reads_only_registers_that_every_core_has, LENGTH(registers))
{
	struct hwpmu_counters *counters = read_often(hybrid_machine(), "cpu_core/r1/");

	page.index = registers[_i].index + 1;
	value_at(counters, 0);
	ck_assert_int_eq(instructions, registers[_i].instructions);
}
