#include "profile/tiers.h"

#include "core/parse.h"

struct function {
	uint32_t first_name;
	bool has_several;
};

/* V8 writes "JS:*name script:1:2", with ~, ^, + or * for the tier; older versions vary the tag. */
static bool strip_v8_tier(struct hwp_text *text, const char *name)
{
	static const char *const tags[] = { "JS:", "LazyCompile:", "Function:",
					    "InterpretedFunction:" };

	for (size_t i = 0; i < HWP_LENGTH(tags); i++) {
		if (hwp_starts_with(name, tags[i])) {
			name += strlen(tags[i]);
			hwp_text_printf(text, "JS:%s", name + strspn(name, "~^+*'"));
			return true;
		}
	}
	return false;
}

/* .NET writes "void [App] Type::Method()[OptimizedTier1]". */
static bool strip_dotnet_tier(struct hwp_text *text, const char *name)
{
	const char *end = strstr(name, "] ") ? strrchr(name, ')') : NULL;
	const char *after = end && end[1] == '[' ? strchr(end, ']') : NULL;

	if (!after)
		return false;
	hwp_text_add(text, name, (size_t)(end + 1 - name));
	hwp_text_puts(text, after + 1);
	return true;
}

/* The first pass finds the functions with several names, and the second renames them. */
static bool visit(struct hwp_report *report, struct hwp_intern *functions,
		  struct hwp_report_frame *frame, bool renames)
{
	const char *name = hwp_report_string(report, frame->function);
	struct hwp_text plain = { 0 };
	struct function *function;
	bool ok;

	if (!strip_v8_tier(&plain, name) && !strip_dotnet_tier(&plain, name))
		return true;
	function = plain.failed ? NULL : hwp_intern_at(functions, plain.data, plain.length);
	ok = function;
	if (ok && !function->first_name)
		function->first_name = frame->function;
	if (ok)
		function->has_several |= function->first_name != frame->function;
	if (ok && renames && function->has_several)
		ok = hwp_report_intern(report, plain.data, &frame->function);
	hwp_text_free(&plain);
	return ok;
}

bool hwp_tiers_merge(struct hwp_report *report)
{
	struct hwp_intern functions = HWP_INTERN_OF(struct function);
	bool ok = true;

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 0; id < report->sites.count; id++) {
			const struct hwp_report_site *site = &report->sites.items[id];

			if (hwp_report_module_of(report, id)->kind != HWP_CODE_GENERATED)
				continue;
			for (uint32_t i = 0; ok && i < site->frame_count; i++)
				ok = visit(report, &functions,
					   &report->frames.items[site->first_frame + i], pass == 1);
		}
	}
	hwp_intern_clear(&functions);
	return ok;
}
