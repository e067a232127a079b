// SPDX-License-Identifier: MIT OR GPL-2.0
/* The perf callbacks. The counters never stop, so an event adds up differences while it runs. */
#include <linux/bitfield.h>

#include "hv24x7.h"

/* Of config, except the last, which is of config1. */
#define DOMAIN_BITS GENMASK_ULL(3, 0)
#define RESERVED_BITS GENMASK_ULL(15, 4)
#define INDEX_BITS GENMASK_ULL(31, 16)
#define OFFSET_BITS GENMASK_ULL(63, 32)
#define PARTITION_BITS GENMASK_ULL(15, 0)

struct counter {
	struct perf_event *event;
	struct hwpmu_24x7_address address;
	u64 catalog_version; /* under any other, the offset may mean another counter */
	u64 last_value;
	bool ever_started;
	bool broken; /* for good: the count can no longer be right */
	struct list_head node; /* in hwpmu_24x7.started, from add() until it is retired */
};

static int decode_address(const struct perf_event_attr *attr, struct hwpmu_24x7_address *address)
{
	if ((attr->config & RESERVED_BITS) || (attr->config1 & ~PARTITION_BITS) || attr->config2)
		return -EINVAL;

	address->domain = FIELD_GET(DOMAIN_BITS, attr->config);
	address->index = FIELD_GET(INDEX_BITS, attr->config);
	address->offset = FIELD_GET(OFFSET_BITS, attr->config);
	address->partition = attr->config1;
	if (address->domain < HWP_24X7_CHIP || address->domain > HWP_24X7_VCPU_REMOTE_NODE ||
	    !IS_ALIGNED(address->offset, sizeof(u64)))
		return -EINVAL;
	return 0;
}

static bool is_own_virtual_cpu(const struct hwpmu_24x7_address *address)
{
	return address->domain > HWP_24X7_CORE && address->partition == HWPMU_24X7_OWN_PARTITION;
}

static void event_destroy(struct perf_event *event)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(event->pmu);
	struct counter *counter = event->pmu_private;
	unsigned long flags;

	/* An open that fails may hold a context's mutex, and has never started. */
	if (counter->ever_started) {
		mutex_lock(&hv->retire_lock);
		raw_spin_lock_irqsave(&hv->started_lock, flags);
		list_del(&counter->node);
		raw_spin_unlock_irqrestore(&hv->started_lock, flags);
		mutex_unlock(&hv->retire_lock);
	}
	hwpmu_free(counter);
}

static int event_init(struct perf_event *event)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(event->pmu);
	struct hwpmu_24x7_query query;
	struct counter *counter;
	u64 version;
	int ret;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (is_sampling_event(event) || has_branch_stack(event))
		return -EOPNOTSUPP;
	ret = decode_address(&event->attr, &query.address);
	if (ret)
		return ret;
	if (!is_own_virtual_cpu(&query.address) && !hv->ops->may_collect())
		return -EACCES;
	ret = hwpmu_24x7_query(hv, &query, 1, &version);
	if (ret)
		return ret;
	/* The caller took its offset from a list that is out of date. */
	if (version != READ_ONCE(hv->listed_version)) {
		schedule_work(&hv->refresh_work);
		return -ESTALE;
	}

	counter = hwpmu_zalloc(sizeof(*counter));
	if (!counter)
		return -ENOMEM;
	counter->event = event;
	counter->address = query.address;
	counter->catalog_version = version;
	INIT_LIST_HEAD(&counter->node);
	event->pmu_private = counter;
	event->destroy = event_destroy;
	return 0;
}

/* A group is read through its leader, which would go on giving a broken member's last count. */
static void break_counter(struct counter *counter)
{
	struct perf_event *leader = counter->event->group_leader;
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(counter->event->pmu);

	WRITE_ONCE(counter->broken, true);
	if (leader->pmu == counter->event->pmu)
		WRITE_ONCE(((struct counter *)leader->pmu_private)->broken, true);
	this_cpu_ptr(hv->batch)->has_broken = true;
	irq_work_queue(&hv->ask_for_refresh);
}

static int check_version(struct counter *counter, u64 version)
{
	if (!counter->broken && version == counter->catalog_version)
		return 0;
	break_counter(counter);
	return -ESTALE;
}

static int read_value(struct counter *counter, u64 *value)
{
	struct hwpmu_24x7_query query = { .address = counter->address };
	u64 version;
	int ret;

	ret = hwpmu_24x7_query(hwpmu_24x7_of(counter->event->pmu), &query, 1, &version);
	if (ret)
		return ret;
	*value = query.value;
	return check_version(counter, version);
}

static void advance(struct counter *counter, u64 value)
{
	local64_add(value - counter->last_value, &counter->event->count);
	counter->last_value = value;
}

/* A read that fails leaves the count alone; the next one makes up for it. */
static int update(struct counter *counter)
{
	u64 value;
	int ret = read_value(counter, &value);

	if (!ret)
		advance(counter, value);
	return ret;
}

static void flush_batch(struct hwpmu_24x7 *hv, struct hwpmu_24x7_batch *batch)
{
	unsigned int i;
	u64 version;

	if (batch->count && !batch->error)
		batch->error = hwpmu_24x7_query(hv, batch->queries, batch->count, &version);
	for (i = 0; i < batch->count && !batch->error; i++) {
		struct counter *counter = batch->events[i]->pmu_private;

		batch->error = check_version(counter, version);
		if (!batch->error)
			advance(counter, batch->queries[i].value);
	}
	batch->count = 0;
}

static void event_read(struct perf_event *event)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(event->pmu);
	struct hwpmu_24x7_batch *batch = this_cpu_ptr(hv->batch);
	struct counter *counter = event->pmu_private;

	/* A BPF program can read from NMI, which might have interrupted a request. */
	if (in_nmi() || (event->hw.state & PERF_HES_STOPPED))
		return;
	if (!batch->gathering) {
		update(counter);
		return;
	}
	if (batch->count == HWPMU_24X7_MAX_BATCH)
		flush_batch(hv, batch);
	batch->events[batch->count] = event;
	batch->queries[batch->count++].address = counter->address;
}

static void event_start(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	if (!read_value(counter, &counter->last_value))
		event->hw.state = 0;
}

static void event_stop(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	/* Without a last value the count would be too low, and look right. */
	if (update(counter))
		break_counter(counter);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int event_add(struct perf_event *event, int flags)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(event->pmu);
	struct counter *counter = event->pmu_private;

	counter->ever_started = true;
	raw_spin_lock(&hv->started_lock);
	list_move_tail(&counter->node, &hv->started);
	raw_spin_unlock(&hv->started_lock);

	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (!(flags & PERF_EF_START))
		return 0;
	/* Without a first value the event does not run, and its times say so. */
	event_start(event, flags);
	return event->hw.state ? -EIO : 0;
}

static void start_txn(struct pmu *pmu, unsigned int flags)
{
	struct hwpmu_24x7_batch *batch = this_cpu_ptr(hwpmu_24x7_of(pmu)->batch);

	batch->gathering = flags & PERF_PMU_TXN_READ;
	batch->count = 0;
	batch->error = 0;
}

static int commit_txn(struct pmu *pmu)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(pmu);
	struct hwpmu_24x7_batch *batch = this_cpu_ptr(hv->batch);

	flush_batch(hv, batch);
	batch->gathering = false;
	return batch->error;
}

static void cancel_txn(struct pmu *pmu)
{
	this_cpu_ptr(hwpmu_24x7_of(pmu)->batch)->gathering = false;
}

static void pmu_disable(struct pmu *pmu)
{
}

/*
 * A read may follow a failed stop at once, before the worker runs. The core overwrites any state
 * that del() sets, so this is the first chance to fail the event.
 */
static void pmu_enable(struct pmu *pmu)
{
	struct hwpmu_24x7 *hv = hwpmu_24x7_of(pmu);
	struct hwpmu_24x7_batch *batch = this_cpu_ptr(hv->batch);
	struct counter *counter;

	if (!batch->has_broken)
		return;
	batch->has_broken = false;
	raw_spin_lock(&hv->started_lock);
	list_for_each_entry(counter, &hv->started, node) {
		struct perf_event *event = counter->event;

		if (READ_ONCE(counter->broken) && event->cpu == smp_processor_id()) {
			cmpxchg(&event->state, PERF_EVENT_STATE_INACTIVE, PERF_EVENT_STATE_ERROR);
			cmpxchg(&event->state, PERF_EVENT_STATE_OFF, PERF_EVENT_STATE_ERROR);
		}
	}
	raw_spin_unlock(&hv->started_lock);
}

void hwpmu_24x7_set_callbacks(struct pmu *pmu)
{
	pmu->task_ctx_nr = perf_invalid_context;
	pmu->capabilities = PERF_PMU_CAP_NO_EXCLUDE | PERF_PMU_CAP_NO_INTERRUPT;
	pmu->event_init = event_init;
	pmu->pmu_disable = pmu_disable;
	pmu->pmu_enable = pmu_enable;
	pmu->add = event_add;
	pmu->del = event_stop;
	pmu->start = event_start;
	pmu->stop = event_stop;
	pmu->read = event_read;
	pmu->start_txn = start_txn;
	pmu->commit_txn = commit_txn;
	pmu->cancel_txn = cancel_txn;
}

static struct counter *take_outdated(struct hwpmu_24x7 *hv, u64 catalog_version)
{
	struct counter *counter, *found = NULL;

	raw_spin_lock_irq(&hv->started_lock);
	list_for_each_entry(counter, &hv->started, node) {
		if (READ_ONCE(counter->broken) || counter->catalog_version != catalog_version) {
			list_del_init(&counter->node);
			found = counter;
			break;
		}
	}
	raw_spin_unlock_irq(&hv->started_lock);
	return found;
}

/* In the error state read() gives end-of-file, which is perf's way to say "no count". */
void hwpmu_24x7_retire_events(struct hwpmu_24x7 *hv, u64 catalog_version)
{
	struct counter *counter;

	mutex_lock(&hv->retire_lock);
	while ((counter = take_outdated(hv, catalog_version))) {
		WRITE_ONCE(counter->broken, true);
		perf_event_disable(counter->event);
		cmpxchg(&counter->event->state, PERF_EVENT_STATE_OFF, PERF_EVENT_STATE_ERROR);
	}
	mutex_unlock(&hv->retire_lock);
}
