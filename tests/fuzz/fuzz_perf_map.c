/* perf-PID.map, as runtimes write it and as editors save it. */
#include "fuzz.h"
#include "symbol/jit/function_name.h"
#include "symbol/jit/map_history.h"

void fuzz_prepare(void)
{
	fuzz_seed_text("1000 80 first\n2000 20 LazyCompile:*second a.js:3\n1040 100 over both\n");
	fuzz_seed_text("\xef\xbb\xbf"
		       "0x1000  0X8A\tgröße\r\n\r\n0x0000000000002000 0x20 last");
	fuzz_seed_text("ffffffffffffff00 ff top\n1000 0 empty\nnot a line\n3000 1 _RNvC1d1f\n");
	fuzz_seed_text("JS:*'f a.js:1:2");
	fuzz_seed_text("void [a] A::F()[QuickJitted]");
}

static void check_answer(struct hwp_map_answer answer, uint64_t address)
{
	ck_assert(!answer.line || address - answer.line->address < answer.line->length);
}

/* Each four bytes are a change of a file that is followed, with a line and a sample. */
static void follow(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "JS:~f a:1", "JS:*f a:1", "g", "h" };
	struct hwp_map_history history = { 0 };

	for (uint64_t at = 0; at + 4 <= size && at < 1024; at += 4) {
		uint8_t bits = data[at];
		struct hwp_map_change change = { at, at + (bits & 7), at + (bits & 1), bits & 8 };
		struct hwpmu_jit_code line = { .address = data[at + 1],
					       .length = 1 + data[at + 2] % 32,
					       .name = names[bits >> 6] };
		uint64_t offset, address;

		ck_assert(hwp_history_begin(&history, &change));
		ck_assert((bits & 16) || hwp_history_add(&history, &line));
		hwp_history_end(&history, bits & 32);
		check_answer(hwp_history_first(&history, data[at + 3]), data[at + 3]);
		if (hwp_history_locate(&history, data[at + 3], data[at + 2], &offset) > 0) {
			check_answer(hwp_history_describe(&history, offset, &address),
				     data[at + 3]);
			ck_assert(address == data[at + 3]);
		}
	}
	hwp_history_free(&history);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct hwp_pool pool = { 0 };

	fuzz_load_code(data, size);
	follow(data, size);
	fuzz_touch_text(hwp_function_name(&pool, fuzz_text(data, size)));
	hwp_pool_free(&pool);
}
