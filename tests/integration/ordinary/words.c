/* Counts words in a hash table with SLOTS slots, which is slow if they are few. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static char words[300000][16];
static int first[SLOTS], next[300000];

APART static unsigned hash(const char *word)
{
	unsigned sum = 0;

	for (int round = 0; round < 10; round++)
		for (const char *at = word; *at; at++)
			sum = sum * 31 + *at;
	return sum;
}

APART static void insert(int id, unsigned slot)
{
	for (int at = first[slot]; at; at = next[at])
		if (!memcmp(words[at], words[id], 16))
			return;
	next[id] = first[slot];
	first[slot] = id;
}

int main(void)
{
	for (int pass = 0; pass < 8; pass++) {
		memset(first, 0, sizeof(first));
		for (int id = 1; id < 300000; id++) {
			snprintf(words[id], 16, "word%d", rand() % 30000);
			insert(id, hash(words[id]) % SLOTS);
		}
	}
}
