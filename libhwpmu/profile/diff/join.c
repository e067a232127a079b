/* Puts the rows of two tables together that have the same names. */
#include "profile/diff/diff.h"

/* The modules in which a function was seen. */
struct homes {
	const char *modules[HWP_SIDES];
	bool has_several;
};

struct joiner {
	struct hwpmu_diff *diff;
	struct hwp_intern homes; /* by a function's name */
	struct hwp_intern keys; /* their ids are those of the changes */
	struct hwp_text key;
};

static bool is_of_code(const struct hwpmu_diff *diff)
{
	return diff->tables->kind->info.row_type == HWPMU_ROWS_CODE;
}

static bool find_homes(struct joiner *joiner, int side)
{
	const struct hwp_table *table = &joiner->diff->tables[side];

	for (size_t i = 0; is_of_code(joiner->diff) && i < table->rows.count; i++) {
		const struct hwpmu_code_place *place = &table->rows.items[i].code.code;
		struct homes *homes =
			hwp_intern_at(&joiner->homes, place->symbol, strlen(place->symbol) + 1);

		if (!homes)
			return false;
		homes->has_several |= homes->modules[side] && homes->modules[side] != place->module;
		homes->modules[side] = place->module;
	}
	return true;
}

/* Then it is the same function even in another module, as after static linking. */
static bool is_unique(const struct joiner *joiner, const char *symbol)
{
	uint32_t id = hwp_intern_find(&joiner->homes, symbol, strlen(symbol) + 1);

	return id != HWP_NO_ID && *symbol != '[' && *symbol != '<' &&
	       !((const struct homes *)hwp_intern_value(&joiner->homes, id))->has_several;
}

static void add_word(struct joiner *joiner, const char *word)
{
	hwp_text_add(&joiner->key, word, strlen(word) + 1);
}

static void add_place(struct joiner *joiner, struct hwpmu_code_place *place)
{
	unsigned identity = joiner->diff->identity;

	if (place->line || !(identity & HWP_BY_ADDRESS))
		place->address = 0;
	add_word(joiner, place->symbol);
	add_word(joiner, is_unique(joiner, place->symbol) ? "" : place->module);
	add_word(joiner, identity & HWP_BY_LINE ? hwp_file_name(place->file) : "");
	hwp_text_add(&joiner->key, &place->line, sizeof(place->line));
	hwp_text_add(&joiner->key, &place->address, sizeof(place->address));
	place->line &= ~HWP_LINE_GONE;
}

/* Takes over the name. NULL when out of memory. */
static const char *keep(struct hwpmu_diff *diff, char *name)
{
	if (name && HWP_PUSH(&diff->names, name))
		return name;
	hwp_free(name);
	return NULL;
}

static const char *task_name(struct hwpmu_diff *diff, int side, const char *name)
{
	const char *later = side == HWP_BEFORE ? hwp_pair_later_task(&diff->pair, name) : NULL;

	return later ? keep(diff, hwp_strndup(later, HWP_TASK_NAME_SIZE - 1)) : name;
}

static const char *data_name(struct hwpmu_diff *diff, int side, const struct hwpmu_data_row *row)
{
	const char *later =
		side == HWP_BEFORE ? hwp_pair_later_mapping(&diff->pair, row->object) : NULL;
	const char *name = later ? later : row->object;
	size_t length = *row->object_module ? hwp_stable_variable_length(name) : strlen(name);

	return keep(diff,
		    hwp_format("%.*s%s%s", (int)length, name, *row->field ? "." : "", row->field));
}

/* A text is NULL when out of memory. */
static struct hwpmu_diff_row names_of(struct hwpmu_diff *diff, int side,
				      const struct hwp_table_row *from)
{
	struct hwpmu_diff_row row = { .code = HWP_NO_PLACE, .to = HWP_NO_PLACE, .process = "" };
	const struct hwpmu_data_row *data = &from->data;

	if (diff->tables->kind->info.row_type == HWPMU_ROWS_DATA) {
		row.symbol = data_name(diff, side, data);
		if (diff->identity & HWP_BY_LINE)
			row.code = data->code;
		return row;
	}
	if (is_of_code(diff)) {
		row.code = from->code.code;
	} else if (diff->tables->kind->info.row_type == HWPMU_ROWS_INSTRUCTION) {
		row.code = from->instruction.code;
	} else {
		row.code = from->branch.from;
		row.to = from->branch.to;
	}
	if (diff->identity & HWP_BY_TASK) {
		row.code.symbol = task_name(diff, side, row.code.symbol);
		row.process = task_name(diff, side, from->code.process);
	}
	row.symbol = row.code.symbol;
	return row;
}

static bool add_row(struct joiner *joiner, int side, const struct hwp_table_row *from)
{
	struct hwpmu_diff *diff = joiner->diff;
	struct hwp_amount amount = hwp_diff_amount(diff, side, from);
	struct hwp_change change = { .arrival = diff->changes.count };
	uint32_t id;

	if (amount.value <= 0)
		return true;
	change.row = names_of(diff, side, from);
	if (!change.row.symbol || !change.row.process)
		return false;
	joiner->key.length = 0;
	add_word(joiner, change.row.symbol);
	add_word(joiner, change.row.process);
	add_place(joiner, &change.row.code);
	add_place(joiner, &change.row.to);
	id = joiner->key.failed
		     ? HWP_NO_ID
		     : hwp_intern_add(&joiner->keys, joiner->key.data, joiner->key.length);
	if (id == HWP_NO_ID || (id == diff->changes.count && !HWP_PUSH(&diff->changes, change)))
		return false;
	if (diff->measure == HWP_MEASURE_RANKED && from->ranks[0] > from->code.events)
		diff->changes.items[id].row.flags |= HWPMU_CHANGE_WITH_LIBRARIES;
	hwp_amount_add(&diff->changes.items[id].amounts[side], &amount);
	hwp_amount_add(&diff->total.amounts[side], &amount);
	return true;
}

/* Rows of code overlap where they take in their callees, so their sum is not the whole. */
static void total_code(struct hwpmu_diff *diff, int index)
{
	const struct hwp_side *side = &diff->pair.sides[index];
	double events = (double)hwp_view_events(&side->view);

	diff->total.amounts[index] =
		(struct hwp_amount){ events, events * side->grain, side->view.sums.samples };
}

bool hwp_diff_join(struct hwpmu_diff *diff)
{
	struct joiner joiner = { .diff = diff, .homes = HWP_INTERN_OF(struct homes) };
	bool ok = find_homes(&joiner, HWP_BEFORE) && find_homes(&joiner, HWP_AFTER);

	diff->total.row = (struct hwpmu_diff_row){
		.symbol = "[all]", .code = HWP_NO_PLACE, .to = HWP_NO_PLACE, .process = ""
	};
	/* The first to come gives a row its names. */
	for (int side = HWP_AFTER; side >= HWP_BEFORE; side--) {
		const struct hwp_table *table = &diff->tables[side];

		for (size_t i = 0; ok && i < table->rows.count; i++)
			ok = add_row(&joiner, side, &table->rows.items[i]);
		if (is_of_code(diff))
			total_code(diff, side);
	}
	hwp_intern_clear(&joiner.homes);
	hwp_intern_clear(&joiner.keys);
	hwp_text_free(&joiner.key);
	return ok;
}
