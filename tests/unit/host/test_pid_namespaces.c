/* /proc numbers tasks otherwise than we do, or hides them. Page faults are the known work. */
#include <linux/capability.h>
#include <pthread.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/error.h"
#include "namespaces.h"
#include "os/family.h"
#include "os/process_view.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/work.h"

#define PAGES 1000
/* What a thread touches besides: its stack, and pages that a fork left shared. */
#define OTHER_FAULTS 400

static struct hwpmu_error err;
static struct gate ready, go;
static int worker_tid;

static void *work_when_told(void *unused)
{
	worker_tid = gettid();
	prctl(PR_SET_NAME, "worker");
	gate_open(&ready);
	gate_pass(&go);
	work_fault_pages(PAGES);
	return unused;
}

static pthread_t start_worker(void)
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, work_when_told, NULL), 0);
	return thread;
}

static void work_on_a_second_thread(void)
{
	pthread_join(start_worker(), NULL);
}

static void init_gates(void)
{
	gate_init(&ready);
	gate_init(&go);
}

static struct hwpmu_counters *count_faults(struct hwpmu_target target)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "page-faults:u", .target = target);
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

static void check_count(struct hwpmu_counters *counters, unsigned workers)
{
	struct hwpmu_value value;

	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_msg(value.value >= workers * PAGES &&
			      value.value < workers * PAGES + 2 * OTHER_FAULTS,
		      "%.0f faults for %u times %d pages", value.value, workers, PAGES);
	ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
	hwpmu_counters_close(counters);
}

static struct hwpmu_profile *profile_faults(struct hwpmu_target target)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults:u", .period = 1,
		   .flags = HWPMU_PROFILE_FLAT, .target = target);
	struct hwpmu_profile *profile;

	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	return profile;
}

static void check_profile(struct hwpmu_profile *profile)
{
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_ge(samples_of(profile, HWPMU_TABLE_THREADS, "worker"), PAGES);
#if HWP_HAVE_ELFUTILS
	ck_assert_uint_ge(samples_of(profile, HWPMU_TABLE_FUNCTIONS, "work_touch_pages"), PAGES);
#endif
	hwpmu_profile_close(profile);
}

static void measure_own_threads(void)
{
	pthread_t thread = start_worker();
	struct hwpmu_counters *whole, *one;
	struct hwpmu_profile *profile;

	gate_pass(&ready);
	profile = profile_faults((struct hwpmu_target){ .scope = HWPMU_SCOPE_PROCESS });
	one = count_faults((struct hwpmu_target){ .scope = HWPMU_SCOPE_THREAD, .id = worker_tid });
	gate_open(&go);
	pthread_join(thread, NULL);
	check_count(one, 1);
	check_profile(profile);

	thread = start_worker();
	gate_pass(&ready);
	whole = count_faults((struct hwpmu_target){ .scope = HWPMU_SCOPE_PROCESS });
	gate_open(&go);
	work_fault_pages(PAGES);
	pthread_join(thread, NULL);
	check_count(whole, 2);
}

static void measure_a_child(pid_t child)
{
	struct hwpmu_counters *counters;
	struct hwpmu_profile *profile;

	gate_pass(&ready);
	counters = count_faults((struct hwpmu_target){ .id = child });
	profile = profile_faults((struct hwpmu_target){ .id = child });
	gate_open(&go);
	finish_child(child);
	check_count(counters, 1);
	check_profile(profile);
}

static void measure_another_process(void)
{
	measure_a_child(start_child(work_on_a_second_thread));
}

static void work_in_a_grandchild(void)
{
	run_in_child(work_on_a_second_thread);
}

static void work_in_a_container(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_in_child(work_on_a_second_thread);
}

static void measure_descendants(void)
{
	pid_t children[] = { start_child(work_in_a_grandchild), start_child(work_in_a_container) };
	struct hwpmu_counters *counters;

	gate_pass(&ready);
	gate_pass(&ready);
	counters = count_faults((struct hwpmu_target){ .flags = HWPMU_TARGET_CHILDREN });
	gate_open(&go);
	gate_open(&go);
	finish_child(children[0]);
	finish_child(children[1]);
	check_count(counters, 2);
}

static void list_processes(void)
{
	pid_t child = start_child(work_on_a_second_thread);
	struct hwp_identity identity;
	struct hwp_ids all = { 0 };

	gate_pass(&ready);
	ck_assert_int_eq(hwp_process_list(NULL, &all), 0);
	ck_assert(all.count == 2 && all.items[0] == getpid() && all.items[1] == child);
	ck_assert_int_eq(hwp_process_identify(NULL, (uint32_t)child, &identity), 0);
	ck_assert_int_eq(identity.parent, getpid());
	ck_assert_int_eq(hwp_process_has_exited(NULL, child, 0), 0);
	gate_open(&go);
	finish_child(child);
	ck_assert_int_eq(hwp_process_has_exited(NULL, child, 0), 1);
	ck_assert_int_eq(hwp_process_of_thread(NULL, child), -ESRCH);
}

static void (*const measurements[])(void) = { measure_own_threads, measure_another_process,
					      measure_descendants, list_processes };
static void (*measurement)(void);
static struct gate neighbour_ready, neighbour_done;

static void idle(void)
{
	gate_open(&neighbour_ready);
	pause();
}

/* A namespace beside ours, whose tasks have the same ids. */
static void crowd(void)
{
	for (int i = 0; i < 8; i++)
		start_child(idle);
	gate_pass(&neighbour_done);
}

static void be_neighbour(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_in_child(crowd);
}

static void measure_one_level_down(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_in_child(measurement);
}

static int refuse_pidfds(int id, bool of_thread)
{
	(void)id;
	(void)of_thread;
	return -ENOSYS;
}

enum setting {
	OUTER_PROC,
	OUTER_PROC_TWO_LEVELS_UP,
	OUTER_PROC_WITHOUT_PIDFDS,
	SETTINGS
};

TEST_EACH(an_outer_namespaces_proc_is_translated, SETTINGS *LENGTH(measurements))
{
	pid_t neighbour;

	measurement = measurements[_i / SETTINGS];
	init_gates();
	gate_init(&neighbour_ready);
	gate_init(&neighbour_done);
	unshare_or_skip(0);
	neighbour = start_child(be_neighbour);
	for (int i = 0; i < 8; i++)
		gate_pass(&neighbour_ready);
	if (_i % SETTINGS == OUTER_PROC_WITHOUT_PIDFDS)
		fake_sys.pidfd_open = refuse_pidfds;
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_in_child(_i % SETTINGS == OUTER_PROC_TWO_LEVELS_UP ? measure_one_level_down
							       : measurement);
	gate_open(&neighbour_done);
	finish_child(neighbour);
	_exit(0);
}

static void mount_proc(const char *options)
{
	ck_assert_int_eq(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, options),
			 0);
}

static void measure_under_own_proc(void)
{
	mount_proc("hidepid=2,subset=pid");
	measurement();
}

TEST_EACH(a_proc_of_our_own_with_nothing_but_processes_serves, LENGTH(measurements))
{
	measurement = measurements[_i];
	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	run_in_child(measure_under_own_proc);
	_exit(0);
}

static void work_under_own_proc(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
	mount_proc(NULL);
	work_on_a_second_thread();
}

static void start_container(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_in_child(work_under_own_proc);
}

TEST(a_container_is_measured_from_outside)
{
	struct hwpmu_target family = { .flags = HWPMU_TARGET_CHILDREN };
	struct hwpmu_counters *counters;
	struct hwpmu_profile *profile;

	init_gates();
	unshare_or_skip(0);
	family.id = start_child(start_container);
	gate_pass(&ready);
	counters = count_faults(family);
	profile = profile_faults(family);
	gate_open(&go);
	finish_child(family.id);
	check_count(counters, 1);
	check_profile(profile);
}

TEST(children_in_a_namespace_of_their_own_are_counted)
{
	struct hwpmu_counters *family, *child_alone;
	pid_t child;

	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	child = start_child(work_on_a_second_thread);
	gate_pass(&ready);
	family = count_faults((struct hwpmu_target){ .flags = HWPMU_TARGET_CHILDREN });
	child_alone = count_faults((struct hwpmu_target){ .id = child });
	gate_open(&go);
	finish_child(child);
	check_count(family, 1);
	check_count(child_alone, 1);
	_exit(0);
}

TEST(a_profile_says_why_its_threads_cannot_start)
{
	struct hwpmu_profile *profile;

	unshare_or_skip(CLONE_NEWPID);
	ASSERT_FAILS(hwpmu_profile_open(NULL, NULL, &profile, &err), HWPMU_REASON_UNSUPPORTED,
		     "another PID namespace for its children");
	_exit(0);
}

static void leave_an_inner_proc(void)
{
	mount_proc(NULL);
	gate_open(&neighbour_ready);
	gate_pass(&neighbour_done);
}

TEST_EACH(without_our_proc_a_thread_is_counted_and_a_process_is_refused, 2)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "page-faults:u");
	HWPMU_OPTS(hwpmu_sampler_opts, sampling, .flags = HWPMU_LIVE_USER_ONLY,
		   .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_counters *counters;
	struct hwpmu_stream *stream;

	init_gates();
	gate_init(&neighbour_ready);
	gate_init(&neighbour_done);
	unshare_or_skip(0);
	start_worker();
	gate_pass(&ready);
	if (_i) {
		ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
		start_child(leave_an_inner_proc);
		gate_pass(&neighbour_ready);
	} else {
		ck_assert_int_eq(mount("none", "/proc", "tmpfs", 0, NULL), 0);
	}
	ASSERT_FAILS(hwpmu_counters_open(NULL, &opts, &counters, &err), HWPMU_REASON_NOT_MOUNTED,
		     "/proc is not mounted, or is that of another PID namespace");
	counters = count_faults((struct hwpmu_target){ .scope = HWPMU_SCOPE_THREAD });
	work_fault_pages(PAGES);
	check_count(counters, 1);
	ASSERT_OK(hwpmu_open_sampler(NULL, &sampling, &stream, &err));
	ASSERT_CONTAINS(hwpmu_stream_note(stream, 0), "lack names");
	hwpmu_stream_close(stream);
	gate_open(&neighbour_done);
	_exit(0);
}

static void look_at_a_hidden_process(void)
{
	struct hwp_ids threads = { 0 };
	pid_t child;

	mount_proc("hidepid=2");
	child = start_child(work_on_a_second_thread);
	gate_pass(&ready);
	test_drop_privileges();
	ck_assert_int_eq(hwp_process_threads(NULL, child, &threads), -EACCES);
	ck_assert_int_eq(hwp_process_has_exited(NULL, child, 0), 0);
	ck_assert_int_eq(hwp_family_threads(NULL, &(struct hwp_ids){ &child, 1 }, &threads), 1);
	gate_open(&go);
	finish_child(child);
	ck_assert_int_eq(hwp_process_threads(NULL, child, &threads), -ESRCH);
	ck_assert_int_eq(hwp_process_has_exited(NULL, child, 0), 1);
}

TEST(a_hidden_process_is_not_taken_for_gone)
{
	if (geteuid())
		test_skip(SKIP_PERMISSION, "only root can start another user's process");
	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	run_in_child(look_at_a_hidden_process);
	_exit(0);
}

/* CAP_PERFMON lets us count the child, and not see it. */
static void count_a_hidden_child(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	pid_t child;

	mount_proc("hidepid=2");
	child = start_child(work_on_a_second_thread);
	gate_pass(&ready);
	prctl(PR_SET_KEEPCAPS, 1);
	test_drop_privileges();
	sets[1].permitted = sets[1].effective = CAP_TO_MASK(CAP_PERFMON);
	ck_assert_int_eq(syscall(SYS_capset, &header, sets), 0);
	counters = count_faults((struct hwpmu_target){ .flags = HWPMU_TARGET_CHILDREN });
	gate_open(&go);
	finish_child(child);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.status, HWPMU_STATUS_PARTIAL);
}

TEST(a_hidden_child_makes_a_count_partial)
{
	if (geteuid())
		test_skip(SKIP_PERMISSION, "only root can start another user's process");
	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	run_in_child(count_a_hidden_child);
	_exit(0);
}

static int note_task(const struct hwpmu_record *record, void *of_outsiders)
{
	*(int *)of_outsiders += record->kind <= HWPMU_RECORD_EXIT && !record->pid;
	return 0;
}

static int note_sample(const struct hwpmu_sample *sample, void *of_outsiders)
{
	*(int *)of_outsiders += !sample->pid;
	return 0;
}

static void sample_the_machine(void)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1,
		   .target.scope = HWPMU_SCOPE_MACHINE);
	int records = 0, samples = 0;
	struct hwpmu_stream *stream;

	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	hwpmu_stream_on_record(stream, note_task, &records);
	gate_open(&ready);
	gate_pass(&go);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, note_sample, &samples, &err));
	ck_assert_int_gt(samples, 0);
	ck_assert_int_eq(records, 0);
	ASSERT_CONTAINS(hwpmu_stream_note(stream, 0), "outside this PID namespace");
}

TEST(processes_outside_our_namespace_lend_each_other_no_names)
{
	pid_t child;

	if (geteuid())
		test_skip(SKIP_PERMISSION, "only root may sample the machine");
	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	child = start_child(sample_the_machine);
	gate_pass(&ready);
	prctl(PR_SET_NAME, "outsider");
	work_fault_pages(PAGES);
	gate_open(&go);
	finish_child(child);
	_exit(0);
}

static int list_family(void *child, struct hwpmu_error *error)
{
	struct hwp_ids family = { 0 }, threads = { 0 };
	int rc = HWP_PUSH(&family, getpid()) ? hwp_family_add_descendants(NULL, &family) : -ENOMEM;

	if (rc == 0)
		rc = hwp_family_threads(NULL, &family, &threads);
	if (rc == 0)
		ck_assert(threads.count >= 3 && hwp_ids_has(&threads, *(pid_t *)child));
	HWP_ARRAY_FREE(&family);
	HWP_ARRAY_FREE(&threads);
	return rc < 0 ? hwp_fail_system(error, rc, "can't list the family") : 0;
}

static void list_family_with_faults(void)
{
	pid_t child = start_child(work_on_a_second_thread);

	gate_pass(&ready);
	inject_faults(list_family, &child);
}

TEST(translating_survives_faults)
{
	init_gates();
	unshare_or_skip(CLONE_NEWPID);
	run_in_child(list_family_with_faults);
	_exit(0);
}
