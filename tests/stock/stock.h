/* Support for tests that run on the stock drivers. Whatever goes wrong fails the running test. */
#ifndef TESTS_STOCK_H
#define TESTS_STOCK_H

#include <inttypes.h>
#include <stdarg.h>

#include "support/test.h"

#define STOCK_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define STOCK_PMU_DIR "/sys/bus/event_source/devices"

/*
 * A test that exists only where `condition` holds, and runs `times` times with `_i` counting from
 * 0. It starts as root, with all CPUs online, and with the model and perf's settings as at boot.
 */
#define STOCK_TEST_IF(name, times, condition)                          \
	static void name##_body(int _i __attribute__((unused)));       \
	START_TEST(name)                                               \
	{                                                              \
		stock_reset();                                         \
		name##_body(_i);                                       \
	}                                                              \
	END_TEST                                                       \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		if (condition)                                         \
			test_register(name, (int)(times), false);      \
	}                                                              \
	static void name##_body(int _i __attribute__((unused)))

#define STOCK_TEST_EACH(name, times) STOCK_TEST_IF(name, times, true)
#define STOCK_TEST(name) STOCK_TEST_IF(name, 1, true)

/* Formats the caller's variable arguments into memory that lasts until the test ends. */
#define STOCK_FORMAT(text, format)                    \
	do {                                          \
		va_list args;                         \
		va_start(args, format);               \
		(text) = stock_vformat(format, args); \
		va_end(args);                         \
	} while (0)

const char *stock_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
void stock_reset(void);

/* Whether the machine has this name or tag, such as "zen4", "amd" or "x86". */
bool stock_is(const char *tag);
bool stock_kernel_since(int major, int minor);

/* Scripts the model, as any user: stock_model("code=%p-%p level=4 latency=300", start, end). */
STOCK_PRINTF(1) void stock_model(const char *format, ...);
/* A tally of the model, or a knob's default. */
uint64_t stock_model_value(const char *name);

/* A file's text without its final newline. */
STOCK_PRINTF(1) const char *stock_read(const char *path_format, ...);
STOCK_PRINTF(2) void stock_write(const char *path, const char *format, ...);

/* Runs a shell command as the current user, and gives all that it printed. */
STOCK_PRINTF(2) const char *stock_try_shell(int *status, const char *format, ...);
/* The same; it must succeed. */
#define stock_shell(...) stock_try_shell(NULL, __VA_ARGS__)

/* The pattern is an extended regular expression, in which ^ and $ match at each line. */
void stock_assert_matches(const char *text, const char *pattern);

/*
 * Runs the block of a page of the manual that has this text, with "sh" or "python3". It must
 * succeed. Gives all that it printed, and logs that, so that the page can show it.
 */
const char *stock_run_block(const char *interpreter, const char *page, const char *text);

void stock_pin(int cpu);
void stock_set_online(int cpu, bool online);
void stock_set_sample_limit(unsigned per_second);

/* users.c */

/* Root at level 2, then an ordinary user at each level from -1 to Debian's 3. */
#define STOCK_USERS 6
#define STOCK_ROOT (-2)

/* Becomes one of STOCK_USERS. Gives the user's perf_event_paranoid, or STOCK_ROOT. */
int stock_become(int index);
/* Sets perf_event_paranoid, and gives up root and every capability. */
void stock_become_user(int paranoid);

/* Runs a shell command, which must succeed, even after root has been given up. */
STOCK_PRINTF(1) void stock_as_root(const char *format, ...);

/*
 * Does what a remedy says, for this process: the alternative that starts with `choice`, which is
 * "sysctl", "mount", "ulimit -l" or "CAP_". Fails if the remedy has no such part.
 */
void stock_apply_remedy(const char *remedy, const char *choice);

#endif
