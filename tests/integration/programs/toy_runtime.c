/*
 * A runtime that does what its arguments say, in order. Its code lies in slots at fixed addresses,
 * so that the lines of one process would fit another.
 *
 *   list=SLOT,NAME   adds a line to the perf map      run=SLOT,MS   uses CPU time there
 *   rewrite          empties the map                  delete        deletes it
 *   rest=MS          sleeps                           root=FOLDER   changes the root
 *   fork             the child goes on                exec          a new program goes on
 *   user=ID          becomes that user                wait          prints its pid, reads a line
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CODE ((char *)0x20000000)
#define SLOTS 4
#define SLOT_BYTES 64

/* void count_down(uint64_t n) { while (--n); } */
#if defined(__x86_64__)
static const uint8_t count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#elif defined(__aarch64__)
static const uint32_t count_down[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t count_down[1];
#endif

static void check(int holds, const char *what)
{
	if (holds)
		return;
	perror(what);
	exit(EXIT_FAILURE);
}

static void emit(void)
{
	check(mmap(CODE, SLOTS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == CODE,
	      "mmap");
	for (size_t slot = 0; slot < SLOTS; slot++)
		memcpy(CODE + slot * SLOT_BYTES, count_down, sizeof(count_down));
	__builtin___clear_cache(CODE, CODE + SLOTS * SLOT_BYTES);
}

static const char *map_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return path;
}

/* Reads "SLOT," and steps over it. */
static uintptr_t slot_address(char **text)
{
	uintptr_t address = (uintptr_t)CODE + strtoul(*text, text, 10) * SLOT_BYTES;

	++*text;
	return address;
}

static void list(char *value)
{
	unsigned long address = slot_address(&value);
	FILE *map = fopen(map_path(), "a");

	check(map && fprintf(map, "%lx %x %s\n", address, SLOT_BYTES, value) > 0 && !fclose(map),
	      map_path());
}

static void run(char *value)
{
	void (*code)(uint64_t) = (void (*)(uint64_t))slot_address(&value);
	clock_t end = clock() + strtol(value, NULL, 10) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		code(1000000);
}

static void go_on_in_child(void)
{
	pid_t child = fork();
	int status = 0;

	if (!child)
		return;
	check(child > 0 && waitpid(child, &status, 0) == child, "fork");
	exit(status != 0);
}

static void obey(char **words)
{
	char *value = words[0];
	const char *verb = strsep(&value, "=");
	char line[8];

	if (!strcmp(verb, "list")) {
		list(value);
	} else if (!strcmp(verb, "run")) {
		run(value);
	} else if (!strcmp(verb, "rewrite")) {
		check(!truncate(map_path(), 0), verb);
	} else if (!strcmp(verb, "delete")) {
		check(!unlink(map_path()), verb);
	} else if (!strcmp(verb, "rest")) {
		usleep((useconds_t)strtoul(value, NULL, 10) * 1000);
	} else if (!strcmp(verb, "root")) {
		check(!chroot(value), verb);
	} else if (!strcmp(verb, "user")) {
		check(!setuid((uid_t)strtoul(value, NULL, 10)) && !prctl(PR_SET_DUMPABLE, 1), verb);
	} else if (!strcmp(verb, "fork")) {
		go_on_in_child();
	} else if (!strcmp(verb, "exec")) {
		check(!execv("/proc/self/exe", words), verb);
	} else {
		check(!strcmp(verb, "wait") && printf("%d\n", getpid()) > 0 && !fflush(stdout) &&
			      fgets(line, sizeof(line), stdin),
		      verb);
	}
}

int main(int argc, char **argv)
{
	emit();
	for (int i = 1; i < argc; i++)
		obey(argv + i);
	return 0;
}
