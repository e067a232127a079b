#include "os/write.h"

#include <signal.h>
#include <unistd.h>

#include "core/cancel.h"
#include "os/sys.h"

#define AT_OWN_OFFSET UINT64_MAX

struct blocked {
	sigset_t mask_before;
	sigset_t pending_before;
};

static void block_signals(struct blocked *blocked)
{
	sigset_t both;

	sigemptyset(&both);
	sigaddset(&both, SIGPIPE);
	sigaddset(&both, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &both, &blocked->mask_before);
	sigemptyset(&blocked->pending_before);
	if (sigismember(&blocked->mask_before, SIGPIPE) ||
	    sigismember(&blocked->mask_before, SIGXFSZ))
		sigpending(&blocked->pending_before);
}

/* The kernel sent it to this thread, whose own signals are taken before those of the process. */
static void take_back(int number, bool host_had_one)
{
	const struct timespec at_once = { 0 };
	sigset_t only, pending;
	siginfo_t taken;

	sigemptyset(&only);
	sigaddset(&only, number);
	if (HWP_UNCANCELLED(TEMP_FAILURE_RETRY(sigtimedwait(&only, &taken, &at_once))) < 0)
		return;
	sigpending(&pending);
	/* Ours was merged with the host's, so the host gets it again. */
	if (host_had_one && !sigismember(&pending, number))
		hwp_sys_signal_self(&taken);
}

static ssize_t write_once(int fd, const void *bytes, size_t size, uint64_t offset)
{
	struct blocked blocked;
	bool had_sigpipe;
	ssize_t written;

	block_signals(&blocked);
	had_sigpipe = sigismember(&blocked.pending_before, SIGPIPE);
	written = offset == AT_OWN_OFFSET ? hwp_sys_write(fd, bytes, size)
					  : hwp_sys_pwrite(fd, bytes, size, offset);
	if (written == -EFBIG)
		take_back(SIGXFSZ, sigismember(&blocked.pending_before, SIGXFSZ));
	/* A reader that leaves during the write makes it short, and raises the signal too. */
	if (written == -EPIPE || (written > 0 && (size_t)written < size && !had_sigpipe))
		take_back(SIGPIPE, had_sigpipe);
	pthread_sigmask(SIG_SETMASK, &blocked.mask_before, NULL);
	return written ? written : -EIO;
}

ptrdiff_t hwp_write_some(int fd, const void *bytes, size_t size)
{
	return write_once(fd, bytes, size, AT_OWN_OFFSET);
}

int hwp_write_all_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write_once(fd, (const char *)bytes + done, size - done,
					     offset == AT_OWN_OFFSET ? offset : offset + done);

		if (written < 0)
			return (int)written;
		done += (size_t)written;
	}
	return 0;
}

int hwp_write_all(int fd, const void *bytes, size_t size)
{
	return hwp_write_all_at(fd, bytes, size, AT_OWN_OFFSET);
}
