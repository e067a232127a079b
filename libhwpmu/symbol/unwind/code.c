#include "symbol/unwind/code.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

#include "memory/x86_width.h"

#define MAX_BODY_BYTES (1 << 20)
#define MAX_WRAPPER_BYTES 128
#define LONGEST_CALL 7

enum {
	X86_TWO_BYTES = 0x0f,
	X86_CALL = 0xe8,
	X86_JUMP = 0xe9,
	X86_SHORT_JUMP = 0xeb,
	X86_GROUP_5 = 0xff,
};

int hwp_read_code(struct hwpmu_symbols *symbols, uint64_t location, uint8_t *out, size_t size)
{
	const struct hwp_binary *binary = hwp_module_of(symbols, location)->binary;
	int rc = 0;

	memset(out, 0, size);
	if (binary && binary->file.segments.count)
		rc = hwp_read_file_bytes(&binary->file, hwp_location_offset(location), out, size);
	return rc < 0 && !hwp_is_shortage(rc) ? 0 : rc;
}

static uint64_t signed_at(const uint8_t *bytes, unsigned size)
{
	return hwp_take_signed(&(struct hwp_cursor){ bytes, bytes + size }, size);
}

static bool is_x86(const struct hwp_module *module)
{
	return module->binary->file.machine == EM_X86_64 || module->binary->file.machine == EM_386;
}

int hwp_symbols_access_width(struct hwpmu_symbols *symbols, uint64_t location)
{
	uint8_t code[HWP_X86_CODE_BYTES];
	struct hwp_place place;
	int rc = hwp_find_place(symbols, location, &place);

	if (rc <= 0 || !is_x86(place.module))
		return HWP_MIN(rc, 0);
	rc = hwp_read_code(symbols, location, code, sizeof(code));
	return rc <= 0 ? rc : (int)hwp_x86_access_width(code);
}

/* The length of the indirect call that starts there, or 0. It looks at three bytes. */
static unsigned x86_indirect_call(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;
	unsigned length = 2 + has_index;

	if (code[0] != X86_GROUP_5 || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 2 || (mode == 0 && (has_index ? code[2] & 7 : base) == 5))
		return length + 4;
	return length + (mode == 1);
}

static bool is_stub(const struct hwp_module *module, const uint8_t *code)
{
	if (!is_x86(module)) /* adrp x16, which may follow a landing pad */
		return (signed_at(code, 4) & 0x9f00001f) == 0x90000010 ||
		       (signed_at(code + 4, 4) & 0x9f00001f) == 0x90000010;
	if (memcmp(code, "\xf3\x0f\x1e", 3) == 0) /* endbr */
		code += 4;
	if (memcmp(code, "\x41\xbb", 2) == 0) /* mold passes an index in r11 */
		code += 6;
	code += code[0] == 0xf2; /* bnd */
	return code[0] == X86_GROUP_5 && (code[1] == 0x25 || code[1] == 0xa3);
}

/* `end` is just past the instruction, and `next` is the address there. */
static struct hwp_call decode_call(const struct hwp_module *module, const uint8_t *end,
				   uint64_t next)
{
	uint64_t last = signed_at(end - 4, 4), target = 0;
	bool is_indirect = false;

	if (is_x86(module)) {
		if (end[-5] == X86_CALL)
			target = hwp_code_location(module, next + last);
		for (unsigned length = 2; length <= LONGEST_CALL; length++)
			is_indirect |= x86_indirect_call(end - length) == length;
	} else if ((last & 0xfc000000) == 0x94000000) { /* bl */
		target = hwp_code_location(module,
					   next - 4 + 4 * hwp_sign_extend(last & 0x3ffffff, 26));
	} else {
		is_indirect = (last & 0xfefff000) == 0xd63f0000; /* blr, signed or not */
	}
	if (target)
		return (struct hwp_call){ HWP_CALL_DIRECT, target };
	return (struct hwp_call){ is_indirect ? HWP_CALL_INDIRECT : HWP_CALL_NONE };
}

static int learn_call(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_call *out)
{
	struct hwp_place place;
	uint8_t code[16];
	int rc = hwp_find_place(symbols, location, &place);

	if (rc <= 0 || hwp_location_offset(location) < LONGEST_CALL ||
	    (!is_x86(place.module) && place.module->binary->file.machine != EM_AARCH64))
		return rc;
	rc = hwp_read_code(symbols, location + 1 - LONGEST_CALL, code, sizeof(code));
	if (rc < LONGEST_CALL)
		return rc;
	*out = decode_call(place.module, code + LONGEST_CALL, place.address + 1);
	if (!out->target)
		return 0;
	rc = hwp_read_code(symbols, out->target, code, sizeof(code));
	if (rc > 0 && is_stub(place.module, code))
		out->kind = HWP_CALL_STUB;
	return rc;
}

int hwp_call_at(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_call *out)
{
	const uint64_t *known = hwp_map_find(&symbols->unwinder.calls, location);
	const struct hwp_module *module = hwp_module_of(symbols, location);
	uint64_t packed;
	int rc;

	*out = (struct hwp_call){ HWP_CALL_UNKNOWN };
	if (module->backing != HWP_BACKED_BY_BINARY)
		return 0;
	if (known) {
		out->kind = (enum hwp_call_kind)(*known >> HWP_OFFSET_BITS);
		if (out->kind == HWP_CALL_DIRECT || out->kind == HWP_CALL_STUB)
			out->target = hwp_location(module, hwp_location_offset(*known));
		return 0;
	}
	rc = learn_call(symbols, location, out);
	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;
	packed = (uint64_t)out->kind << HWP_OFFSET_BITS | hwp_location_offset(out->target);
	return hwp_map_set(&symbols->unwinder.calls, location, packed) ? 0 : -ENOMEM;
}

/* Unwind tables come first, as they spare the reading of a symbol table. */
static int find_bounds_in_binary(struct hwpmu_symbols *symbols, uint64_t location,
				 struct hwp_body *out)
{
	const struct hwp_function *function;
	struct hwp_cfi_entry entry;
	struct hwp_place place;
	struct hwp_go_frame go;
	int rc = hwp_find_place(symbols, location, &place);

	if (rc <= 0)
		return rc;
	if (hwp_go_find_frame(&place.tables->sections.go, place.address, &go)) {
		*out = (struct hwp_body){ go.start, go.length };
	} else if ((rc = hwp_find_cfi_entry(symbols, &place, &entry)) > 0) {
		*out = (struct hwp_body){ entry.start, entry.length };
	} else if (rc == 0 && (rc = hwp_binary_load(symbols, place.module)) == 0) {
		function = hwp_functions_find(&place.module->binary->functions, place.address);
		if (function)
			*out = (struct hwp_body){ function->start, function->length };
	}
	if (place.address - out->start > hwp_location_offset(location))
		out->length = 0;
	out->start = location - (place.address - out->start);
	return rc;
}

static int find_bounds(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_body *out)
{
	const struct hwpmu_symbol *symbol;
	int rc;

	if (hwp_module_of(symbols, location)->backing == HWP_BACKED_BY_BINARY)
		return find_bounds_in_binary(symbols, location, out);
	rc = hwp_describe(symbols, location, false, &symbol);
	if (rc == 0 && symbol->function &&
	    symbol->address - symbol->start <= hwp_location_offset(location))
		*out = (struct hwp_body){ location - (symbol->address - symbol->start),
					  symbol->length };
	return rc;
}

int hwp_body_at(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_body **out)
{
	struct hwp_map *bodies = &symbols->unwinder.functions;
	struct hwp_body found = { 0 }, *body = NULL;
	int rc;

	*out = hwp_map_pointer(bodies, location);
	if (*out || hwp_map_find(bodies, location) ||
	    hwp_module_is_anonymous(hwp_module_of(symbols, location)))
		return 0;
	rc = find_bounds(symbols, location, &found);
	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;
	if (found.length)
		body = hwp_map_pointer(bodies, found.start);
	if (found.length && !body) {
		body = hwp_pool_take(&symbols->of_locations, sizeof(*body));
		if (!body || !hwp_map_set(bodies, found.start, (uintptr_t)body))
			return -ENOMEM;
		*body = found;
	}
	*out = body;
	return hwp_map_set(bodies, location, (uintptr_t)body) ? 0 : -ENOMEM;
}

/*
 * Tries every byte as the start of an instruction. Other bytes seldom pass for a branch, since its
 * target must be code. `code` is padded.
 */
static size_t find_x86_exits(const struct hwp_place *start, struct hwp_body *body,
			     const uint8_t *code, struct hwp_exit *out)
{
	size_t count = 0;

	for (uint64_t at = 0; at < body->length; at++) {
		bool is_conditional = at && code[at - 1] == X86_TWO_BYTES && code[at] >> 4 == 8;
		unsigned size = code[at] == X86_SHORT_JUMP ? 1 : 4;
		uint64_t to;

		body->calls_indirectly |= x86_indirect_call(code + at) != 0;
		body->jumps_indirectly |= code[at] == X86_GROUP_5 && (code[at + 1] >> 3 & 7) == 4;
		if (code[at] != X86_CALL && code[at] != X86_JUMP && size != 1 && !is_conditional)
			continue;
		to = hwp_code_location(start->module, start->address + at + 1 + size +
							      signed_at(code + at + 1, size));
		if (!to || at + size >= body->length || hwp_body_holds(body, to))
			continue;
		body->ends_in_jump |= code[at] != X86_CALL && at + size + 1 == body->length;
		if (out)
			out[count] = (struct hwp_exit){ body->start + at + size, to,
							code[at] == X86_CALL };
		count++;
	}
	return count;
}

static int read_exits(struct hwpmu_symbols *symbols, const struct hwp_place *start,
		      struct hwp_body *body)
{
	size_t size = (size_t)body->length + LONGEST_CALL, count;
	uint8_t *code = hwp_malloc(size);
	int rc = code ? hwp_read_code(symbols, body->start, code, size) : -ENOMEM;
	struct hwp_exit *exits;

	if (rc > 0) {
		count = find_x86_exits(start, body, code, NULL);
		exits = hwp_pool_take(&symbols->of_locations, (count + 1) * sizeof(*exits));
		body->exit_count = exits ? find_x86_exits(start, body, code, exits) : 0;
		body->exits = exits;
		body->is_read = exits != NULL;
		rc = exits ? 0 : -ENOMEM;
	}
	hwp_free(code);
	return rc;
}

int hwp_body_read(struct hwpmu_symbols *symbols, struct hwp_body *body)
{
	struct hwp_place start;
	int rc;

	if (!body || body->tried)
		return 0;
	rc = hwp_find_place(symbols, body->start, &start);
	if (rc > 0 && is_x86(start.module) && body->length <= MAX_BODY_BYTES)
		rc = read_exits(symbols, &start, body);
	body->tried = rc >= 0;
	return rc == -ENOMEM ? rc : 0;
}

bool hwp_body_jumps_to(const struct hwp_body *from, const struct hwp_body *to)
{
	for (size_t i = 0; from && i < from->exit_count; i++)
		if (!from->exits[i].is_call && to && from->exits[i].to == to->start)
			return true;
	return false;
}

bool hwp_body_has_calls(const struct hwp_body *body)
{
	for (size_t i = 0; i < body->exit_count; i++)
		if (body->exits[i].is_call)
			return true;
	return false;
}

/* A short function that passes its call on, maybe through others like it. */
static bool only_jumps(const struct hwp_body *body)
{
	return body && body->length <= MAX_WRAPPER_BYTES && !hwp_body_has_calls(body) &&
	       (body->jumps_indirectly || body->ends_in_jump);
}

int hwp_call_may_reach(struct hwpmu_symbols *symbols, const struct hwp_call *call, uint64_t callee)
{
	struct hwp_body *called, *body;
	int rc;

	if (call->kind != HWP_CALL_DIRECT)
		return call->kind != HWP_CALL_NONE;
	rc = hwp_body_at(symbols, callee, &body);
	if (rc < 0 || hwp_body_holds(body, call->target))
		return rc < 0 ? rc : 1;
	rc = hwp_body_at(symbols, call->target, &called);
	if (rc == 0)
		rc = hwp_body_read(symbols, called);
	if (rc < 0)
		return rc;
	/* Without symbols, a function starts somewhere before, in code that has no rules either. */
	if (!body && !called)
		return callee - call->target < MAX_BODY_BYTES;
	return hwp_body_jumps_to(called, body) || only_jumps(called);
}

int hwp_name_at(struct hwpmu_symbols *symbols, uint64_t location, const char **out)
{
	struct hwp_module *module = hwp_module_of(symbols, location);
	const struct hwp_function *function = NULL;
	int rc = module->backing == HWP_BACKED_BY_BINARY ? hwp_binary_load(symbols, module) : 0;
	uint64_t address;

	if (rc == 0 && module->backing == HWP_BACKED_BY_BINARY &&
	    hwp_binary_address(module->binary, hwp_location_offset(location), &address))
		function = hwp_functions_find(&module->binary->functions, address);
	*out = function ? function->name : "";
	return rc;
}
