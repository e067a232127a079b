/*
 * Ranks branches by how often they were mispredicted, from branch records.
 *
 *	lbr_mispredicts			samples a loop that tosses a coin
 *	lbr_mispredicts RECORDING	reads one made by: perf record -b
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <hwpmu/hwpmu.h>

struct site {
	uint64_t address, taken, mispredicted;
	uint32_t pid;
	char function[60];
};

static struct hwpmu_symbols *symbols;
static struct hwpmu_error err;
static struct site *sites;
static size_t site_count;
static uint64_t examined;

/* NULL when out of memory. */
static struct site *site_at(const struct hwpmu_sample *sample, uint64_t address)
{
	const struct hwpmu_symbol *symbol;
	struct site *grown;

	for (size_t i = 0; i < site_count; i++)
		if (sites[i].address == address && sites[i].pid == sample->pid)
			return &sites[i];
	if (hwpmu_symbols_resolve(symbols, sample->pid, sample->time, address, &symbol, NULL) < 0)
		return NULL;
	grown = realloc(sites, (site_count + 1) * sizeof(*sites));
	if (!grown)
		return NULL;
	sites = grown;
	sites[site_count] = (struct site){ .address = address, .pid = sample->pid };
	snprintf(sites[site_count].function, sizeof(sites->function), "%s",
		 symbol->function ? symbol->function : "?");
	return &sites[site_count++];
}

/* Skylake often writes its newest record twice. A loop of one branch loses little by this test. */
static int starts_with_a_copy(const struct hwpmu_sample *sample)
{
	const struct hwpmu_branch *newest = sample->branches;

	return sample->branch_count > 1 && newest[0].from == newest[1].from &&
	       newest[0].to == newest[1].to;
}

static int on_sample(const struct hwpmu_sample *sample, void *user)
{
	HWPMU_OPTS(hwpmu_branch_info, info);

	(void)user;
	if (!(sample->fields & HWPMU_FIELD_BRANCHES))
		return 0;
	for (uint32_t i = starts_with_a_copy(sample); i < sample->branch_count; i++) {
		const struct hwpmu_branch *branch = &sample->branches[i];
		struct site *site;

		if (hwpmu_branch_decode(branch, &info, &err) < 0)
			return 1;
		if (!branch->from || !info.prediction ||
		    info.speculation == HWPMU_SPECULATION_WRONG_PATH)
			continue;
		site = site_at(sample, branch->from);
		if (!site)
			return snprintf(err.message, sizeof(err.message), "out of memory");
		examined++;
		site->taken++;
		site->mispredicted += info.prediction == HWPMU_PREDICTION_WRONG;
	}
	return 0;
}

static int worst_first(const void *a, const void *b)
{
	const struct site *left = a, *right = b;

	return (left->mispredicted < right->mispredicted) -
	       (left->mispredicted > right->mispredicted);
}

static int report(struct hwpmu_stream *stream)
{
	HWPMU_OPTS(hwpmu_stream_stats, stats);

	if (hwpmu_stream_get_stats(stream, &stats, &err) < 0)
		return -1;
	if (!examined) {
		snprintf(err.message, sizeof(err.message),
			 "there are no branch records that tell their prediction");
		return -1;
	}
	for (size_t i = 0; hwpmu_stream_note(stream, i); i++)
		printf("note: %s\n", hwpmu_stream_note(stream, i));
	if (hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_SIMULATED)
		puts("note: the unit is simulated");
	printf("%" PRIu64 " taken branches sampled, %" PRIu64 " samples lost\n", examined,
	       stats.lost);
	printf("%12s %8s %18s  function\n", "mispredicted", "taken", "address");
	qsort(sites, site_count, sizeof(*sites), worst_first);
	for (size_t i = 0; i < site_count && i < 10 && sites[i].mispredicted; i++)
		printf("%12" PRIu64 " %8" PRIu64 " %#18" PRIx64 "  %s\n", sites[i].mispredicted,
		       sites[i].taken, sites[i].address, sites[i].function);
	return 0;
}

__attribute__((noinline)) static void work(void)
{
	static volatile uint64_t heads;
	uint64_t coin = 1;

	for (int toss = 0; toss < 30000000; toss++) {
		coin = coin * 6364136223846793005ULL + 1442695040888963407ULL;
		if (coin >> 63)
			heads++;
	}
}

/* A background thread takes the samples, so that the rings don't overflow during the work. */
static int deliver(struct hwpmu_stream *stream, int is_live)
{
	int rc;

	if (hwpmu_stream_background_begin(stream, on_sample, NULL, &err) < 0)
		return -1;
	if (is_live)
		work();
	rc = hwpmu_stream_stop(stream, &err);
	return hwpmu_stream_background_end(stream, &err) < 0 || err.message[0] ? -1 : rc;
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay, .path = argc > 1 ? argv[1] : NULL);
	struct hwpmu_stream *stream;
	int failed;

	failed = (replay.path ? hwpmu_open_replay(NULL, &replay, &stream, &err)
			      : hwpmu_open_lbr(NULL, NULL, &stream, &err)) < 0 ||
		 hwpmu_symbols_open(stream, NULL, &symbols, &err) < 0;
	failed = failed || deliver(stream, !replay.path) < 0 || report(stream) < 0;
	if (failed)
		fprintf(stderr, "%s\n%s%s", err.message, err.remedy, err.remedy[0] ? "\n" : "");
	hwpmu_symbols_close(symbols);
	hwpmu_stream_close(stream);
	free(sites);
	return failed;
}
