/* Each call that takes options works on a thread with 64 KiB of stack. */
#include "calls.h"

static void *make_call(void *argument)
{
	const struct sized_call *call = argument;
	uint32_t *sized = calloc(1, call->size);

	if (call->example)
		memcpy(sized, call->example, call->size);
	*sized = (uint32_t)call->size;
	*call->result = 0;
	free(sized);
	return NULL;
}

TEST_EACH(a_call_works_on_a_small_stack, SIZED_CALL_COUNT)
{
	sized_calls_prepare();
	test_on_small_stack(make_call, (void *)&sized_calls[_i]);
}
