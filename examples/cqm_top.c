/*
 * Who is filling the cache? A live table of cgroups, the largest first.
 *
 *	sudo cqm_top /sys/fs/cgroup/system.slice/{db,web}.service
 *
 * With --root, it runs on tests/support/resctrl_model, without the hardware.
 */
#include <getopt.h>
#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

#define MIB (1024.0 * 1024.0)

static const char usage[] = "usage: cqm_top [OPTION]... [CGROUP]...\n"
			    "Without cgroups, it shows every unit of every systemd slice.\n"
			    "  --interval MS  between tables (1000)\n"
			    "  --count N      stop after N tables\n"
			    "  --prometheus   print Prometheus text instead\n"
			    "  --root DIR     read sys/ and proc/ under DIR\n";

struct options {
	const char *root;
	long interval_ms;
	long count;
	bool prometheus;
};

struct line {
	struct hwpmu_cqm *group;
	const struct hwpmu_cqm_usage *usage;
};

struct table {
	struct hwpmu_cqm_monitor *monitor;
	struct line *lines;
	size_t count;
};

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
	interrupted = number;
}

static int complain(const char *what, const struct hwpmu_error *err)
{
	fprintf(stderr, "%s: %s\n", what, err->message);
	if (err->remedy[0])
		fprintf(stderr, "  %s\n", err->remedy);
	return EXIT_FAILURE;
}

static bool parse_positive(const char *text, long *out)
{
	char *end;

	*out = strtol(text, &end, 10);
	if (*end || *out <= 0)
		fprintf(stderr, "cqm_top: \"%s\" is not a positive number\n", text);
	return !*end && *out > 0;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = { { "interval", required_argument, NULL, 'i' },
					       { "count", required_argument, NULL, 'n' },
					       { "prometheus", no_argument, NULL, 'p' },
					       { "root", required_argument, NULL, 'r' },
					       { 0 } };
	bool good = true;

	for (int letter; good && (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (letter == 'i')
			good = parse_positive(optarg, &options->interval_ms);
		else if (letter == 'n')
			good = parse_positive(optarg, &options->count);
		else if (letter == 'p')
			options->prometheus = true;
		else if (letter == 'r')
			options->root = optarg;
		else
			good = false;
	}
	return good;
}

/* A cgroup that can't be monitored is named, and the others go on without it. */
static void open_groups(struct table *table, char **cgroups, size_t count, size_t prefix_length)
{
	table->lines = calloc(count + 1, sizeof(*table->lines));
	for (size_t i = 0; table->lines && i < count; i++) {
		HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.cgroup = cgroups[i] + prefix_length);
		struct hwpmu_error err;

		if (hwpmu_cqm_group(table->monitor, &opts, &table->lines[table->count].group,
				    &err) < 0)
			complain(opts.target.cgroup, &err);
		else
			table->count++;
	}
}

static void open_systemd_units(struct table *table, const char *root)
{
	char pattern[4096];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/sys/fs/cgroup/*.slice/*/", root);
	if (glob(pattern, 0, NULL, &found) == 0)
		open_groups(table, found.gl_pathv, found.gl_pathc, strlen(root));
	else
		fprintf(stderr, "cqm_top: nothing matches %s; name the cgroups\n", pattern);
	globfree(&found);
}

static double rank_of(const struct line *line)
{
	return line->usage->settled_occupancy.status ? line->usage->settled_occupancy.value : -1;
}

static int largest_first(const void *a, const void *b)
{
	return (rank_of(a) < rank_of(b)) - (rank_of(a) > rank_of(b));
}

static void print_mib(const struct hwpmu_value *value)
{
	char number[32] = "-";

	if (value->status)
		snprintf(number, sizeof(number), "%s%.1f",
			 value->flags & HWPMU_VALUE_LOWER_BOUND ? ">=" : "", value->value / MIB);
	printf("%10s  %-12s", number, hwpmu_status_name(value->status));
}

static void print_line(const struct line *line)
{
	const struct hwpmu_cqm_usage *sum = line->usage;
	bool first_warm_up = !sum->settled_occupancy.status;
	const struct hwpmu_value *cache = first_warm_up ? &sum->occupancy : &sum->settled_occupancy;

	print_mib(cache);
	print_mib(&sum->total_rate);
	printf("%6.0f  ", (double)cache->age_ns / 1e9);
	/* Whoever owns a cgroup names its children, and a name must not drive the terminal. */
	for (const char *c = hwpmu_cqm_name(line->group); *c; c++)
		putchar((unsigned char)*c < ' ' ? '?' : *c);
	puts(cache->flags & HWPMU_VALUE_SIMULATED ? "  (simulated)" : "");
}

static int print_table(struct table *table, struct hwpmu_error *err)
{
	for (size_t i = 0; i < table->count; i++)
		if (hwpmu_cqm_read(table->lines[i].group, &table->lines[i].usage, err) < 0)
			return -1;
	qsort(table->lines, table->count, sizeof(*table->lines), largest_first);
	fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
	printf("%10s  %-12s%10s  %-12s%6s  %s\n", "CACHE MiB", "", "MEM MiB/s", "", "AGE s",
	       "CGROUP");
	for (size_t i = 0; i < table->count; i++)
		print_line(&table->lines[i]);
	return 0;
}

static int print_prometheus(struct table *table, struct hwpmu_error *err)
{
	struct hwpmu_reading *reading;
	char *text = NULL;
	int rc = hwpmu_cqm_monitor_reading(table->monitor, &reading, err);

	if (rc >= 0)
		rc = hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &text, err);
	if (rc >= 0)
		fputs(text, stdout);
	hwpmu_free(text);
	hwpmu_reading_close(reading);
	return rc;
}

static int watch(struct table *table, const struct options *options)
{
	struct timespec interval = { options->interval_ms / 1000,
				     options->interval_ms % 1000 * 1000000 };
	struct hwpmu_error err;

	for (long shown = 0; !options->count || shown < options->count; shown++) {
		if (interrupted || nanosleep(&interval, NULL) < 0)
			break;
		if ((options->prometheus ? print_prometheus : print_table)(table, &err) < 0)
			return complain("cqm_top", &err);
		fflush(stdout);
	}
	return EXIT_SUCCESS;
}

static void print_warning(uint32_t level, const char *text, void *user)
{
	(void)level;
	(void)user;
	fprintf(stderr, "%s\n", text);
}

static int open_monitor(const char *root, struct table *table, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_context_opts, machine, .root = *root ? root : NULL, .log = print_warning);
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, opts, .flags = HWPMU_CQM_ROTATE | HWPMU_CQM_TICK_THREAD);
	struct hwpmu_context *ctx;
	int rc = hwpmu_context_open(&machine, &ctx, err);

	if (rc >= 0)
		rc = hwpmu_cqm_monitor_open(ctx, &opts, &table->monitor, err);
	hwpmu_context_close(ctx);
	return rc;
}

int main(int argc, char **argv)
{
	struct options options = { .root = "", .interval_ms = 1000 };
	struct table table = { 0 };
	struct hwpmu_error err;
	int status;

	if (!parse_options(argc, argv, &options)) {
		fputs(usage, stderr);
		return 2;
	}
	/* Groups outlive their process, so end in an orderly way. */
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGPIPE, on_signal);
	if (open_monitor(options.root, &table, &err) < 0)
		return complain("cqm_top", &err);
	if (optind < argc)
		open_groups(&table, argv + optind, (size_t)(argc - optind), 0);
	else
		open_systemd_units(&table, options.root);
	status = table.count ? watch(&table, &options) : EXIT_FAILURE;
	for (size_t i = 0; i < table.count; i++)
		hwpmu_cqm_close(table.lines[i].group);
	free(table.lines);
	hwpmu_cqm_monitor_close(table.monitor);
	return status;
}
