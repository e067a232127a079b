/* The hand-written part of hwpmu._native. All of it needs the GIL, unless it says otherwise. */
#ifndef HWPMU_PYTHON_NATIVE_H
#define HWPMU_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>

#include <hwpmu/hwpmu.h>

/* PyVarObject_HEAD_INIT, in a form that clang-format can read. */
#define NATIVE_TYPE_HEAD                   \
	{                                  \
		PyObject_HEAD_INIT(NULL) 0 \
	}

/* module.c */
int native_init(PyObject *module);
PyObject *native_address_of(PyObject *module, PyObject *exporter);

/* convert.c. Those that return an int give 0, or -1 with an exception set. */
int native_unsigned(PyObject *object, uint64_t limit, uint64_t *out);
int native_signed(PyObject *object, int64_t limit, int64_t *out);
int native_bytes(PyObject *object, const char **out);
int native_expect(PyObject *object, PyTypeObject *type);
PyObject *native_text(const char *text, size_t limit);
PyObject *native_error(int code, const struct hwpmu_error *err);
/* Raises hwpmu.Error, unless an exception is set already. */
void native_raise(int code, const struct hwpmu_error *err);
/* An hwpmu_log_fn for any thread; `user` is the callable. */
void native_log(uint32_t level, const char *text, void *user);

/* frames/runtime.c */
PyObject *frames_new_runtime(PyObject *module, PyObject *arguments);
PyObject *frames_end(PyObject *module, PyObject *unused);
const struct hwpmu_runtime *frames_runtime_of(PyObject *capsule);

/* guard.c */
extern PyTypeObject guard_type;

/* sample.c */
struct sample_object {
	PyObject ob_base;
	struct hwpmu_sample *sample;
};

extern PyTypeObject sample_type;
void sample_type_prepare(void);

/* queue.c and columns.c. The callbacks run without the GIL, and `user` is the object. */
extern PyTypeObject queue_type;
int queue_take_sample(const struct hwpmu_sample *sample, void *user);
int queue_take_record(const struct hwpmu_record *record, void *user);

extern PyTypeObject columns_type;
int columns_take_sample(const struct hwpmu_sample *sample, void *user);
PyObject *columns_names(PyObject *module, PyObject *unused);

/* buffer.c. Arrow's consumers release a block on any thread, so it has a count of its own. */
struct block {
	atomic_size_t holders;
	void *bytes;
	size_t mapped; /* the length of their mapping; 0 if they came from malloc */
};

struct buffer_object {
	PyObject ob_base;
	struct block *block;
	Py_ssize_t size;
};

extern PyTypeObject buffer_type;
extern PyTypeObject exporter_type;
/* Takes over `bytes`, which came from malloc or are NULL, even if it fails. */
PyObject *buffer_adopt(void *bytes, size_t size);
/* The same for bytes that have a mapping of their own, unless `mapped` is 0. */
PyObject *buffer_adopt_mapped(void *bytes, size_t size, size_t mapped);
void buffer_free_bytes(void *bytes, size_t mapped);
PyObject *buffer_pack_bits(PyObject *module, PyObject *flags);
struct block *block_hold(struct block *block);
void block_release(struct block *block);

/* arrow_capsule.c */
PyObject *arrow_schema_capsule(PyObject *module, PyObject *layout);
PyObject *arrow_array_capsule(PyObject *module, PyObject *layout);
PyObject *arrow_stream_capsule(PyObject *module, PyObject *arguments);

#endif
