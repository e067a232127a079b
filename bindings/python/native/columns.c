/* Columns(names): what a stream delivers, as arrays in Arrow's layout, filled without the GIL. */
#include "fields.h"
#include "vector.h"

#define MAX_VECTORS 5

/* A column of lists. Its first vector has where each list ends, and the others its items. */
struct list_kind {
	const char *name;
	uint64_t field;
	const char *formats;
	bool (*add_items)(struct vector *items, const struct hwpmu_sample *sample);
};

struct column {
	const struct field *field;
	const struct list_kind *list;
	struct vector vectors[MAX_VECTORS];
};

/* A whole field of the sample, on its way to a column. */
struct copy {
	size_t offset;
	void *items;
};

/*
 * How to take samples that have these `fields`, up to the row `room`. A column that they lack
 * costs nothing: it falls behind, and catches up with absent items when it next has one.
 */
struct plan {
	uint64_t fields;
	Py_ssize_t room;
	size_t wide_count, narrow_count, copied_count, computed_count;
	struct copy wide[MAX_FIELDS], narrow[MAX_FIELDS];
	struct column *copied[MAX_FIELDS]; /* their counts wait for the plan's end */
	struct column *computed[MAX_FIELDS]; /* from the sample or its origin */
};

struct columns {
	PyVarObject ob_base;
	Py_ssize_t rows;
	uint32_t holders; /* a bit for each enum holder that some column reads */
	bool has_lists;
	bool ran_out;
	struct plan plan;
	struct column columns[];
};

static bool add_callchain(struct vector *items, const struct hwpmu_sample *sample)
{
	for (uint32_t i = 0; i < sample->callchain_count; i++)
		if (sample->callchain[i] < HWPMU_CHAIN_MARKER &&
		    !vector_push(items, sample->callchain[i]))
			return false;
	return true;
}

static bool add_branches(struct vector *items, const struct hwpmu_sample *sample)
{
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		const struct hwpmu_branch *branch = &sample->branches[i];
		HWPMU_OPTS(hwpmu_branch_info, info);

		hwpmu_branch_decode(branch, &info, NULL);
		if (!vector_push(&items[0], branch->from) || !vector_push(&items[1], branch->to) ||
		    !vector_push_if(&items[2], info.prediction != HWPMU_PREDICTION_UNKNOWN,
				    info.prediction == HWPMU_PREDICTION_WRONG) ||
		    !vector_push_if(&items[3], info.cycles != 0, info.cycles))
			return false;
	}
	return true;
}

static bool add_raw(struct vector *items, const struct hwpmu_sample *sample)
{
	if (!sample->raw_size)
		return true;
	if (!vector_reserve(items, sample->raw_size))
		return false;
	items->is_written = true;
	memcpy(items->items + items->count, sample->raw, sample->raw_size);
	items->count += sample->raw_size;
	return true;
}

static const struct list_kind list_kinds[] = {
	{ "callchain", HWPMU_FIELD_CALLCHAIN, "qQ", add_callchain },
	{ "branches", HWPMU_FIELD_BRANCHES, "qQQ?I", add_branches },
	{ "raw", HWPMU_FIELD_RAW, "qB", add_raw },
	{ NULL },
};

/* The ends follow a zero, so a row's bit is one before its end. */
static bool add_list(struct column *column, const struct hwpmu_sample *sample)
{
	struct vector *ends = &column->vectors[0], *items = &column->vectors[1];
	bool is_present = sample->fields & column->list->field;

	if (is_present && !column->list->add_items(items, sample))
		return false;
	return vector_push(ends, items->count) &&
	       (is_present || vector_mark_absent(ends, ends->count - 2));
}

struct decoded {
	struct hwpmu_ibs_op op;
	struct hwpmu_ibs_fetch fetch;
	struct hwpmu_memory_access access;
};

/* False if the sample has none of these. */
static bool decode(uint32_t wanted, const struct hwpmu_sample *sample, struct decoded *space,
		   const void **holders)
{
	space->op.size = sizeof(space->op);
	space->fetch.size = sizeof(space->fetch);
	space->access.size = sizeof(space->access);
	if ((wanted & 1U << HOLDER_IBS_OP) && hwpmu_ibs_op_decode(sample, &space->op, NULL) > 0)
		holders[HOLDER_IBS_OP] = &space->op;
	if ((wanted & 1U << HOLDER_IBS_FETCH) &&
	    hwpmu_ibs_fetch_decode(sample, &space->fetch, NULL) > 0)
		holders[HOLDER_IBS_FETCH] = &space->fetch;
	if ((wanted & 1U << HOLDER_MEMORY) && hwpmu_memory_decode(sample, &space->access, NULL) > 0)
		holders[HOLDER_MEMORY] = &space->access;
	return holders[HOLDER_IBS_OP] || holders[HOLDER_IBS_FETCH] || holders[HOLDER_MEMORY];
}

static inline bool add_field(struct column *column, const void *holder, size_t row)
{
	struct vector *vector = column->vectors;
	uint64_t value;

	if (!read_field(column->field, holder, &value))
		return true;
	return (vector->count == row || vector_skip_to(vector, row)) && vector_push(vector, value);
}

static inline bool add_decoded_and_lists(struct columns *table, const struct hwpmu_sample *sample)
{
	const void *holders[HOLDER_COUNT] = { NULL };
	struct column *end = table->columns + Py_SIZE(table);
	struct decoded space;

	if (!decode(table->holders, sample, &space, holders) && !table->has_lists)
		return true;
	for (struct column *column = table->columns; column < end; column++)
		if (!(column->list ? add_list(column, sample)
				   : add_field(column, holders[column->field->holder],
					       (size_t)table->rows)))
			return false;
	return true;
}

static void end_plan(struct columns *table)
{
	struct plan *plan = &table->plan;

	for (size_t i = 0; i < plan->copied_count; i++)
		plan->copied[i]->vectors->count = (size_t)table->rows;
	plan->room = 0;
	plan->wide_count = plan->narrow_count = plan->copied_count = plan->computed_count = 0;
}

static bool is_whole_field(const struct column *column)
{
	const struct field *field = column->field;

	return field->holder == HOLDER_SAMPLE && field->value_bits == UINT64_MAX &&
	       field->value.size == column->vectors->item_size &&
	       field->known.offset == offsetof(struct hwpmu_sample, fields);
}

static bool plan_copy(struct plan *plan, struct column *column, size_t row)
{
	struct vector *vector = column->vectors;

	if ((vector->count < row && !vector_skip_to(vector, row)) ||
	    (vector->count == vector->capacity && !vector_reserve(vector, 1)))
		return false;
	vector->is_written = true;
	plan->room = Py_MIN(plan->room, (Py_ssize_t)vector->capacity);
	plan->copied[plan->copied_count++] = column;
	*(vector->item_size == sizeof(uint64_t) ? &plan->wide[plan->wide_count++]
						: &plan->narrow[plan->narrow_count++]) =
		(struct copy){ column->field->value.offset, vector->items };
	return true;
}

static bool make_plan(struct columns *table, uint64_t present)
{
	struct column *end = table->columns + Py_SIZE(table);
	struct plan *plan = &table->plan;

	end_plan(table);
	plan->fields = present;
	plan->room = PY_SSIZE_T_MAX;
	for (struct column *column = table->columns; column < end; column++) {
		if (column->list || column->field->holder >= HOLDER_IBS_OP)
			continue;
		if (!is_whole_field(column))
			plan->computed[plan->computed_count++] = column;
		else if ((column->field->known_bits & present) &&
			 !plan_copy(plan, column, (size_t)table->rows))
			return false;
	}
	return !table->ran_out;
}

static int run_out(struct columns *table)
{
	end_plan(table);
	table->ran_out = true;
	return 1;
}

/* All but the copies, apart so that the commonest tables need no frame for each sample. */
static __attribute__((noinline)) int finish_row(const struct hwpmu_sample *sample,
						struct columns *table)
{
	const struct plan *plan = &table->plan;
	size_t row = (size_t)table->rows;

	for (size_t i = 0; i < plan->computed_count; i++) {
		struct column *column = plan->computed[i];
		bool is_own = column->field->holder == HOLDER_SAMPLE;

		if (!add_field(column, is_own ? (const void *)sample : sample->origin, row))
			return run_out(table);
	}
	if ((table->holders >> HOLDER_IBS_OP || table->has_lists) &&
	    !add_decoded_and_lists(table, sample))
		return run_out(table);
	table->rows++;
	return 0;
}

static inline int add_row(const struct hwpmu_sample *sample, struct columns *table)
{
	const struct plan *plan = &table->plan;
	const char *bytes = (const char *)sample;
	Py_ssize_t row = table->rows;

	for (const struct copy *at = plan->wide, *end = at + plan->wide_count; at < end; at++)
		((uint64_t *)at->items)[row] = *(const uint64_t *)(bytes + at->offset);
	for (const struct copy *at = plan->narrow, *end = at + plan->narrow_count; at < end; at++)
		((uint32_t *)at->items)[row] = *(const uint32_t *)(bytes + at->offset);
	if (plan->copied_count < (size_t)Py_SIZE(table))
		return finish_row(sample, table);
	table->rows = row + 1;
	return 0;
}

static __attribute__((noinline)) int plan_and_add_row(const struct hwpmu_sample *sample,
						      struct columns *table)
{
	return make_plan(table, sample->fields) ? add_row(sample, table) : run_out(table);
}

int columns_take_sample(const struct hwpmu_sample *sample, void *user)
{
	struct columns *table = user;

	if (table->rows >= table->plan.room || sample->fields != table->plan.fields)
		return plan_and_add_row(sample, table);
	return add_row(sample, table);
}

static int begin_column(struct columns *table, struct column *column, const char *name)
{
	for (const struct field *field = fields; field->name; field++) {
		if (strcmp(name, field->name) != 0)
			continue;
		column->field = field;
		table->holders |= 1U << field->holder;
		vector_init(column->vectors, field->format);
		return 0;
	}
	for (const struct list_kind *list = list_kinds; list->name; list++) {
		if (strcmp(name, list->name) != 0)
			continue;
		column->list = list;
		table->has_lists = true;
		for (size_t i = 0; list->formats[i]; i++)
			vector_init(&column->vectors[i], list->formats[i]);
		if (vector_push(column->vectors, 0))
			return 0;
		PyErr_NoMemory();
		return -1;
	}
	PyErr_SetString(PyExc_KeyError, name);
	return -1;
}

static PyObject *new_columns(PyTypeObject *type, PyObject *names, PyObject *keywords)
{
	struct columns *table;

	(void)keywords;
	if (PyTuple_GET_SIZE(names) > MAX_FIELDS)
		return PyErr_Format(PyExc_ValueError, "a table has at most %d columns", MAX_FIELDS);
	table = (struct columns *)type->tp_alloc(type, PyTuple_GET_SIZE(names));
	for (Py_ssize_t i = 0; table && i < Py_SIZE(table); i++) {
		const char *name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(names, i));

		if (!name || begin_column(table, &table->columns[i], name) < 0)
			Py_CLEAR(table);
	}
	return (PyObject *)table;
}

static void dealloc(PyObject *self)
{
	struct columns *table = (struct columns *)self;

	for (Py_ssize_t i = 0; i < Py_SIZE(table); i++)
		for (size_t j = 0; j < MAX_VECTORS; j++)
			vector_free(&table->columns[i].vectors[j]);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *add(PyObject *self, PyObject *sample)
{
	if (native_expect(sample, &sample_type) < 0)
		return NULL;
	if (columns_take_sample(((struct sample_object *)sample)->sample, self))
		return PyErr_NoMemory();
	Py_RETURN_NONE;
}

/* Appends `item` and drops the reference to it; if either is NULL, so is the list afterwards. */
static void append(PyObject **list, PyObject *item)
{
	if (*list && (!item || PyList_Append(*list, item) < 0))
		Py_CLEAR(*list);
	Py_XDECREF(item);
}

static PyObject *finish_column(struct column *column, size_t rows)
{
	bool is_behind = !column->list && column->vectors->count < rows;
	PyObject *vectors = is_behind && !vector_skip_to(column->vectors, rows) ? PyErr_NoMemory()
										: PyList_New(0);

	for (size_t i = 0; vectors && i < MAX_VECTORS && column->vectors[i].format; i++)
		append(&vectors, vector_finish(&column->vectors[i]));
	return vectors;
}

/* Gives up the vectors of each column; the object is of no use afterwards. */
static PyObject *finish(PyObject *self, PyObject *unused)
{
	struct columns *table = (struct columns *)self;
	PyObject *columns = table->ran_out ? PyErr_NoMemory() : PyList_New(0);

	(void)unused;
	end_plan(table);
	for (Py_ssize_t i = 0; columns && i < Py_SIZE(table); i++)
		append(&columns, finish_column(&table->columns[i], (size_t)table->rows));
	return columns;
}

static Py_ssize_t count_rows(PyObject *self)
{
	struct columns *table = (struct columns *)self;

	if (!table->ran_out)
		return table->rows;
	PyErr_NoMemory();
	return -1;
}

PyObject *columns_names(PyObject *module, PyObject *unused)
{
	PyObject *names = PyList_New(0);

	(void)module;
	(void)unused;
	for (const struct field *field = fields; names && field->name; field++)
		append(&names, PyUnicode_FromString(field->name));
	for (const struct list_kind *list = list_kinds; names && list->name; list++)
		append(&names, PyUnicode_FromString(list->name));
	return names;
}

static PyMethodDef methods[] = {
	{ "add", add, METH_O, NULL },
	{ "finish", finish, METH_NOARGS, NULL },
	{ NULL },
};

PyTypeObject columns_type = {
	NATIVE_TYPE_HEAD,
	.tp_name = "hwpmu._native.Columns",
	.tp_basicsize = sizeof(struct columns),
	.tp_itemsize = sizeof(struct column),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_new = new_columns,
	.tp_dealloc = dealloc,
	.tp_methods = methods,
	.tp_as_sequence = &(PySequenceMethods){ .sq_length = count_rows },
};
