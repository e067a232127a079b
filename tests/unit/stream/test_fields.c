/* Sample fields and records from the live kernel, against what the test knows of itself. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "live.h"

struct catcher {
	const void *address;
	struct hwpmu_sample *caught;
};

static int catch_sample(const struct hwpmu_sample *sample, void *user)
{
	struct catcher *catcher = user;

	if (sample->addr != (uintptr_t)catcher->address)
		return 0;
	return hwpmu_sample_copy(sample, &catcher->caught, NULL) == 0;
}

static __attribute__((noinline)) void *touch_and_tell_caller(volatile char *page)
{
	work_touch_pages((char *)page, 1);
	return __builtin_return_address(0);
}

/* Gives the sample of one page fault, which outlives the stream. */
static struct hwpmu_sample *sample_one_fault(struct hwpmu_sampler_opts opts, void **caller)
{
	struct catcher catcher = { work_map_pages(1) };
	struct hwpmu_stream *stream = open_faults(opts);
	struct hwpmu_error err;

	*caller = touch_and_tell_caller((char *)catcher.address);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, catch_sample, &catcher, &err));
	hwpmu_stream_close(stream);
	ck_assert_ptr_nonnull(catcher.caught);
	return catcher.caught;
}

static bool has_word(const void *words, size_t count, uint64_t wanted)
{
	return memmem(words, count * sizeof(wanted), &wanted, sizeof(wanted));
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

TEST(every_field_that_software_has_arrives)
{
	struct hwpmu_sampler_opts opts = { .target.scope = HWPMU_SCOPE_THREAD };
	int cpu = sched_getcpu();
	uint64_t before = now();
	struct hwpmu_sample *s;
	cpu_set_t here;
	void *caller;

	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(here), &here), 0);
	opts.fields = ((HWPMU_FIELD_WEIGHT_STRUCT << 1) - 1) &
		      ~(HWPMU_FIELD_BRANCHES | HWPMU_FIELD_AUX | HWPMU_FIELD_PHYS_ADDR);
	s = sample_one_fault(opts, &caller);

	ck_assert_uint_eq(s->fields, opts.fields);
	ck_assert_uint_lt(s->ip - (uintptr_t)work_touch_pages, 512);
	ck_assert(s->pid == (uint32_t)getpid() && s->tid == (uint32_t)gettid());
	ck_assert(before < s->time && s->time < now());
	ck_assert_uint_eq(s->cpu, cpu);
	ck_assert_uint_eq(s->misc & HWPMU_MISC_MODE, HWPMU_MODE_USER);
	ck_assert(s->id && s->id == s->stream_id);
	ck_assert(s->count_count == 1 && s->counts[0].id == s->id && s->counts[0].value > 0);
	ck_assert_uint_eq(s->code_page_size % getpagesize(), 0);
	ck_assert_uint_gt(s->code_page_size, 0);
	ck_assert(has_word(s->user_regs, s->user_regs_count, s->ip));
	ck_assert(has_word(s->intr_regs, s->intr_regs_count, s->ip));
	ck_assert(has_word(s->user_stack, s->user_stack_size / 8, (uintptr_t)caller));
	ck_assert_str_eq(s->origin->name, "page-faults:u");
	ck_assert_str_eq(s->origin->pmu, "software");
	hwpmu_sample_free(s);
}

TEST(an_unprivileged_user_gets_call_chains)
{
	struct hwpmu_sampler_opts opts = { .event = "page-faults",
					   .fields = HWPMU_FIELD_CALLCHAIN };
	struct hwpmu_sample *s;
	void *caller;

	test_drop_privileges();
	s = sample_one_fault(opts, &caller);
	ck_assert_uint_eq(s->callchain[0], HWPMU_CHAIN_USER);
	ck_assert_uint_eq(s->callchain[1], s->ip);
	ck_assert(has_word(s->callchain, s->callchain_count, (uintptr_t)caller));
	hwpmu_sample_free(s);
}

TEST(a_sampled_group_carries_its_members_counts)
{
	struct hwpmu_sampler_opts opts = { .event = "{page-faults:u,minor-faults:u}:S" };
	void *caller;
	struct hwpmu_sample *s = sample_one_fault(opts, &caller);

	ck_assert_uint_eq(s->count_count, 2);
	ck_assert_uint_eq(s->counts[0].id, s->id);
	ck_assert_uint_ne(s->counts[1].id, s->id);
	/* The fault that is being sampled has not ended yet. */
	ck_assert_uint_lt(s->counts[1].value, s->counts[0].value);
	hwpmu_sample_free(s);
}

/* An unprivileged user with little lockable memory asks for too much, and is told what it got. */
TEST(an_oversized_ring_is_shrunk_and_reported)
{
	struct watched watched = watch_pages(10);
	/* Without root the user stays the same, and its other processes may hold its allowance. */
	rlim_t own = geteuid() ? (rlim_t)sysconf(_SC_NPROCESSORS_ONLN) * 18 * getpagesize() : 0;
	struct rlimit little = { own, own };
	struct hwpmu_stream *stream;

	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &little), 0);
	test_drop_privileges();
	stream = open_faults((struct hwpmu_sampler_opts){ .ring_bytes = 1 << 30 });
	work_touch_pages(watched.first, watched.pages);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, 10);
	ck_assert(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_RING_SHRUNK);
	ck_assert_uint_lt(hwpmu_stream_describe(stream)->ring_bytes, 1 << 30);
	ASSERT_CONTAINS(notes_of(stream), "RLIMIT_MEMLOCK");
	hwpmu_stream_close(stream);
}

struct seen {
	uintptr_t new_code;
	uint32_t thread;
	int old_mappings, new_mappings, forks, names, exits;
};

static int note_record(const struct hwpmu_record *record, void *user)
{
	struct seen *seen = user;

	if (record->kind == HWPMU_RECORD_MAP) {
		seen->old_mappings +=
			!record->time && (uintptr_t)now - record->address < record->length;
		seen->new_mappings +=
			record->time && seen->new_code - record->address < record->length;
	} else if (record->tid == seen->thread) {
		seen->forks += record->kind == HWPMU_RECORD_FORK &&
			       record->parent_tid == (uint32_t)gettid();
		seen->names +=
			record->kind == HWPMU_RECORD_NAME && !strcmp(record->name, "renamed");
		seen->exits += record->kind == HWPMU_RECORD_EXIT;
	}
	return 0;
}

static void *rename_self(void *tid)
{
	*(uint32_t *)tid = (uint32_t)gettid();
	prctl(PR_SET_NAME, "renamed");
	return NULL;
}

TEST(mappings_and_threads_come_as_records)
{
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ 0 });
	struct seen seen = { 0 };
	struct hwpmu_error err;
	pthread_t thread;

	seen.new_code =
		(uintptr_t)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_create(&thread, NULL, rename_self, &seen.thread);
	pthread_join(thread, NULL);
	hwpmu_stream_on_record(stream, note_record, &seen);
	while (!seen.exits)
		ASSERT_OK(hwpmu_stream_poll(stream, 10, NULL, NULL, &err));
	ck_assert_int_eq(seen.old_mappings, 1);
	ck_assert_int_eq(seen.new_mappings, 1);
	ck_assert_int_eq(seen.forks, 1);
	ck_assert_int_eq(seen.names, 1);
	hwpmu_stream_close(stream);
}
