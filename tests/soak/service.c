/*
 * A service that keeps one profile and its registries for life, and takes a snapshot with a reset
 * after each round of work. No round repeats a name, an object, a library or a process.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soak.h"
#include "support/work.h"

#define REQUESTS 200
#define TOLERATED_KIB 512

static struct hwpmu_error err;
static struct hwpmu_profile *profile;
static struct hwpmu_objects *objects;
static struct hwpmu_jit *jit;

static void look_up(const struct hwpmu_jit_code *code, const struct hwpmu_object *object)
{
	HWPMU_OPTS(hwpmu_jit_match, found_code);
	HWPMU_OPTS(hwpmu_object_match, found_object);

	REQUIRE(hwpmu_jit_find(jit, code->address, 0, &found_code, &err) == 1 &&
			hwpmu_objects_find(objects, object->address, 0, &found_object, &err) == 1 &&
			!strcmp(found_code.name, code->name) &&
			!strcmp(found_object.name, object->name),
		"%s was not found", code->name);
	REQUIRE_OK(hwpmu_jit_release_match(jit, &found_code, &err));
	REQUIRE_OK(hwpmu_objects_release_match(objects, &found_object, &err));
}

static void serve_request(unsigned long number)
{
	char name[64], *page = work_map_pages(1);
	HWPMU_OPTS(hwpmu_object, object, .name = name, .address = (uintptr_t)page, .length = 64);
	HWPMU_OPTS(hwpmu_jit_code, code, .name = name, .address = 4096 + 64 * number, .length = 64);

	snprintf(name, sizeof(name), "GET /user/%lu", number);
	REQUIRE_OK(hwpmu_profile_region_begin(profile, name, &err));
	REQUIRE_OK(hwpmu_jit_add(jit, &code, &err));
	REQUIRE_OK(hwpmu_objects_add(objects, &object, &err));
	work_touch_pages(page, 1);
	look_up(&code, &object);
	REQUIRE_OK(hwpmu_objects_retire(objects, object.address, 0, &err));
	REQUIRE_OK(hwpmu_jit_retire(jit, code.address, 0, &err));
	REQUIRE_OK(hwpmu_profile_region_end(profile, &err));
	work_unmap_pages(page, 1);
}

static void *serve_requests(void *round)
{
	for (unsigned long i = 0; i < REQUESTS; i++)
		serve_request(*(unsigned long *)round * REQUESTS + i);
	return NULL;
}

static void copy_file(const char *from, const char *to)
{
	int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0700);

	REQUIRE(in >= 0 && out >= 0 && sendfile(out, in, NULL, 1 << 30) > 0, "can't make %s", to);
	close(in);
	close(out);
}

static void use_library_here_and_in_a_child(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*touch)(volatile char *) = library ? dlsym(library, "plugin_touch") : NULL;
	char *page = work_map_pages(1);
	int child;

	REQUIRE(touch, "can't load %s", path);
	child = fork();
	touch(page);
	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
	work_unmap_pages(page, 1);
	dlclose(library);
}

static void require_in_table(struct hwpmu_profile *snapshot, uint32_t kind, const char *name)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = kind);
	struct hwpmu_profile_table *table;
	char *text;

	REQUIRE_OK(hwpmu_profile_table_open(snapshot, &opts, &table, &err));
	REQUIRE_OK(hwpmu_profile_table_text(table, &text, &err));
	REQUIRE(strstr(text, name), "a snapshot lacks %s:\n%s", name, text);
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
}

static void run_service_round(unsigned long round, const char *plugin)
{
	struct hwpmu_profile *snapshot;
	char path[4096], first[64];
	pthread_t thread;

	snprintf(path, sizeof(path), "%s.%lu", plugin, round);
	snprintf(first, sizeof(first), "GET /user/%lu", round * REQUESTS);
	copy_file(plugin, path);
	REQUIRE(!pthread_create(&thread, NULL, serve_requests, &round), "can't start a thread");
	pthread_join(thread, NULL);
	use_library_here_and_in_a_child(path);
	sleep_ms(10);
	REQUIRE_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
	unlink(path);
	require_in_table(snapshot, HWPMU_TABLE_FUNCTIONS, "plugin_touch");
	require_in_table(snapshot, HWPMU_TABLE_REGIONS, first);
	require_in_table(snapshot, HWPMU_TABLE_OBJECTS, first);
	hwpmu_profile_close(snapshot);
}

void run_service(unsigned long usual_rounds, const char *plugin)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .period = 1,
		   .target.flags = HWPMU_TARGET_CHILDREN);
	/* Memory is freed in batches, so each part of the run is known by its least. */
	long least_kib[10] = { 0 }, early, late;

	REQUIRE_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	REQUIRE_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	opts.jit = jit;
	opts.objects = objects;
	REQUIRE_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (unsigned long round = 0; round < LENGTH(least_kib) * usual_rounds; round++) {
		long *least = &least_kib[round / usual_rounds], heap_kib;

		run_service_round(round, plugin);
		heap_kib = resources_now().heap;
		*least = *least && *least < heap_kib ? *least : heap_kib;
	}
	printf("  heap in each tenth of %lu rounds, in KiB:", LENGTH(least_kib) * usual_rounds);
	for (size_t i = 0; i < LENGTH(least_kib); i++)
		printf(" %ld", least_kib[i]);
	printf("\n");
	/*
	 * The first tenth includes the start, when nothing was cached yet. The others differ by
	 * what was retired just before each snapshot, which depends on the machine's load.
	 */
	early = MAX(MAX(least_kib[1], least_kib[2]), least_kib[3]);
	late = MIN(MIN(least_kib[7], least_kib[8]), least_kib[9]);
	REQUIRE(late <= early + TOLERATED_KIB, "the heap grows");
	hwpmu_profile_close(profile);
	hwpmu_objects_close(objects);
	hwpmu_jit_close(jit);
}
