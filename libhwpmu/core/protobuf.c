#include "core/protobuf.h"

#include <string.h>

enum {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5
};

void hwp_put_varint(struct hwp_text *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t length = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[length++] = (uint8_t)(value | 0x80);
	bytes[length++] = (uint8_t)value;
	hwp_text_add(out, bytes, length);
}

void hwp_put_number(struct hwp_text *out, unsigned field, uint64_t value)
{
	hwp_put_varint(out, field << 3 | WIRE_VARINT);
	hwp_put_varint(out, value);
}

void hwp_put_bytes(struct hwp_text *out, unsigned field, struct hwp_text *content)
{
	hwp_put_varint(out, field << 3 | WIRE_BYTES);
	hwp_put_varint(out, content->length);
	hwp_text_add(out, content->data, content->length);
	out->failed |= content->failed;
	content->length = 0;
}

bool hwp_take_varint(struct hwp_message *message, uint64_t *out)
{
	const uint8_t *at = message->at;

	*out = 0;
	for (unsigned shift = 0; at != message->end && shift < 64; shift += 7) {
		*out |= (uint64_t)(*at & 0x7f) << shift;
		if (*at++ < 0x80) {
			message->at = at;
			return true;
		}
	}
	return false;
}

bool hwp_take_field(struct hwp_message *message, struct hwp_message_field *out)
{
	struct hwp_message rest = *message;
	uint64_t tag, size = 0;
	unsigned wire;

	if (!hwp_take_varint(&rest, &tag) || !(tag >> 3))
		return false;
	*out = (struct hwp_message_field){ .number = tag >> 3 };
	wire = tag & 7;
	if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
		size = wire == WIRE_64_BITS ? 8 : 4;
	else if ((wire != WIRE_VARINT && wire != WIRE_BYTES) ||
		 !hwp_take_varint(&rest, wire == WIRE_BYTES ? &size : &out->value))
		return false;
	if (size > (uint64_t)(rest.end - rest.at))
		return false;
	message->at = rest.at + size;
	out->bytes = (struct hwp_message){ rest.at, wire == WIRE_BYTES ? message->at : rest.at };
	return true;
}

bool hwp_read_numbers(struct hwp_message message, uint64_t *values, size_t count)
{
	struct hwp_message_field field;

	memset(values, 0, count * sizeof(*values));
	while (hwp_take_field(&message, &field))
		if (field.number < count)
			values[field.number] = field.value;
	return message.at == message.end;
}
