/* Decoding a span's records, and handing them to the callbacks. */
#ifndef HWP_STREAM_DISPATCH_H
#define HWP_STREAM_DISPATCH_H

#include "stream/stream.h"

static inline bool hwp_delivery_is_over(const struct hwpmu_stream *stream)
{
	return stream->delivery.halted || stream->stats.samples == stream->delivery.stop_at;
}

/* Goes on until the span or the delivery is over. `*used` holds on failure too. */
int hwp_dispatch(struct hwpmu_stream *stream, const struct hwp_span *span, size_t *used,
		 struct hwpmu_error *err);

#endif
