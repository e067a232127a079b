/* The name that the tiers of a generated function share. */
#include "resolver_rig.h"
#include "symbol/jit/function_name.h"

TEST(all_tiers_of_a_function_have_one_name)
{
	static const char *const names[][2] = {
		{ "JS:~f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:^f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:+f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:*'f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:f a.js:1:2", "JS:f a.js:1:2" },
		{ "LazyCompile:*f a.js:1", "JS:f a.js:1" },
		{ "LazyCompile:f a.js:1", "JS:f a.js:1" },
		{ "Function:~f a.js:1", "JS:f a.js:1" },
		{ "JS:~*star a.js:3:17", "JS:*star a.js:3:17" },
		{ "JS:~ a.js:1:1", "JS: a.js:1:1" },
		{ "Eval:~ a.js:1:1", "Eval: a.js:1:1" },
		{ "JS:fib-0-liftoff", "JS:fib-0" },
		{ "JS:fib-0-turbofan", "JS:fib-0" },
		{ "int32 [App] P::Hot(int32)[QuickJitted]", "int32 [App] P::Hot(int32)" },
		{ "int32 [App] P::Hot(int32)[OptimizedTier1OSR]", "int32 [App] P::Hot(int32)" },
		{ "Function::~Function() a.cc:1" },
		{ "Function:main" },
		{ "RegExp:*a+" },
		{ "py::f:/a.py" },
		{ "int Main.hot(int[])" },
		{ "table[Optimized]" },
		{ "f(x)[3]" },
	};
	struct hwp_pool pool = { 0 };

	for (size_t i = 0; i < LENGTH(names); i++)
		ck_assert_str_eq(hwp_function_name(&pool, names[i][0]),
				 names[i][names[i][1] != NULL]);
	hwp_pool_free(&pool);
}
