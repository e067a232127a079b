#include "jitdump_rig.h"

void dump_put(struct dump *dump, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		dump->bytes[dump->size++] =
			(uint8_t)(value >> 8 * (dump->big_endian ? size - 1 - i : i));
}

void dump_put_text(struct dump *dump, const char *text)
{
	do
		dump_put(dump, (uint8_t)*text, 1);
	while (*text++);
}

void dump_put_head(struct dump *dump, uint32_t kind, size_t body_size, uint64_t time)
{
	dump_put(dump, kind, 4);
	dump_put(dump, 16 + body_size, 4);
	dump_put(dump, time, 8);
}

void dump_put_load(struct dump *dump, uint64_t time, uint64_t address, const char *name)
{
	dump_put_head(dump, 0, 40 + strlen(name) + 1 + 0x80, time);
	dump_put(dump, 0, 8);
	dump_put(dump, address, 8);
	dump_put(dump, address, 8);
	dump_put(dump, 0x80, 8);
	dump_put(dump, time, 8);
	dump_put_text(dump, name);
	dump->size += 0x80;
}

struct dump begin_dump(bool big_endian)
{
	static const uint64_t header[] = { 0x4a695444, 1, 40, 62, 0, RIG_PID, 0, 0, 0, 0 };
	struct dump dump = { .big_endian = big_endian };

	for (size_t i = 0; i < LENGTH(header); i++)
		dump_put(&dump, header[i], 4);
	return dump;
}

struct dump build_dump(bool big_endian, uint64_t line_bias)
{
	static const uint64_t move[] = { 0, 0x2000, 0x1000, 0x2000, 0x80, 10 };
	struct dump dump = begin_dump(big_endian);

	dump_put_head(&dump, 2, 16 + 2 * 16 + sizeof("a.js") + sizeof("\xff"), 10);
	dump_put(&dump, 0x1000, 8);
	dump_put(&dump, 2, 8);
	for (uint64_t row = 0; row < 2; row++) {
		dump_put(&dump, 0x1000 + row * 0x10 + line_bias, 8);
		dump_put(&dump, 5 + row, 4);
		dump_put(&dump, 0, 4);
		dump_put_text(&dump, row ? "\xff" : "a.js");
	}
	dump_put_load(&dump, 10, 0x1000, "old");
	dump_put_head(&dump, 99, 0, 15);
	dump_put_head(&dump, 1, sizeof(move), 20);
	for (size_t i = 0; i < LENGTH(move); i++)
		dump_put(&dump, move[i], 8);
	dump_put_load(&dump, 30, 0x1000, "new");
	return dump;
}

struct hwpmu_symbols *open_runtime(const char *folder, uint32_t flags)
{
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES | flags, folder);

	rig_map(symbols, RIG_PID, 0, 0x1000, 0x9000, "//anon");
	return symbols;
}

const char *place_at(struct hwpmu_symbols *symbols, uint64_t address, uint64_t time)
{
	const struct hwpmu_symbol *symbol = rig_resolve(symbols, RIG_PID, time, address);

	return test_format("%s%s%s", rig_name(symbol),
			   symbol->file ? test_format(" %s:%u", symbol->file, symbol->line) : "",
			   symbol->flags & HWPMU_SYMBOL_AMBIGUOUS ? " or another" : "");
}
