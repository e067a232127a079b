/* A comparison as a file. */
#include "profile/export/export.h"

#include <math.h>

#include "profile/diff/stacks.h"

static bool write_path(const struct hwp_tree *tree, uint32_t id, struct hwp_text *out)
{
	uint32_t depth = hwp_tree_node(tree, id)->depth;
	uint32_t *path = hwp_calloc(depth + 1, sizeof(*path));

	if (!path)
		return false;
	for (uint32_t i = depth; i--; id = hwp_tree_node(tree, id)->parent)
		path[i] = id;
	for (uint32_t i = 0; i < depth; i++) {
		hwp_text_puts(out, i ? ";" : "");
		hwp_print_name(out, hwp_tree_node(tree, path[i])->name, HWP_SYNTAX_FOLDED);
	}
	hwp_free(path);
	return true;
}

/* The form that flamegraph.pl and inferno take for a differential graph. */
static void write_folded(const struct hwp_stack_diff *diff, struct hwp_text *out)
{
	for (uint32_t id = hwp_tree_next(&diff->tree, 0); id; id = hwp_tree_next(&diff->tree, id)) {
		if (!hwp_tree_node(&diff->tree, id)->self)
			continue;
		out->failed |= !write_path(&diff->tree, id, out);
		for (int side = 0; side < HWP_SIDES; side++) {
			hwp_text_puts(out, " ");
			hwp_text_double(out, round(diff->changes.items[id].own[side]), 0);
		}
		hwp_text_puts(out, "\n");
	}
}

struct job {
	struct hwpmu_profile *before, *after;
	struct hwp_export export;
	struct hwp_flame_shape shape;
	struct hwp_text text;
};

static int write_stacks(struct job *job, struct hwpmu_error *err)
{
	struct hwp_stack_diff *diff = hwp_calloc(1, sizeof(*diff));
	int rc;

	if (!diff)
		return hwp_fail_memory(err);
	rc = hwp_stack_diff_open(diff, job->before, job->after, &job->export.opts, err);
	if (rc == 0 && job->export.format == &hwp_format_folded)
		write_folded(diff, &job->text);
	else if (rc == 0)
		job->shape = hwp_stack_diff_draw(diff, job->export.opts.title, &job->text);
	hwp_stack_diff_close(diff);
	hwp_free(diff);
	return rc;
}

static int write_table(struct job *job, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .region = job->export.opts.region);
	struct hwpmu_diff *diff;
	int rc = hwpmu_diff_open(job->before, job->after, &opts, &diff, err);

	if (rc == 0)
		hwp_diff_print(diff, &job->text);
	hwpmu_diff_close(diff);
	return rc;
}

static int fail_format(const struct hwp_format *format, struct hwpmu_error *err)
{
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "the format %s has no place for a comparison", format->info.name);
	hwp_remedy(err, "Choose a flame graph (.svg), folded stacks (.folded) or text (.txt).");
	return -EOPNOTSUPP;
}

/* The text is empty after a failure. */
static int render(struct job *job, const struct hwpmu_export_opts *opts, const char *path,
		  struct hwpmu_error *err)
{
	int rc = hwp_export_choose(&job->export, opts, path, err);
	const struct hwp_format *format = job->export.format;

	if (rc < 0)
		return rc;
	if (format == &hwp_format_text)
		rc = write_table(job, err);
	else if (format == &hwp_format_svg || format == &hwp_format_folded)
		rc = write_stacks(job, err);
	else
		rc = fail_format(format, err);
	if (rc == 0 && job->text.failed)
		rc = hwp_fail_memory(err);
	if (rc < 0)
		hwp_text_free(&job->text);
	return rc;
}

int hwp_diff_flame_graph(struct hwpmu_profile *before, struct hwpmu_profile *after,
			 const struct hwpmu_export_opts *opts, struct hwp_flame_shape *shape,
			 char **out, struct hwpmu_error *err)
{
	struct job job = { before, after };
	int rc;

	if (!out)
		return hwp_fail_input(err, "an export needs a place for its result");
	*out = NULL;
	rc = render(&job, opts, NULL, err);
	*shape = job.shape;
	return rc < 0 ? rc : hwp_text_finish(&job.text, out, err);
}

int hwpmu_diff_export(struct hwpmu_profile *before, struct hwpmu_profile *after,
		      const struct hwpmu_export_opts *opts, char **out, struct hwpmu_error *err)
{
	struct hwp_flame_shape unused;

	return hwp_diff_flame_graph(before, after, opts, &unused, out, err);
}

int hwpmu_diff_save(struct hwpmu_profile *before, struct hwpmu_profile *after, const char *path,
		    const struct hwpmu_export_opts *opts, struct hwpmu_error *err)
{
	struct job job = { before, after };
	int rc;

	if (!path || !*path)
		return hwp_fail_input(err, "saving a comparison needs a path");
	rc = render(&job, opts, path, err);
	if (rc < 0)
		hwp_error_prefix(err, "can't save %s", path);
	else
		rc = hwp_export_save(path, &job.text, err);
	hwp_text_free(&job.text);
	return rc;
}
