#include "symbol/jit/code_writer.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "os/file.h"
#include "symbol/jit/jitdump.h"

#define MAX_WAITING_BYTES (1 << 20)
#define MAX_DUMPS 1000

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__i386__)
#define OWN_MACHINE EM_386
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#elif defined(__arm__)
#define OWN_MACHINE EM_ARM
#elif defined(__powerpc64__)
#define OWN_MACHINE EM_PPC64
#else
#define OWN_MACHINE EM_NONE
#endif

/* A record that was cut would spoil those after it, so the file gets no more. */
static int give_up(struct hwp_code_file *file, int rc, struct hwpmu_error *err)
{
	hwp_held_close(&file->held);
	return hwp_fail_system(err, rc, "can't write %s", file->path);
}

/* Whether the file is still written. Sets `rc` the one time that the host has just closed it. */
static bool is_writable(struct hwp_code_file *file, int *rc, struct hwpmu_error *err)
{
	if (file->held.fd >= 0 && hwp_held_fd(&file->held) < 0) {
		file->held = HWP_NOT_HELD;
		*rc = hwp_fail_closed(err, "JIT registry");
	}
	return file->held.fd >= 0;
}

static int open_map(struct hwp_code_file *map, const char *folder, uint32_t pid,
		    struct hwpmu_error *err)
{
	struct stat status;
	int rc;

	map->path = hwp_format("%s/perf-%" PRIu32 ".map", folder, pid);
	if (!map->path)
		return hwp_fail_memory(err);
	map->held = hwp_hold_file(hwp_sys_open(
		map->path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600));
	rc = map->held.fd < 0 ? map->held.fd : hwp_sys_fstat(map->held.fd, &status);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't open %s", map->path);
	if (!S_ISREG(status.st_mode) || status.st_uid != hwp_sys_geteuid())
		return hwp_fail(err, -EACCES, HWPMU_REASON_DENIED,
				"%s exists, and is not a regular file of this user", map->path);
	return 0;
}

/* perf insists on the file's name, so a second dump of one process goes into a folder of its own.
 */
static int create_dump(struct hwp_code_file *dump, const char *folder, uint32_t pid,
		       unsigned attempt)
{
	char *place = attempt ? hwp_format("%s/jit-%" PRIu32 "-%u", folder, pid, attempt)
			      : hwp_strdup(folder);
	int rc;

	hwp_free(dump->path);
	dump->path = place ? hwp_format("%s/jit-%" PRIu32 ".dump", place, pid) : NULL;
	rc = dump->path ? 0 : -ENOMEM;
	if (rc == 0 && attempt)
		rc = hwp_sys_mkdir(place, 0700);
	hwp_free(place);
	return rc < 0 ? rc : hwp_sys_open(dump->path, O_RDWR | O_CREAT | O_EXCL, 0600);
}

static int open_dump(struct hwp_code_writer *writer, const char *folder, struct hwpmu_error *err)
{
	struct hwp_jitdump_header header = {
		.magic = HWP_JITDUMP_MAGIC,
		.version = HWP_JITDUMP_VERSION,
		.size = sizeof(header),
		.machine = OWN_MACHINE,
		.pid = writer->pid,
		.time = hwp_sys_now(),
	};
	struct hwp_code_file *dump = &writer->dump;
	int rc = -EEXIST;

	for (unsigned attempt = 0; rc == -EEXIST && attempt < MAX_DUMPS; attempt++)
		rc = create_dump(dump, folder, writer->pid, attempt);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't create a jitdump in %s", folder);
	dump->held = hwp_hold_file(rc);
	rc = hwp_sys_fstat(dump->held.fd, &writer->dump_status);
	if (rc == 0)
		rc = hwp_write_all(dump->held.fd, &header, sizeof(header));
	if (rc == 0)
		rc = hwp_sys_mmap(hwp_sys_page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE,
				  dump->held.fd, &writer->marker);
	if (rc == 0)
		return 0;
	writer->marker = NULL;
	hwp_sys_unlink(dump->path);
	give_up(dump, rc, err);
	if (rc == -EPERM)
		hwp_remedy(err, "choose a folder that is not mounted noexec");
	return rc;
}

int hwp_code_writer_open(struct hwp_code_writer *writer, const char *folder, uint32_t flags,
			 uint32_t pid, struct hwpmu_error *err)
{
	int rc = 0;

	*writer = (struct hwp_code_writer){ .map.held = HWP_NOT_HELD,
					    .dump.held = HWP_NOT_HELD,
					    .pid = pid };
	if (flags & HWPMU_JIT_WRITE_PERF_MAP)
		rc = open_map(&writer->map, folder, pid, err);
	if (rc == 0 && (flags & HWPMU_JIT_WRITE_JITDUMP))
		rc = open_dump(writer, folder, err);
	return rc;
}

/* 1 if the file is empty, or ends in a newline. */
static int ends_in_whole_line(int fd)
{
	struct stat status;
	char last = '\n';
	ssize_t rc = hwp_sys_fstat(fd, &status);

	if (rc == 0 && status.st_size)
		rc = hwp_sys_pread(fd, &last, 1, (uint64_t)status.st_size - 1);
	return rc < 0 ? (int)rc : last == '\n';
}

/* Appending to another writer's half line would spoil both, so lines wait unless forced. */
static int flush_lines(struct hwp_code_writer *writer, bool force)
{
	int rc = ends_in_whole_line(writer->map.held.fd);

	if (rc == 0 && !force)
		return 0;
	if (rc == 0)
		rc = hwp_write_all(writer->map.held.fd, "\n", 1);
	if (rc >= 0)
		rc = hwp_write_all(writer->map.held.fd, writer->waiting.data,
				   writer->waiting.length);
	writer->waiting.length = 0;
	return rc;
}

static int write_line(struct hwp_code_writer *writer, const struct hwp_code *code)
{
	struct hwp_text *text = &writer->waiting;
	size_t start = text->length;

	hwp_text_printf(text, "%" PRIx64 " %" PRIx64 " %s\n", code->address, code->length,
			code->name);
	if (text->failed)
		return -ENOMEM;
	for (size_t i = start; i + 1 < text->length; i++)
		if (text->data[i] == '\n' || text->data[i] == '\r')
			text->data[i] = ' ';
	return flush_lines(writer, text->length > MAX_WAITING_BYTES);
}

static void add_row(struct hwp_text *out, uint64_t address, uint32_t line, const char *file)
{
	struct hwp_jitdump_row row = { address, line, 0 };

	hwp_text_add(out, &row, sizeof(row));
	hwp_text_puts(out, file ? file : "");
	hwp_text_add(out, "", 1);
}

static void add_line_table(struct hwp_text *out, const struct hwp_code *code, uint64_t time)
{
	const struct hwpmu_jit_line *last = &code->lines[code->line_count - 1];
	bool starts_late = code->lines[0].offset > 0;
	struct hwp_jitdump_lines table = {
		.record = { HWP_JITDUMP_LINES, 0, time },
		.address = code->address,
		.count = code->line_count + starts_late + 1,
	};

	hwp_text_add(out, &table, sizeof(table));
	/* A row at the very start shows readers that the table has no bias. */
	if (starts_late)
		add_row(out, code->address, 0, code->file);
	for (const struct hwpmu_jit_line *line = code->lines; line <= last; line++)
		add_row(out, code->address + line->offset, line->line, line->file);
	/* perf ends the table at its last row. */
	add_row(out, code->address + code->length, last->line, last->file);
	table.record.size = (uint32_t)out->length;
	if (!out->failed)
		memcpy(out->data, &table, sizeof(table));
}

static int write_load(const struct hwp_code_writer *writer, const struct hwp_code *code,
		      uint64_t time)
{
	size_t name_size = strlen(code->name) + 1;
	uint64_t size = sizeof(struct hwp_jitdump_load) + name_size + code->length;
	struct hwp_jitdump_load load = {
		.record = { HWP_JITDUMP_LOAD, (uint32_t)size, time },
		.pid = writer->pid,
		.tid = (uint32_t)hwp_sys_gettid(),
		.mapped_at = code->address,
		.address = code->address,
		.length = code->length,
		.serial = code->serial,
	};
	struct hwp_text head = { 0 };
	int rc;

	if (code->line_count)
		add_line_table(&head, code, time);
	hwp_text_add(&head, &load, sizeof(load));
	hwp_text_add(&head, code->name, name_size);
	if (head.failed)
		rc = -ENOMEM;
	else if (size + head.length > UINT32_MAX)
		rc = -EFBIG;
	else
		rc = hwp_write_all(writer->dump.held.fd, head.data, head.length);
	hwp_text_free(&head);
	if (rc < 0)
		return rc;
	/* The kernel reads the code, so a wrong address is an error and not a crash. */
	return hwp_write_all(writer->dump.held.fd, (const void *)(uintptr_t)code->address,
			     (size_t)code->length);
}

static int write_move(const struct hwp_code_writer *writer, const struct hwp_code *code,
		      uint64_t time, uint64_t from)
{
	struct hwp_jitdump_move move = {
		.record = { HWP_JITDUMP_MOVE, sizeof(move), time },
		.pid = writer->pid,
		.tid = (uint32_t)hwp_sys_gettid(),
		.mapped_at = code->address,
		.from = from,
		.to = code->address,
		.length = code->length,
		.serial = code->serial,
	};

	return hwp_write_all(writer->dump.held.fd, &move, sizeof(move));
}

int hwp_code_write(struct hwp_code_writer *writer, const struct hwp_code *code, uint64_t time,
		   const uint64_t *moved_from, struct hwpmu_error *err)
{
	int rc = 0, written;

	if (is_writable(&writer->map, &rc, err)) {
		written = write_line(writer, code);
		if (written < 0)
			rc = give_up(&writer->map, written, err);
	}
	if (is_writable(&writer->dump, &rc, err)) {
		written = moved_from ? write_move(writer, code, time, *moved_from)
				     : write_load(writer, code, time);
		if (written < 0)
			rc = give_up(&writer->dump, written, err);
	}
	return rc;
}

void hwp_code_writer_close(struct hwp_code_writer *writer, bool finish)
{
	if (finish && writer->waiting.length && hwp_held_fd(&writer->map.held) >= 0)
		flush_lines(writer, true);
	if (finish && hwp_held_fd(&writer->dump.held) >= 0) {
		struct hwp_jitdump_record end = { HWP_JITDUMP_CLOSE, sizeof(end), hwp_sys_now() };

		hwp_write_all(writer->dump.held.fd, &end, sizeof(end));
	}
	if (writer->marker)
		hwp_sys_munmap(writer->marker, hwp_sys_page_size());
	hwp_held_close(&writer->map.held);
	hwp_held_close(&writer->dump.held);
	hwp_free(writer->map.path);
	hwp_free(writer->dump.path);
	hwp_text_free(&writer->waiting);
}
