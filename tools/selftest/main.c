/* hwpmu-selftest: tries each unit of this machine on work with a known answer. */
#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#include "selftest.h"

enum {
	EXIT_CHECK_FAILED = 1,
	EXIT_TROUBLE = 2
};

static const struct unit {
	uint32_t feature;
	void (*check)(struct run *run);
} units[] = {
	{ HWPMU_FEATURE_TIMER, check_timer }, { HWPMU_FEATURE_CORE, check_core },
	{ HWPMU_FEATURE_IBS, check_ibs },     { HWPMU_FEATURE_MEMORY, check_memory },
	{ HWPMU_FEATURE_LBR, check_lbr },     { HWPMU_FEATURE_CQM, check_cqm },
	{ HWPMU_FEATURE_IOMMU, check_iommu }, { HWPMU_FEATURE_24X7, check_24x7 },
};

static const char usage_head[] =
	"usage: hwpmu-selftest [OPTION...] [UNIT...] >report.txt\n"
	"\n"
	"Tries this machine's performance monitoring on work with a known answer. The units are\n";
static const char usage_tail[] =
	"; by default all of them.\n"
	"\n"
	"  --file FILE       read this file to cause DMA (default: this program)\n"
	"  --device ADDRESS  the PCI device that holds it, if that can't be looked up\n"
	"  --step            name each piece of work, and wait for Enter before it\n"
	"  --root FOLDER     find sys/ and proc/ here; every verdict is then marked simulated\n";

static void print_usage(FILE *to)
{
	fputs(usage_head, to);
	for (size_t i = 0; i < LENGTH(units); i++) {
		if (i)
			fputs(i + 1 < LENGTH(units) ? ", " : " and ", to);
		fputs(hwpmu_feature_name(units[i].feature), to);
	}
	fputs(usage_tail, to);
}

static int check_unit(const struct hwpmu_finding *finding, void *user)
{
	struct run *run = user;
	/* A partition that may not read the chips may still read its own virtual CPUs. */
	bool usable =
		finding->flags & HWPMU_FINDING_AVAILABLE ||
		(finding->feature == HWPMU_FEATURE_24X7 && finding->reason == HWPMU_REASON_DENIED);

	run->unit = finding->name;
	run->simulated = finding->flags & HWPMU_FINDING_SIMULATED || *run->root;
	if (!usable)
		report_unavailable(run, "", finding->reason, finding->message, finding->remedy);
	for (size_t i = 0; usable && i < LENGTH(units); i++)
		if (units[i].feature == finding->feature)
			units[i].check(run);
	return 0;
}

/* The features of the named units, or of all; 0 after a name that is no unit's. */
static uint32_t choose_units(char **names)
{
	uint32_t chosen = 0;

	for (size_t i = 0; !*names && i < LENGTH(units); i++)
		chosen |= units[i].feature;
	for (; *names; names++) {
		size_t i = 0;

		while (i < LENGTH(units) &&
		       strcasecmp(*names, hwpmu_feature_name(units[i].feature)) != 0)
			i++;
		if (i == LENGTH(units)) {
			fprintf(stderr, "hwpmu-selftest: there is no unit '%s'\n", *names);
			print_usage(stderr);
			return 0;
		}
		chosen |= units[i].feature;
	}
	return chosen;
}

static int run_checks(struct run *run, uint32_t features)
{
	HWPMU_OPTS(hwpmu_context_opts, where, .root = *run->root ? run->root : NULL);
	HWPMU_OPTS(hwpmu_doctor_opts, which, .features = features);
	struct hwpmu_error err;
	int rc = hwpmu_context_open(&where, &run->ctx, &err);

	if (rc >= 0) {
		run->cache_bytes = settle_on_cpu();
		describe_machine(run);
		rc = hwpmu_doctor(run->ctx, &which, check_unit, run, &err);
	}
	hwpmu_context_close(run->ctx);
	if (rc < 0) {
		fprintf(stderr, "hwpmu-selftest: %s\n", err.message);
		return EXIT_TROUBLE;
	}
	report_totals(run);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		fputs("hwpmu-selftest: can't write the report\n", stderr);
		return EXIT_TROUBLE;
	}
	return run->verdicts[FAIL] ? EXIT_CHECK_FAILED : 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "file", required_argument, NULL, 'f' },
		{ "device", required_argument, NULL, 'd' },
		{ "root", required_argument, NULL, 'r' },
		{ "step", no_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct run run = { .root = "", .file = "/proc/self/exe" };
	uint32_t features;

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 'f':
			run.file = optarg;
			break;
		case 'd':
			run.device = optarg;
			break;
		case 'r':
			run.root = optarg;
			break;
		case 's':
			run.stepping = true;
			break;
		default:
			print_usage(option == 'h' ? stdout : stderr);
			return option == 'h' ? 0 : EXIT_TROUBLE;
		}
	}
	features = choose_units(argv + optind);
	return features ? run_checks(&run, features) : EXIT_TROUBLE;
}
