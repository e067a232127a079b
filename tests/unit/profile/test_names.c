/* One row for one function or binary, under a name that people can read. */
#include <unistd.h>

#include "fixture.h"
#include "support/faults.h"

static struct hwpmu_error err;

/* NULL where the name stays as it is. */
static const char *const short_names[][2] = {
	{ "std::vector<std::pair<int, long>, A<B> >::push_back(int)",
	  "std::vector<…>::push_back(int)" },
	{ "void sort<double>(double*)" },
	{ "bool std::operator< <char, traits<char> >(S const&)",
	  "bool std::operator< <…>(S const&)" },
	{ "O& std::operator<< <std::traits<char> >(O&, char)", "O& std::operator<< <…>(O&, char)" },
	{ "Key::operator<(Key const&, Other const&) const->x" },
	{ "Key::operator<=>(Map<key_type, value> const&)", "Key::operator<=>(Map<…> const&)" },
	{ "ptr<Widget, deleter>::operator->() const", "ptr<…>::operator->() const" },
	{ "bool operator><long long int>(A, B)", "bool operator><…>(A, B)" },
	{ "bool operator==<long long int>(A, B)", "bool operator==<…>(A, B)" },
	{ "F::operator()<unsigned long>(int)", "F::operator()<…>(int)" },
	{ "call<&Key::operator>, &Key::operator<>::run()", "call<…>::run()" },
	{ "cooperator<unsigned long>::run()", "cooperator<…>::run()" },
	{ "name[abi:cxx11]<unsigned long>()", "name[abi:cxx11]<…>()" },
	{ "std::enable_if<(1)<(2), void>::type f<((3)>(2)), 1>()",
	  "std::enable_if<…>::type f<…>()" },
	{ "Handler<void (), main::{lambda(int)#1}>::invoke()", "Handler<…>::invoke()" },
	{ "main::{lambda(std::set<long, less>&)#2}::operator()()",
	  "main::{lambda(std::set<…>&)#2}::operator()()" },
	{ "main()::<lambda(std::set<long, less>&)>::_FUN", "main()::<lambda(std::set<…>&)>::_FUN" },
	{ "(anonymous namespace)::f<unsigned long>(first_long_parameter_type const&, "
	  "second_long_parameter_type const&, third_long_parameter_type const&) const",
	  "(anonymous namespace)::f<…>(…) const" },
	{ "<alloc::vec::Vec<app::Order> as core::ops::Drop>::drop",
	  "<alloc::vec::Vec<…> as core::ops::Drop>::drop" },
	{ "core::ptr::drop_in_place::<alloc::boxed::Box<dyn Fn() -> u8>>",
	  "core::ptr::drop_in_place::<…>" },
	{ "core::fmt::num::<impl core::fmt::Debug for usize>::fmt" },
	{ "llvm::DINode::get(llvm::LLVMContext&, llvm::Metadata*, llvm::MDString*, "
	  "llvm::MDString*, "
	  "llvm::Metadata*)",
	  "llvm::DINode::get(…)" },
	{ "py::load_all_the_records:/home/someone/projects/the analysis (second attempt, copied)/"
	  "source/loading/records.py" },
	{ "py::<listcomp>:/app/main.py" },
	{ "py::run.<locals>.<dictcomp>:<frozen importlib._bootstrap>" },
	{ "void java.util.HashMap.<clinit>(int)" },
	{ "Ljava/lang/Object;::<init>" },
	{ "JS:*Object.<anonymous> /app/main.js:1:1" },
	{ "void [App] Program+<MainLoopAsync>d__0::MoveNext()" },
	{ "never_closed<std::vector<int" },
	{ "<" },
	{ "" },
};

TEST_EACH(template_arguments_are_shortened_and_nothing_else, LENGTH(short_names))
{
	const char *const *pair = short_names[_i];
	char *shortened;

	ASSERT_OK(hwpmu_short_name(pair[0], &shortened, &err));
	ck_assert_str_eq(shortened, pair[1] ? pair[1] : pair[0]);
	hwpmu_free(shortened);
}

static int shorten(void *unused, struct hwpmu_error *failure)
{
	char *shortened;
	int rc = hwpmu_short_name("std::vector<int>::size()", &shortened, failure);

	(void)unused;
	hwpmu_free(shortened);
	return rc;
}

TEST(shortening_survives_every_fault)
{
	inject_faults(shorten, NULL);
}

/* One sample in each of these generated functions, and one more for each place in the list. */
#define PROFILE_OF_NAMES(...) profile_of_names((const char *[]){ __VA_ARGS__, NULL })

static struct hwpmu_profile *profile_of_names(const char *const *names)
{
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);
	struct hwpmu_profile *profile;
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	fixture_map(&r);
	for (int i = 0; names[i]; i++) {
		HWPMU_OPTS(hwpmu_jit_code, code, .name = names[i], .address = IN_GENERATED + 16 * i,
			   .length = 16, .time = 1);

		ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
		FIXTURE_STACK(&r, 1 + i, code.address, AT(alpha, 4));
	}
	profile = FIXTURE_PROFILE(&r, .jit = jit);
	hwpmu_jit_close(jit);
	return profile;
}

TEST(people_get_short_names_and_programs_whole_ones)
{
	const char *whole = "map<long, string>::find()";
	struct hwpmu_profile *profile = PROFILE_OF_NAMES(whole);
	const char *svg = EXPORT(profile, .format = HWPMU_FORMAT_SVG);

	ck_assert_uint_eq(code_row(TABLE(profile), whole).samples, 1);
	ASSERT_CONTAINS(EXPORT(profile), "1  map<…>::find()  [jit]\n");
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), whole);
	ASSERT_CONTAINS(svg, "<title>map&lt;long, string&gt;::find()\n");
	ASSERT_CONTAINS(svg, ">map&lt;…&gt;::find()</text>");
}

TEST(the_versions_of_a_generated_function_are_one_row)
{
	struct hwpmu_profile *profile =
		PROFILE_OF_NAMES("hot", "hot", "JS:~f a.js:1:2", "JS:*f a.js:1:2", "JS:*g a.js:5:2",
				 "void [A] B::C()[QuickJitted]", "void [A] B::C()[OptimizedTier1]");

	for (uint32_t kind = HWPMU_TABLE_FUNCTIONS; kind <= HWPMU_TABLE_LINES; kind++) {
		const struct hwpmu_profile_table *table = TABLE(profile, .kind = kind);

		ck_assert_uint_eq(code_row(table, "hot").samples, 1 + 2);
		ck_assert_uint_eq(code_row(table, "JS:f a.js:1:2").samples, 3 + 4);
		ck_assert_uint_eq(code_row(table, "JS:g a.js:5:2").samples, 5);
		ck_assert_uint_eq(code_row(table, "void [A] B::C()").samples, 6 + 7);
	}
}

static void write_perf_map(const char *folder, uint32_t pid, const char *lines)
{
	FILE *file = fopen(test_format("%s/perf-%u.map", folder, pid), "w");

	ck_assert(file && fputs(lines, file) >= 0 && fclose(file) == 0);
}

/* Two processes have "hot" at different addresses; the second has also reused an address for it. */
TEST(generated_code_is_merged_across_processes_but_not_with_doubtful_samples)
{
	const char *folder = test_folder();
	HWPMU_OPTS(hwpmu_replay_opts, replay);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .search_path = folder);
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);
	const uint64_t places[][2] = { { 7, 0x3000 }, { 8, 0x3100 }, { 8, 0x3200 } };
	struct hwpmu_profile *profile;

	write_perf_map(folder, 7, "3000 20 hot\n");
	write_perf_map(folder, 8, "3100 20 hot\n3200 20 other\n3200 20 hot\n");
	recording_mmap(&r, 7, 1, 0x3000, 0x1000, 0, "//anon");
	recording_mmap(&r, 8, 1, 0x3000, 0x1000, 0, "//anon");
	for (size_t i = 0; i < LENGTH(places); i++) {
		recording_begin_sample(&r, 0, (uint32_t)places[i][0], 100, places[i][1]);
		recording_u64(&r, 1);
		recording_u64(&r, places[i][1] + 8);
		recording_u64(&r, places[i][1]);
		recording_u64(&r, 0);
		recording_end(&r);
	}
	replay.path = fixture_save(&r);
	ASSERT_OK(hwpmu_open_replay(NULL, &replay, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	ck_assert_uint_eq(code_row(TABLE(profile), "hot").samples, 2);
	ck_assert_uint_eq(code_row(TABLE(profile), "hot [ambiguous]").samples, 1);
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED),
			 "hot 2\nhot [ambiguous] 1\n");
	ck_assert_uint_eq(code_row(TABLE(profile, .kind = HWPMU_TABLE_MODULES), "[jit]").samples,
			  3);
	ck_assert_uint_eq(
		hwpmu_profile_table_branch(TABLE(profile, .kind = HWPMU_TABLE_BRANCHES), 0)->count,
		2);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}

TEST(a_module_counts_once_in_each_stack)
{
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);
	const struct hwpmu_profile_table *table;
	struct hwpmu_code_row library, program;

	fixture_map(&r);
	FIXTURE_STACK(&r, 3, IN_LIBRARY, AT(alpha, 4), AT(beta, 4));
	FIXTURE_STACK(&r, 1, AT(alpha, 4), AT(beta, 4));
	table = TABLE(FIXTURE_PROFILE(&r), .kind = HWPMU_TABLE_MODULES);
	library = code_row(table, "libgone.so");
	program = code_row(table, "test_profile");
	ck_assert(library.samples == 3 && library.total_samples == 3);
	ck_assert(program.samples == 1 && program.total_samples == 4);
	ASSERT_CONTAINS(text_of(table), "3  libgone.so    /nowhere/libgone.so\n");
}

static void map_build(struct recording *r, uint32_t pid, const char *path, const char *build_id)
{
	uint8_t field[24] = { 4 };

	memcpy(field + 4, build_id, 4);
	recording_begin(r, PERF_RECORD_MMAP2,
			PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID);
	recording_u32(r, pid);
	recording_u32(r, pid);
	recording_u64(r, IN_LIBRARY);
	recording_u64(r, 0x1000);
	recording_u64(r, 0);
	recording_bytes(r, field, sizeof(field));
	recording_u32(r, 5);
	recording_u32(r, 2);
	recording_bytes(r, path, strlen(path) + 1);
	recording_trailer(r, pid, 1);
	recording_end(r);
	recording_sample(r, pid, 100, IN_LIBRARY);
}

TEST(one_build_is_one_module_and_another_build_is_another)
{
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	map_build(&r, 7, "/nowhere/libgone.so", "same");
	map_build(&r, 8, "/container/libgone.so", "same");
	map_build(&r, 9, "/nowhere/libgone.so", "next");
	profile = FIXTURE_PROFILE(&r);
	for (int i = 0; i < 2; i++) {
		const struct hwpmu_profile_table *table =
			TABLE(profile, .kind = i ? HWPMU_TABLE_MODULES : HWPMU_TABLE_FUNCTIONS);

		ck_assert_uint_eq(hwpmu_profile_table_code(table, 0)->samples, 2);
		ck_assert_uint_eq(hwpmu_profile_table_code(table, 1)->samples, 1);
	}
}
