/* Saving what a stream delivers as a perf.data file. A failure is kept for the end. */
#ifndef HWP_STREAM_SAVE_WRITER_H
#define HWP_STREAM_SAVE_WRITER_H

#include "stream/description.h"

struct hwp_writer;

/* One that `is_shown` is private, and is kept a whole file by hwp_writer_show(). */
int hwp_writer_open(const struct hwp_description *description, const char *path, bool is_shown,
		    struct hwp_writer **out, struct hwpmu_error *err);

void hwp_writer_add(struct hwp_writer *writer, const hwp_word *record);
void hwp_writer_add_annex(struct hwp_writer *writer, const char *bytes, size_t size);
void hwp_writer_end_round(struct hwp_writer *writer);

/* Ends the writing, as a failure of its own would. */
void hwp_writer_fail(struct hwp_writer *writer, int code);

/* Ends a round, and puts all so far at the path; see hwp_new_file_show(). */
int hwp_writer_show(struct hwp_writer *writer, bool is_complete, struct hwpmu_error *err);

/* Frees the writer, or nothing for NULL, and removes a file that is not in place. */
void hwp_writer_close(struct hwp_writer *writer);

/* For a forked child: frees the writer, or nothing for NULL, and leaves the file alone. */
void hwp_writer_forget(struct hwp_writer *writer);

#endif
