/* The hwpmu kernel module. Its PMUs are listed with the units that they drive. */
#include "hardware/unit.h"

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	(void)host;
	return HWP_CAUSE(MODULE_MISSING,
			 "the hwpmu module is not loaded; only its own drivers and simulated units "
			 "need it",
			 "install it with DKMS, then: modprobe hwpmu");
}

const struct hwp_unit hwp_unit_module = {
	.name = "module",
	.why_missing = why_missing,
};
