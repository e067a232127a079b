/* The runtime that a profile asks for Python's frames, in a capsule. */
#include "native.h"

#include "frames.h"

#define CAPSULE_NAME "hwpmu._native.runtime"

/* A thread's last sample that was read before its signal came. */
struct awaited {
	uint32_t tid;
	uint64_t time;
};

struct runtime {
	struct hwpmu_runtime public;
	struct outside *outside; /* NULL if the frames can't be read */
	uint32_t trapped_pid; /* or 0 */
	struct awaited awaited[64]; /* by the threads' ids */
	struct trap_cursor ticks;
	char note[160];
};

/* If the last signal that we were ahead of did come, we have only taken the thread's CPU again. */
static bool is_about_to_be_signalled(struct runtime *runtime, const struct hwpmu_sample *sample)
{
	struct awaited *awaited = &runtime->awaited[sample->tid % HWP_LENGTH(runtime->awaited)];
	bool came = awaited->tid == sample->tid && trap_came_since((int)sample->tid, awaited->time);

	*awaited = (struct awaited){ sample->tid, sample->time };
	return came && !trap_came_since((int)sample->tid, sample->time);
}

static void give_python_frames(const struct hwpmu_sample *sample, struct hwpmu_frames *out,
			       void *user)
{
	struct runtime *runtime = user;
	bool is_trapped = runtime->trapped_pid && sample->pid == runtime->trapped_pid;
	struct hwpmu_frames exact = *out;

	if (runtime->note[0])
		out->note = runtime->note;
	if (!runtime->outside || !sample->tid || (is_trapped && trap_find(sample, out)))
		return;
	outside_read(runtime->outside, sample, out);
	/* The handler may have run meanwhile. */
	if (is_trapped && trap_find(sample, &exact))
		*out = exact;
	else if (is_trapped && is_about_to_be_signalled(runtime, sample))
		out->flags &= ~(uint32_t)HWPMU_FRAMES_APPROXIMATE;
}

static int give_kernel_time(struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	struct runtime *runtime = user;

	ticks_want();
	return trap_next_kernel_time(&runtime->ticks, sample, out);
}

/* A build may differ from its headers, so what we read is held against what Python says. */
static bool reads_own_frames(struct outside *outside)
{
	struct hwpmu_sample sample = { .pid = (uint32_t)hwp_sys_getpid(),
				       .tid = (uint32_t)hwp_sys_gettid() };
	struct hwpmu_frame frame;
	struct hwpmu_frames read = { &frame, 1 };
	PyFrameObject *caller = PyEval_GetFrame();

	if (!own_interpreter().runtime || !caller)
		return false;
	outside_read(outside, &sample, &read);
	return read.count && (int)frame.line == PyFrame_GetLineNumber(caller);
}

static void free_runtime(PyObject *capsule)
{
	struct runtime *runtime = PyCapsule_GetPointer(capsule, CAPSULE_NAME);

	free(runtime->outside);
	free(runtime);
}

static void prepare(struct runtime *runtime, bool wants_signals)
{
	const char *why_not;

	if (!reads_own_frames(runtime->outside)) {
		free(runtime->outside);
		runtime->outside = NULL;
		runtime->public.flags = HWPMU_RUNTIME_UNLIKELY;
		PyOS_snprintf(
			runtime->note, sizeof(runtime->note),
			"there are only native frames: hwpmu reads those of CPython 3.10 to 3.14 "
			"with the GIL, in processes whose memory it may read");
	} else if (wants_signals && (why_not = trap_begin())) {
		PyOS_snprintf(runtime->note, sizeof(runtime->note),
			      "Python's frames are read from another thread, since %s", why_not);
	} else if (wants_signals) {
		spawning_announce();
		runtime->public.kernel_time = give_kernel_time;
		runtime->public.flags |= HWPMU_RUNTIME_SIGTRAP;
		runtime->trapped_pid = (uint32_t)hwp_sys_getpid();
	}
}

PyObject *frames_new_runtime(PyObject *module, PyObject *arguments)
{
	int wants_signals, is_likely;
	struct runtime *runtime;
	PyObject *capsule;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "pp", &wants_signals, &is_likely))
		return NULL;
	runtime = calloc(1, sizeof(*runtime));
	if (!runtime)
		return PyErr_NoMemory();
	capsule = PyCapsule_New(runtime, CAPSULE_NAME, free_runtime);
	if (!capsule) {
		free(runtime);
		return NULL;
	}
	runtime->public = (struct hwpmu_runtime){ sizeof(runtime->public),
						  is_likely ? 0 : HWPMU_RUNTIME_UNLIKELY, "Python",
						  give_python_frames, runtime };
	runtime->outside = outside_new();
	if (!runtime->outside) {
		Py_DECREF(capsule);
		return PyErr_NoMemory();
	}
	prepare(runtime, wants_signals);
	return capsule;
}

const struct hwpmu_runtime *frames_runtime_of(PyObject *capsule)
{
	return PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

PyObject *frames_end(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	trap_end();
	Py_RETURN_NONE;
}
