/* One field of a large table misses, and all else stays in the caches. */
#include <stdlib.h>

#define ORDERS 65536
#define SCRATCH 4096

struct order {
	long id;
	long price;
	char note[48];
};

struct order orders[ORDERS];
long rates[512];

__attribute__((noinline)) long total_price(void);
__attribute__((noinline)) long total_rate(void);
__attribute__((noinline)) long total_of(const long *numbers);

/* Each loop is on one line, so that all of its samples have that line. */
/* clang-format off */
long total_price(void)
{
	long sum = 0;

	for (long i = 0; i < 60L * ORDERS; i++) sum += orders[i * 7919 % ORDERS].price;
	return sum;
}

long total_rate(void)
{
	long sum = 0;

	for (long i = 0; i < 60L * ORDERS; i++) sum += rates[i % 512];
	return sum;
}

long total_of(const long *numbers)
{
	long sum = 0;

	for (long i = 0; i < 30L * ORDERS; i++) sum += numbers[i % SCRATCH];
	return sum;
}
/* clang-format on */

int main(void)
{
	long *scratch = calloc(SCRATCH, sizeof(long));
	long sum = scratch ? total_price() + total_rate() + total_of(scratch) : 1;

	free(scratch);
	return sum != 0;
}
