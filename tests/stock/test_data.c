/*
 * The command names the data that misses, and finds false sharing, in programs that know nothing of
 * hwpmu. The guides show what these tests print.
 * Machines: zen4 zen5 intel
 * Kernels: newest
 * Programs: hwpmu orders counting
 */
#include "stock.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <unistd.h>

/* Where x86-64 loads a position-independent program while addresses are not randomized. */
#define PIE_BASE UINT64_C(0x555555554000)
#define PAGE 4096

static const char *image;

static void load(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	image = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
	ck_assert(image != MAP_FAILED);
	close(fd);
	ck_assert_int_ge(personality(ADDR_NO_RANDOMIZE), 0);
}

/* With the address that it will have. */
static Elf64_Sym symbol(const char *name)
{
	const Elf64_Ehdr *header = (const void *)image;
	const Elf64_Shdr *sections = (const void *)(image + header->e_shoff), *table = sections;
	const Elf64_Sym *at;
	Elf64_Sym found;

	while (table->sh_type != SHT_SYMTAB)
		table++;
	at = (const void *)(image + table->sh_offset);
	while (strcmp(image + sections[table->sh_link].sh_offset + at->st_name, name) != 0)
		ck_assert((const char *)++at < image + table->sh_offset + table->sh_size);
	found = *at;
	found.st_value += header->e_type == ET_DYN ? PIE_BASE : 0;
	return found;
}

static void script(const char *function, uint64_t data, uint64_t size, const char *outcome)
{
	Elf64_Sym code = symbol(function);

	stock_model("code=%" PRIu64 "-%" PRIu64 " data=%" PRIu64 " data_size=%" PRIu64 " %s",
		    code.st_value, code.st_value + code.st_size, data, size, outcome);
}

static const char *run_as_user(const char *command)
{
	const char *output;

	stock_become_user(2);
	output = stock_shell("%s", command);
	printf("$ %s\n%s\n", command, output);
	fflush(stdout);
	return output;
}

/* Run alone, it also opens the first hardware event since boot, before which Linux hides PEBS. */
STOCK_TEST(one_command_ranks_the_field_that_misses_first)
{
	const char *output;

	load("/opt/orders");
	stock_pin(0);
	script("total_price", symbol("orders").st_value + sizeof(long), symbol("orders").st_size,
	       "level=4 latency=310 ibs_tlb=2");
	script("total_rate", symbol("rates").st_value, symbol("rates").st_size, "level=1");
	script("total_of", (symbol("_end").st_value / PAGE + 2) * PAGE, 4 * PAGE,
	       "level=2 latency=14");
	output = run_as_user("hwpmu profile --memory orders");
	stock_assert_matches(
		output, "module\n.* 310 +310 +310  orders\\.price +total_price orders\\.c:26 ");
	stock_assert_matches(
		output, "% +0\\.0% +[0-9.]+% .* 14 +14 +14  \\[heap] +total_of orders\\.c:42 ");
	stock_assert_matches(output, " rates +total_rate orders\\.c:34 ");
}

STOCK_TEST_EACH(one_command_tells_false_sharing_from_true, 2)
{
	static const char *const commands[] = {
		"hwpmu profile --memory --table cache-lines counting",
		"hwpmu record --memory -o /tmp/counting.data counting && "
		"hwpmu report --table cache-lines /tmp/counting.data",
	};
	static const char contended[] = "level=3 modified=1 latency=120";
	const char *output;
	uint64_t stats;

	/* The emulator runs CPUs in turns, so a reader on the other one may let a ring overflow. */
	stock_pin(0);
	load("/opt/counting");
	stats = symbol("stats").st_value;
	script("reader", stats, 1, contended);
	script("writer", stats + sizeof(long), 1, contended);
	script("count_request", symbol("requests").st_value, 1, contended);
	output = run_as_user(commands[_i]);
	stock_assert_matches(output,
			     test_format("from\n.* 120 .* false +0x%" PRIx64 " +stats +2 threads\n"
					 ".* \\+0 +stats\\.reads +[0-9]+ +reader counting\\.c:24\n"
					 ".* \\+8 +stats\\.writes +[0-9]+ +writer counting\\.c:31\n"
					 ".* 120 .* true +0x%" PRIx64 " +requests +2 threads\n"
					 ".* \\+0 +requests +[0-9]+, [0-9]+ +count_request ",
					 stats, symbol("requests").st_value));
	if (_i == 0 && stock_is("zen4")) {
		stock_shell("ln -sf /opt/counting .");
		output = stock_run_block("python3", "doc/guide-false-sharing.md", "cache_lines(");
		stock_assert_matches(output, " false [1-9][0-9]*\n +[08] stats\\.[a-z]+ ");
	}
}
