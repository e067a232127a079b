#ifndef HWP_DIAGNOSE_THREAD_H
#define HWP_DIAGNOSE_THREAD_H

#include "core/error.h"

/* Explains why a thread, such as "the profile's thread", did not start. Returns `code`. */
int hwp_diagnose_thread(const char *which, int code, struct hwpmu_error *err);

#endif
