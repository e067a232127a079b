/* The scripted machine: its tasks, shown as plain files under ROOT/proc and ROOT/sys/fs/cgroup. */
#include "model.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct path {
	char text[PATH_MAX];
};

static void check(bool succeeded, const char *path)
{
	if (!succeeded) {
		perror(path);
		exit(EXIT_FAILURE);
	}
}

__attribute__((format(printf, 2, 3))) static struct path under_root(const struct model *m,
								    const char *format, ...)
{
	struct path path;
	int used = snprintf(path.text, sizeof(path.text), "%.2048s/", m->config.root);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text + used, sizeof(path.text) - (size_t)used, format, arguments);
	va_end(arguments);
	return path;
}

static void make_parents(struct path path)
{
	for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		check(mkdir(path.text, 0755) == 0 || errno == EEXIST, path.text);
		*slash = '/';
	}
}

/* Replaces the file in one step, since a client may be reading it. */
static void put(const struct model *m, struct path path, const char *text)
{
	struct path draft = under_root(m, ".draft");
	FILE *file = fopen(draft.text, "we");

	check(file != NULL, draft.text);
	fputs(text, file);
	check(fclose(file) == 0, draft.text);
	make_parents(path);
	check(rename(draft.text, path.text) == 0, path.text);
}

static void link_to(const char *target, struct path path)
{
	make_parents(path);
	check(symlink(target, path.text) == 0 || errno == EEXIST, path.text);
}

static void show_cgroup(const struct model *m, const char *cgroup)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = must(open_memstream(&text, &size));

	for (const struct task *task = m->tasks; task < m->tasks + m->task_count; task++) {
		if (task->alive && strcmp(task->cgroup, cgroup) == 0)
			fprintf(out, "%d\n", task->tid);
	}
	fclose(out);
	put(m, under_root(m, "sys/fs/cgroup/%s/cgroup.threads", cgroup), text);
	free(text);
}

static void show_cgroup_and_ancestors(const struct model *m, const char *cgroup)
{
	char ancestor[MAX_TEXT];
	char *slash;

	snprintf(ancestor, sizeof(ancestor), "%s", cgroup);
	show_cgroup(m, ancestor);
	while ((slash = strrchr(ancestor, '/'))) {
		*slash = '\0';
		show_cgroup(m, ancestor);
	}
}

static struct task *task_add(struct model *m, int tid, int pid)
{
	if (m->task_count == MAX_TASKS)
		return NULL;
	m->tasks[m->task_count] =
		(struct task){ .tid = tid, .pid = pid, .alive = true, .group = m->groups };
	return &m->tasks[m->task_count++];
}

/* With real tasks, the model learns of a thread when somebody first names it. */
struct task *task_find(struct model *m, int tid)
{
	if (m->config.real_tasks && access(under_root(m, "proc/%d", tid).text, F_OK) != 0)
		return NULL;
	for (struct task *task = m->tasks; task < m->tasks + m->task_count; task++) {
		if (task->alive && task->tid == tid)
			return task;
	}
	return m->config.real_tasks ? task_add(m, tid, tid) : NULL;
}

void task_migrate(struct model *m, struct task *task, const char *cgroup)
{
	char former[MAX_TEXT];
	char line[MAX_TEXT + 8];

	memcpy(former, task->cgroup, sizeof(former));
	snprintf(task->cgroup, sizeof(task->cgroup), "%s", cgroup + strspn(cgroup, "/"));
	snprintf(line, sizeof(line), "0::/%s\n", task->cgroup);
	put(m, under_root(m, "proc/%d/cgroup", task->tid), line);
	show_cgroup(m, former);
	show_cgroup_and_ancestors(m, task->cgroup);
}

/* A new thread inherits the resctrl group of its process's leader. */
int task_spawn(struct model *m, int tid, int pid, const char *cgroup)
{
	const struct task *leader = task_find(m, pid);
	struct task *task;
	char text[MAX_TEXT];

	if (m->config.real_tasks || task_find(m, tid) || (tid != pid && !leader))
		return -EINVAL;
	task = task_add(m, tid, pid);
	if (!task)
		return -ENOSPC;
	make_parents(under_root(m, "proc/%d/task/%d/", pid, tid));
	if (leader) {
		task->group = leader->group;
		snprintf(text, sizeof(text), "../%d/task", pid);
		link_to(text, under_root(m, "proc/%d/task", tid));
	}
	snprintf(text, sizeof(text), "Name:\tscripted\nTgid:\t%d\nPid:\t%d\n", pid, tid);
	put(m, under_root(m, "proc/%d/status", tid), text);
	task_migrate(m, task, cgroup);
	return 0;
}

/* The task stays in the table, because its lines stay in the cache. */
void task_exit(struct model *m, struct task *task)
{
	task->alive = false;
	if (m->config.real_tasks)
		return;
	remove(under_root(m, "proc/%d/task/%d", task->pid, task->tid).text);
	remove(under_root(m, "proc/%d/status", task->tid).text);
	remove(under_root(m, "proc/%d/cgroup", task->tid).text);
	remove(under_root(m, "proc/%d/task", task->tid).text);
	remove(under_root(m, "proc/%d", task->tid).text);
	show_cgroup(m, task->cgroup);
}

void machine_init(struct model *m)
{
	char online[32];

	m->tasks = must(calloc(MAX_TASKS, sizeof(*m->tasks)));
	make_parents(under_root(m, "sys/fs/resctrl/"));
	snprintf(online, sizeof(online), "0-%d\n", m->config.cpus - 1);
	put(m, under_root(m, "sys/devices/system/cpu/online"), online);
	if (m->config.real_tasks) {
		link_to("/proc", under_root(m, "proc"));
		link_to("/sys/fs/cgroup", under_root(m, "sys/fs/cgroup"));
		return;
	}
	if (m->config.counter_pool)
		put(m, under_root(m, "proc/cpuinfo"),
		    "vendor_id\t: AuthenticAMD\ncpu family\t: 25\n");
	put(m, under_root(m, "sys/fs/cgroup/cgroup.controllers"), "cpu memory\n");
	show_cgroup(m, "");
}

void machine_free(struct model *m)
{
	for (int i = 0; i < m->task_count; i++)
		free(m->tasks[i].lines);
	free(m->tasks);
}
