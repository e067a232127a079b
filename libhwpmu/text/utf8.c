#include "text/utf8.h"

/* By the number of bytes that follow the first. */
static const uint32_t lowest_code[] = { 0, 0x80, 0x800, 0x10000 };
static const uint8_t lead_bits[] = { 0, 0xc0, 0xe0, 0xf0 };

static bool is_scalar(uint64_t code)
{
	return code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

size_t hwp_utf8_decode(const char *text, uint32_t *code)
{
	const uint8_t *bytes = (const uint8_t *)text;
	size_t more = (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*code = bytes[0] ^ lead_bits[more];
	if (!more || bytes[0] >= 0xf8)
		return bytes[0] < 0x80;
	for (size_t i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	return *code >= lowest_code[more] && is_scalar(*code) ? more + 1 : 0;
}

bool hwp_utf8_add(struct hwp_text *text, uint64_t code)
{
	size_t more =
		(code >= lowest_code[1]) + (code >= lowest_code[2]) + (code >= lowest_code[3]);
	uint8_t bytes[4];

	if (code < ' ' || code == 0x7f || !is_scalar(code))
		return false;
	bytes[0] = (uint8_t)(lead_bits[more] | code >> (6 * more));
	for (size_t i = 1; i <= more; i++)
		bytes[i] = 0x80 | ((code >> (6 * (more - i))) & 0x3f);
	hwp_text_add(text, bytes, more + 1);
	return true;
}
