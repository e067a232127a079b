/* Choosing an export's format, and delivering it to memory or to a file. */
#include "profile/export/export.h"

#include <pthread.h>

#include "core/opts.h"
#include "core/parse.h"
#include "os/save.h"
#include "profile/profile.h"

#define ADDRESS_OF(name) &(name),

static const struct hwp_format *const formats[] = { HWP_FORMATS(ADDRESS_OF) };

const struct hwpmu_format_info *hwpmu_profile_format_at(size_t index)
{
	return index < HWP_LENGTH(formats) ? &formats[index]->info : NULL;
}

static bool has_any_suffix(const char *path, const char *suffixes)
{
	while (*suffixes) {
		size_t length = strcspn(suffixes, " ");
		char suffix[32];

		hwp_copy_string(suffix, HWP_MIN(length + 1, sizeof(suffix)), suffixes);
		if (strlen(path) >= length &&
		    hwp_equal_nocase(path + strlen(path) - length, suffix))
			return true;
		suffixes += length + strspn(suffixes + length, " ");
	}
	return false;
}

static int fail_no_suffix(struct hwpmu_error *err)
{
	struct hwp_text known = { 0 };

	for (size_t i = 0; i < HWP_LENGTH(formats); i++)
		hwp_text_printf(&known, " %s", formats[i]->info.suffixes);
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "its name tells no format");
	if (!known.failed)
		hwp_remedy(err, "End it in one of%s, or set " HWP_TERM_FORMAT ".", known.data);
	hwp_text_free(&known);
	return -EINVAL;
}

static int choose_format(struct hwp_export *export, const char *path, struct hwpmu_error *err)
{
	uint32_t wanted = export->opts.format;

	if (wanted == HWPMU_FORMAT_DEFAULT && !path)
		wanted = HWPMU_FORMAT_TEXT;
	for (size_t i = 0; i < HWP_LENGTH(formats); i++) {
		const struct hwpmu_format_info *info = &formats[i]->info;

		if (wanted ? info->format == wanted : has_any_suffix(path, info->suffixes)) {
			export->format = formats[i];
			return 0;
		}
	}
	return wanted ? hwp_fail_input(err, "%u is no format of export", wanted)
		      : fail_no_suffix(err);
}

static int read_opts(struct hwpmu_export_opts *opts, const struct hwpmu_export_opts *given,
		     struct hwpmu_error *err)
{
	int rc = HWP_OPTS_READ(opts, given, err);

	if (rc < 0)
		return rc;
	if (opts->weight > HWPMU_WEIGHT_LATENCY)
		return hwp_fail_input(err, "%u is no weight of stacks", opts->weight);
	if (opts->reserved)
		return hwp_fail_input(err, "the export's reserved option must be zero");
	return 0;
}

int hwp_export_choose(struct hwp_export *export, const struct hwpmu_export_opts *opts,
		      const char *path, struct hwpmu_error *err)
{
	int rc;

	*export = (struct hwp_export){ 0 };
	rc = read_opts(&export->opts, opts, err);
	return rc < 0 ? rc : choose_format(export, path, err);
}

int hwp_export_open(struct hwp_export *export, struct hwpmu_profile *profile,
		    const struct hwpmu_export_opts *opts, const char *path, struct hwpmu_error *err)
{
	struct hwp_view *view = &export->view;
	int rc = hwp_export_choose(export, opts, path, err);

	if (rc == 0)
		rc = hwp_profile_report(profile, export->format->detail, &export->report, err);
	if (rc == 0)
		rc = hwp_view_open(view, export->report, export->opts.region, err);
	if (rc < 0 || view->sums.samples ||
	    (view->unsampled.events && export->format->shows_unsampled))
		return rc;
	return hwp_view_fail_no_samples(view, err);
}

void hwp_export_close(struct hwp_export *export)
{
	hwp_view_close(&export->view);
	hwp_report_release(export->report);
}

static int render(struct hwpmu_profile *profile, const struct hwpmu_export_opts *opts,
		  const char *path, struct hwp_text *text, struct hwpmu_error *err)
{
	struct hwp_export export;
	int rc = hwp_export_open(&export, profile, opts, path, err);

	if (rc == 0)
		rc = export.format->write(&export.view, &export.opts, text, err);
	hwp_export_close(&export);
	return rc == 0 && text->failed ? hwp_fail_memory(err) : rc;
}

static void free_text(void *text)
{
	hwp_text_free(text);
}

int hwp_export_save(const char *path, struct hwp_text *text, struct hwpmu_error *err)
{
	volatile int rc;

	pthread_cleanup_push(free_text, text);
	rc = hwp_save(path, text->data, text->length, err);
	pthread_cleanup_pop(false);
	return rc;
}

int hwpmu_profile_save(struct hwpmu_profile *profile, const char *path,
		       const struct hwpmu_export_opts *opts, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };
	int rc;

	if (!path || !*path)
		return hwp_fail_input(err, "saving a profile needs a path");
	rc = render(profile, opts, path, &text, err);
	if (rc < 0)
		hwp_error_prefix(err, "can't save %s", path);
	else
		rc = hwp_export_save(path, &text, err);
	hwp_text_free(&text);
	return rc;
}

int hwpmu_profile_export(struct hwpmu_profile *profile, const struct hwpmu_export_opts *opts,
			 char **out, size_t *size, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };
	size_t length;
	int rc;

	if (size)
		*size = 0;
	if (!out)
		return hwp_fail_input(err, "an export needs a place for its result");
	*out = NULL;
	rc = render(profile, opts, NULL, &text, err);
	length = text.length;
	if (rc == 0)
		rc = hwp_text_finish(&text, out, err);
	if (rc == 0 && size)
		*size = length;
	hwp_text_free(&text);
	return rc;
}
