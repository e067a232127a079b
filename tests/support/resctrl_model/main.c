/* Mounts the model, then serves the filesystem and standard input from one thread. */
#include <fuse.h>
#include <fuse_lowlevel.h>

#include "model.h"

#include <getopt.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	EXIT_USAGE = 2,
	EXIT_CANNOT_MOUNT = 77,
	LIVE_POLL_MS = 50
};

static const char usage[] =
	"usage: resctrl-model [OPTION]... ROOT\n"
	"Mounts a model of resctrl at ROOT/sys/fs/resctrl, and takes commands on standard input.\n"
	"  --ids N             monitoring ids, the root's included (16)\n"
	"  --control-groups N  control groups, the root included (4)\n"
	"  --domains A,B,...   cache domain ids (0,1)\n"
	"  --cpus N            CPUs, divided evenly among the domains (8)\n"
	"  --cache-mib N       size of each domain (32)\n"
	"  --counters N        assignable-counter mode, with N bandwidth counters\n"
	"  --amd N             AMD: each domain has a pool of N bandwidth counters\n"
	"  --sub-numa          two mon_sub_L3 directories in each domain\n"
	"  --config-features   mon_features also lists the *_config names\n"
	"  --mpam              Arm: ids per control group, and no mbm_local_bytes\n"
	"  --real-tasks        use this machine's threads and cgroups, not scripted ones\n"
	"  --script FILE       run these commands first\n"
	"  --live              follow the clock, and run until interrupted\n";

struct options {
	struct config config;
	const char *script;
	bool live;
};

struct input {
	char text[4096];
	size_t used;
};

void *must(void *allocation)
{
	if (!allocation) {
		perror("resctrl-model");
		exit(EXIT_FAILURE);
	}
	return allocation;
}

static int bounded(const char *text, int low, int high)
{
	long long value;

	if (!parse_number(text, &value) || value < low || value > high) {
		fprintf(stderr, "resctrl-model: '%s' is not a number from %d to %d\n", text, low,
			high);
		exit(EXIT_USAGE);
	}
	return (int)value;
}

static void parse_domains(char *text, struct config *config)
{
	for (config->domains = 0; text; config->domains++) {
		if (config->domains == MAX_DOMAINS) {
			fprintf(stderr, "resctrl-model: at most %d domains\n", MAX_DOMAINS);
			exit(EXIT_USAGE);
		}
		config->domain_ids[config->domains] = bounded(strsep(&text, ","), 0, INT_MAX);
	}
}

static void apply_option(int letter, struct options *options)
{
	struct config *config = &options->config;

	switch (letter) {
	case 'i':
		config->ids = bounded(optarg, 1, MAX_IDS);
		break;
	case 'g':
		config->control_groups = bounded(optarg, 1, 64);
		break;
	case 'd':
		parse_domains(optarg, config);
		break;
	case 'c':
		config->cpus = bounded(optarg, 1, MAX_CPUS);
		break;
	case 'm':
		config->cache_bytes = (uint64_t)bounded(optarg, 1, 2048) << 20;
		break;
	case 'a':
		config->counters = bounded(optarg, 1, MAX_IDS);
		break;
	case 'A':
		config->counter_pool = bounded(optarg, 1, MAX_IDS);
		break;
	case 'n':
		config->sub_numa = true;
		break;
	case 'f':
		config->config_features = true;
		break;
	case 'p':
		config->mpam = true;
		break;
	case 'r':
		config->real_tasks = true;
		break;
	case 's':
		options->script = optarg;
		break;
	case 'l':
		options->live = true;
		break;
	default:
		fputs(usage, letter == 'h' ? stdout : stderr);
		exit(letter == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
	}
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "ids", required_argument, NULL, 'i' },
		{ "control-groups", required_argument, NULL, 'g' },
		{ "domains", required_argument, NULL, 'd' },
		{ "cpus", required_argument, NULL, 'c' },
		{ "cache-mib", required_argument, NULL, 'm' },
		{ "counters", required_argument, NULL, 'a' },
		{ "amd", required_argument, NULL, 'A' },
		{ "sub-numa", no_argument, NULL, 'n' },
		{ "config-features", no_argument, NULL, 'f' },
		{ "mpam", no_argument, NULL, 'p' },
		{ "real-tasks", no_argument, NULL, 'r' },
		{ "script", required_argument, NULL, 's' },
		{ "live", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = { .config = { .ids = 16,
					       .control_groups = 4,
					       .domain_ids = { 0, 1 },
					       .domains = 2,
					       .cpus = 8,
					       .cache_bytes = UINT64_C(32) << 20 } };
	int letter;

	while ((letter = getopt_long(argc, argv, "h", known, NULL)) != -1)
		apply_option(letter, &options);
	if (optind != argc - 1 || !argv[optind][0])
		apply_option('?', &options);
	options.config.root = argv[optind];
	return options;
}

static bool run_script(struct model *m, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[4096];
	bool succeeded = true;

	if (!file) {
		perror(path);
		return false;
	}
	while (succeeded && fgets(line, sizeof(line), file))
		succeeded = script_run(m, line, NULL);
	fclose(file);
	return succeeded;
}

/* Returns false at the end of the input. */
static bool serve_input(struct model *m, struct input *input)
{
	ssize_t got =
		read(STDIN_FILENO, input->text + input->used, sizeof(input->text) - input->used);
	char *end;

	if (got <= 0)
		return false;
	input->used += (size_t)got;
	while ((end = memchr(input->text, '\n', input->used))) {
		*end = '\0';
		script_run(m, input->text, stdout);
		input->used -= (size_t)(end + 1 - input->text);
		memmove(input->text, end + 1, input->used);
	}
	fflush(stdout);
	return true;
}

static uint64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void serve(struct model *m, struct fuse_session *session, bool live)
{
	struct pollfd sources[] = { { .fd = fuse_session_fd(session), .events = POLLIN },
				    { .fd = live ? -1 : STDIN_FILENO, .events = POLLIN } };
	struct fuse_buf request = { 0 };
	struct input input = { 0 };
	uint64_t last_ms = clock_ms();

	/* A client that is killed withdraws its request, perhaps between the poll and the read. */
	fcntl(sources[0].fd, F_SETFL, O_NONBLOCK);
	while (!fuse_session_exited(session)) {
		if (poll(sources, 2, live ? LIVE_POLL_MS : -1) < 0)
			continue;
		if (live) {
			uint64_t now_ms = clock_ms();

			cache_advance(m, now_ms - last_ms);
			last_ms = now_ms;
		}
		if (sources[0].revents && fuse_session_receive_buf(session, &request) > 0)
			fuse_session_process_buf(session, &request);
		if (sources[1].revents && !serve_input(m, &input))
			break;
	}
	free(request.mem);
}

static int mount_and_serve(struct model *m, bool live)
{
	char *words[] = { "resctrl-model", "-o", "fsname=resctrl-model" };
	struct fuse_args arguments = FUSE_ARGS_INIT(3, words);
	struct fuse *fuse = must(
		fuse_new(&arguments, filesystem_operations(), sizeof(struct fuse_operations), m));
	char mount_point[PATH_MAX];
	int status = EXIT_CANNOT_MOUNT;

	snprintf(mount_point, sizeof(mount_point), "%s/sys/fs/resctrl", m->config.root);
	if (fuse_mount(fuse, mount_point) == 0) {
		fuse_set_signal_handlers(fuse_get_session(fuse));
		puts("ready");
		fflush(stdout);
		serve(m, fuse_get_session(fuse), live);
		fuse_remove_signal_handlers(fuse_get_session(fuse));
		fuse_unmount(fuse);
		status = EXIT_SUCCESS;
	}
	fuse_destroy(fuse);
	fuse_opt_free_args(&arguments);
	return status;
}

/* The model writes proc/ and sys/ under its root, which therefore must not be the real one. */
static bool is_system_root(const char *root)
{
	char resolved[PATH_MAX];

	return realpath(root, resolved) && strcmp(resolved, "/") == 0;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct model model = { .config = options.config };
	int status = EXIT_USAGE;

	if (is_system_root(model.config.root)) {
		fputs("resctrl-model: ROOT must be a scratch directory, not /\n", stderr);
		return EXIT_USAGE;
	}
	groups_init(&model);
	machine_init(&model);
	if (!options.script || run_script(&model, options.script))
		status = mount_and_serve(&model, options.live);
	machine_free(&model);
	groups_free(&model);
	return status;
}
