/*
 * A live source. Its events are opened at attachments: a thread, a CPU, or a thread on a CPU. Each
 * ring carries one event, so a sample's origin is known without a look-up.
 */
#ifndef HWP_STREAM_LIVE_STATE_H
#define HWP_STREAM_LIVE_STATE_H

#include "event/target.h"
#include "os/cpu_watch.h"
#include "stream/live.h"
#include "stream/live/ring.h"
#include "stream/stream.h"

#define HWP_MAX_LIVE_EVENTS 256
#define HWP_NANOSECONDS UINT64_C(1000000000)
#define HWP_DEFAULT_FREQUENCY 1000
#define HWP_FASTER_BY 4
/* So many forks or exits are no longer the start or end of a program. */
#define HWP_MANY_TASKS 8
#define HWP_WHOLE_COPY_BYTES (32 << 10)
/* The first listener's epoll tag, above those of the attachments. */
#define HWP_TAG_LISTENER HWP_BIT(62)

struct hwp_totals {
	uint64_t count, enabled_ns, running_ns, lost;
	bool is_unreadable;
};

/* An event that serves another, and whose samples pass for that one's. */
enum hwp_companion {
	HWP_COMPANION_NONE,
	HWP_COMPANION_FASTER, /* see pace.c */
	HWP_COMPANION_COPIER, /* see copier.c */
	HWP_COMPANION_STANDBY, /* see standby.c */
	HWP_COMPANION_SIGNALLER, /* see signals.c */
};

struct hwp_live_event {
	struct hwp_event event;
	struct hwp_attr attr;
	struct hwp_origin *origin;
	struct hwp_totals observed; /* as last counted */
	struct hwp_totals retired; /* of the threads that have gone */
	struct {
		uint64_t samples, periods;
	} taken; /* in its rings, delivered or not */
	enum hwp_companion companion;
	struct hwp_live_event *served; /* by a companion */
	/* Its companions, where they are in use. */
	struct hwp_live_event *faster, *copier, *standby, *signaller;
	bool is_tracker; /* the dummy that carries mappings and threads */
	bool may_narrow, was_narrowed;
	bool counts_excluded; /* its count takes in the privilege level that it doesn't sample */
	bool may_starve; /* it is precise by a unit that another program can take */
	bool told_of_sharing;
	bool has_opened; /* so its attribute is settled */
};

struct hwp_channel {
	struct hwp_held held; /* none where the event does not exist */
	uint32_t event;
	bool is_watched;
	bool is_listener;
	struct hwp_ring ring;
	struct hwp_channel *copier; /* the one with the stacks for this ring, or NULL */
	bool copier_was_full;
	uint64_t samples; /* that were summed */
};

struct hwp_attachment {
	struct hwp_place place;
	int process; /* of its thread, where each is attached by itself */
	size_t ring_bytes;
	bool has_large_ring;
	uint64_t number; /* rises through the list of attachments */
	unsigned watched; /* its channels that have not hung up */
	bool had_ended; /* before this pass, so its rings will be empty after it */
	struct hwp_channel channels[]; /* one for each event */
};

/* An inherited counter, which tells what the threads did before they were attached. */
struct hwp_tally {
	struct hwp_held held;
	uint32_t event;
};

struct hwp_kernel_features {
	bool lost_totals, inherit_thread, build_id, inherited_reads;
};

/* Since the rate was last considered. */
struct hwp_pace {
	uint64_t since, exits, samples;
	bool is_fast, is_unsettled;
};

/* As of the last look at whether a precise event gets its unit. */
struct hwp_turns {
	uint64_t looked_at, enabled_ns, running_ns;
	bool is_starved, is_on_standby;
};

struct hwp_signals {
	bool are_on;
	const char *harm; /* that they would do, as of the last look; or NULL */
	uint64_t looked_at, had_children_at;
	struct hwp_ids children;
	bool has_lost_children;
	int listed_by; /* the process in whose list of listeners it is, or 0 */
	struct hwp_live *next;
};

/* The target's CPU time while it was meant to be sampled. */
struct hwp_task_clock {
	uint64_t total, last;
	bool runs;
};

struct hwp_pebs {
	struct hwp_cpu_watch cpus;
	bool is_in_doubt; /* a CPU has been offline, and was not primed since */
	bool has_dropped, told_of_drops;
};

struct hwp_spawner {
	uint32_t tid;
	uint64_t forks;
	bool is_shielded;
	struct hwp_held shield;
};

struct hwp_listeners {
	struct hwp_channel *channels;
	size_t count;
	struct hwp_map ring_owners; /* from a CPU to a descriptor */
	struct hwp_cpu_watch cpu_watch;
	uint64_t exits; /* on other CPUs; the stream's own count has them too */
	bool were_tried; /* false without /proc, which has a note of its own */
	bool is_alone; /* the target was its process's only thread */
};

struct hwp_deafness {
	bool is_lasting, is_untold;
	uint64_t since;
	uint64_t full_since, full_until; /* of a ring of records, if that is untold; else 0 */
};

/* Of a way of attaching. */
struct hwp_cost {
	uint64_t descriptors, sample_rings, tracker_rings;
	uint64_t processes, rings_of_a_thread;
};

struct hwp_live {
	struct hwp_source base;
	struct hwpmu_stream *stream;
	struct hwpmu_sampler_opts opts;
	struct hwp_target target;
	struct hwp_kernel_features kernel;
	struct hwp_live_event *events;
	size_t event_count;
	/* Set if every CPU is sampled in place of a task, and only the task's samples are kept. */
	const char *why_whole_cpus;
	struct hwp_lineage lineage; /* see relatives.c */
	bool cannot_count;
	bool wants_standby;
	struct hwp_turns turns;
	bool wants_signals;
	struct hwp_signals signals;
	bool fits_copies; /* the size of a stack's copy is ours to choose */
	bool has_no_owner; /* see proxy.c */
	struct hwp_task_clock task_clock;
	bool adapts_rate;
	struct hwp_pace pace;
	uint64_t varied_at, variations; /* of the faster period; on the kernel's clock */
	bool told_of_faster_copies, told_of_fixed_period, was_variation_inherited;
	struct hwp_spawner spawners[16];
	uint64_t exits; /* of the target's threads, while they were sampled */
	uint64_t enabled_at, disabled_at;

	enum hwpmu_attach attach;
	struct hwp_cpuset cpus;
	bool has_listed_cpus; /* the caller chose them */
	uint64_t descriptor_budget;
	uint64_t comfortable_descriptors; /* the most with extras */
	size_t ring_bytes, wanted_ring_bytes, least_ring_bytes;
	size_t large_ring_bytes; /* for the first thread of a process, and for busy ones; or 0 */
	uint64_t large_rings_left;
	struct hwp_cost cost; /* as planned */
	/* An upper bound: the user's other rings draw on it too, which only a refusal shows. */
	uint64_t lockable;
	uint64_t lockable_freely; /* leaves room for the host, and for another stream */
	bool ring_was_refused;
	bool takes_what_fits; /* not every thread gets even the smallest rings */

	HWP_ARRAY(struct hwp_attachment *) attachments;
	HWP_ARRAY(struct hwp_channel *) rings; /* the channels that own one */
	struct hwp_map shared_rings; /* from an event and a CPU to the owner's descriptor */
	HWP_ARRAY(struct hwp_tally) tallies;
	struct hwp_listeners listeners;
	struct hwp_deafness deafness;
	uint64_t attachment_count;
	size_t watched;
	bool tallies_are_exact; /* they count the events themselves, and cover every thread */
	bool tallies_count_events;
	bool may_miss_a_thread; /* one that was being started during the open */
	bool told_of_missed_thread;
	uint64_t listed_at; /* when newcomers were last looked for */

	bool enabled;
	bool must_switch_again;
	bool target_is_gone;
	bool looks_for_exit; /* in /proc, since the events of whole CPUs never hang up */
	bool pass_wanted, in_pass, pass_is_last;
	size_t pass_step;
	struct hwp_ring *present_ring; /* NULL for the prelude */
	const struct hwp_channel *present_channel;
	struct hwp_ring *replaced_ring; /* whose next record the present one stands in for */
	size_t replaced_bytes;
	struct hwp_text prelude; /* records of what held before the stream began */
	size_t prelude_used;
	hwp_word *spare;
	int64_t clock_offset; /* what our time namespace adds to the kernel's times */
	struct hwp_cpu_watch cpu_watch; /* for the changes that leave a CPU without events */
	struct hwp_pebs pebs;
};

static inline bool hwp_live_event_samples(const struct hwp_live_event *event)
{
	return !event->is_tracker && !event->event.counts_only && !event->served;
}

static inline bool hwp_live_event_has_ring(const struct hwp_live_event *event)
{
	return !event->event.counts_only;
}

/* It runs in place of the event that it serves, and writes to that one's ring. */
static inline bool hwp_live_event_is_substitute(const struct hwp_live_event *event)
{
	return event->companion == HWP_COMPANION_FASTER ||
	       event->companion == HWP_COMPANION_STANDBY ||
	       event->companion == HWP_COMPANION_SIGNALLER;
}

static inline bool hwp_live_is_varied(const struct hwp_live *live,
				      const struct hwp_channel *channel)
{
	return live->variations && channel->event == 0;
}

static inline bool hwp_live_has_lineage(const struct hwp_live *live)
{
	return live->why_whole_cpus && live->target.flags;
}

static inline bool hwp_live_event_exists_on(const struct hwp_live_event *event, int cpu)
{
	if (event->served && event->served->faster != event && event->served->copier != event &&
	    event->served->standby != event && event->served->signaller != event)
		return false;
	if (hwp_event_lacks_cpus(&event->event))
		return false;
	return cpu < 0 || !(event->event.has_cpus || event->event.is_shared) ||
	       hwp_cpuset_has(&event->event.cpus, cpu);
}

static inline uint64_t hwp_excess(uint64_t whole, uint64_t part)
{
	return whole > part ? whole - part : 0;
}

static inline bool hwp_live_was_sampling(const struct hwp_live *live, uint64_t time)
{
	return time >= live->enabled_at && (live->enabled || time <= live->disabled_at);
}

static inline uint64_t hwp_scaled(uint64_t number, uint64_t numerator, uint64_t denominator)
{
	return denominator
		       ? (uint64_t)((double)number * (double)numerator / (double)denominator + 0.5)
		       : 0;
}

static inline bool hwp_attr_samples_every_event(const struct hwp_attr *attr)
{
	return hwp_attr_is_counted_in_software(attr) && !attr->freq && attr->sample_period == 1;
}

/* attrs.c: from the request to `events`, but for what depends on the way of attaching. */
int hwp_live_prepare_events(struct hwp_live *live, const struct hwp_live_request *request,
			    struct hwpmu_error *err);
void hwp_live_fit_attrs(struct hwp_live *live);
void hwp_live_narrow(struct hwp_live_event *event);

/* tagging.c: changes the event, or the way of attaching, as such a unit needs. */
int hwp_live_fit_to_tagging(struct hwp_live *live, struct hwp_live_event *event,
			    struct hwpmu_error *err);

/* plan.c: chooses `attach` and the rings' size within the descriptors and the locked memory. */
int hwp_live_plan(struct hwp_live *live, struct hwpmu_error *err);

/* For when its rings are too much; false if there was none. */
bool hwp_live_drop_copier(struct hwp_live *live);

/* capacity.c */
int hwp_live_find_ring_limits(struct hwp_live *live, unsigned cpus_online, struct hwpmu_error *err);
uint64_t hwp_live_locked_bytes(const struct hwp_live *live, struct hwp_cost cost,
			       size_t ring_bytes);
void hwp_live_size_rings(struct hwp_live *live, struct hwp_cost cost);
/* After a refusal; false if that would not help. */
bool hwp_live_shrink_rings(struct hwp_live *live);
size_t hwp_live_next_ring_bytes(const struct hwp_live *live, bool wants_large);
size_t hwp_live_tracker_ring_bytes(const struct hwp_live *live, size_t ring_bytes);
/* The most stack that an event can copy into such a ring. */
uint32_t hwp_live_copy_bytes(const struct hwp_live_event *event, size_t ring_bytes);
/* Sets that, and when the ring wakes its reader. */
void hwp_live_fit_to_ring(const struct hwp_live *live, struct hwp_live_event *event,
			  size_t ring_bytes);

/* attachment.c. Opening gives -ESRCH, with nothing left behind, for a thread that is gone. */
int hwp_attachment_open(struct hwp_live *live, struct hwp_place place, struct hwpmu_error *err);
/* The same for a thread that is known to be busy, which gets a large ring if one is left. */
int hwp_attachment_open_busy(struct hwp_live *live, int tid, struct hwpmu_error *err);
/* Stops its events, and has it closed after the next pass. */
void hwp_attachment_give_up(struct hwp_live *live, struct hwp_attachment *attachment);
void hwp_attachment_close(struct hwp_live *live, size_t index, bool inherited);
int hwp_attachment_enable(const struct hwp_live *live, const struct hwp_attachment *attachment,
			  bool tracker, bool on);
int hwp_channel_describe_id(struct hwp_live *live, const struct hwp_channel *channel,
			    struct hwpmu_error *err);
int hwp_attachment_describe_ids(struct hwp_live *live, const struct hwp_attachment *attachment,
				struct hwpmu_error *err);
void hwp_attachment_hung_up(struct hwp_live *live, uint64_t tag);

/* attach.c */
int hwp_live_attach(struct hwp_live *live, bool is_on_own_thread, struct hwpmu_error *err);
void hwp_live_detach(struct hwp_live *live, bool inherited);

/* listeners.c. Open them after the attachments, and before the prelude. */
void hwp_listeners_open(struct hwp_live *live);
void hwp_listeners_close(struct hwp_live *live, bool inherited);
void hwp_listeners_see_task(struct hwp_live *live, const struct hwpmu_record *record);
void hwp_listeners_hung_up(struct hwp_live *live, uint64_t tag);
/* Before the first `size` bytes of a listener's ring are consumed. */
void hwp_listeners_count_exits(struct hwp_live *live, const struct hwp_ring *ring, size_t size);
/* In place of hwp_ring_next(), for a listener to other threads. */
int hwp_listeners_next(struct hwp_live *live, struct hwp_ring *ring, struct hwp_span *span,
		       struct hwpmu_error *err);

/* deafness.c */
/* From that time on, some threads or CPUs may map code without a record. */
void hwp_live_turn_deaf(struct hwp_live *live, uint64_t since);
/* For a ring of records, before it gets room back. */
void hwp_live_mind_overflow(struct hwp_live *live, const struct hwp_ring *ring);
int hwp_live_tell_of_deafness(struct hwp_live *live, struct hwpmu_error *err);

/* proxy.c */
int hwp_live_attach_by_proxy(struct hwp_live *live, struct hwpmu_error *err);

/* pebs.c. Prime once attached, and before the start. */
bool hwp_live_event_uses_pebs(const struct hwp_live_event *event);
void hwp_live_prime_pebs(struct hwp_live *live, bool is_on_own_thread);
bool hwp_live_may_drop_pebs(struct hwp_live *live);

/* switched_off.c. Follow the clock after a start, before a stop, and before reading the totals. */
void hwp_live_follow_task_clock(struct hwp_live *live, bool is_sampling);
uint64_t hwp_live_switched_off_ns(const struct hwp_live *live, uint64_t enabled_ns);

/* newcomers.c */
/* Notes that a thread is left for a later pass. The tallies count what it does meanwhile. */
int hwp_live_postpone_thread(struct hwp_live *live, const struct hwpmu_error *why,
			     struct hwpmu_error *err);
int hwp_live_attach_newcomers(struct hwp_live *live, struct hwpmu_error *err);

/* pace.c */
int hwp_live_adjust_pace(struct hwp_live *live, struct hwpmu_error *err);

/* standby.c */
int hwp_live_watch_turns(struct hwp_live *live, struct hwpmu_error *err);

/* signals.c */
/* For the first `count` events. */
bool hwp_live_can_signal(struct hwp_live *live, size_t count);
void hwp_live_make_signaller(struct hwp_attr *attr);
/* For a signaller that the kernel refuses. */
void hwp_live_do_without_signals(struct hwp_live *live, struct hwp_live_event *signaller);
bool hwp_live_may_signal_thread(const struct hwp_live *live, int tid);
void hwp_live_see_child(struct hwp_live *live, const struct hwpmu_record *record);
/* True if the events must be switched. */
bool hwp_live_review_signals(struct hwp_live *live, bool is_starting);

/* announce.c */
bool hwp_children_are_announced(void);
void hwp_live_listen_for_children(struct hwp_live *live);
void hwp_live_stop_listening(struct hwp_live *live);

/* relatives.c. List them once the trackers run, and learn after each look at the rings. */
int hwp_live_list_relatives(struct hwp_live *live, struct hwpmu_error *err);
int hwp_live_learn_relatives(struct hwp_live *live, struct hwpmu_error *err);
/* 1, 0 or a bare errno. */
int hwp_live_relatives_have_exited(struct hwp_live *live);

/* spawners.c */
void hwp_live_see_task(struct hwp_live *live, const struct hwpmu_record *record);
void hwp_live_shield_spawners(struct hwp_live *live);
void hwp_live_release_spawners(struct hwp_live *live);

/* copier.c: for a channel that has one, after hwp_ring_look() and in place of hwp_ring_next(). */
void hwp_copier_look(struct hwp_channel *channel);
int hwp_copier_next(struct hwp_live *live, struct hwp_channel *channel, struct hwp_span *span,
		    struct hwpmu_error *err);

/* variation.c: of the faster timer's period. The last two need a varied channel. */
int hwp_live_vary_period(struct hwp_live *live, struct hwpmu_error *err);
uint64_t hwp_live_varied_period(struct hwp_live *live, const struct hwp_ring *ring,
				uint64_t position);
/* Shortens a ring's span to its first record, with the period that it really had. */
void hwp_live_mend_period(struct hwp_live *live, const struct hwp_ring *ring,
			  struct hwp_span *span);

/* shift.c: replaces a ring's span with a copy of its first records, on our clock. */
void hwp_live_shift_times(struct hwp_live *live, struct hwp_span *span);

/* describe.c: the origins, the machine and the notes, once the attributes are settled. */
int hwp_live_describe(struct hwp_live *live, struct hwpmu_error *err);
int hwp_live_report_rings(struct hwp_live *live, struct hwpmu_error *err);

/* tracing.c: the formats that perf needs to read a file with tracepoints. */
int hwp_live_describe_tracepoints(struct hwp_live *live, struct hwpmu_error *err);

/* prelude.c */
int hwp_live_write_prelude(struct hwp_live *live, struct hwpmu_error *err);
int hwp_live_write_new_process(struct hwp_live *live, int pid, struct hwpmu_error *err);

/* totals.c */
int hwp_live_count(struct hwp_live *live, struct hwpmu_error *err);
/* For how long the event should have run, and for how long it did. */
int hwp_live_read_times(struct hwp_live *live, struct hwp_live_event *event, struct hwp_totals *out,
			struct hwpmu_error *err);
int hwp_live_retire_attachment(struct hwp_live *live, size_t index, struct hwpmu_error *err);

/* unsampled.c */
void hwp_live_sum_samples(struct hwp_live *live, struct hwp_channel *channel, uint64_t head);
uint64_t hwp_live_mean_period(const struct hwp_live_event *event);
void hwp_live_add_unsampled(struct hwp_live *live, struct hwp_live_event *event,
			    struct hwpmu_stream_stats *stats);

/* source.c */
extern const struct hwp_source_ops hwp_live_ops;
/* Starts or stops the signals, if it is time to. */
int hwp_live_switch_signals(struct hwp_live *live, struct hwpmu_error *err);

#endif
