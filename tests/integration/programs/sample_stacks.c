/*
 * Records a command, and prints two lines for each sample: its stack, and what its call chain alone
 * gives. A line is the flags and the functions, outermost first, split by tabs.
 * A command that stops itself goes on once the rings are empty.
 * Usage: sample_stacks RECORDING [EVENT PERIOD STACK_BYTES COMMAND...]
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

static struct hwpmu_error err;

static void check(int64_t rc)
{
	if (rc >= 0)
		return;
	fprintf(stderr, "%s\n", err.message);
	exit(EXIT_FAILURE);
}

static void print_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample)
{
	const struct hwpmu_stack *stack;

	check(hwpmu_symbols_stack(symbols, sample, &stack, &err));
	printf("%" PRIu32, stack->flags);
	for (uint32_t i = stack->count; i-- > 0;) {
		const struct hwpmu_symbol *frame = stack->frames[i];

		if (frame->module->kind == HWPMU_MODULE_KERNEL)
			printf("\t[kernel]%s", frame->function ? frame->function : "");
		else
			printf("\t%s", frame->function ? frame->function : frame->module->name);
	}
	putchar('\n');
}

static int print_both(const struct hwpmu_sample *sample, void *symbols)
{
	struct hwpmu_sample chain_alone = *sample;

	chain_alone.fields &= ~(uint64_t)(HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK);
	print_stack(symbols, sample);
	print_stack(symbols, &chain_alone);
	return 0;
}

static int ignore(const struct hwpmu_sample *sample, void *user)
{
	(void)sample;
	(void)user;
	return 0;
}

static void record(char **argv)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = argv[2], .period = strtoull(argv[3], NULL, 0),
		   .fields = HWPMU_FIELD_CALLCHAIN | HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK,
		   .stack_bytes = (uint32_t)strtoul(argv[4], NULL, 0), .ring_bytes = 4 << 20);
	struct hwpmu_stream *stream;
	pid_t child = fork();
	int status = 0;

	if (child == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		raise(SIGSTOP);
		execvp(argv[5], argv + 5);
		_exit(EXIT_FAILURE);
	}
	if (child < 0 || waitpid(child, &status, WUNTRACED) < 0)
		exit(EXIT_FAILURE);
	opts.target =
		(struct hwpmu_target){ HWPMU_SCOPE_PROCESS, child,
				       .flags = HWPMU_TARGET_ON_EXEC | HWPMU_TARGET_CHILDREN };
	if (hwpmu_open_sampler(NULL, &opts, &stream, &err) < 0 ||
	    hwpmu_stream_save_begin(stream, argv[1], &err) < 0) {
		kill(child, SIGKILL);
		check(-1);
	}
	while (WIFSTOPPED(status)) {
		kill(child, SIGCONT);
		while (waitpid(child, &status, WNOHANG | WUNTRACED) == 0)
			check(hwpmu_stream_poll(stream, 1, ignore, NULL, &err));
		check(hwpmu_stream_drain(stream, 0, ignore, NULL, &err));
	}
	check(hwpmu_stream_save_end(stream, &err));
	hwpmu_stream_close(stream);
	if (status != 0)
		exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay, .path = argv[1]);
	struct hwpmu_symbols *symbols;
	struct hwpmu_stream *stream;
	const char *note;

	if (argc != 2 && argc < 6)
		return EXIT_FAILURE;
	if (argc > 2)
		record(argv);
	check(hwpmu_open_replay(NULL, &replay, &stream, &err));
	check(hwpmu_symbols_open(stream, NULL, &symbols, &err));
	check(hwpmu_stream_run(stream, print_both, symbols, &err));
	for (size_t i = 0; (note = hwpmu_symbols_note(symbols, i)); i++)
		fprintf(stderr, "%s\n", note);
	hwpmu_symbols_close(symbols);
	hwpmu_stream_close(stream);
	return 0;
}
