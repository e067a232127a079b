/* Groups, their monitoring ids and limbo, and the rules for moving tasks and CPUs. */
#include "model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Appends to last_cmd_status: as in the kernel, only some commands clear it first. */
int refuse(struct model *m, int code, const char *message)
{
	size_t used = strlen(m->status);

	snprintf(m->status + used, sizeof(m->status) - used, "%s\n", message);
	return -code;
}

struct group *group_by_serial(const struct model *m, uint64_t serial)
{
	struct group *group = m->groups;

	while (group && group->serial != serial)
		group = group->next;
	return group;
}

/* Takes the id that has been free for longest. Under MPAM each control group has its own. */
static int id_allocate(struct model *m, int closid)
{
	int first = m->config.mpam ? closid * m->config.ids : 0;
	int best = -1;
	bool any_free = false;
	bool any_in_limbo = false;

	for (int id = 0; id < m->id_count; id++) {
		any_in_limbo |= m->ids[id].state == ID_LIMBO;
		if (m->ids[id].state != ID_FREE)
			continue;
		any_free = true;
		if (id < first || id >= first + m->config.ids)
			continue;
		if (best < 0 || m->ids[id].freed_order < m->ids[best].freed_order)
			best = id;
	}
	if (best < 0)
		return refuse(m, !any_free && any_in_limbo ? EBUSY : ENOSPC, "Out of RMIDs");
	m->ids[best].state = ID_USED;
	for (int domain = 0; domain < m->config.domains; domain++) {
		m->ids[best].count[domain][TOTAL_BYTES] = 0;
		m->ids[best].count[domain][LOCAL_BYTES] = 0;
		m->ids[best].counted_since[domain] = 0;
		memset(m->ids[best].kept[domain], 0, sizeof(m->ids[best].kept[domain]));
	}
	return best;
}

/* An id leaves limbo once every domain has seen it strictly below the threshold. */
void limbo_check(struct model *m)
{
	for (int id = 0; id < m->id_count; id++) {
		struct monitoring_id *entry = &m->ids[id];
		bool dirty = false;

		if (entry->state != ID_LIMBO)
			continue;
		for (int domain = 0; domain < m->config.domains; domain++) {
			if (cache_read(m, id, domain, OCCUPANCY) < m->threshold)
				entry->dirty[domain] = false;
			dirty |= entry->dirty[domain];
		}
		if (!dirty) {
			entry->state = ID_FREE;
			entry->freed_order = ++m->serial;
		}
	}
}

static int closid_allocate(struct model *m)
{
	for (int closid = 0; closid < m->config.control_groups; closid++) {
		const struct group *group = m->groups;

		while (group && group->closid != closid)
			group = group->next;
		if (!group)
			return closid;
	}
	return refuse(m, ENOSPC, "Out of CLOSIDs");
}

int counters_free(const struct model *m)
{
	int left = m->config.counters;

	for (const struct group *group = m->groups; group; group = group->next)
		left -= group->assigned[TOTAL_BYTES] + group->assigned[LOCAL_BYTES];
	return left;
}

int group_create(struct model *m, struct group *parent, const char *name)
{
	struct group **tail = &m->groups;
	struct group *group;
	int closid;
	int id;

	if (m->mkdir_errno)
		return refuse(m, m->mkdir_errno, m->mkdir_status);
	closid = parent ? parent->closid : closid_allocate(m);
	if (closid < 0)
		return closid;
	id = id_allocate(m, closid);
	if (id < 0)
		return id;

	group = must(calloc(1, sizeof(*group)));
	group->serial = ++m->serial;
	group->parent = parent;
	group->closid = closid;
	group->id = id;
	snprintf(group->name, sizeof(group->name), "%s", name);
	while (*tail)
		tail = &(*tail)->next;
	*tail = group;
	/* Running out of bandwidth counters does not fail the mkdir. */
	group->assigned[TOTAL_BYTES] = counters_free(m) > 0;
	group->assigned[LOCAL_BYTES] = counters_free(m) > 0;
	return 0;
}

static void group_destroy(struct model *m, struct group *group, struct group *heir)
{
	struct group **link = &m->groups;

	for (int i = 0; i < m->task_count; i++) {
		if (m->tasks[i].group == group)
			m->tasks[i].group = heir;
	}
	heir->cpus |= group->cpus;
	m->ids[group->id].state = ID_LIMBO;
	for (int domain = 0; domain < m->config.domains; domain++)
		m->ids[group->id].dirty[domain] = true;
	while (*link && *link != group)
		link = &(*link)->next;
	*link = group->next;
	free(group);
}

void group_remove(struct model *m, struct group *group)
{
	struct group *root = m->groups;
	struct group *next;

	for (struct group *child = root->next; child; child = next) {
		next = child->next;
		if (child->parent == group)
			group_destroy(m, child, root);
	}
	group_destroy(m, group, group->parent ? group->parent : root);
}

static void run_trigger(struct model *m, struct task *task)
{
	char command[MAX_TEXT];

	if (!task || !task->on_write[0])
		return;
	memcpy(command, task->on_write, sizeof(command));
	task->on_write[0] = '\0';
	script_run(m, command, NULL);
}

static int move_task(struct model *m, struct group *group, int tid)
{
	struct task *task;

	run_trigger(m, task_find(m, tid));
	task = task_find(m, tid);
	if (!task)
		return refuse(m, ESRCH, "No task");
	if (task->protected)
		return refuse(m, EPERM, "No permission to move task");
	if (group->parent && task->group->closid != group->closid)
		return refuse(m, EINVAL, "Can't move task to different control group");
	task->group = group;
	return 0;
}

/* Commas separate ids and newlines do not. A failure keeps the moves before it. */
int group_write_tasks(struct model *m, struct group *group, char *text, int writer)
{
	m->status[0] = '\0';
	while (text && text[0] && text[0] != '\n') {
		long long tid;
		int rc;

		if (!parse_number(strsep(&text, ","), &tid) || tid > INT_MAX)
			return refuse(m, EINVAL, "Task list parsing error");
		if (tid < 0)
			return refuse(m, EINVAL, "Invalid pid");
		rc = move_task(m, group, tid ? (int)tid : writer);
		if (rc)
			return rc;
	}
	return 0;
}

static uint64_t online_cpus(const struct model *m)
{
	return UINT64_MAX >> (MAX_CPUS - m->config.cpus);
}

static int control_group_write_cpus(struct model *m, struct group *group, uint64_t cpus)
{
	uint64_t dropped = group->cpus & ~cpus;

	if (dropped && group == m->groups)
		return refuse(m, EINVAL, "Can't drop CPUs from default group");
	m->groups->cpus |= dropped;
	for (struct group *other = m->groups; other; other = other->next)
		other->cpus &= other->parent == group ? 0 : ~cpus;
	group->cpus = cpus;
	return 0;
}

/* A control group's mask keeps the CPUs that its monitor groups hold. */
int group_write_cpus(struct model *m, struct group *group, uint64_t cpus)
{
	if (cpus & ~online_cpus(m))
		return refuse(m, EINVAL, "Can only assign online CPUs");
	if (!group->parent)
		return control_group_write_cpus(m, group, cpus);
	if (cpus & ~group->parent->cpus)
		return refuse(m, EINVAL, "Can only add CPUs to mongroup that belong to parent");
	for (struct group *sibling = m->groups; sibling; sibling = sibling->next) {
		if (sibling->parent == group->parent)
			sibling->cpus &= ~cpus;
	}
	group->cpus = cpus;
	return 0;
}

void groups_init(struct model *m)
{
	m->id_count = m->config.ids * (m->config.mpam ? m->config.control_groups : 1);
	m->ids = must(calloc((size_t)m->id_count, sizeof(*m->ids)));
	m->threshold = m->config.cache_bytes / (uint64_t)m->id_count;
	m->threshold -= m->threshold % BYTES_PER_UNIT;
	group_create(m, NULL, "");
	m->groups->cpus = online_cpus(m);
}

void groups_free(struct model *m)
{
	while (m->groups) {
		struct group *next = m->groups->next;

		free(m->groups);
		m->groups = next;
	}
	free(m->ids);
}
