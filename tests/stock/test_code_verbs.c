/*
 * The verbs lbr, ibs and annotate find what the model was told, at objdump's addresses.
 * Machines: zen4 alderlake
 * Kernels: newest
 * Programs: hwpmu objdump filter toy_jit
 */
#include <stdio.h>
#include <stdlib.h>

#include "stock.h"

/* Where x86-64 loads a program whose address is not randomized. */
#define LOAD_ADDRESS UINT64_C(0x555555554000)

#define ASSERT_HAS(text, ...) ck_assert_msg(strstr(text, test_format(__VA_ARGS__)), "%s", text)

struct instruction {
	uint64_t address, target;
};

/* The first instruction of that line of sum_large() whose words fit the pattern. */
static struct instruction find(int line, const char *pattern)
{
	const char *found = stock_shell(
		"objdump -dl --no-show-raw-insn --disassemble=sum_large /opt/filter | "
		"awk '/filter.c:/ { ours = /:%d( |$)/; next } ours && /%s/ { print $1, $3; exit }'",
		line, pattern);
	char *rest;
	struct instruction instruction = { strtoull(found, &rest, 16) };

	ck_assert_msg(*rest == ':', "%s", found);
	instruction.target = strtoull(rest + 1, NULL, 16);
	return instruction;
}

/* Gives what it printed, with single spaces; the log has it as the manual shows it. */
static const char *run(const char *command)
{
	char *text = (char *)stock_shell("%s", command), *kept = text;

	printf("$ %s\n%s\n", command, text);
	fflush(stdout);
	for (const char *at = text; *at; at++)
		if (*at != ' ' || (kept > text && kept[-1] != ' ' && kept[-1] != '\n'))
			*kept++ = *at;
	*kept = '\0';
	return text;
}

/* The guest's files were made in no particular order, and a source must be the older. */
static void prepare(void)
{
	stock_pin(0);
	stock_write("/proc/sys/kernel/randomize_va_space", "0");
	stock_shell("touch /opt/filter");
}

static const char *line_with(const char *text, const char *words)
{
	const char *at = strstr(text, words);

	ck_assert_msg(at, "no \"%s\" in: %s", words, text);
	while (at > text && at[-1] != '\n')
		at--;
	return test_format("%.*s", (int)strcspn(at, "\n"), at);
}

static const char *first_row(const char *text, const char *title)
{
	const char *at = strstr(text, title);

	ck_assert_msg(at, "no \"%s\" in: %s", title, text);
	at = strchr(strchr(at, '\n') + 1, '\n') + 1;
	return test_format("%.*s", (int)strcspn(at, "\n"), at);
}

/* The number in that column of a row, which has no commas or percent sign then. */
static double column(const char *row, int index)
{
	char digits[32] = "";

	while (index--)
		row = strchr(row, ' ') + 1;
	for (size_t length = 0; *row && *row != ' ' && length + 1 < sizeof(digits); row++)
		if (*row != ',')
			digits[length++] = *row;
	return strtod(digits, NULL);
}

STOCK_TEST_IF(lbr_finds_the_mispredicted_branch_and_writes_it_for_compilers, 1, stock_is("intel"))
{
	struct instruction branch = find(15, "\\tj"), jump = find(16, "\\tj");
	const char *output, *row;

	prepare();
	/* The two take turns in the records, so every other one of the branch's is mispredicted. */
	stock_model("branch_from=%" PRIu64 " branch_to=%" PRIu64 " jump_from=%" PRIu64
		    " jump_to=%" PRIu64 " mispredict_every=4 branch_cycles=12 jump_cycles=3",
		    LOAD_ADDRESS + branch.address, LOAD_ADDRESS + branch.target,
		    LOAD_ADDRESS + jump.address, LOAD_ADDRESS + jump.target);
	stock_become_user(2);
	output = run("hwpmu lbr -o filter.preagg -o filter.profgen filter");
	ASSERT_HAS(output, "hardware: Intel architectural LBR, 32 branches deep");
	row = first_row(output, "Mispredicted branches");
	ASSERT_HAS(row, " 50.0%% sum_large filter.c:15 sum_large filter.c:14");
	ASSERT_HAS(first_row(output, "Costliest runs"), " 12.0 sum_large filter.c:14 ");
	ASSERT_HAS(stock_read("filter.preagg"), "B %" PRIx64 " %" PRIx64 " %.0f %.0f\n",
		   branch.address, branch.target, column(row, 1), column(row, 2));
	ASSERT_HAS(stock_read("filter.profgen"), ":%.0f\n", column(row, 1));
	output = run("hwpmu annotate sum_large --branches filter");
	ASSERT_HAS(output, " 50.0%% %" PRIx64 " j", branch.address);
	ASSERT_HAS(output, "filter.c:15 if (values[i] >= limit)\n");
	stock_shell("ln -sf /opt/filter .");
	stock_assert_matches(stock_run_block("python3", "doc/guide-branches.md", "hwpmu.open_lbr("),
			     " 50\\.0% +sum_large filter\\.c:15 +sum_large filter\\.c:14$");
	ASSERT_HAS(run("hwpmu lbr"), "from MSR 0x1500\n");
}

STOCK_TEST_IF(ibs_finds_the_load_and_the_branch, 1, stock_is("amd"))
{
	uint64_t load = find(15, "[(]%r").address, branch = find(15, "\\tj").address;
	uint64_t values =
		strtoull(stock_shell("objdump -t /opt/filter | grep ' values$'"), NULL, 16);
	const char *output, *row;

	prepare();
	stock_model("ibs_decode=1 code=%" PRIu64 "-%" PRIu64 " level=4 latency=300 data=%" PRIu64
		    " data_size=16384",
		    LOAD_ADDRESS + load, LOAD_ADDRESS + load + 1, LOAD_ADDRESS + values);
	stock_model("code=%" PRIu64 "-%" PRIu64 " ibs_mispredict_every=2", LOAD_ADDRESS + branch,
		    LOAD_ADDRESS + branch + 1);
	stock_become_user(2);
	output = run("hwpmu ibs -n 4 filter");
	row = first_row(output, "Loads that waited longest");
	ASSERT_HAS(row, " 0 300 %" PRIx64 " sum_large+", load);
	ck_assert(column(row, 1) >= 5 && column(row, 1) == column(row, 4));
	ASSERT_HAS(first_row(output, "Data that was waited for"), " 300 values");
	row = first_row(output, "Mispredicted branches");
	ASSERT_HAS(row, "%% %" PRIx64 " sum_large+", branch);
	ck_assert_double_eq_tol(column(row, 2), column(row, 1) / 2, 2.5);
	output = run("hwpmu annotate sum_large --ibs filter");
	ASSERT_HAS(output, " 0 300 %" PRIx64 " mov (%%r", load);
	ck_assert_msg(!strstr(output, "not precise"), "%s", output);
}

STOCK_TEST_IF(ibs_shows_where_generated_code_spends_time_and_misses, 1, stock_is("amd"))
{
	const char *output, *row;

	stock_model("ibs_decode=1 code=0x10000040-0x10000080 level=4 latency=280 "
		    "fetch_level=3 fetch_latency=45 fetch_tlb=1");
	stock_pin(0);
	stock_become_user(2);
	output = run("hwpmu ibs -n 6 toy_jit");
	ASSERT_HAS(first_row(output, "Hottest instructions"), " find_neighbours+");
	ASSERT_HAS(first_row(output, "Loads that waited"), " 280 10000040 find_neighbours+0x0 ");
	ASSERT_HAS(line_with(output, "update_physics+0x0"), " 0 0 0 0 10000000 ");

	output = run("hwpmu ibs --fetch -n 3 toy_jit");
	row = first_row(output, "Functions that took longest");
	ck_assert_double_eq_tol(column(row, 0), 75, 5);
	/* The op cache, the three caches, the two TLBs and the cycles. */
	ASSERT_HAS(row, " 0 %.0f %.0f 0 %.0f 0 45 find_neighbours", column(row, 1), column(row, 1),
		   column(row, 1));
	ASSERT_HAS(line_with(output, " update_physics "), " 0 0 0 0 0 0 12 ");
}

STOCK_TEST_IF(a_python_cell_has_its_time_and_misses_by_line, 1, stock_is("amd"))
{
	const char *output;

	stock_become_user(2);
	stock_shell("cat >cell.py <<'END'\n"
		    "import array, hwpmu\n\n"
		    "grid = array.array('d', bytes(1 << 20)); open('/proc/model', 'w')"
		    ".write(f'data={grid.buffer_info()[0]} level=4 latency=300')\n"
		    "with hwpmu.profile(objects={'grid': grid}) as profile:\n"
		    "    for _ in range(6):\n"
		    "        largest = max(list(grid))\n"
		    "print(profile.lines(1))\n"
		    "print(profile.accesses(1))\n"
		    "END");
	output = run("python3 cell.py");
	ck_assert_double_gt(column(first_row(output, "\nself total"), 0), 50);
	ASSERT_HAS(first_row(output, "\nself total"), " cell.py:6 ");
	ASSERT_HAS(line_with(output, " grid "), " 100.0%% 0.0%% 0.0%% ");
	ASSERT_HAS(line_with(output, " grid "), " 300 300 300 grid <module> cell.py:6 ");
}
