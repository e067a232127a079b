/**
 * @file
 * Comparing two profiles: what got slower or faster, and whether sampling alone could explain it.
 *
 * Rows are matched by name, so the profiles may be of different builds. Amounts are estimates for
 * the whole run, so the profiles may have different rates. They must be of the same event.
 */
#ifndef HWPMU_DIFF_H
#define HWPMU_DIFF_H

#include <hwpmu/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The rows of two profiles, ranked by their change. It outlives the profiles. It never changes, so
 * any number of threads may read it.
 */
struct hwpmu_diff;

/** Bits of hwpmu_diff_row::flags. */
enum hwpmu_change_flag {
	HWPMU_CHANGE_WITHIN_NOISE = 1 << 0, /**< The change is no larger than its margin. */
	/** A script's code, with the library code that it calls. That also has rows of its own. */
	HWPMU_CHANGE_WITH_LIBRARIES = 1 << 1,
};

/** What one function, line, object or branch had in each profile. Its diff owns it. */
struct hwpmu_diff_row {
	/** Its name, without a compiler's suffix; for data, "object" or "object.field". */
	const char *symbol;
	/** The code, the line that touches a field, or a branch; as in the later profile. */
	struct hwpmu_code_place code;
	struct hwpmu_code_place to; /**< A branch's target, or a range's end; else empty. */
	const char *process; /**< The name of a thread's process; else empty. */
	const char *unit; /**< Of the next four, such as "nanoseconds", "events" or "records". */
	double before; /**< The amount in the earlier profile. */
	double after; /**< The amount in the later one. */
	double change; /**< `after` less `before`. */
	double margin; /**< The largest change that chance or missing samples are likely to give. */
	double before_share; /**< `before` as a part of its profile, from 0 to 1. */
	double after_share; /**< The same for `after`. */
	uint64_t before_samples; /**< The row's own samples or branch records before. */
	uint64_t after_samples; /**< Those after. */
	uint32_t flags; /**< #hwpmu_change_flag bits. */
	uint32_t reserved; /**< Zero. */
};

/**
 * Compares one kind of table of two profiles. The largest change, up or down, comes first.
 * @param before The earlier profile.
 * @param after The later one.
 * @param opts Options, or NULL for all functions. The order chooses the amount that is compared;
 *	#HWPMU_BY_COUNT compares the events of each row's own samples. The limit is for
 *	the ranked changes, and the region must be in both profiles.
 * @param[out] out The diff, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for profiles of different events, -EOPNOTSUPP for a table whose rows can't be
 *	matched, or an error of hwpmu_profile_table_open().
 */
HWPMU_API int hwpmu_diff_open(struct hwpmu_profile *before, struct hwpmu_profile *after,
			      const struct hwpmu_profile_table_opts *opts, struct hwpmu_diff **out,
			      struct hwpmu_error *err);

/** The row at `index`; NULL past the last. The diff owns it. */
HWPMU_API const struct hwpmu_diff_row *hwpmu_diff_at(const struct hwpmu_diff *diff, size_t index);

/** The whole of both profiles, as a row named "[all]". The diff owns it. */
HWPMU_API const struct hwpmu_diff_row *hwpmu_diff_total(const struct hwpmu_diff *diff);

/**
 * Each sentence on how the rows were matched or what limits them; NULL past the last. The diff
 * owns it.
 */
HWPMU_API const char *hwpmu_diff_note(const struct hwpmu_diff *diff, size_t index);

/**
 * Renders a diff for people.
 * @param diff The diff.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_diff_text(const struct hwpmu_diff *diff, char **out, struct hwpmu_error *err);

/** Frees a diff with its rows, or nothing for NULL. */
HWPMU_API void hwpmu_diff_close(struct hwpmu_diff *diff);

/**
 * Exports a comparison in memory: as text, as a flame graph that is coloured by change, or as
 * folded stacks with two amounts on each line.
 * @param before The earlier profile.
 * @param after The later one.
 * @param opts Options, or NULL for text.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EOPNOTSUPP for another format, or an error of hwpmu_diff_open().
 */
HWPMU_API int hwpmu_diff_export(struct hwpmu_profile *before, struct hwpmu_profile *after,
				const struct hwpmu_export_opts *opts, char **out,
				struct hwpmu_error *err);

/**
 * Writes such an export to a file, device or pipe. A full disk leaves the old file.
 * @param before The earlier profile.
 * @param after The later one.
 * @param path The file.
 * @param opts Options, or NULL to take the format from the file's name.
 * @param[out] err Optional.
 * @return 0, the error of writing, or an error of hwpmu_diff_export().
 */
HWPMU_API int hwpmu_diff_save(struct hwpmu_profile *before, struct hwpmu_profile *after,
			      const char *path, const struct hwpmu_export_opts *opts,
			      struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
