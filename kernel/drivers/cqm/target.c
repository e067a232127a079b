// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: what an event measures, and how two targets are related. */
#include <linux/cgroup.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>

#include "private.h"

#ifdef CONFIG_CGROUP_PERF
static struct cgroup_subsys_state *css_of_event(struct perf_event *event)
{
	struct perf_cgroup *cgroup = READ_ONCE(event->cgrp);

	return cgroup ? &cgroup->css : NULL;
}

static bool css_contains(struct cgroup_subsys_state *outer, struct cgroup_subsys_state *inner)
{
	return cgroup_is_descendant(inner->cgroup, outer->cgroup);
}

static bool task_is_in_cgroup(struct task_struct *task, const struct cqm_target *target)
{
	return css_contains(target->css, task_css(task, perf_event_cgrp_id));
}

static bool hold_css(struct cgroup_subsys_state *css)
{
	return css_tryget(css);
}
#else
static struct cgroup_subsys_state *css_of_event(struct perf_event *event)
{
	return NULL;
}

static bool css_contains(struct cgroup_subsys_state *outer, struct cgroup_subsys_state *inner)
{
	return false;
}

static bool task_is_in_cgroup(struct task_struct *task, const struct cqm_target *target)
{
	return false;
}

static bool hold_css(struct cgroup_subsys_state *css)
{
	return false;
}
#endif

static bool is_installed(struct perf_event *event)
{
	return READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT;
}

/*
 * The core sets event->cgrp after event_init(), and may clear it before destroy(). Only while a
 * CPU's event is installed does it tell a cgroup from the machine.
 */
static bool get_cpu_target(struct cqm_target *target, struct perf_event *event)
{
	bool known;

	if (!is_installed(event))
		return false;
	rcu_read_lock();
	smp_rmb(); /* the cgroup is read between the two checks */
	target->css = css_of_event(event);
	smp_rmb(); /* likewise */
	known = is_installed(event) && (!target->css || hold_css(target->css));
	rcu_read_unlock();
	target->kind = target->css ? HWP_TURN_CGROUP : HWP_TURN_MACHINE;
	return known;
}

/* Takes references; returns false, with none, if the target cannot be told now. */
bool cqm_target_get(struct cqm_target *target, struct perf_event *event)
{
	*target = (struct cqm_target){};
	if (!event->hw.target)
		return get_cpu_target(target, event);
	target->kind = HWP_TURN_TASKS;
	target->process = event->attr.config & HWP_CQM_CONFIG_PROCESS;
	target->inherit = event->attr.inherit;
	target->inherit_thread = event->attr.inherit_thread;
	target->pid = get_task_pid(event->hw.target, target->process ? PIDTYPE_TGID : PIDTYPE_PID);
	return target->pid;
}

void cqm_target_put(struct cqm_target *target)
{
	if (target->css)
		css_put(target->css);
	put_pid(target->pid);
}

static const struct cqm_group *group_of(const struct hwp_turn *turn)
{
	return container_of(turn, struct cqm_group, slot.turn);
}

static bool task_is_named(struct task_struct *task, const struct cqm_target *target)
{
	return target->pid == (target->process ? task_tgid(task) : task_pid(task));
}

/*
 * Switching between relatives, the core swaps their contexts instead of their events, so hw.target
 * is only where an event began. Returns NULL if its task has gone. Call under RCU.
 */
static struct task_struct *task_of(const struct perf_event *event)
{
	struct perf_event_context *context = READ_ONCE(event->ctx);
	struct task_struct *task = context ? READ_ONCE(context->task) : event->hw.target;

	/* A context that has outlived its task holds -1. */
	return IS_ERR_OR_NULL(task) || (READ_ONCE(task->flags) & PF_EXITING) ? NULL : task;
}

/* A group's tasks are those with one of its events, inherited ones included. */
static bool any_task(const struct cqm_group *group,
		     bool (*test)(struct task_struct *task, const struct cqm_target *target),
		     const struct cqm_target *target)
{
	const struct cqm_client *client;
	bool found = false;

	rcu_read_lock();
	list_for_each_entry(client, &group->clients, node) {
		struct task_struct *task = task_of(client->event);

		found = task && test(task, target);
		if (found)
			break;
	}
	rcu_read_unlock();
	return found;
}

static bool same(void *pool, const struct hwp_turn *turn_a, const struct hwp_turn *turn_b)
{
	const struct cqm_target *a = &group_of(turn_a)->target;
	const struct cqm_target *b = &group_of(turn_b)->target;

	return a->css == b->css && a->pid == b->pid && a->process == b->process &&
	       a->inherit == b->inherit && a->inherit_thread == b->inherit_thread;
}

static bool intersect(void *pool, const struct hwp_turn *turn_a, const struct hwp_turn *turn_b)
{
	const struct cqm_group *a = group_of(turn_a);
	const struct cqm_group *b = group_of(turn_b);

	return any_task(a, task_is_named, &b->target) || any_task(b, task_is_named, &a->target);
}

static bool contains(void *pool, const struct hwp_turn *cgroup, const struct hwp_turn *inner)
{
	const struct cqm_target *outer = &group_of(cgroup)->target;

	if (inner->kind == HWP_TURN_CGROUP)
		return css_contains(outer->css, group_of(inner)->target.css);
	return any_task(group_of(inner), task_is_in_cgroup, outer);
}

const struct hwp_turn_ops cqm_target_ops = {
	.same = same,
	.intersect = intersect,
	.contains = contains,
};
