/* A large stack for work whose depth depends on its input, since the caller's may be 64 KiB. */
#ifndef HWP_OS_SPARE_STACK_H
#define HWP_OS_SPARE_STACK_H

/* A zeroed one is ready. It takes memory at its first use, and only as far as that reaches. */
struct hwp_spare_stack {
	void *memory;
};

/* Runs `work` on it, with signals held back. Gives 0 or a negative errno. */
int hwp_spare_stack_run(struct hwp_spare_stack *stack, void *(*work)(void *), void *argument);
void hwp_spare_stack_free(struct hwp_spare_stack *stack);

#endif
