#include "os/time_offset.h"

#include <sys/mman.h>
#include <time.h>

#include <hwpmu/sample.h>

#include "core/parse.h"
#include "os/namespace.h"
#include "os/proc.h"

#define SECOND INT64_C(1000000000)
/* The kernel keeps a namespace's clock below half of what 63 bits of nanoseconds hold. */
#define MAX_SECONDS (INT64_MAX / SECOND / 2)
#define MAX_OFFSETS_BYTES 4096
/* Their records fit in a ring of one page. */
#define MEASUREMENTS 16

/* The first line is "monotonic SECONDS NANOSECONDS", and only the seconds have a sign. */
static bool parse_offset(const char *at, int64_t *out)
{
	uint64_t seconds, nanoseconds;
	bool is_negative;

	while (*at && !hwp_is_space(*at))
		at++;
	at = hwp_skip_space(at);
	is_negative = *at == '-';
	at += is_negative;
	if (!hwp_scan_u64(&at, 10, &seconds) || seconds > MAX_SECONDS)
		return false;
	at = hwp_skip_space(at);
	if (!hwp_scan_u64(&at, 10, &nanoseconds) || nanoseconds >= SECOND)
		return false;
	*out = (is_negative ? -SECOND : SECOND) * (int64_t)seconds + (int64_t)nanoseconds;
	return true;
}

static int unknown_unless_shortage(int64_t rc)
{
	return rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE ? (int)rc : -ENODATA;
}

/* A process's file describes the namespace of its future children, which need not be its own. */
static int read_offset(const struct hwp_proc *proc, int number, int64_t namespace, int64_t *out)
{
	int64_t described = hwp_namespace_of(proc->ctx, number, "time_for_children");
	struct hwp_text text = { 0 };
	int rc;

	if (described != namespace)
		return unknown_unless_shortage(described);
	rc = hwp_proc_read(proc, number, "timens_offsets", MAX_OFFSETS_BYTES, &text);
	if (rc < 0 || !text.data || !parse_offset(text.data, out))
		rc = unknown_unless_shortage(rc);
	hwp_text_free(&text);
	return rc;
}

/* Maps a page, and gives the kernel's time of that, which is the last word of its record. */
static int stamp_now(const struct hwp_control_page *ring, size_t page, uint64_t *after,
		     uint64_t *stamp)
{
	uint64_t was = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), head;
	const uint64_t *words = (const uint64_t *)ring + page / sizeof(*words);
	void *mapping;
	int rc = hwp_sys_mmap(page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, &mapping);

	*after = hwp_sys_now();
	if (rc < 0)
		return rc;
	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	*stamp = words[(head - 1) % page / sizeof(*words)];
	hwp_sys_munmap(mapping, page);
	return head == was ? -ENODATA : 0;
}

static int compare_clocks(const struct hwp_control_page *ring, size_t page, int64_t *out)
{
	int64_t least = INT64_MIN, most = INT64_MAX;

	for (int i = 0; i < MEASUREMENTS; i++) {
		uint64_t before = hwp_sys_now(), after, stamp;
		int rc = stamp_now(ring, page, &after, &stamp);

		if (rc < 0)
			return rc;
		least = HWP_MAX(least, (int64_t)(before - stamp));
		most = HWP_MIN(most, (int64_t)(after - stamp));
	}
	*out = least <= 0 && most >= 0 ? 0 : least / 2 + most / 2;
	return 0;
}

/* Has the kernel stamp records between readings of our clock. It is good to a microsecond or two.
 */
static int measure_offset(int64_t *out)
{
	struct hwp_attr attr = { .type = HWP_TYPE_SOFTWARE,
				 .size = sizeof(attr),
				 .config = HWP_SW_DUMMY,
				 .sample_type = HWPMU_FIELD_TIME,
				 .exclude_kernel = 1,
				 .exclude_hv = 1,
				 .mmap_data = 1,
				 .sample_id_all = 1,
				 .use_clockid = 1,
				 .clockid = CLOCK_MONOTONIC };
	size_t page = hwp_sys_page_size();
	void *ring;
	int fd = hwp_sys_perf_event_open(&attr, 0, -1, -1, 0);
	int rc = fd < 0 ? fd : hwp_sys_mmap(2 * page, PROT_READ, MAP_SHARED, fd, &ring);

	if (rc == 0) {
		rc = compare_clocks(ring, page, out);
		hwp_sys_munmap(ring, 2 * page);
	}
	hwp_sys_close(fd);
	return rc;
}

/* It reads the real /proc, whatever a context's root: the clock is real too. */
int hwp_time_offset(int64_t *out)
{
	int64_t ours = hwp_namespace_of(NULL, 0, "time");
	int rc;

	*out = 0;
	/* A kernel without time namespaces has the other links. */
	if (ours == HWP_FIRST_TIME_NAMESPACE ||
	    (ours == -ENOENT && hwp_namespace_of(NULL, 0, "mnt") > 0))
		return 0;
	rc = ours < 0 ? (int)ours : hwp_proc_find(NULL, (uint32_t)hwp_sys_getpid());
	rc = rc < 0 ? unknown_unless_shortage(rc)
		    : read_offset(&(struct hwp_proc){ 0 }, rc, ours, out);
	return rc == -ENODATA ? measure_offset(out) : rc;
}

/* If not the process itself, then whichever put it there may still describe its namespace. */
static int find_offset(const struct hwp_proc *proc, int number, int64_t namespace, int64_t *out)
{
	struct hwp_ids all = { 0 };
	int rc = read_offset(proc, number, namespace, out);

	if (rc != -ENODATA)
		return rc;
	rc = unknown_unless_shortage(hwp_proc_list(proc, 0, &all));
	for (size_t i = all.count; rc == -ENODATA && i--;)
		rc = read_offset(proc, all.items[i], namespace, out);
	HWP_ARRAY_FREE(&all);
	return rc;
}

int hwp_time_lead_of(const struct hwpmu_context *ctx, uint32_t pid, int64_t *out)
{
	int64_t theirs, ours = hwp_namespace_of(NULL, 0, "time"), their_offset = 0, our_offset = 0;
	int rc = 0, number;

	*out = 0;
	if (ours < 0)
		return ours == -ENOENT ? 0 : unknown_unless_shortage(ours);
	number = hwp_proc_find(ctx, pid);
	theirs = number < 0 ? number : hwp_namespace_of(ctx, number, "time");
	if (theirs < 0 || theirs == ours)
		return theirs < 0 ? unknown_unless_shortage(theirs) : 0;
	if (theirs != HWP_FIRST_TIME_NAMESPACE)
		rc = find_offset(&(struct hwp_proc){ ctx }, number, theirs, &their_offset);
	if (rc == 0)
		rc = hwp_time_offset(&our_offset);
	if (rc < 0)
		return unknown_unless_shortage(rc);
	*out = their_offset - our_offset;
	return 0;
}
