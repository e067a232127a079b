#include <unistd.h>

#include "os/cpu.h"
#include "os/file.h"
#include "support/tree.h"

TEST(descriptors_are_close_on_exec_and_above_the_standard_ones)
{
	int fd;

	close(STDIN_FILENO);
	fd = hwp_sys_open("/dev/null", O_RDONLY, 0);
	ck_assert_int_gt(fd, STDERR_FILENO);
	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(fcntl(STDIN_FILENO, F_GETFD), -1);
}

TEST(a_folder_is_listed_in_numeric_order)
{
	const char *root = test_folder();
	struct hwp_names names;

	tree_write(root, "unit_10", "");
	tree_write(root, "unit_2", "");
	ck_assert_int_eq(hwp_dir_list(root, &names), 0);
	ck_assert_uint_eq(names.count, 2);
	ck_assert_str_eq(names.items[0], "unit_2");
	hwp_names_free(&names);
}

TEST(an_overlong_path_names_no_file)
{
	struct hwp_path path;

	ck_assert_int_eq(hwp_sys_open(hwp_path(&path, NULL, "/tmp%5000s", ""), O_RDONLY, 0),
			 -ENAMETOOLONG);
}

TEST(the_first_cpu_is_identified)
{
	const char *root = tree_new(1);
	struct hwpmu_context *ctx = tree_context(root);
	struct hwp_cpu cpu;

	tree_write(
		root, "proc/cpuinfo",
		"vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel name\t: EPYC\nmodel\t\t: 17\n"
		"stepping\t: 1\nflags\t\t: fpu ibs_x hypervisor\n");
	ck_assert_int_eq(hwp_cpu_read(ctx, &cpu), 0);
	ck_assert_str_eq(cpu.id, "AuthenticAMD,25,17,1");
	ck_assert(hwp_cpu_has_flag(&cpu, "hypervisor") && !hwp_cpu_has_flag(&cpu, "ibs"));
	tree_write(root, "proc/cpuinfo", "cpu\t\t: POWER9 (architected)\n\nplatform\t: pSeries\n");
	ck_assert_int_eq(hwp_cpu_read(ctx, &cpu), 0);
	ck_assert(cpu.vendor == HWPMU_VENDOR_IBM && strcmp(cpu.platform, "pSeries") == 0);
	hwpmu_context_close(ctx);
}
