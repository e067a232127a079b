#include "core/cpuset.h"

#include <inttypes.h>
#include <string.h>

#include "core/parse.h"

int hwp_cpuset_next(const struct hwp_cpuset *set, int from)
{
	for (; from < HWP_MAX_CPUS; from = (from / 64 + 1) * 64) {
		uint64_t rest = set->words[from / 64] >> (from % 64);

		if (rest)
			return from + __builtin_ctzll(rest);
	}
	return -1;
}

unsigned hwp_cpuset_count(const struct hwp_cpuset *set)
{
	unsigned count = 0;

	for (size_t i = 0; i < HWP_LENGTH(set->words); i++)
		if (set->words[i])
			count += (unsigned)__builtin_popcountll(set->words[i]);
	return count;
}

static bool scan_range(const char **cursor, uint64_t *first, uint64_t *last)
{
	/* No CPU has five digits, so "00000003" is a word of a mask, and not CPU 3. */
	if ((**cursor == '0' && strspn(*cursor, "0123456789") > 4) ||
	    !hwp_scan_u64(cursor, 10, first))
		return false;
	*last = *first;
	if (*hwp_skip_space(*cursor) == '-') {
		*cursor = hwp_skip_space(hwp_skip_space(*cursor) + 1);
		if (!hwp_scan_u64(cursor, 10, last))
			return false;
	}
	return !**cursor || **cursor == ',' || hwp_skip_space(*cursor) != *cursor;
}

int hwp_cpuset_parse(const char *list, struct hwp_cpuset *out, struct hwpmu_error *err)
{
	const char *at = hwp_skip_space(list);

	*out = (struct hwp_cpuset){ 0 };
	while (*at) {
		const char *item = at;
		uint64_t first, last;

		if (!scan_range(&at, &first, &last)) {
			hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
				      "the CPU list \"%.100s\" has no number or range at \"%.20s\"",
				      list, item);
			hwp_remedy(err, "write decimal numbers and ranges, not a mask: 0-3,8");
			return -EINVAL;
		}
		if (first > last)
			return hwp_fail_input(
				err, "the CPU range %" PRIu64 "-%" PRIu64 " runs backwards", first,
				last);
		if (last >= HWP_MAX_CPUS)
			return hwp_fail_input(err, "CPU %" PRIu64 " is past the highest, %d", last,
					      HWP_MAX_CPUS - 1);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			hwp_cpuset_add(out, (int)cpu);
		at = hwp_skip_space(at);
		if (*at == ',')
			at = hwp_skip_space(at + 1);
	}
	return 0;
}

void hwp_cpuset_print(const struct hwp_cpuset *set, struct hwp_text *text)
{
	const char *comma = "";

	HWP_FOR_EACH_CPU(cpu, set) {
		hwp_text_printf(text, "%s%d", comma, cpu);
		comma = ",";
		if (!hwp_cpuset_has(set, cpu + 1))
			continue;
		while (hwp_cpuset_has(set, cpu + 1))
			cpu++;
		hwp_text_printf(text, "-%d", cpu);
	}
}
