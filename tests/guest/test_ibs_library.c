/* hwpmu_open_ibs() on the simulated unit: what was scripted comes out, decoded. */
#include <errno.h>
#include <string.h>

#include "raw_event.h"
#include "sampling_support.h"

#define PERIOD 100000

/* The store is the example of perf-amd-ibs(1); tag-to-retire tells the four apart. */
#define SCRIPT                                                                                  \
	"op data=0x10002550001 data2=0x13 data3=0x31960092 linear=0x7f0000001000 "              \
	"physical=0x1234000\n"                                                                  \
	"op data=0x1f40002 data2=0x13 data3=0x14100160085 linear=0x7f0000002000 "               \
	"physical=0x5678000\n"                                                                  \
	"op data=0x640002 data2=0x1 data3=0x3200160081 linear=0x7f0000003000 physical=0x9000\n" \
	"op data=0x3800090003 target=0x401000"

enum kind {
	STORE,
	REMOTE_LOAD,
	L3_LOAD,
	BRANCH,
	KINDS
};
static const uint32_t tag_to_retire[KINDS] = { 597, 500, 100, 9 };

struct tally {
	int seen[KINDS];
	bool privileged;
};

static void check_access(const struct hwpmu_ibs_op *op, enum kind kind, bool privileged)
{
	static const struct {
		uint64_t address, physical;
		uint32_t latency, source;
	} expected[] = {
		[STORE] = { 0x7f0000001000, 0x1234000, 0, 0 },
		[REMOTE_LOAD] = { 0x7f0000002000, 0x5678000, 321, HWPMU_IBS_SOURCE_DRAM },
		[L3_LOAD] = { 0x7f0000003000, 0x9000, 50, HWPMU_IBS_SOURCE_CCX_CACHE },
	};

	ck_assert(op->access & (kind == STORE ? HWPMU_IBS_ACCESS_STORE : HWPMU_IBS_ACCESS_LOAD));
	ck_assert_uint_eq(op->data_address, expected[kind].address);
	ck_assert_uint_eq(op->physical_address, privileged ? expected[kind].physical : 0);
	ck_assert(!!(op->fields & HWPMU_IBS_OP_HAS_PHYSICAL_ADDRESS) == privileged);
	ck_assert_uint_eq(op->miss_latency, expected[kind].latency);
	ck_assert_uint_eq(op->data_source, expected[kind].source);
	ck_assert(!!(op->access & HWPMU_IBS_ACCESS_REMOTE_NODE) == (kind == REMOTE_LOAD));
	ck_assert_uint_eq(op->width, kind == STORE ? 32 : 0);
}

static void check_op(const struct hwpmu_sample *sample, void *user)
{
	const uint32_t wrong_turn =
		HWPMU_IBS_OP_BRANCH | HWPMU_IBS_OP_TAKEN | HWPMU_IBS_OP_MISPREDICTED;
	struct hwpmu_ibs_op op = { .size = sizeof(op) };
	struct tally *tally = user;
	enum kind kind = STORE;

	ck_assert_int_eq(hwpmu_ibs_op_decode(sample, &op, NULL), 1);
	while (kind < BRANCH && op.tag_to_retire != tag_to_retire[kind])
		kind++;
	ck_assert_uint_eq(op.tag_to_retire, tag_to_retire[kind]);
	ck_assert_uint_eq(op.ip, sample->ip);
	ck_assert(tally->privileged || !is_kernel_address(sample->ip));
	tally->seen[kind]++;
	if (kind != BRANCH) {
		check_access(&op, kind, tally->privileged);
		return;
	}
	ck_assert_uint_eq(op.flags & wrong_turn, wrong_turn);
	ck_assert_uint_eq(op.branch_target, 0x401000);
	ck_assert(!(op.fields & HWPMU_IBS_OP_HAS_DATA_ADDRESS));
}

static struct tally sample_ops(const struct hwpmu_ibs_opts *opts, bool privileged)
{
	struct tally tally = { .privileged = privileged };
	struct hwpmu_stream *stream;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_open_ibs(NULL, opts, &stream, &err));
	guest_check_samples(stream, check_op, &tally);
	ck_assert(!!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED) == !privileged);
	hwpmu_stream_close(stream);
	return tally;
}

static const char *const namings[] = { "units=ibs", "units=ibs stock_names=1" };

START_TEST(scripted_ops_come_out_in_equal_shares)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = PERIOD);

	guest_sim_load(namings[_i]);
	guest_sim("ibs", SCRIPT);
	guest_pin(1);
	struct tally tally = sample_ops(&opts, true);
	for (int kind = 0; kind < KINDS; kind++)
		ck_assert_int_eq(tally.seen[kind], GUEST_SAMPLES / KINDS);
}
END_TEST

START_TEST(the_defaults_sample_by_frequency)
{
	guest_sim_load("units=ibs");
	guest_sim("ibs", SCRIPT);
	ck_assert_int_gt(sample_ops(NULL, true).seen[STORE], 0);
}
END_TEST

START_TEST(the_hardware_filters_keep_only_slow_loads_or_l3_misses)
{
	HWPMU_OPTS(hwpmu_ibs_opts, slow, .period = PERIOD / 4, .load_latency = 256);
	HWPMU_OPTS(hwpmu_ibs_opts, misses, .period = PERIOD / 4, .options = HWPMU_IBS_L3_MISS_ONLY);

	guest_sim_load("units=ibs ibs_caps=0x1bff");
	guest_sim("ibs", SCRIPT);
	ck_assert_int_eq(sample_ops(&slow, true).seen[REMOTE_LOAD], GUEST_SAMPLES);
	struct tally tally = sample_ops(&misses, true);
	ck_assert_int_eq(tally.seen[STORE] + tally.seen[REMOTE_LOAD], GUEST_SAMPLES);
}
END_TEST

START_TEST(a_filter_that_the_cpu_lacks_is_an_error)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .options = HWPMU_IBS_L3_MISS_ONLY);
	struct hwpmu_stream *stream;

	guest_sim_load("units=ibs ibs_caps=0x3ff");
	ck_assert_int_eq(hwpmu_open_ibs(NULL, &opts, &stream, NULL), -EOPNOTSUPP);
}
END_TEST

static void check_fetch(const struct hwpmu_sample *sample, void *unused)
{
	struct hwpmu_ibs_fetch fetch = { .size = sizeof(fetch) };

	(void)unused;
	ck_assert_int_eq(hwpmu_ibs_fetch_decode(sample, &fetch, NULL), 1);
	ck_assert_uint_eq(fetch.address, sample->ip);
	ck_assert_uint_eq(fetch.latency, 42);
	ck_assert_uint_eq(fetch.flags, HWPMU_IBS_FETCH_COMPLETED | HWPMU_IBS_FETCH_L1_MISS |
					       HWPMU_IBS_FETCH_L1_TLB_MISS);
	ck_assert_uint_eq(fetch.page_size, 2 << 20);
	ck_assert_uint_eq(fetch.physical_address, 0x5000);
	ck_assert_uint_eq(fetch.tlb_refill_latency, 7);
}

START_TEST(scripted_fetches_come_out)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = PERIOD, .units = HWPMU_IBS_FETCH);
	struct hwpmu_stream *stream;
	struct hwpmu_error err;

	guest_sim_load("units=ibs");
	guest_sim("ibs", "fetch ctl=0xbc002a00000000 physical=0x5000 extended=7");
	ASSERT_OK(hwpmu_open_ibs(NULL, &opts, &stream, &err));
	guest_check_samples(stream, check_fetch, NULL);
	hwpmu_stream_close(stream);
}
END_TEST

START_TEST(an_unprivileged_user_is_narrowed_to_its_own_user_code)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = PERIOD);

	guest_sim_load("units=ibs");
	guest_sim("ibs", SCRIPT "\nop data=0x10000 data3=0x20001 linear=0xffff888000001000");
	guest_write("/proc/sys/kernel/perf_event_paranoid", "2");
	guest_become_nobody();
	ck_assert_int_gt(sample_ops(&opts, false).seen[REMOTE_LOAD], 0);
}
END_TEST

START_TEST(at_debians_default_an_unprivileged_user_is_told_what_to_change)
{
	struct hwpmu_stream *stream;
	struct hwpmu_error err;

	guest_sim_load("units=ibs");
	guest_write("/proc/sys/kernel/perf_event_paranoid", "3");
	guest_become_nobody();
	ck_assert_int_eq(hwpmu_open_ibs(NULL, NULL, &stream, &err), -EACCES);
	ck_assert_msg(strstr(err.remedy, "perf_event_paranoid"), "%s", err.remedy);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	GUEST_ADD_LOOP(tests, scripted_ops_come_out_in_equal_shares, namings);
	tcase_add_test(tests, the_defaults_sample_by_frequency);
	tcase_add_test(tests, the_hardware_filters_keep_only_slow_loads_or_l3_misses);
	tcase_add_test(tests, a_filter_that_the_cpu_lacks_is_an_error);
	tcase_add_test(tests, scripted_fetches_come_out);
	tcase_add_test(tests, an_unprivileged_user_is_narrowed_to_its_own_user_code);
	tcase_add_test(tests, at_debians_default_an_unprivileged_user_is_told_what_to_change);
	return guest_run("ibs_library", tests);
}
