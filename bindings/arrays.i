/* C arrays, for scripts. Nothing here checks an index: each language's own layer does. */

/* NAME_at(items, index) is an element of an array of `struct NAME`. */
%define HWPMU_ELEMENTS(NAME)
%inline %{
static struct NAME *NAME##_at(struct NAME *items, size_t index)
{
	return &items[index];
}
%}
%enddef

/* NAME_array(count) owns that many zeroed elements, at `items`; it is NULL without memory. */
%define HWPMU_ARRAY(NAME, TYPE)
%inline %{
struct NAME##_array {
	TYPE *items;
};
%}

%extend NAME##_array {
	NAME##_array(size_t count)
	{
		struct NAME##_array *made = malloc(sizeof(*made));

		if (made && !(made->items = calloc(count ? count : 1, sizeof(TYPE)))) {
			free(made);
			return NULL;
		}
		return made;
	}

	~NAME##_array()
	{
		if ($self)
			free($self->items);
		free($self);
	}
}
%enddef

/* The same for numbers and pointers, with NAME_at(items, index) and NAME_put(items, index, item). */
%define HWPMU_PLAIN_ARRAY(NAME, TYPE)
HWPMU_ARRAY(NAME, TYPE)
%inline %{
static TYPE NAME##_at(TYPE *items, size_t index)
{
	return items[index];
}

static void NAME##_put(TYPE *items, size_t index, TYPE item)
{
	items[index] = item;
}
%}
%enddef

HWPMU_ELEMENTS(hwpmu_branch)
HWPMU_ELEMENTS(hwpmu_jit_line)
HWPMU_ELEMENTS(hwpmu_label)
HWPMU_ELEMENTS(hwpmu_object_field)
HWPMU_ELEMENTS(hwpmu_sample_count)
HWPMU_ELEMENTS(hwpmu_value)

HWPMU_ARRAY(hwpmu_branch, struct hwpmu_branch)
HWPMU_ARRAY(hwpmu_jit_line, struct hwpmu_jit_line)
HWPMU_ARRAY(hwpmu_object_field, struct hwpmu_object_field)
HWPMU_ARRAY(hwpmu_value, struct hwpmu_value)

HWPMU_PLAIN_ARRAY(hwpmu_double, double)
HWPMU_PLAIN_ARRAY(hwpmu_reading, struct hwpmu_reading *)
HWPMU_PLAIN_ARRAY(hwpmu_text, const char *)
HWPMU_PLAIN_ARRAY(hwpmu_u32, uint32_t)
HWPMU_PLAIN_ARRAY(hwpmu_u64, uint64_t)

%inline %{
static const struct hwpmu_symbol *hwpmu_stack_frame(const struct hwpmu_stack *stack, size_t index)
{
	return stack->frames[index];
}

static const struct hwpmu_line_offset *hwpmu_line_offset_at(const struct hwpmu_cache_line_row *row,
							    size_t index)
{
	return index < row->offset_count ? row->offsets[index] : NULL;
}
%}
