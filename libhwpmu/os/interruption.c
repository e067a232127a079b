#include "os/interruption.h"

__attribute__((weak)) enum hwp_host_wish hwp_ask_host(void)
{
	return HWP_WISH_UNKNOWN;
}
