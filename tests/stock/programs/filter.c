/* Adds up the large ones among random numbers. */
#include <stdlib.h>

#define COUNT 4096

int values[COUNT];

long sum_large(int limit);

__attribute__((noinline)) long sum_large(int limit)
{
	long sum = 0;

	for (int i = 0; i < COUNT; i++)
		if (values[i] >= limit)
			sum += values[i] / 4;
	return sum;
}

int main(void)
{
	long total = 0;

	for (int i = 0; i < COUNT; i++)
		values[i] = rand() % 256;
	for (int round = 0; round < 4000; round++)
		total += sum_large(127 + round % 2);
	return total == 0;
}
