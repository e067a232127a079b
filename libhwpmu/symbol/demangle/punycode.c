/* The encoding of Rust's identifiers that are not ASCII. */
#include <string.h>

#include "symbol/demangle/demangle.h"
#include "text/utf8.h"

#define MAX_CHARACTERS 256

/* The parameters of RFC 3492. */
#define BASE 36
#define T_MIN 1
#define T_MAX 26
#define SKEW 38
#define DAMP 700
#define FIRST_BIAS 72
#define FIRST_CODE 128

static bool scan_delta(const char **at, const char *end, uint64_t bias, uint64_t *out)
{
	static const char digits[] = "abcdefghijklmnopqrstuvwxyz0123456789";
	uint64_t weight = 1;

	*out = 0;
	for (uint64_t k = BASE; *at < end && weight <= UINT32_MAX; k += BASE) {
		const char *found = strchr(digits, *(*at)++);
		uint64_t threshold = k <= bias ? T_MIN : HWP_MIN(k - bias, T_MAX);

		if (!found || !*found)
			return false;
		*out += (uint64_t)(found - digits) * weight;
		if ((uint64_t)(found - digits) < threshold)
			return true;
		weight *= BASE - threshold;
	}
	return false;
}

static uint64_t next_bias(uint64_t delta, size_t count, bool first)
{
	uint64_t bias = 0;

	delta /= first ? DAMP : 2;
	delta += delta / count;
	for (; delta > (BASE - T_MIN) * T_MAX / 2; bias += BASE)
		delta /= BASE - T_MIN;
	return bias + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

bool hwp_add_punycode(struct hwp_text *out, const char *text, size_t length)
{
	const char *split = memrchr(text, '_', length);
	const char *at = split ? split + 1 : text;
	uint64_t characters[MAX_CHARACTERS];
	uint64_t code = FIRST_CODE, bias = FIRST_BIAS, place = 0, delta;
	size_t count = 0;

	if (length > MAX_CHARACTERS)
		return false;
	for (; split && text + count < split; count++)
		characters[count] = (uint8_t)text[count];
	for (bool first = true; at < text + length; first = false) {
		if (!scan_delta(&at, text + length, bias, &delta))
			return false;
		bias = next_bias(delta, ++count, first);
		code += (place + delta) / count;
		place = (place + delta) % count;
		memmove(characters + place + 1, characters + place,
			(count - 1 - (size_t)place) * sizeof(*characters));
		characters[place++] = code;
	}
	for (size_t i = 0; i < count; i++)
		if (!hwp_utf8_add(out, characters[i]))
			return false;
	return true;
}
