/*
 * Time in the kernel, for a user who may not sample it. A timer on a thread's CPU clock signals it
 * after each of the scheduler's ticks, on its way back to user code. If the tick was charged to the
 * kernel, the thread's frames are still those that led there.
 */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "frames.h"
#include "os/sys_task.h"

#define MOST_THREADS 256
/* A running profile asks several times within this. */
#define WANTED_FOR_NS 400000000

/* The calling thread's clocks that go by ticks: all its time, and that in user code. */
#define ALL_TICKS ((clockid_t)-4)
#define USER_TICKS ((clockid_t)-3)

/* Only its own thread uses it, until that has ended. */
struct ticker {
	atomic_int tid;
	atomic_int timer; /* its id plus 1, since 0 may be the program's */
	uint64_t kernel_ns;
};

static struct ticker tickers[MOST_THREADS];
static _Atomic uint64_t wanted_until;
static atomic_bool is_tidying, is_stopped;
static uint64_t tidied_at;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A tick between the two reads can only make it too small for now. */
static uint64_t read_kernel_time(void)
{
	uint64_t all = read_clock(ALL_TICKS), user = read_clock(USER_TICKS);

	return all - HWP_MIN(all, user);
}

static void release(struct ticker *ticker)
{
	int timer = atomic_exchange(&ticker->timer, 0) - 1;

	if (timer >= 0)
		syscall(SYS_timer_delete, timer);
	atomic_store(&ticker->tid, 0);
}

/* A thread that gets no timer keeps its place, so that it does not try at each sample. */
static void start(struct ticker *ticker, int tid)
{
	struct sigevent event = { .sigev_value.sival_int = HWPMU_SIGTRAP_DATA,
				  .sigev_signo = SIGTRAP,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = tid };
	const struct itimerspec each_tick = { { 0, 100000 }, { 0, 100000 } };
	int timer;

	ticker->kernel_ns = read_kernel_time();
	if (syscall(SYS_timer_create, ALL_TICKS, &event, &timer) < 0)
		return;
	atomic_store(&ticker->timer, timer + 1);
	syscall(SYS_timer_settime, timer, 0, &each_tick, NULL);
}

uint64_t ticks_attend(int tid, uint64_t now, bool is_tick)
{
	struct ticker *ticker = &tickers[tid % MOST_THREADS];
	bool is_wanted = now < atomic_load(&wanted_until) && !atomic_load(&is_stopped);
	uint64_t before = ticker->kernel_ns, after;
	int owner = 0;

	if (atomic_load(&ticker->tid) != tid) {
		if (is_wanted && atomic_compare_exchange_strong(&ticker->tid, &owner, tid))
			start(ticker, tid);
		return 0;
	}
	if (!is_wanted)
		release(ticker);
	if (!is_wanted || !is_tick || (after = read_kernel_time()) <= before)
		return 0;
	ticker->kernel_ns = after;
	return after - before;
}

void ticks_want(void)
{
	uint64_t now = hwp_sys_now();
	int pid;

	atomic_store(&wanted_until, now + WANTED_FOR_NS);
	if (atomic_exchange(&is_tidying, true))
		return;
	if (now - tidied_at > WANTED_FOR_NS) {
		tidied_at = now;
		pid = hwp_sys_getpid();
		for (struct ticker *ticker = tickers; ticker < tickers + MOST_THREADS; ticker++) {
			int tid = atomic_load(&ticker->tid);

			if (tid && !hwp_sys_has_thread(pid, tid))
				release(ticker);
		}
	}
	atomic_store(&is_tidying, false);
}

void ticks_forget(void)
{
	for (size_t i = 0; i < MOST_THREADS; i++) {
		atomic_store(&tickers[i].timer, 0);
		atomic_store(&tickers[i].tid, 0);
	}
	atomic_store(&is_tidying, false);
}

void ticks_stop(void)
{
	const struct itimerspec never = { 0 };

	atomic_store(&is_stopped, true);
	for (struct ticker *ticker = tickers; ticker < tickers + MOST_THREADS; ticker++) {
		int timer = atomic_load(&ticker->timer) - 1;

		if (timer >= 0)
			syscall(SYS_timer_settime, timer, 0, &never, NULL);
	}
}
