/* From a thread to its frames. They may be half built, and their memory may be gone. */
#include "layout.h"

#include "frames.h"

#if KNOWS_LAYOUT

/* Beyond these first frames nothing is being pushed or popped. */
#define RESTLESS_FRAMES 2
/* So far above an address on the stack, there is still stack or the thread's own data. */
#define NEAR_ON_STACK 8192

#if PY_MINOR_VERSION == 10
typedef PyFrameObject raw_frame;
typedef CFrame raw_call;
#define FRAME_BYTES offsetof(raw_frame, f_lineno)
#define FIRST_THREAD offsetof(PyInterpreterState, tstate_head)
#else
typedef _PyInterpreterFrame raw_frame;
#define FRAME_BYTES offsetof(raw_frame, localsplus)
#define FIRST_THREAD offsetof(PyInterpreterState, threads.head)
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
typedef _PyCFrame raw_call;
#endif
/* The owners of the frames that only mark a call of the interpreter, from this one on. */
#define OWNED_BY_NATIVE_CALL 3

struct step {
	uint64_t previous, code, position;
	bool is_marker; /* it lies on the native stack, and anchors the frames before it */
	bool ends_call; /* its caller was native code */
};

static uint64_t address(const void *pointer)
{
	return (uintptr_t)pointer;
}

struct interpreter own_interpreter(void)
{
	return (struct interpreter){ address(&_PyRuntime), address(&PyCode_Type),
				     (uintptr_t)_PyEval_EvalFrameDefault };
}

uint64_t own_thread_state(void)
{
#if PY_MINOR_VERSION >= 13
	return Py_IsFinalizing() ? 0 : address(PyGILState_GetThisThreadState());
#else
	return _Py_IsFinalizing() ? 0 : address(PyGILState_GetThisThreadState());
#endif
}

/* Before 3.12 a new thread's state has its creator's id, until the thread counts itself in. */
int thread_of_state(struct hwp_peeker *peeker, uint64_t state, size_t id_offset)
{
	uint64_t thread = hwp_peek_word(peeker, state + offsetof(PyThreadState, thread_id));
	int count = 0, id;

	hwp_peek(peeker, state + offsetof(PyThreadState, gilstate_counter), &count, sizeof(count));
	return thread && count && hwp_peek(peeker, thread + id_offset, &id, sizeof(id)) ? id : 0;
}

uint64_t next_thread_state(struct hwp_peeker *peeker, uint64_t runtime, uint64_t state)
{
	uint64_t main =
		hwp_peek_word(peeker, runtime + offsetof(_PyRuntimeState, interpreters.main));
	uint64_t next = hwp_peek_word(peeker, state ? state + offsetof(PyThreadState, next)
						    : main + FIRST_THREAD);

	return main && hwp_peek_word(peeker, next + offsetof(PyThreadState, interp)) == main ? next
											     : 0;
}

static uint64_t read_word(const struct walk *walk, uint64_t at, bool is_mapped)
{
	uint64_t word;

	return walk_read(walk, at, &word, sizeof(word), is_mapped) ? word : 0;
}

static struct step step_of(const raw_frame *frame)
{
#if PY_MINOR_VERSION == 10
	return (struct step){ address(frame->f_back), address(frame->f_code),
			      (uint64_t)frame->f_lasti * 2, .ends_call = true };
#elif PY_MINOR_VERSION == 11
	return (struct step){ address(frame->previous), address(frame->f_code),
			      address(frame->prev_instr), .ends_call = frame->is_entry };
#elif PY_MINOR_VERSION == 12
	return (struct step){ address(frame->previous), address(frame->f_code),
			      address(frame->prev_instr), frame->owner >= OWNED_BY_NATIVE_CALL };
#elif PY_MINOR_VERSION == 13
	return (struct step){ address(frame->previous), address(frame->f_executable),
			      address(frame->instr_ptr), frame->owner >= OWNED_BY_NATIVE_CALL };
#else
	return (struct step){ address(frame->previous), frame->f_executable.bits & ~UINT64_C(3),
			      address(frame->instr_ptr), frame->owner >= OWNED_BY_NATIVE_CALL };
#endif
}

static uint64_t first_call(const struct walk *walk, uint64_t state)
{
#if PY_MINOR_VERSION <= 12
	return read_word(walk, state + offsetof(PyThreadState, cframe), true);
#else
	(void)walk;
	(void)state;
	return 0;
#endif
}

/* Up to 3.11, the native calls of the interpreter are linked to each other. */
static uint64_t next_call(const struct walk *walk, uint64_t call, bool is_mapped)
{
#if PY_MINOR_VERSION <= 11
	return call ? read_word(walk, call + offsetof(raw_call, previous), is_mapped) : 0;
#else
	(void)walk;
	(void)is_mapped;
	return call;
#endif
}

static uint64_t first_frame(const struct walk *walk, uint64_t state, uint64_t call)
{
	(void)state;
	(void)call;
#if PY_MINOR_VERSION == 10
	return read_word(walk, state + offsetof(PyThreadState, frame), true);
#elif PY_MINOR_VERSION <= 12
	return call ? read_word(walk, call + offsetof(raw_call, current_frame), true) : 0;
#else
	return read_word(walk, state + offsetof(PyThreadState, current_frame), true);
#endif
}

/* For a handler. A chunk of frames leaves its list before it is unmapped. */
static bool is_in_own_memory(const struct walk *walk, uint64_t state, uint64_t frame)
{
#if PY_MINOR_VERSION >= 11
	const _PyStackChunk *chunk = ((const PyThreadState *)(uintptr_t)state)->datastack_chunk;

	if (chunk && frame - address(chunk) <= chunk->size - FRAME_BYTES)
		return true;
#else
	(void)state;
#endif
	return frame - walk->stack_pointer < NEAR_ON_STACK;
}

/* A generator that is just yielding leads nowhere, and would pass for the whole stack. */
static bool has_reached_root(uint64_t state, uint64_t call, bool has_unanchored)
{
#if PY_MINOR_VERSION <= 11
	return !has_unanchored && call == state + offsetof(PyThreadState, root_cframe);
#else
	(void)state;
	(void)call;
	return !has_unanchored;
#endif
}

/* In 3.10 a frame and its native call are linked in one after the other, so one may be ahead. */
static void pair_from_root(struct walk *walk, uint64_t state, uint64_t call)
{
#if PY_MINOR_VERSION == 10
	uint64_t root = state + offsetof(PyThreadState, root_cframe);
	struct frame *frames = walk->frames;

	if (walk->count && frames[walk->count - 1].anchor == root) {
		for (uint32_t i = walk->count - 1; i; i--)
			frames[i].anchor = frames[i - 1].anchor;
	} else if (call != root) {
		for (uint32_t i = 0; i < walk->count; i++)
			frames[i].anchor = i + 1 < walk->count ? frames[i + 1].anchor : call;
	}
#else
	(void)walk;
	(void)state;
	(void)call;
#endif
}

static void anchor_frames(struct walk *walk, uint32_t *first, uint64_t anchor)
{
	for (; *first < walk->count; ++*first)
		walk->frames[*first].anchor = anchor;
}

static bool walk_from(struct walk *walk, uint64_t state, uint64_t call, uint64_t at)
{
	uint64_t below_call = walk->stack_pointer;
	uint32_t unanchored = 0;
	struct step last = { 0 };
	bool is_torn;

	walk->count = 0;
	for (unsigned steps = 0; at && walk->count < MOST_FRAMES && steps < 3 * MOST_FRAMES;
	     steps++) {
		bool is_mapped = !walk->peeker && (walk->count >= RESTLESS_FRAMES ||
						   is_in_own_memory(walk, state, at));
		struct frame *frame = &walk->frames[walk->count];
		enum placing placing = PLACED;
		struct step step;
		raw_frame raw;

		if (!walk_read(walk, at, &raw, FRAME_BYTES, is_mapped))
			return false;
		step = step_of(&raw);
		if (step.is_marker)
			anchor_frames(walk, &unanchored, at);
		else if (walk->count && step.code == last.code && step.position == last.position)
			*frame = frame[-1];
		else
			placing = find_place(walk, step.code, step.position, walk->count, frame);
		if (placing == NO_CODE)
			return false;
		if (placing == PLACED && !step.is_marker) {
			walk->count++;
			last = step;
		}
		if (step.ends_call) {
			uint64_t next = next_call(walk, call, call - below_call < NEAR_ON_STACK);

			anchor_frames(walk, &unanchored, call);
			below_call = call;
			call = next;
		}
		at = step.previous;
	}
	is_torn = (walk->peeker || PY_MINOR_VERSION > 10) && !at &&
		  !has_reached_root(state, call, unanchored < walk->count);
	/* From outside there is another try, but a handler has only this moment. */
	if (is_torn && walk->peeker)
		return false;
	anchor_frames(walk, &unanchored, 0);
	if (!at)
		pair_from_root(walk, state, call);
	walk->is_cut = at || is_torn;
	return true;
}

bool walk_frames(struct walk *walk, uint64_t state)
{
	uint64_t call = first_call(walk, state);
	bool ok = walk_from(walk, state, call, first_frame(walk, state, call));

#if PY_MINOR_VERSION == 12
	/* A native call that has just begun still points to the generator that it ran last time. */
	if (ok && walk->is_cut && walk->count == 1) {
		call = read_word(walk, call + offsetof(raw_call, previous), true);
		ok = walk_from(walk, state, call,
			       read_word(walk, call + offsetof(raw_call, current_frame), false));
	}
#endif
	return ok;
}

#else

struct interpreter own_interpreter(void)
{
	return (struct interpreter){ 0 };
}

/* With no interpreter, nothing calls these. */

uint64_t own_thread_state(void)
{
	return 0;
}

int thread_of_state(struct hwp_peeker *Py_UNUSED(peeker), uint64_t Py_UNUSED(state),
		    size_t Py_UNUSED(id_offset))
{
	return 0;
}

uint64_t next_thread_state(struct hwp_peeker *Py_UNUSED(peeker), uint64_t Py_UNUSED(runtime),
			   uint64_t Py_UNUSED(state))
{
	return 0;
}

bool walk_frames(struct walk *Py_UNUSED(walk), uint64_t Py_UNUSED(state))
{
	return false;
}

#endif
