#include "diagnose/thread.h"

#include "os/namespace.h"

int hwp_diagnose_thread(const char *which, int code, struct hwpmu_error *err)
{
	if (code != -EINVAL ||
	    hwp_namespace_of(NULL, 0, "pid") == hwp_namespace_of(NULL, 0, "pid_for_children"))
		return hwp_fail_system(err, code, "can't start %s", which);
	hwp_error_set(err, code, HWPMU_REASON_UNSUPPORTED,
		      "can't start %s: the kernel allows no new threads once a process has chosen "
		      "another PID namespace for its children",
		      which);
	hwp_remedy(err, "start it before unshare() or setns(), or in a child (unshare --fork)");
	return code;
}
