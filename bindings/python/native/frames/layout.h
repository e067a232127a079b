/* The insides of the CPython that we are built for. Include this first. */
#ifndef HWPMU_PYTHON_FRAMES_LAYOUT_H
#define HWPMU_PYTHON_FRAMES_LAYOUT_H

#define Py_BUILD_CORE_MODULE 1
#include <Python.h>

#if PY_MINOR_VERSION <= 14 && SIZEOF_VOID_P == 8 && !defined(Py_GIL_DISABLED) && \
	__has_include(<internal/pycore_runtime.h>)
#define KNOWS_LAYOUT 1
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#else
#define KNOWS_LAYOUT 0
#endif

#endif
