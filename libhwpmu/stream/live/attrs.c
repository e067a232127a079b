/* The attributes that a live stream sends to the kernel. */
#include <inttypes.h>
#include <time.h>

#include "os/file.h"
#include "stream/live/state.h"

#define DEFAULT_STACK_BYTES 8192
/* The kernel's timer silently stretches a shorter one. */
#define LEAST_CLOCK_PERIOD 10000

#define FIELDS_ALWAYS                                                                   \
	(HWPMU_FIELD_IDENTIFIER | HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_TIME | \
	 HWPMU_FIELD_PERIOD)

/* The general registers with the instruction and stack pointers, in perf's numbering. */
#if defined(__x86_64__)
#define GENERAL_REGISTERS UINT64_C(0xff0fff)
#elif defined(__i386__)
#define GENERAL_REGISTERS UINT64_C(0xfff)
#elif defined(__aarch64__)
#define GENERAL_REGISTERS (HWP_BIT(33) - 1)
#elif defined(__arm__)
#define GENERAL_REGISTERS (HWP_BIT(16) - 1)
#elif defined(__powerpc__)
#define GENERAL_REGISTERS (HWP_BIT(39) - 1)
#else
#define GENERAL_REGISTERS (HWP_BIT(32) - 1)
#endif

/* The machines that symbol/unwind/ knows. */
#if defined(__x86_64__) || defined(__aarch64__)
#define FIELDS_OF_COPY (HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK)
#else
#define FIELDS_OF_COPY 0
#endif

/* On a dummy, so that a unit's own refusal is never taken for an old kernel's. */
static bool kernel_accepts(const struct hwp_live *live, struct hwp_attr attr)
{
	int fd;

	attr.type = HWP_TYPE_SOFTWARE;
	attr.config = HWP_SW_DUMMY;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	fd = hwp_perf_open(live->stream->ctx, &attr, (struct hwp_place){ 0, -1 }, -1);
	hwp_sys_close(fd);
	return fd != -EINVAL;
}

static void probe_kernel(struct hwp_live *live, bool wants_reads)
{
	const struct hwp_attr newest = {
		.read_format = HWP_FORMAT_LOST, .inherit = 1, .inherit_thread = 1, .build_id = 1
	};
	bool all = kernel_accepts(live, newest);

	live->kernel.lost_totals =
		all || kernel_accepts(live, (struct hwp_attr){ .read_format = HWP_FORMAT_LOST });
	live->kernel.inherit_thread =
		all || kernel_accepts(live, (struct hwp_attr){ .inherit = 1, .inherit_thread = 1 });
	live->kernel.build_id = all || kernel_accepts(live, (struct hwp_attr){ .build_id = 1 });
	live->kernel.inherited_reads =
		!wants_reads ||
		kernel_accepts(live, (struct hwp_attr){ .inherit = 1,
							.sample_type = HWPMU_FIELD_READ |
								       HWPMU_FIELD_TID });
}

static uint64_t highest_frequency(const struct hwp_live *live)
{
	struct hwp_path path;
	uint64_t limit;

	hwp_path(&path, live->stream->ctx, "/proc/sys/kernel/perf_event_max_sample_rate");
	return hwp_file_read_u64(path.text, &limit) < 0 || !limit ? UINT64_MAX : limit;
}

/* The kernel lowers its limit by itself where interrupts are slow, as in virtual machines. */
static int set_default_frequency(struct hwp_live *live, struct hwp_live_event *event,
				 struct hwpmu_error *err)
{
	uint64_t limit = highest_frequency(live);

	event->attr.sample_period = HWP_DEFAULT_FREQUENCY;
	if (limit >= HWP_DEFAULT_FREQUENCY)
		return 0;
	event->attr.sample_period = limit;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"the frequency of %s was lowered to the kernel's limit, %" PRIu64,
		event->event.name, limit);
}

static int set_period(struct hwp_live *live, struct hwp_live_event *event, struct hwpmu_error *err)
{
	const struct hwpmu_sampler_opts *opts = &live->opts;
	struct hwp_attr *attr = &event->attr;
	bool fires_rarely = attr->type == HWP_TYPE_TRACEPOINT || attr->type == HWP_TYPE_BREAKPOINT;

	if (event->event.counts_only) {
		attr->sample_period = attr->freq = 0;
	} else if (!attr->sample_period) {
		attr->freq = opts->frequency || (!opts->period && !fires_rarely);
		attr->sample_period = opts->period + opts->frequency;
		if (!attr->sample_period && !fires_rarely)
			return set_default_frequency(live, event, err);
		attr->sample_period = HWP_MAX(attr->sample_period, 1);
	}
	if (attr->freq || !attr->sample_period)
		return 0;
	/* Asked for the period, the kernel would sample every one of these events. */
	if (hwp_attr_is_counted_in_software(attr) && attr->sample_period > 1)
		attr->sample_type &= ~(uint64_t)HWPMU_FIELD_PERIOD;
	if (!hwp_attr_is_clock(attr) || attr->sample_period >= LEAST_CLOCK_PERIOD)
		return 0;
	attr->sample_period = LEAST_CLOCK_PERIOD;
	return hwp_stream_add_note(live->stream, 0, err,
				   "the period of %s was raised to the kernel's least, %d ns",
				   event->event.name, LEAST_CLOCK_PERIOD);
}

static void set_privilege(const struct hwp_live *live, struct hwp_live_event *event)
{
	struct hwp_attr *attr = &event->attr;
	uint32_t flags = live->opts.flags;

	if (!event->event.privilege_given) {
		attr->exclude_kernel = attr->exclude_hv = (flags & HWPMU_LIVE_USER_ONLY) != 0;
		attr->exclude_user = (flags & HWPMU_LIVE_KERNEL_ONLY) != 0;
		event->may_narrow = !attr->exclude_kernel && !attr->exclude_user &&
				    !hwp_attr_needs_kernel(attr);
	}
	/* Without it an unprivileged user is refused call chains, even of user space alone. */
	attr->exclude_callchain_kernel =
		attr->exclude_kernel && (attr->sample_type & HWPMU_FIELD_CALLCHAIN);
}

void hwp_live_narrow(struct hwp_live_event *event)
{
	struct hwp_attr *attr = &event->attr;

	attr->exclude_kernel = attr->exclude_hv = 1;
	attr->exclude_callchain_kernel = (attr->sample_type & HWPMU_FIELD_CALLCHAIN) != 0;
	event->was_narrowed = true;
}

static void set_field_details(const struct hwp_live *live, struct hwp_attr *attr)
{
	const struct hwpmu_sampler_opts *opts = &live->opts;
	uint64_t registers = opts->regs_mask ? opts->regs_mask : GENERAL_REGISTERS;

	if (attr->sample_type & HWPMU_FIELD_WEIGHT_STRUCT)
		attr->sample_type &= ~(uint64_t)HWPMU_FIELD_WEIGHT;
	if (attr->sample_type & HWPMU_FIELD_USER_REGS)
		attr->sample_regs_user = registers;
	if (attr->sample_type & HWPMU_FIELD_INTR_REGS)
		attr->sample_regs_intr = registers;
	if (attr->sample_type & HWPMU_FIELD_USER_STACK)
		attr->sample_stack_user =
			opts->stack_bytes ? (opts->stack_bytes + 7) & ~7U : DEFAULT_STACK_BYTES;
	if (attr->sample_type & HWPMU_FIELD_CALLCHAIN)
		attr->sample_max_stack = (uint16_t)opts->max_callchain;
	if ((attr->sample_type & HWPMU_FIELD_BRANCHES) && !attr->branch_sample_type)
		attr->branch_sample_type = HWP_BRANCH_ANY;
}

static void set_common(const struct hwp_live *live, struct hwp_attr *attr, uint64_t fields)
{
	attr->sample_type = fields;
	attr->read_format = HWP_FORMAT_TIME_ENABLED | HWP_FORMAT_TIME_RUNNING | HWP_FORMAT_ID |
			    (live->kernel.lost_totals ? HWP_FORMAT_LOST : 0);
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

static int refuse_to_sample(const struct hwp_event *event, struct hwpmu_error *err)
{
	hwp_error_set(err, -EINVAL, HWPMU_REASON_UNSUPPORTED, "%s can only be counted%s",
		      event->name, event->needs_leader ? "" : " in this group");
	hwp_remedy(err, "open it as a counter, or read it with each sample: {cycles,%s}:S",
		   event->name);
	return -EINVAL;
}

static int prepare_event(struct hwp_live *live, const struct hwp_event *given,
			 uint64_t shared_fields, struct hwp_live_event *event,
			 struct hwpmu_error *err)
{
	uint64_t fields = shared_fields;
	struct hwp_attr *attr = &event->attr;

	event->event = *given;
	*attr = given->attr;
	if (given->is_shared && hwp_target_is_task(&live->target))
		return hwp_fail(err, -EINVAL, HWPMU_REASON_UNSUPPORTED,
				"%s belongs to a shared unit, which can't tell one %s from another",
				given->name, hwpmu_scope_name(live->target.scope));
	if (given->needs_leader ? !given->counts_only : given->reads_group && given->counts_only)
		return refuse_to_sample(given, err);
	if (!event->event.counts_only)
		fields |= live->opts.fields | attr->sample_type;
	set_common(live, attr, fields);
	if (given->reads_group) {
		attr->sample_type |= HWPMU_FIELD_READ;
		attr->read_format |= HWP_FORMAT_GROUP;
	}
	if (given->precise_max)
		attr->precise_ip = 3;
	attr->disabled = !given->joins_group;
	set_field_details(live, attr);
	set_privilege(live, event);
	return set_period(live, event, err);
}

/* Apart from the samples, since an event's total of losses takes in whatever it dropped. */
static void prepare_tracker(const struct hwp_live *live, uint64_t shared_fields,
			    struct hwp_live_event *event)
{
	struct hwp_attr *attr = &event->attr;

	event->is_tracker = true;
	hwp_copy_string(event->event.name, sizeof(event->event.name), "dummy:u");
	hwp_copy_string(event->event.pmu, sizeof(event->event.pmu), "software");
	set_common(live, attr, shared_fields);
	attr->type = HWP_TYPE_SOFTWARE;
	attr->config = HWP_SW_DUMMY;
	attr->sample_period = 1;
	attr->disabled = attr->exclude_kernel = attr->exclude_hv = 1;
	attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = 1;
	attr->mmap_data = (live->opts.flags & HWPMU_LIVE_DATA_MAPS) != 0;
	attr->build_id = live->kernel.build_id;
	if (live->opts.flags & HWPMU_LIVE_NO_RECORDS) {
		attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = 0;
		live->stream->filter.drops_task_records = true;
	}
	event->event.attr = *attr;
}

static bool samples_each_fault(const struct hwp_attr *attr)
{
	return attr->type == HWP_TYPE_SOFTWARE && attr->config == HWP_SW_PAGE_FAULTS &&
	       !attr->freq && attr->sample_period == 1;
}

static struct hwp_attr *add_companion(struct hwp_live *live, struct hwp_live_event *served,
				      enum hwp_companion kind)
{
	struct hwp_live_event *event = &live->events[live->event_count++];

	*event = *served;
	event->served = served;
	event->companion = kind;
	return &event->attr;
}

/* The plan decides whether they are used. */
static void prepare_companions(struct hwp_live *live)
{
	struct hwp_live_event *first = live->events;
	size_t count = live->event_count;

	for (size_t i = 0; live->adapts_rate && i < count; i++)
		add_companion(live, first + i, HWP_COMPANION_FASTER)->sample_period *=
			HWP_FASTER_BY;
	if (count == 1 && live->wants_standby && first->may_starve) {
		struct hwp_attr *plain = add_companion(live, first, HWP_COMPANION_STANDBY);

		plain->precise_ip = 0;
		plain->config2 = first->event.attr.config2;
	}
	if (live->wants_signals && hwp_live_can_signal(live, count))
		for (size_t i = 0; i < count; i++)
			hwp_live_make_signaller(
				add_companion(live, first + i, HWP_COMPANION_SIGNALLER));
	/* Two events of one kind would share the kernel's sample, and so its copy. */
	if (count == 1 && live->fits_copies && samples_each_fault(&first->attr) &&
	    !(first->attr.sample_type & HWPMU_FIELD_READ) &&
	    !(live->opts.flags & HWPMU_LIVE_TIME_ORDER))
		add_companion(live, first, HWP_COMPANION_COPIER)->config = HWP_SW_PAGE_FAULTS_MIN;
}

int hwp_live_prepare_events(struct hwp_live *live, const struct hwp_live_request *request,
			    struct hwpmu_error *err)
{
	uint64_t fields;
	int rc = 0;

	if (!request->event_count || request->event_count >= HWP_MAX_LIVE_EVENTS)
		return hwp_fail_input(err, "a stream takes from 1 to %d events, and not %zu",
				      HWP_MAX_LIVE_EVENTS - 1, request->event_count);
	if (live->opts.flags & HWPMU_LIVE_STACKS) {
		live->opts.fields |= HWPMU_FIELD_CALLCHAIN | FIELDS_OF_COPY;
		live->fits_copies = FIELDS_OF_COPY != 0 && !live->opts.stack_bytes;
	}
	live->adapts_rate =
		(request->extras & HWP_LIVE_ADAPTS_RATE) &&
		highest_frequency(live) >= (uint64_t)2 * HWP_FASTER_BY * HWP_DEFAULT_FREQUENCY;
	/* It tells the timers that we hold from their inherited copies; see variation.c. */
	if (live->adapts_rate && hwp_attr_is_clock(&request->events[0].attr))
		live->opts.fields |= HWPMU_FIELD_STREAM_ID;
	fields = live->opts.fields;
	live->events = hwp_calloc(3 * request->event_count + 3, sizeof(*live->events));
	if (!live->events)
		return hwp_fail_memory(err);
	for (size_t i = 0; i < request->event_count; i++)
		fields |= request->events[i].attr.sample_type |
			  (request->events[i].reads_group ? HWPMU_FIELD_READ : 0);
	probe_kernel(live, fields & HWPMU_FIELD_READ);

	/* perf wants every event of a file to end its records alike. */
	fields = FIELDS_ALWAYS | (fields & HWP_FIELDS_TRAILER);
	for (size_t i = 0; rc == 0 && i < request->event_count; i++)
		rc = prepare_event(live, &request->events[i], fields,
				   &live->events[live->event_count++], err);
	for (size_t i = 0; rc == 0 && i < request->event_count; i++)
		rc = hwp_live_fit_to_tagging(live, &live->events[i], err);
	if (rc == 0)
		prepare_companions(live);
	if (rc == 0 && (!(live->opts.flags & HWPMU_LIVE_NO_RECORDS) || hwp_live_has_lineage(live)))
		prepare_tracker(live, fields, &live->events[live->event_count++]);
	return rc;
}

void hwp_live_fit_attrs(struct hwp_live *live)
{
	bool follows_children = live->target.flags & HWPMU_TARGET_CHILDREN;

	for (size_t i = 0; i < live->event_count; i++) {
		struct hwp_attr *attr = &live->events[i].attr;

		attr->inherit = live->attach == HWPMU_ATTACH_INHERITED;
		attr->inherit_thread = attr->inherit && (!follows_children || attr->sigtrap) &&
				       live->kernel.inherit_thread;
		attr->enable_on_exec = attr->disabled && !live->why_whole_cpus &&
				       (live->target.flags & HWPMU_TARGET_ON_EXEC) &&
				       !hwp_live_event_is_substitute(&live->events[i]);
	}
}
