/* Notes that say how to make a runtime name its code. */
#include <string.h>

#include "core/parse.h"
#include "symbol/jit/function_name.h"
#include "symbol/jit/run_code.h"

/* Less than this, or than one for so many samples, is a stray frame in some trampoline. */
#define MIN_UNNAMED 8
#define SAMPLES_PER_UNNAMED 100

/* An awaited address has the count of its frames, and above that how many count as unnamed. */
#define COUNT_BITS 32

static const char *const advice_texts[HWP_RUNTIMES] = {
	[HWP_RUNTIME_OTHER] = "some generated code has no names; make its runtime write a perf map "
			      "or a jitdump, or register the code with hwpmu",
	[HWP_RUNTIME_NODE] = "JavaScript code has no names; start Node.js with "
			     "`--perf-basic-prof --interpreted-frames-native-stack`",
	[HWP_RUNTIME_JVM] = "Java code has no names; start the JVM with "
			    "`-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`, or run "
			    "`jcmd PID Compiler.perfmap` before the profile is read; "
			    "its stacks need `-XX:+PreserveFramePointer`",
	[HWP_RUNTIME_DOTNET] = ".NET code has no names; start the program with "
			       "`DOTNET_PerfMapEnabled=1` in its environment",
};

enum hwp_runtime hwp_runtime_of(const struct hwpmu_record *record)
{
	static const struct {
		const char *name;
		bool is_prefix;
		enum hwp_runtime runtime;
	} signs[] = {
		{ "node", false, HWP_RUNTIME_NODE },
		{ "nodejs", false, HWP_RUNTIME_NODE },
		{ "libnode.so", true, HWP_RUNTIME_NODE },
		{ "java", false, HWP_RUNTIME_JVM },
		{ "libjvm.so", true, HWP_RUNTIME_JVM },
		{ "dotnet", false, HWP_RUNTIME_DOTNET },
		{ "libcoreclr.so", true, HWP_RUNTIME_DOTNET },
		{ "memfd:doublemapper", true, HWP_RUNTIME_DOTNET },
	};
	const char *slash = strrchr(record->name, '/');
	const char *name = slash ? slash + 1 : record->name;

	if (record->kind == HWPMU_RECORD_NAME ? record->pid != record->tid
					      : record->flags & HWPMU_RECORD_IS_DATA)
		return HWP_RUNTIME_OTHER;
	for (size_t i = 0; i < HWP_LENGTH(signs); i++) {
		size_t length = strlen(signs[i].name);

		if (strncmp(name, signs[i].name, length) == 0 &&
		    (signs[i].is_prefix || !name[length] ||
		     strcmp(name + length, " (deleted)") == 0))
			return signs[i].runtime;
	}
	return HWP_RUNTIME_OTHER;
}

/*
 * V8 lists the bytecode of each function that it interprets. If it is told to, it also gives each a
 * copy of the interpreter's entry, and only that puts the function on the stack.
 */
void hwp_advice_see_line(struct hwp_map_file *map, const struct hwpmu_jit_code *line)
{
	static const char entry[] = "Builtin:InterpreterEntryTrampoline";

	if (hwp_starts_with(line->name, entry)) {
		map->trampoline_lengths[line->name[strlen(entry)] != '\0'] = line->length;
	} else if (hwp_is_interpreted(line->name)) {
		map->interpreted++;
		map->trampolines += line->length == map->trampoline_lengths[0] ||
				    line->length == map->trampoline_lengths[1];
	}
}

int hwp_advice_check_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_map_file *map = &run->code->map;

	if (map->is_advised_on || !map->trampoline_lengths[0] ||
	    map->trampolines * 8 >= map->interpreted)
		return 0;
	if (hwp_symbols_note(symbols,
			     "JavaScript functions have no names while they are interpreted; "
			     "start Node.js with `--interpreted-frames-native-stack` too") < 0)
		return -ENOMEM;
	map->is_advised_on = true;
	return 0;
}

int hwp_advice_await(struct hwp_program_run *run, uint64_t address)
{
	uint64_t *counts = hwp_map_find(&run->code->awaited, address);

	if (!counts)
		return hwp_map_set(&run->code->awaited, address, 1) ? 0 : -ENOMEM;
	*counts += (uint32_t)*counts != UINT32_MAX;
	return 0;
}

/* Makes `*shown` the note `wanted`, or none. Names may come after a note has said that they lack.
 */
static int show(struct hwpmu_symbols *symbols, const char **shown, const char *wanted)
{
	size_t kept = 0;

	if (*shown == wanted)
		return 0;
	for (size_t i = 0; i < symbols->notes.count; i++)
		if (!*shown || strcmp(symbols->notes.items[i], *shown) != 0)
			symbols->notes.items[kept++] = symbols->notes.items[i];
	symbols->notes.count = kept;
	*shown = NULL;
	if (wanted && hwp_symbols_note(symbols, "%s", wanted) < 0)
		return -ENOMEM;
	*shown = wanted;
	return 0;
}

static enum hwp_runtime runtime_of_run(struct hwpmu_symbols *symbols,
				       const struct hwp_program_run *run)
{
	uint64_t forked_at;

	for (int forks = 0; run && forks < HWP_MAX_FORKS; forks++) {
		if (run->runtime)
			return run->runtime;
		run = hwp_run_parent(symbols, run, &forked_at);
	}
	return HWP_RUNTIME_OTHER;
}

int hwp_advice_settle(struct hwpmu_symbols *symbols, struct hwp_program_run *run, uint64_t address,
		      bool is_named)
{
	struct hwp_run_code *code = run->code;
	uint64_t *counts = hwp_map_find(&code->awaited, address);
	struct hwp_advice *advice;
	bool is_worth_it;
	int rc;

	if (counts) {
		uint64_t frames = (uint32_t)*counts, unnamed = is_named ? 0 : frames;

		code->unnamed += unnamed - (*counts >> COUNT_BITS);
		*counts = unnamed << COUNT_BITS | frames;
	}
	if (!code->advised)
		code->advised_runtime = runtime_of_run(symbols, run);
	advice = &symbols->generated.advice[code->advised_runtime];
	advice->unnamed -= code->advised;
	/* A runtime that names most of its code needs no flag, nor one that announced a jitdump. */
	code->advised = code->unnamed * 2 > code->frames && !code->dumps ? code->unnamed : 0;
	advice->unnamed += code->advised;
	is_worth_it = advice->unnamed >= MIN_UNNAMED &&
		      advice->unnamed >= symbols->generated.samples / SAMPLES_PER_UNNAMED;
	rc = show(symbols, &code->shown_refusal, code->unnamed ? code->map.refusal : NULL);
	if (rc < 0)
		return rc;
	return show(symbols, &advice->note,
		    is_worth_it ? advice_texts[code->advised_runtime] : NULL);
}

void hwp_advice_forget(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	if (run) {
		hwp_map_free(&run->code->awaited);
		run->code->frames = run->code->unnamed = run->code->advised = 0;
		show(symbols, &run->code->shown_refusal, NULL);
		return;
	}
	symbols->generated.samples = 0;
	for (size_t i = 0; i < HWP_RUNTIMES; i++) {
		symbols->generated.advice[i].unnamed = 0;
		show(symbols, &symbols->generated.advice[i].note, NULL);
	}
}
