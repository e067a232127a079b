#include "os/sys.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#if HWP_HAVE_LIBCAP
#include <sys/capability.h>
#else
#include <linux/capability.h>
#endif
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "core/cancel.h"
#include "core/map.h"
#include "os/hot_read.h"
#include "os/own_threads.h"
#include "os/sys_inotify.h"

#define FIRST_PRIVATE_FD 3
#define LEAST_THREAD_STACK ((size_t)2 << 20)
#define SIGNALS 64

static int checked(int result)
{
	return result < 0 ? -errno : result;
}

static ssize_t checked_size(ssize_t result)
{
	return result < 0 ? -errno : result;
}

/* A host that closed its standard streams would otherwise print into our descriptor. */
static int private_fd(int fd)
{
	int moved;

	if (fd < 0 || fd >= FIRST_PRIVATE_FD)
		return checked(fd);
	moved = hwp_sys_dup(fd);
	hwp_sys_close(fd);
	return moved;
}

int hwp_sys_open(const char *path, int flags, mode_t mode)
{
	return private_fd(HWP_UNCANCELLED(open(path, flags | O_CLOEXEC | O_NOCTTY, mode)));
}

int hwp_sys_openat(int folder, const char *path, int flags)
{
	return private_fd(HWP_UNCANCELLED(openat(folder, path, flags | O_CLOEXEC | O_NOCTTY)));
}

/* AddressSanitizer does not see a cancellation leave frames, and would trip on their guards. */
static void expect_cancellation(void)
{
#ifdef __SANITIZE_ADDRESS__
	__asan_handle_no_return();
#endif
}

int hwp_sys_open_waiting(const char *path, int flags)
{
	expect_cancellation();
	return private_fd(open(path, flags | O_CLOEXEC | O_NOCTTY, 0));
}

int hwp_sys_memfd(const char *name)
{
	return private_fd(memfd_create(name, MFD_CLOEXEC));
}

int hwp_sys_open_flags(int fd)
{
	return checked(fcntl(fd, F_GETFL));
}

int hwp_sys_dup(int fd)
{
	return checked(fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD));
}

int hwp_sys_close(int fd)
{
	return fd < 0 ? 0 : checked(HWP_UNCANCELLED(close(fd)));
}

ssize_t hwp_sys_read(int fd, void *buffer, size_t size)
{
	return checked_size(HWP_UNCANCELLED(TEMP_FAILURE_RETRY(read(fd, buffer, size))));
}

ssize_t hwp_sys_write(int fd, const void *buffer, size_t size)
{
	return checked_size(HWP_UNCANCELLED(TEMP_FAILURE_RETRY(write(fd, buffer, size))));
}

ssize_t hwp_sys_pread(int fd, void *buffer, size_t size, uint64_t offset)
{
	return checked_size(
		HWP_UNCANCELLED(TEMP_FAILURE_RETRY(pread(fd, buffer, size, (off_t)offset))));
}

ssize_t hwp_sys_pwrite(int fd, const void *buffer, size_t size, uint64_t offset)
{
	return checked_size(
		HWP_UNCANCELLED(TEMP_FAILURE_RETRY(pwrite(fd, buffer, size, (off_t)offset))));
}

int hwp_sys_flock(int fd, int operation)
{
	return checked((int)TEMP_FAILURE_RETRY(flock(fd, operation)));
}

int64_t hwp_sys_lseek(int fd, int64_t offset, int whence)
{
	off_t at = lseek(fd, offset, whence);

	return at < 0 ? -errno : at;
}

int hwp_sys_lock_byte(int fd, uint64_t offset)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = (off_t)offset, .l_len = 1 };

	return checked(fcntl(fd, F_OFD_SETLK, &lock));
}

int hwp_sys_byte_is_locked(int fd, uint64_t offset)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = (off_t)offset, .l_len = 1 };

	return fcntl(fd, F_OFD_GETLK, &lock) < 0 ? -errno : lock.l_type != F_UNLCK;
}

int64_t hwp_sys_filesystem_type(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) < 0 ? -errno : (int64_t)(uint32_t)status.f_type;
}

int hwp_sys_fsync(int fd)
{
	/* Some file systems have nothing to sync. */
	return HWP_UNCANCELLED(fsync(fd)) < 0 && errno != EINVAL ? -errno : 0;
}

int hwp_sys_fstat(int fd, struct stat *out)
{
	return checked(fstat(fd, out));
}

uint64_t hwp_sys_birth_of_file(int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return 0;
	return (uint64_t)HWP_MAX(status.stx_btime.tv_sec, 0) * 1000000000 +
	       status.stx_btime.tv_nsec;
}

int hwp_sys_stat(const char *path, struct stat *out)
{
	return checked(stat(path, out));
}

int hwp_sys_fchmod(int fd, mode_t mode)
{
	return checked(fchmod(fd, mode));
}

int hwp_sys_fchown(int fd, uid_t owner, gid_t group)
{
	return checked(fchown(fd, owner, group));
}

int hwp_sys_ftruncate(int fd, uint64_t size)
{
	return checked((int)TEMP_FAILURE_RETRY(ftruncate(fd, (off_t)size)));
}

int hwp_sys_fallocate(int fd, uint64_t size)
{
	return checked(HWP_UNCANCELLED((int)TEMP_FAILURE_RETRY(fallocate(fd, 0, 0, (off_t)size))));
}

ssize_t hwp_sys_flistxattr(int fd, char *names, size_t size)
{
	return checked_size(flistxattr(fd, names, size));
}

ssize_t hwp_sys_fgetxattr(int fd, const char *name, void *value, size_t size)
{
	return checked_size(fgetxattr(fd, name, value, size));
}

int hwp_sys_fsetxattr(int fd, const char *name, const void *value, size_t size)
{
	return checked(fsetxattr(fd, name, value, size, 0));
}

int hwp_sys_fremovexattr(int fd, const char *name)
{
	return checked(fremovexattr(fd, name));
}

int hwp_sys_getcwd(char *buffer, size_t size)
{
	return getcwd(buffer, size) ? 0 : -errno;
}

ssize_t hwp_sys_getdents(int fd, void *buffer, size_t size)
{
	return checked_size(syscall(SYS_getdents64, fd, buffer, size));
}

int hwp_sys_readlink(const char *path, char *buffer, size_t size)
{
	ssize_t length = readlink(path, buffer, size);

	if (length < 0)
		return -errno;
	if ((size_t)length == size)
		return -ENAMETOOLONG;
	buffer[length] = '\0';
	return 0;
}

int hwp_sys_mkdir(const char *path, mode_t mode)
{
	return checked(mkdir(path, mode));
}

int hwp_sys_rmdir(const char *path)
{
	return checked(rmdir(path));
}

int hwp_sys_link(const char *from, const char *to)
{
	return checked(linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW));
}

int hwp_sys_unlink(const char *path)
{
	return checked(unlink(path));
}

int hwp_sys_rename(const char *from, const char *to)
{
	return checked(rename(from, to));
}

int hwp_sys_mmap(size_t size, int protection, int flags, int fd, void **out)
{
	void *address = mmap(NULL, size, protection, flags, fd, 0);

	if (address == MAP_FAILED)
		return -errno;
	*out = address;
	return 0;
}

int hwp_sys_munmap(void *address, size_t size)
{
	return checked(munmap(address, size));
}

int hwp_sys_madvise(void *address, size_t size, int advice)
{
	return checked(madvise(address, size, advice));
}

int hwp_sys_perf_event_open(struct hwp_attr *attr, int pid, int cpu, int group_fd,
			    unsigned long flags)
{
	return private_fd((int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd,
				       flags | HWP_OPEN_FD_CLOEXEC));
}

int hwp_sys_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	return checked(ioctl(fd, request, argument));
}

int hwp_sys_poll(struct pollfd *fds, size_t count, int timeout_ms)
{
	return checked(HWP_UNCANCELLED(poll(fds, count, timeout_ms)));
}

int hwp_sys_wait_until_ready(int fd, short events)
{
	struct pollfd wanted = { .fd = fd, .events = events };

	expect_cancellation();
	return checked(poll(&wanted, 1, -1));
}

int hwp_sys_epoll_wait(int epoll_fd, struct epoll_event *events, int count, int timeout_ms)
{
	return checked(epoll_wait(epoll_fd, events, count, timeout_ms));
}

int hwp_sys_epoll_create(void)
{
	return private_fd(epoll_create1(EPOLL_CLOEXEC));
}

int hwp_sys_epoll_ctl(int epoll_fd, int operation, int fd, uint32_t events, uint64_t tag)
{
	struct epoll_event event = { .events = events, .data.u64 = tag };

	return checked(epoll_ctl(epoll_fd, operation, fd, &event));
}

int hwp_sys_eventfd(void)
{
	return private_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

int hwp_sys_inotify(void)
{
	return private_fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
}

int hwp_sys_inotify_add(int fd, const char *path, uint32_t events)
{
	return checked(inotify_add_watch(fd, path, events));
}

int hwp_sys_thread_create(pthread_t *out, void *(*run)(void *), void *argument)
{
	struct hwp_own_thread *entry;
	pthread_attr_t attributes;
	sigset_t all, before;
	size_t stack_bytes = 0;
	int rc = pthread_attr_init(&attributes);

	if (rc)
		return -rc;
	pthread_attr_getstacksize(&attributes, &stack_bytes);
	pthread_attr_setstacksize(&attributes, HWP_MAX(stack_bytes, LEAST_THREAD_STACK));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	entry = hwp_own_thread_reserve(run, argument);
	rc = entry ? pthread_create(out, &attributes, hwp_own_thread_run, entry)
		   : pthread_create(out, &attributes, run, argument);
	if (rc && entry)
		hwp_own_thread_release(entry);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -rc;
}

int hwp_sys_getrlimit(int resource, uint64_t *out)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -errno;
	*out = limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
	return 0;
}

int hwp_sys_random(void *buffer, size_t size)
{
	return TEMP_FAILURE_RETRY(syscall(SYS_getrandom, buffer, size, 0)) < 0 ? -errno : 0;
}

int hwp_sys_uname(struct utsname *out)
{
	return checked(uname(out));
}

#if HWP_HAVE_LIBCAP
int hwp_sys_has_capability(int capability)
{
	cap_flag_value_t value = CAP_CLEAR;
	cap_t set = cap_get_proc();

	if (!set)
		return -errno;
	/* It fails only for a capability that is too new to be held. */
	cap_get_flag(set, capability, CAP_EFFECTIVE, &value);
	cap_free(set);
	return value == CAP_SET;
}
#else
int hwp_sys_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets) < 0)
		return -errno;
	return (sets[capability / 32].effective >> (capability % 32)) & 1;
}
#endif

uint64_t hwp_sys_event_id(int fd)
{
	uint64_t id = 0;

	return ioctl(fd, HWP_IOC_ID, &id) < 0 ? 0 : id;
}

/* The signal for O_ASYNC, which our files never have, and the host's all but never set. */
void hwp_sys_mark_file(int fd, uint64_t bits)
{
	fcntl(fd, F_SETSIG, (int)(1 + bits % SIGNALS));
}

unsigned hwp_sys_file_mark(int fd)
{
	int signal = fcntl(fd, F_GETSIG);

	return signal < 0 ? 0 : (unsigned)signal;
}

int hwp_sys_move_up(int fd, int lowest)
{
	int moved = fd < lowest ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;

	if (moved < 0)
		return fd;
	hwp_sys_close(fd);
	return moved;
}

bool hwp_sys_closes_on_exec(int fd)
{
	int flags = fcntl(fd, F_GETFD);

	return flags >= 0 && (flags & FD_CLOEXEC);
}

uint64_t hwp_sys_file_id(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return 0;
	return hwp_hash(hwp_hash(status.st_dev) + status.st_ino);
}

void hwp_sys_signal_self(siginfo_t *taken)
{
	syscall(SYS_rt_tgsigqueueinfo, getpid(), hwp_sys_gettid(), taken->si_signo, taken);
}

int hwp_sys_getpid(void)
{
	return getpid();
}

int hwp_sys_gettid(void)
{
	return (int)syscall(SYS_gettid);
}

uid_t hwp_sys_geteuid(void)
{
	return geteuid();
}

size_t hwp_sys_page_size(void)
{
	return (size_t)getpagesize();
}

uint64_t hwp_sys_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool hwp_sys_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
	memset(out, 0, 4 * sizeof(*out));
#if defined(__x86_64__) || defined(__i386__)
	return __get_cpuid_count(leaf, subleaf, &out[0], &out[1], &out[2], &out[3]);
#else
	(void)leaf;
	(void)subleaf;
	return false;
#endif
}

ssize_t hwp_sys_read_counts(int fd, void *buffer, size_t size)
{
#if HWP_HAVE_HOT_READ
	return hwp_hot_read(fd, buffer, size);
#else
	return checked_size(syscall(SYS_read, fd, buffer, size));
#endif
}

uint64_t hwp_sys_rdpmc(uint32_t counter)
{
#if HWP_HAVE_RDPMC
	return __builtin_ia32_rdpmc((int)counter);
#else
	(void)counter;
	return 0;
#endif
}

uint64_t hwp_sys_rdtsc(void)
{
#if HWP_HAVE_RDPMC
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}
