/* The host lends the library a descriptor, closes all, and opens the same file again. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/builders/recording.h"
#include "support/test.h"

#define LIMIT 256

static struct hwpmu_error err;

static void limit_descriptors(void)
{
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, LIMIT }), 0);
}

/* A few files that are close-on-exec as ours are, or as many others as can be. */
static void check_close_spares_new_files(struct hwpmu_stream *stream, int first, const char *path,
					 bool are_few)
{
	int end = are_few ? LIMIT / 2 : LIMIT;

	for (int fd = first; fd < LIMIT; fd++)
		close(fd);
	for (int fd = first; fd < end; fd++)
		ck_assert_int_eq(open(path, O_RDWR | (are_few ? O_CLOEXEC : 0)), fd);
	hwpmu_stream_close(stream);
	for (int fd = first; fd < end; fd++)
		ck_assert_msg(close(fd) == 0, "descriptor %d was closed", fd);
}

static const char *save_recording(void)
{
	const char *path = test_format("%s/perf.data", test_folder());
	struct recording r = {
		.events = { { .name = "cycles", .period = 1, .sample_type = PERF_SAMPLE_IP } },
		.event_count = 1
	};

	recording_sample(&r, 1, 1, 0x1000);
	recording_save(&r, path);
	return path;
}

TEST_EACH(a_replay_of_a_lent_descriptor_spares_a_new_open_of_its_file, 2)
{
	const char *path = save_recording();
	HWPMU_OPTS(hwpmu_replay_opts, opts, .fd = open(path, O_RDONLY));
	struct hwpmu_stream *stream;

	limit_descriptors();
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	check_close_spares_new_files(stream, opts.fd, path, _i);
}

TEST_EACH(a_save_to_a_lent_descriptor_spares_a_new_open_of_its_file, 2)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = save_recording());
	int lent = open("/dev/null", O_WRONLY);
	struct hwpmu_stream *stream;

	limit_descriptors();
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	ASSERT_OK(hwpmu_stream_save_begin(stream, test_format("/dev/fd/%d", lent), &err));
	check_close_spares_new_files(stream, lent, "/dev/null", _i);
}

TEST(a_lent_descriptor_is_read_when_the_high_numbers_are_taken)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .fd = open(save_recording(), O_RDONLY));
	struct hwpmu_stream *stream;

	limit_descriptors();
	for (int fd = LIMIT / 2; fd < LIMIT; fd++)
		ck_assert_int_eq(dup2(opts.fd, fd), fd);
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	ck_assert_int_eq(hwpmu_stream_run(stream, NULL, NULL, &err), 1);
	hwpmu_stream_close(stream);
}
