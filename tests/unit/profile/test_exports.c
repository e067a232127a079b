/* What all exports share: names that stay text, and files that are replaced whole or not at all. */
#include <unistd.h>

#include "fixture.h"
#include "os/file.h"
#include "text/print.h"
#include "support/fake_sys.h"
#include "support/faults.h"

static struct hwpmu_error err;

/* One sample in generated code of this name, called from main. */
static struct hwpmu_profile *profile_of_name(const char *name)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .name = name, .address = IN_GENERATED, .length = 16,
		   .time = 1);
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);
	struct hwpmu_profile *profile;
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	fixture_map(&r);
	FIXTURE_STACK(&r, 1, IN_GENERATED, AT(main, 4));
	profile = FIXTURE_PROFILE(&r, .jit = jit);
	hwpmu_jit_close(jit);
	return profile;
}

TEST(a_name_cannot_break_out_of_its_format)
{
	struct hwpmu_profile *profile = profile_of_name("<script>a;b\n&\"\xff");
	const char *svg = EXPORT(profile, .format = HWPMU_FORMAT_SVG, .title = "</svg>");

	ASSERT_CONTAINS(svg, "<title>&lt;script&gt;a;b\uFFFD&amp;&quot;\uFFFD\n");
	ASSERT_CONTAINS(svg, ">&lt;/svg&gt;</text>");
	ck_assert_ptr_null(strstr(svg, "<script>a"));
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED),
			 "main;<script>a:b\uFFFD&\"\uFFFD 1\n");
}

static const struct {
	const char *name;
	size_t width;
	const char *printed;
} spellings[] = {
	{ "größe😀", 6, "größe😀" },
	{ "größe😀", 4, "grö…" },
	{ "\xc0\xaf", 9, "\uFFFD\uFFFD" }, /* a slash, spelt too long */
	{ "\xed\xa0\x80", 9, "\uFFFD\uFFFD\uFFFD" }, /* a surrogate */
	{ "\xef\xbf\xbf", 9, "\uFFFD\uFFFD\uFFFD" }, /* XML has no U+FFFF */
	{ "a\xe2\x82", 9, "a\uFFFD\uFFFD" },
	{ "\x1b[2J", 9, "\uFFFD[2J" },
};

TEST_EACH(only_printable_utf8_is_passed_on, LENGTH(spellings))
{
	struct hwp_text text = { 0 };

	hwp_print_name_within(&text, spellings[_i].name, spellings[_i].width, HWP_SYNTAX_PLAIN);
	ck_assert_str_eq(text.data, spellings[_i].printed);
	hwp_text_free(&text);
}

static ssize_t write_to_full_disk(int fd, const void *bytes, size_t size)
{
	(void)fd;
	(void)bytes;
	(void)size;
	return -ENOSPC;
}

TEST(a_full_disk_leaves_the_old_file)
{
	struct hwpmu_profile *profile = profile_of_name("new");
	const char *folder = test_folder();
	const char *path = test_format("%s/work.folded", folder);
	struct hwp_names files = { 0 };
	char content[32];

	ASSERT_OK(hwpmu_profile_save(profile_of_name("old"), path, NULL, &err));
	fake_sys.write = write_to_full_disk;
	ck_assert_int_eq(hwpmu_profile_save(profile, path, NULL, &err), -ENOSPC);
	ASSERT_CONTAINS(err.message, path);
	ck_assert_int_gt(hwp_file_read_line(path, content, sizeof(content)), 0);
	ck_assert_str_eq(content, "main;old 1");
	ck_assert(hwp_dir_list(folder, &files) >= 0 && files.count == 1);
	hwp_names_free(&files);
}

TEST_EACH(an_empty_export_says_why, HWPMU_FORMAT_AUTOFDO)
{
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = _i + 1);
	struct recording idle = fixture_new(0);
	struct recording flooded = fixture_new(0);
	char *text;

	fixture_map(&idle);
	ASSERT_FAILS(hwpmu_profile_export(FIXTURE_PROFILE(&idle), &opts, &text, NULL, &err),
		     HWPMU_REASON_EMPTY, "no samples of cycles");
	recording_lost(&flooded, 5, 77);
	ASSERT_FAILS(hwpmu_profile_export(FIXTURE_PROFILE(&flooded), &opts, &text, NULL, &err),
		     HWPMU_REASON_EMPTY, "all 77 samples");
	ck_assert_ptr_null(text);
}

TEST(bad_requests_are_named)
{
	HWPMU_OPTS(hwpmu_export_opts, unknown, .format = 99);
	HWPMU_OPTS(hwpmu_export_opts, latency, .weight = HWPMU_WEIGHT_LATENCY);
	struct hwpmu_profile *profile = profile_of_name("any");
	const char *svg = test_format("%s/a.svg", test_folder());

	ASSERT_FAILS(hwpmu_profile_save(profile, "work.png", NULL, &err), HWPMU_REASON_BAD_INPUT,
		     "work.png");
	ASSERT_CONTAINS(err.remedy, ".pb.gz");
	ASSERT_FAILS(hwpmu_profile_save(profile, svg, &unknown, &err), HWPMU_REASON_BAD_INPUT,
		     "99");
	ASSERT_FAILS(hwpmu_profile_save(profile, svg, &latency, &err), HWPMU_REASON_EMPTY,
		     "latencies");
	ASSERT_FAILS(hwpmu_profile_save(profile, NULL, NULL, &err), HWPMU_REASON_BAD_INPUT, "path");
}

TEST(pprof_is_gzipped_or_names_the_switch)
{
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = HWPMU_FORMAT_PPROF);
	size_t size;
	char *bytes;
	int rc = hwpmu_profile_export(profile_of_name("any"), &opts, &bytes, &size, &err);

	if (HWP_HAVE_ZLIB)
		ck_assert(rc == 0 && size > 20 && memcmp(bytes, "\x1f\x8b", 2) == 0);
	else
		ASSERT_FAILS(rc, HWPMU_REASON_NOT_BUILT, "HWPMU_WITH_ZLIB");
	hwpmu_free(bytes);
}

TEST(a_simulated_unit_is_marked_in_every_export_with_room)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .search_path = FIXTURE_SEARCH_PATH);
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	fixture_map(&r);
	recording_sample(&r, getpid(), 100, AT(alpha, 4));
	replay.path = fixture_save(&r);
	ASSERT_OK(hwpmu_open_replay(NULL, &replay, &opts.stream, &err));
	((struct hwpmu_origin *)hwpmu_stream_origin(opts.stream, 0))->flags |=
		HWPMU_ORIGIN_SIMULATED;
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	ASSERT_CONTAINS(EXPORT(profile), "(simulated)");
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG), "(simulated)");
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), "[simulated];alpha 1\n");
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_BOLT_NO_BRANCHES),
			 "no_lbr simulated-cycles:\n1 alpha 4 1\n");
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}

/* A runtime with 200,000 functions is named in memory, with no file for each. */
TEST(two_hundred_thousand_generated_functions_are_exported)
{
	enum {
		FUNCTIONS = 200000,
		START = 0x100000
	};
	struct recording r = fixture_new(0);
	struct hwpmu_jit *jit;
	const char *folded;
	size_t lines = 0;
	int failures = 0;

	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	recording_mmap(&r, getpid(), 1, START, 16 * FUNCTIONS, 0, "//anon");
	for (int i = 0; i < FUNCTIONS; i++) {
		char name[16];
		HWPMU_OPTS(hwpmu_jit_code, code, .name = name, .address = START + 16 * i,
			   .length = 16, .time = 1);

		snprintf(name, sizeof(name), "f%d", i);
		failures += hwpmu_jit_add(jit, &code, NULL) < 0;
		recording_sample(&r, getpid(), 100, code.address);
	}
	ck_assert_int_eq(failures, 0);
	folded = EXPORT(FIXTURE_PROFILE(&r, .jit = jit), .format = HWPMU_FORMAT_FOLDED);
	for (const char *at = folded; *at; at++)
		lines += *at == '\n';
	ck_assert_uint_eq(lines, FUNCTIONS);
	ASSERT_CONTAINS(folded, "\nf199999 1\n");
	hwpmu_jit_close(jit);
}

struct expected {
	struct hwpmu_profile *profile;
	const char *path;
	const char *texts[HWPMU_FORMAT_SVG + 1];
};

static int export_scenario(void *user, struct hwpmu_error *failure)
{
	const struct expected *expected = user;
	struct hwpmu_profile *snapshot;
	char *text = NULL;
	int rc = hwpmu_profile_snapshot(expected->profile, 0, &snapshot, failure);

	for (uint32_t format = HWPMU_FORMAT_TEXT; rc == 0 && format <= HWPMU_FORMAT_SVG; format++) {
		HWPMU_OPTS(hwpmu_export_opts, opts, .format = format);

		if (format == HWPMU_FORMAT_PPROF && !HWP_HAVE_ZLIB)
			continue;
		rc = hwpmu_profile_export(snapshot, &opts, &text, NULL, failure);
		ck_assert(rc < 0 || !expected->texts[format] ||
			  strcmp(text, expected->texts[format]) == 0);
		hwpmu_free(text);
		text = NULL;
	}
	if (rc == 0)
		rc = hwpmu_profile_save(snapshot, expected->path, NULL, failure);
	if (rc == 0)
		rc = hwpmu_profile_notes(snapshot, &text, failure);
	hwpmu_free(text);
	hwpmu_profile_close(snapshot);
	return rc;
}

TEST(exports_survive_every_fault)
{
	struct expected expected = { profile_of_name("any"),
				     test_format("%s/a.txt", test_folder()) };

	expected.texts[HWPMU_FORMAT_SVG] = EXPORT(expected.profile, .format = HWPMU_FORMAT_SVG);
	expected.texts[HWPMU_FORMAT_FOLDED] = "main;any 1\n";
	expected.texts[HWPMU_FORMAT_TEXT] = EXPORT(expected.profile);
	inject_faults(export_scenario, &expected);
}
