/* Runs the registered tests, or those that the arguments name, and counts the skips. */
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

#define MAX_TESTS 1024
#define TIMEOUT_SECONDS 240

static struct {
	const TTest *test;
	int times;
	bool is_heavy;
} tests[MAX_TESTS];
static size_t test_count;

void test_register(const TTest *test, int times, bool is_heavy)
{
	if (test_count == MAX_TESTS)
		abort();
	tests[test_count].test = test;
	tests[test_count].is_heavy = is_heavy;
	tests[test_count++].times = times;
}

static bool is_whole_name(const char *word)
{
	for (size_t i = 0; i < test_count; i++)
		if (strcmp(tests[i].test->name, word) == 0)
			return true;
	return false;
}

/* A word is the name of one test, or else a part of the names of any number. */
static bool is_named(const char *name, char **words)
{
	for (; *words; words++)
		if (is_whole_name(*words) ? strcmp(name, *words) == 0
					  : strstr(name, *words) != NULL)
			return true;
	return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

static int print_skips(FILE *skips)
{
	char line[512];
	int count = 0;

	for (; fgets(line, sizeof(line), skips); count++)
		fputs(line, stdout);
	return count;
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *all = tcase_create("all");
	SRunner *runner = srunner_create(suite);
	int ran, failed, skipped;
	FILE *skips;

	/* Open to all, since some tests give up root. */
	if (!mkdtemp(test_run_folder) || chmod(test_run_folder, 0777) < 0)
		return EXIT_FAILURE;
	skips = fopen(test_format("%s/skips", test_run_folder), "w+e");
	if (!skips || fchmod(fileno(skips), 0666) < 0)
		return EXIT_FAILURE;
	tcase_set_timeout(all, TIMEOUT_SECONDS);
	for (size_t i = 0; i < test_count; i++)
		if (argc < 2 ? !tests[i].is_heavy || getenv("HWPMU_TEST_HEAVY")
			     : is_named(tests[i].test->name, argv + 1))
			tcase_add_loop_test(all, tests[i].test, 0, tests[i].times);
	suite_add_tcase(suite, all);
	srunner_run_all(runner, CK_ENV);
	ran = srunner_ntests_run(runner);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);

	skipped = print_skips(skips);
	fclose(skips);
	nftw(test_run_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	printf("%s: %d passed, %d failed, %d skipped\n", program_invocation_short_name,
	       ran - failed - skipped, failed, skipped);
	return failed || !ran ? EXIT_FAILURE : EXIT_SUCCESS;
}
