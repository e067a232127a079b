/* From a data address to its name, through a cache of windows. */
#include "symbol/resolve/resolver.h"

/* The addresses of one large mapping must meet in few sets, so these go by the high bits. */
#define SET_SHIFT 26
#define SETS 64
#define WAYS 8

void hwp_symbols_follow_data(struct hwpmu_symbols *symbols)
{
	symbols->data.spaces.is_of_data = true;
}

bool hwp_data_record(struct hwp_data *data, const struct hwpmu_record *record)
{
	uint32_t kind_of_mapping = record->flags & (HWPMU_RECORD_IS_DATA | HWPMU_RECORD_IS_KERNEL);
	bool is_wanted =
		record->kind != HWPMU_RECORD_MAP || kind_of_mapping == HWPMU_RECORD_IS_DATA;

	return !data->spaces.is_of_data || !is_wanted || hwp_spaces_record(&data->spaces, record);
}

void hwp_data_forget(struct hwp_data *data, uint64_t time)
{
	hwp_spaces_forget(&data->spaces, time);
	hwp_pool_free(&data->labels);
}

void hwp_data_free(struct hwp_data *data)
{
	hwp_spaces_free(&data->spaces);
	hwp_pool_free(&data->labels);
	hwp_free(data->windows);
	hwp_sightings_free(data->sightings);
}

static int find_window(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       const struct hwp_data_window **out)
{
	struct hwp_data *data = &symbols->data;
	uint64_t generation = symbols->spaces.generation + data->spaces.generation;
	struct hwp_data_window *set, *fresh = NULL;
	int rc;

	if (!data->windows && !(data->windows = hwp_calloc(SETS, WAYS * sizeof(*set))))
		return -ENOMEM;
	set = &data->windows[((address >> SET_SHIFT) + pid) % SETS * WAYS];
	for (struct hwp_data_window *window = set; window < set + WAYS; window++) {
		const struct hwp_extent *extent = &window->extent;

		if (window->generation != generation) {
			fresh = fresh ? fresh : window;
		} else if (address >= extent->start && address <= extent->last &&
			   window->pid == pid && time >= extent->from && time <= extent->until) {
			*out = window;
			return 0;
		}
	}
	fresh = fresh ? fresh : &set[data->turn++ % WAYS];
	rc = hwp_data_window_at(symbols, pid, time, address, fresh);
	fresh->generation = rc < 0 ? 0 : generation;
	*out = fresh;
	return rc;
}

static int find(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample, uint64_t address,
		struct hwp_datum *out)
{
	const struct hwp_variable *variable = NULL;
	const struct hwp_data_window *window;
	int rc = find_window(symbols, hwp_sample_pid(sample), hwp_sample_time(sample), address,
			     &window);

	if (rc < 0)
		return rc;
	out->name = window->label;
	out->is_doubtful = window->is_doubtful &&
			   (sample->ip < window->code_start || sample->ip >= window->code_last);
	out->space = window->space;
	out->position = address + window->shift;
	if (window->module)
		rc = hwp_variable_at(symbols, window->module, address - window->bias,
				     sample->origin && sample->origin->type == HWP_TYPE_SOFTWARE,
				     &variable);
	if (variable) {
		out->name = variable->name;
		out->module = window->module->info.name;
		out->address = variable->address;
		out->type = variable->type;
		out->offset = address - window->bias - variable->address;
	}
	return rc;
}

int hwp_symbols_find_data(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			  uint64_t address, struct hwp_datum *out, struct hwpmu_error *err)
{
	int rc;

	*out = (struct hwp_datum){ .space = hwp_sample_pid(sample), .position = address };
	if (hwp_mode_is_foreign(sample->misc & HWPMU_MISC_MODE))
		return 0;
	if (address >> 63) {
		out->name = "[kernel]";
		out->space = HWP_KERNEL_PID;
		return 0;
	}
	rc = find(symbols, sample, address, out);
	/* A live profile goes on without a descriptor to spare. */
	if (HWP_LIKELY(rc == 0) || (symbols->provenance.live && hwp_lacks_descriptor(rc)))
		return 0;
	return hwp_symbols_explain(rc, err);
}
