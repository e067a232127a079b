/* Finding a machine's tenants, borrowing their runtimes' groups, and ranking them. */
#include <unistd.h>

#include "rig.h"
#include "support/faults.h"
#include "support/tree.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde"
#define POD "kubepods.slice/kubepods-pod1.slice"
#define OPTS(...)                                                                       \
	(&(struct hwpmu_cqm_survey_opts){ .size = sizeof(struct hwpmu_cqm_survey_opts), \
					  __VA_ARGS__ })

static struct hwpmu_cqm_survey *survey;

static void open_survey(const struct hwpmu_cqm_survey_opts *opts)
{
	ASSERT_OK(hwpmu_cqm_survey_open(context, opts, &survey, &err));
}

/* Reads after a second. Gives the names by rank, each followed by a comma. */
static const char *ranking(void)
{
	const struct hwpmu_cqm_tenant *tenant;
	struct hwpmu_reading *reading;
	const char *names = "";

	advance(1000);
	ASSERT_OK(hwpmu_cqm_survey_reading(survey, &reading, &err));
	hwpmu_reading_close(reading);
	for (size_t i = 0; (tenant = hwpmu_cqm_survey_tenant(survey, i)); i++)
		if (tenant->kind != HWPMU_CQM_KIND_MACHINE)
			names = test_format("%s%s,", names, tenant->name);
	return names;
}

static const struct hwpmu_cqm_tenant *at(size_t rank)
{
	return hwpmu_cqm_survey_tenant(survey, rank);
}

static const char *table(int32_t domain)
{
	const char *kept;
	char *text;

	ASSERT_OK(hwpmu_cqm_survey_text(survey, domain, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	return kept;
}

static void run(int tid, const char *cgroup, int cpu, int mib)
{
	model("spawn %d %d %s", tid, tid, cgroup);
	model("work %d %d %dM 1G", tid, cpu, mib);
}

static void make_group(const char *path, const char *tids)
{
	ck_assert_int_eq(resctrl_mkdir(path), 0);
	for (; *tids; tids++)
		ck_assert_int_eq(
			resctrl_write(test_format("%s/tasks", path), test_format("%c", *tids)), 0);
}

/* Two have the same short id, so the one that is found later goes by its path. */
TEST(containers_are_found_and_named_as_their_runtimes_name_them)
{
	model_start("");
	run(1, POD "/cri-containerd-" ID "1.scope", 0, 7);
	run(2, "system.slice/docker-" ID "2.scope", 0, 6);
	run(3, "machine.slice/libpod-" ID "3.scope/container", 0, 5);
	run(4, "lxc.payload.mail/system.slice/postfix.service", 0, 4);
	run(5, "machine.slice/libpod-conmon-" ID "3.scope", 0, 3);
	run(6, "docker/" ID "4", 0, 2);
	run(7, "user.slice/user-7.slice/session-1.scope", 0, 1);
	tree_write(machine_root, "sys/fs/cgroup/idle.slice/cgroup.threads", "");
	tree_write(machine_root, "var/log/containers/web-5d8_shop_nginx-proxy-" ID "1.log", "");
	tree_write(machine_root, "var/lib/docker/containers/" ID "2/config.v2.json",
		   "{\"Labels\":{\"Name\":\"/label\"},\"Name\":\"/db\",\"Driver\":\"overlay2\"}");
	open_survey(NULL);
	ck_assert_str_eq(ranking(),
			 "shop/web-5d8/nginx-proxy,db,/machine.slice/libpod-" ID "3.scope,mail,"
			 "machine.slice/libpod-conmon-" ID "3.scope,container 0123456789ab,"
			 "user.slice/user-7.slice/session-1.scope,");
	for (size_t i = 0; i < 7; i++) {
		ck_assert_double_eq_tol(at(i)->usage->occupancy.value,
					model_truth(at(i)->cgroup).occupancy, 2 * KIB);
		ck_assert_int_eq(at(i)->kind == HWPMU_CQM_KIND_CONTAINER, i != 4 && i != 6);
	}
	ck_assert_uint_eq(at(7)->kind, HWPMU_CQM_KIND_MACHINE);
	ck_assert_double_eq_tol(at(7)->usage->occupancy.value, 28 * MIB, 100 * KIB);
	hwpmu_cqm_survey_close(survey);
	ck_assert_uint_eq(model_ids().used, 1);
}

TEST(tenants_come_and_go)
{
	model_start("");
	run(1, "a", 0, 1);
	open_survey(NULL);
	ck_assert_str_eq(ranking(), "a,");
	model("spawn 2 2 b");
	ck_assert_str_eq(ranking(), "a,b,");
	ASSERT_STATUS(at(1)->usage->total_rate, NOT_MEASURED);
	ASSERT_CONTAINS(table(HWPMU_CQM_ALL_DOMAINS), "just found");
	model("work 2 0 4M 1G");
	ck_assert_str_eq(ranking(), "b,a,");
	model("exit 1");
	ck_assert_str_eq(ranking(), "b,");
	ck_assert_uint_eq(model_ids().used, 2);
	hwpmu_cqm_survey_close(survey);
}

TEST(a_runtimes_group_is_read_for_as_long_as_it_lasts)
{
	model_start("");
	run(1, "a", 0, 3);
	run(2, "b", 0, 2);
	make_group("mon_groups/runc", "1");
	make_group("gold", "2");
	open_survey(NULL);
	ck_assert_str_eq(ranking(), "a,b,");
	ck_assert_str_eq(at(0)->existing, "mon_groups/runc");
	ck_assert_str_eq(at(1)->existing, "gold");
	ASSERT_STATUS(at(0)->usage->occupancy, EXACT);
	ck_assert_uint_eq(at(0)->usage->occupancy.scope, HWPMU_SCOPE_CGROUP);
	ck_assert_uint_eq(model_ids().used, 3);

	/* A process that the runtime has not put in its group. */
	model("spawn 3 3 a");
	ranking();
	ASSERT_STATUS(at(0)->usage->total_rate, PARTIAL);
	ASSERT_CONTAINS(table(HWPMU_CQM_ALL_DOMAINS), "memory partial");

	ck_assert_int_eq(rmdir(in_resctrl("mon_groups/runc")), 0);
	ck_assert_str_eq(ranking(), "b,a,");
	ck_assert_ptr_null(at(1)->existing);
	ASSERT_CONTAINS(group_of(1), "hwpmu-");
	hwpmu_cqm_survey_close(survey);
	ck_assert_str_eq(group_of(2), "/gold");
}

TEST(a_group_that_is_made_later_takes_the_place_of_ours)
{
	model_start("");
	run(1, "a", 0, 3);
	open_survey(NULL);
	make_group("mon_groups/runc", "1");
	ck_assert_str_eq(ranking(), "a,");
	ck_assert_str_eq(at(0)->existing, "mon_groups/runc");
	ck_assert_uint_eq(model_ids().used, 2);
	hwpmu_cqm_survey_close(survey);
}

TEST(a_group_of_several_cgroups_is_not_passed_off_as_one_of_them)
{
	model_start("");
	run(1, "pod/a", 0, 3);
	run(2, "pod/b", 0, 2);
	make_group("mon_groups/pod", "12");
	open_survey(NULL);
	ck_assert_str_eq(ranking(), "/sys/fs/resctrl/mon_groups/pod,pod/a,pod/b,");
	ck_assert_double_eq_tol(at(0)->usage->occupancy.value, 5 * MIB, 100 * KIB);
	ASSERT_STATUS(at(1)->usage->occupancy, NOT_MEASURED);
	ASSERT_CONTAINS(at(2)->problem, "another tool's group, mon_groups/pod");
	ASSERT_CONTAINS(table(HWPMU_CQM_ALL_DOMAINS), "can't monitor pod/a and 1 more: ");
	ck_assert_str_eq(group_of(1), "/mon_groups/pod");
	hwpmu_cqm_survey_close(survey);

	open_survey(OPTS(.cgroups = "pod"));
	ck_assert_str_eq(ranking(), "pod,");
	ck_assert_str_eq(at(0)->existing, "mon_groups/pod");
	hwpmu_cqm_survey_close(survey);
}

TEST(a_second_survey_reads_the_groups_of_the_first_as_lower_bounds)
{
	struct hwpmu_cqm_survey *first;

	model_start("");
	run(1, "a", 0, 3);
	open_survey(NULL);
	first = survey;
	open_survey(NULL);
	ck_assert_str_eq(ranking(), "a,");
	ASSERT_CONTAINS(at(0)->existing, "hwpmu-");
	ASSERT_LOWER_BOUND(at(0)->usage->occupancy);
	hwpmu_cqm_survey_close(first);
	hwpmu_cqm_survey_close(survey);
}

TEST(one_domain_has_a_ranking_of_its_own)
{
	const char *text;
	char *refused;

	model_start("");
	run(1, "far", 4, 9);
	run(2, "near", 0, 2);
	run(3, "unnamed", 0, 5);
	open_survey(OPTS(.cgroups = " far\r\n/sys/fs/cgroup/far/\n", .pids = "2"));
	ASSERT_FAILS(hwpmu_cqm_survey_text(survey, 0, &refused, &err), HWPMU_REASON_BAD_INPUT,
		     "not been read");
	ck_assert_str_eq(ranking(), "far,process 2,");
	text = table(0);
	ck_assert(strstr(text, "process 2") < strstr(text, "far"));
	ASSERT_CONTAINS(text, ">=2.0 ");
	ASSERT_FAILS(hwpmu_cqm_survey_text(survey, 77, &refused, &err), HWPMU_REASON_NOT_FOUND,
		     "domain 77");
	hwpmu_cqm_survey_close(survey);
}

TEST(a_survey_of_nothing_says_why)
{
	model_start("");
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, NULL, &survey, &err), HWPMU_REASON_EMPTY,
		     "no cgroup");
	run(1, "a", 0, 1);
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, OPTS(.cgroups = "a\nb"), &survey, &err),
		     HWPMU_REASON_NOT_FOUND, "cgroup/b");
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, OPTS(.cgroups = "a\n/sys/fs/resctrl/b"),
					   &survey, &err),
		     HWPMU_REASON_NOT_FOUND, "no group \"b\"");
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, OPTS(.pids = "1,x"), &survey, &err),
		     HWPMU_REASON_BAD_INPUT, "'x'");
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, OPTS(.cgroups = " "), &survey, &err),
		     HWPMU_REASON_BAD_INPUT, "empty");
	model("fail-mkdir %d", EACCES);
	ASSERT_FAILS(hwpmu_cqm_survey_open(context, NULL, &survey, &err), HWPMU_REASON_DENIED,
		     "can't create");
	ck_assert_uint_eq(model_ids().used, 1);
}

static int whole_life(void *user, struct hwpmu_error *error)
{
	struct hwpmu_reading *reading = NULL;
	char *text = NULL;
	int rc = hwpmu_cqm_survey_open(context, user, &survey, error);

	if (rc >= 0)
		rc = hwpmu_cqm_survey_reading(survey, &reading, error);
	if (rc >= 0)
		rc = hwpmu_cqm_survey_text(survey, 0, &text, error);
	hwpmu_free(text);
	hwpmu_reading_close(reading);
	hwpmu_cqm_survey_close(survey);
	advance(1000);
	return rc;
}

TEST(a_survey_survives_faults)
{
	model_start("--domains 0");
	model("spawn 1 1 docker/" ID "1");
	make_group("mon_groups/runc", "1");
	inject_faults(whole_life, NULL);
}
