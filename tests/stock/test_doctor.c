/*
 * The doctor's findings are true, and each remedy mends what it is printed for.
 * Machines: x86
 * Programs: doctor setcap
 */
#include "stock.h"

#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#define RESCTRL "/sys/fs/resctrl"

static struct hwpmu_error err;

static int keep_error(const struct hwpmu_finding *finding, void *user)
{
	(void)user;
	err = finding->error ? *finding->error : (struct hwpmu_error){ 0 };
	return 0;
}

/* A context of its own, as a program has that is started again. */
static bool is_available(uint32_t feature)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = feature);
	struct hwpmu_context *ctx;
	int available;

	ASSERT_OK(hwpmu_context_open(NULL, &ctx, &err));
	available = hwpmu_doctor(ctx, &opts, keep_error, NULL, NULL);
	ck_assert_int_ge(available, 0);
	hwpmu_context_close(ctx);
	return available;
}

static const uint32_t perf_features[] = {
	HWPMU_FEATURE_TIMER,  HWPMU_FEATURE_CORE, HWPMU_FEATURE_LBR,
	HWPMU_FEATURE_MEMORY, HWPMU_FEATURE_IBS,  HWPMU_FEATURE_IOMMU,
};

static bool machine_has(uint32_t feature)
{
	if (feature == HWPMU_FEATURE_IOMMU && stock_is("intel"))
		return !stock_is("icelake") && stock_kernel_since(6, 3);
	if (feature == HWPMU_FEATURE_IBS || feature == HWPMU_FEATURE_IOMMU)
		return stock_is("amd");
	return feature != HWPMU_FEATURE_LBR || !stock_is("zen3");
}

STOCK_TEST(root_has_the_units_of_the_machine)
{
	for (size_t i = 0; i < LENGTH(perf_features); i++)
		ck_assert_msg(is_available(perf_features[i]) == machine_has(perf_features[i]),
			      "%s: %s", hwpmu_feature_name(perf_features[i]), err.message);
	ck_assert(!is_available(HWPMU_FEATURE_24X7));
	ck_assert(!is_available(HWPMU_FEATURE_MODULE));
}

/* Follows one alternative of the remedy, or else the other. Both, if it says "and". */
static void follow_remedy(bool prefers_capability)
{
	bool has_capability = strstr(err.remedy, "CAP_"), has_sysctl = strstr(err.remedy, "sysctl");
	bool needs_both = strstr(err.remedy, " and give");

	if (needs_both || !has_capability || (has_sysctl && !prefers_capability))
		stock_apply_remedy(err.remedy, "sysctl");
	if (needs_both || (has_capability && (prefers_capability || !has_sysctl)))
		stock_apply_remedy(err.remedy, "CAP_");
}

static void check_remedy(uint32_t feature, int paranoid, bool prefers_capability)
{
	const char *name = hwpmu_feature_name(feature), *remedy;

	stock_become_user(paranoid);
	if (is_available(feature)) {
		ck_assert_msg(paranoid < 3 && machine_has(feature), "%s is available", name);
		return;
	}
	if (!machine_has(feature)) {
		/* No right would help, so none may be asked for. */
		ck_assert_msg(paranoid == 3 || !strstr(err.remedy, "paranoid"), "%s: %s", name,
			      err.remedy);
		return;
	}
	ck_assert_msg(paranoid > 0 && (paranoid > 2 || feature > HWPMU_FEATURE_CORE),
		      "%s at level %d: %s", name, paranoid, err.message);
	remedy = test_format("%s", err.remedy);
	follow_remedy(prefers_capability);
	ck_assert_msg(is_available(feature), "%s at level %d, after the %s of \"%s\": %s", name,
		      paranoid, prefers_capability ? "capability" : "sysctl", remedy, err.message);
}

/* Each feature, at each level from -1 to 3. */
STOCK_TEST_EACH(the_named_level_is_enough, 5 * LENGTH(perf_features))
{
	check_remedy(perf_features[_i / 5], _i % 5 - 1, false);
}

/* From level 1, since below it nothing is refused. */
STOCK_TEST_EACH(the_named_capability_is_enough, 3 * LENGTH(perf_features))
{
	check_remedy(perf_features[_i / 3], _i % 3 + 1, true);
}

static int count_machine(void)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cycles",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(NULL, &opts, &counters, &err);

	hwpmu_counters_close(counters);
	return rc;
}

static int count_kernel(void)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cycles:k");
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(NULL, &opts, &counters, &err);

	hwpmu_counters_close(counters);
	return rc;
}

static int profile(struct hwpmu_profile_opts opts)
{
	struct hwpmu_profile *opened;
	int rc;

	opts.size = sizeof(opts);
	rc = hwpmu_profile_open(NULL, &opts, &opened, &err);
	hwpmu_profile_close(opened);
	return rc;
}

static int profile_machine(void)
{
	return profile((struct hwpmu_profile_opts){ .target.scope = HWPMU_SCOPE_MACHINE });
}

/* The levels are those of the kernel's admin-guide/perf-security.rst. */
static const struct {
	int (*attempt)(void);
	int level;
} wide_views[] = { { count_machine, 0 }, { count_kernel, 1 }, { profile_machine, 0 } };

STOCK_TEST_EACH(wide_views_open_after_their_remedy, 4 * LENGTH(wide_views))
{
	bool by_capability = _i & 1;

	stock_become_user(_i & 2 ? 3 : 2);
	ASSERT_FAILS(wide_views[_i / 4].attempt(), HWPMU_REASON_PARANOID, "perf_event_paranoid");
	ASSERT_CONTAINS(err.remedy, test_format("paranoid=%d", wide_views[_i / 4].level));
	stock_apply_remedy(err.remedy, by_capability ? "CAP_" : "sysctl");
	ASSERT_OK(wide_views[_i / 4].attempt());
}

STOCK_TEST(another_users_process_opens_with_the_named_capability)
{
	const struct hwpmu_profile_opts init = { .target.scope = HWPMU_SCOPE_PROCESS,
						 .target.id = 1 };

	stock_become_user(2);
	ck_assert_int_lt(profile(init), 0);
	stock_apply_remedy(err.remedy, "CAP_");
	ASSERT_OK(profile(init));
}

STOCK_TEST_IF(the_printed_setcap_works_on_a_program, 1, stock_is("amd"))
{
	const char *copy = test_format("%s/doctor", test_folder()), *before, *command;

	stock_shell("cp /opt/doctor %s", copy);
	stock_become_user(2);
	before = strstr(stock_shell("%s", copy), "iommu   no");
	ck_assert_ptr_nonnull(before);
	command = strstr(before, "setcap ");
	ck_assert_ptr_nonnull(command);
	stock_as_root("%.*s %s", (int)(strstr(command, " PROGRAM") - command), command, copy);
	ASSERT_CONTAINS(stock_shell("%s", copy), "iommu   yes");
}

/* With rings of the default size, and of a size that the caller chose. */
STOCK_TEST_EACH(the_named_locked_memory_is_enough, 2)
{
	const struct hwpmu_profile_opts opts = { .ring_bytes = _i ? 1 << 20 : 0 };

	stock_write("/proc/sys/kernel/perf_event_mlock_kb", "0");
	stock_become_user(2);
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }), 0);
	ASSERT_FAILS(profile(opts), HWPMU_REASON_LOCKED_MEMORY, "can't lock");
	stock_apply_remedy(err.remedy, "ulimit -l");
	ASSERT_OK(profile(opts));
}

STOCK_TEST(the_named_sampling_limit_is_enough)
{
	const struct hwpmu_profile_opts opts = { .frequency = 2000 };

	stock_set_sample_limit(500);
	ASSERT_FAILS(profile(opts), HWPMU_REASON_LIMIT, "limit of 500");
	/* As on a real machine; at 0 the kernel takes no new limit. */
	stock_write("/proc/sys/kernel/perf_cpu_time_max_percent", "25");
	stock_apply_remedy(err.remedy, "sysctl");
	stock_write("/proc/sys/kernel/perf_cpu_time_max_percent", "0");
	ASSERT_OK(profile(opts));
}

STOCK_TEST(resctrl_works_once_it_is_mounted_as_told)
{
	umount(RESCTRL);
	ck_assert(!is_available(HWPMU_FEATURE_CQM));
	stock_apply_remedy(err.remedy, "mount");
	ck_assert_msg(is_available(HWPMU_FEATURE_CQM), "%s", err.message);
	ck_assert_int_eq(umount(RESCTRL), 0);
}

STOCK_TEST(a_profile_works_once_proc_is_mounted_as_told)
{
	const struct hwpmu_profile_opts opts = { 0 };

	ck_assert_int_eq(umount2("/proc", MNT_DETACH), 0);
	ck_assert_int_lt(profile(opts), 0);
	stock_apply_remedy(err.remedy, "mount");
	ASSERT_OK(profile(opts));
}
