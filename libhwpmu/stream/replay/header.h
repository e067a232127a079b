/* Reading a recording up to its first record, and a file's feature sections after its last. */
#ifndef HWP_STREAM_REPLAY_HEADER_H
#define HWP_STREAM_REPLAY_HEADER_H

#include "stream/description.h"
#include "stream/replay/input.h"

#define HWP_MAX_SECTION_BYTES (32 << 20)

struct hwp_file_form {
	bool is_pipe; /* the form, whatever the descriptor is */
	bool swapped;
	bool unfinished; /* its writer never filled in the header */
	bool has_parts; /* more records lie in files beside it */
	bool features_cut;
	bool features_unread; /* a file that comes through a pipe */
};

/* Leaves the input at the first record, and limited to the last. */
int hwp_read_header(struct hwp_input *input, struct hwp_description *description,
		    struct hwp_file_form *form, struct hwpmu_error *err);

#endif
