/* The insides of a counters handle. */
#ifndef HWP_COUNTER_COUNTERS_H
#define HWP_COUNTER_COUNTERS_H

#include "counter/build.h"
#include "counter/execs.h"
#include "counter/tripwire.h"
#include "os/cpu_watch.h"
#include "os/owner.h"
#include "os/process.h"
#include "os/task_stat.h"

#define HWP_NO_MEMBER SIZE_MAX
#define HWP_MAX_DIRECT 8

/* Where an interval begins. */
enum hwp_since {
	HWP_SINCE_START,
	HWP_SINCE_READING,
	HWP_INTERVALS
};

/* Nanoseconds of a kernel group since the start. */
struct hwp_times {
	uint64_t enabled;
	uint64_t running;
	uint64_t expected; /* the least that it was enabled, by our own clock or by a witness */
	uint64_t paused; /* disabled in order to be read */
	uint64_t failures; /* not a time: the reads that gave nothing */
};

/* What one read() of a group gives. */
struct hwp_group_counts {
	uint64_t length;
	uint64_t enabled;
	uint64_t running;
	struct {
		uint64_t count;
		uint64_t id; /* which no other event has, so it shows whose bytes these are */
	} members[];
};

static inline size_t hwp_group_counts_size(size_t length)
{
	const struct hwp_group_counts *counts;

	return sizeof(*counts) + length * sizeof(*counts->members);
}

/* Events that the kernel schedules together. Its members lie side by side, the leader first. */
struct hwp_group {
	size_t first, length;
	size_t peer; /* a ring of the groups of one bundle, on the PMUs of a hybrid CPU */
	unsigned bundle; /* as its leader's */
	bool always_runs; /* on a CPU for every task, so its time follows the clock */
	/* A thread that is born during a switch may miss it, so starts and stops only subtract. */
	bool stays_on;
	bool read_stopped; /* the driver over-counts when a running event is read */
	bool counts_while_stopped; /* the driver adds that to the first read after a start */
	bool is_periodic; /* its counts grow in steps, at times that the kernel does not tell */
	bool is_mapped; /* each member has a control page */
	bool has_high_fd; /* for its leader, so close reads may skip the check of it */
	uint64_t max_per_ns; /* more is the hardware's nonsense; 0 for no limit */
	uint64_t kernel_enabled, kernel_running; /* as last read */
	uint64_t clock; /* from when `expected` grows next */
	struct hwp_times now, at_reading;
};

struct hwp_member {
	uint64_t raw; /* as last read */
	uint64_t origin; /* the count since the start is raw - origin */
	struct hwpmu_value exact; /* its total as it looks when all is well */
	uint64_t peak; /* where it stood before it fell, while `has_fallen` */
	bool has_fallen;
	bool is_level;
	bool has_register; /* of the CPU, which rdpmc may be able to read */
	bool misses_cores; /* its PMU is on some of the task's CPUs only */
	bool never_competes; /* for a counter, so it can stay on */
	bool roams; /* its task may move to a core with fewer registers */
	struct hwp_held event;
	struct hwp_control_page *page;
	unsigned core_kind;
	size_t group, total, part;
	size_t next; /* of the same total */
	size_t peer; /* a ring of those that count one task on the PMUs of a hybrid CPU */
	uint32_t flags;
	uint64_t gaps;
	struct {
		uint64_t count, gaps;
		double estimate;
	} at_reading;
	struct hwpmu_value values[HWP_INTERVALS];
	uint64_t weights[HWP_INTERVALS]; /* the time that each value stands for */
};

/* Which part of a clock's time its modifiers ask for. */
enum hwp_clock_side {
	HWP_CLOCK_WHOLE,
	HWP_CLOCK_USER,
	HWP_CLOCK_KERNEL,
	HWP_CLOCK_UNKNOWN
};

struct hwp_accounts {
	struct hwp_cpu_times times;
	bool are_known;
};

/* An event that stays on, to time a thread's groups that are switched, and their copies. */
struct hwp_witness {
	struct hwp_held timer;
	size_t first_group, end_group;
	uint64_t time;
};

/* How a metric follows from totals. */
struct hwp_recipe {
	struct hwp_formula formula; /* without its names */
	struct hwp_recipe *next; /* for another kind of core */
	unsigned core_kind;
	size_t input_count;
	int inputs[];
};

struct hwp_total {
	char *name;
	struct hwpmu_error *refusal; /* why it lacks some or all of its events; or NULL */
	enum hwp_clock_side side;
	char unit[32], rate_unit[36];
	double scale;
	enum hwpmu_scope scope;
	bool is_level;
	bool is_input; /* see HWPMU_ROW_INPUT */
	bool is_repeat; /* an earlier total has its name */
	size_t first; /* member */
	struct hwp_recipe *recipe; /* for a metric */
	bool adds_up; /* a metric that is the sum of its parts */
	bool is_estimate; /* a metric that is one even if its inputs are exact */
	struct hwpmu_value values[HWP_INTERVALS];
};

struct hwp_part {
	enum hwpmu_scope scope;
	size_t first_member, end_member; /* its own lie among these */
	size_t label_count;
	struct {
		const char *name;
		char value[64];
	} labels[HWP_MAX_PART_LABELS];
};

/* A PMU with hardware in each package, or die or cache, that has a CPU online. */
struct hwp_shared_pmu {
	char name[64];
	unsigned cpus; /* how many its cpumask listed at the open */
};

enum hwp_counters_state {
	HWP_COUNTERS_UNMEASURED,
	HWP_COUNTERS_RUNNING,
	HWP_COUNTERS_STOPPED
};

struct hwpmu_counters {
	/* While one running group is all there is, and nothing has gone wrong, reads are direct. */
	struct {
		/* In hwp_hot_ticks(). It lies in the owner's page, which a fork wipes; or is a
		 * zero. */
		const uint64_t *until;
		size_t length;
		size_t bytes;
		int fd;
		uint64_t waited; /* the group's enabled less its running time, at the start */
	} direct;
	struct hwp_owner owner;
	struct hwp_group_counts *buffer;
	HWP_ARRAY(struct hwp_member) members;
	HWP_ARRAY(struct hwp_group) groups;
	HWP_ARRAY(struct hwp_total) totals;
	size_t hidden_totals; /* so many at the end are inputs that the user did not name */
	HWP_ARRAY(struct hwp_part) parts;
	HWP_ARRAY(struct hwp_witness) witnesses;
	HWP_ARRAY(struct hwp_shared_pmu) shared_pmus; /* only if all events are of shared PMUs */
	struct hwp_held_list cgroup_clocks;
	struct hwp_tripwire tripwire;
	struct hwp_exec_watch *execs; /* optional */
	uint32_t doubts; /* flags that keep every value from being exact */
	uint64_t trusted_until; /* reads before this time are not checked */
	unsigned streak; /* grows with each check that comes close behind the last */
	size_t ticking_group; /* whose time was last seen to move */
	int pid, tid; /* a task target; `tid` is 0 for a process */
	struct hwp_accounts accounts, accounts_since[HWP_INTERVALS];
	struct hwpmu_label labels[HWP_MAX_SHARED_LABELS];
	size_t label_count;
	struct hwpmu_context *ctx;
	struct hwp_counter_source source;
	enum hwp_counters_state state;
	bool is_stale; /* the kernel may have counted since it was last read */
	bool is_simple; /* one group whose members are the totals */
	bool is_plain; /* simple, running, and with nothing to scale or to explain */
	bool begins_at_exec; /* and not at a start */
	bool misses_parts;
	bool has_new_cpus; /* since the open, for `shared_pmus` */
	bool user_only; /* the kernel has refused to count itself */
	bool inherits_processes; /* the kernel can't follow threads alone */
	bool has_children;
	bool has_more_pids; /* so the accounts of `pid` are not those of the target */
	bool splits_clocks;
	bool is_trusted; /* the read that is under way */
	bool has_mapped, may_rdpmc;
	bool has_peers; /* some member does */
	struct hwp_attr rdpmc_probe;
	pthread_t opener; /* which is the measured thread, if any group is mapped */
	uint64_t since[HWP_INTERVALS], read_at;
	struct hwp_cpu_watch
		cpu_watch; /* for those that the events, or else `execs`, are open on */
};

static inline void hwp_forbid_direct_reads(struct hwpmu_counters *counters)
{
	static const uint64_t never = 0;

	counters->direct.until = &never;
	counters->is_plain = false;
}

static inline size_t hwp_counters_shown(const struct hwpmu_counters *counters)
{
	return counters->totals.count - counters->hidden_totals;
}

static inline bool hwp_member_is_on(const struct hwp_member *member, unsigned core_kind)
{
	return !core_kind || member->core_kind == core_kind;
}

/* Closes the members and drops the parts from these indexes on. */
void hwp_counters_cut(struct hwpmu_counters *counters, size_t members, size_t parts);

/* Lets the calling thread, which is the measured one, read the group by rdpmc. */
void hwp_group_map(struct hwpmu_counters *counters, struct hwp_group *group,
		   const struct hwp_attr *leader);
/* Whether root has left the instruction on, which the pages of open events don't show. */
bool hwp_rdpmc_is_on(const struct hwpmu_counters *counters);
/* False if the kernel does not allow it now. */
bool hwp_group_rdpmc(const struct hwpmu_counters *counters, const struct hwp_group *group,
		     struct hwp_group_counts *out);

int hwp_group_switch(const struct hwpmu_counters *counters, struct hwp_group *group, bool on,
		     struct hwpmu_error *err);
/* One more read() of a group that was just read. Gives a bare errno. */
int hwp_group_fetch(struct hwpmu_counters *counters, struct hwp_group *group);
/* Brings the group's times and its members' counts up to date. */
int hwp_group_read(struct hwpmu_counters *counters, struct hwp_group *group, bool is_running,
		   struct hwpmu_error *err);
/* Makes what was last read the zero. */
void hwp_group_zero(struct hwpmu_counters *counters, struct hwp_group *group);

/* False before the first start, and while the exec that starts them has not come. */
bool hwp_counters_have_begun(const struct hwpmu_counters *counters);
/* Makes what was last read the start, of counters that are now enabled. */
void hwp_counters_zero(struct hwpmu_counters *counters, uint64_t time);
/* Reads every group, if the counters are running. */
int hwp_counters_refresh(struct hwpmu_counters *counters, struct hwpmu_error *err);

/* Sets the error for a system call that failed as we tried to `verb` the counters. */
int hwp_counters_fail(struct hwpmu_error *err, int code, const char *verb);

int hwp_counters_set_tripwire(struct hwpmu_counters *counters, struct hwpmu_error *err);
/* Keeps starts and stops true for the groups from `first_group` on, which new threads inherit. */
int hwp_counters_guard_thread(struct hwpmu_counters *counters, int tid, size_t first_group,
			      struct hwpmu_error *err);
/* If that can't be done, the values are unchecked. */
void hwp_counters_watch_execs(struct hwpmu_counters *counters, const struct hwp_ids *threads);
/* Call it before the cgroup's events are opened on that CPU. */
int hwp_counters_keep_cgroup_clock(struct hwpmu_counters *counters, struct hwp_place place,
				   struct hwpmu_error *err);
/* Undoes those three. */
void hwp_counters_drop_guards(struct hwpmu_counters *counters);

int hwp_counters_note_shared(struct hwpmu_counters *counters, const struct hwp_event *event,
			     struct hwpmu_error *err);
/* Whether one of those PMUs may have had hardware that the events are not open on. */
bool hwp_counters_miss_package(struct hwpmu_counters *counters);

/* After a read of every group, adds to the doubts. */
int hwp_counters_audit(struct hwpmu_counters *counters, struct hwpmu_error *err);
int hwp_counters_audit_before_stop(struct hwpmu_counters *counters, struct hwpmu_error *err);
/* For a start: readies all that prctl() has switched off, but for the groups' leaders. */
int hwp_counters_reset_audit(struct hwpmu_counters *counters, struct hwpmu_error *err);
/* Switches it on, in case it waited for an exec or prctl() has switched it off. */
int hwp_witness_resume(struct hwp_witness *witness, struct hwpmu_error *err);
/* Adds their growth to the time that is expected of their groups. */
int hwp_counters_read_witnesses(struct hwpmu_counters *counters, struct hwpmu_error *err);
/* After an audit, returns for how many nanoseconds reads need no other. */
uint64_t hwp_counters_extend_trust(struct hwpmu_counters *counters);
void hwp_counters_distrust(struct hwpmu_counters *counters);

enum hwp_clock_side hwp_clock_side(const struct hwp_attr *attr, enum hwpmu_scope scope);
void hwp_clocks_read_accounts(struct hwpmu_counters *counters);
/* These take the value of a whole clock, where one side was asked for. */
void hwp_clock_split(const struct hwpmu_counters *counters, struct hwp_total *total,
		     enum hwp_since since);
void hwp_clock_withhold(struct hwpmu_value *value);

/* Works out the values of the members and the totals from what was last read. */
void hwp_counters_evaluate(struct hwpmu_counters *counters, enum hwp_since since);
/* For that, once the members have theirs. */
struct hwpmu_value hwp_metric_of_whole(const struct hwpmu_counters *counters,
				       const struct hwp_total *total, enum hwp_since since);
/* After that, a metric's value in one part. False if the part lacks an input. */
bool hwp_metric_of_part(const struct hwpmu_counters *counters, const struct hwp_total *total,
			size_t part, enum hwp_since since, struct hwpmu_value *out);
/* The seconds that a member's value stands for. */
double hwp_member_seconds(const struct hwpmu_counters *counters, const struct hwp_member *member,
			  enum hwp_since since);

#endif
