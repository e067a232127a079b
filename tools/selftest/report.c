/* The report goes to the standard output. What is for the owner alone goes to the error output. */
#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "selftest.h"

static const char *const verdict_names[] = { "pass", "FAIL", "inconclusive", "unavailable" };

/* A report that can't be written must not end a test before it has removed what it made. */
__attribute__((constructor)) static void take_failed_writes_as_errors(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* The output may be non-blocking, and stdio drops what it can't write at once. */
static void flush_report(void)
{
	struct pollfd writable = { .fd = fileno(stdout), .events = POLLOUT };

	while (poll(&writable, 1, -1) < 0 && errno == EINTR)
		;
	fflush(stdout);
}

/* The library's messages name files and groups, which can tell whose machine this is. */
static void print_without_paths(const struct run *run, const char *text)
{
	size_t root_length = strlen(run->root);

	while (*text) {
		/* Only the root can bring spaces into a path. */
		size_t length = strncmp(text, run->root, root_length) == 0 ? root_length : 0;

		length += strcspn(text + length, " ");
		if (memchr(text, '/', length)) {
			fputs("<path>", stdout);
		} else {
			for (size_t i = 0; i < length; i++)
				putchar(iscntrl((unsigned char)text[i]) ? '?' : text[i]);
		}
		for (text += length; *text == ' '; text++)
			putchar(' ');
	}
}

void report(struct run *run, const char *check, enum verdict verdict, const char *format, ...)
{
	bool simulated = run->simulated && verdict != UNAVAILABLE;
	char name[32], figures[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(figures, sizeof(figures), format, arguments);
	va_end(arguments);
	snprintf(name, sizeof(name), "%s%s%s", run->unit, *check ? "." : "", check);
	printf("%-16s %-12s %s", name, verdict_names[verdict], simulated ? "(simulated) " : "");
	print_without_paths(run, figures);
	putchar('\n');
	flush_report();
	run->verdicts[verdict]++;
	run->simulated_verdicts += simulated;
}

void report_unavailable(struct run *run, const char *check, uint32_t reason, const char *message,
			const char *remedy)
{
	report(run, check, UNAVAILABLE, "%s: %s", hwpmu_reason_name(reason), message);
	if (*remedy)
		fprintf(stderr, "  hint for %s: %s\n", run->unit, remedy);
}

void report_error(struct run *run, const char *check)
{
	const struct hwpmu_error *err = &run->err;

	switch (err->reason) {
	case HWPMU_REASON_BAD_INPUT:
	case HWPMU_REASON_BAD_DATA:
	case HWPMU_REASON_TRUNCATED:
	case HWPMU_REASON_BAD_STATE:
	case HWPMU_REASON_SYSTEM:
		report(run, check, FAIL, "%s: %s", hwpmu_reason_name(err->reason), err->message);
		break;
	default:
		report_unavailable(run, check, err->reason, err->message, err->remedy);
	}
}

void report_totals(const struct run *run)
{
	printf("\n%u passed, %u failed, %u inconclusive, %u unavailable\n", run->verdicts[PASS],
	       run->verdicts[FAIL], run->verdicts[INCONCLUSIVE], run->verdicts[UNAVAILABLE]);
	if (run->simulated_verdicts)
		printf("%u of these are simulated, and prove nothing about hardware.\n",
		       run->simulated_verdicts);
	flush_report();
}

void step(const struct run *run, const char *format, ...)
{
	va_list arguments;
	int input;

	if (!run->stepping)
		return;
	fprintf(stderr, "step %s.", run->unit);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	do
		input = getchar();
	while (input != '\n' && input != EOF);
}
