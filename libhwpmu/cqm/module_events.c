#include "cqm/module_events.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/error.h"
#include "diagnose/open.h"
#include "os/cpu.h"
#include "os/file.h"
#include "portable/cqm_abi.h"

/* Threads that are born of an enrolled one inherit its event, so a few passes find the rest. */
#define MAX_ENROL_PASSES 8

static void close_all(struct hwp_held_list *descriptors)
{
	for (size_t i = 0; i < descriptors->count; i++)
		hwp_held_close(&descriptors->items[i]);
	HWP_ARRAY_FREE(descriptors);
}

static bool resctrl_took_over(const struct hwp_cqm_pmu *pmu)
{
	struct hwp_path path;
	uint64_t stood_down = 0;

	hwp_path(&path, pmu->ctx, HWP_CQM_PMU_DIR "/stood_down");
	return hwp_file_read_u64(path.text, &stood_down) == 0 && stood_down;
}

static int fail_refused(const struct hwp_cqm_pmu *pmu, int code, struct hwpmu_error *err)
{
	if (code == -EBUSY && resctrl_took_over(pmu)) {
		hwp_error_set(err, code, HWPMU_REASON_BUSY,
			      "hwpmu_cqm has stood down, because resctrl is now mounted");
		hwp_remedy(err, "open a new monitor, which will use resctrl");
		return code;
	}
	if (code == -EBUSY)
		hwp_error_set(err, code, HWPMU_REASON_CONFLICT,
			      "the target overlaps one that hwpmu_cqm is measuring already");
	else if (code == -EAGAIN)
		hwp_error_set(
			err, code, HWPMU_REASON_DRAINING,
			"hwpmu_cqm has no monitoring id free yet: freed ones are still draining");
	else
		hwp_error_set(err, code, HWPMU_REASON_EXHAUSTED,
			      "hwpmu_cqm has no monitoring id left of its %" PRIu32,
			      pmu->backend.ids);
	hwp_remedy(err, "%s, or open the monitor with " HWP_TERM_CQM_ROTATE,
		   code == -EAGAIN ? "try again in a second" : "close another group");
	return code;
}

static int fail_open(const struct hwp_cqm_pmu *pmu, const struct hwp_attr *attr,
		     struct hwp_place place, int code, struct hwpmu_error *err)
{
	const struct hwp_event event = {
		.attr = *attr,
		.name = HWP_CQM_PMU_NAME "/llc_occupancy/",
		.pmu = HWP_CQM_PMU_NAME,
	};

	if (code == -EBUSY || code == -EAGAIN || code == -ENOSPC)
		return fail_refused(pmu, code, err);
	return hwp_diagnose_open(pmu->ctx, &event, attr, place, code, err);
}

/* `where` is a thread, or for a cgroup or the machine a CPU. */
static int open_event(const struct hwp_cqm_pmu *pmu, const struct hwp_cqm_events *events,
		      uint64_t config, int where, struct hwp_held_list *descriptors,
		      struct hwpmu_error *err)
{
	struct hwp_attr attr = { .type = pmu->type, .config = config };
	struct hwp_place place = { .pid = where, .cpu = -1 };

	if (!pmu->may_wait)
		attr.config |= HWP_CQM_CONFIG_NOWAIT;
	if (events->scope == HWP_CQM_SCOPE_PROCESS) {
		attr.config |= HWP_CQM_CONFIG_PROCESS;
		attr.inherit = 1;
		attr.inherit_thread = 1;
	} else if (events->scope == HWP_CQM_SCOPE_CPUS) {
		if (events->id >= 0 && hwp_held_fd(&events->cgroup) < 0)
			return hwp_fail_closed(err, "cache monitor");
		place = (struct hwp_place){ events->id, where, .is_cgroup = events->id >= 0 };
	}
	if (!HWP_RESERVE(descriptors, descriptors->count + 1))
		return hwp_fail_memory(err);
	int fd = hwp_perf_open(pmu->ctx, &attr, place, -1);
	if (fd < 0)
		return fail_open(pmu, &attr, place, fd, err);
	descriptors->items[descriptors->count++] = hwp_hold_event(fd);
	return 0;
}

static int open_readers(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events, int where,
			struct hwpmu_error *err)
{
	int rc = 0;

	while (rc == 0 && events->readers.count < pmu->backend.domain_count) {
		uint64_t domain = (uint32_t)pmu->backend.domain_ids[events->readers.count];

		rc = open_event(pmu, events,
				HWP_CQM_EVENT_READING | domain << HWP_CQM_CONFIG_DOMAIN_SHIFT,
				where, &events->readers, err);
	}
	return rc;
}

/* The old tags stay until the new ones are in force, so that no CPU is untagged in between. */
static int open_on_cpus(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			struct hwpmu_error *err)
{
	struct hwp_cpuset online;
	struct hwp_held_list tags = { 0 };
	int rc = hwp_cpus_online(pmu->ctx, &online, err);

	if (rc < 0)
		return rc;
	rc = open_readers(pmu, events, hwp_cpuset_next(&online, 0), err);
	HWP_FOR_EACH_CPU(cpu, &online) {
		if (rc == 0)
			rc = open_event(pmu, events, HWP_CQM_EVENT_COVERAGE, cpu, &tags, err);
	}
	/* Left to itself, the driver puts a CPU's new event to work only a tick later. */
	if (rc == 0 && events->tags.count)
		rc = hwp_cqm_events_refresh(pmu, events, err);
	close_all(rc < 0 ? &tags : &events->tags);
	if (rc == 0)
		events->tags = tags;
	return rc;
}

/* The first thread that lives long enough carries the readers, which outlast it. */
static int enrol_thread(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events, int tid,
			struct hwpmu_error *err)
{
	int rc = open_readers(pmu, events, tid, err);

	return rc < 0 ? rc
		      : open_event(pmu, events, HWP_CQM_EVENT_COVERAGE, tid, &events->tags, err);
}

/* Enrols the threads that are not in `known`, which it updates. Returns how many there were. */
static int enrol_newcomers(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			   struct hwp_ids *known, struct hwpmu_error *err)
{
	struct hwp_ids present = { 0 };
	int rc = hwp_process_threads(pmu->ctx, events->id, &present);
	int newcomers = 0;

	if (rc < 0)
		hwp_error_set_system(err, rc, "can't list the threads of process %d", events->id);
	for (size_t i = 0; rc >= 0 && i < present.count; i++) {
		if (hwp_ids_has(known, present.items[i]))
			continue;
		newcomers++;
		rc = enrol_thread(pmu, events, present.items[i], err);
		if (rc == -ESRCH)
			rc = 0;
	}
	HWP_ARRAY_FREE(known);
	*known = present;
	return rc < 0 ? rc : newcomers;
}

static int open_on_process(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			   struct hwpmu_error *err)
{
	struct hwp_ids known = { 0 };
	int rc = 1;

	for (int pass = 0; rc > 0 && pass < MAX_ENROL_PASSES; pass++)
		rc = enrol_newcomers(pmu, events, &known, err);
	HWP_ARRAY_FREE(&known);
	if (rc >= 0 && events->readers.count < pmu->backend.domain_count)
		return hwp_fail(err, -ESRCH, HWPMU_REASON_NOT_FOUND, "process %d has exited",
				events->id);
	return rc < 0 ? rc : 0;
}

static int open_missing(const struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			struct hwpmu_error *err)
{
	if (events->scope == HWP_CQM_SCOPE_THREAD)
		return enrol_thread(pmu, events, events->id, err);
	if (events->scope == HWP_CQM_SCOPE_PROCESS)
		return open_on_process(pmu, events, err);
	return open_on_cpus(pmu, events, err);
}

/* The driver learns a CPU event's target after its open, so a refusal comes as a reading. */
static int check_accepted(const struct hwp_cqm_pmu *pmu, const struct hwp_cqm_events *events,
			  struct hwpmu_error *err)
{
	uint64_t word;
	int rc = hwp_cqm_events_read(events, 0, &word, err);

	if (rc < 0)
		return rc;
	if (hwp_cqm_reading_state(word) == HWP_CQM_UNMEASURED && hwp_cqm_reading_detail(word))
		return fail_refused(pmu, -(int)hwp_cqm_reading_detail(word), err);
	return 0;
}

int hwp_cqm_events_open(struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			struct hwpmu_error *err)
{
	int rc = open_missing(pmu, events, err);

	if (rc < 0)
		return rc;
	rc = hwp_sys_ioctl(events->readers.items[0].fd, HWP_IOC_ID, (uintptr_t)&events->event_id);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't get the id of an hwpmu_cqm event");
	if (events->scope != HWP_CQM_SCOPE_CPUS)
		return 0;
	rc = hwp_cqm_events_refresh(pmu, events, err);
	return rc < 0 ? rc : check_accepted(pmu, events, err);
}

void hwp_cqm_events_close(struct hwp_cqm_events *events)
{
	close_all(&events->tags);
	close_all(&events->readers);
	hwp_held_close(&events->cgroup);
}

int hwp_cqm_events_follow(struct hwp_cqm_pmu *pmu, struct hwp_cqm_events *events,
			  struct hwpmu_error *err)
{
	if (!events->lacks_cpus && events->readers.count == pmu->backend.domain_count)
		return 0;
	int rc = open_missing(pmu, events, err);
	if (rc == 0)
		events->lacks_cpus = false;
	return rc == -ESRCH ? 0 : rc;
}

int hwp_cqm_events_refresh(const struct hwp_cqm_pmu *pmu, const struct hwp_cqm_events *events,
			   struct hwpmu_error *err)
{
	char text[24];

	if (pmu->refresh.fd < 0)
		return 0;
	int length = snprintf(text, sizeof(text), "%" PRIu64, events->event_id);
	int rc = (int)hwp_sys_pwrite(hwp_held_fd(&pmu->refresh), text, (size_t)length, 0);
	if (rc == -EBADF)
		return hwp_fail_closed(err, "cache monitor");
	return rc < 0 ? hwp_fail_system(err, rc, "can't write " HWP_CQM_PMU_DIR "/refresh") : 0;
}

static int read_count(const struct hwp_held *event, uint64_t *out, struct hwpmu_error *err)
{
	int rc = (int)hwp_sys_read_counts(hwp_held_fd(event), out, sizeof(*out));

	if (rc != sizeof(*out))
		*out = 0;
	if (rc == -EBADF)
		return hwp_fail_closed(err, "cache monitor");
	return rc < 0 ? hwp_fail_system(err, rc, "can't read an hwpmu_cqm event") : 0;
}

int hwp_cqm_events_read(const struct hwp_cqm_events *events, size_t domain, uint64_t *out,
			struct hwpmu_error *err)
{
	*out = 0;
	if (domain >= events->readers.count)
		return 0;
	return read_count(&events->readers.items[domain], out, err);
}

/* Every thread's event has the figure, but only one CPU's: usually the first. */
int hwp_cqm_events_coverage(const struct hwp_cqm_events *events, double *out,
			    struct hwpmu_error *err)
{
	uint64_t coverage = 0;
	int rc = 0;

	for (size_t i = 0; rc == 0 && !coverage && i < events->tags.count; i++)
		rc = read_count(&events->tags.items[i], &coverage, err);
	*out = (double)coverage / HWP_CQM_FULL_COVERAGE;
	return rc;
}
