/* Which threads are the library's, for when /proc can't give their names. */
#ifndef HWP_OS_OWN_THREADS_H
#define HWP_OS_OWN_THREADS_H

#include <stdbool.h>

struct hwp_own_thread;

/* An entry for a thread that is about to start. NULL if all are taken: it passes for the host's. */
struct hwp_own_thread *hwp_own_thread_reserve(void *(*run)(void *), void *argument);
/* The start routine for an entry, which it releases at the end. */
void *hwp_own_thread_run(void *reserved);
void hwp_own_thread_release(struct hwp_own_thread *entry);

bool hwp_own_threads_include(int tid);
unsigned hwp_own_threads_count(void);
/* Changes before a counted thread ends. */
unsigned hwp_own_threads_version(void);

#endif
