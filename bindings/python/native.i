/* hwpmu._native: Python's typemaps over the shared interface. */
%module native

%begin %{
#include "native.h"
%}

%init %{
	if (native_init(m) < 0)
		return NULL;
%}

%include <stdint.i>

/* Numbers: anything with __index__, such as NumPy's integers. */

%define INTEGER(TYPE, CONVERT, WIDE, LIMIT)
%typemap(in) TYPE (WIDE number) {
	if (CONVERT($input, LIMIT, &number) < 0)
		SWIG_fail;
	$1 = ($1_ltype)number;
}
%enddef

INTEGER(uint64_t, native_unsigned, uint64_t, UINT64_MAX)
INTEGER(uint32_t, native_unsigned, uint64_t, UINT32_MAX)
INTEGER(size_t, native_unsigned, uint64_t, SIZE_MAX)
INTEGER(int32_t, native_signed, int64_t, INT32_MAX)

/* Texts go in as bytes or None, and come out as str or None. */

%typemap(in) const char *, const void *data {
	if (native_bytes($input, (const char **)&$1) < 0)
		SWIG_fail;
}
%typemap(freearg) const char * "";
%typemap(out) const char * "$result = native_text($1, SIZE_MAX);"
%typemap(out) char[ANY] "$result = native_text($1, $1_dim0);"
%typemap(out) uint8_t[ANY] "$result = PyBytes_FromStringAndSize((const char *)$1, $1_dim0);"

%typemap(out) SWIGTYPE * {
	if (($owner) != 0 && !$1)
		$result = PyErr_NoMemory();
	else
		$result = SWIG_NewPointerObj((void *)$1, $descriptor, $owner | %newpointer_flags);
}

/* A call gives its `out` if it has one, and else its count. A failure raises hwpmu.Error. */

%typemap(in, numinputs=0) struct hwpmu_error *err (struct hwpmu_error failure) {
	failure.code = 0;
	$1 = &failure;
}
%typemap(argout) struct hwpmu_error *err {
	if (PyErr_Occurred() || result < 0) {
		Py_CLEAR($result);
		native_raise((int)result, $1);
		SWIG_fail;
	}
}

%typemap(out) const struct hwpmu_error * {
	$result = $1 ? native_error($1->code, $1) : SWIG_Py_Void();
}

%typemap(in, numinputs=0) char **out (char *text = NULL) "$1 = &text;"
%typemap(argout) char **out {
	Py_XSETREF($result, native_text(*$1, SIZE_MAX));
	hwpmu_free(*$1);
}

%typemap(in, numinputs=0) (char **out, size_t *size) (char *bytes = NULL, size_t length = 0) {
	$1 = &bytes;
	$2 = &length;
}
%typemap(argout) (char **out, size_t *size) {
	Py_XSETREF($result, PyBytes_FromStringAndSize(*$1, *$1 ? (Py_ssize_t)*$2 : 0));
	hwpmu_free(*$1);
}

%typemap(in, numinputs=0) double *out (double number = 0) "$1 = &number;"
%typemap(argout) double *out "Py_XSETREF($result, PyFloat_FromDouble(*$1));"

%define POINTER_RESULT(TYPE)
%typemap(in, numinputs=0) TYPE **out (TYPE *pointer = NULL) "$1 = ($1_ltype)&pointer;"
%typemap(argout) TYPE **out {
	Py_XSETREF($result, SWIG_NewPointerObj((void *)*$1, $descriptor(TYPE *), 0));
}
%enddef

#define HWPMU_HANDLE(NAME) POINTER_RESULT(struct NAME)
#define HWPMU_BORROWED(NAME) POINTER_RESULT(const struct NAME)

/* Callbacks. An exception stops a walk, and stays set until the call returns. */

%define HWPMU_CALLBACK(FN, NAME)
%wrapper %{
static int call_##FN(const struct NAME *record, void *user)
{
	PyGILState_STATE state = PyGILState_Ensure();
	PyObject *borrowed = SWIG_InternalNewPointerObj((void *)record, SWIGTYPE_p_##NAME, 0);
	PyObject *returned = borrowed ? PyObject_CallOneArg(user, borrowed) : NULL;
	int failed = !returned;

	Py_XDECREF(returned);
	Py_XDECREF(borrowed);
	PyGILState_Release(state);
	return failed;
}
%}
%typemap(in) (FN fn, void *user) {
	$1 = call_##FN;
	$2 = $input;
}
%enddef

%typemap(in) hwpmu_log_fn log "$1 = native_log;"
%typemap(in) void *log_user "$1 = $input;"

%typemap(in) const struct hwpmu_runtime * {
	$1 = ($1_ltype)frames_runtime_of($input);
	if (!$1)
		SWIG_fail;
}

/* A stream delivers to a Queue or to Columns, and so never needs the GIL. */
%typemap(in) (hwpmu_sample_fn fn, void *user) {
	$1 = Py_IS_TYPE($input, &columns_type) ? columns_take_sample : queue_take_sample;
	$2 = $input;
	if ($1 == queue_take_sample && native_expect($input, &queue_type) < 0)
		SWIG_fail;
}
%typemap(in) (hwpmu_record_fn fn, void *user) {
	$1 = $input == Py_None ? NULL : queue_take_record;
	$2 = $input;
	if ($1 && native_expect($input, &queue_type) < 0)
		SWIG_fail;
}

/* Samples are too many for SWIG's objects: native/sample.c has their type. */
%ignore hwpmu_sample;
%ignore hwpmu_record;
%ignore hwpmu_sample_copy;
%ignore hwpmu_sample_free;
%typemap(in) const struct hwpmu_sample * {
	if (native_expect($input, &sample_type) < 0)
		SWIG_fail;
	$1 = ((struct sample_object *)$input)->sample;
}

%include "waits.i"
%include "hwpmu.i"
%include "presenting.i"

%inline %{
static const struct hwpmu_origin *hwpmu_origin_of(const struct hwpmu_sample *sample)
{
	return sample->origin;
}
%}
