#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void set(struct hwpmu_error *err, int code, enum hwpmu_reason reason, const char *format,
		va_list args) HWP_PRINTF(4, 0);

static void set(struct hwpmu_error *err, int code, enum hwpmu_reason reason, const char *format,
		va_list args)
{
	/* Built aside, since an argument may be the old message. */
	struct hwpmu_error fresh = { .code = code, .reason = reason };

	vsnprintf(fresh.message, sizeof(fresh.message), format, args);
	hwp_note_mentions(&fresh, HWPMU_IN_MESSAGE);
	*err = fresh;
}

static void append(struct hwpmu_error *err, const char *text)
{
	size_t used = strlen(err->message);

	snprintf(err->message + used, sizeof(err->message) - used, ": %.*s",
		 (int)(sizeof(err->message) - used), text);
}

void hwp_error_set(struct hwpmu_error *err, int code, enum hwpmu_reason reason, const char *format,
		   ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	set(err, code, reason, format, args);
	va_end(args);
}

static enum hwpmu_reason reason_of(int code)
{
	switch (-code) {
	case ENOENT:
	case ESRCH:
		return HWPMU_REASON_NOT_FOUND;
	case -HWP_NO_PROC:
		return HWPMU_REASON_NOT_MOUNTED;
	case EACCES:
	case EPERM:
	case EROFS:
		return HWPMU_REASON_DENIED;
	case ENOMEM:
		return HWPMU_REASON_NO_MEMORY;
	case EMFILE:
	case ENFILE:
	case EFBIG:
	case ENAMETOOLONG:
		return HWPMU_REASON_LIMIT;
	case EBUSY:
		return HWPMU_REASON_BUSY;
	default:
		return HWPMU_REASON_SYSTEM;
	}
}

void hwp_error_set_system(struct hwpmu_error *err, int code, const char *format, ...)
{
	char buffer[128];
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	set(err, code, reason_of(code), format, args);
	va_end(args);
	if (code == HWP_NO_PROC) {
		append(err, "/proc is not mounted, or is that of another PID namespace");
		hwp_remedy(err, "mount -t proc proc /proc, or measure only the calling thread");
		return;
	}
#ifdef __GLIBC__
	append(err, strerror_r(-code, buffer, sizeof(buffer)));
#else
	append(err, strerror_r(-code, buffer, sizeof(buffer)) ? "unknown error" : buffer);
#endif
	if (code == -EMFILE)
		hwp_remedy(err, "raise the limit on open files (ulimit -n)");
}

void hwp_remedy(struct hwpmu_error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(err->remedy, sizeof(err->remedy), format, args);
	va_end(args);
	hwp_note_mentions(err, HWPMU_IN_REMEDY);
}

void hwp_error_prefix(struct hwpmu_error *err, const char *format, ...)
{
	char old[sizeof(err->message)];
	size_t added;
	va_list args;

	if (!err)
		return;
	memcpy(old, err->message, sizeof(old));
	va_start(args, format);
	/* Half at most, so that a long path can't push the cause out. */
	vsnprintf(err->message, sizeof(err->message) / 2, format, args);
	va_end(args);
	added = strlen(err->message) + strlen(": ");
	append(err, old);
	hwp_shift_mentions(err, added);
	err->cause_start = (uint32_t)HWP_MIN(err->cause_start + added, strlen(err->message));
}

int hwp_error_copy(struct hwpmu_error *err, const struct hwpmu_error *kept)
{
	if (err)
		*err = *kept;
	return kept->code;
}
