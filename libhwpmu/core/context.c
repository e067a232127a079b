#include "core/cancel.h"
#include "core/context.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/alloc.h"
#include "core/opts.h"

struct hwpmu_context {
	atomic_uint references;
	uint32_t log_level;
	hwpmu_log_fn log;
	void *log_user;
	char root[];
};

int hwpmu_context_open(const struct hwpmu_context_opts *opts, struct hwpmu_context **out,
		       struct hwpmu_error *err)
{
	struct hwpmu_context_opts given;
	struct hwpmu_context *ctx;
	size_t length;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the pointer for the context is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&given, opts, err);
	if (rc < 0)
		return rc;
	length = given.root ? strlen(given.root) : 0;
	while (length && given.root[length - 1] == '/')
		length--;
	ctx = hwp_calloc(1, sizeof(*ctx) + length + 1);
	if (!ctx)
		return hwp_fail_memory(err);
	atomic_init(&ctx->references, 1);
	ctx->log_level = given.log_level ? given.log_level : HWPMU_LOG_WARNING;
	ctx->log = given.log;
	ctx->log_user = given.log_user;
	if (length)
		memcpy(ctx->root, given.root, length);
	*out = ctx;
	return 0;
}

struct hwpmu_context *hwp_context_hold(struct hwpmu_context *ctx)
{
	if (ctx)
		atomic_fetch_add(&ctx->references, 1);
	return ctx;
}

void hwpmu_context_close(struct hwpmu_context *ctx)
{
	if (ctx && atomic_fetch_sub(&ctx->references, 1) == 1)
		hwp_free(ctx);
}

const char *hwp_context_root(const struct hwpmu_context *ctx)
{
	return ctx ? ctx->root : "";
}

bool hwp_log_wanted(const struct hwpmu_context *ctx, enum hwpmu_log_level level)
{
	return ctx && ctx->log && (uint32_t)level <= ctx->log_level;
}

void hwp_log(const struct hwpmu_context *ctx, enum hwpmu_log_level level, const char *format, ...)
{
	int saved_errno = errno;
	char line[1024];
	va_list args;
	int cancel;

	if (!hwp_log_wanted(ctx, level))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	cancel = hwp_cancel_defer();
	ctx->log(level, line, ctx->log_user);
	hwp_cancel_restore(cancel);
	errno = saved_errno;
}
