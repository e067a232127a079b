/*
 * tenant MIB: holds so much of the L3 cache, and sleeps until it is killed. It loads the lines once
 * SIGUSR1 arrives, and again at each further one.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define LINES_IN_MIB 16384

int main(int argc, char **argv)
{
	sigset_t wanted;
	int number;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wanted, NULL);
	while (argc == 2 && sigwait(&wanted, &number) == 0) {
		FILE *model = fopen("/proc/model", "we");

		if (!model)
			break;
		fprintf(model, "load_lines=%ld", strtol(argv[1], NULL, 10) * LINES_IN_MIB);
		fclose(model);
	}
	return 1;
}
