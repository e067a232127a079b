// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/workqueue.h>

struct workqueue_struct *probe(void)
{
	return system_dfl_wq;
}
