/* Whatever state its profiles are in, a service does not keep what no sample can refer to. */
#include <pthread.h>
#include <unistd.h>

#include "helpers.h"
#include "support/fake_sys.h"
#include "support/work.h"

#define ROUND 2000

static struct hwpmu_error err;
static struct hwpmu_objects *objects;
static struct hwpmu_jit *jit;

static void open_registries(void)
{
	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
}

static void close_all(struct hwpmu_profile *profile)
{
	hwpmu_profile_close(profile);
	hwpmu_objects_close(objects);
	hwpmu_jit_close(jit);
}

/* Each request has four blocks in the registries, and no name or address of another. */
static void serve(int requests)
{
	static uint64_t address = UINT64_C(1) << 56;
	char name[32];

	for (int i = 0; i < requests; i++, address += 128) {
		HWPMU_OPTS(hwpmu_jit_code, code, .address = address, .length = 64, .name = name);
		HWPMU_OPTS(hwpmu_object, object, .address = address, .length = 64, .name = name);

		snprintf(name, sizeof(name), "request %llx", (unsigned long long)address);
		if (hwpmu_jit_add(jit, &code, &err) < 0 ||
		    hwpmu_jit_move(jit, address, address + 64, 0, &err) < 0 ||
		    hwpmu_jit_retire(jit, address + 64, 0, &err) < 0 ||
		    hwpmu_objects_add(objects, &object, &err) < 0 ||
		    hwpmu_objects_retire(objects, address, 0, &err) < 0)
			ck_abort_msg("%s", err.message);
	}
}

static void fault_in_object(const char *name)
{
	char *pages = work_map_pages(10);
	HWPMU_OPTS(hwpmu_object, object, .address = (uintptr_t)pages,
		   .length = 10 * (uint64_t)getpagesize(), .name = name);

	ASSERT_OK(hwpmu_objects_add(objects, &object, &err));
	work_touch_pages(pages, 10);
	ASSERT_OK(hwpmu_objects_retire(objects, object.address, 0, &err));
	work_unmap_pages(pages, 10);
}

static uint64_t faults_in(struct hwpmu_profile *profile, const char *name)
{
	return data_row(TABLE(profile, .kind = HWPMU_TABLE_OBJECTS), name, "")->samples;
}

TEST_EACH(a_stopped_profile_keeps_nothing_that_is_new, 2)
{
	struct hwpmu_profile *profile;
	long before;

	open_registries();
	profile = PROFILE_FAULTS(.jit = jit, .objects = objects,
				 .flags = HWPMU_PROFILE_FLAT | (_i ? HWPMU_PROFILE_STOPPED : 0));
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	before = live_allocations;
	serve(20 * ROUND);
	ck_assert_int_lt(live_allocations - before, 5 * ROUND);

	ASSERT_OK(hwpmu_profile_start(profile, &err));
	fault_in_object("after the start");
	serve(ROUND);
	ck_assert_uint_eq(faults_in(profile, "after the start"), 10);
	close_all(profile);
}

static const char *name_at(struct hwpmu_symbols *symbols, uint64_t time, uint64_t address)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwpmu_symbols_resolve(symbols, (uint32_t)getpid(), time, address, &symbol, &err));
	return symbol->function;
}

TEST(a_resolver_that_forgets_keeps_only_what_later_samples_need)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .address = 0x1000, .length = 64, .name = "short-lived");
	HWPMU_OPTS(hwpmu_symbols_opts, opts);
	struct hwpmu_symbols *symbols;
	struct hwpmu_stream *stream;
	long before = live_allocations;

	test_need_perf();
	open_registries();
	opts.jit = jit;
	ASSERT_OK(hwpmu_open_sampler(NULL, NULL, &stream, &err));
	ASSERT_OK(hwpmu_symbols_open(stream, &opts, &symbols, &err));
	for (int round = 0; round < 20; round++) {
		uint64_t sampled;

		ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
		sampled = hwp_sys_now();
		ASSERT_OK(hwpmu_jit_retire(jit, code.address, 0, &err));
		ASSERT_OK(hwpmu_symbols_forget(symbols, sampled, &err));
		serve(ROUND);
		ck_assert_str_eq(name_at(symbols, sampled, code.address), "short-lived");
	}
	hwpmu_objects_close(objects);
	objects = NULL;
	ck_assert_int_lt(live_allocations - before, 10 * ROUND);
	hwpmu_symbols_close(symbols);
	hwpmu_stream_close(stream);
	close_all(NULL);
}

static bool has_first_request(void)
{
	HWPMU_OPTS(hwpmu_jit_match, match);
	int found = hwpmu_jit_find(jit, 0x1000, 2, &match, NULL);

	hwpmu_jit_release_match(jit, &match, NULL);
	return found;
}

TEST(a_profile_that_is_never_read_lets_go_by_itself)
{
	HWPMU_OPTS(hwpmu_jit_code, first, .address = 0x1000, .length = 64, .time = 1, .name = "f");
	struct hwpmu_profile *profile;

	open_registries();
	profile = PROFILE_FAULTS(.jit = jit, .objects = objects, .flags = HWPMU_PROFILE_FLAT);
	fault_in_object("early");
	ASSERT_OK(hwpmu_jit_add(jit, &first, &err));
	ASSERT_OK(hwpmu_jit_retire(jit, first.address, 0, &err));
	for (int tries = 0; tries < 2000 && has_first_request(); tries++) {
		serve(100);
		usleep(10000);
	}
	ck_assert(!has_first_request());
	ck_assert_uint_eq(faults_in(profile, "early"), 10);
	close_all(profile);
}

TEST(profiles_that_come_and_go_leave_nothing_behind)
{
	struct hwpmu_profile *idle;
	long before;

	open_registries();
	idle = PROFILE_FAULTS(.jit = jit, .objects = objects, .flags = HWPMU_PROFILE_STOPPED);
	before = live_allocations;
	for (int round = 0; round < 20; round++) {
		struct hwpmu_profile *profile =
			PROFILE_FAULTS(.jit = jit, .objects = objects, .flags = HWPMU_PROFILE_FLAT);

		fault_in_object("sampled");
		serve(ROUND / 2);
		hwpmu_profile_close(profile);
		serve(ROUND);
	}
	ck_assert_int_lt(live_allocations - before, 10 * ROUND);
	close_all(idle);
}

static void *wait_for_stop(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

TEST_HEAVY(threads_that_end_while_a_profile_is_stopped_are_forgotten, 1)
{
	struct hwpmu_profile *snapshot, *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_FLAT);
	pthread_barrier_t stopped;
	pthread_t threads[50];
	long before = 0;

	pthread_barrier_init(&stopped, NULL, LENGTH(threads) + 1);
	for (int round = 0; round < 40; round++) {
		ASSERT_OK(hwpmu_profile_start(profile, &err));
		for (size_t i = 0; i < LENGTH(threads); i++)
			ck_assert_int_eq(pthread_create(&threads[i], NULL, wait_for_stop, &stopped),
					 0);
		ASSERT_OK(hwpmu_profile_stop(profile, &err));
		pthread_barrier_wait(&stopped);
		for (size_t i = 0; i < LENGTH(threads); i++)
			pthread_join(threads[i], NULL);
		ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
		hwpmu_profile_close(snapshot);
		if (round == 3)
			before = live_allocations;
	}
	ck_assert_int_lt(live_allocations - before, 900);
	pthread_barrier_destroy(&stopped);
	hwpmu_profile_close(profile);
}
