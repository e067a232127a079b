/*
 * A model of the kernel's resctrl filesystem, with a scripted machine and cache behind it.
 * The rules follow Documentation/arch/x86/resctrl.rst and arch/x86/kernel/cpu/resctrl of
 * Linux 6.12.
 */
#ifndef RESCTRL_MODEL_H
#define RESCTRL_MODEL_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
	MAX_DOMAINS = 16,
	MAX_CPUS = 64,
	MAX_IDS = 4096,
	MAX_TASKS = 16384,
	MAX_TEXT = 256,
	BYTES_PER_UNIT = 1024, /* The hardware counts in units, not in bytes. */
};

enum event {
	OCCUPANCY,
	TOTAL_BYTES,
	LOCAL_BYTES,
	EVENT_COUNT
};
enum id_state {
	ID_FREE,
	ID_USED,
	ID_LIMBO
};

struct config {
	const char *root;
	int ids;
	int control_groups;
	int domain_ids[MAX_DOMAINS];
	int domains;
	int cpus;
	uint64_t cache_bytes; /* Of each domain. */
	int counters; /* Assignable bandwidth counters; 0 when they are not assignable. */
	int counter_pool; /* AMD: the ids that one domain counts traffic for; 0 for all. */
	bool sub_numa;
	bool config_features;
	bool mpam;
	bool real_tasks;
};

struct monitoring_id {
	enum id_state state;
	uint64_t freed_order;
	bool dirty[MAX_DOMAINS];
	double count[MAX_DOMAINS][EVENT_COUNT];
	double pinned[MAX_DOMAINS];
	uint64_t counted_since[MAX_DOMAINS]; /* When it drew on the pool; 0 if it has no counter. */
	double kept[MAX_DOMAINS][EVENT_COUNT]; /* What the kernel has read, and so can't lose. */
};

struct group {
	uint64_t serial; /* Never reused, so a descriptor cannot reach a later group. */
	char name[NAME_MAX + 1];
	struct group *parent; /* NULL for a control group. */
	struct group *next;
	int closid;
	int id;
	uint64_t cpus;
	bool assigned[EVENT_COUNT];
	char forced[MAX_DOMAINS][EVENT_COUNT][32];
};

/* The lines that one task loaded into one domain under one id. */
struct lines {
	int id;
	int domain;
	double bytes;
};

struct task {
	int tid;
	int pid;
	bool alive;
	bool protected; /* Belongs to another user. */
	char cgroup[MAX_TEXT];
	struct group *group;
	int cpu;
	double working_set;
	double bytes_per_second;
	double traffic;
	struct lines *lines;
	int line_count;
	char on_write[MAX_TEXT]; /* A command that runs just before this task is next moved. */
};

struct model {
	struct config config;
	struct monitoring_id *ids;
	int id_count;
	struct group *groups; /* The root comes first. */
	struct task *tasks;
	int task_count;
	uint64_t serial;
	uint64_t threshold;
	uint64_t now_ms;
	bool offline[MAX_DOMAINS];
	char status[512];
	int mkdir_errno;
	char mkdir_status[MAX_TEXT];
	uint64_t counter_opens;
	uint64_t counter_reads;
};

enum node_kind {
	DIR_GROUP,
	DIR_MON_GROUPS,
	DIR_MON_DATA,
	DIR_DOMAIN,
	DIR_SUB_DOMAIN,
	DIR_INFO,
	DIR_L3_MON,
	FILE_TASKS,
	FILE_CPUS,
	FILE_CPUS_LIST,
	FILE_THRESHOLD,
	FILE_SCHEMATA,
	FILE_ASSIGNMENTS,
	FILE_COUNTER,
	FILE_STATUS,
	FILE_NUM_IDS,
	FILE_FEATURES,
	FILE_ASSIGN_MODE,
	FILE_NUM_COUNTERS,
	FILE_FREE_COUNTERS,
};

struct node {
	enum node_kind kind;
	uint64_t group;
	int domain;
	int sub_domain; /* 0 for the whole domain, else 1 or 2. */
	enum event event;
};

/* Returns true to end the listing. */
typedef bool (*child_fn)(const char *name, const struct node *child, void *user);

extern const char *const event_names[EVENT_COUNT];

/* groups.c */
void groups_init(struct model *m);
void groups_free(struct model *m);
struct group *group_by_serial(const struct model *m, uint64_t serial);
int group_create(struct model *m, struct group *parent, const char *name);
void group_remove(struct model *m, struct group *group);
int group_write_tasks(struct model *m, struct group *group, char *text, int writer);
int group_write_cpus(struct model *m, struct group *group, uint64_t cpus);
int counters_free(const struct model *m);
void limbo_check(struct model *m);
int refuse(struct model *m, int code, const char *message);

/* cache.c */
void cache_advance(struct model *m, uint64_t milliseconds);
uint64_t cache_read(const struct model *m, int id, int domain, enum event event);
bool cache_offers(struct model *m, int id, int domain, enum event event);
double task_occupancy(const struct task *task);

/* machine.c */
void machine_init(struct model *m);
void machine_free(struct model *m);
struct task *task_find(struct model *m, int tid);
int task_spawn(struct model *m, int tid, int pid, const char *cgroup);
void task_exit(struct model *m, struct task *task);
void task_migrate(struct model *m, struct task *task, const char *cgroup);

/* tree.c */
void node_children(const struct model *m, const struct node *directory, child_fn fn, void *user);
int node_resolve(const struct model *m, const char *path, struct node *out);
bool node_is_directory(const struct node *node);
bool node_is_writable(const struct node *node);
bool event_exists(const struct model *m, enum event event);

/* files.c */
int file_show(struct model *m, const struct node *node, FILE *out);
int file_store(struct model *m, const struct node *node, char *text, int writer);
bool parse_number(const char *text, long long *out);

/* script.c: runs one command. The reply, if wanted, is one line: "ok ..." or "error ...". */
bool script_run(struct model *m, char *line, FILE *reply);

/* fs.c */
const struct fuse_operations *filesystem_operations(void);

/* main.c: exits on failure, as a test rig may. */
void *must(void *allocation);

#endif
