/* The files that a JIT registry writes, under a limit on file sizes. */
#include <sys/resource.h>

#include "support/test.h"

TEST_EACH(a_registry_that_meets_the_limit_fails_without_a_signal, 2)
{
	static const char instructions[64];
	HWPMU_OPTS(hwpmu_jit_opts, opts, .folder = test_folder(),
		   .flags = _i ? HWPMU_JIT_WRITE_JITDUMP : HWPMU_JIT_WRITE_PERF_MAP);
	HWPMU_OPTS(hwpmu_jit_code, code, .address = (uintptr_t)instructions,
		   .length = sizeof(instructions), .name = test_format("%0900d", 0));
	struct rlimit usual, small;
	struct hwpmu_error err;
	struct hwpmu_jit *jit;
	int rc;

	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
	small = (struct rlimit){ 500, usual.rlim_max };
	/* The test framework writes a file at each assertion. */
	setrlimit(RLIMIT_FSIZE, &small);
	rc = hwpmu_jit_add(jit, &code, &err);
	setrlimit(RLIMIT_FSIZE, &usual);
	ck_assert_int_eq(rc, -EFBIG);
	hwpmu_jit_close(jit);
}
