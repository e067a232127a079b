/* Numbers, texts, errors and log lines, between C and Python. */
#include "native.h"

int native_unsigned(PyObject *object, uint64_t limit, uint64_t *out)
{
	PyObject *number = PyNumber_Index(object);

	if (!number)
		return -1;
	*out = PyLong_AsUnsignedLongLong(number);
	Py_DECREF(number);
	if (!PyErr_Occurred() && *out <= limit)
		return 0;
	PyErr_Clear();
	PyErr_Format(PyExc_OverflowError, "%R is not from 0 to %llu", object,
		     (unsigned long long)limit);
	return -1;
}

int native_signed(PyObject *object, int64_t limit, int64_t *out)
{
	int overflow;

	*out = PyLong_AsLongLongAndOverflow(object, &overflow);
	if (PyErr_Occurred())
		return -1;
	if (!overflow && *out <= limit && *out >= -limit - 1)
		return 0;
	PyErr_Format(PyExc_OverflowError, "%R is beyond %lld", object, (long long)limit);
	return -1;
}

int native_bytes(PyObject *object, const char **out)
{
	*out = object == Py_None ? NULL : PyBytes_AsString(object);
	return *out || object == Py_None ? 0 : -1;
}

int native_expect(PyObject *object, PyTypeObject *type)
{
	if (PyObject_TypeCheck(object, type))
		return 0;
	PyErr_Format(PyExc_TypeError, "expected a %s, not %s", strrchr(type->tp_name, '.') + 1,
		     Py_TYPE(object)->tp_name);
	return -1;
}

/* Escapes, unlike surrogates, can be printed, and are valid in JSON, HTML and Arrow. */
PyObject *native_text(const char *text, size_t limit)
{
	size_t length;

	if (!text)
		Py_RETURN_NONE;
	length = limit == SIZE_MAX ? strlen(text) : strnlen(text, limit);
	return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "backslashreplace");
}

static PyObject *mentions_of(const struct hwpmu_error *err)
{
	const Py_ssize_t count = sizeof(err->mentions) / sizeof(*err->mentions);
	PyObject *mentions = PyTuple_New(count);

	for (Py_ssize_t i = 0; mentions && i < count; i++) {
		const struct hwpmu_mention *at = &err->mentions[i];
		PyObject *fields = Py_BuildValue("HHHH", at->term, at->text, at->start, at->length);

		if (fields)
			PyTuple_SET_ITEM(mentions, i, fields);
		else
			Py_CLEAR(mentions);
	}
	return mentions;
}

PyObject *native_error(int code, const struct hwpmu_error *err)
{
	PyObject *module = PyImport_ImportModule("hwpmu._error"), *error;

	if (!module)
		return NULL;
	if (err->code)
		error = PyObject_CallMethod(module, "from_library", "is(yy)NI", -code,
					    hwpmu_reason_name(err->reason), err->message,
					    err->remedy, mentions_of(err), err->cause_start);
	else
		error = PyObject_CallMethod(module, "Error", "is", -code, strerror(-code));
	Py_DECREF(module);
	return error;
}

void native_raise(int code, const struct hwpmu_error *err)
{
	PyObject *error = PyErr_Occurred() ? NULL : native_error(code, err);

	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
}

void native_log(uint32_t level, const char *text, void *user)
{
	PyObject *type, *value, *traceback, *returned;
	PyGILState_STATE state;

	if (!Py_IsInitialized())
		return;
	state = PyGILState_Ensure();
	PyErr_Fetch(&type, &value, &traceback);
	returned = PyObject_CallFunction(user, "IN", level, native_text(text, SIZE_MAX));
	if (!returned)
		PyErr_WriteUnraisable(user);
	Py_XDECREF(returned);
	PyErr_Restore(type, value, traceback);
	PyGILState_Release(state);
}
