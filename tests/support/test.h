/* Tests on check that register themselves. Each runs in a process of its own. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <check.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <hwpmu/hwpmu.h>

/* A test that runs `times` times, with `_i` counting from 0. Its body follows in braces. */
#define TEST_EACH(name, times) DEFINE_TEST(name, times, false)

/*
 * One that pushes the kernel, with a flood of samples or a storm of threads. It runs only with
 * HWPMU_TEST_HEAVY set, as by `./dev test --full`, or when it is asked for by name.
 */
#define TEST_HEAVY(name, times) DEFINE_TEST(name, times, true)

#define DEFINE_TEST(name, times, is_heavy)                             \
	static void name##_body(int _i __attribute__((unused)));       \
	START_TEST(name)                                               \
	{                                                              \
		name##_body(_i);                                       \
	}                                                              \
	END_TEST                                                       \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		test_register(name, (int)(times), is_heavy);           \
	}                                                              \
	static void name##_body(int _i __attribute__((unused)))

#define TEST(name) TEST_EACH(name, 1)

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* For calls that take `&err`. */
#define ASSERT_OK(call) ck_assert_msg((call) >= 0, "%s: %s", #call, err.message)
#define ASSERT_FAILS(call, expected_reason, part_of_message) \
	test_check_failure((int)(call), &err, expected_reason, part_of_message, __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) \
	ck_assert_msg(strstr(text, part), "\"%.1500s\" lacks \"%s\"", text, part)

/* In CI, only the first two may skip; the others fail. */
enum skip_kind {
	SKIP_HARDWARE,
	SKIP_ARCHITECTURE,
	SKIP_DATA,
	SKIP_TOOL,
	SKIP_PERMISSION,
};

_Noreturn void test_skip(enum skip_kind kind, const char *why);

/* Formats into memory that lasts until the test ends. */
const char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A path under HWPMU_TEST_DATA; skips without it. */
const char *test_data(const char *relative);

/* A new empty folder, which is removed after the run. */
const char *test_folder(void);

/* Skips unless this process may open software events on itself. */
void test_need_perf(void);

/*
 * Makes this test's process an ordinary user, if it is root; skips where only root may open events.
 * The id is a random one, since all processes of a user share one allowance of memory for rings.
 */
void test_drop_privileges(void);

/* Waits for this child, or for any if it is -1, and fails unless that exits with 0. */
void test_wait_for_success(pid_t child);

int test_open_descriptors(void);

/* Runs `work` on a thread with 64 KiB of stack, or the least that this machine allows. */
void test_on_small_stack(void *(*work)(void *), void *argument);

void test_register(const TTest *test, int times, bool is_heavy);
void test_check_failure(int rc, const struct hwpmu_error *err, uint32_t reason, const char *part,
			const char *file, int line);

/* Set by main.c. */
extern char test_run_folder[];

#endif
