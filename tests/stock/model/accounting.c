// SPDX-License-Identifier: GPL-2.0
/* The kernel counts system calls in /proc/PID/io only with taskstats, which needs networking. */
#include <linux/sched.h>
#include <linux/user_namespace.h>
#include <linux/tsacct_kern.h>

void acct_update_integrals(struct task_struct *task)
{
}

void acct_account_cputime(struct task_struct *task)
{
}

void acct_clear_integrals(struct task_struct *task)
{
}
