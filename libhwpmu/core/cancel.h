/*
 * A thread that is cancelled inside the library would leave its locks taken and its handle half
 * changed. So the only cancellation points are the waits for samples and for pipes, which hold
 * nothing.
 */
#ifndef HWP_CORE_CANCEL_H
#define HWP_CORE_CANCEL_H

#include <errno.h>
#include <pthread.h>

/* Returns the state to restore. */
static inline int hwp_cancel_defer(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void hwp_cancel_restore(int state)
{
	int saved_errno = errno;

	pthread_setcancelstate(state, &state);
	errno = saved_errno;
}

/* The value of a call, during which a request to cancel this thread stays pending. */
#define HWP_UNCANCELLED(call)                             \
	__extension__({                                   \
		int state_before = hwp_cancel_defer();    \
		__typeof__(call) result_of_call = (call); \
                                                          \
		hwp_cancel_restore(state_before);         \
		result_of_call;                           \
	})

#endif
