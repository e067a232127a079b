/* Reading a perf map or a jitdump into a table, bit by bit as its writer adds to it. */
#ifndef HWP_SYMBOL_JIT_CODE_READER_H
#define HWP_SYMBOL_JIT_CODE_READER_H

#include "os/sys.h"
#include "symbol/jit/code.h"

/* stdio writes a full buffer in multiples of this. */
#define HWP_STDIO_BLOCK_BYTES 4096

/* Start with a zeroed one that has a table, or for a perf map `on_line`. */
struct hwp_code_reader {
	struct hwp_code_table *table;
	bool (*on_line)(const struct hwpmu_jit_code *line, void *user); /* false without memory */
	void *user;
	bool ignore_times; /* the samples are on another clock */
	int64_t lead; /* of the writer's clock over the samples' */
	/* If that is unknown: the bounds of the first record's time, and a guess. Each may be 0. */
	uint64_t first_from, first_until, first_likely;
	uint64_t due_by; /* a prompt writer's records from before this have been read */
	bool is_final; /* it is read once, so a last line needs no newline */

	uint64_t offset; /* of the first byte not yet used */
	uint64_t count; /* pieces of code read */
	uint64_t latest; /* the time of the last record */
	bool is_jitdump, swapped;
	bool lead_is_estimated;
	bool is_late; /* a record came after it was due */
	bool unfinished; /* the file ends in half a line or record */
	bool is_padded; /* what follows a jitdump's last record starts with zeroes */
	bool shrank; /* while it was last read */
	uint64_t line, bad_lines, first_bad_line;
	struct hwp_map line_tables; /* from an address to the record that waits for its code */

	/* During a read. */
	int fd;
	uint64_t file_size, buffer_offset;
	HWP_ARRAY(char) buffer;
};

/* Reads what is new. Lines of a perf map that make no sense are counted, and skipped. */
int hwp_code_read(struct hwp_code_reader *reader, const char *path, struct hwpmu_error *err);
/* The same for an open file, up to the size in `status`. */
int hwp_code_read_open(struct hwp_code_reader *reader, int fd, const struct stat *status,
		       struct hwpmu_error *err);
void hwp_code_reader_rewind(struct hwp_code_reader *reader);
void hwp_code_reader_free(struct hwp_code_reader *reader);

/* For the formats. Gives bytes that lie inside the file, and hold until the next call. */
int hwp_code_peek(struct hwp_code_reader *reader, uint64_t offset, size_t size, char **out,
		  struct hwpmu_error *err);
int hwp_jitdump_read(struct hwp_code_reader *reader, struct hwpmu_error *err);

#endif
