/* The library's waits for a pipe end as Python's own do: when a signal's handler raises. */
#include "native.h"

#include "../../../libhwpmu/os/interruption.h"

/* It needs no GIL. The exception stays set until the library's call returns. */
enum hwp_host_wish hwp_ask_host(void)
{
	PyGILState_STATE state;
	bool has_raised;

	if (!Py_IsInitialized())
		return HWP_WISH_UNKNOWN;
	state = PyGILState_Ensure();
	has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
	PyGILState_Release(state);
	return has_raised ? HWP_WISH_GIVE_UP : HWP_WISH_GO_ON;
}
