/*
 * The recording of a profile of memory accesses, or of branches, gives that profile's tables.
 * Machines: zen4 sapphirerapids
 * Kernels: newest
 */
#include "stock.h"

#include <hwpmu/hwpmu.h>

/* Intel's driver decodes the source of each record. */
__asm__(".text\n"
	".type scripted_loop, @function\n"
	"scripted_loop: dec %rdi\n"
	"branch_from: jnz scripted_loop\n"
	".size scripted_loop, . - scripted_loop\n");
extern const char scripted_loop[], branch_from[];

static struct hwpmu_error err;
static struct {
	uint64_t hits[4], misses[4];
} counts[64];

__attribute__((noinline, noipa)) static void recorded_work(void)
{
	for (volatile int i = 0; i < 3000000; i++)
		;
}

static const char *text_of(struct hwpmu_profile *profile, uint32_t kind)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = kind);
	struct hwpmu_profile_table *table;
	const char *kept;
	char *text;

	if (hwpmu_profile_table_open(profile, &opts, &table, &err) < 0)
		return test_format("%s", err.message);
	ASSERT_OK(hwpmu_profile_table_text(table, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
	return kept;
}

STOCK_TEST_EACH(a_recording_gives_the_live_tables, 2)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay, .path = test_format("%s/perf.data", test_folder()));
	HWPMU_OPTS(hwpmu_profile_opts, opts, .record = replay.path,
		   .flags = _i ? 0 : HWPMU_PROFILE_MEMORY);
	HWPMU_OPTS(hwpmu_profile_opts, reading);
	struct hwpmu_profile *live, *read;
	const struct hwpmu_table_info *kind;

	stock_model("data=%p data_size=%zu level=4 latency=300 branch_from=%p branch_to=%p",
		    (void *)counts, sizeof(counts), branch_from, scripted_loop);
	if (_i)
		ASSERT_OK(hwpmu_open_lbr(NULL, NULL, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &live, &err));
	recorded_work();
	ASSERT_OK(hwpmu_profile_stop(live, &err));

	ASSERT_OK(hwpmu_open_replay(NULL, &replay, &reading.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &reading, &read, &err));
	ASSERT_CONTAINS(text_of(read, _i ? HWPMU_TABLE_BRANCHES : HWPMU_TABLE_OBJECTS),
			_i ? "scripted_loop" : "counts");
	for (size_t i = 0; (kind = hwpmu_profile_table_kind_at(i)); i++)
		ck_assert_str_eq(text_of(read, kind->kind), text_of(live, kind->kind));
	hwpmu_profile_close(read);
	hwpmu_profile_close(live);
	hwpmu_stream_close(reading.stream);
	hwpmu_stream_close(opts.stream);
}
