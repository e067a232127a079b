/* Prints the traffic and the miss rates of a machine's IOMMUs, once a second. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

static const char usage[] =
	"usage: iommu_rates [-p] [-n SECONDS] [-e EVENTS] [-i IOMMU] [-d DEVICE] [-f FILTER]\n"
	"  -p  print Prometheus text\n"
	"  -d  a PCI address or a network interface\n";

static int print_reading(struct hwpmu_counters *counters, uint32_t format, struct hwpmu_error *err)
{
	struct hwpmu_reading *reading;
	char *text = NULL;
	int rc = hwpmu_counters_reading(counters, &reading, err);

	if (rc == 0)
		rc = hwpmu_reading_text(&reading, 1, format, &text, err);
	if (rc == 0)
		puts(text);
	fflush(stdout);
	hwpmu_free(text);
	hwpmu_reading_close(reading);
	return rc;
}

static int watch(const struct hwpmu_iommu_opts *opts, long seconds, uint32_t format)
{
	struct hwpmu_counters *counters;
	struct hwpmu_error err;
	int rc = hwpmu_iommu_counters_open(NULL, opts, &counters, &err);

	if (rc == 0)
		rc = hwpmu_counters_start(counters, &err);
	while (rc == 0 && seconds--) {
		sleep(1);
		rc = print_reading(counters, format, &err);
	}
	if (rc < 0)
		fprintf(stderr, "%s\n%s\n", err.message, err.remedy);
	hwpmu_counters_close(counters);
	return rc < 0;
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_iommu_opts, opts);
	uint32_t format = HWPMU_READING_TABLE;
	char *rest = "";
	long seconds = 3;
	int option;

	while ((option = getopt(argc, argv, "pn:e:i:d:f:")) != -1 && option != '?') {
		if (option == 'p')
			format = HWPMU_READING_PROMETHEUS;
		else if (option == 'n')
			seconds = strtol(optarg, &rest, 10);
		else if (option == 'e')
			opts.events = optarg;
		else if (option == 'i')
			opts.iommu = optarg;
		else if (option == 'd')
			opts.device = optarg;
		else
			opts.filter = optarg;
	}
	if (option == '?' || optind < argc || seconds < 1 || *rest) {
		fputs(usage, stderr);
		return 2;
	}
	return watch(&opts, seconds, format);
}
