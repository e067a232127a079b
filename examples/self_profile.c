/*
 * A program that profiles its own threads, and prints its hottest functions. Neither it nor the
 * C library needs frame pointers for that.
 *
 *	self_profile [FILE...]		such as flame.svg, work.pb.gz or work.folded
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hwpmu/hwpmu.h>

/* Keeps the compiler from merging this small program's functions, or renaming them. */
#if __has_attribute(noclone)
#define SEPARATE __attribute__((noinline, noclone))
#else
#define SEPARATE __attribute__((noinline))
#endif

enum {
	ROUNDS = 12,
	NUMBERS = 1 << 17,
	PRIME_LIMIT = 150000,
	IMAGE_SIDE = 400,
	WORDS = 80000,
	WORDS_ON_A_PAGE = 16,
	WORD_BYTES = 12,
};

static struct hwpmu_profile *profile;

static uint32_t next_random(uint32_t *state)
{
	*state = *state * 1664525 + 1013904223;
	return *state >> 8;
}

SEPARATE static void fill_randomly(uint32_t *numbers, uint32_t seed)
{
	for (size_t i = 0; i < NUMBERS; i++)
		numbers[i] = next_random(&seed);
}

static void swap(uint32_t *a, uint32_t *b)
{
	uint32_t held = *a;

	*a = *b;
	*b = held;
}

SEPARATE static void sift_down(uint32_t *heap, size_t parent, size_t count)
{
	for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
		if (child + 1 < count && heap[child + 1] > heap[child])
			child++;
		if (heap[parent] >= heap[child])
			return;
		swap(&heap[parent], &heap[child]);
	}
}

SEPARATE static uint32_t find_median(uint32_t *numbers)
{
	for (size_t i = NUMBERS / 2; i--;)
		sift_down(numbers, i, NUMBERS);
	for (size_t count = NUMBERS - 1; count >= NUMBERS / 2; count--) {
		swap(&numbers[0], &numbers[count]);
		sift_down(numbers, 0, count);
	}
	return numbers[0];
}

SEPARATE static int compare_words(const void *a, const void *b)
{
	int order = strcmp(a, b);

	return (order > 0) - (order < 0);
}

/* Nearly all of this runs inside the C library, which calls back. */
SEPARATE static uint32_t sort_words(const uint32_t *numbers)
{
	static char words[WORDS][WORD_BYTES];

	for (size_t i = 0; i < WORDS; i++)
		snprintf(words[i], WORD_BYTES, "%u", (unsigned)numbers[i]);
	for (size_t first = 0; first < WORDS; first += WORDS_ON_A_PAGE)
		qsort(words[first], WORDS_ON_A_PAGE, WORD_BYTES, compare_words);
	return (uint32_t)words[0][0];
}

static int is_prime(uint32_t number)
{
	for (uint32_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return 0;
	return 1;
}

SEPARATE static uint32_t count_primes(uint32_t limit)
{
	uint32_t count = 0;

	for (uint32_t number = 2; number < limit; number++)
		count += is_prime(number);
	return count;
}

static uint32_t escape_time(double real, double imaginary)
{
	double x = 0, y = 0;
	uint32_t steps = 0;

	for (; steps < 100 && x * x + y * y < 4; steps++) {
		double next_x = x * x - y * y + real;

		y = 2 * x * y + imaginary;
		x = next_x;
	}
	return steps;
}

SEPARATE static uint32_t draw_row(double imaginary)
{
	uint32_t ink = 0;

	for (int column = 0; column < IMAGE_SIDE; column++)
		ink += escape_time(3.0 * column / IMAGE_SIDE - 2, imaginary);
	return ink;
}

SEPARATE static void *draw_fractals(void *checksum)
{
	hwpmu_profile_region_begin(profile, "drawing", NULL);
	for (int round = 0; round < ROUNDS; round++)
		for (int row = 0; row < IMAGE_SIDE; row++)
			*(uint32_t *)checksum +=
				draw_row((2.0 + round / 50.0) * row / IMAGE_SIDE - 1);
	hwpmu_profile_region_end(profile, NULL);
	return NULL;
}

SEPARATE static void *crunch_numbers(void *checksum)
{
	static uint32_t numbers[NUMBERS];

	hwpmu_profile_region_begin(profile, "arithmetic", NULL);
	for (uint32_t round = 0; round < ROUNDS; round++) {
		fill_randomly(numbers, round);
		*(uint32_t *)checksum += sort_words(numbers);
		*(uint32_t *)checksum += find_median(numbers) + count_primes(PRIME_LIMIT + round);
	}
	hwpmu_profile_region_end(profile, NULL);
	return NULL;
}

static void work_on_two_threads(void)
{
	uint32_t checksums[2] = { 0 };
	pthread_t painter;

	if (pthread_create(&painter, NULL, draw_fractals, &checksums[0]) != 0) {
		fputs("can't start a thread\n", stderr);
		exit(EXIT_FAILURE);
	}
	crunch_numbers(&checksums[1]);
	pthread_join(painter, NULL);
}

static int print_hottest(struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, top, .limit = 8);
	struct hwpmu_profile_table *table;
	char *text = NULL;
	int rc = hwpmu_profile_table_open(profile, &top, &table, err);

	if (rc == 0)
		rc = hwpmu_profile_table_text(table, &text, err);
	if (rc == 0)
		fputs(text, stdout);
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
	return rc;
}

/* Folded stacks have a line for each stack, from its root to its leaf. */
static int print_stack_through_libc(struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_export_opts, folded, .format = HWPMU_FORMAT_FOLDED);
	char *text, *line;
	int rc = hwpmu_profile_export(profile, &folded, &text, NULL, err);

	for (char *rest = text; (line = strsep(&rest, "\n"));) {
		if (strstr(line, ";compare_words")) {
			*strrchr(line, ' ') = '\0';
			printf("\none stack, through the C library:\n%s\n\n", line);
			break;
		}
	}
	hwpmu_free(text);
	return rc;
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_export_opts, export, .title = "self_profile");
	struct hwpmu_error err;
	int rc = hwpmu_profile_open(NULL, NULL, &profile, &err);

	if (rc == 0) {
		work_on_two_threads();
		rc = hwpmu_profile_stop(profile, &err);
	}
	if (rc == 0)
		rc = print_hottest(&err);
	if (rc == 0)
		rc = print_stack_through_libc(&err);
	for (int i = 1; rc == 0 && i < argc; i++) {
		rc = hwpmu_profile_save(profile, argv[i], &export, &err);
		if (rc == 0)
			printf("saved %s\n", argv[i]);
	}
	if (rc < 0)
		fprintf(stderr, "%s\n%s\n", err.message, err.remedy);
	hwpmu_profile_close(profile);
	return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
