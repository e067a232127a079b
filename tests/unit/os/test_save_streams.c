/* Saving through descriptors, pipes and devices. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "os/save.h"
#include "os/write.h"
#include "saving.h"
#include "support/fake_sys.h"
#include "support/faults.h"

#define MORE_THAN_FITS 900000

static struct hwpmu_error err;

static const char *path_of_descriptor(int fd)
{
	return test_format("/dev/fd/%d", fd);
}

static const char *spelling(int which, int fd)
{
	const char *link = test_format("%s/link", test_folder());

	switch (which) {
	case 0:
		return path_of_descriptor(fd);
	case 1:
		return test_format("/proc/%d/fd/%d", getpid(), fd);
	case 2:
		return test_format("/proc/thread-self//fd/./%d", fd);
	case 3:
		ck_assert_int_eq(symlink("/dev/fd", link), 0);
		return test_format("%s/%d", link, fd);
	default:
		ck_assert(dup2(fd, STDOUT_FILENO) >= 0 && symlink("/dev/stdout", link) == 0);
		return link;
	}
}

TEST_EACH(a_log_keeps_its_earlier_and_later_lines, 5 * 2 * WAYS)
{
	const char *log = old_file(test_folder(), "", 0644);
	int fd = open(log, O_WRONLY | (_i % 2 ? O_APPEND : 0));

	ck_assert_int_eq(write(fd, "earlier ", 8), 8);
	ASSERT_OK(save_text(_i / 2 % WAYS, spelling(_i / 2 / WAYS, fd), "saved ", &err));
	ck_assert_int_eq(write(fd, "later", 5), 5);
	ck_assert_str_eq(content_of(log), "earlier saved later");
}

TEST(the_log_of_another_process_is_added_to)
{
	const char *log = old_file(test_folder(), "earlier ", 0644);
	int fd = open(log, O_WRONLY | O_APPEND);
	const char *path = test_format("/proc/%d/fd/%d", getpid(), fd);

	if (!fork()) {
		close(fd);
		_exit(save_text(AT_ONCE, path, "saved", NULL) < 0);
	}
	test_wait_for_success(-1);
	ck_assert_str_eq(content_of(log), "earlier saved");
}

TEST(a_descriptor_that_is_closed_or_for_reading_is_refused)
{
	const char *input = old_file(test_folder(), "input", 0644);
	int fd = open(input, O_RDONLY);

	ASSERT_FAILS(save_text(AT_ONCE, path_of_descriptor(fd), "x", &err), HWPMU_REASON_BAD_INPUT,
		     "not open for writing");
	close(fd);
	ck_assert_int_eq(save_text(AT_ONCE, path_of_descriptor(fd), "x", &err), -EBADF);
	ck_assert_str_eq(content_of(input), "input");
}

static void do_nothing(int number)
{
	(void)number;
}

static void interrupt_every_millisecond(void)
{
	struct sigaction action = { .sa_handler = do_nothing };
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };

	ck_assert(sigaction(SIGALRM, &action, NULL) == 0 &&
		  setitimer(ITIMER_REAL, &often, NULL) == 0);
}

static _Noreturn void read_slowly(int fd, const char *expected)
{
	char bytes[30000];
	ssize_t got;

	while (usleep(1000), (got = read(fd, bytes, sizeof(bytes))) > 0) {
		if (strncmp(bytes, expected, (size_t)got) != 0)
			_exit(1);
		expected += got;
	}
	_exit(*expected != '\0');
}

TEST_EACH(a_slow_reader_gets_all_whatever_signals_come, 4 * WAYS)
{
	const char *text = long_text(MORE_THAN_FITS);
	int ends[2], mode = _i & 2 ? O_NONBLOCK : 0;

	ck_assert_int_eq(_i & 1 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
	if (!fork()) {
		close(ends[1]);
		read_slowly(ends[0], text);
	}
	ck_assert_int_eq(fcntl(ends[1], F_SETFL, mode), 0);
	interrupt_every_millisecond();
	ASSERT_OK(save_text(_i / 4, path_of_descriptor(ends[1]), text, &err));
	ck_assert_int_eq(fcntl(ends[1], F_GETFL) & O_NONBLOCK, mode);
	close(ends[1]);
	test_wait_for_success(-1);
}

static const char *new_fifo(void)
{
	const char *path = test_format("%s/fifo", test_folder());

	ck_assert_int_eq(mkfifo(path, 0600), 0);
	return path;
}

TEST(a_fifo_waits_for_its_reader_until_a_signal_comes)
{
	const char *fifo = new_fifo();

	ASSERT_OK(hwp_check_savable(fifo, &err));
	interrupt_every_millisecond();
	ASSERT_FAILS(save_text(AT_ONCE, fifo, "text", &err), HWPMU_REASON_SYSTEM, "interrupted");
	signal(SIGALRM, SIG_IGN);
	if (!fork())
		read_slowly(open(fifo, O_RDONLY), "text");
	ASSERT_OK(save_text(AT_ONCE, fifo, "text", &err));
	test_wait_for_success(-1);
}

static void *save_while_cancelled(void *path)
{
	const char *text = long_text(MORE_THAN_FITS);

	pthread_cancel(pthread_self());
	save_text(AT_ONCE, path, text, NULL);
	return NULL;
}

TEST_EACH(a_thread_that_waits_for_a_reader_is_cancelled_cleanly, 2)
{
	const char *fifo = new_fifo();
	long allocations = live_allocations;
	int descriptors;
	pthread_t thread;
	void *result;

	if (_i)
		ck_assert_int_ge(open(fifo, O_RDONLY | O_NONBLOCK), 0);
	descriptors = test_open_descriptors();
	ck_assert_int_eq(pthread_create(&thread, NULL, save_while_cancelled, (void *)fifo), 0);
	ck_assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
	ck_assert(live_allocations == allocations && test_open_descriptors() == descriptors);
}

static int broken_pipe(void)
{
	int ends[2];

	ck_assert(pipe(ends) == 0 && close(ends[0]) == 0);
	signal(SIGPIPE, SIG_DFL);
	return ends[1];
}

TEST_EACH(a_reader_that_has_left_and_a_full_device_are_errors, WAYS)
{
	struct sigaction action;
	sigset_t mask;

	ck_assert_int_eq(save_text(_i, path_of_descriptor(broken_pipe()), "text", &err), -EPIPE);
	ck_assert(sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
	ck_assert(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGPIPE));
	ck_assert_int_eq(save_text(_i, "/dev/full", "text", &err), -ENOSPC);
	ASSERT_OK(save_text(_i, "/dev/null", "text", &err));
}

TEST(a_reader_that_leaves_during_a_write_raises_no_signal)
{
	int ends[2];
	char first;

	ck_assert_int_eq(pipe(ends), 0);
	if (!fork())
		_exit(read(ends[0], &first, 1) != 1);
	close(ends[0]);
	signal(SIGPIPE, SIG_DFL);
	ck_assert_int_eq(hwp_write_all(ends[1], long_text(MORE_THAN_FITS), MORE_THAN_FITS), -EPIPE);
	test_wait_for_success(-1);
}

enum pending {
	NONE,
	FOR_THE_THREAD,
	FOR_THE_PROCESS,
	KINDS_OF_PENDING
};

TEST_EACH(the_host_is_left_with_just_the_signals_that_it_had, KINDS_OF_PENDING)
{
	const struct timespec at_once = { 0 };
	int fd = broken_pipe(), count = 0;
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, SIGPIPE);
	sigprocmask(SIG_BLOCK, &only, NULL);
	if (_i != NONE)
		ck_assert_int_eq(_i == FOR_THE_THREAD ? raise(SIGPIPE) : kill(getpid(), SIGPIPE),
				 0);
	ck_assert_int_eq(hwp_write_all(fd, "text", 4), -EPIPE);
	while (sigtimedwait(&only, NULL, &at_once) == SIGPIPE)
		count++;
	ck_assert_int_eq(count, _i != NONE);
}

static int save_to_socket(void *path, struct hwpmu_error *why)
{
	return save_text(AT_ONCE, path, "text", why);
}

TEST_EACH(faults_in_saving_to_a_descriptor_leak_nothing, 2)
{
	int ends[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	inject_faults(save_to_socket, (void *)spelling(_i, ends[0]));
}
