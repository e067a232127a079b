#include "trace.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define MAX_MOMENTS 20000
#define LONGEST_INSTRUCTION 15

int trace_map_code(struct hwpmu_symbols *symbols, struct hwpmu_error *err)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[1024];
	int rc = 0;

	ck_assert_ptr_nonnull(maps);
	while (rc == 0 && fgets(line, sizeof(line), maps)) {
		char *rest, *path = strpbrk(line, "/[");
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		line[strcspn(line, "\n")] = 0;
		if (path && rest[3] == 'x')
			rc = rig_map(symbols, start, end - start, strtoull(rest + 5, NULL, 16),
				     path, err);
	}
	fclose(maps);
	return rc;
}

struct hwpmu_sample trace_sample(const struct moment *moment)
{
	static const struct hwpmu_machine machine = { .arch = "x86_64" };
	static const struct hwpmu_origin origin = { .machine = &machine,
						    .user_regs_mask = HWP_BIT(PERF_REGISTERS) - 1 };

	return (struct hwpmu_sample){
		.fields = RIG_FIELDS | RIG_COPY_FIELDS,
		.ip = moment->registers[PERF_IP],
		.pid = RIG_PID,
		.misc = HWPMU_MODE_USER,
		.origin = &origin,
		.callchain = moment->chain,
		.callchain_count = moment->chain_count,
		.user_regs = moment->registers,
		.user_regs_count = PERF_REGISTERS,
		.user_regs_abi = 2,
		.user_stack = moment->copy,
		.user_stack_size = moment->copy_size,
	};
}

void trace_free(struct trace *trace)
{
	for (size_t i = 0; i < trace->count; i++)
		free(trace->moments[i].copy);
	free(trace->moments);
	hwpmu_symbols_close(trace->symbols);
}

#ifdef __x86_64__

static struct user_regs_struct step(pid_t child)
{
	struct user_regs_struct registers;
	int status;

	if (ptrace(PTRACE_SINGLESTEP, child, 0, 0) || waitpid(child, &status, 0) < 0 ||
	    ptrace(PTRACE_GETREGS, child, 0, &registers))
		ck_abort_msg("can't step: %s", strerror(errno));
	return registers;
}

static void observe(int memory, const struct user_regs_struct *r, struct moment *out)
{
	uint64_t link[2] = { r->rbp };
	ssize_t size;

	*out = (struct moment){
		.registers = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp,
			       r->rip, [16] = r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14,
			       r->r15 },
		.copy = malloc(TRACE_COPY_BYTES),
		.chain = { HWPMU_CHAIN_USER, r->rip },
		.chain_count = 2,
	};
	size = pread(memory, out->copy, TRACE_COPY_BYTES, (off_t)r->rsp);
	if (size < (ssize_t)sizeof(uint64_t))
		ck_abort_msg("can't read the stack");
	out->copy_size = (uint32_t)size;
	while (out->chain_count < LENGTH(out->chain) &&
	       pread(memory, link, sizeof(link), (off_t)link[0]) == sizeof(link))
		out->chain[out->chain_count++] = link[1];
}

static void follow(pid_t child, uint64_t entry, struct trace *trace)
{
	int memory = open(test_format("/proc/%d/mem", child), O_RDONLY | O_CLOEXEC);
	uint64_t callers[TRACE_MAX_DEPTH], slots[TRACE_MAX_DEPTH];
	struct user_regs_struct before = step(child), now = step(child);
	uint32_t depth = 0;

	for (; now.rip != entry; now = step(child))
		before = now;
	for (;; before = now, now = step(child)) {
		struct moment *moment = &trace->moments[trace->count++];
		uint64_t top;

		observe(memory, &now, moment);
		memcpy(&top, moment->copy, sizeof(top));
		while (depth && now.rsp > slots[depth - 1])
			depth--;
		if (now.rsp == before.rsp - 8 && top - before.rip - 1 < LONGEST_INSTRUCTION &&
		    now.rip != top) {
			callers[depth] = top;
			slots[depth++] = now.rsp;
		}
		if (!depth || depth == TRACE_MAX_DEPTH || trace->count == MAX_MOMENTS)
			break;
		moment->depth = depth;
		memcpy(moment->callers, callers, depth * sizeof(*callers));
	}
	ck_assert_uint_eq(depth, 0);
	free(trace->moments[--trace->count].copy);
	close(memory);
}

struct trace trace_function(const char *fixture, const char *name)
{
	void *library = dlopen(test_format("%s/%s.so", FIXTURES, fixture), RTLD_LAZY);
	struct trace trace = { rig_open(), calloc(MAX_MOMENTS, sizeof(*trace.moments)) };
	struct hwpmu_error err;
	void (*function)(void);
	pid_t child;
	int status;

	ck_assert_ptr_nonnull(library);
	*(void **)&function = dlsym(library, name);
	ASSERT_OK(trace_map_code(trace.symbols, &err));
	child = fork();
	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
			function();
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	if (!WIFSTOPPED(status))
		test_skip(SKIP_PERMISSION, "this process may not trace its child");
	follow(child, (uintptr_t)function, &trace);
	kill(child, SIGKILL);
	waitpid(child, &status, 0);
	return trace;
}

#else

struct trace trace_function(const char *fixture, const char *name)
{
	(void)fixture;
	(void)name;
	test_skip(SKIP_ARCHITECTURE, "only x86-64 code is stepped through");
}

#endif
