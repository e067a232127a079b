/* Choosing an export's format, and delivering it to memory or to a file. */
#include <pthread.h>
#include "profile/export/export.h"

#include "core/opts.h"
#include "core/parse.h"
#include "os/save.h"
#include "profile/profile.h"

static const struct {
	hwp_export_fn *write;
	enum hwp_detail detail;
	const char *endings[2];
	bool shows_unsampled;
} formats[] = {
	[HWPMU_FORMAT_TEXT] = { hwp_export_text, HWP_DETAIL_FUNCTIONS, { ".txt" }, true },
	[HWPMU_FORMAT_PPROF] = { hwp_export_pprof, HWP_DETAIL_LINES, { ".pb.gz", ".pprof" }, true },
	[HWPMU_FORMAT_FOLDED] = { hwp_export_folded, HWP_DETAIL_LINES, { ".folded" }, true },
	[HWPMU_FORMAT_SVG] = { hwp_export_svg, HWP_DETAIL_LINES, { ".svg" }, true },
	[HWPMU_FORMAT_BOLT] = { hwp_export_bolt, HWP_DETAIL_FUNCTIONS, { ".preagg" } },
	[HWPMU_FORMAT_BOLT_NO_BRANCHES] = { hwp_export_bolt_no_branches,
					    HWP_DETAIL_ALL,
					    { ".fdata" } },
	[HWPMU_FORMAT_AUTOFDO] = { hwp_export_autofdo, HWP_DETAIL_FUNCTIONS, { ".profgen" } },
};

static bool ends_with(const char *path, const char *ending)
{
	return ending && strlen(path) >= strlen(ending) &&
	       hwp_equal_nocase(path + strlen(path) - strlen(ending), ending);
}

static int choose_format(const char *path, uint32_t *format, struct hwpmu_error *err)
{
	for (*format = HWPMU_FORMAT_TEXT; *format < HWP_LENGTH(formats); ++*format)
		if (ends_with(path, formats[*format].endings[0]) ||
		    ends_with(path, formats[*format].endings[1]))
			return 0;
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "the name \"%s\" tells no format",
		      path);
	hwp_remedy(err, "End it in .pb.gz, .folded, .svg, .txt, .preagg, .fdata or .profgen, "
			"or set the option `format`.");
	return -EINVAL;
}

static int read_opts(struct hwpmu_export_opts *opts, const struct hwpmu_export_opts *given,
		     const char *path, struct hwpmu_error *err)
{
	int rc = HWP_OPTS_READ(opts, given, err);

	if (rc < 0)
		return rc;
	if (opts->format >= HWP_LENGTH(formats))
		return hwp_fail_input(err, "%u is no format of export", opts->format);
	if (opts->weight > HWPMU_WEIGHT_LATENCY)
		return hwp_fail_input(err, "%u is no weight of stacks", opts->weight);
	if (opts->reserved)
		return hwp_fail_input(err, "the export's reserved option must be zero");
	if (opts->format == HWPMU_FORMAT_DEFAULT && path)
		return choose_format(path, &opts->format, err);
	if (opts->format == HWPMU_FORMAT_DEFAULT)
		opts->format = HWPMU_FORMAT_TEXT;
	return 0;
}

static int write_report(const struct hwp_report *report, const struct hwpmu_export_opts *opts,
			struct hwp_text *text, struct hwpmu_error *err)
{
	struct hwp_view view;
	int rc = hwp_view_open(&view, report, opts->region, err);

	if (rc < 0)
		return rc;
	if (view.sums.samples || (view.unsampled.events && formats[opts->format].shows_unsampled))
		rc = formats[opts->format].write(&view, opts, text, err);
	else
		rc = hwp_view_fail_no_samples(&view, err);
	hwp_view_close(&view);
	return rc == 0 && text->failed ? hwp_fail_memory(err) : rc;
}

static int render(struct hwpmu_profile *profile, const struct hwpmu_export_opts *given,
		  const char *path, struct hwp_text *text, struct hwpmu_error *err)
{
	struct hwpmu_export_opts opts;
	struct hwp_report *report = NULL;
	int rc = read_opts(&opts, given, path, err);

	if (rc == 0)
		rc = hwp_profile_report(profile, formats[opts.format].detail, &report, err);
	if (rc == 0)
		rc = write_report(report, &opts, text, err);
	hwp_report_release(report);
	return rc;
}

static void free_text(void *text)
{
	hwp_text_free(text);
}

/* The thread may be cancelled while it waits for a pipe's reader. */
static int save_text(const char *path, struct hwp_text *text, struct hwpmu_error *err)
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
	if (rc == 0)
		rc = save_text(path, &text, err);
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
