#include "support/test.h"
#include "symbol/demangle/demangle.h"

/* From rustc 1.95 and g++ 12. The readable forms are c++filt's, less hashes and constants' types.
 */
static const char *const names[][2] = {
	{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
	  "std::vector<int, std::allocator<int> >::push_back(int const&)" },
	{ "_Z3addii.cold", "add(int, int) [clone .cold]" },
	{ "_Znwm@plt", "operator new(unsigned long)@plt" },
	{ "_ZN1d10S$LT$T$GT$1m28_$u7b$$u7b$closure$u7d$$u7d$17hfaee25cf7a46bd85E",
	  "d::S<T>::m::{{closure}}" },
	{ "_ZN1d28gr$uf6$$udf$e_$u540d$$u524d$17hef33394bf3a560edE", "d::größe_名前" },
	{ "_ZN1d4main17h1bbea6c100a5e02eE.llvm.123", "d::main" },
	{ "_ZN55_$LT$d..S$LT$T$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop17hc15b0602a2cb497aE",
	  "<d::S<T> as core::ops::drop::Drop>::drop" },
	{ "_RNvCs81re96vpUmQ_1d4main.llvm.123", "d::main" },
	{ "_RNvCs81re96vpUmQ_1du18gre__wna1lm781dn6c", "d::größe_名前" },
	{ "_RNCNvMCs81re96vpUmQ_1dINtB4_1SxE1m0B4_", "<d::S<i64>>::m::{closure#0}" },
	{ "_RINvCs81re96vpUmQ_1d1cKln5_Kb1_Kce9_Koffffffffffffffffffffffffffffffff_EB2_",
	  "d::c::<-5, true, 'é', 0xffffffffffffffffffffffffffffffff>" },
	{ "_RINvCs81re96vpUmQ_1d1gFG_UK8C_unwindRL0_hEzEB2_",
	  "d::g::<for<'a> unsafe extern \"C-unwind\" fn(&'a u8) -> !>" },
	{ "_RINvCs81re96vpUmQ_1d1gTQAtj4_PeRSduEEB2_",
	  "d::g::<(&mut [u16; 4], *const str, &[f64], ())>" },
	{ "_RINvCs81re96vpUmQ_1d1gThEEB2_", "d::g::<(u8,)>" },
	{ "_RNvXsZ_NtCsjrHSEGnQ3l9_3std7processuNtB5_11Termination6reportCs81re96vpUmQ_1d",
	  "<() as std::process::Termination>::report" },
	{ "_RINvCs81re96vpUmQ_1d1gDINtNtNtCsgEmfK2I1SDS_4core3ops8function2FnTlEEp6OutputbNtNtBs_"
	  "6marker4SendEL_EB2_",
	  "d::g::<dyn core::ops::function::Fn<(i32,), Output = bool> + core::marker::Send>" },
	{ "_RINvCs81re96vpUmQ_1d1gDNtNtNtNtCsgEmfK2I1SDS_"
	  "4core4iter6traits8iterator8Iteratorp4ItemhEL_"
	  "EB2_",
	  "d::g::<dyn core::iter::traits::iterator::Iterator<Item = u8>>" },
};

static struct hwp_demangler demangler;

/* NULL for a name that stays as it is. */
static const char *demangled(const char *name)
{
	struct hwp_text text = { 0 };
	const char *result =
		hwp_demangle(&demangler, name, &text) ? test_format("%s", text.data) : NULL;

	hwp_text_free(&text);
	return result;
}

TEST(cxx_and_rust_names_are_demangled)
{
	for (size_t i = 0; i < LENGTH(names); i++)
		ck_assert_pstr_eq(demangled(names[i][0]), names[i][1]);
}

TEST(other_names_stay_as_they_are)
{
	static const char *const others[] = {
		"",
		"i",
		"main",
		"_R",
		"_Z",
		"_ZN",
		"_Reset_Handler",
		"_RNvB_1a",
		"_RNvC1d9short",
		"_RNvC1du3999",
		"_RINvC1d1gRL1_hE",
		"_RINvC1d1gFGzzzzzzzz_EuE",
	};

	for (size_t i = 0; i < LENGTH(others); i++)
		ck_assert_msg(!demangled(others[i]), "%s", others[i]);
}

TEST(a_name_cut_inside_its_path_is_not_demangled)
{
	const char *whole = "_RINvCs81re96vpUmQ_1d1gFG_UK8C_unwindRL0_hEzE";

	for (int length = 0; whole[length]; length++)
		ck_assert_ptr_null(demangled(test_format("%.*s", length, whole)));
	ck_assert_ptr_nonnull(demangled(whole));
}

TEST(names_that_nest_or_expand_without_end_are_refused)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	static char deep[100000] = "_RINvC1d1g";
	const char *wide = "_RINvC1d1gu";
	size_t previous = 8;

	memset(deep + 10, 'R', sizeof(deep) - 11);
	ck_assert_ptr_null(demangled(deep));
	/* Each tuple holds the one before it twice. */
	for (int i = 0; i < 60; i++) {
		const char *back = test_format("B%c%c_", digits[(previous - 1) / 62],
					       digits[(previous - 1) % 62]);

		previous = strlen(wide) - 2;
		wide = test_format("%sT%s%sE", wide, back, back);
		if (i == 1)
			ck_assert_pstr_eq(demangled(test_format("%sE", wide)),
					  "d::g::<(), ((), ()), (((), ()), ((), ()))>");
	}
	ck_assert_ptr_null(demangled(test_format("%sE", wide)));
}
