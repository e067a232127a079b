/* The library's own threads. */
#ifndef HWP_OS_THREAD_H
#define HWP_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Each of them calls this first, with a job of at most nine characters. */
void hwp_thread_name_self(const char *job);

void hwp_thread_join(pthread_t thread);

/*
 * Whether the host's threads have all ended, as after pthread_exit() in main(). Ours must then end
 * too: they would keep the process alive, and they take no signals.
 */
bool hwp_thread_is_orphaned(void);

#endif
