/* What the process holds, as the C library and the kernel see it. */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "soak.h"

long descriptors_now(void)
{
	DIR *folder = opendir("/proc/self/fd");
	long count = 0;

	REQUIRE(folder, "can't list the descriptors");
	while (readdir(folder))
		count++;
	closedir(folder);
	return count - 3; /* ".", "..", and the folder's own */
}

static long mappings_now(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	long count = 0;

	REQUIRE(maps, "can't list the mappings");
	for (int c; (c = getc_unlocked(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

static long resident_now(void)
{
	FILE *statm = fopen("/proc/self/statm", "re");
	long pages;

	REQUIRE(statm && fscanf(statm, "%*d %ld", &pages) == 1, "can't read the resident size");
	fclose(statm);
	return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

struct resources resources_now(void)
{
	struct mallinfo2 heap = mallinfo2();

	/* What is free, but kept in one of many arenas, comes and goes by chance. */
	malloc_trim(0);
	return (struct resources){ (long)((heap.uordblks + heap.hblkhd) / 1024), resident_now(),
				   descriptors_now(), mappings_now() };
}

/* The slack covers threads that are between their end and their replacement. */
static const struct {
	const char *name;
	size_t offset;
	long slack;
} measures[] = {
	{ "heap KiB", offsetof(struct resources, heap), 256 },
	{ "resident KiB", offsetof(struct resources, resident), 8192 },
	{ "descriptors", offsetof(struct resources, descriptors), CHURN_THREADS },
	{ "mappings", offsetof(struct resources, mappings), CHURN_THREADS },
};

static long peak(const struct resources *readings, size_t from, size_t to, size_t offset)
{
	long most = 0;

	for (size_t i = from; i < to; i++) {
		long value = *(const long *)((const char *)&readings[i] + offset);

		most = value > most ? value : most;
	}
	return most;
}

void require_flat(const struct resources *readings, size_t count)
{
	for (size_t i = 0; i < LENGTH(measures); i++) {
		long early = peak(readings, 0, count / 2, measures[i].offset);
		long late = peak(readings, count / 2, count, measures[i].offset);

		printf("  most %s: %ld in the first half, %ld in the second\n", measures[i].name,
		       early, late);
		REQUIRE(late <= early + measures[i].slack, "%s grew", measures[i].name);
	}
}
