/* `perf record --threads` writes a folder: the index `data`, and the records in `data.N`. */
#ifndef HWP_STREAM_REPLAY_PARTS_H
#define HWP_STREAM_REPLAY_PARTS_H

#include "stream/replay/input.h"

/* Adds to the input the parts that lie beside its file, whose path may be NULL. */
int hwp_open_parts(struct hwp_input *input, const char *index_path, struct hwpmu_error *err);

#endif
