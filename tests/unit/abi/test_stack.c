/* Each call that takes options works on a thread with 64 KiB of stack. */
#include "calls.h"
#include "support/fake_sys.h"

struct attempt {
	const struct sized_call *call;
	int rc;
};

static void *make_call(void *argument)
{
	struct attempt *attempt = argument;
	const struct sized_call *call = attempt->call;
	uint32_t *sized = calloc(1, call->size);

	if (call->example)
		memcpy(sized, call->example, call->size);
	*sized = (uint32_t)call->size;
	attempt->rc = call->call(sized);
	free(sized);
	return NULL;
}

TEST_EACH(a_call_on_a_small_stack_does_what_it_does_on_a_large_one, SIZED_CALL_COUNT)
{
	struct attempt small = { &sized_calls[_i] }, large = small;

	sized_calls_prepare();
	fake_sys.gettid = hwp_sys_getpid;
	test_on_small_stack(make_call, &small);
	make_call(&large);
	ck_assert_int_eq(small.rc, large.rc);
}
