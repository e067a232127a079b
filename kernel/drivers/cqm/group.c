// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: gathers events into groups, and runs the worker that reads and rotates them. */
#include <linux/math64.h>
#include <linux/smp.h>

#include "private.h"

/* A kernel that has the new name warns at the old one. */
#ifdef HWPMU_HAVE_DEFAULT_WORKQUEUE
#define ANY_CPU_QUEUE system_dfl_wq
#else
#define ANY_CPU_QUEUE system_unbound_wq
#endif

static struct hwp_rmid_policy policy_of(const struct cqm *cqm)
{
	return (struct hwp_rmid_policy){
		.slice = cqm->settings.slice_ms,
		.warmup = cqm->settings.warmup_ms,
		.min_queue_time = cqm->settings.min_queue_ms,
		.tick = cqm->settings.refresh_ms,
		.max_threshold = cqm->settings.max_recycle_threshold / cqm->geometry.unit,
	};
}

static void schedule_tick(struct cqm *cqm)
{
	queue_delayed_work(ANY_CPU_QUEUE, &cqm->tick_work,
			   msecs_to_jiffies(cqm->settings.refresh_ms));
}

/* Follows resctrl's comings and goings. Returns whether the hardware is ours. */
static bool own_hardware(struct cqm *cqm, u64 now)
{
	bool yielded = atomic_xchg(&cqm->yielded, 0);
	bool mounted = cqm->ops->resctrl_mounted();

	if (mounted != cqm->stood_down || (yielded && !mounted)) {
		/* On the way back as well: resctrl will have dirtied RMIDs that we took for clean.
		 */
		hwp_rmid_surrender(&cqm->pool, now);
		on_each_cpu(cqm_retag_this_cpu, cqm, true);
		cqm->stood_down = mounted;
	}
	return !mounted;
}

static void refresh_group(struct cqm *cqm, struct cqm_group *group)
{
	u64 now = cqm_now();

	if (own_hardware(cqm, now)) {
		cqm_scan(cqm, group->slot.rmid, 1);
		cqm_collect(cqm, group, now);
	}
	cqm_publish(cqm, group, now);
}

static void join_group(struct cqm_group *group, struct cqm_client *client)
{
	list_move_tail(&client->node, &group->clients);
	/* The event may be running already; pairs with the acquire in choose_rmid(). */
	smp_store_release(&client->group, group);
}

static int refusal(enum hwp_turn_grant grant)
{
	switch (grant) {
	case HWP_TURN_GRANTED:
		return 0;
	case HWP_TURN_CONFLICT:
		return -EBUSY;
	case HWP_TURN_NO_ID:
		return -EAGAIN;
	default:
		return -ENOSPC;
	}
}

/*
 * The worker rests while there are no groups, so limbo may be overdue, and resctrl may have come,
 * filled free RMIDs and gone.
 */
static void catch_up(struct cqm *cqm, u64 now)
{
	bool rested = list_empty(&cqm->groups);

	if (!rested && (cqm->pool.free.count || cqm->pool.turns.waiters.count))
		return;
	cqm_scan(cqm, 0, cqm->geometry.rmids);
	if (rested)
		hwp_rmid_recheck_free(&cqm->pool, cqm_residue, cqm);
	hwp_rmid_reclaim(&cqm->pool, now, cqm_residue, cqm);
}

static int start_group(struct cqm *cqm, struct cqm_group *group, struct cqm_client *client)
{
	u64 now = cqm_now();
	int ret;

	if (own_hardware(cqm, now))
		catch_up(cqm, now);
	memset64(group->counts, CQM_NO_COUNT, cqm->domain_limit);

	/* Conflicts are found through a group's clients. */
	list_move_tail(&client->node, &group->clients);
	ret = refusal(hwp_rmid_join(&cqm->pool, &group->slot, now));
	if (ret && (client->event->attr.config & HWP_CQM_CONFIG_NOWAIT)) {
		hwp_rmid_leave(&cqm->pool, &group->slot, now);
		list_del_init(&client->node);
		cqm_publish_refusal(client->event, ret);
		return ret;
	}
	list_add_tail(&group->node, &cqm->groups);
	join_group(group, client);
	schedule_tick(cqm);
	return 0;
}

static void free_group(struct cqm_group *group)
{
	cqm_target_put(&group->target);
	hwpmu_free(group);
}

static int bind_client(struct cqm *cqm, struct cqm_client *client)
{
	struct cqm_target target;
	struct cqm_group *group;
	struct hwp_turn *same;
	int ret;

	if (!cqm_target_get(&target, client->event))
		return -ESRCH;
	group = hwpmu_zalloc(struct_size(group, counts, cqm->domain_limit));
	if (!group) {
		cqm_target_put(&target);
		return -ENOMEM;
	}
	group->target = target;
	group->slot.turn.kind = target.kind;
	INIT_LIST_HEAD(&group->clients);

	same = hwp_turns_find_same(&cqm->pool.turns, &group->slot.turn);
	ret = same ? 0 : start_group(cqm, group, client);
	if (same || ret)
		free_group(group);
	if (ret)
		return ret;
	if (same)
		join_group(container_of(same, struct cqm_group, slot.turn), client);
	if (target.kind != HWP_TURN_TASKS)
		smp_call_function_single(client->event->cpu, cqm_retag_this_cpu, cqm, true);
	refresh_group(cqm, client->group);
	return 0;
}

/* Those that cannot be bound yet stay on the list, and read as unmeasured. */
static void bind_unbound(struct cqm *cqm)
{
	struct cqm_client *client, *next;

	list_for_each_entry_safe(client, next, &cqm->unbound, node)
		bind_client(cqm, client);
}

static void bind_worker(struct work_struct *work)
{
	struct cqm *cqm = container_of(to_delayed_work(work), struct cqm, bind_work);

	mutex_lock(&cqm->lock);
	bind_unbound(cqm);
	mutex_unlock(&cqm->lock);
}

static void measure_all(struct cqm *cqm, u64 now)
{
	struct cqm_group *group;

	cqm_scan(cqm, 0, cqm->geometry.rmids);
	list_for_each_entry(group, &cqm->groups, node)
		cqm_collect(cqm, group, now);
}

/* The first measurement is the last reading of whoever is evicted. */
static void rotate(struct cqm *cqm, u64 now)
{
	measure_all(cqm, now);
	hwp_rmid_reclaim(&cqm->pool, now, cqm_residue, cqm);
	if (hwp_rmid_rotate(&cqm->pool, now)) {
		on_each_cpu(cqm_retag_this_cpu, cqm, true);
		measure_all(cqm, now);
	}
}

static void tick_worker(struct work_struct *work)
{
	struct cqm *cqm = container_of(to_delayed_work(work), struct cqm, tick_work);
	struct cqm_group *group;
	u64 now;

	mutex_lock(&cqm->lock);
	bind_unbound(cqm);
	now = cqm_now();
	if (own_hardware(cqm, now))
		rotate(cqm, now);
	list_for_each_entry(group, &cqm->groups, node)
		cqm_publish(cqm, group, now);
	if (!list_empty(&cqm->groups) || !list_empty(&cqm->unbound))
		schedule_tick(cqm);
	mutex_unlock(&cqm->lock);
}

static int add_opened_client(struct cqm *cqm, struct cqm_client *client)
{
	int ret;

	if (!own_hardware(cqm, cqm_now()))
		return -EBUSY;
	bind_unbound(cqm);
	if (client->event->hw.target) {
		ret = bind_client(cqm, client);
		if (ret)
			return ret;
	} else {
		/* Its target is known only once the system call has gone further. */
		list_add_tail(&client->node, &cqm->unbound);
		queue_delayed_work(ANY_CPU_QUEUE, &cqm->bind_work, 1);
		schedule_tick(cqm);
	}
	hash_add(cqm->clients_by_id, &client->by_id, client->event->id);
	return 0;
}

int cqm_client_add(struct cqm *cqm, struct cqm_client *client)
{
	struct perf_event *parent = client->event->parent;
	int ret = 0;

	mutex_lock(&cqm->lock);
	if (parent)
		join_group(((struct cqm_client *)parent->pmu_private)->group, client);
	else
		ret = add_opened_client(cqm, client);
	mutex_unlock(&cqm->lock);
	return ret;
}

void cqm_client_remove(struct cqm *cqm, struct cqm_client *client)
{
	struct cqm_group *group;

	mutex_lock(&cqm->lock);
	/* An event opened to replace this one must take over its group and its CPU first. */
	bind_unbound(cqm);
	group = client->group;
	list_del(&client->node);
	hash_del(&client->by_id);
	if (group && list_empty(&group->clients)) {
		hwp_rmid_leave(&cqm->pool, &group->slot, cqm_now());
		list_del(&group->node);
		free_group(group);
	}
	mutex_unlock(&cqm->lock);
}

/* No event has the id 0, which stands for all. */
int cqm_refresh_event(struct cqm *cqm, u64 id)
{
	struct cqm_client *client;
	struct cqm_group *group;
	int ret = id ? -ENOENT : 0;

	mutex_lock(&cqm->lock);
	bind_unbound(cqm);
	if (!id) {
		list_for_each_entry(group, &cqm->groups, node)
			refresh_group(cqm, group);
	}
	hash_for_each_possible(cqm->clients_by_id, client, by_id, id)
	{
		if (client->event->id != id)
			continue;
		if (client->group)
			refresh_group(cqm, client->group);
		ret = 0;
	}
	mutex_unlock(&cqm->lock);
	return ret;
}

void cqm_change_setting(struct cqm *cqm, unsigned int *setting, unsigned int value)
{
	struct hwp_rmid_policy policy;

	mutex_lock(&cqm->lock);
	*setting = value;
	policy = policy_of(cqm);
	hwp_rmid_set_policy(&cqm->pool, &policy);
	mod_delayed_work(ANY_CPU_QUEUE, &cqm->tick_work, 0);
	mutex_unlock(&cqm->lock);
}

void cqm_groups_init(struct cqm *cqm)
{
	struct hwp_rmid_policy policy = policy_of(cqm);

	INIT_LIST_HEAD(&cqm->groups);
	INIT_LIST_HEAD(&cqm->unbound);
	hash_init(cqm->clients_by_id);
	INIT_DELAYED_WORK(&cqm->tick_work, tick_worker);
	INIT_DELAYED_WORK(&cqm->bind_work, bind_worker);
	hwp_rmid_pool_init(&cqm->pool, cqm->rmids, cqm->geometry.rmids, &cqm_target_ops, &policy);
}

void cqm_groups_exit(struct cqm *cqm)
{
	cancel_delayed_work_sync(&cqm->bind_work);
	cancel_delayed_work_sync(&cqm->tick_work);
}
