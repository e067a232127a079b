/*
 * A tiny interpreter hands its own frames to a profile, which shows them among the native ones.
 *
 * Its signal handler notes the calls at each sample. Where the kernel sends no signal, the callback
 * reads them a moment later instead, and says so.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

#define MOST_CALLS 8
#define KEPT_STACKS 1024

struct function {
	const char *name;
	uint32_t line;
	long steps;
	const struct function *calls[2];
};

static const struct function parse = { "parse", 10, 5000000 };
static const struct function render = { "render", 20, 15000000 };
static const struct function serve = { "serve", 30, 0, { &parse, &render } };

struct calls {
	uint64_t time;
	_Atomic int depth;
	struct {
		const struct function *_Atomic function;
		_Atomic uint64_t anchor;
	} at[MOST_CALLS];
};

static struct calls running, kept[KEPT_STACKS];
static _Atomic unsigned kept_count;
static pid_t interpreting_thread;

__attribute__((noinline)) static void add_numbers(long steps)
{
	for (volatile long step = 0; step < steps; step++)
		;
}

__attribute__((noinline)) static void interpret(const struct function *function)
{
	int depth = running.depth;

	running.at[depth].function = function;
	running.at[depth].anchor = (uintptr_t)__builtin_frame_address(0);
	running.depth = depth + 1;
	add_numbers(function->steps);
	for (int i = 0; i < 2 && function->calls[i]; i++)
		interpret(function->calls[i]);
	running.depth = depth;
}

static void keep_calls(int signal_number)
{
	struct calls *calls = &kept[kept_count % KEPT_STACKS];
	struct timespec now;

	(void)signal_number;
	clock_gettime(CLOCK_MONOTONIC, &now);
	*calls = running;
	calls->time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	kept_count++;
}

/* A sample's signal is the first one after it. */
static const struct calls *find_calls(uint64_t time)
{
	const struct calls *found = NULL;
	unsigned count = kept_count;

	for (unsigned back = 1; back <= count && back < KEPT_STACKS / 2; back++) {
		if (kept[(count - back) % KEPT_STACKS].time < time)
			break;
		found = &kept[(count - back) % KEPT_STACKS];
	}
	return found;
}

static void give_frames(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	const struct calls *calls = find_calls(sample->time);

	(void)user;
	if (sample->tid != (uint32_t)interpreting_thread)
		return;
	if (!calls) {
		calls = &running;
		out->flags = HWPMU_FRAMES_APPROXIMATE;
	}
	for (int i = calls->depth; i-- && out->count < out->capacity;) {
		const struct function *function = calls->at[i].function;

		out->frames[out->count++] = (struct hwpmu_frame){ .function = function->name,
								  .file = "server.toy",
								  .line = function->line,
								  .anchor = calls->at[i].anchor };
	}
}

int main(void)
{
	HWPMU_OPTS(hwpmu_runtime, runtime, .flags = HWPMU_RUNTIME_SIGTRAP, .name = "Toy",
		   .frames = give_frames);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .runtime = &runtime);
	HWPMU_OPTS(hwpmu_export_opts, folded, .format = HWPMU_FORMAT_FOLDED);
	struct hwpmu_profile *profile;
	struct hwpmu_error err;
	char *stacks = NULL;
	int rc;

	interpreting_thread = getpid();
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = keep_calls }, NULL);
	rc = hwpmu_profile_open(NULL, &opts, &profile, &err);
	while (rc == 0 && clock() < CLOCKS_PER_SEC / 2)
		interpret(&serve);
	if (rc == 0)
		rc = hwpmu_profile_stop(profile, &err);
	if (rc == 0)
		rc = hwpmu_profile_export(profile, &folded, &stacks, NULL, &err);
	hwpmu_profile_close(profile);
	if (rc != 0) {
		fprintf(stderr, "%s\n%s\n", err.message, err.remedy);
		return EXIT_FAILURE;
	}
	fputs(stacks, stdout);
	hwpmu_free(stacks);
	return EXIT_SUCCESS;
}
