/* Support for guest tests written in C. Whatever goes wrong fails the running test. */
#ifndef HWPMU_TESTS_GUEST_H
#define HWPMU_TESTS_GUEST_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define GUEST_PMU_DIR "/sys/bus/event_source/devices"
#define GUEST_SIM_DIR "/sys/kernel/debug/hwpmu_sim"
#define GUEST_CPUS 4 /* 0 and 1 are package 0; 2 and 3 are package 1 */
#define GUEST_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
/* For calls that take `&err`. */
#define ASSERT_OK(call) ck_assert_msg((call) >= 0, "%s: %s", #call, err.message)

#define GUEST_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define GUEST_ADD_LOOP(tests, test, cases) \
	tcase_add_loop_test(tests, test, 0, (int)GUEST_LENGTH(cases))

/* Runs the case's tests, each in a process of its own, and returns main's exit status. */
int guest_run(const char *name, TCase *tests);

/* These two return 0 or a negative errno. Names are given without ".ko". */
int guest_try_load(const char *module, const char *parameters);
int guest_try_unload(const char *module);

/* Starts over with fresh simulated hardware: guest_sim_load("units=ibs stock_names=1"). */
void guest_sim_load(const char *parameters);

/* Sends commands to a simulated unit. The second form returns 0 or a negative errno. */
GUEST_PRINTF(2) void guest_sim(const char *unit, const char *format, ...);
GUEST_PRINTF(2) int guest_try_sim(const char *unit, const char *format, ...);

/* The number after `name` in the unit's state file. */
uint64_t guest_sim_state(const char *unit, const char *name);

/* A file's text without its final newline. The next call overwrites it. */
GUEST_PRINTF(1) const char *guest_read(const char *path_format, ...);
GUEST_PRINTF(1) uint64_t guest_read_number(const char *path_format, ...);
GUEST_PRINTF(1) bool guest_exists(const char *path_format, ...);
GUEST_PRINTF(2) void guest_write(const char *path, const char *format, ...);

uint32_t guest_pmu_type(const char *pmu);
uint64_t guest_allocations(void);
void guest_set_online(int cpu, bool online);
void guest_pin(int cpu);

/* Gives up root and every capability, for the rest of the process. */
void guest_become_nobody(void);

/* Kills a child and waits for it; fails if it had ended in another way. */
void guest_kill(pid_t child);

#endif
