#include "symbol/elf/functions.h"

#include <stdlib.h>
#include <string.h>

#include "core/search.h"

bool hwp_functions_add(struct hwp_functions *functions, struct hwp_function function,
		       size_t name_length)
{
	function.name = hwp_pool_copy(&functions->names, function.name, name_length);
	return function.name && HWP_PUSH(&functions->list, function);
}

/* Among aliases, the one that perf would choose comes first, so that the two tools agree. */
static int compare(const void *left, const void *right)
{
	const struct hwp_function *a = left, *b = right;
	int order = hwp_order(a->start, b->start);

	if (!order)
		order = hwp_order(a->open_ended, b->open_ended);
	if (!order)
		order = hwp_order(b->binding, a->binding);
	if (!order)
		order = hwp_order(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = hwp_order(strlen(b->name), strlen(a->name));
	return order ? order : strcmp(a->name, b->name);
}

void hwp_functions_sort(struct hwp_functions *functions)
{
	struct hwp_function *list = functions->list.items;
	size_t kept = 1;

	if (!functions->list.count)
		return;
	qsort(list, functions->list.count, sizeof(*list), compare);
	for (size_t i = 1; i < functions->list.count; i++) {
		struct hwp_function *before = &list[kept - 1];
		uint64_t distance = list[i].start - before->start;
		bool is_inside =
			!before->open_ended && distance < before->length &&
			(list[i].open_ended || list[i].length <= before->length - distance);

		if (!distance || is_inside)
			continue;
		before->length = HWP_MIN(before->length, distance);
		list[kept++] = list[i];
	}
	functions->list.count = kept;
}

const struct hwp_function *hwp_functions_find(const struct hwp_functions *functions,
					      uint64_t address)
{
	size_t before = HWP_COUNT_UP_TO(&functions->list, start, address);
	const struct hwp_function *function = before ? &functions->list.items[before - 1] : NULL;

	return function && address - function->start < function->length ? function : NULL;
}

void hwp_functions_free(struct hwp_functions *functions)
{
	HWP_ARRAY_FREE(&functions->list);
	hwp_pool_free(&functions->names);
}
