/* Stacks of known shapes. Each ends in touch(), which takes one page fault. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 8
#endif

#define APART __attribute__((noipa))

/* From the assembly that a test may link in. */
void outer_kernel(void (*function)(void)) __attribute__((weak));

static volatile char *page;
static volatile int sink;
static char other_stack[1 << 17];

APART void touch(void)
{
	/* The recorder empties its ring meanwhile, so that the sample can't be lost. */
	sink = raise(SIGSTOP);
	*page = 1;
	sink = 0;
}

APART void recurse(int depth)
{
	volatile char room[FRAME_BYTES];

	room[0] = 0;
	if (depth > 1)
		recurse(depth - 1);
	else
		touch();
	sink = room[0];
}

APART void *in_thread(void *unused)
{
	recurse(1);
	return unused;
}

APART void in_handler(int number)
{
	recurse(1);
	sink = number;
}

APART void in_context(void)
{
	recurse(1);
	sink = 0;
}

APART void start_thread_and_wait(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

APART void take_signal(void)
{
	signal(SIGUSR1, in_handler);
	sink = raise(SIGUSR1);
}

APART void do_nothing(int number)
{
	sink = number;
}

APART void take_many_signals(void)
{
	signal(SIGUSR1, do_nothing);
	for (int i = 0; i < 400000; i++)
		sink = raise(SIGUSR1);
}

APART void switch_context(void)
{
	static ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	there.uc_link = &here;
	makecontext(&there, in_context, 0);
	sink = swapcontext(&here, &there);
}

/* Leaves return addresses below the stack pointer, from which rules lead to the root. */
APART void leave_stale_frames(void (*unused)(void))
{
	volatile char room[256];

	page = room;
	recurse(20);
	sink = room[0] + !unused;
}

APART void run_kernel(void (*kernel)(void (*)(void)))
{
	kernel(touch);
	sink = 0;
}

APART void run_assembly(void)
{
	volatile char *fresh = page;

	run_kernel(leave_stale_frames);
	page = fresh;
	run_kernel(outer_kernel);
	sink = 0;
}

APART void run_generated(const char *hex)
{
	unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; hex[2 * i]; i++)
		code[i] =
			(unsigned char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	run_kernel((void (*)(void (*)(void)))code);
	sink = 0;
}

int main(int argc, char **argv)
{
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (strcmp(argv[1], "thread") == 0)
		start_thread_and_wait();
	else if (strcmp(argv[1], "signal") == 0)
		take_signal();
	else if (strcmp(argv[1], "signals") == 0)
		take_many_signals();
	else if (strcmp(argv[1], "context") == 0)
		switch_context();
	else if (strcmp(argv[1], "assembly") == 0)
		run_assembly();
	else if (argc > 2)
		run_generated(argv[2]);
	else
		recurse(atoi(argv[1]));
	return sink & 0;
}
