/*
 * Keeping a thread's frames at the moment of its sample. The handler writes them to a lane, which
 * is a ring that has one writer at a time. Readers change nothing, so each profile can be one.
 */
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "frames.h"
#include "stream/live.h"

#define ENTRIES 8192
#define LANE_FRAMES (64 * MOST_FRAMES)
#define MOST_SEARCHED 512
/* A signal comes within this time, unless its thread is in the kernel or loses its CPU. */
#define PROMPT_NS 100000
#define SLOW_WALK_NS 15000

struct entry {
	uint64_t time, pc;
	uint64_t first_frame;
	uint64_t kernel_ns; /* for a tick */
	int tid;
	uint16_t count;
	bool is_cut, has_failed;
};

struct lane {
	atomic_bool is_taken;
	_Atomic uint64_t entry_count, frame_end;
	uint64_t last_registers, last_ended_at;
	struct entry entries[ENTRIES];
	struct frame frames[LANE_FRAMES];
	struct places places;
};

static struct lane *lanes;
static int lanes_pid;
static atomic_bool has_ended;

struct registers {
	uint64_t pc, sp;
	uint64_t hash; /* of them all */
};

static struct registers read_registers(const ucontext_t *context)
{
	struct registers registers = { 0 };

#if defined(__x86_64__)
	registers.pc = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
	registers.sp = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
	for (int i = 0; i <= REG_RIP; i++)
		registers.hash = hwp_hash(registers.hash + (uint64_t)context->uc_mcontext.gregs[i]);
#elif defined(__aarch64__)
	registers.pc = context->uc_mcontext.pc;
	registers.sp = context->uc_mcontext.sp;
	registers.hash = registers.pc;
	for (size_t i = 0; i < HWP_LENGTH(context->uc_mcontext.regs); i++)
		registers.hash = hwp_hash(registers.hash + context->uc_mcontext.regs[i]);
#else
	(void)context;
#endif
	return registers;
}

static struct frame *frames_at(struct lane *lane, uint64_t position)
{
	return &lane->frames[position % LANE_FRAMES];
}

/* Equal stacks in a row, as in a burst of page faults, share their frames. */
static void walk_into_lane(struct lane *lane, uint64_t state, uint64_t sp, const struct entry *last,
			   struct entry *entry)
{
	uint64_t start = atomic_load(&lane->frame_end);
	struct walk walk = { .tid = entry->tid,
			     .stack_pointer = sp,
			     .code_type = own_interpreter().code_type,
			     .places = &lane->places };

	if (start % LANE_FRAMES > LANE_FRAMES - MOST_FRAMES)
		start += LANE_FRAMES - start % LANE_FRAMES;
	walk.frames = frames_at(lane, start);
	entry->has_failed = !walk_frames(&walk, state);
	entry->count = (uint16_t)walk.count;
	entry->is_cut = walk.is_cut;
	entry->first_frame = last->first_frame;
	if (walk.count == last->count && memcmp(walk.frames, frames_at(lane, last->first_frame),
						walk.count * sizeof(*walk.frames)) == 0)
		return;
	entry->first_frame = start;
	atomic_store(&lane->frame_end, start + walk.count);
}

static void keep_frames(struct lane *lane, const ucontext_t *context, bool is_tick)
{
	uint64_t count = atomic_load(&lane->entry_count), state = own_thread_state();
	struct registers registers = read_registers(context);
	const struct entry *last = &lane->entries[(count - 1) % ENTRIES];
	struct entry entry = { hwp_sys_now(), registers.pc, .first_frame = last->first_frame,
			       .tid = hwp_sys_gettid() };
	uint64_t last_took = lane->last_ended_at - last->time;
	uint64_t kernel_ns = ticks_attend(entry.tid, entry.time, is_tick);

	if (is_tick && !kernel_ns)
		return;
	/* A long walk is itself sampled. To walk again at once would keep the thread here for good.
	 */
	if (last_took > SLOW_WALK_NS && entry.time - lane->last_ended_at < last_took &&
	    last->tid == entry.tid && lane->last_registers == registers.hash) {
		uint64_t time = entry.time;

		entry = *last;
		entry.time = time;
	} else if (state) {
		walk_into_lane(lane, state, registers.sp, last, &entry);
	}
	entry.kernel_ns = kernel_ns;
	lane->entries[count % ENTRIES] = entry;
	atomic_store(&lane->entry_count, count + 1);
	lane->last_registers = registers.hash;
	lane->last_ended_at = hwp_sys_now();
}

static void on_sample(const ucontext_t *context, bool is_tick)
{
	for (struct lane *lane = lanes; lane < lanes + TRAP_LANES; lane++) {
		if (atomic_exchange(&lane->is_taken, true))
			continue;
		if (!atomic_load(&has_ended))
			keep_frames(lane, context, is_tick);
		atomic_store(&lane->is_taken, false);
		return;
	}
}

/* A fault in the handler would be a sample of its own, so all pages are there, and stay unshared.
 */
static bool prepare_lanes(void)
{
	size_t size = TRAP_LANES * sizeof(*lanes);

	if (!lanes) {
		void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);

		if (memory == MAP_FAILED)
			return false;
		madvise(memory, size, MADV_WIPEONFORK);
		lanes = memory;
	}
	if (lanes_pid == hwp_sys_getpid())
		return true;
	if (madvise(lanes, size, MADV_POPULATE_WRITE) < 0)
		return false;
	ticks_forget();
	lanes_pid = hwp_sys_getpid();
	return true;
}

static void renounce(const char *why)
{
	hwp_renounce_signals(why);
	ticks_stop();
}

const char *trap_begin(void)
{
	static const struct trap_user user = { on_sample, renounce };

	if (atomic_load(&has_ended))
		return "the interpreter is ending";
	if (!prepare_lanes())
		return "the kernel is too old, or memory is short";
	return disposition_claim(&user);
}

void trap_end(void)
{
	atomic_store(&has_ended, true);
	for (size_t i = 0; lanes && i < TRAP_LANES; i++)
		while (atomic_load(&lanes[i].is_taken))
			sched_yield();
}

/* The thread's first entry from that time on. Its time is 0 if there is none, or none for sure. */
static struct entry search_lane(struct lane *lane, int tid, uint64_t time)
{
	uint64_t end = atomic_load(&lane->entry_count);
	uint64_t oldest = end - HWP_MIN(end, ENTRIES / 2), low = oldest, high = end;
	struct entry found = { 0 };

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (lane->entries[middle % ENTRIES].time < time)
			low = middle + 1;
		else
			high = middle;
	}
	if (oldest && low == oldest)
		return found;
	for (end = HWP_MIN(end, low + MOST_SEARCHED); low < end && !found.time; low++)
		if (lane->entries[low % ENTRIES].tid == tid)
			found = lane->entries[low % ENTRIES];
	atomic_thread_fence(memory_order_acquire);
	return atomic_load(&lane->entry_count) - oldest < ENTRIES ? found : (struct entry){ 0 };
}

/* A thread that blocks the signal takes it later, somewhere else. */
static bool belongs_to(const struct entry *entry, const struct hwpmu_sample *sample)
{
	return entry->time - sample->time < PROMPT_NS || entry->pc == sample->ip ||
	       (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_KERNEL;
}

static bool give_entry(struct lane *lane, const struct entry *entry, struct hwpmu_frames *out)
{
	if (entry->has_failed ||
	    !give_frames(&lane->places, frames_at(lane, entry->first_frame), entry->count, out))
		return false;
	atomic_thread_fence(memory_order_acquire);
	if (atomic_load(&lane->frame_end) - entry->first_frame > LANE_FRAMES - 2 * MOST_FRAMES) {
		out->count = 0;
		return false;
	}
	out->interpreter = own_interpreter().evaluator;
	out->flags = entry->is_cut ? HWPMU_FRAMES_CUT : 0;
	return true;
}

bool trap_find(const struct hwpmu_sample *sample, struct hwpmu_frames *out)
{
	struct entry first = { 0 };
	struct lane *home = NULL;

	for (struct lane *lane = lanes; lane < lanes + TRAP_LANES; lane++) {
		struct entry entry = search_lane(lane, (int)sample->tid, sample->time);

		if (entry.time && (!home || entry.time < first.time)) {
			first = entry;
			home = lane;
		}
	}
	/* After a failed walk, a later one would find other frames. */
	return home && belongs_to(&first, sample) &&
	       (first.has_failed || give_entry(home, &first, out));
}

bool trap_came_since(int tid, uint64_t time)
{
	for (struct lane *lane = lanes; lane < lanes + TRAP_LANES; lane++)
		if (search_lane(lane, tid, time).time)
			return true;
	return false;
}

bool trap_next_kernel_time(struct trap_cursor *cursor, struct hwpmu_sample *sample,
			   struct hwpmu_frames *out)
{
	for (size_t i = 0; i < TRAP_LANES; i++) {
		uint64_t end = atomic_load(&lanes[i].entry_count), *next = &cursor->entries[i];

		for (*next = HWP_MAX(*next, end - HWP_MIN(end, ENTRIES / 2)); *next < end;) {
			struct entry entry = lanes[i].entries[(*next)++ % ENTRIES];

			if (!entry.kernel_ns || !entry.count || !give_entry(&lanes[i], &entry, out))
				continue;
			sample->tid = (uint32_t)entry.tid;
			sample->time = entry.time;
			sample->period = entry.kernel_ns;
			return true;
		}
	}
	return false;
}
