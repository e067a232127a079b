/*
 * The handler runs on a thread's alternate signal stack, since runtimes such as Go's have no room
 * on the usual one. But that may be tiny too, so the handler takes next to none of it.
 */
#include <stdatomic.h>
#include <sys/auxv.h>

#include "guard.h"

#define SPARE_STACKS 4
#define SPARE_BYTES 16384
#define HANDLER_BYTES 512 /* until it is on a spare stack */
#define AT_SIGNAL_FRAME_BYTES 51

static struct {
	_Alignas(16) char bytes[SPARE_BYTES];
	atomic_bool is_taken;
} spares[SPARE_STACKS];

static struct {
	int (*sigaltstack)(const stack_t *, stack_t *);
} real;

__attribute__((visibility("hidden"))) void
call_on_stack(siginfo_t *info, ucontext_t *context, void (*function)(siginfo_t *, ucontext_t *),
	      void *top);

#if defined(__x86_64__)
#define SWITCH_AND_CALL                                                             \
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp;" \
	".cfi_def_cfa_register %rbp; mov %rcx, %rsp; call *%rdx; leave; .cfi_def_cfa %rsp, 8; ret"
#elif defined(__aarch64__)
#define SWITCH_AND_CALL                                                                       \
	"stp x29, x30, [sp, #-16]!; mov x29, sp; .cfi_def_cfa x29, 16; .cfi_offset x29, -16;" \
	".cfi_offset x30, -8; mov sp, x3; blr x2; mov sp, x29; ldp x29, x30, [sp], #16;"      \
	".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30; ret"
#else
#define SWITCH_AND_CALL "" /* No signal is raised there. */
#endif
__asm__(".pushsection .text; .balign 16; .globl call_on_stack; .hidden call_on_stack;"
	"call_on_stack: .cfi_startproc; " SWITCH_AND_CALL "; .cfi_endproc; .popsection");

void call_with_room(void (*function)(siginfo_t *, ucontext_t *), siginfo_t *info,
		    ucontext_t *context)
{
	uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;

	if (room >= context->uc_stack.ss_size || room >= SPARE_BYTES) {
		function(info, context);
		return;
	}
	for (size_t i = 0; i < SPARE_STACKS; i++) {
		if (atomic_exchange(&spares[i].is_taken, true))
			continue;
		call_on_stack(info, context, function, spares[i].bytes + SPARE_BYTES);
		atomic_store(&spares[i].is_taken, false);
		return;
	}
}

/* The kernel accepts stacks that can't hold the registers of today's CPUs. */
static void check_size(const stack_t *stack)
{
	if (stack && !(stack->ss_flags & SS_DISABLE) &&
	    stack->ss_size < getauxval(AT_SIGNAL_FRAME_BYTES) + HANDLER_BYTES)
		disposition_renounce("a thread's alternate signal stack is too small");
}

static int shared_sigaltstack(const stack_t *stack, stack_t *old)
{
	if (disposition_is_claimed())
		check_size(stack);
	return real.sigaltstack(stack, old);
}

bool alternate_stack_guard(void)
{
	static const struct redirection all[] = { REDIRECTION(shared_, sigaltstack) };
	stack_t own;

	if (sigaltstack(NULL, &own) == 0)
		check_size(&own);
	return redirect_calls(all, 1);
}
