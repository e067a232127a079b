/*
 * Prints a table of a perf.data recording, or converts the recording for another tool.
 *
 *	report perf.data			the hottest functions
 *	report -t branches -n 20 perf.data	another table
 *	report -o flame.svg perf.data		also .pb.gz, .folded, .preagg, .fdata, .profgen
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

static _Noreturn void usage(void)
{
	fputs("usage: report [-e EVENT] [-s SEARCH_PATH] [-t TABLE] [-n ROWS] RECORDING\n"
	      "       report [-e EVENT] [-s SEARCH_PATH] [-m MODULE] -o FILE RECORDING\n"
	      "tables: functions lines processes threads modules branches ranges\n"
	      "        accesses fields objects cache_lines\n",
	      stderr);
	exit(2);
}

static uint32_t table_kind(const char *name)
{
	const struct hwpmu_table_info *table;

	for (size_t i = 0; (table = hwpmu_profile_table_kind_at(i)); i++)
		if (strcmp(name, table->name) == 0)
			return table->kind;
	usage();
}

static uint32_t row_count(const char *text)
{
	char *end;
	unsigned long long count = strtoull(text, &end, 10);

	if (end == text || *end || count > UINT32_MAX)
		usage();
	return (uint32_t)count;
}

static int print_table(struct hwpmu_profile *profile, const struct hwpmu_profile_table_opts *opts,
		       struct hwpmu_error *err)
{
	struct hwpmu_profile_table *table;
	char *text = NULL;
	int rc = hwpmu_profile_table_open(profile, opts, &table, err);

	if (rc == 0)
		rc = hwpmu_profile_table_text(table, &text, err);
	if (rc == 0)
		fputs(text, stdout);
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
	return rc;
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	HWPMU_OPTS(hwpmu_profile_table_opts, table);
	HWPMU_OPTS(hwpmu_export_opts, export);
	struct hwpmu_profile *profile = NULL;
	const char *output = NULL;
	struct hwpmu_error err;
	int rc;

	for (int option; (option = getopt(argc, argv, "e:m:n:o:s:t:")) != -1;) {
		if (option == 'e')
			opts.event = optarg;
		else if (option == 'm')
			export.module = optarg;
		else if (option == 'n')
			table.limit = row_count(optarg);
		else if (option == 'o')
			output = optarg;
		else if (option == 's')
			opts.search_path = optarg;
		else if (option == 't')
			table.kind = table_kind(optarg);
		else
			usage();
	}
	if (optind != argc - 1)
		usage();
	replay.path = argv[optind];

	rc = hwpmu_open_replay(NULL, &replay, &opts.stream, &err);
	if (rc == 0)
		rc = hwpmu_profile_open(NULL, &opts, &profile, &err);
	if (rc == 0)
		rc = output ? hwpmu_profile_save(profile, output, &export, &err)
			    : print_table(profile, &table, &err);
	if (rc < 0)
		fprintf(stderr, "%s\n%s\n", err.message, err.remedy);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
	return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
