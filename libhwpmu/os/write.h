/*
 * Writes that go on until all is written. A pipe without a reader and the limit on file sizes give
 * -EPIPE and -EFBIG, and the host never sees their signals.
 */
#ifndef HWP_OS_WRITE_H
#define HWP_OS_WRITE_H

#include <stddef.h>
#include <stdint.h>

int hwp_write_all(int fd, const void *bytes, size_t size);
int hwp_write_all_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* One write(), which may be short. */
ptrdiff_t hwp_write_some(int fd, const void *bytes, size_t size);

#endif
