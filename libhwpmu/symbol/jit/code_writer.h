/* Telling outside tools about generated code, through a perf map and a jitdump. */
#ifndef HWP_SYMBOL_JIT_CODE_WRITER_H
#define HWP_SYMBOL_JIT_CODE_WRITER_H

#include "core/text.h"
#include "os/held.h"
#include "symbol/jit/code.h"

/* A file that is not wanted, or that failed, is not held. */
struct hwp_code_file {
	struct hwp_held held;
	char *path;
};

struct hwp_code_writer {
	struct hwp_code_file map, dump;
	struct stat dump_status; /* as it was created; zeroed without one */
	struct hwp_text waiting; /* lines held back while another writer is in mid-line */
	void *marker; /* a mapping of the dump, by which perf finds it */
	uint32_t pid;
};

/* `flags` are hwpmu_jit_flag bits. Close it after a failure too. */
int hwp_code_writer_open(struct hwp_code_writer *writer, const char *folder, uint32_t flags,
			 uint32_t pid, struct hwpmu_error *err);

/* `moved_from` is NULL for new code. */
int hwp_code_write(struct hwp_code_writer *writer, const struct hwp_code *code, uint64_t time,
		   const uint64_t *moved_from, struct hwpmu_error *err);

/* Without `finish`, as in a forked child, it writes nothing more. */
void hwp_code_writer_close(struct hwp_code_writer *writer, bool finish);

#endif
