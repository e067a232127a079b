/* Names for real samples: page faults, so that their number is known. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/work.h"
#include "support/sanitizer.h"

#define PAGES 8
#define UNWINDING (HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK)
#define NOINLINE __attribute__((noinline))

static struct hwpmu_error err;

/* Keeps the stacks of the faults on its pages. */
static struct {
	struct hwpmu_stream *stream;
	struct hwpmu_symbols *symbols;
	char *pages;
	size_t page_size, touched, seen;
	const char *stacks[PAGES];
	uint32_t flags[PAGES];
} watch;

static void begin(uint32_t scope, uint64_t fields, uint32_t stack_bytes)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_USER_ONLY, .period = 1,
		   .fields = HWPMU_FIELD_ADDR | fields, .ring_bytes = stack_bytes ? 4 << 20 : 0,
		   .stack_bytes = stack_bytes, .target.scope = scope, .event = "page-faults");

	test_need_perf();
	watch.page_size = (size_t)sysconf(_SC_PAGESIZE);
	watch.pages = work_map_pages(PAGES);
	opts.target.flags = scope == HWPMU_SCOPE_PROCESS ? HWPMU_TARGET_CHILDREN : 0;
	opts.flags |= HWPMU_LIVE_STOPPED;
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &watch.stream, &err));
	ASSERT_OK(hwpmu_symbols_open(watch.stream, NULL, &watch.symbols, &err));
	ASSERT_OK(hwpmu_stream_start(watch.stream, &err));
}

static volatile char *next_page(void)
{
	return watch.pages + watch.touched++ * watch.page_size;
}

static int keep_stack(const struct hwpmu_sample *sample, void *user)
{
	uint64_t page = (sample->addr - (uintptr_t)watch.pages) / watch.page_size;
	const struct hwpmu_stack *stack;

	(void)user;
	if (page >= PAGES)
		return 0;
	ASSERT_OK(hwpmu_symbols_stack(watch.symbols, sample, &stack, &err));
	watch.stacks[page] = "";
	for (uint32_t i = 0; i < stack->count; i++)
		watch.stacks[page] =
			test_format("%s%s;", watch.stacks[page], rig_name(stack->frames[i]));
	watch.flags[page] = stack->flags;
	watch.seen++;
	return 0;
}

static void end(void)
{
	ASSERT_OK(hwpmu_stream_stop(watch.stream, &err));
	ASSERT_OK(hwpmu_stream_run(watch.stream, keep_stack, NULL, &err));
	ck_assert_uint_eq(watch.seen, watch.touched);
	hwpmu_symbols_close(watch.symbols);
	hwpmu_stream_close(watch.stream);
}

TEST(libraries_that_are_loaded_and_unloaded_keep_their_samples)
{
	begin(HWPMU_SCOPE_THREAD, 0, 0);
	for (int i = 0; i < 4; i++) {
		struct plugin plugin = plugin_load(i % 2 ? "other" : "first", NULL);

		plugin.touch(next_page());
		dlclose(plugin.handle);
	}
	end();
	for (int i = 0; i < 4; i++)
		ck_assert_str_eq(watch.stacks[i], i % 2 ? "touch_other;" : "touch_first;");
}

static void *load_first(void *plugin)
{
	*(struct plugin *)plugin = plugin_load("first", NULL);
	return NULL;
}

TEST(a_library_that_an_unwatched_thread_loads_has_names)
{
	struct plugin plugin;
	pthread_t loader;

	begin(HWPMU_SCOPE_THREAD, 0, 0);
	ck_assert_int_eq(pthread_create(&loader, NULL, load_first, &plugin), 0);
	pthread_join(loader, NULL);
	plugin.touch(next_page());
	end();
	ck_assert_str_eq(watch.stacks[0], "touch_first;");
}

TEST(a_child_that_has_ended_has_its_parents_names)
{
	struct plugin plugin = plugin_load("first", NULL);
	volatile char *page;

	begin(HWPMU_SCOPE_PROCESS, 0, 0);
	page = next_page();
	if (fork() == 0) {
		const struct hwpmu_symbol *symbol;
		int rc = hwpmu_symbols_resolve(watch.symbols, 1, 1, 1, &symbol, NULL);

		plugin.touch(page);
		hwpmu_symbols_close(watch.symbols);
		_exit(rc != -EPERM);
	}
	test_wait_for_success(-1);
	end();
	ck_assert_str_eq(watch.stacks[0], "touch_first;");
}

static int scans;

static int count_scans(const char *path, int flags, mode_t mode)
{
	scans += strstr(path, "/maps") != NULL;
	return real_sys.open(path, flags, mode);
}

/* Each reading of the clock finds it a millisecond later. */
static uint64_t ticking_clock(void)
{
	static uint64_t now;

	return now += 1000000;
}

TEST(misses_do_not_make_it_read_proc_again_and_again)
{
	struct hwpmu_symbols *symbols = rig_open(0, NULL);

	symbols->provenance.live = true;
	fake_sys.open = count_scans;
	fake_sys.now = ticking_clock;
	for (uint64_t i = 0; i < 2000; i++)
		rig_resolve(symbols, (uint32_t)getpid(), ticking_clock(), 0x1000 + i);
	ck_assert(scans > 1 && scans < 20);
	hwpmu_symbols_close(symbols);
}

NOINLINE static void touch_from(int depth)
{
	if (depth)
		touch_from(depth - 1);
	else
		*next_page() = 1;
	/* A call keeps the frame, even where leaves get none. */
	getppid();
}

TEST(frame_pointer_stacks_say_when_they_are_cut)
{
	begin(HWPMU_SCOPE_THREAD, HWPMU_FIELD_CALLCHAIN, 0);
	touch_from(2);
	touch_from(2000);
	end();
	ASSERT_CONTAINS(watch.stacks[0], "touch_from;touch_from;touch_from;frame_pointer_stacks");
	ck_assert_uint_eq(watch.flags[1], HWPMU_STACK_CUT);
}

static void *touch_in_thread(void *unused)
{
	touch_from(1);
	return unused;
}

TEST(a_stack_that_reaches_the_start_of_its_thread_is_whole)
{
	pthread_t thread;

	begin(HWPMU_SCOPE_PROCESS, HWPMU_FIELD_CALLCHAIN, 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, touch_in_thread, NULL), 0);
	pthread_join(thread, NULL);
	end();
	ASSERT_CONTAINS(watch.stacks[0], "touch_from;touch_in_thread;");
	/* The thread sanitizer starts threads through a function of its own, where the chain ends.
	 */
	ck_assert(watch.flags[0] == 0 || UNDER_TSAN);
}

static void need_unwinding(void)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
	test_skip(SKIP_ARCHITECTURE, "stacks are unwound on x86-64 and arm64 only");
#endif
}

NOINLINE static int compare_and_touch(const void *a, const void *b)
{
	if (!watch.touched)
		*next_page() = 1;
	return *(const char *)a - *(const char *)b;
}

NOINLINE static void sort_letters(void)
{
	char letters[] = "thequickbrownfox";

	qsort(letters, strlen(letters), 1, compare_and_touch);
}

TEST(unwinding_finds_main_from_inside_qsort)
{
	need_unwinding();
	begin(HWPMU_SCOPE_THREAD, UNWINDING, 32768);
	sort_letters();
	end();
	ck_assert_int_eq(strncmp(watch.stacks[0], "compare_and_touch;", 18), 0);
	ASSERT_CONTAINS(watch.stacks[0], ";sort_letters;");
	ASSERT_CONTAINS(watch.stacks[0], ";main;");
	ck_assert_uint_eq(watch.flags[0], HWPMU_STACK_UNWOUND);
}

TEST(a_stack_deeper_than_its_copy_is_cut)
{
	need_unwinding();
	begin(HWPMU_SCOPE_THREAD, UNWINDING, 512);
	touch_from(100);
	end();
	ASSERT_CONTAINS(watch.stacks[0], "touch_from;touch_from;");
	ck_assert_uint_eq(watch.flags[0], HWPMU_STACK_UNWOUND | HWPMU_STACK_CUT);
}

static void touch_at_signal(int number)
{
	(void)number;
	*next_page() = 1; /* NOLINT(bugprone-signal-handler): the signal is raised in line */
}

TEST(unwinding_passes_through_a_signal_handler)
{
	need_unwinding();
	signal(SIGUSR2, touch_at_signal);
	begin(HWPMU_SCOPE_THREAD, UNWINDING, 49152);
	raise(SIGUSR2);
	end();
	ASSERT_CONTAINS(watch.stacks[0], "touch_at_signal;");
#ifdef __x86_64__
	ASSERT_CONTAINS(watch.stacks[0], ";main;");
#endif
}

struct page_owners {
	struct hwpmu_objects *objects;
	int counts[2];
};

static int count_by_object(const struct hwpmu_sample *sample, void *user)
{
	struct page_owners *owners = user;
	struct hwpmu_object_match match;

	if (hwp_objects_match(owners->objects, sample, sample->addr, &match))
		owners->counts[match.name[0] - 'A']++;
	return 0;
}

/* A buffer is freed, and another takes its address, before any sample is looked at. */
TEST(objects_at_one_address_keep_their_own_faults)
{
	struct page_owners owners = { 0 };

	begin(HWPMU_SCOPE_THREAD, 0, 0);
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &owners.objects, &err));
	for (int i = 0; i < 2; i++) {
		HWPMU_OPTS(hwpmu_object, object, .address = (uintptr_t)watch.pages,
			   .length = PAGES * watch.page_size, .name = i ? "B" : "A");

		ASSERT_OK(hwpmu_objects_add(owners.objects, &object, &err));
		work_touch_pages(watch.pages, i ? 3 : 5);
		ASSERT_OK(hwpmu_objects_retire(owners.objects, object.address, 0, &err));
		madvise(watch.pages, object.length, MADV_DONTNEED);
	}
	work_touch_pages(watch.pages, PAGES);
	ASSERT_OK(hwpmu_stream_drain(watch.stream, 0, count_by_object, &owners, &err));
	ck_assert(owners.counts[0] == 5 && owners.counts[1] == 3);
	hwpmu_objects_close(owners.objects);
}

TEST(a_resolver_starts_with_its_stream_and_may_outlive_it)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *late;

	begin(HWPMU_SCOPE_THREAD, 0, 0);
	ASSERT_OK(hwpmu_stream_drain(watch.stream, 0, NULL, NULL, &err));
	ck_assert_int_eq(hwpmu_symbols_open(watch.stream, NULL, &late, &err), -EBUSY);
	hwpmu_stream_close(watch.stream);
	symbol =
		rig_resolve(watch.symbols, (uint32_t)getpid(), UINT64_MAX, (uintptr_t)sort_letters);
	ck_assert_pstr_eq(symbol->function, "sort_letters");
	hwpmu_symbols_close(watch.symbols);
}

static int copy_last(const struct hwpmu_sample *sample, void *copy)
{
	if (sample->addr == (uintptr_t)watch.pages)
		ASSERT_OK(hwpmu_sample_copy(sample, copy, &err));
	return 0;
}

/* With no records at all, so that it must also read /proc. */
static int unwind_copy(void *sample, struct hwpmu_error *error)
{
	const struct hwpmu_stack *stack;
	struct hwpmu_symbols *symbols;
	int rc = rig_try_open(NULL, NULL, &symbols, error);

	if (rc == 0) {
		symbols->provenance.live = true;
		rc = hwpmu_symbols_stack(symbols, sample, &stack, error);
	}
	if (rc == 0 && !system_fault.fired)
		ck_assert_pstr_eq(stack->frames[1]->function, "touch_from");
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST(unwinding_survives_faults)
{
	struct hwpmu_sample *sample = NULL;

	need_unwinding();
	/* So little of the stack that each round reads one binary only. */
	begin(HWPMU_SCOPE_THREAD, UNWINDING, 256);
	touch_from(50);
	ASSERT_OK(hwpmu_stream_drain(watch.stream, 0, copy_last, &sample, &err));
	hwpmu_stream_close(watch.stream);
	ck_assert_ptr_nonnull(sample);
	inject_faults(unwind_copy, sample);
	hwpmu_sample_free(sample);
	hwpmu_symbols_close(watch.symbols);
}
