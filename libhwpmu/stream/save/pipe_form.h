/* perf.data for what can't seek: the description comes in records, ahead of what needs it. */
#ifndef HWP_STREAM_SAVE_PIPE_FORM_H
#define HWP_STREAM_SAVE_PIPE_FORM_H

#include "stream/description.h"

/* What the reader has been told. A zeroed one is at the start. */
struct hwp_pipe_form {
	size_t origins, build_ids;
	struct hwp_map ids;
};

static inline bool hwp_pipe_form_has_news(const struct hwp_pipe_form *told,
					  const struct hwp_description *description)
{
	return told->origins < description->origins.count ||
	       told->build_ids < description->build_ids.count;
}

/* Appends the records that tell the news, after the header if they are the first. */
void hwp_pipe_form_tell(struct hwp_pipe_form *told, const struct hwp_description *description,
			struct hwp_text *out);

/* The form can't add an id to an event, so a later thread's record gets the event's first. */
void hwp_pipe_form_mend_id(const struct hwp_pipe_form *told,
			   const struct hwp_description *description, hwp_word *record);

#endif
