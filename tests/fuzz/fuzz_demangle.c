/* Rust's two schemes. C++ names go to the C++ runtime, which is not ours to fuzz. */
#include "fuzz.h"
#include "symbol/demangle/demangle.h"

void fuzz_prepare(void)
{
	static const char *const names[] = {
		"_ZN1d10S$LT$T$GT$1m28_$u7b$$u7b$closure$u7d$$u7d$17hfaee25cf7a46bd85E",
		"_ZN1d28gr$uf6$$udf$e_$u540d$$u524d$17hef33394bf3a560edE.llvm.123",
		"_RNvCs81re96vpUmQ_1du18gre__wna1lm781dn6c",
		"_RNCNvMCs81re96vpUmQ_1dINtB4_1SxE1m0B4_",
		"_RINvCs81re96vpUmQ_1d1cKln5_Kb1_Kce9_Koffffffffffffffffffffffffffffffff_EB2_",
		"_RINvCs81re96vpUmQ_1d1gFG_UK8C_unwindRL0_hEzEB2_",
		"_RINvCs81re96vpUmQ_1d1gTQAtj4_PeRSduEEB2_",
		"_RNvXsZ_NtCsjrHSEGnQ3l9_3std7processuNtB5_11Termination6reportCs81re96vpUmQ_1d",
		"_RINvC1d1gDINtC4core2FnTlEEp6OutputbEL_E",
		"_Znwm@plt",
	};

	for (size_t i = 0; i < LENGTH(names); i++)
		fuzz_seed_text(names[i]);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct hwp_demangler without_runtime = { .searched = true };
	struct hwp_text text = { 0 };

	if (hwp_demangle(&without_runtime, fuzz_text(data, size), &text))
		ck_assert_uint_le(text.length, HWP_MAX_DEMANGLED_BYTES + size);
	hwp_text_free(&text);
}
