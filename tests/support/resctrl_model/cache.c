/*
 * The cache. A task touches its working set evenly; a miss loads a line under the id that the task
 * has at that moment; the line keeps that id, through hits too, until it is evicted; and a full
 * cache evicts every line with the same probability. Quantities are expected values, so runs
 * repeat.
 */
#include "model.h"

#include <math.h>
#include <stdlib.h>

enum {
	STEP_MS = 10,
	LIMBO_INTERVAL_MS = 1000
};

static const double LOCAL_SHARE = 0.75;

/* A task of the default group runs under its CPU's id; any other, under its own. */
static int running_id(const struct model *m, const struct task *task)
{
	int id = 0;

	if (task->group != m->groups)
		return task->group->id;
	/* A monitor group comes after its parent in the list, and so overrides it. */
	for (const struct group *group = m->groups; group; group = group->next) {
		if (group->cpus >> task->cpu & 1)
			id = group->id;
	}
	return id;
}

static struct lines *lines_of(struct task *task, int id, int domain)
{
	for (int i = 0; i < task->line_count; i++) {
		if (task->lines[i].id == id && task->lines[i].domain == domain)
			return &task->lines[i];
	}
	task->lines = must(realloc(task->lines, (task->line_count + 1U) * sizeof(*task->lines)));
	task->lines[task->line_count] = (struct lines){ .id = id, .domain = domain };
	return &task->lines[task->line_count++];
}

static bool uses_pool(const struct model *m)
{
	return m->config.counter_pool && !m->config.counters;
}

/* If the pool is empty, the id that has had its counter longest loses it, with the count in it. */
static void draw_counter(struct model *m, struct monitoring_id *taker, int domain)
{
	struct monitoring_id *oldest = NULL;
	int holders = 0;

	for (struct monitoring_id *id = m->ids; id < m->ids + m->id_count; id++) {
		if (id->state != ID_USED || !id->counted_since[domain])
			continue;
		holders++;
		if (!oldest || id->counted_since[domain] < oldest->counted_since[domain])
			oldest = id;
	}
	if (oldest && holders == m->config.counter_pool) {
		oldest->counted_since[domain] = 0;
		for (enum event event = TOTAL_BYTES; event < EVENT_COUNT; event++)
			oldest->count[domain][event] = oldest->kept[domain][event];
	}
	taker->counted_since[domain] = ++m->serial;
}

/* Whether a read gives a number, which the kernel then keeps. */
bool cache_offers(struct model *m, int id, int domain, enum event event)
{
	struct monitoring_id *entry = &m->ids[id];

	if (event != OCCUPANCY && uses_pool(m) && !entry->counted_since[domain])
		return false;
	entry->kept[domain][event] = entry->count[domain][event];
	return true;
}

static void run_task(struct model *m, struct task *task, double seconds)
{
	int domain = task->cpu * m->config.domains / m->config.cpus;
	int id = running_id(m, task);
	double absent = task->working_set;
	double loaded;

	if (uses_pool(m) && !m->ids[id].counted_since[domain])
		draw_counter(m, &m->ids[id], domain);
	for (int i = 0; i < task->line_count; i++) {
		if (task->lines[i].domain == domain)
			absent -= task->lines[i].bytes;
	}
	if (absent <= 0)
		return;
	loaded = -absent * expm1(-task->bytes_per_second * seconds / task->working_set);
	lines_of(task, id, domain)->bytes += loaded;
	task->traffic += loaded;
	m->ids[id].count[domain][OCCUPANCY] += loaded;
	m->ids[id].count[domain][TOTAL_BYTES] += loaded;
	m->ids[id].count[domain][LOCAL_BYTES] += loaded * LOCAL_SHARE;
}

static void evict(struct model *m, int domain)
{
	double room = (double)m->config.cache_bytes;
	double filled = 0;
	double kept;

	for (int id = 0; id < m->id_count; id++) {
		filled += m->ids[id].count[domain][OCCUPANCY];
		room -= m->ids[id].pinned[domain];
	}
	if (filled <= room || filled <= 0)
		return;
	kept = fmax(room, 0) / filled;
	for (int id = 0; id < m->id_count; id++)
		m->ids[id].count[domain][OCCUPANCY] *= kept;
	for (struct task *task = m->tasks; task < m->tasks + m->task_count; task++) {
		for (int i = 0; i < task->line_count; i++) {
			if (task->lines[i].domain == domain)
				task->lines[i].bytes *= kept;
		}
	}
}

void cache_advance(struct model *m, uint64_t milliseconds)
{
	while (milliseconds) {
		uint64_t step = STEP_MS - m->now_ms % STEP_MS;

		if (step > milliseconds)
			step = milliseconds;
		for (struct task *task = m->tasks; task < m->tasks + m->task_count; task++) {
			if (task->alive && task->working_set > 0)
				run_task(m, task, (double)step / 1000);
		}
		for (int domain = 0; domain < m->config.domains; domain++)
			evict(m, domain);
		m->now_ms += step;
		milliseconds -= step;
		if (m->now_ms % LIMBO_INTERVAL_MS == 0)
			limbo_check(m);
	}
}

uint64_t cache_read(const struct model *m, int id, int domain, enum event event)
{
	double bytes = m->ids[id].count[domain][event];

	if (event == OCCUPANCY)
		bytes += m->ids[id].pinned[domain];
	return (uint64_t)(bytes / BYTES_PER_UNIT) * BYTES_PER_UNIT;
}

/* The truth that no hardware reports: a task's lines under whatever id. */
double task_occupancy(const struct task *task)
{
	double bytes = 0;

	for (int i = 0; i < task->line_count; i++)
		bytes += task->lines[i].bytes;
	return bytes;
}
