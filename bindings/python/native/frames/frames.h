/*
 * Python's frames for a profile's samples. Nothing here needs the GIL. A thread's frames are read
 * by its own signal handler where that is safe, and else from outside.
 */
#ifndef HWPMU_PYTHON_FRAMES_H
#define HWPMU_PYTHON_FRAMES_H

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include <hwpmu/runtime.h>

#include "core/map.h"
#include "guard/guard.h"
#include "os/peek.h"

/* From Linux 5.14, and older headers lack them. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#define MOST_FRAMES 1024
#define TRAP_LANES 4
#define TEXT_RING_BYTES (512U << 10)
#define MOST_NAME_BYTES 512
#define MOST_FILE_BYTES 2048

/* The addresses of an interpreter's parts, in its process. */
struct interpreter {
	uint64_t runtime, code_type, evaluator;
};

struct frame {
	uint64_t anchor;
	uint32_t text; /* where its name and file were put in the ring of texts */
	uint32_t line : 31, is_library : 1;
};

struct known_place {
	uint64_t code, position, line_table, checked_at;
	int pid, first_line;
	struct frame frame;
};

/* Code objects may be freed at any time, so their names are copied at first sight. */
struct places {
	struct known_place known[2048];
	_Atomic uint32_t text_end; /* it wraps, but only after the ring has many times */
	char texts[TEXT_RING_BYTES + MOST_NAME_BYTES + MOST_FILE_BYTES];
	char scratch[MOST_NAME_BYTES + MOST_FILE_BYTES];
};

struct walk {
	struct hwp_peeker *peeker; /* NULL in the thread's own signal handler */
	int pid, tid;
	uint64_t stack_pointer; /* for the handler */
	uint64_t now;
	uint64_t code_type;
	struct places *places;
	struct frame *frames;
	uint32_t count;
	bool is_cut;
};

/* walk.c */

/* Of this process; all zero for an interpreter whose insides we don't know. */
struct interpreter own_interpreter(void);
/* Safe in a signal handler. 0 for a thread that has none, and once the interpreter is ending. */
uint64_t own_thread_state(void);
/* 0 if it has not started. `id_offset` leads from a pthread_t to its thread's id. */
int thread_of_state(struct hwp_peeker *peeker, uint64_t state, size_t id_offset);
/* The main interpreter's, newest first; 0 for the first, and after the last. */
uint64_t next_thread_state(struct hwp_peeker *peeker, uint64_t runtime, uint64_t state);
/* False if the frames were changing, and made no sense. */
bool walk_frames(struct walk *walk, uint64_t thread_state);

/* code.c */

/* With `is_mapped`, a signal handler may read it directly. */
bool walk_read(const struct walk *walk, uint64_t address, void *buffer, size_t size,
	       bool is_mapped);

enum placing {
	PLACED,
	NOT_BEGUN, /* the frame has not reached its first line */
	NO_CODE,
};

/* `at` is the address of a code object. With `is_live` the frame is known to hold it. */
enum placing find_place(struct walk *walk, uint64_t at, uint64_t position, bool is_live,
			struct frame *out);
/* False if their texts have been overwritten. */
bool give_frames(const struct places *places, const struct frame *frames, uint32_t count,
		 struct hwpmu_frames *out);

/* image.c: the address of a symbol that a loaded binary exports, or 0. */
uint64_t find_exported(struct hwp_peeker *peeker, uint64_t image, const char *name);

/* outside.c */

struct outside;

/* NULL when out of memory. Free it with free(). */
struct outside *outside_new(void);
void outside_read(struct outside *outside, const struct hwpmu_sample *sample,
		  struct hwpmu_frames *out);

/* trap.c */

/* Has this process's samples kept their frames; or gives a sentence on why that is not safe. */
const char *trap_begin(void);
/* Before the interpreter frees its threads' states. */
void trap_end(void);
/* False if the sample's signal left no frames. */
bool trap_find(const struct hwpmu_sample *sample, struct hwpmu_frames *out);

/* Whether a thread has taken a signal of ours since that time. */
bool trap_came_since(int tid, uint64_t time);

/* Where a reader is in each lane. */
struct trap_cursor {
	uint64_t entries[TRAP_LANES];
};

/* The next time in the kernel that a tick has found, with its thread and frames; or false. */
bool trap_next_kernel_time(struct trap_cursor *cursor, struct hwpmu_sample *sample,
			   struct hwpmu_frames *out);

/* ticks.c */

/* For each of our signals. Gives the time that the thread has just spent in the kernel, or 0. */
uint64_t ticks_attend(int tid, uint64_t now, bool is_tick);
/* Threads get their ticks for as long as this is called often. */
void ticks_want(void);
/* A forked child has none of its parent's timers. */
void ticks_forget(void);
/* For good, and at once. */
void ticks_stop(void);

#endif
