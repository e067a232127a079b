/* Rust's v0 names, printed as Rust's own backtraces print them: without hashes. */
#include <inttypes.h>
#include <string.h>

#include "core/parse.h"
#include "symbol/demangle/demangle.h"
#include "text/utf8.h"

#define MAX_DEPTH 200
/* Back references can make a short name stand for a vast one. */
#define MAX_STEPS 100000
#define MAX_LIFETIMES 1000

struct parser {
	const char *name;
	size_t at, length;
	struct hwp_text *out;
	unsigned hidden; /* above 0 inside a part that is not printed */
	unsigned depth, steps;
	uint64_t lifetimes; /* those bound by the enclosing `for<>` */
	bool failed;
};

struct identifier {
	const char *text;
	size_t length;
	bool is_punycode;
};

typedef void (*rule)(struct parser *parser);

static void type(struct parser *parser);
static void type_path(struct parser *parser);
static void value_path(struct parser *parser);
static void constant(struct parser *parser);

static char next(struct parser *parser)
{
	parser->failed |= parser->at >= parser->length;
	return (char)(parser->failed ? '\0' : parser->name[parser->at++]);
}

static bool accept(struct parser *parser, char wanted)
{
	bool found = !parser->failed && parser->name[parser->at] == wanted;

	parser->at += found;
	return found;
}

static void print(struct parser *parser, const char *text)
{
	if (!parser->hidden)
		hwp_text_puts(parser->out, text);
}

static void print_number(struct parser *parser, uint64_t number)
{
	if (!parser->hidden)
		hwp_text_printf(parser->out, "%" PRIu64, number);
}

/* Every nested rule goes through here, which bounds the stack, the time and the output. */
static void apply(struct parser *parser, rule inner)
{
	parser->failed |= ++parser->steps > MAX_STEPS || parser->depth >= MAX_DEPTH ||
			  parser->out->length > HWP_MAX_DEMANGLED_BYTES;
	if (parser->failed)
		return;
	parser->depth++;
	inner(parser);
	parser->depth--;
}

static size_t list(struct parser *parser, rule item, const char *separator)
{
	size_t count = 0;

	while (!parser->failed && !accept(parser, 'E')) {
		print(parser, count++ ? separator : "");
		apply(parser, item);
	}
	return count;
}

static uint64_t base62(struct parser *parser)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t number = 0;

	if (accept(parser, '_'))
		return 0;
	while (!parser->failed && !accept(parser, '_')) {
		const char *digit = memchr(digits, next(parser), sizeof(digits) - 1);

		parser->failed |= !digit || __builtin_mul_overflow(number, 62, &number) ||
				  __builtin_add_overflow(number, digit - digits, &number);
	}
	return number + 1;
}

static uint64_t tagged_number(struct parser *parser, char tag)
{
	return accept(parser, tag) ? base62(parser) + 1 : 0;
}

static void back_reference(struct parser *parser, rule target)
{
	size_t here = parser->at - 1;
	uint64_t there = base62(parser);
	size_t resume = parser->at;

	parser->failed |= there >= here;
	if (parser->failed || parser->hidden)
		return;
	parser->at = (size_t)there;
	apply(parser, target);
	parser->at = resume;
}

static struct identifier scan_identifier(struct parser *parser)
{
	struct identifier identifier = { .text = "", .is_punycode = accept(parser, 'u') };
	const char *at = parser->name + parser->at;
	uint64_t length = 0;

	if (*at == '0')
		at++;
	else
		parser->failed |= !hwp_scan_u64(&at, 10, &length);
	at += *at == '_';
	parser->failed |= length > parser->length - (size_t)(at - parser->name);
	if (!parser->failed) {
		identifier.text = at;
		identifier.length = (size_t)length;
		parser->at = (size_t)(at - parser->name) + identifier.length;
	}
	return identifier;
}

static void print_identifier(struct parser *parser, struct identifier identifier)
{
	if (parser->hidden)
		return;
	if (identifier.is_punycode)
		parser->failed |=
			!hwp_add_punycode(parser->out, identifier.text, identifier.length);
	else
		hwp_text_add(parser->out, identifier.text, identifier.length);
}

static void print_lifetime(struct parser *parser, uint64_t index)
{
	uint64_t place = parser->lifetimes - index;

	parser->failed |= index > parser->lifetimes;
	print(parser, "'");
	if (index && place < 26) {
		print(parser, (const char[]){ (char)('a' + place), '\0' });
		return;
	}
	print(parser, "_");
	if (index)
		print_number(parser, place);
}

static void with_binder(struct parser *parser, rule body)
{
	uint64_t outer = parser->lifetimes;
	uint64_t count = tagged_number(parser, 'G');

	parser->failed |= count > MAX_LIFETIMES - outer;
	for (uint64_t i = 0; !parser->failed && i < count; i++) {
		print(parser, i ? ", " : "for<");
		parser->lifetimes++;
		print_lifetime(parser, 1);
	}
	print(parser, count ? "> " : "");
	apply(parser, body);
	parser->lifetimes = outer;
}

static void generic_argument(struct parser *parser)
{
	if (accept(parser, 'L'))
		print_lifetime(parser, base62(parser));
	else
		apply(parser, accept(parser, 'K') ? constant : type);
}

static void nested_path(struct parser *parser, rule parent)
{
	char space = next(parser);
	struct identifier name;
	uint64_t number;

	apply(parser, parent);
	number = tagged_number(parser, 's');
	name = scan_identifier(parser);
	if (space >= 'a' && space <= 'z') {
		print(parser, name.length ? "::" : "");
		print_identifier(parser, name);
		return;
	}
	parser->failed |= space < 'A' || space > 'Z';
	print(parser, "::{");
	if (space == 'C' || space == 'S')
		print(parser, space == 'C' ? "closure" : "shim");
	else
		print(parser, (const char[]){ space, '\0' });
	print(parser, name.length ? ":" : "");
	print_identifier(parser, name);
	print(parser, "#");
	print_number(parser, number);
	print(parser, "}");
}

static void impl_path(struct parser *parser, char tag)
{
	if (tag != 'Y') {
		tagged_number(parser, 's');
		parser->hidden++;
		apply(parser, type_path);
		parser->hidden--;
	}
	print(parser, "<");
	apply(parser, type);
	if (tag != 'M') {
		print(parser, " as ");
		apply(parser, type_path);
	}
	print(parser, ">");
}

static void path(struct parser *parser, rule self, const char *before_arguments)
{
	char tag = next(parser);

	if (tag == 'C') {
		tagged_number(parser, 's');
		print_identifier(parser, scan_identifier(parser));
	} else if (tag == 'N') {
		nested_path(parser, self);
	} else if (tag == 'M' || tag == 'X' || tag == 'Y') {
		impl_path(parser, tag);
	} else if (tag == 'I') {
		apply(parser, self);
		print(parser, before_arguments);
		list(parser, generic_argument, ", ");
		print(parser, ">");
	} else if (tag == 'B') {
		back_reference(parser, self);
	} else {
		parser->failed = true;
	}
}

static void value_path(struct parser *parser)
{
	path(parser, value_path, "::<");
}

static void type_path(struct parser *parser)
{
	path(parser, type_path, "<");
}

static void print_abi(struct parser *parser)
{
	struct identifier abi =
		accept(parser, 'C') ? (struct identifier){ "C", 1 } : scan_identifier(parser);

	print(parser, "extern \"");
	for (size_t i = 0; i < abi.length; i++)
		print(parser, abi.text[i] == '_' ? "-" : (const char[]){ abi.text[i], '\0' });
	print(parser, "\" ");
}

static void signature(struct parser *parser)
{
	print(parser, accept(parser, 'U') ? "unsafe " : "");
	if (accept(parser, 'K'))
		print_abi(parser);
	print(parser, "fn(");
	list(parser, type, ", ");
	print(parser, ")");
	if (!accept(parser, 'u')) {
		print(parser, " -> ");
		apply(parser, type);
	}
}

/* A trait's associated types join its generic arguments, inside one pair of brackets. */
static void dyn_trait(struct parser *parser)
{
	struct hwp_text *out = parser->out;
	size_t start = out->length;

	apply(parser, type_path);
	while (accept(parser, 'p')) {
		bool has_brackets = !parser->hidden && !out->failed && out->length > start &&
				    out->data[out->length - 1] == '>';

		out->length -= has_brackets;
		print(parser, has_brackets ? ", " : "<");
		print_identifier(parser, scan_identifier(parser));
		print(parser, " = ");
		apply(parser, accept(parser, 'K') ? constant : type);
		print(parser, ">");
	}
}

static void dyn_traits(struct parser *parser)
{
	list(parser, dyn_trait, " + ");
}

static void dyn_type(struct parser *parser)
{
	uint64_t lifetime;

	print(parser, "dyn ");
	with_binder(parser, dyn_traits);
	parser->failed |= !accept(parser, 'L');
	lifetime = base62(parser);
	if (lifetime) {
		print(parser, " + ");
		print_lifetime(parser, lifetime);
	}
}

static void reference_type(struct parser *parser, bool is_mutable)
{
	uint64_t lifetime = accept(parser, 'L') ? base62(parser) : 0;

	print(parser, "&");
	if (lifetime) {
		print_lifetime(parser, lifetime);
		print(parser, " ");
	}
	print(parser, is_mutable ? "mut " : "");
	apply(parser, type);
}

static const char *basic_type(char tag)
{
	static const char *const names[26] = {
		"i8",	 "bool", "char", "f64", "str",	"f32",	NULL,  "u8", "isize",
		"usize", NULL,	 "i32",	 "u32", "i128", "u128", "_",   NULL, NULL,
		"i16",	 "u16",	 "()",	 "...", NULL,	"i64",	"u64", "!",
	};

	return tag >= 'a' && tag <= 'z' ? names[tag - 'a'] : NULL;
}

static void type(struct parser *parser)
{
	char tag = next(parser);

	if (basic_type(tag)) {
		print(parser, basic_type(tag));
	} else if (tag == 'R' || tag == 'Q') {
		reference_type(parser, tag == 'Q');
	} else if (tag == 'P' || tag == 'O') {
		print(parser, tag == 'P' ? "*const " : "*mut ");
		apply(parser, type);
	} else if (tag == 'A' || tag == 'S') {
		print(parser, "[");
		apply(parser, type);
		if (tag == 'A') {
			print(parser, "; ");
			apply(parser, constant);
		}
		print(parser, "]");
	} else if (tag == 'T') {
		print(parser, "(");
		print(parser, list(parser, type, ", ") == 1 ? ",)" : ")");
	} else if (tag == 'F') {
		with_binder(parser, signature);
	} else if (tag == 'D') {
		dyn_type(parser);
	} else if (tag == 'B') {
		back_reference(parser, type);
	} else if (tag) {
		parser->at--;
		apply(parser, type_path);
	}
}

static void print_character(struct parser *parser, uint64_t code)
{
	print(parser, code == '\'' || code == '\\' ? "'\\" : "'");
	if (!parser->hidden && !hwp_utf8_add(parser->out, code))
		hwp_text_printf(parser->out, "\\u{%" PRIx64 "}", code);
	print(parser, "'");
}

/* The kinds that stable Rust allows as generic arguments. */
static void constant(struct parser *parser)
{
	char tag = next(parser);
	const char *digits, *end;
	uint64_t value = 0;

	if (tag == 'B' || tag == 'p') {
		if (tag == 'B')
			back_reference(parser, constant);
		else
			print(parser, "_");
		return;
	}
	parser->failed |= !strchr("ahijlmnostxybc", tag);
	print(parser, accept(parser, 'n') ? "-" : "");
	digits = end = parser->name + parser->at;
	parser->at += strspn(digits, "0123456789abcdef");
	if (!hwp_scan_u64(&end, 16, &value) && *digits != '_') {
		print(parser, "0x");
		print_identifier(parser,
				 (struct identifier){ digits, strspn(digits, "0123456789abcdef") });
	} else if (tag == 'b') {
		print(parser, value ? "true" : "false");
	} else if (tag == 'c') {
		print_character(parser, value);
	} else {
		print_number(parser, value);
	}
	parser->failed |= !accept(parser, '_');
}

bool hwp_demangle_rust_v0(const char *name, struct hwp_text *out)
{
	struct parser parser = { .name = name, .length = strlen(name), .out = out };

	apply(&parser, value_path);
	/* The crate that instantiated it may follow, and then a suffix such as ".llvm.123". */
	if (name[parser.at] >= 'A' && name[parser.at] <= 'Z') {
		parser.hidden++;
		apply(&parser, type_path);
	}
	return !parser.failed && strchr(".$", name[parser.at]);
}
