/*
 * Detours inside the C library, for the calls that could make our signal fatal. A program may have
 * taken their addresses long ago, so redirecting their symbols is not enough. Each detour replaces
 * one instruction by one of the same length, in one store, so other threads may be anywhere.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guard.h"

#if defined(__x86_64__) || defined(__aarch64__)

#define TEXT_OF(macro) TEXT(macro)
#define TEXT(words) #words

/* A branch on arm64 reaches 128 MiB. */
#define REACH (120L << 20)
#define STEP (64L << 10)

/*
 * The thunks are copied to a page near the C library. They begin with the addresses that they lead
 * to. That of syscall() comes last, since a jump back is appended for all other system calls.
 */
#define HIDDEN __attribute__((visibility("hidden")))
extern const unsigned char thunks[] HIDDEN, sigaction_thunk[] HIDDEN, execve_thunk[] HIDDEN,
	syscall_thunk[] HIDDEN, thunks_end[] HIDDEN;

// clang-format off
#define THUNKS(sigaction, execve, to_ours, filter) \
	__asm__(".pushsection .rodata; .balign 8\n" \
		".globl thunks, sigaction_thunk, execve_thunk, syscall_thunk, thunks_end\n" \
		".hidden thunks, sigaction_thunk, execve_thunk, syscall_thunk, thunks_end\n" \
		"thunks: 1: .quad 0; 2: .quad 0; 3: .quad 0\n" \
		"sigaction_thunk: " sigaction "\nexecve_thunk: " execve "\n4: " to_ours "\n" \
		"syscall_thunk: " filter \
		IF_NUMBER(SYS_rt_sigaction) IF_NUMBER(SYS_execve) IF_NUMBER(SYS_execveat) \
		"\nthunks_end: .popsection")
// clang-format on

#if defined(__x86_64__)

#define JUMP_BYTES 5
#define ALIGNMENT 1
#define IF_NUMBER(number) "; cmp $" TEXT_OF(number) ", %eax; je 4b"
THUNKS("jmp *1b(%rip)", "jmp *2b(%rip)", "mov %r10, %rcx; movslq %eax, %r9; jmp *3b(%rip)",
       "mov 8(%rsp), %r9");

/* What each function does just before its system call. syscall() loads its last argument. */
static const unsigned char end_of_execve[] = { 0xb8, SYS_execve, 0, 0, 0, 0x0f, 0x05 };
static const unsigned char end_of_syscall[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05 };

/* Of a call or a jump; 0 for anything else. */
static uintptr_t branch_target(const unsigned char *at)
{
	int32_t offset;

	memcpy(&offset, at + 1, sizeof(offset));
	return (*at & 0xfe) == 0xe8 ? (uintptr_t)at + JUMP_BYTES + (uintptr_t)(intptr_t)offset : 0;
}

/* A call stays a call. */
static void write_branch(unsigned char *at, const unsigned char *target)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	word = (word & ~UINT64_C(0xffffffffff)) | (branch_target(at) ? *at : 0xe9) |
	       (uint64_t)(uint32_t)(target - at - JUMP_BYTES) << 8;
	__asm__ volatile("movq %1, (%0)" : : "r"(at), "r"(word) : "memory");
}

static long trap_to_kernel(long number, const long arguments[5])
{
	register long fourth __asm__("r10") = arguments[3], fifth __asm__("r8") = arguments[4];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
			   "r"(fifth)
			 : "rcx", "r11", "memory");
	return number;
}

#else

#define JUMP_BYTES 4
#define ALIGNMENT 4
#define IF_NUMBER(number) "; cmp w8, #" TEXT_OF(number) "; b.eq 4b"
THUNKS("ldr x16, 1b; br x16", "ldr x16, 2b; br x16", "mov x5, x8; ldr x16, 3b; br x16",
       "mov x6, x7");

static const uint32_t end_of_execve[] = { 0xd2800008 | SYS_execve << 5, 0xd4000001 };
static const uint32_t end_of_syscall[] = { 0xaa0703e6, 0xd4000001 };

static uintptr_t branch_target(const unsigned char *at)
{
	uint32_t word = *(const uint32_t *)at;
	intptr_t offset = (int32_t)(word << 6) >> 4;

	return (word & 0x7c000000) == 0x14000000 ? (uintptr_t)at + (uintptr_t)offset : 0;
}

static void write_branch(unsigned char *at, const unsigned char *target)
{
	uint32_t *word = (uint32_t *)at, kind = branch_target(at) ? *word & 0xfc000000 : 0x14000000;

	__atomic_store_n(word, kind | ((uint32_t)(target - at) >> 2 & 0x3ffffff), __ATOMIC_RELEASE);
}

static long trap_to_kernel(long number, const long arguments[5])
{
	register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1];
	register long x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3];
	register long x4 __asm__("x4") = arguments[4], x8 __asm__("x8") = number;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x8)
			 : "memory");
	return x0;
}

#endif

long direct_syscall(long number, const long arguments[5])
{
	long result = trap_to_kernel(number, arguments);

	if (result < 0)
		errno = (int)-result;
	return result < 0 ? -1 : result;
}

struct function {
	unsigned char *start;
	size_t size;
};

static struct function find_function(void *library, const char *name)
{
	unsigned char *start = dlsym(library, name);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	if (!start || !dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return (struct function){ 0 };
	return (struct function){ start, symbol->st_size };
}

static unsigned char *find_code(struct function function, const void *code, size_t size)
{
	return function.start ? memmem(function.start, function.size, code, size) : NULL;
}

/* Newer versions have a second call, for SIGABRT. */
static size_t find_branches(struct function function, void *target, unsigned char *found[2])
{
	size_t count = 0;

	for (size_t at = 0; target && at + JUMP_BYTES <= function.size; at += ALIGNMENT)
		if (branch_target(function.start + at) == (uintptr_t)target && count++ < 2)
			found[count - 1] = function.start + at;
	return count <= 2 ? count : 0;
}

static unsigned char *map_near(const void *code, size_t size)
{
	uintptr_t middle = (uintptr_t)code / STEP * STEP;

	for (intptr_t away = -STEP; away < REACH; away = away < 0 ? -away : -away - STEP) {
		void *wanted = (void *)(middle + (uintptr_t)away);
		void *page = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);

		if (page == wanted)
			return page;
		if (page != MAP_FAILED)
			munmap(page, size);
	}
	return NULL;
}

static unsigned char *make_thunks(const struct detours *detours, const unsigned char *in_syscall)
{
	const void *targets[] = { (void *)detours->sigaction, (void *)detours->execve,
				  (void *)detours->syscall };
	size_t size = (size_t)sysconf(_SC_PAGESIZE), used = (size_t)(thunks_end - thunks);
	unsigned char *page = map_near(in_syscall, size);

	if (!page)
		return NULL;
	memcpy(page, thunks, used);
	memcpy(page, targets, sizeof(targets));
	write_branch(page + used, in_syscall + JUMP_BYTES);
	__builtin___clear_cache((char *)page, (char *)page + used + JUMP_BYTES);
	if (mprotect(page, size, PROT_READ | PROT_EXEC) == 0)
		return page;
	munmap(page, size);
	return NULL;
}

static bool lead_to(unsigned char *at, const unsigned char *page, const unsigned char *thunk)
{
	unsigned char *first = at - (uintptr_t)at % (size_t)sysconf(_SC_PAGESIZE);
	size_t size = (size_t)(at - first) + sizeof(uint64_t);

	if (mprotect(first, size, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
		return false;
	write_branch(at, page + (thunk - thunks));
	__builtin___clear_cache((char *)at, (char *)at + JUMP_BYTES);
	return mprotect(first, size, PROT_READ | PROT_EXEC) == 0;
}

static bool detour_in(void *library, const struct detours *detours)
{
	/* All of signal()'s relatives go through sigaction(), which glibc 2.34 ends with this. */
	void *inner = dlsym(library, "__libc_sigaction");
	struct function execve = find_function(library, "execve");
	unsigned char *in_execve = find_code(execve, end_of_execve, sizeof(end_of_execve));
	unsigned char *in_syscall = find_code(find_function(library, "syscall"), end_of_syscall,
					      sizeof(end_of_syscall));
	unsigned char *in_sigaction[2], *page;
	size_t count = find_branches(find_function(library, "sigaction"), inner, in_sigaction);

	/* Only a landing pad for indirect calls may come before the detour of execve(). */
	if (!count || !in_syscall || !in_execve || in_execve > execve.start + 4)
		return false;
	*detours->real_sigaction = (sigaction_fn *)inner;
	page = make_thunks(detours, in_syscall);
	while (page && count && lead_to(in_sigaction[count - 1], page, sigaction_thunk))
		count--;
	return !count && lead_to(in_execve, page, execve_thunk) &&
	       lead_to(in_syscall, page, syscall_thunk);
}

bool detour_calls(const struct detours *detours)
{
	void *library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	bool ok = library && detour_in(library, detours);

	if (library)
		dlclose(library);
	return ok;
}

#else

bool detour_calls(const struct detours *detours)
{
	(void)detours;
	return false;
}

long direct_syscall(long number, const long arguments[5])
{
	return syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
		       arguments[4]);
}

#endif
