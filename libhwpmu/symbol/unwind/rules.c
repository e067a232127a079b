#include "symbol/unwind/rules.h"

#include <elf.h>
#include <errno.h>

#include "symbol/unwind/code.h"

#define MAX_PROLOGUE_BYTES 256
#define MAX_ENTRY_BYTES 96
#define POWER_STACK_POINTER 1
#define X86_RETURN 0xc3

_Static_assert(sizeof(struct hwp_rule) == sizeof(uint64_t), "a rule is a value of a map");

static bool to_words(uint64_t bytes, uint16_t *out)
{
	*out = (uint16_t)(bytes / HWP_WORD);
	return *out * HWP_WORD == bytes;
}

static bool to_slot(const struct hwp_cfi_column *column, int16_t *out)
{
	uint64_t below = -column->operand;

	*out = 0;
	if (column->how != HWP_CFI_AT_OFFSET || below > INT16_MAX * HWP_WORD || below % HWP_WORD)
		return column->how == HWP_CFI_UNCHANGED;
	*out = (int16_t)((int64_t)column->operand / (int64_t)HWP_WORD);
	return below != 0;
}

/* POWER's stacks are not unwound. Its chains need only whether there is a frame, and a saved link.
 */
static struct hwp_rule condense_for_power(const struct hwp_cfi_row *row)
{
	return (struct hwp_rule){
		.kind = HWP_RULE_FROM_SP,
		.cfa = row->cfa_register != POWER_STACK_POINTER || row->cfa.operand,
		.return_address = (int16_t)(row->return_address.how == HWP_CFI_AT_OFFSET),
	};
}

static struct hwp_rule condense(uint32_t machine, const struct hwp_cfi_entry *entry,
				const struct hwp_cfi_row *row)
{
	const struct hwp_processor *cpu = machine == EM_AARCH64 ? &hwp_arm64 : &hwp_x86_64;
	struct hwp_rule rule = { HWP_RULE_FROM_SP };

	if (row->return_address.how == HWP_CFI_UNDEFINED)
		return (struct hwp_rule){ HWP_RULE_OUTERMOST };
	if (entry->is_signal_frame)
		return (struct hwp_rule){ HWP_RULE_SIGNAL };
	if (machine == EM_PPC64 || machine == EM_PPC)
		return condense_for_power(row);
	if (row->cfa_register == cpu->frame_pointer)
		rule.kind = HWP_RULE_FROM_FP;
	else if (row->cfa_register != cpu->stack_pointer)
		rule.kind = HWP_RULE_GENERAL;
	if ((machine != EM_X86_64 && machine != EM_AARCH64) || row->cfa.how != HWP_CFI_IS_OFFSET ||
	    row->registers[cpu->stack_pointer].how != HWP_CFI_UNCHANGED ||
	    !to_words(row->cfa.operand, &rule.cfa) ||
	    !to_slot(&row->registers[cpu->frame_pointer], &rule.saved_fp) ||
	    !to_slot(&row->return_address, &rule.return_address) ||
	    (!rule.return_address && entry->return_register != cpu->link_register))
		rule.kind = HWP_RULE_GENERAL;
	return rule;
}

static HWP_NOINLINE int read_cfi(struct hwpmu_symbols *symbols, const struct hwp_place *place,
				 struct hwp_rule *out)
{
	struct hwp_cfi_entry entry;
	struct hwp_cfi_row row;
	int rc = hwp_find_cfi_row(symbols, place, &entry, &row);

	if (rc > 0)
		*out = condense(place->module->binary->file.machine, &entry, &row);
	return rc;
}

static struct hwp_rule rule_for_go(uint32_t machine, const struct hwp_go_frame *frame)
{
	struct hwp_rule rule = { frame->is_outermost ? HWP_RULE_OUTERMOST : HWP_RULE_GO };

	/* A rule without a size leaves it to the frame pointer. */
	if (machine == EM_AARCH64)
		rule.cfa = !frame->size && !frame->switches_stacks;
	else if (frame->switches_stacks || !to_words(frame->size + HWP_WORD, &rule.cfa))
		rule.cfa = 0;
	return rule;
}

/* On x86-64, glibc has no rules in the two places where a stack begins. */
static int read_libc_gap(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_rule *out)
{
	static const char system_call_and_test[] = "\x0f\x05\x48\x85\xc0";
	static const char landing_pad[] = "\xf3\x0f\x1e\xfa", unlink_context[] = "\x48\x89\xdc";
	const size_t before = 9;
	uint8_t code[17];
	const uint8_t *next = code + before + 1;
	int rc = hwp_location_offset(location) < before
			 ? 0
			 : hwp_read_code(symbols, location - before, code, sizeof(code));

	if (rc <= 0)
		return rc;
	next += memcmp(next, landing_pad, strlen(landing_pad)) == 0 ? strlen(landing_pad) : 0;
	if (memmem(code, before + strlen(system_call_and_test), system_call_and_test,
		   strlen(system_call_and_test)))
		*out = (struct hwp_rule){ HWP_RULE_CLONE, .cfa = 1, .return_address = -1 };
	/* makecontext() plants the very start of this function as a return address. */
	else if (memcmp(next, unlink_context, strlen(unlink_context)) == 0)
		out->kind = HWP_RULE_OUTERMOST;
	return out->kind != HWP_RULE_NONE;
}

/* A static program has the library's code among its own. */
static int may_be_libc(struct hwpmu_symbols *symbols, uint64_t location,
		       const struct hwp_place *place)
{
	struct hwp_place next = { place->module, place->tables, place->address + 1 };
	struct hwp_cfi_entry entry;
	const char *name;
	int rc;

	if (hwp_is_libc(place->module))
		return 1;
	rc = hwp_name_at(symbols, location, &name);
	if (rc < 0 || strstr(name, "clone"))
		return rc < 0 ? rc : 1;
	return hwp_find_cfi_entry(symbols, &next, &entry);
}

static int read_prologue(struct hwpmu_symbols *symbols, uint64_t location,
			 const struct hwp_body *body, struct hwp_rule *out)
{
	size_t size = body ? (size_t)HWP_MIN(location - body->start, MAX_PROLOGUE_BYTES) : 0;
	struct hwp_rule rule = { HWP_RULE_PROLOGUE, .return_address = -1 };
	struct hwp_prologue prologue;
	uint8_t code[MAX_PROLOGUE_BYTES];
	int rc = hwp_read_code(symbols, location, code, 1);

	if (rc > 0 && code[0] == X86_RETURN)
		size = 0;
	if (rc > 0 && size)
		rc = hwp_read_code(symbols, body->start, code, size);
	if (rc <= 0)
		return rc;
	prologue = hwp_read_prologue(code, size);
	if (prologue.keeper == (int)hwp_x86_64.frame_pointer && prologue.size == HWP_WORD)
		return 0;
	rule.keeper = (uint8_t)prologue.keeper;
	if (to_words(prologue.size + HWP_WORD, &rule.cfa) &&
	    (!prologue.saved_fp ||
	     to_slot(&(struct hwp_cfi_column){ -(prologue.saved_fp + HWP_WORD), HWP_CFI_AT_OFFSET },
		     &rule.saved_fp)))
		*out = rule;
	return 0;
}

static int read_code(struct hwpmu_symbols *symbols, uint64_t location,
		     const struct hwp_place *place, struct hwp_rule *out)
{
	uint64_t past_entry = place->address - place->tables->sections.entry_point;
	struct hwp_body *body = NULL;
	int rc = may_be_libc(symbols, location, place);

	if (rc > 0)
		rc = read_libc_gap(symbols, location, out);
	if (rc == 0)
		rc = hwp_body_at(symbols, location, &body);
	if (rc)
		return rc;
	if (past_entry < MAX_ENTRY_BYTES && (!body || hwp_body_holds(body, location - past_entry)))
		out->kind = HWP_RULE_OUTERMOST;
	else if (place->module->binary->file.machine == EM_X86_64)
		rc = read_prologue(symbols, location, body, out);
	return rc;
}

int hwp_learn_rule(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_rule *out)
{
	struct hwp_go_frame go;
	struct hwp_place place;
	uint64_t packed;
	int rc;

	*out = (struct hwp_rule){ HWP_RULE_NONE };
	if (hwp_module_of(symbols, location)->backing != HWP_BACKED_BY_BINARY)
		return 0;
	rc = hwp_find_place(symbols, location, &place);
	if (rc > 0 && hwp_go_find_frame(&place.tables->sections.go, place.address, &go))
		*out = rule_for_go(place.module->binary->file.machine, &go);
	else if (rc > 0 && (rc = read_cfi(symbols, &place, out)) == 0)
		rc = read_code(symbols, location, &place, out);
	/* A lack of descriptors must not end a profile, and may pass. */
	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;
	memcpy(&packed, out, sizeof(packed));
	return hwp_map_set(&symbols->unwinder.rules, location, packed) ? 0 : -ENOMEM;
}

void hwp_unwinder_free(struct hwp_unwinder *unwinder)
{
	hwp_map_free(&unwinder->rules);
	hwp_map_free(&unwinder->endings);
	hwp_map_free(&unwinder->calls);
	hwp_map_free(&unwinder->functions);
}
