/* Buffer: read-only bytes that Python, NumPy and Arrow share. Exporter: a base that lends one. */
#include "native.h"

#include <sys/mman.h>

void buffer_free_bytes(void *bytes, size_t mapped)
{
	if (mapped)
		munmap(bytes, mapped);
	else
		free(bytes);
}

struct block *block_hold(struct block *block)
{
	atomic_fetch_add(&block->holders, 1);
	return block;
}

void block_release(struct block *block)
{
	if (block && atomic_fetch_sub(&block->holders, 1) == 1) {
		buffer_free_bytes(block->bytes, block->mapped);
		free(block);
	}
}

PyObject *buffer_adopt(void *bytes, size_t size)
{
	return buffer_adopt_mapped(bytes, size, 0);
}

PyObject *buffer_adopt_mapped(void *bytes, size_t size, size_t mapped)
{
	struct block *block = malloc(sizeof(*block));
	struct buffer_object *buffer;

	/* Some consumers of Arrow refuse a null pointer, even to nothing. */
	if (!bytes && !size)
		bytes = malloc(1);
	if (!block || !bytes) {
		free(block);
		buffer_free_bytes(bytes, mapped);
		return PyErr_NoMemory();
	}
	atomic_init(&block->holders, 1);
	block->bytes = bytes;
	block->mapped = mapped;
	buffer = PyObject_New(struct buffer_object, &buffer_type);
	if (!buffer) {
		free(block);
		buffer_free_bytes(bytes, mapped);
		return NULL;
	}
	buffer->block = block;
	buffer->size = (Py_ssize_t)size;
	return (PyObject *)buffer;
}

/* From a byte for each flag to Arrow's bit for each. */
PyObject *buffer_pack_bits(PyObject *module, PyObject *flags)
{
	uint8_t *bits;
	Py_buffer view;
	size_t count;

	(void)module;
	if (PyObject_GetBuffer(flags, &view, PyBUF_SIMPLE) < 0)
		return NULL;
	count = (size_t)view.len;
	bits = calloc(count / 8 + 1, 1);
	for (size_t i = 0; bits && i < count; i++)
		if (((const uint8_t *)view.buf)[i])
			bits[i / 8] |= (uint8_t)(1U << i % 8);
	PyBuffer_Release(&view);
	return buffer_adopt(bits, count / 8 + 1);
}

static PyObject *new_copy(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	Py_buffer view;
	void *bytes;
	size_t size;

	(void)type;
	(void)keywords;
	if (!PyArg_ParseTuple(arguments, "y*", &view))
		return NULL;
	size = (size_t)view.len;
	bytes = size ? malloc(size) : NULL;
	if (bytes)
		memcpy(bytes, view.buf, size);
	PyBuffer_Release(&view);
	return buffer_adopt(bytes, size);
}

static int lend(PyObject *self, Py_buffer *view, int flags)
{
	struct buffer_object *buffer = (struct buffer_object *)self;

	return PyBuffer_FillInfo(view, self, buffer->block->bytes, buffer->size, 1, flags);
}

static void dealloc(PyObject *self)
{
	block_release(((struct buffer_object *)self)->block);
	Py_TYPE(self)->tp_free(self);
}

PyTypeObject buffer_type = {
	NATIVE_TYPE_HEAD,
	.tp_name = "hwpmu._native.Buffer",
	.tp_basicsize = sizeof(struct buffer_object),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_new = new_copy,
	.tp_dealloc = dealloc,
	.tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = lend },
};

/* Before Python 3.12, a class written in Python can't export a buffer by itself. */
static int lend_view(PyObject *self, Py_buffer *view, int flags)
{
	PyObject *source = PyObject_CallMethod(self, "_view", NULL);
	int rc = source ? PyObject_GetBuffer(source, view, flags) : -1;

	Py_XDECREF(source);
	return rc;
}

PyTypeObject exporter_type = {
	NATIVE_TYPE_HEAD,
	.tp_name = "hwpmu._native.Exporter",
	.tp_basicsize = sizeof(PyObject),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.tp_new = PyType_GenericNew,
	.tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = lend_view },
};
