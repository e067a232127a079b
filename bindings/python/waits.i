/* The calls that release the GIL: they may wait, take long, or need a lock of a thread that logs. */

%define WAITS(NAME)
%exception NAME {
	Py_BEGIN_ALLOW_THREADS
	$action
	Py_END_ALLOW_THREADS
}
%enddef

WAITS(hwpmu_24x7_catalog_check)
WAITS(hwpmu_24x7_catalog_open)
WAITS(hwpmu_24x7_counters_open)
WAITS(hwpmu_counters_close)
WAITS(hwpmu_counters_open)
WAITS(hwpmu_cqm_add)
WAITS(hwpmu_cqm_close)
WAITS(hwpmu_cqm_domain)
WAITS(hwpmu_cqm_group)
WAITS(hwpmu_cqm_name)
WAITS(hwpmu_cqm_read)
WAITS(hwpmu_cqm_remove)
WAITS(hwpmu_cqm_monitor_close)
WAITS(hwpmu_cqm_monitor_get_info)
WAITS(hwpmu_cqm_monitor_iter)
WAITS(hwpmu_cqm_monitor_open)
WAITS(hwpmu_cqm_monitor_reading)
WAITS(hwpmu_cqm_monitor_set_threshold)
WAITS(hwpmu_cqm_monitor_tick)
WAITS(hwpmu_cqm_survey_close)
WAITS(hwpmu_cqm_survey_domain)
WAITS(hwpmu_cqm_survey_open)
WAITS(hwpmu_cqm_survey_reading)
WAITS(hwpmu_cqm_survey_tenant)
WAITS(hwpmu_cqm_survey_text)
WAITS(hwpmu_diff_export)
WAITS(hwpmu_diff_open)
WAITS(hwpmu_diff_save)
WAITS(hwpmu_doctor)
WAITS(hwpmu_event_iter)
WAITS(hwpmu_event_search)
WAITS(hwpmu_iommu_counters_open)
WAITS(hwpmu_jit_load)
WAITS(hwpmu_metric_iter)
WAITS(hwpmu_open_ibs)
WAITS(hwpmu_open_lbr)
WAITS(hwpmu_open_memory)
WAITS(hwpmu_open_replay)
WAITS(hwpmu_open_sampler)
WAITS(hwpmu_profile_annotate)
WAITS(hwpmu_profile_close)
WAITS(hwpmu_profile_export)
WAITS(hwpmu_profile_get_summary)
WAITS(hwpmu_profile_notes)
WAITS(hwpmu_profile_open)
WAITS(hwpmu_profile_region_begin)
WAITS(hwpmu_profile_region_end)
WAITS(hwpmu_profile_save)
WAITS(hwpmu_profile_snapshot)
WAITS(hwpmu_profile_start)
WAITS(hwpmu_profile_stop)
WAITS(hwpmu_profile_table_open)
WAITS(hwpmu_stream_background_begin)
WAITS(hwpmu_stream_background_end)
WAITS(hwpmu_stream_build_id)
WAITS(hwpmu_stream_close)
WAITS(hwpmu_stream_drain)
WAITS(hwpmu_stream_get_stats)
WAITS(hwpmu_stream_note)
WAITS(hwpmu_stream_on_record)
WAITS(hwpmu_stream_origin)
WAITS(hwpmu_stream_pmu_at)
WAITS(hwpmu_stream_save_begin)
WAITS(hwpmu_stream_save_end)
WAITS(hwpmu_stream_start)
WAITS(hwpmu_stream_stop)
WAITS(hwpmu_symbols_close)
WAITS(hwpmu_symbols_open)
WAITS(hwpmu_symbols_resolve)
WAITS(hwpmu_symbols_stack)

/* The command saves its own texts in the library's way. */
%{
#include "../../../libhwpmu/os/save.h"
%}
%typemap(in) (const void *bytes, size_t size) (char *start, Py_ssize_t length) {
	if (PyBytes_AsStringAndSize($input, &start, &length) < 0)
		SWIG_fail;
	$1 = start;
	$2 = (size_t)length;
}
WAITS(hwp_check_savable)
WAITS(hwp_save)
int hwp_check_savable(const char *path, struct hwpmu_error *err);
int hwp_save(const char *path, const void *bytes, size_t size, struct hwpmu_error *err);
