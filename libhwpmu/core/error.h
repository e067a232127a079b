/* Filling in the caller's hwpmu_error, which may be NULL. Codes are negative errnos. */
#ifndef HWP_CORE_ERROR_H
#define HWP_CORE_ERROR_H

#include <errno.h>

#include <hwpmu/base.h>

#include "core/compiler.h"
#include "core/terms.h"

/* proc/ is not mounted, or is that of a PID namespace which the caller is not in. */
#define HWP_NO_PROC (-ENOMEDIUM)

void hwp_error_set(struct hwpmu_error *err, int code, enum hwpmu_reason reason, const char *format,
		   ...) HWP_PRINTF(4, 5) __attribute__((cold));
void hwp_error_set_system(struct hwpmu_error *err, int code, const char *format, ...)
	HWP_PRINTF(3, 4) __attribute__((cold));

/*
 * These evaluate to the code, for `return hwp_fail(...)`. They are macros so that the compiler
 * and the analyser see that the result is negative; the code is evaluated twice.
 */
#define hwp_fail(err, code, reason, ...) (hwp_error_set(err, code, reason, __VA_ARGS__), (code))
#define hwp_fail_input(err, ...) hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_INPUT, __VA_ARGS__)
#define hwp_fail_data(err, ...) hwp_fail(err, -EBADMSG, HWPMU_REASON_BAD_DATA, __VA_ARGS__)
#define hwp_fail_limit(err, ...) hwp_fail(err, -E2BIG, HWPMU_REASON_LIMIT, __VA_ARGS__)
#define hwp_fail_memory(err) hwp_fail(err, -ENOMEM, HWPMU_REASON_NO_MEMORY, "out of memory")

/* A failed system call: appends the errno's text, and takes the reason from it. */
#define hwp_fail_system(err, code, ...) (hwp_error_set_system(err, code, __VA_ARGS__), (code))

/* Adds the remedy to an error that was just set. */
void hwp_remedy(struct hwpmu_error *err, const char *format, ...) HWP_PRINTF(2, 3);

/* Puts "TEXT: " before the message of an error that was just set. */
void hwp_error_prefix(struct hwpmu_error *err, const char *format, ...) HWP_PRINTF(2, 3);

/* Hands on an error that was kept; returns its code. */
int hwp_error_copy(struct hwpmu_error *err, const struct hwpmu_error *kept);

#endif
