/* A feature that the build left out fails with the name of its switch, and otherwise works. */
#include "calls.h"
#include "support/builders/recording.h"

#define RECORD_COMPRESSED 81

static struct hwpmu_stream *replay(bool compressed)
{
	/* A skippable zstd frame that holds nothing. */
	static const uint8_t frame[] = { 0x50, 0x2a, 0x4d, 0x18, 0, 0, 0, 0 };
	struct recording recording = {
		.events = { { .name = "cpu-clock",
			      .type = PERF_TYPE_SOFTWARE,
			      .period = 1,
			      .sample_type =
				      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME } },
		.event_count = 1,
	};
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = test_format("%s/perf.data", test_folder()));
	struct hwpmu_stream *stream;

	recording_sample(&recording, 1, 1, 0x401000);
	if (compressed) {
		recording_begin(&recording, RECORD_COMPRESSED, 0);
		recording_bytes(&recording, frame, sizeof(frame));
		recording_end(&recording);
	}
	recording_save(&recording, opts.path);
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	return stream;
}

static void expect(int64_t rc, bool built, const char *switch_name)
{
	if (built) {
		ASSERT_OK(rc);
		return;
	}
	ASSERT_FAILS(rc, HWPMU_REASON_NOT_BUILT, switch_name);
	ASSERT_CONTAINS(err.remedy, test_format("-D%s=ON", switch_name));
}

TEST(compressed_recordings_need_zstd)
{
	struct hwpmu_stream *stream = replay(true);

	expect(hwpmu_stream_run(stream, NULL, NULL, &err), HWP_HAVE_ZSTD, "HWPMU_WITH_ZSTD");
	hwpmu_stream_close(stream);
}

TEST(names_need_elfutils)
{
	struct hwpmu_stream *stream = replay(false);
	struct hwpmu_symbols *symbols;

	expect(hwpmu_symbols_open(stream, NULL, &symbols, &err), HWP_HAVE_ELFUTILS,
	       "HWPMU_WITH_ELFUTILS");
	hwpmu_symbols_close(symbols);
	hwpmu_stream_close(stream);
}

TEST(profiles_need_elfutils_and_pprof_needs_zlib)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .stream = replay(false));
	HWPMU_OPTS(hwpmu_export_opts, pprof, .format = HWPMU_FORMAT_PPROF);
	struct hwpmu_profile *profile;
	char *bytes = NULL;

	expect(hwpmu_profile_open(NULL, &opts, &profile, &err), HWP_HAVE_ELFUTILS,
	       "HWPMU_WITH_ELFUTILS");
	if (profile)
		expect(hwpmu_profile_export(profile, &pprof, &bytes, NULL, &err), HWP_HAVE_ZLIB,
		       "HWPMU_WITH_ZLIB");
	hwpmu_free(bytes);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}

static int ignore_encoding(const struct hwpmu_encoding *encoding, void *user)
{
	(void)encoding;
	(void)user;
	return 0;
}

TEST(vendors_names_need_libpfm)
{
	int rc = hwpmu_event_encode(NULL, "no_vendor.has_this", ignore_encoding, NULL, &err);

	if (HWP_HAVE_LIBPFM)
		ASSERT_FAILS(rc, HWPMU_REASON_NOT_FOUND, "no_vendor.has_this");
	else
		expect(rc, false, "HWPMU_WITH_LIBPFM");
}
