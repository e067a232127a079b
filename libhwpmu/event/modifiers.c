/* The letters after an event, as in "cycles:upp". */
#include <string.h>

#include "event/syntax.h"

/* U and K mean nothing else, so they pass for u and k. */
#define LETTERS "ukhpPGHSDIWeUK"
#define MAX_PRECISE 3

bool hwp_modifiers_valid(const char *letters)
{
	return !letters[strspn(letters, LETTERS " ")];
}

static bool has(const char *letters, const char *any)
{
	return strpbrk(letters, any) != NULL;
}

static unsigned times(const char *letters, char letter)
{
	unsigned count = 0;

	for (; *letters; letters++)
		count += *letters == letter;
	return count;
}

static void apply_privilege(const char *letters, struct hwp_event *event)
{
	struct hwp_attr *attr = &event->attr;

	if (!has(letters, "ukhUK"))
		return;
	if (!event->privilege_given)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	event->privilege_given = true;
	attr->exclude_user &= !has(letters, "uU");
	attr->exclude_kernel &= !has(letters, "kK");
	attr->exclude_hv &= !has(letters, "h");
}

static void apply_guest(const char *letters, struct hwp_event *event)
{
	struct hwp_attr *attr = &event->attr;

	if (!has(letters, "GH"))
		return;
	if (!event->guests_given)
		attr->exclude_guest = attr->exclude_host = 1;
	event->guests_given = true;
	attr->exclude_guest &= !has(letters, "G");
	attr->exclude_host &= !has(letters, "H");
}

int hwp_modifiers_apply(const char *letters, struct hwp_event *event, struct hwpmu_error *err)
{
	unsigned precise = event->attr.precise_ip + times(letters, 'p');

	if (!hwp_modifiers_valid(letters)) {
		hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "'%s' is not a modifier",
			      letters + strspn(letters, LETTERS " "));
		hwp_remedy(err, "the modifiers are u, k, h, p, P, G, H, S, D, I, W and e; events "
				"are separated by commas");
		return -EINVAL;
	}
	if (precise > MAX_PRECISE)
		return hwp_fail_input(err, "the modifier p can be given at most three times");
	if (times(letters, 'P') > 1)
		return hwp_fail_input(err, "the modifier P, for the highest precision, can't be "
					   "repeated; the levels are p, pp and ppp");
	apply_privilege(letters, event);
	apply_guest(letters, event);
	event->attr.precise_ip = precise & MAX_PRECISE;
	event->attr.exclude_idle |= has(letters, "I");
	event->attr.pinned |= has(letters, "D");
	event->attr.exclusive |= has(letters, "e");
	event->precise_max |= has(letters, "P");
	event->reads_group |= has(letters, "S");
	event->weak_group |= has(letters, "W");
	return 0;
}
