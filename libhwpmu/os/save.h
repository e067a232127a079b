/* Saving bytes that are in memory, as doc/saving.md tells. The Python module calls these too. */
#ifndef HWP_OS_SAVE_H
#define HWP_OS_SAVE_H

#include <hwpmu/base.h>

/* A wait for a pipe's reader is a cancellation point. */
int hwp_save(const char *path, const void *bytes, size_t size, struct hwpmu_error *err);

/* Fails if a save could not begin. It changes nothing, and opens no pipe or device. */
int hwp_check_savable(const char *path, struct hwpmu_error *err);

#endif
