/* The wire format of protocol buffers. */
#ifndef HWP_CORE_PROTOBUF_H
#define HWP_CORE_PROTOBUF_H

#include "core/text.h"

void hwp_put_varint(struct hwp_text *out, uint64_t value);
void hwp_put_number(struct hwp_text *out, unsigned field, uint64_t value);
/* Empties `content` for its next use. */
void hwp_put_bytes(struct hwp_text *out, unsigned field, struct hwp_text *content);

/* What is left to read of a message, or of a packed list. */
struct hwp_message {
	const uint8_t *at, *end;
};

struct hwp_message_field {
	uint64_t number;
	uint64_t value; /* of a varint; else 0 */
	struct hwp_message bytes; /* of a text, list or message; else empty */
};

/* These give false, and take nothing, unless a whole and sound one comes next. */
bool hwp_take_varint(struct hwp_message *message, uint64_t *out);
bool hwp_take_field(struct hwp_message *message, struct hwp_message_field *out);

/* Stores each varint at the index of its field's number. False if the message is damaged. */
bool hwp_read_numbers(struct hwp_message message, uint64_t *values, size_t count);

#endif
