/* The layout of a jitdump file, in its writer's byte order. */
#ifndef HWP_SYMBOL_JIT_JITDUMP_H
#define HWP_SYMBOL_JIT_JITDUMP_H

#include <stdint.h>

#define HWP_JITDUMP_MAGIC 0x4a695444
#define HWP_JITDUMP_VERSION 1
/* Times come from the CPU's own counter. */
#define HWP_JITDUMP_ARCH_TIME 1
/*
 * Old versions of `perf inject` counted lines from the ELF header that they put before the code.
 * So V8 and LLVM add its size to the addresses in their line tables; other runtimes don't.
 */
#define HWP_JITDUMP_LINE_BIAS 0x40

enum hwp_jitdump_kind {
	HWP_JITDUMP_LOAD = 0,
	HWP_JITDUMP_MOVE = 1,
	HWP_JITDUMP_LINES = 2,
	HWP_JITDUMP_CLOSE = 3,
};

struct hwp_jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct hwp_jitdump_record {
	uint32_t kind, size;
	uint64_t time;
};

/* The name and the code follow. */
struct hwp_jitdump_load {
	struct hwp_jitdump_record record;
	uint32_t pid, tid;
	uint64_t mapped_at, address, length, serial;
};

struct hwp_jitdump_move {
	struct hwp_jitdump_record record;
	uint32_t pid, tid;
	uint64_t mapped_at, from, to, length, serial;
};

/* It comes before its load. The rows follow. */
struct hwp_jitdump_lines {
	struct hwp_jitdump_record record;
	uint64_t address, count;
};

/* The file's name follows; "\xff" repeats the last. */
struct hwp_jitdump_row {
	uint64_t address;
	uint32_t line, column;
};

#endif
