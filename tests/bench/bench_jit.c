/*
 * Registers 200,000 pieces of code, and resolves 1 M samples in them, in random order.
 * With "reuse", 100 generations of 2,000 functions take turns in the same memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

#define FUNCTIONS 200000
#define SAMPLES 1000000
#define HEAP UINT64_C(0x10000000)

static struct function {
	uint64_t address, length, time;
	char name[40];
} functions[FUNCTIONS];

static struct {
	uint64_t address, time;
	const char *found;
	uint32_t function;
} samples[SAMPLES];

static struct hwpmu_error err;

static void check(int rc)
{
	if (rc >= 0)
		return;
	fprintf(stderr, "%s\n", err.message);
	exit(EXIT_FAILURE);
}

static uint32_t random_below(uint64_t bound)
{
	static uint64_t state;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)((state >> 33) % bound);
}

static void plan(uint32_t per_generation)
{
	uint64_t address = HEAP;

	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		struct function *function = &functions[i];

		function->address = i % per_generation ? address : HEAP;
		/* From 16 bytes to 8 KiB, most of them small. */
		function->length = 16 * (1 + random_below(UINT64_C(4) << random_below(8)));
		function->time = i + 1;
		snprintf(function->name, sizeof(function->name), "wasm[0]::function[%u]", i);
		address = function->address + function->length;
	}
	for (size_t i = 0; i < SAMPLES; i++) {
		uint32_t chosen = random_below(FUNCTIONS);

		samples[i].function = chosen;
		samples[i].address =
			functions[chosen].address + random_below(functions[chosen].length);
		samples[i].time = (uint64_t)(chosen / per_generation + 1) * per_generation;
	}
}

__attribute__((noinline)) static void register_all(struct hwpmu_jit *jit)
{
	for (const struct function *at = functions; at < functions + FUNCTIONS; at++) {
		HWPMU_OPTS(hwpmu_jit_code, code, .address = at->address, .length = at->length,
			   .time = at->time, .name = at->name);

		check(hwpmu_jit_add(jit, &code, &err));
	}
}

__attribute__((noinline)) static void find_all(struct hwpmu_jit *jit)
{
	HWPMU_OPTS(hwpmu_jit_match, match);

	for (size_t i = 0; i < SAMPLES; i++) {
		check(hwpmu_jit_find(jit, samples[i].address, samples[i].time, &match, &err));
		samples[i].found = match.name;
	}
}

__attribute__((noinline)) static void resolve_all(struct hwpmu_symbols *symbols, uint32_t pid)
{
	const struct hwpmu_symbol *symbol;

	for (size_t i = 0; i < SAMPLES; i++) {
		check(hwpmu_symbols_resolve(symbols, pid, samples[i].time, samples[i].address,
					    &symbol, &err));
		samples[i].found = symbol->function;
	}
}

static void check_names(void)
{
	for (size_t i = 0; i < SAMPLES; i++) {
		const char *name = functions[samples[i].function].name;

		if (samples[i].found && strcmp(samples[i].found, name) == 0)
			continue;
		fprintf(stderr, "sample %zu is not in %s\n", i, name);
		exit(EXIT_FAILURE);
	}
}

static void resolve_through_stream(struct hwpmu_jit *jit)
{
	HWPMU_OPTS(hwpmu_sampler_opts, sampler, .flags = HWPMU_LIVE_STOPPED | HWPMU_LIVE_USER_ONLY);
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .jit = jit);
	struct hwpmu_symbols *symbols;
	struct hwpmu_stream *stream;

	check(hwpmu_open_sampler(NULL, &sampler, &stream, &err));
	check(hwpmu_symbols_open(stream, &opts, &symbols, &err));
	resolve_all(symbols, (uint32_t)getpid());
	check_names();
	hwpmu_symbols_close(symbols);
	hwpmu_stream_close(stream);
}

/* Usage: bench_jit fresh|reuse add|find|resolve */
int main(int argc, char **argv)
{
	struct hwpmu_jit *jit;

	if (argc != 3)
		return EXIT_FAILURE;
	plan(strcmp(argv[1], "reuse") == 0 ? FUNCTIONS / 100 : FUNCTIONS);
	check(hwpmu_jit_open(NULL, NULL, &jit, &err));
	register_all(jit);
	if (strcmp(argv[2], "add") == 0)
		return 0;
	if (strcmp(argv[2], "find") == 0) {
		find_all(jit);
		check_names();
	} else {
		resolve_through_stream(jit);
	}
	hwpmu_jit_close(jit);
	return 0;
}
