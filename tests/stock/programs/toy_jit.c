/* Generates two loops for x86-64, and names them in a perf map. The second runs thrice as long. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE_ADDRESS 0x10000000
#define SLOT_BYTES 64
#define ROUNDS 8000000L

long table[4096];

/* mov (%rsi),%rax; dec %rdi; jnz to the start; ret */
static const unsigned char loop[] = { 0x48, 0x8b, 0x06, 0x48, 0xff, 0xcf, 0x75, 0xf8, 0xc3 };

int main(void)
{
	static const char *const names[] = { "update_physics", "find_neighbours" };
	char path[64], *code = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (code == MAP_FAILED || !map)
		return 1;
	for (long i = 0; i < 2; i++, code += SLOT_BYTES) {
		void (*run)(long rounds, const long *data);

		memcpy(code, loop, sizeof(loop));
		fprintf(map, "%p %zx %s\n", (void *)code, sizeof(loop), names[i]);
		fflush(map);
		memcpy(&run, &code, sizeof(run));
		run(ROUNDS * (1 + 2 * i), table);
	}
	return fclose(map) != 0;
}
