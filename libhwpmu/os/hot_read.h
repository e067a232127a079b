/* What the quickest read of counters needs, inline, since one call would show in its cost. */
#ifndef HWP_OS_HOT_READ_H
#define HWP_OS_HOT_READ_H

#include <sys/syscall.h>

#include "os/sys.h"

#if defined(__x86_64__) && defined(__LP64__) && !defined(__clang_analyzer__)

#define HWP_HAVE_HOT_READ 1

/* A clock that ticks at least once a nanosecond. */
HWP_INLINE uint64_t hwp_hot_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

HWP_INLINE ssize_t hwp_hot_read(int fd, void *buffer, size_t size)
{
	ssize_t result = SYS_read;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(fd), "S"(buffer), "d"(size)
			 : "rcx", "r11", "memory");
	return result;
}

#else

#define HWP_HAVE_HOT_READ 0
#define hwp_hot_ticks hwp_sys_now
#define hwp_hot_read hwp_sys_read_counts

#endif

#endif
