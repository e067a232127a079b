/* A profile is precise if its samples say so, whatever was asked for. */
#include <unistd.h>

#include "fixture.h"

#define SAMPLES 20

static struct hwpmu_profile *profile_of(struct recording *r, int exact)
{
	fixture_map(r);
	for (int i = 0; i < SAMPLES; i++) {
		recording_begin(r, PERF_RECORD_SAMPLE,
				PERF_RECORD_MISC_USER |
					(i < exact ? PERF_RECORD_MISC_EXACT_IP : 0));
		recording_u64(r, AT(alpha, 4));
		recording_u32(r, getpid());
		recording_u32(r, getpid());
		recording_u64(r, 100);
		recording_u64(r, 1000);
		recording_end(r);
	}
	return FIXTURE_PROFILE(r);
}

static const struct {
	const char *name;
	unsigned asked;
	int exact;
	const char *source;
	bool is_precise;
} cases[] = {
	{ "cycles:pp", 2, SAMPLES, "cycles:pp", true },
	{ "cycles:pp", 2, SAMPLES - 2, "cycles:pp", true },
	{ "cycles:pp", 2, SAMPLES - 3, "cycles", false },
	{ "cycles:p", 1, SAMPLES, "cycles:p", true },
	{ "cycles:p", 1, 0, "cycles", false },
	{ "cycles:P", 3, 0, "cycles", false },
	{ "cycles:uppH", 2, 0, "cycles:uH", false },
	{ "armv8_pmuv3/cpu_cycles/ppu", 2, 0, "armv8_pmuv3/cpu_cycles/u", false },
	{ "armv8_pmuv3/cycles:P/", 3, 0, "armv8_pmuv3/cycles/", false },
	{ "cpu/pp/", 2, 0, "cpu/pp/", false },
	{ "pp", 2, 0, "pp", false },
	{ "probe:up", 0, 0, "probe:up", false },
};

TEST_EACH(the_flag_and_the_name_go_by_the_samples, LENGTH(cases))
{
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	r.events[0].name = cases[_i].name;
	r.events[0].precise_ip = cases[_i].asked;
	profile = profile_of(&r, cases[_i].exact);
	ck_assert_uint_eq(summary_of(profile).samples, SAMPLES);
	ck_assert_str_eq(summary_of(profile).source, cases[_i].source);
	ck_assert_int_eq(!!(summary_of(profile).flags & HWPMU_SUMMARY_PRECISE),
			 cases[_i].is_precise);
}

TEST(ibs_is_precise_unasked)
{
	struct recording r = fixture_new(0);

	r.events[0].name = "ibs_op//";
	r.events[0].pmu = "ibs_op";
	r.events[0].type = 11;
	ck_assert(summary_of(profile_of(&r, 0)).flags & HWPMU_SUMMARY_PRECISE);
}

TEST(a_constant_skid_keeps_its_name_and_is_not_precise)
{
	struct recording r = fixture_new(0);
	struct hwpmu_profile_summary summary;

	r.arch = "x86_64";
	r.cpu_id = "GenuineIntel,6,85,4";
	r.events[0].name = "cycles:p";
	r.events[0].precise_ip = 1;
	summary = summary_of(profile_of(&r, 0));
	ck_assert_str_eq(summary.source, "cycles:p");
	ck_assert(!(summary.flags & HWPMU_SUMMARY_PRECISE));
}
