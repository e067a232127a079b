#include "diagnose/open.h"

#include <inttypes.h>

#include "diagnose/host.h"
#include "diagnose/unit.h"
#include "os/process.h"

#define GRANT_PERFMON "give the program CAP_PERFMON (setcap cap_perfmon=ep PROGRAM)"
/* From this level up, Debian's and Ubuntu's kernels refuse every event. */
#define PARANOID_NOTHING 3

struct refusal {
	const struct hwpmu_context *ctx;
	const struct hwp_event *event;
	const struct hwp_attr *attr;
	struct hwp_place place;
	int code;
	struct hwpmu_error *err;
};

#define EXPLAIN(r, reason, ...) \
	hwp_error_set((r)->err, (r)->code, HWPMU_REASON_##reason, __VA_ARGS__)

/* The highest perf_event_paranoid that allows an event, and what sets it. */
struct need {
	int level;
	const char *what;
};

static struct need need_of(const struct refusal *r)
{
	const struct hwp_attr *attr = r->attr;

	if (attr->type == HWP_TYPE_TRACEPOINT && (attr->sample_type & HWPMU_FIELD_RAW))
		return (struct need){ -1, "raw tracepoint data" };
	if (r->place.pid < 0 || r->place.is_cgroup)
		return (struct need){ 0, "measuring whole CPUs" };
	if (!attr->exclude_kernel)
		return (struct need){ 1, "measuring the kernel" };
	if (attr->sample_type & HWPMU_FIELD_PHYS_ADDR)
		return (struct need){ 1, "physical addresses" };
	if (attr->branch_sample_type & (HWP_BRANCH_KERNEL | HWP_BRANCH_HV))
		return (struct need){ 1, "the kernel's branches" };
	if ((attr->sample_type & HWPMU_FIELD_CALLCHAIN) && !attr->exclude_callchain_kernel)
		return (struct need){ 1, "the kernel's call chains" };
	return (struct need){ 2, "perf events" };
}

static bool explain_paranoid(const struct refusal *r, const struct hwp_rights *rights)
{
	struct need need = need_of(r);
	bool forbids_all = rights->paranoid >= PARANOID_NOTHING;

	if (!rights->paranoid_known || rights->paranoid <= need.level ||
	    (forbids_all ? rights->sys_admin : rights->perfmon))
		return false;
	if (rights->only_in_namespace) {
		EXPLAIN(r, CAPABILITY,
			"perf_event_paranoid is %d, which forbids %s, and capabilities inside a "
			"user namespace don't count",
			rights->paranoid, need.what);
		hwp_remedy(r->err, "on the host: sysctl kernel.perf_event_paranoid=%d", need.level);
	} else if (forbids_all) {
		EXPLAIN(r, PARANOID,
			"perf_event_paranoid is %d, which forbids every event without "
			"CAP_SYS_ADMIN; CAP_PERFMON is not enough",
			rights->paranoid);
		hwp_remedy(r->err,
			   "sysctl kernel.perf_event_paranoid=%d, or run with CAP_SYS_ADMIN",
			   need.level);
	} else {
		EXPLAIN(r, PARANOID, "perf_event_paranoid is %d, which forbids %s",
			rights->paranoid, need.what);
		hwp_remedy(r->err, "sysctl kernel.perf_event_paranoid=%d, or " GRANT_PERFMON,
			   need.level);
	}
	return true;
}

static bool is_foreign_task(const struct refusal *r)
{
	return r->place.pid > 0 && !r->place.is_cgroup &&
	       hwp_process_of_thread(r->ctx, r->place.pid) != hwp_sys_getpid();
}

static void explain_denied(const struct refusal *r)
{
	const struct hwp_driver *driver = hwp_driver_of(r->event->pmu);
	struct hwp_rights rights;

	hwp_rights_read(r->ctx, &rights);
	if (!rights.sys_admin && (driver->quirks & HWP_QUIRK_NEEDS_SYS_ADMIN)) {
		EXPLAIN(r, CAPABILITY,
			"the %s PMU needs CAP_SYS_ADMIN; on current kernels CAP_PERFMON is not "
			"enough",
			r->event->pmu);
		hwp_remedy(r->err, "run with CAP_SYS_ADMIN");
	} else if (!rights.perfmon && (driver->quirks & HWP_QUIRK_NEEDS_PERFMON)) {
		EXPLAIN(r, CAPABILITY, "the %s PMU needs CAP_PERFMON", r->event->pmu);
		if (rights.paranoid < PARANOID_NOTHING)
			hwp_remedy(r->err, GRANT_PERFMON);
		else
			hwp_remedy(r->err, "sysctl kernel.perf_event_paranoid=2 and " GRANT_PERFMON
					   "; or run with CAP_SYS_ADMIN");
	} else if (explain_paranoid(r, &rights)) {
		return;
	} else if (driver->denial.message) {
		hwp_fail_cause(r->err, r->code, driver->denial);
	} else if (!rights.perfmon && is_foreign_task(r)) {
		EXPLAIN(r, CAPABILITY, "task %d is another user's, or may not be traced",
			r->place.pid);
		hwp_remedy(r->err, "run as that user, or " GRANT_PERFMON);
	} else if (!rights.perfmon && !rights.paranoid_known) {
		EXPLAIN(r, CAPABILITY, "the kernel denies it to a process without CAP_PERFMON");
		hwp_remedy(r->err, GRANT_PERFMON);
	} else {
		EXPLAIN(r, DENIED, "the kernel denies it, though perf_event_paranoid allows it");
		hwp_remedy(r->err, "look for a refusal by SELinux, AppArmor or lockdown in dmesg");
	}
}

static bool exceeds_sysctl(const struct refusal *r, const char *name, const char *what,
			   uint64_t asked)
{
	struct hwp_path path;
	uint64_t limit;

	hwp_path(&path, r->ctx, "/proc/sys/kernel/%s", name);
	if (hwp_file_read_u64(path.text, &limit) < 0 || asked <= limit)
		return false;
	EXPLAIN(r, LIMIT, "a %s of %" PRIu64 " is above the kernel's limit of %" PRIu64, what,
		asked, limit);
	hwp_remedy(r->err, "ask for at most %" PRIu64 ", or: sysctl kernel.%s=%" PRIu64, limit,
		   name, asked);
	return true;
}

static bool needs_missing_core_pmu(const struct refusal *r)
{
	uint32_t type = r->attr->type;

	return (type == HWP_TYPE_HARDWARE || type == HWP_TYPE_HW_CACHE || type == HWP_TYPE_RAW) &&
	       hwp_lacks_core_pmu(r->ctx);
}

/* The kernel has no other sign of a guest with a mediated PMU. */
static bool opens_without_guests(const struct refusal *r)
{
	struct hwp_attr attr = *r->attr;
	int fd;

	if (r->code != -EOPNOTSUPP || !r->event->guests_given || attr.exclude_guest)
		return false;
	attr.disabled = attr.exclude_guest = 1;
	attr.exclude_host = 0;
	fd = hwp_perf_open(r->ctx, &attr, r->place, -1);
	hwp_sys_close(fd);
	return fd >= 0;
}

static void explain_unsupported(const struct refusal *r)
{
	const struct hwp_attr *attr = r->attr;

	if (needs_missing_core_pmu(r)) {
		hwp_diagnose_missing(r->ctx, HWP_UNIT_CORE, r->err);
	} else if (hwp_event_lacks_cpus(r->event)) {
		EXPLAIN(r, NO_HARDWARE, "every CPU of %s is offline", r->event->pmu);
		hwp_remedy(r->err,
			   "bring one online (chcpu -e NUMBER), or leave the PMU's name out");
	} else if (opens_without_guests(r)) {
		EXPLAIN(r, BUSY, "its PMU can't count in guests, as while one has a mediated PMU");
		hwp_remedy(r->err, "leave the modifier G out, or stop that guest");
	} else if (attr->freq && exceeds_sysctl(r, "perf_event_max_sample_rate", "frequency",
						attr->sample_period)) {
		return;
	} else if (r->code == -ENOENT) {
		EXPLAIN(r, UNSUPPORTED, "this machine does not have that event");
		hwp_remedy(r->err, "choose another event");
	} else if (r->code == -ENODEV) {
		EXPLAIN(r, NO_HARDWARE, "the CPU is offline, or lacks a feature that it needs");
	} else if (attr->sample_type & HWPMU_FIELD_BRANCHES) {
		EXPLAIN(r, UNSUPPORTED, "its PMU refuses branch records with the filter 0x%" PRIx64,
			attr->branch_sample_type);
		hwp_remedy(r->err,
			   "use " HWP_TERM_OPEN_LBR " with its default event and branch kinds");
	} else if (attr->precise_ip) {
		EXPLAIN(r, UNSUPPORTED, "its PMU refuses it at precision %u",
			(unsigned)attr->precise_ip);
		hwp_remedy(r->err, "ask for less precision, or for the most there is with :P");
	} else if (r->event->is_shared && (attr->sample_period || r->place.pid >= 0)) {
		EXPLAIN(r, UNSUPPORTED, "its PMU is shared by many CPUs, so it can only count");
		hwp_remedy(r->err, "count it over the whole machine");
	} else if (r->code == -EOPNOTSUPP && attr->sample_period) {
		EXPLAIN(r, UNSUPPORTED, "its PMU can't sample, or can't give the fields asked for");
		hwp_remedy(r->err, "ask for fewer fields, or sample cpu-clock");
	} else {
		EXPLAIN(r, UNSUPPORTED, "the kernel refuses its settings, or its group");
		hwp_remedy(r->err, "try it alone and without modifiers; " HWP_TERM_DEBUG_LOG
				   " shows what was sent");
	}
}

static void explain(const struct refusal *r)
{
	switch (-r->code) {
	case EACCES:
	case EPERM:
		explain_denied(r);
		break;
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
		explain_unsupported(r);
		break;
	case ENODATA:
		EXPLAIN(r, UNSUPPORTED,
			"this CPU gives a load's data source only in a group behind mem-loads-aux");
		hwp_remedy(r->err, "use " HWP_TERM_OPEN_MEMORY ", which opens that group");
		break;
	case ESTALE:
		EXPLAIN(r, CHANGED, "its PMU's catalog of events has just changed");
		hwp_remedy(r->err, "open it again, so that the event is looked up afresh");
		break;
	case ENOSYS:
		EXPLAIN(r, OLD_KERNEL, "this kernel has no perf events");
		hwp_remedy(r->err, "use a kernel built with CONFIG_PERF_EVENTS");
		break;
	case E2BIG:
		EXPLAIN(r, OLD_KERNEL,
			"this kernel does not know one of its settings, or its group "
			"is too large");
		hwp_remedy(r->err, "use a newer kernel, or fewer settings and events");
		break;
	case ESRCH:
		EXPLAIN(r, NOT_FOUND, "there is no task %d", r->place.pid);
		break;
	case EBUSY:
		EXPLAIN(r, BUSY, "another program has its PMU to itself");
		hwp_remedy(r->err, "stop the other profiler, or try again later");
		break;
	case ENOSPC:
		EXPLAIN(r, EXHAUSTED, "its PMU has no free slot");
		hwp_remedy(r->err, "close other events of that PMU");
		break;
	default:
		if (r->code != -EOVERFLOW ||
		    !exceeds_sysctl(r, "perf_event_max_stack", "chain depth",
				    r->attr->sample_max_stack))
			hwp_error_set_system(r->err, r->code, "perf_event_open");
	}
}

int hwp_diagnose_open(const struct hwpmu_context *ctx, const struct hwp_event *event,
		      const struct hwp_attr *attr, struct hwp_place place, int code,
		      struct hwpmu_error *err)
{
	const struct refusal refusal = { ctx, event, attr, place, code, err };

	if (!err)
		return code;
	if ((code == -EPERM || code == -ENOSYS) && hwp_seccomp_blocks_perf(ctx)) {
		EXPLAIN(&refusal, SECCOMP, "a seccomp filter blocks perf_event_open");
		hwp_remedy(err, "allow that call in the container's or service's filter (Docker: "
				"--cap-add PERFMON)");
	} else {
		explain(&refusal);
	}
	err->code = code;
	hwp_error_prefix(err, "can't open %s", event->name[0] ? event->name : "the event");
	return code;
}

int hwp_diagnose_mmap(const struct hwpmu_context *ctx, uint64_t bytes, int code,
		      struct hwpmu_error *err)
{
	uint64_t kib = (bytes + 1023) / 1024;
	uint64_t allowance = 0, limit = 0;
	struct hwp_path path;

	if (code != -EPERM)
		return hwp_fail_system(err, code, "can't map %" PRIu64 " KiB of rings", kib);
	hwp_path(&path, ctx, "/proc/sys/kernel/perf_event_mlock_kb");
	if (hwp_file_read_u64(path.text, &allowance) < 0 ||
	    hwp_sys_getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit == UINT64_MAX)
		hwp_error_set(err, code, HWPMU_REASON_LOCKED_MEMORY,
			      "can't lock %" PRIu64 " KiB for rings: perf_event_mlock_kb and "
			      "RLIMIT_MEMLOCK are used up",
			      kib);
	else
		hwp_error_set(
			err, code, HWPMU_REASON_LOCKED_MEMORY,
			"can't lock %" PRIu64 " KiB for rings: this user's perf_event_mlock_kb "
			"(%" PRIu64 " KiB a CPU) and RLIMIT_MEMLOCK (%" PRIu64 " KiB) are used up",
			kib, allowance, limit / 1024);
	hwp_remedy(err,
		   "raise the locked-memory limit (ulimit -l) by %" PRIu64
		   " KiB, or close this user's other profilers",
		   kib);
	return code;
}
