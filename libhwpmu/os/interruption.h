/* Whether signals should end a wait for a pipe. */
#ifndef HWP_OS_INTERRUPTION_H
#define HWP_OS_INTERRUPTION_H

enum hwp_host_wish {
	HWP_WISH_UNKNOWN, /* then any signal ends an open, and none ends a write */
	HWP_WISH_GO_ON,
	HWP_WISH_GIVE_UP,
};

/*
 * Called before each wait, with no lock held. Python runs its handlers only when it
 * is asked to, so its module links a definition of its own.
 */
enum hwp_host_wish hwp_ask_host(void);

#endif
