#include "stream/replay/inflate.h"

#include <string.h>

#include "core/alloc.h"
#include "stream/layout.h"

#if HWP_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>

/* perf compresses what one ring holds at a time, so a record gives far less. */
#define MAX_PRODUCED_BYTES (256 << 20)

int hwp_inflater_feed(struct hwp_inflater *inflater, const uint8_t *packed, size_t size,
		      struct hwpmu_error *err)
{
	if (!inflater->decoder)
		inflater->decoder = ZSTD_createDStream();
	if (!inflater->packed)
		inflater->packed = hwp_malloc(HWP_MAX_RECORD);
	if (!inflater->window.bytes)
		inflater->window.bytes = hwp_malloc(HWP_WINDOW_BYTES);
	if (!inflater->decoder || !inflater->packed || !inflater->window.bytes)
		return hwp_fail_memory(err);
	memcpy(inflater->packed, packed, size);
	inflater->packed_size = size;
	inflater->packed_used = 0;
	inflater->produced = 0;
	inflater->may_have_more = size > 0;
	return 0;
}

static int unpack(struct hwp_inflater *inflater, struct hwpmu_error *err)
{
	struct hwp_read_window *window = &inflater->window;
	ZSTD_inBuffer in = { inflater->packed, inflater->packed_size, inflater->packed_used };
	ZSTD_outBuffer out = { window->bytes, HWP_WINDOW_BYTES, window->end };
	size_t result = ZSTD_decompressStream(inflater->decoder, &out, &in);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return hwp_fail_memory(err);
	if (ZSTD_isError(result))
		return hwp_fail_data(err, "its compressed data can't be unpacked: %s",
				     ZSTD_getErrorName(result));
	inflater->produced += out.pos - window->end;
	if (inflater->produced > MAX_PRODUCED_BYTES)
		return hwp_fail_limit(
			err, "a compressed record unpacks to more than the limit of %d MiB",
			MAX_PRODUCED_BYTES >> 20);
	window->end = out.pos;
	inflater->packed_used = in.pos;
	inflater->may_have_more = in.pos < in.size || out.pos == out.size;
	return 0;
}

static void free_decoder(void *decoder)
{
	ZSTD_freeDStream(decoder);
}

#else

static int unpack(struct hwp_inflater *inflater, struct hwpmu_error *err)
{
	(void)inflater;
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_NOT_BUILT,
		      "it is compressed, and hwpmu was built with HWPMU_WITH_ZSTD=OFF");
	hwp_remedy(err, "build hwpmu with -DHWPMU_WITH_ZSTD=ON, or record without -z");
	return -EOPNOTSUPP;
}

int hwp_inflater_feed(struct hwp_inflater *inflater, const uint8_t *packed, size_t size,
		      struct hwpmu_error *err)
{
	(void)packed;
	(void)size;
	return unpack(inflater, err);
}

static void free_decoder(void *decoder)
{
	(void)decoder;
}

#endif

int hwp_inflater_fill(struct hwp_inflater *inflater, size_t size, struct hwpmu_error *err)
{
	while (hwp_window_size(&inflater->window) < size) {
		int rc;

		if (!inflater->may_have_more)
			return 0;
		hwp_window_compact(&inflater->window);
		rc = unpack(inflater, err);
		if (rc < 0)
			return rc;
	}
	return 1;
}

void hwp_inflater_free(struct hwp_inflater *inflater)
{
	free_decoder(inflater->decoder);
	hwp_free(inflater->packed);
	hwp_free(inflater->window.bytes);
}
