/* Reading the calling thread's hardware counters without a system call. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "counter/counters.h"

/* Intel's top-down metrics share one register of ratios, which only the kernel makes counts of. */
#define INDEX_OF_METRICS (1u << 29)
#define INDEX_OF_FIXED (1u << 30)
/* The registers that each core of every hybrid CPU has. */
#define COMMON_GENERAL 6
#define COMMON_FIXED 3
#define MAX_TRIES 8

/* Only root can read the switch, but the page of a new event shows it to anyone. */
bool hwp_rdpmc_is_on(const struct hwpmu_counters *counters)
{
	int fd = hwp_perf_open(counters->ctx, &counters->rdpmc_probe, (struct hwp_place){ 0, -1 },
			       -1);
	bool is_on = false;
	void *page;

	if (fd >= 0 && hwp_sys_mmap(hwp_sys_page_size(), PROT_READ, MAP_SHARED, fd, &page) == 0) {
		is_on = ((const struct hwp_control_page *)page)->cap_user_rdpmc;
		hwp_sys_munmap(page, hwp_sys_page_size());
	}
	hwp_sys_close(fd);
	return is_on;
}

/* The thread may move between the look at the page and the instruction. */
static bool is_on_every_core(uint32_t index)
{
	return index < COMMON_GENERAL || index - INDEX_OF_FIXED < COMMON_FIXED;
}

void hwp_group_map(struct hwpmu_counters *counters, struct hwp_group *group,
		   const struct hwp_attr *leader)
{
	for (size_t i = 0; i < group->length; i++) {
		struct hwp_member *member = &counters->members.items[group->first + i];
		void *page;

		/* Without the page, read() gives the same counts. */
		if (!HWP_HAVE_RDPMC || hwp_sys_mmap(hwp_sys_page_size(), PROT_READ, MAP_SHARED,
						    member->event.fd, &page) < 0)
			return;
		member->page = page;
	}
	counters->rdpmc_probe = (struct hwp_attr){ .type = leader->type,
						   .config = leader->config,
						   .config1 = leader->config1,
						   .disabled = 1,
						   .exclude_kernel = 1,
						   .exclude_hv = 1,
						   .exclude_guest = leader->exclude_guest };
	counters->has_mapped = group->is_mapped = true;
}

/* The nanoseconds since the kernel last wrote the page's times. */
static uint64_t time_since_update(const volatile struct hwp_control_page *page)
{
	uint64_t cycles = hwp_sys_rdtsc();
	unsigned shift = page->time_shift & 63;

	if (page->cap_user_time_short)
		cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);
	return page->time_offset + (cycles >> shift) * page->time_mult +
	       (((cycles & (HWP_BIT(shift) - 1)) * page->time_mult) >> shift);
}

static bool read_once(const struct hwp_member *member, size_t at, struct hwp_group_counts *out)
{
	const volatile struct hwp_control_page *page = member->page;
	uint32_t index = page->index;
	unsigned width = page->pmc_width;
	uint64_t sign, since;

	if (!page->cap_user_rdpmc || !index || ((index - 1) & INDEX_OF_METRICS) || !width ||
	    width > 64 || (member->roams && !is_on_every_core(index - 1)))
		return false;
	if (at == 0) {
		/* Times that lag are good enough only while there is nothing to scale. */
		if (!page->cap_user_time && page->time_enabled != page->time_running)
			return false;
		since = page->cap_user_time ? time_since_update(page) : 0;
		out->enabled = page->time_enabled + since;
		out->running = page->time_running + since;
	}
	sign = HWP_BIT(width - 1);
	out->members[at].count = ((hwp_sys_rdpmc(index - 1) & (sign | (sign - 1))) ^ sign) - sign +
				 (uint64_t)page->offset;
	return true;
}

static bool read_page(const struct hwp_member *member, size_t at, struct hwp_group_counts *out)
{
	const volatile struct hwp_control_page *page = member->page;

	for (int try = 0; try < MAX_TRIES; try++) {
		uint32_t lock = page->lock;

		atomic_signal_fence(memory_order_seq_cst);
		if (!read_once(member, at, out))
			return false;
		atomic_signal_fence(memory_order_seq_cst);
		if (page->lock == lock)
			return true;
	}
	return false;
}

bool hwp_group_rdpmc(const struct hwpmu_counters *counters, const struct hwp_group *group,
		     struct hwp_group_counts *out)
{
	if (!pthread_equal(pthread_self(), counters->opener))
		return false;
	for (size_t i = 0; i < group->length; i++)
		if (!read_page(&counters->members.items[group->first + i], i, out))
			return false;
	return true;
}
