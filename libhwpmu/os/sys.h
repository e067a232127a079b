/*
 * The system calls. Each gives a negative errno on failure, and descriptors that are close-on-exec
 * and above 2. Only those with "wait" in their names are cancellation points. Tests script and fail
 * them by wrapping these names at link time, so a call added to sys.c is added to
 * tests/support/fake_sys.h too.
 */
#ifndef HWP_OS_SYS_H
#define HWP_OS_SYS_H

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/utsname.h>

#include "os/perf_abi.h"

int hwp_sys_open(const char *path, int flags, mode_t mode);
int hwp_sys_openat(int folder, const char *path, int flags);
/* An open() that may wait for a FIFO's other end. */
int hwp_sys_open_waiting(const char *path, int flags);
/* An empty file in memory. */
int hwp_sys_memfd(const char *name);
int hwp_sys_dup(int fd);
/* The O_ flags that a descriptor has. */
int hwp_sys_open_flags(int fd);
/* Does nothing for a negative descriptor, and is never retried. */
int hwp_sys_close(int fd);
/* These five go on after a signal. Files and pipes are written through os/write.h. */
ssize_t hwp_sys_read(int fd, void *buffer, size_t size);
ssize_t hwp_sys_write(int fd, const void *buffer, size_t size);
ssize_t hwp_sys_pread(int fd, void *buffer, size_t size, uint64_t offset);
ssize_t hwp_sys_pwrite(int fd, const void *buffer, size_t size, uint64_t offset);
int hwp_sys_flock(int fd, int operation);
int64_t hwp_sys_lseek(int fd, int64_t offset, int whence);
/* A shared lock on one byte, which lasts until the last copy of the descriptor is closed. */
int hwp_sys_lock_byte(int fd, uint64_t offset);
/* 1 if the byte is locked through another open of the file, else 0. */
int hwp_sys_byte_is_locked(int fd, uint64_t offset);
/* The magic number of statfs(2). */
int64_t hwp_sys_filesystem_type(int fd);
int hwp_sys_fsync(int fd);
int hwp_sys_fstat(int fd, struct stat *out);
/* In nanoseconds since 1970; 0 if the file system does not say. */
uint64_t hwp_sys_birth_of_file(int fd);
int hwp_sys_stat(const char *path, struct stat *out);
int hwp_sys_fchmod(int fd, mode_t mode);
int hwp_sys_fchown(int fd, uid_t owner, gid_t group);
int hwp_sys_ftruncate(int fd, uint64_t size);
/* Gives blocks to the holes in the first `size` bytes. */
int hwp_sys_fallocate(int fd, uint64_t size);
ssize_t hwp_sys_flistxattr(int fd, char *names, size_t size);
ssize_t hwp_sys_fgetxattr(int fd, const char *name, void *value, size_t size);
int hwp_sys_fsetxattr(int fd, const char *name, const void *value, size_t size);
int hwp_sys_fremovexattr(int fd, const char *name);
int hwp_sys_getcwd(char *buffer, size_t size);
ssize_t hwp_sys_getdents(int fd, void *buffer, size_t size);
/* Ends the text with a NUL; -ENAMETOOLONG if it does not fit. */
int hwp_sys_readlink(const char *path, char *buffer, size_t size);
int hwp_sys_mkdir(const char *path, mode_t mode);
int hwp_sys_rmdir(const char *path);
/* Follows `from` if that is a symbolic link. */
int hwp_sys_link(const char *from, const char *to);
int hwp_sys_unlink(const char *path);
int hwp_sys_rename(const char *from, const char *to);

int hwp_sys_mmap(size_t size, int protection, int flags, int fd, void **out);
int hwp_sys_munmap(void *address, size_t size);
int hwp_sys_madvise(void *address, size_t size, int advice);

int hwp_sys_perf_event_open(struct hwp_attr *attr, int pid, int cpu, int group_fd,
			    unsigned long flags);
/* A read() of an event's counts, which never waits, in the fewest instructions. */
ssize_t hwp_sys_read_counts(int fd, void *buffer, size_t size);
int hwp_sys_ioctl(int fd, unsigned long request, uintptr_t argument);

/* The three waits give -EINTR at a signal. */
int hwp_sys_poll(struct pollfd *fds, size_t count, int timeout_ms);
/* A poll() of one descriptor, without end. */
int hwp_sys_wait_until_ready(int fd, short events);
int hwp_sys_epoll_wait(int epoll_fd, struct epoll_event *events, int count, int timeout_ms);
int hwp_sys_epoll_create(void);
int hwp_sys_epoll_ctl(int epoll_fd, int operation, int fd, uint32_t events, uint64_t tag);
/* Non-blocking. */
int hwp_sys_eventfd(void);

/*
 * The thread starts with every signal blocked, so that the host's handlers never run on it, and
 * with a large stack whatever the host's default.
 */
int hwp_sys_thread_create(pthread_t *out, void *(*run)(void *), void *argument);

/* The soft limit; UINT64_MAX for none. */
int hwp_sys_getrlimit(int resource, uint64_t *out);
/* At most 256 bytes, which the kernel gives whole or not at all. */
int hwp_sys_random(void *buffer, size_t size);
int hwp_sys_uname(struct utsname *out);
/* 1 if the capability is in the effective set, else 0. */
int hwp_sys_has_capability(int capability);

/* These can't fail. */
/* A perf event's id, which is unique on the machine; 0 for any other descriptor. */
uint64_t hwp_sys_event_id(int fd);
/* Leaves a few of these bits on an open file, where they do nothing. */
void hwp_sys_mark_file(int fd, uint64_t bits);
/* Those bits; 0 for a file without a mark, or a descriptor that is not open. */
unsigned hwp_sys_file_mark(int fd);
/* Moves a descriptor to the first free number from `lowest` on, if any. Returns its number. */
int hwp_sys_move_up(int fd, int lowest);
bool hwp_sys_closes_on_exec(int fd);
/* A number made of the device and the inode; 0 if they can't be had. */
uint64_t hwp_sys_file_id(int fd);
/* Gives this thread back a signal that it took. */
void hwp_sys_signal_self(siginfo_t *taken);
int hwp_sys_getpid(void);
int hwp_sys_gettid(void);
uid_t hwp_sys_geteuid(void);
size_t hwp_sys_page_size(void);
/* Nanoseconds of CLOCK_MONOTONIC, the clock of live samples. */
uint64_t hwp_sys_now(void);
/* EAX, EBX, ECX, EDX; false, with zeroes, for a missing leaf or another architecture. */
bool hwp_sys_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4]);

/* The instructions, for use only when an event's control page allows them; zero on other CPUs. */
#if defined(__x86_64__) || defined(__i386__)
#define HWP_HAVE_RDPMC 1
#else
#define HWP_HAVE_RDPMC 0
#endif
uint64_t hwp_sys_rdpmc(uint32_t counter);
uint64_t hwp_sys_rdtsc(void);

#endif
