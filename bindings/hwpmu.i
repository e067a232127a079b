/*
 * The part of the SWIG interface that Python and Lua share: what is wrapped, who owns it, and which
 * parameters are results or callbacks. Everything keeps its C name, in a module that is private.
 *
 * A language names its module, gives typemaps for integers, texts, `char **out` and
 * `struct hwpmu_error *err`, defines these macros, and then includes this file:
 *
 *   HWPMU_HANDLE(NAME)        `struct NAME **out` is a result, which NAME_close() releases.
 *   HWPMU_BORROWED(NAME)      `const struct NAME **out` is a result that the library owns.
 *   HWPMU_CALLBACK(FN, NAME)  `FN fn, void *user` receives each `const struct NAME *` of a walk.
 *
 * Callbacks that outlive their call (samples, records, the log) are each language's own.
 */

%{
#include <stdlib.h>

#include <hwpmu/hwpmu.h>
%}

#define HWPMU_API

/* SWIG renames fields that are keywords: `_from` in Python, `c_function` in Lua. */
#pragma SWIG nowarn=314

%ignore reserved;
%ignore hwpmu_error;
%ignore hwpmu_mention;
%ignore hwpmu_free; /* The typemap of `char **out` calls it. */

/*
 * The library's records can only be read; those that a script makes are listed below. They keep
 * their default destructors, which never run: without one, SWIG's Python objects leak themselves.
 */
%nodefaultctor;
%immutable;

/* A text in a struct is borrowed: the script keeps it alive for as long as it uses the struct. */
#pragma SWIG nowarn=451
%typemap(memberin) const char * "$1 = $input;"

/* A struct that a script fills in, as a member or an element of something else. */
%define HWPMU_WRITABLE(NAME)
%extend NAME {
	%feature("immutable", "0");
}
%enddef

/* A struct that a script makes for a call to fill in. It starts out zero, with its size set. */
%define HWPMU_OUTPUT(NAME)
%extend NAME {
	NAME()
	{
		struct NAME *made = calloc(1, sizeof(*made));

		if (made)
			made->size = sizeof(*made);
		return made;
	}

	~NAME()
	{
		free($self);
	}
}
%enddef

/* A struct that a script makes and fills in. */
%define HWPMU_INPUT(NAME)
HWPMU_WRITABLE(NAME)
HWPMU_OUTPUT(NAME)
%enddef

HWPMU_INPUT(hwpmu_24x7_catalog_opts)
HWPMU_INPUT(hwpmu_24x7_opts)
HWPMU_INPUT(hwpmu_annotate_opts)
HWPMU_INPUT(hwpmu_context_opts)
HWPMU_INPUT(hwpmu_counters_opts)
HWPMU_INPUT(hwpmu_cqm_monitor_opts)
HWPMU_INPUT(hwpmu_cqm_opts)
HWPMU_INPUT(hwpmu_cqm_survey_opts)
HWPMU_INPUT(hwpmu_doctor_opts)
HWPMU_INPUT(hwpmu_export_opts)
HWPMU_INPUT(hwpmu_ibs_opts)
HWPMU_INPUT(hwpmu_ibs_registers)
HWPMU_INPUT(hwpmu_iommu_opts)
HWPMU_INPUT(hwpmu_jit_code)
HWPMU_INPUT(hwpmu_jit_opts)
HWPMU_INPUT(hwpmu_lbr_layout)
HWPMU_INPUT(hwpmu_lbr_opts)
HWPMU_INPUT(hwpmu_lbr_registers)
HWPMU_INPUT(hwpmu_memory_opts)
HWPMU_INPUT(hwpmu_object)
HWPMU_INPUT(hwpmu_objects_opts)
HWPMU_INPUT(hwpmu_profile_opts)
HWPMU_INPUT(hwpmu_profile_table_opts)
HWPMU_INPUT(hwpmu_replay_opts)
HWPMU_INPUT(hwpmu_sampler_opts)
HWPMU_INPUT(hwpmu_symbols_opts)

HWPMU_OUTPUT(hwpmu_branch_info)
HWPMU_OUTPUT(hwpmu_cqm_info)
HWPMU_OUTPUT(hwpmu_ibs_fetch)
HWPMU_OUTPUT(hwpmu_ibs_op)
HWPMU_OUTPUT(hwpmu_iommu)
HWPMU_OUTPUT(hwpmu_jit_match)
HWPMU_OUTPUT(hwpmu_memory_access)
HWPMU_OUTPUT(hwpmu_object_match)
HWPMU_OUTPUT(hwpmu_profile_summary)
HWPMU_OUTPUT(hwpmu_stream_stats)

HWPMU_WRITABLE(hwpmu_branch)
HWPMU_WRITABLE(hwpmu_jit_line)
HWPMU_WRITABLE(hwpmu_object_field)
HWPMU_WRITABLE(hwpmu_target)
HWPMU_WRITABLE(hwpmu_value)

HWPMU_HANDLE(hwpmu_24x7_catalog)
HWPMU_HANDLE(hwpmu_context)
HWPMU_HANDLE(hwpmu_counters)
HWPMU_HANDLE(hwpmu_cqm)
HWPMU_HANDLE(hwpmu_cqm_monitor)
HWPMU_HANDLE(hwpmu_cqm_survey)
HWPMU_HANDLE(hwpmu_diff)
HWPMU_HANDLE(hwpmu_jit)
HWPMU_HANDLE(hwpmu_objects)
HWPMU_HANDLE(hwpmu_profile)
HWPMU_HANDLE(hwpmu_profile_table)
HWPMU_HANDLE(hwpmu_reading)
HWPMU_HANDLE(hwpmu_stream)
HWPMU_HANDLE(hwpmu_symbols)

HWPMU_BORROWED(hwpmu_24x7_event)
HWPMU_BORROWED(hwpmu_cqm_usage)
HWPMU_BORROWED(hwpmu_stack)
HWPMU_BORROWED(hwpmu_symbol)

HWPMU_CALLBACK(hwpmu_24x7_event_fn, hwpmu_24x7_event)
HWPMU_CALLBACK(hwpmu_24x7_match_fn, hwpmu_24x7_match)
HWPMU_CALLBACK(hwpmu_cqm_entry_fn, hwpmu_cqm_entry)
HWPMU_CALLBACK(hwpmu_encoding_fn, hwpmu_encoding)
HWPMU_CALLBACK(hwpmu_finding_fn, hwpmu_finding)
HWPMU_CALLBACK(hwpmu_iommu_fn, hwpmu_iommu)
HWPMU_CALLBACK(hwpmu_metric_fn, hwpmu_metric)
HWPMU_CALLBACK(hwpmu_named_event_fn, hwpmu_named_event)
HWPMU_CALLBACK(hwpmu_pmu_info_fn, hwpmu_pmu_info)

%include <hwpmu/base.h>
%include <hwpmu/reading.h>
%include <hwpmu/sample.h>
%include <hwpmu/stream.h>
%include <hwpmu/event.h>
%include <hwpmu/counter.h>
%include <hwpmu/metric.h>
%include <hwpmu/iommu.h>
%include <hwpmu/hv24x7.h>
%include <hwpmu/cqm.h>
%include <hwpmu/ibs.h>
%include <hwpmu/lbr.h>
%include <hwpmu/memory.h>
%include <hwpmu/symbol.h>
%include <hwpmu/jit.h>
%include <hwpmu/object.h>
%include <hwpmu/profile.h>
%include <hwpmu/diff.h>
%include <hwpmu/doctor.h>

%include "arrays.i"
