/*
 * The hwpmu command, and Python with the package, run on the stock drivers.
 * Machines: zen4
 * Kernels: newest
 * Programs: hwpmu
 */
#include "stock.h"

STOCK_TEST(the_command_counts_what_the_model_was_told)
{
	const char *output;

	stock_model("clock=0");
	stock_become_user(2);
	output = stock_shell("hwpmu stat -e instructions sh -c "
			     "'echo instructions=1234567 >/proc/model'");
	ck_assert_msg(strstr(output, " 1,234,567 "), "%s", output);
}
