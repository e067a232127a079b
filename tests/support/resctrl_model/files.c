/* What each file shows, and what writing to it does. */
#include "model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In the kernel's base 0: a leading zero means octal. */
bool parse_number(const char *text, long long *out)
{
	char *end;

	errno = 0;
	*out = strtoll(text, &end, 0);
	return !errno && end != text && end[strspn(end, " \t\n")] == '\0';
}

/* A control group also lists the tasks of its monitor groups. */
static void show_tasks(const struct model *m, const struct group *group, FILE *out)
{
	for (const struct task *task = m->tasks; task < m->tasks + m->task_count; task++) {
		if (task->alive && (task->group == group || task->group->parent == group))
			fprintf(out, "%d\n", task->tid);
	}
}

static void show_cpu_list(uint64_t cpus, FILE *out)
{
	const char *separator = "";

	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		int first = cpu;

		if (!(cpus >> cpu & 1))
			continue;
		while (cpu + 1 < MAX_CPUS && cpus >> (cpu + 1) & 1)
			cpu++;
		fprintf(out, "%s%d", separator, first);
		if (cpu > first)
			fprintf(out, "-%d", cpu);
		separator = ",";
	}
	fputc('\n', out);
}

static bool parse_cpu_list(char *text, uint64_t *cpus)
{
	char *rest = NULL;

	for (char *item = strtok_r(text, ", \n", &rest); item;
	     item = strtok_r(NULL, ", \n", &rest)) {
		char *end;
		unsigned long first = strtoul(item, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (*end || first > last || last >= MAX_CPUS)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			*cpus |= UINT64_C(1) << cpu;
	}
	return true;
}

/* A control group's count includes its monitor groups'. */
static int show_counter(struct model *m, const struct group *group, const struct node *node,
			FILE *out)
{
	const char *forced = group->forced[node->domain][node->event];
	bool any_offered = false;
	uint64_t bytes = 0;

	m->counter_reads++;
	if (m->offline[node->domain])
		return -ENODEV;
	if (forced[0]) {
		fprintf(out, "%s\n", forced);
		return 0;
	}
	if (m->config.counters && node->event != OCCUPANCY && !group->assigned[node->event]) {
		fputs("Unassigned\n", out);
		return 0;
	}
	for (const struct group *part = m->groups; part; part = part->next) {
		if ((part != group && part->parent != group) ||
		    !cache_offers(m, part->id, node->domain, node->event))
			continue;
		bytes += cache_read(m, part->id, node->domain, node->event);
		any_offered = true;
	}
	if (any_offered)
		fprintf(out, "%" PRIu64 "\n", node->sub_domain ? bytes / 2 : bytes);
	else
		fputs("Unavailable\n", out);
	return 0;
}

static void show_features(const struct model *m, FILE *out)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!event_exists(m, event))
			continue;
		fprintf(out, "%s\n", event_names[event]);
		if (m->config.config_features && event != OCCUPANCY)
			fprintf(out, "%s_config\n", event_names[event]);
	}
}

static void show_per_domain(const struct model *m, const char *value, FILE *out)
{
	for (int domain = 0; domain < m->config.domains; domain++)
		fprintf(out, "%s%d=%s", domain ? ";" : "", m->config.domain_ids[domain], value);
	fputc('\n', out);
}

static void show_count_per_domain(const struct model *m, int count, FILE *out)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", count);
	show_per_domain(m, text, out);
}

static void show_assignments(const struct model *m, const struct group *group, FILE *out)
{
	for (enum event event = TOTAL_BYTES; event < EVENT_COUNT; event++) {
		fprintf(out, "%s:", event_names[event]);
		show_per_domain(m, group->assigned[event] ? "e" : "_", out);
	}
}

static void show_info(const struct model *m, enum node_kind kind, FILE *out)
{
	if (kind == FILE_STATUS)
		fputs(m->status[0] ? m->status : "ok\n", out);
	else if (kind == FILE_NUM_IDS)
		fprintf(out, "%d\n", m->config.ids);
	else if (kind == FILE_FEATURES)
		show_features(m, out);
	else if (kind == FILE_THRESHOLD)
		fprintf(out, "%" PRIu64 "\n", m->threshold);
	else if (kind == FILE_ASSIGN_MODE)
		fputs("[mbm_event]\ndefault\n", out);
	else if (kind == FILE_NUM_COUNTERS)
		show_count_per_domain(m, m->config.counters, out);
	else if (kind == FILE_FREE_COUNTERS)
		show_count_per_domain(m, counters_free(m), out);
}

int file_show(struct model *m, const struct node *node, FILE *out)
{
	const struct group *group = group_by_serial(m, node->group);

	if (!group)
		return -ENODEV;
	switch (node->kind) {
	case FILE_COUNTER:
		return show_counter(m, group, node, out);
	case FILE_TASKS:
		show_tasks(m, group, out);
		break;
	case FILE_CPUS:
		fprintf(out, "%0*" PRIx64 "\n", (m->config.cpus + 3) / 4, group->cpus);
		break;
	case FILE_CPUS_LIST:
		show_cpu_list(group->cpus, out);
		break;
	case FILE_SCHEMATA:
		fputs("L3:", out);
		show_per_domain(m, "7ff", out);
		break;
	case FILE_ASSIGNMENTS:
		show_assignments(m, group, out);
		break;
	default:
		show_info(m, node->kind, out);
	}
	return 0;
}

static int store_threshold(struct model *m, const char *text)
{
	long long bytes;

	if (!parse_number(text, &bytes) || bytes < 0)
		return -EINVAL;
	if (bytes > UINT_MAX)
		return -ERANGE;
	if ((uint64_t)bytes > m->config.cache_bytes)
		return -EINVAL;
	m->threshold = (uint64_t)(bytes - bytes % BYTES_PER_UNIT);
	return 0;
}

int file_store(struct model *m, const struct node *node, char *text, int writer)
{
	struct group *group = group_by_serial(m, node->group);
	uint64_t cpus = 0;
	char *end;

	if (!group)
		return -ENODEV;
	switch (node->kind) {
	case FILE_TASKS:
		return group_write_tasks(m, group, text, writer);
	case FILE_THRESHOLD:
		return store_threshold(m, text);
	case FILE_CPUS:
		cpus = strtoull(text, &end, 16);
		if (*end && *end != '\n')
			return refuse(m, EINVAL, "Bad CPU list/mask");
		return group_write_cpus(m, group, cpus);
	case FILE_CPUS_LIST:
		if (!parse_cpu_list(text, &cpus))
			return refuse(m, EINVAL, "Bad CPU list/mask");
		return group_write_cpus(m, group, cpus);
	default:
		return -EACCES;
	}
}
