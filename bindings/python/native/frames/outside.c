/* Reading a thread's frames from another thread or process, while it goes on running. */
#include "layout.h"

#include <pthread.h>

#include "frames.h"
#include "os/process.h"

#define FIRST_PAUSE_NS 1000000
#define LONGEST_PAUSE_NS 500000000
#define MOST_THREAD_BYTES 2048
#define MOST_THREADS 20000
#define TRIES 8

#define VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
#define OTHER_VERSION                                                                            \
	"a process runs another Python than " VERSION ", so it has only native frames; install " \
	"hwpmu for that Python, and profile from there"

/* What is not found may yet come, by an exec or with a thread's first call into Python. */
struct search {
	int id;
	uint64_t due_at, pause;
};

struct process {
	struct search search;
	struct interpreter interpreter;
	uint64_t mark; /* a word that changes if the process becomes another program */
	bool has_other_version;
};

struct thread {
	struct search search;
	uint64_t state;
};

struct outside {
	struct hwp_peeker peeker;
	size_t thread_id_offset;
	struct process processes[512];
	struct thread threads[4096];
	struct walk walk; /* the last one */
	uint64_t evaluator; /* for that */
	struct frame frames[MOST_FRAMES];
	struct places places;
};

/* The C library keeps a thread's id somewhere in what a pthread_t points to. */
static size_t find_thread_id_offset(struct hwp_peeker *peeker)
{
	int id = 0, tid = hwp_sys_gettid();
	size_t offset = 0;

	hwp_peeker_begin(peeker, tid);
	for (; offset < MOST_THREAD_BYTES; offset += sizeof(id))
		if (hwp_peek(peeker, (uintptr_t)pthread_self() + offset, &id, sizeof(id)) &&
		    id == tid)
			break;
	return offset;
}

struct outside *outside_new(void)
{
	struct outside *outside = calloc(1, sizeof(*outside));

	if (outside)
		outside->thread_id_offset = find_thread_id_offset(&outside->peeker);
	return outside;
}

static bool is_due(struct search *search, uint64_t now)
{
	if (now < search->due_at)
		return false;
	search->pause =
		HWP_MIN(search->pause + search->pause / 2 + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	search->due_at = now + search->pause;
	return true;
}

static uint64_t mark_of(struct hwp_peeker *peeker, const struct interpreter *interpreter)
{
	return hwp_peek_word(peeker, interpreter->code_type + offsetof(PyTypeObject, tp_name));
}

struct finder {
	struct hwp_peeker *peeker;
	struct process *process;
};

static int look_at_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct finder *finder = user;
	const char *slash = strrchr(mapping->path, '/'), *name = slash ? slash + 1 : "";
	struct interpreter found;

	name += strncmp(name, "lib", 3) == 0 ? 3 : 0;
	if (mapping->offset || strncmp(name, "python", 6) != 0 || !name[6] || name[7] != '.' ||
	    !Py_ISDIGIT(name[8]))
		return 0;
	name += 6;
	/* A letter after the version marks a build with other insides. */
	if (strncmp(name, VERSION, strlen(VERSION)) != 0 || Py_ISALNUM(name[strlen(VERSION)])) {
		finder->process->has_other_version = true;
		return 1;
	}
	found = (struct interpreter){
		find_exported(finder->peeker, mapping->start, "_PyRuntime"),
		find_exported(finder->peeker, mapping->start, "PyCode_Type"),
		find_exported(finder->peeker, mapping->start, "_PyEval_EvalFrameDefault"),
	};
	if (!found.runtime || !found.code_type || !found.evaluator)
		return 0;
	finder->process->interpreter = found;
	return 1;
}

static void find_interpreter(struct hwp_peeker *peeker, struct process *process)
{
	struct finder finder = { peeker, process };

	/* This process and its forks have it where we do. */
	process->interpreter = own_interpreter();
	if (mark_of(peeker, &process->interpreter) != (uintptr_t)PyCode_Type.tp_name) {
		process->interpreter = (struct interpreter){ 0 };
		hwp_process_mappings(NULL, process->search.id, look_at_mapping, &finder);
	}
	process->mark = process->interpreter.runtime ? mark_of(peeker, &process->interpreter) : 0;
}

static const struct process *find_process(struct outside *outside, int pid, uint64_t now)
{
	struct process *process =
		&outside->processes[(unsigned)pid % HWP_LENGTH(outside->processes)];

	if (process->search.id != pid ||
	    (process->mark && mark_of(&outside->peeker, &process->interpreter) != process->mark))
		*process = (struct process){ .search.id = pid };
	if (!process->mark && is_due(&process->search, now))
		find_interpreter(&outside->peeker, process);
	return process;
}

static struct thread *slot_of(struct outside *outside, int tid)
{
	return &outside->threads[(unsigned)tid % HWP_LENGTH(outside->threads)];
}

/* It notes the threads that it passes, or hundreds of them would each take a search. */
static void search_threads(struct outside *outside, uint64_t runtime, int tid)
{
	struct thread *wanted = slot_of(outside, tid);
	uint64_t state = 0;

	for (int i = 0; !wanted->state && i < MOST_THREADS &&
			(state = next_thread_state(&outside->peeker, runtime, state));
	     i++) {
		int id = thread_of_state(&outside->peeker, state, outside->thread_id_offset);

		if (id == tid || (id && slot_of(outside, id) != wanted))
			*slot_of(outside, id) = (struct thread){ { id }, state };
	}
}

static uint64_t find_state(struct outside *outside, const struct process *process, int tid,
			   uint64_t now)
{
	struct thread *thread = slot_of(outside, tid);

	if (thread->search.id != tid ||
	    (thread->state &&
	     thread_of_state(&outside->peeker, thread->state, outside->thread_id_offset) != tid))
		*thread = (struct thread){ .search.id = tid };
	if (!thread->state && is_due(&thread->search, now))
		search_threads(outside, process->interpreter.runtime, tid);
	return thread->state;
}

static void walk_anew(struct outside *outside, const struct hwpmu_sample *sample,
		      struct hwpmu_frames *out)
{
	struct walk *walk = &outside->walk;
	const struct process *process;
	uint64_t state;

	*walk = (struct walk){ .peeker = &outside->peeker,
			       .pid = (int)sample->pid,
			       .tid = (int)sample->tid,
			       .now = hwp_sys_now(),
			       .places = &outside->places,
			       .frames = outside->frames };
	hwp_peeker_begin(walk->peeker, walk->tid);
	process = find_process(outside, walk->pid, walk->now);
	if (process->has_other_version)
		out->note = OTHER_VERSION;
	state = process->mark ? find_state(outside, process, walk->tid, walk->now) : 0;
	walk->code_type = process->interpreter.code_type;
	outside->evaluator = process->interpreter.evaluator;
	for (int i = 0; state && i < TRIES; i++) {
		if (walk_frames(walk, state))
			return;
		hwp_peeker_begin(walk->peeker, walk->tid);
	}
	walk->count = 0;
}

void outside_read(struct outside *outside, const struct hwpmu_sample *sample,
		  struct hwpmu_frames *out)
{
	const struct walk *walk = &outside->walk;

	/* A reader that is behind would only fall further behind by reading again. */
	if (walk->tid != (int)sample->tid || sample->time > walk->now)
		walk_anew(outside, sample, out);
	if (!give_frames(&outside->places, walk->frames, walk->count, out))
		return;
	out->interpreter = outside->evaluator;
	out->flags = HWPMU_FRAMES_APPROXIMATE | (walk->is_cut ? HWPMU_FRAMES_CUT : 0);
}
