/*
 * Scripted system calls and injected faults. Set `fake_sys.NAME` to take over hwp_sys_NAME(); a
 * script can pass a call on with real_sys.NAME().
 */
#ifndef TESTS_SUPPORT_FAKE_SYS_H
#define TESTS_SUPPORT_FAKE_SYS_H

#include <stdatomic.h>

#include "os/sys.h"
#include "os/sys_task.h"

/* Result, name, the errno of an injected fault (0 if it can't fail), parameters, arguments. */
/* clang-format off */
#define FAKE_SYS_CALLS(X) \
	X(int, open, EMFILE, (const char *path, int flags, mode_t mode), (path, flags, mode)) \
	X(int, openat, EMFILE, (int folder, const char *path, int flags), (folder, path, flags)) \
	X(int, open_waiting, EMFILE, (const char *path, int flags), (path, flags)) \
	X(int, memfd, EMFILE, (const char *name), (name)) \
	X(int, open_flags, EBADF, (int fd), (fd)) \
	X(int, dup, EMFILE, (int fd), (fd)) \
	X(int, close, 0, (int fd), (fd)) \
	X(ssize_t, read, EIO, (int fd, void *to, size_t size), (fd, to, size)) \
	X(ssize_t, write, ENOSPC, (int fd, const void *from, size_t size), (fd, from, size)) \
	X(ssize_t, pread, EIO, (int fd, void *to, size_t size, uint64_t at), (fd, to, size, at)) \
	X(ssize_t, pwrite, ENOSPC, (int fd, const void *from, size_t size, uint64_t at), (fd, from, size, at)) \
	X(int, flock, ENOLCK, (int fd, int operation), (fd, operation)) \
	X(int64_t, lseek, EIO, (int fd, int64_t offset, int whence), (fd, offset, whence)) \
	X(int, lock_byte, ENOLCK, (int fd, uint64_t offset), (fd, offset)) \
	X(int, byte_is_locked, ENOLCK, (int fd, uint64_t offset), (fd, offset)) \
	X(int64_t, filesystem_type, EIO, (int fd), (fd)) \
	X(int, fsync, EIO, (int fd), (fd)) \
	X(int, fstat, ENOMEM, (int fd, struct stat *out), (fd, out)) \
	X(int, stat, ENOMEM, (const char *path, struct stat *out), (path, out)) \
	X(int, fchmod, EIO, (int fd, mode_t mode), (fd, mode)) \
	X(int, fchown, EIO, (int fd, uid_t owner, gid_t group), (fd, owner, group)) \
	X(int, ftruncate, EIO, (int fd, uint64_t size), (fd, size)) \
	X(int, fallocate, ENOSPC, (int fd, uint64_t size), (fd, size)) \
	X(ssize_t, flistxattr, EIO, (int fd, char *names, size_t size), (fd, names, size)) \
	X(ssize_t, fgetxattr, EIO, (int fd, const char *name, void *to, size_t size), (fd, name, to, size)) \
	X(int, fsetxattr, ENOSPC, (int fd, const char *name, const void *from, size_t size), (fd, name, from, size)) \
	X(int, fremovexattr, EIO, (int fd, const char *name), (fd, name)) \
	X(int, getcwd, ENOMEM, (char *to, size_t size), (to, size)) \
	X(ssize_t, getdents, EIO, (int fd, void *to, size_t size), (fd, to, size)) \
	X(int, readlink, ENOMEM, (const char *path, char *to, size_t size), (path, to, size)) \
	X(int, mkdir, ENOMEM, (const char *path, mode_t mode), (path, mode)) \
	X(int, rmdir, 0, (const char *path), (path)) \
	X(int, link, EIO, (const char *from, const char *to), (from, to)) \
	X(int, unlink, 0, (const char *path), (path)) \
	X(int, rename, EIO, (const char *from, const char *to), (from, to)) \
	X(int, mmap, ENOMEM, (size_t size, int protection, int flags, int fd, void **out), (size, protection, flags, fd, out)) \
	X(int, munmap, 0, (void *address, size_t size), (address, size)) \
	X(int, madvise, EINVAL, (void *address, size_t size, int advice), (address, size, advice)) \
	X(int, perf_event_open, ENOMEM, (struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags), (attr, pid, cpu, group_fd, flags)) \
	X(ssize_t, read_counts, EIO, (int fd, void *to, size_t size), (fd, to, size)) \
	X(uint64_t, rdpmc, 0, (uint32_t counter), (counter)) \
	X(uint64_t, rdtsc, 0, (void), ()) \
	X(int, ioctl, EIO, (int fd, unsigned long request, uintptr_t argument), (fd, request, argument)) \
	X(int, poll, ENOMEM, (struct pollfd *fds, size_t count, int timeout_ms), (fds, count, timeout_ms)) \
	X(int, wait_until_ready, ENOMEM, (int fd, short events), (fd, events)) \
	X(int, epoll_wait, ENOMEM, (int fd, struct epoll_event *events, int count, int timeout_ms), (fd, events, count, timeout_ms)) \
	X(int, epoll_create, EMFILE, (void), ()) \
	X(int, epoll_ctl, ENOMEM, (int epoll_fd, int operation, int fd, uint32_t events, uint64_t tag), (epoll_fd, operation, fd, events, tag)) \
	X(int, eventfd, EMFILE, (void), ()) \
	X(int, thread_create, EAGAIN, (pthread_t *out, void *(*run)(void *), void *argument), (out, run, argument)) \
	X(int, getrlimit, EPERM, (int resource, uint64_t *out), (resource, out)) \
	X(int, random, EPERM, (void *to, size_t size), (to, size)) \
	X(int, uname, EPERM, (struct utsname *out), (out)) \
	X(int, has_capability, ENOMEM, (int capability), (capability)) \
	X(int, pidfd_open, EMFILE, (int id, bool of_thread), (id, of_thread)) \
	X(int, getpid, 0, (void), ()) \
	X(int, gettid, 0, (void), ()) \
	X(uid_t, geteuid, 0, (void), ()) \
	X(size_t, page_size, 0, (void), ()) \
	X(uint64_t, now, 0, (void), ()) \
	X(bool, cpuid, 0, (uint32_t leaf, uint32_t subleaf, uint32_t out[4]), (leaf, subleaf, out))
/* clang-format on */

struct sys_calls {
#define MEMBER(result, name, fault, parameters, arguments) result(*name) parameters;
	FAKE_SYS_CALLS(MEMBER)
#undef MEMBER
};

extern struct sys_calls fake_sys;
extern const struct sys_calls real_sys;

/* Fails call number `fail_at`, counted from 1; and with `lasting`, every one after it. */
struct fault {
	atomic_long calls;
	atomic_long fired;
	long fail_at;
	bool lasting;
	void (*on_fire)(void); /* optional */
};

extern struct fault allocation_fault, system_fault;

/* The blocks that the library has allocated and not freed. */
extern atomic_long live_allocations;

#endif
