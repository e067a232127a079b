/* Picking a target out of the samples of whole CPUs, as before Linux 6.2. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stand_in.h"
#include "stream/lineage.h"
#include "support/faults.h"
#include "support/work.h"

#define PAGES 20

enum who {
	TARGET,
	OLD_CHILD,
	CHILD,
	ORPHAN,
	STRANGER,
	EVERYONE
};

static struct hwpmu_error err;
static struct hwpmu_context *ctx;
static struct hwpmu_stream *stream;
static char *pages;
static int gate[2], ready[2];
static struct {
	unsigned faults[EVERYONE];
	unsigned records, execs;
	uint64_t first_sample, exec_time;
} seen = { .first_sample = UINT64_MAX };

static void boot(void)
{
	ctx = stand_in_boot();
	stand_in.per_cpu_only = true;
	pages = work_map_pages((size_t)EVERYONE * PAGES);
	ck_assert(pipe(gate) == 0 && pipe(ready) == 0);
}

static void touch(enum who who)
{
	work_touch_pages(pages + (size_t)who * PAGES * (size_t)getpagesize(), PAGES);
}

static void await(int fd)
{
	char byte;

	if (read(fd, &byte, 1) < 0)
		_exit(1);
}

static pid_t fork_to_gate(void)
{
	pid_t pid = fork();

	if (!pid) {
		close(gate[1]);
		await(gate[0]);
	}
	return pid;
}

/* So that a child's records lie in another ring than its birth. */
static void move_on(void)
{
	int here = sched_getcpu();
	cpu_set_t others;

	memset(&others, 0xff, sizeof(others));
	CPU_CLR(here, &others);
	sched_setaffinity(0, sizeof(others), &others);
}

static int on_sample(const struct hwpmu_sample *sample, void *user)
{
	uint64_t who = (sample->addr - (uintptr_t)pages) / PAGES / (uint64_t)getpagesize();

	(void)user;
	if (who < EVERYONE)
		seen.faults[who]++;
	if (sample->time < seen.first_sample)
		seen.first_sample = sample->time;
	return 0;
}

static int on_record(const struct hwpmu_record *record, void *user)
{
	(void)user;
	seen.records++;
	if (record->flags & HWPMU_RECORD_IS_EXEC) {
		seen.execs++;
		seen.exec_time = record->time;
	}
	return 0;
}

static void open_on(struct hwpmu_target target, uint32_t flags)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .target = target, .flags = flags,
		   .ring_bytes = 2 << 20);

	ASSERT_OK(hwpmu_open_memory(ctx, &opts, &stream, &err));
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->attach, HWPMU_ATTACH_PER_CPU);
	hwpmu_stream_on_record(stream, on_record, NULL);
}

static bool drain_to_the_end(void)
{
	ASSERT_OK(hwpmu_stream_drain(stream, 0, on_sample, NULL, &err));
	return hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_ENDED;
}

static void finish(void)
{
	hwpmu_stream_close(stream);
	hwpmu_context_close(ctx);
}

static _Noreturn void raise_family(int last_gate)
{
	if (!fork_to_gate()) {
		touch(OLD_CHILD);
		_exit(0);
	}
	close(gate[1]);
	if (write(ready[1], "", 1) != 1)
		_exit(1);
	await(gate[0]);
	touch(TARGET);
	if (!fork()) {
		move_on();
		touch(CHILD);
		if (!fork()) {
			move_on();
			await(last_gate);
			touch(ORPHAN);
		}
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
	_exit(0);
}

TEST_EACH(descendants_are_kept_until_the_last_has_gone, 3)
{
	static const uint32_t flags[] = { 0, HWPMU_LIVE_TIME_ORDER, HWPMU_LIVE_NO_RECORDS };
	int last_gate[2];
	pid_t target;

	boot();
	ck_assert_int_eq(pipe(last_gate), 0);
	target = fork();
	if (!target) {
		close(last_gate[1]);
		raise_family(last_gate[0]);
	}
	await(ready[0]);
	open_on((struct hwpmu_target){ .id = target, .flags = HWPMU_TARGET_CHILDREN }, flags[_i]);
	close(gate[1]);
	if (!fork()) {
		touch(STRANGER);
		_exit(0);
	}
	test_wait_for_success(-1);
	test_wait_for_success(-1);
	ck_assert(!drain_to_the_end());
	close(last_gate[1]);
	ASSERT_OK(hwpmu_stream_run(stream, on_sample, NULL, &err));
	for (int who = TARGET; who < EVERYONE; who++)
		ck_assert_uint_eq(seen.faults[who], who == STRANGER ? 0 : PAGES);
	ck_assert_int_eq(seen.records == 0, flags[_i] == HWPMU_LIVE_NO_RECORDS);
	finish();
}

TEST_EACH(nothing_before_the_exec_is_kept_unless_the_stream_is_started, 2)
{
	pid_t target;

	boot();
	target = fork_to_gate();
	if (!target) {
		touch(TARGET);
		execlp("sh", "sh", "-c", "sh -c :; :", NULL);
		_exit(1);
	}
	open_on((struct hwpmu_target){ .id = target,
				       .flags = HWPMU_TARGET_ON_EXEC |
						(_i ? HWPMU_TARGET_CHILDREN : 0) },
		0);
	if (_i)
		ASSERT_OK(hwpmu_stream_start(stream, &err));
	close(gate[1]);
	test_wait_for_success(target);
	ck_assert(drain_to_the_end());
	ck_assert_uint_eq(seen.faults[TARGET], _i ? PAGES : 0);
	ck_assert_uint_eq(seen.execs, _i ? 2 : 1);
	ck_assert(seen.first_sample != UINT64_MAX && (_i || seen.first_sample >= seen.exec_time));
	finish();
}

/* The events of the CPUs outlive the target. */
TEST_EACH(the_exit_of_the_target_ends_the_stream, 2)
{
	siginfo_t exited;
	pid_t target;

	boot();
	target = fork_to_gate();
	if (!target) {
		touch(TARGET);
		if (!fork())
			touch(CHILD);
		wait(NULL);
		_exit(0);
	}
	open_on((struct hwpmu_target){ .id = target,
				       .scope = _i ? HWPMU_SCOPE_THREAD : HWPMU_SCOPE_PROCESS },
		0);
	ck_assert(!drain_to_the_end());
	close(gate[1]);
	ck_assert_int_eq(waitid(P_PID, (id_t)target, &exited, WEXITED | WNOWAIT), 0);
	ck_assert(drain_to_the_end());
	ck_assert(seen.faults[TARGET] == PAGES && !seen.faults[CHILD]);
	test_wait_for_success(target);
	finish();
}

static int follow_a_child(void *user, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_memory_opts, opts, .target.flags = HWPMU_TARGET_CHILDREN,
		   .flags = HWPMU_LIVE_NO_RECORDS | HWPMU_LIVE_STOPPED, .target.id = *(pid_t *)user,
		   .ring_bytes = 1);
	int64_t rc = hwpmu_open_memory(ctx, &opts, &stream, failure);

	if (rc == 0 && !fork())
		_exit(0);
	if (rc == 0) {
		test_wait_for_success(-1);
		rc = hwpmu_stream_drain(stream, 0, NULL, NULL, failure);
	}
	hwpmu_stream_close(stream);
	return rc < 0 ? (int)rc : 0;
}

TEST(following_children_survives_faults)
{
	pid_t self = getpid();

	boot();
	inject_faults(follow_a_child, &self);
	hwpmu_context_close(ctx);
}

static int learn_fork(struct hwp_lineage *lineage, uint32_t parent, uint32_t pid, uint64_t time)
{
	const struct hwpmu_record record = { .kind = HWPMU_RECORD_FORK,
					     .time = time,
					     .pid = pid,
					     .tid = pid,
					     .parent_pid = parent };

	return hwp_lineage_learn(lineage, &record);
}

TEST(an_id_belongs_only_while_a_relative_has_it)
{
	struct hwp_lineage lineage = { .takes_children = true };

	ck_assert(hwp_lineage_add(&lineage, 10, 0));
	ck_assert_int_eq(learn_fork(&lineage, 10, 11, 100), 1);
	ck_assert_int_eq(learn_fork(&lineage, 1, 11, 200), 0);
	ck_assert_int_eq(learn_fork(&lineage, 11, 12, 300), 0);
	ck_assert(!hwp_lineage_has(&lineage, 11, 99) && hwp_lineage_has(&lineage, 11, 100));
	ck_assert(hwp_lineage_has(&lineage, 11, 199) && !hwp_lineage_has(&lineage, 11, 200));
	ck_assert(!hwp_lineage_has(&lineage, 12, 301));
	ck_assert_int_eq(learn_fork(&lineage, 10, 11, 400), 1);
	ck_assert(!hwp_lineage_has(&lineage, 11, 399) && hwp_lineage_has(&lineage, 11, 400));
	hwp_lineage_free(&lineage);
}
