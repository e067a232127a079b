/* Adds the hand-written types and functions to SWIG's module. */
#include "native.h"

PyObject *native_address_of(PyObject *module, PyObject *exporter)
{
	PyObject *extent;
	Py_buffer view;

	(void)module;
	if (PyObject_GetBuffer(exporter, &view, PyBUF_STRIDES) < 0)
		return NULL;
	if (PyBuffer_IsContiguous(&view, 'A'))
		extent =
			Py_BuildValue("Nnn", PyLong_FromVoidPtr(view.buf), view.len, view.itemsize);
	else
		extent = Py_NewRef(Py_None);
	PyBuffer_Release(&view);
	return extent;
}

static PyMethodDef functions[] = {
	{ "address_of", native_address_of, METH_O, NULL },
	{ "arrow_array", arrow_array_capsule, METH_O, NULL },
	{ "arrow_schema", arrow_schema_capsule, METH_O, NULL },
	{ "arrow_stream", arrow_stream_capsule, METH_VARARGS, NULL },
	{ "column_names", columns_names, METH_NOARGS, NULL },
	{ "end_frames", frames_end, METH_NOARGS, NULL },
	{ "new_runtime", frames_new_runtime, METH_VARARGS, NULL },
	{ "pack_bits", buffer_pack_bits, METH_O, NULL },
	{ NULL },
};

int native_init(PyObject *module)
{
	PyTypeObject *types[] = { &buffer_type, &columns_type, &exporter_type,
				  &guard_type,	&queue_type,   &sample_type };

	sample_type_prepare();
	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
		if (PyModule_AddType(module, types[i]) < 0)
			return -1;
	return PyModule_AddFunctions(module, functions);
}
