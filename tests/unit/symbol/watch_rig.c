#include "watch_rig.h"

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include "os/clock.h"
#include "support/fake_sys.h"
#include "support/work.h"

static struct hwpmu_error err;

struct watch watch;
struct build first, other;

static struct build read_build(const char *name, bool with_id)
{
	struct plugin plugin = plugin_load(name, NULL);
	struct build build;
	const char *bytes = read_whole_file(plugin.map.name, &build.size);
	char *id;

	dlclose(plugin.handle);
	build.bytes = memcpy(malloc(build.size), bytes, build.size);
	id = memmem(build.bytes, build.size, plugin.map.build_id, plugin.map.build_id_size);
	/* The note's type comes before its name. */
	if (!with_id)
		memset(id - sizeof("GNU") - sizeof(Elf32_Word), 0, sizeof(Elf32_Word));
	return build;
}

static int refuse_map_files(const char *path, struct stat *out)
{
	return strstr(path, "/map_files/") ? -EPERM : real_sys.stat(path, out);
}

bool may_use_map_files(int variant)
{
	return !(variant & UNPRIVILEGED) && hwp_sys_has_capability(21 /* CAP_SYS_ADMIN */) == 1;
}

void open_watch(void)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_USER_ONLY, .period = 1,
		   .fields = HWPMU_FIELD_ADDR, .event = "page-faults",
		   .ring_bytes = watch.opts.ring_bytes,
		   .max_descriptors = watch.opts.max_descriptors);

	if (watch.stream)
		return;
	opts.flags |= watch.opts.flags;
	opts.target = watch.opts.target;
	if (!opts.target.scope)
		opts.target = (struct hwpmu_target){ .scope = HWPMU_SCOPE_PROCESS,
						     .flags = HWPMU_TARGET_CHILDREN };
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &watch.stream, &err));
	ASSERT_OK(hwpmu_symbols_open(watch.stream, NULL, &watch.symbols, &err));
}

void begin(int variant)
{
	test_need_perf();
	first = read_build("first", !(variant & WITHOUT_ID));
	other = read_build("other", !(variant & WITHOUT_ID));
	watch.page_size = (size_t)sysconf(_SC_PAGESIZE);
	watch.pages = work_map_pages(PAGES);
	if (!may_use_map_files(variant))
		fake_sys.stat = refuse_map_files;
	if (!(variant & BEFORE_OPEN))
		open_watch();
}

void touch_with(const struct plugin *plugin)
{
	open_watch();
	plugin->touch(watch.pages + watch.touched++ * watch.page_size);
}

static int keep_location(const struct hwpmu_sample *sample, void *unused)
{
	uint64_t page = (sample->addr - (uintptr_t)watch.pages) / watch.page_size;

	(void)unused;
	if (page < PAGES)
		ASSERT_OK(hwp_symbols_locate(watch.symbols, sample, sample->ip,
					     &watch.locations[page], &err));
	return 0;
}

void drain(void)
{
	ASSERT_OK(hwpmu_stream_drain(watch.stream, 0, keep_location, NULL, &err));
}

const struct hwpmu_symbol *symbol_of(size_t page)
{
	const struct hwpmu_symbol *symbol;

	drain();
	ck_assert(watch.locations[page]);
	ASSERT_OK(hwp_symbols_describe(watch.symbols, watch.locations[page], true, &symbol, &err));
	while (symbol->inlined_into)
		symbol = symbol->inlined_into;
	return symbol;
}

void end(void)
{
	hwpmu_symbols_close(watch.symbols);
	hwpmu_stream_close(watch.stream);
	free(first.bytes);
	free(other.bytes);
}

/* Files are stamped by a clock that moves only at the kernel's ticks. */
void pass_a_tick(void)
{
	uint64_t now = hwp_time_of_day();
	struct timespec coarse;

	do
		clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
	while (hwp_nanoseconds(coarse) <= now);
}

void fill(int fd, struct build build)
{
	ck_assert_int_eq(ftruncate(fd, 0), 0);
	ck_assert_int_eq(pwrite(fd, build.bytes, build.size, 0), build.size);
}

const char *install(const char *path, struct build build)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0755);

	fill(fd, build);
	close(fd);
	return path;
}

const char *fresh_path(void)
{
	return test_format("%s/plugin.so", test_folder());
}
