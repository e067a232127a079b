/* Uses the library for a long time inside a busy process, and checks its totals and resources. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "soak.h"

/* No other test's, since all processes of a user share one allowance of memory for rings. */
#define OWN_USER 61183
/* Each kind of round runs in both halves, however slow the machine. */
#define MIN_ROUNDS 16
#define SERVICE_ROUNDS_A_SECOND 5
#define MAX_ROUNDS 100000

void soak_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	printf("FAILED: ");
	vprintf(format, args);
	printf("\n");
	va_end(args);
	fflush(stdout);
	_exit(EXIT_FAILURE);
}

void sleep_ms(unsigned milliseconds)
{
	struct timespec pause = { milliseconds / 1000, milliseconds % 1000 * 1000000L };

	nanosleep(&pause, NULL);
}

static void drop_privileges(void)
{
	if (geteuid() != 0)
		return;
	/* The change of user hides the process from itself in /proc, until it is dumpable again. */
	REQUIRE(!setgroups(0, NULL) && !setgid(OWN_USER) && !setuid(OWN_USER) &&
			!prctl(PR_SET_DUMPABLE, 1),
		"can't give up root");
}

static void deny_perf_events(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { LENGTH(steps), steps };

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
			!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter),
		"can't install a seccomp filter");
}

/* Two streams of 200 threads each need more than the usual 1,024. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void soak(bool denied, time_t end)
{
	static struct resources readings[MAX_ROUNDS];
	struct watch lasting;
	unsigned rounds = 0;

	if (!denied)
		watch_open(&lasting, HWPMU_LIVE_PER_THREAD);
	for (; rounds < MAX_ROUNDS && (rounds < MIN_ROUNDS || time(NULL) < end); rounds++) {
		if (denied)
			run_denied_round();
		else
			run_round(rounds, &lasting);
		readings[rounds] = resources_now();
	}
	if (!denied)
		watch_finish(&lasting);
	require_flat(readings, rounds);
	REQUIRE(denied || stream_totals.named, "no sample was named in the plugin");
}

static void print_totals(void)
{
	const struct stream_totals *t = &stream_totals;

	printf("  %lu threads, %lu forks, %lu plugin loads, %lu generated functions\n",
	       churn_totals.threads, churn_totals.forks, churn_totals.loads,
	       churn_totals.compilations);
	printf("  %" PRIu64 " opens refused, %" PRIu64 " streams checked: %" PRIu64
	       " delivered + %" PRIu64 " lost + %" PRIu64 " unobserved + %" PRIu64
	       " filtered, of %" PRIu64 " events\n",
	       t->refusals, t->streams, t->samples, t->lost, t->unobserved, t->filtered, t->events);
}

int main(int argc, char **argv)
{
	long descriptors = descriptors_now();
	bool denied;

	REQUIRE(argc == 4, "usage: soak plain|unprivileged|seccomp|service SECONDS PLUGIN");
	if (strcmp(argv[1], "service") == 0) {
		run_service(SERVICE_ROUNDS_A_SECOND * strtoul(argv[2], NULL, 10), argv[3]);
		return EXIT_SUCCESS;
	}
	denied = strcmp(argv[1], "seccomp") == 0;
	allow_descriptors();
	if (strcmp(argv[1], "unprivileged") == 0)
		drop_privileges();
	if (denied)
		deny_perf_events();
	churn_begin(argv[3]);
	soak(denied, time(NULL) + strtol(argv[2], NULL, 10));
	churn_end();
	print_totals();
	REQUIRE(descriptors_now() == descriptors, "descriptors were left open");
	return EXIT_SUCCESS;
}
