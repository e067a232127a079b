#include "calls.h"

#include "support/builders/recording.h"
#include "support/fake_ring.h"
#include "support/machines.h"

#define ADDRESS 0x401000
#define IBS_OP_VALID (3ULL << 17)
#define IBS_FETCH_VALID (3ULL << 48)
#define IBS_OP_REGISTERS .caps = 0x1f, .count = 7, .values = { IBS_OP_VALID | 16, ADDRESS, 77 }
#define LBR_LAYOUT \
	.flags = HWPMU_LBR_HAS_FORMAT, .kind = HWPMU_LBR_KIND_LEGACY, .depth = 1, .format = 3
#define LBR_REGISTERS .count = 1, .from = &address, .to = &address

struct hwpmu_error err;

static const uint64_t address = ADDRESS;
static const char *recording_folder;
static char recording_path[256];
static struct hwpmu_context *ctx;
static struct hwpmu_jit *jit;
static struct hwpmu_objects *objects;
static struct hwpmu_cqm_monitor *monitor;
static struct hwpmu_profile *profile;

static void save_recording(void)
{
	struct recording recording = {
		.events = { { .name = "cpu-clock",
			      .type = PERF_TYPE_SOFTWARE,
			      .period = 1,
			      .sample_type =
				      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME } },
		.event_count = 1,
	};

	recording_folder = test_folder();
	snprintf(recording_path, sizeof(recording_path), "%s/perf.data", recording_folder);
	recording_mmap(&recording, 1, 1, ADDRESS, 4096, 0, "//anon");
	tree_write(recording_folder, "perf-1.map", "401000 9 generated\n");
	recording_sample(&recording, 1, 1, ADDRESS);
	recording_save(&recording, recording_path);
}

void sized_calls_prepare(void)
{
	const char *root = machine_amd(0x19, 0x11, "ibs amd_lbr_v2");
	HWPMU_OPTS(hwpmu_jit_code, code, .address = ADDRESS, .length = 9, .name = "code");
	HWPMU_OPTS(hwpmu_object, object, .address = ADDRESS, .length = 9, .name = "data");

	machine_add_ibs(root, MACHINE_IBS_SWFILT);
	machine_add_pmu(root, "cpu", PERF_TYPE_RAW, "caps/branches=16");
	machine_add_pmu(root, "hwpmu_cqm", 42,
			"refresh=0 num_rmids=8 domains=0 max_recycle_threshold=64 "
			"rmids_held=0 groups_waiting=0");
	machine_add_pmu(root, "amd_iommu_0", 43,
			"cpumask=0 format/csource=config:0-7 events/cmd_processed=csource=0x11");
	tree_write(root, "sys/bus/pci/devices/0000:41:00.0/vendor", "0x15b3\n");
	tree_link(root, "sys/bus/pci/devices/0000:41:00.0/iommu", "../../iommu/ivhd0");
	tree_write(root, "proc/1/status", "Name:\tinit\nTgid:\t1\n");
	tree_write(root, "proc/1/task/1/comm", "init\n");
	save_recording();
	fake_rings_install();
	ctx = tree_context(root);
	ASSERT_OK(hwpmu_jit_open(ctx, NULL, &jit, &err));
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	ASSERT_OK(hwpmu_objects_open(ctx, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &object, &err));
	ASSERT_OK(hwpmu_cqm_monitor_open(ctx, NULL, &monitor, &err));
}

static struct hwpmu_stream *replay(void)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = recording_path);
	static struct hwpmu_stream *stream;

	hwpmu_stream_close(stream);
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	return stream;
}

static int open_profile(void)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .stream = replay(), .search_path = recording_folder);

	hwpmu_profile_close(profile);
	return hwpmu_profile_open(NULL, &opts, &profile, &err);
}

static int open_table(const struct hwpmu_profile_table_opts *opts, struct hwpmu_profile_table **out)
{
	*out = NULL;
	return open_profile() < 0 ? err.code : hwpmu_profile_table_open(profile, opts, out, &err);
}

static int annotate(const struct hwpmu_annotate_opts *opts, struct hwpmu_profile_table **out)
{
	*out = NULL;
	return open_profile() < 0 ? err.code : hwpmu_profile_annotate(profile, opts, out, &err);
}

static int save_profile(const struct hwpmu_export_opts *opts)
{
	const char *path = test_format("%s.txt", recording_path);

	return open_profile() < 0 ? err.code : hwpmu_profile_save(profile, path, opts, &err);
}

static int summarize_profile(struct hwpmu_profile_summary *out)
{
	return open_profile() < 0 ? err.code : hwpmu_profile_get_summary(profile, out, &err);
}

static ssize_t read_idle_event(int fd, void *to, size_t size)
{
	(void)fd;
	memset(to, 0, size);
	return (ssize_t)size;
}

static int open_cache_group(const struct hwpmu_cqm_opts *opts, struct hwpmu_cqm **out)
{
	fake_sys.read_counts = read_idle_event;
	return hwpmu_cqm_group(monitor, opts, out, &err);
}

static int open_survey(const struct hwpmu_cqm_survey_opts *opts, struct hwpmu_cqm_survey **out)
{
	fake_sys.read_counts = read_idle_event;
	return hwpmu_cqm_survey_open(ctx, opts, out, &err);
}

static void give_no_frames(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	(void)sample;
	(void)out;
	(void)user;
}

#define OPENS(name, type, close, ...)      \
	static int use_##name(void *sized) \
	{                                  \
		struct type *out;          \
		int rc = __VA_ARGS__;      \
                                           \
		close(out);                \
		return rc;                 \
	}
#define OPENS_STREAM(name, open) \
	OPENS(name, hwpmu_stream, hwpmu_stream_close, open(ctx, sized, &out, &err))
#define OPENS_COUNTERS(name, open) \
	OPENS(name, hwpmu_counters, hwpmu_counters_close, open(ctx, sized, &out, &err))
#define CALLS(name, ...)                   \
	static int use_##name(void *sized) \
	{                                  \
		return __VA_ARGS__;        \
	}
#define SIZED(name, ...) \
	(&(struct hwpmu_##name){ .size = sizeof(struct hwpmu_##name), __VA_ARGS__ })

/* clang-format off */
OPENS_STREAM(sampler_opts, hwpmu_open_sampler)
OPENS_STREAM(replay_opts, hwpmu_open_replay)
OPENS_STREAM(ibs_opts, hwpmu_open_ibs)
OPENS_STREAM(lbr_opts, hwpmu_open_lbr)
OPENS_STREAM(memory_opts, hwpmu_open_memory)
OPENS_COUNTERS(counters_opts, hwpmu_counters_open)
OPENS_COUNTERS(iommu_opts, hwpmu_iommu_counters_open)
OPENS_COUNTERS(24x7_opts, hwpmu_24x7_counters_open)
OPENS(context_opts, hwpmu_context, hwpmu_context_close, hwpmu_context_open(sized, &out, &err))
OPENS(jit_opts, hwpmu_jit, hwpmu_jit_close, hwpmu_jit_open(ctx, sized, &out, &err))
OPENS(objects_opts, hwpmu_objects, hwpmu_objects_close, hwpmu_objects_open(ctx, sized, &out, &err))
OPENS(cqm_opts, hwpmu_cqm, hwpmu_cqm_close, open_cache_group(sized, &out))
OPENS(profile_opts, hwpmu_profile, hwpmu_profile_close, hwpmu_profile_open(ctx, sized, &out, &err))
OPENS(runtime, hwpmu_profile, hwpmu_profile_close,
      hwpmu_profile_open(ctx, SIZED(profile_opts, .flags = HWPMU_PROFILE_STOPPED, .runtime = sized),
			 &out, &err))
OPENS(cqm_monitor_opts, hwpmu_cqm_monitor, hwpmu_cqm_monitor_close,
      hwpmu_cqm_monitor_open(ctx, sized, &out, &err))
OPENS(cqm_survey_opts, hwpmu_cqm_survey, hwpmu_cqm_survey_close, open_survey(sized, &out))
OPENS(24x7_catalog_opts, hwpmu_24x7_catalog, hwpmu_24x7_catalog_close,
      hwpmu_24x7_catalog_open(ctx, sized, &out, &err))
OPENS(symbols_opts, hwpmu_symbols, hwpmu_symbols_close,
      hwpmu_symbols_open(replay(), sized, &out, &err))
OPENS(profile_table_opts, hwpmu_profile_table, hwpmu_profile_table_close, open_table(sized, &out))
OPENS(annotate_opts, hwpmu_profile_table, hwpmu_profile_table_close, annotate(sized, &out))

CALLS(export_opts, save_profile(sized))
CALLS(doctor_opts, hwpmu_doctor(ctx, sized, NULL, NULL, &err))
CALLS(jit_code, hwpmu_jit_add(jit, sized, &err))
CALLS(object, hwpmu_objects_add(objects, sized, &err))
CALLS(ibs_registers, hwpmu_ibs_op_decode_registers(sized, SIZED(ibs_op), &err))
CALLS(lbr_registers, hwpmu_lbr_decode_registers(SIZED(lbr_layout, LBR_LAYOUT), sized,
						&(struct hwpmu_branch){ 0 }, 1, &err))
CALLS(lbr_layout, hwpmu_lbr_decode_registers(sized, SIZED(lbr_registers, LBR_REGISTERS),
					     &(struct hwpmu_branch){ 0 }, 1, &err))

CALLS(stream_stats, hwpmu_stream_get_stats(replay(), sized, &err))
CALLS(profile_summary, summarize_profile(sized))
CALLS(cqm_info, hwpmu_cqm_monitor_get_info(monitor, sized, &err))
CALLS(iommu, hwpmu_iommu_find(ctx, "41:00.0", sized, &err))
CALLS(jit_match, hwpmu_jit_find(jit, ADDRESS, 0, sized, &err))
CALLS(object_match, hwpmu_objects_find(objects, ADDRESS, 0, sized, &err))
CALLS(branch_info, hwpmu_branch_decode(&(struct hwpmu_branch){ 1, 2, 0x4321 }, sized, &err))
CALLS(ibs_op, hwpmu_ibs_op_decode_registers(SIZED(ibs_registers, IBS_OP_REGISTERS), sized, &err))
CALLS(ibs_fetch, hwpmu_ibs_fetch_decode_registers(SIZED(ibs_registers, .caps = 0x1f, .count = 3,
							.values = { IBS_FETCH_VALID, ADDRESS }),
						  sized, &err))

/* clang-format on */

static int use_memory_access(void *sized)
{
	const struct hwpmu_origin origin = { .machine = &(struct hwpmu_machine){ 0 } };
	const struct hwpmu_sample load = {
		.fields = HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC,
		.addr = ADDRESS,
		.data_src = PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVL, HIT),
		.origin = &origin,
	};

	return hwpmu_memory_decode(&load, sized, &err);
}

#define SHAPE(name) #name, sizeof(struct hwpmu_##name), _Alignof(struct hwpmu_##name)
#define GIVEN(name, ...)                                          \
	{                                                         \
		SHAPE(name), SIZED(name, __VA_ARGS__), use_##name \
	}
#define FILLED(name, call)              \
	{                               \
		SHAPE(name), NULL, call \
	}

const struct sized_call sized_calls[] = {
	GIVEN(context_opts, .root = "/"),
	GIVEN(sampler_opts, .period = 7, .event = "page-faults"),
	GIVEN(replay_opts, .order = HWPMU_ORDER_ARRIVAL, .path = recording_path),
	GIVEN(ibs_opts, .period = 4096, .units = HWPMU_IBS_FETCH),
	GIVEN(lbr_opts, .period = 4096, .kinds = HWPMU_LBR_CALLS),
	GIVEN(memory_opts, .period = 4096),
	GIVEN(counters_opts, .events = "task-clock", .name = "label"),
	GIVEN(iommu_opts, .events = "cmd_processed", .name = "label"),
	GIVEN(24x7_opts, .events = "PM_PB_CYC", .name = "label"),
	GIVEN(24x7_catalog_opts, .path = recording_path),
	GIVEN(cqm_monitor_opts, .flags = HWPMU_CQM_ROTATE, .turn_ms = 100),
	GIVEN(cqm_opts, .target.scope = HWPMU_SCOPE_THREAD, .name = "label"),
	GIVEN(cqm_survey_opts, .max_ids = 1, .pids = "1"),
	GIVEN(jit_opts, .pid = 1),
	GIVEN(jit_code, .address = ADDRESS, .length = 9, .name = "code"),
	GIVEN(objects_opts, .pid = 1),
	GIVEN(object, .address = ADDRESS, .length = 9, .name = "data"),
	GIVEN(symbols_opts, .flags = HWPMU_SYMBOLS_LINES),
	GIVEN(profile_opts, .flags = HWPMU_PROFILE_STOPPED, .event = "page-faults"),
	GIVEN(runtime, .name = "toy", .frames = give_no_frames),
	GIVEN(profile_table_opts, .limit = 1),
	GIVEN(annotate_opts, .flags = HWPMU_ANNOTATE_WHOLE, .function = "generated"),
	GIVEN(export_opts, .format = HWPMU_FORMAT_FOLDED),
	GIVEN(doctor_opts, .features = HWPMU_FEATURE_TIMER),
	GIVEN(ibs_registers, IBS_OP_REGISTERS),
	GIVEN(lbr_layout, LBR_LAYOUT),
	GIVEN(lbr_registers, LBR_REGISTERS),
	FILLED(stream_stats, use_stream_stats),
	FILLED(profile_summary, use_profile_summary),
	FILLED(cqm_info, use_cqm_info),
	FILLED(iommu, use_iommu),
	FILLED(jit_match, use_jit_match),
	FILLED(object_match, use_object_match),
	FILLED(branch_info, use_branch_info),
	FILLED(ibs_op, use_ibs_op),
	FILLED(ibs_fetch, use_ibs_fetch),
	FILLED(memory_access, use_memory_access),
};
