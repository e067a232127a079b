#include "perf_map_rig.h"

#include <unistd.h>

#include "os/file_time.h"

struct map_writer writer;
static struct hwpmu_error err;

void pause_a_little(void)
{
	usleep(40000);
}

void put_in(const char *name, const char *mode, const char *text)
{
	FILE *file = fopen(name, mode);

	ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

void put(const char *mode, const char *text)
{
	put_in(writer.path, mode, text);
}

void write_apart(const char *mode, const char *text)
{
	pause_a_little();
	put(mode, text);
	pause_a_little();
}

void set_age(long seconds)
{
	struct timespec then = { time(NULL) - seconds, 1 }, both[] = { then, then };

	ck_assert_int_eq(utimensat(AT_FDCWD, writer.path, both, 0), 0);
}

uint64_t last_write(void)
{
	struct stat status;

	ck_assert_int_eq(stat(writer.path, &status), 0);
	return (uint64_t)hwp_moment_of_stamp(status.st_mtim).latest;
}

void become(uint32_t process)
{
	writer.pid = process;
	snprintf(writer.path, sizeof(writer.path), "/tmp/perf-%u.map", writer.pid);
}

void claim_map(void)
{
	become((uint32_t)getpid());
	unlink(writer.path);
}

void map_code(uint64_t time)
{
	rig_map(writer.symbols, writer.pid, time, 0x1000, 0x9000, "//anon");
}

void follow_self(void)
{
	writer.symbols = rig_open(0, NULL);
	writer.symbols->provenance.live = true;
	ck_assert_int_eq(hwp_sources_begin(writer.symbols), 0);
	map_code(0);
}

void finish(void)
{
	unlink(writer.path);
	hwpmu_symbols_close(writer.symbols);
}

uint64_t sample_at(uint64_t address, uint64_t time)
{
	uint64_t location;

	ck_assert_int_eq(hwp_locate(writer.symbols, writer.pid, time, address, &location), 0);
	return location;
}

uint64_t sample(uint64_t address)
{
	return sample_at(address, hwp_sys_now());
}

const char *name_of(uint64_t location)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwp_symbols_describe(writer.symbols, location, false, &symbol, &err));
	return test_format("%s%s", rig_name(symbol),
			   symbol->flags & HWPMU_SYMBOL_AMBIGUOUS ? " or another" : "");
}

void tell(uint32_t kind, uint32_t flags, uint64_t time, uint32_t parent)
{
	rig_record(writer.symbols, (struct hwpmu_record){ kind, flags, time, writer.pid, writer.pid,
							  parent, parent });
}
