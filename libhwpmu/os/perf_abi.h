/*
 * The kernel's perf_event ABI. We carry it ourselves, so that the build does not depend on the age
 * of the system's headers. The PERF_SAMPLE bits are the public HWPMU_FIELD ones.
 */
#ifndef HWP_OS_PERF_ABI_H
#define HWP_OS_PERF_ABI_H

#include <sys/ioctl.h>

#include "core/compiler.h"

enum {
	HWP_TYPE_HARDWARE = 0,
	HWP_TYPE_SOFTWARE = 1,
	HWP_TYPE_TRACEPOINT = 2,
	HWP_TYPE_HW_CACHE = 3,
	HWP_TYPE_RAW = 4,
	HWP_TYPE_BREAKPOINT = 5,
};

/* On a hybrid CPU, a generic event names its PMU in the top half of `config`. */
#define HWP_PMU_TYPE_SHIFT 32

enum {
	HWP_SW_CPU_CLOCK = 0,
	HWP_SW_TASK_CLOCK = 1,
	HWP_SW_PAGE_FAULTS = 2,
	HWP_SW_PAGE_FAULTS_MIN = 5,
	HWP_SW_PAGE_FAULTS_MAJ = 6,
	HWP_SW_DUMMY = 9,
};

enum {
	HWP_FORMAT_TIME_ENABLED = 1 << 0,
	HWP_FORMAT_TIME_RUNNING = 1 << 1,
	HWP_FORMAT_ID = 1 << 2,
	HWP_FORMAT_GROUP = 1 << 3,
	HWP_FORMAT_LOST = 1 << 4,
};

/* The kinds of branch are the public HWPMU_LBR ones. */
enum {
	HWP_BRANCH_USER = 1 << 0,
	HWP_BRANCH_KERNEL = 1 << 1,
	HWP_BRANCH_HV = 1 << 2,
	HWP_BRANCH_ANY = 1 << 3,
	HWP_BRANCH_TYPE_SAVE = 1 << 16,
	HWP_BRANCH_HW_INDEX = 1 << 17,
	HWP_BRANCH_PRIV_SAVE = 1 << 18,
	HWP_BRANCH_COUNTERS = 1 << 19,
};

/* Bit-fields, as in the kernel, so that the compiler lays them out alike on either byte order. */
struct hwp_attr {
	uint32_t type;
	uint32_t size;
	uint64_t config;
	uint64_t sample_period; /* the frequency when `freq` is set */
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
		exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1, comm : 1, freq : 1,
		inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2,
		mmap_data : 1, sample_id_all : 1, exclude_host : 1, exclude_guest : 1,
		exclude_callchain_kernel : 1, exclude_callchain_user : 1, mmap2 : 1, comm_exec : 1,
		use_clockid : 1, context_switch : 1, write_backward : 1, namespaces : 1,
		ksymbol : 1, bpf_event : 1, aux_output : 1, cgroup : 1, text_poke : 1, build_id : 1,
		inherit_thread : 1, remove_on_exec : 1, sigtrap : 1, other_flags : 26;
	uint32_t wakeup; /* samples, or bytes when `watermark` is set */
	uint32_t bp_type;
	uint64_t config1; /* a breakpoint's address */
	uint64_t config2; /* a breakpoint's length */
	uint64_t branch_sample_type;
	uint64_t sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
	uint64_t sample_regs_intr;
	uint32_t aux_watermark;
	uint16_t sample_max_stack;
	uint16_t reserved_2;
	uint32_t aux_sample_size;
	uint32_t aux_action;
	uint64_t sig_data;
	uint64_t config3;
};

_Static_assert(sizeof(struct hwp_attr) == 136, "the attribute has the size of Linux 6.3");

#define HWP_ATTR_SIZE_FIRST 64
#define HWP_ATTR_FLAGS_OFFSET 40

enum {
	HWP_OPEN_PID_CGROUP = 1 << 2,
	HWP_OPEN_FD_CLOEXEC = 1 << 3,
};

#define HWP_IOC_ENABLE _IO('$', 0)
#define HWP_IOC_DISABLE _IO('$', 1)
#define HWP_IOC_PERIOD _IOW('$', 4, uint64_t)
#define HWP_IOC_SET_OUTPUT _IO('$', 5)
#define HWP_IOC_ID _IOR('$', 7, uint64_t *)
#define HWP_IOC_FLAG_GROUP 1

/* The first page of an event's mapping. */
struct hwp_control_page {
	uint32_t version;
	uint32_t compat_version;
	uint32_t lock;
	uint32_t index;
	int64_t offset;
	uint64_t time_enabled;
	uint64_t time_running;
	uint64_t cap_bit0 : 1, cap_bit0_is_deprecated : 1, cap_user_rdpmc : 1, cap_user_time : 1,
		cap_user_time_zero : 1, cap_user_time_short : 1, other_caps : 58;
	uint16_t pmc_width;
	uint16_t time_shift;
	uint32_t time_mult;
	uint64_t time_offset;
	uint64_t time_zero;
	uint32_t size;
	uint32_t reserved_1;
	uint64_t time_cycles;
	uint64_t time_mask;
	uint8_t reserved[928];
	uint64_t data_head;
	uint64_t data_tail;
	uint64_t data_offset;
	uint64_t data_size;
};

_Static_assert(offsetof(struct hwp_control_page, data_head) == 1024, "the ring's words are at 1K");

struct hwp_header {
	uint32_t type;
	uint16_t misc;
	uint16_t size;
};

enum {
	HWP_REC_MMAP = 1,
	HWP_REC_LOST = 2,
	HWP_REC_COMM = 3,
	HWP_REC_EXIT = 4,
	HWP_REC_THROTTLE = 5,
	HWP_REC_UNTHROTTLE = 6,
	HWP_REC_FORK = 7,
	HWP_REC_SAMPLE = 9,
	HWP_REC_MMAP2 = 10,
	HWP_REC_LOST_SAMPLES = 13,
	HWP_REC_SWITCH = 14,
	HWP_REC_SWITCH_CPU_WIDE = 15,
};

/* The bits of a header's `misc`; bit 13 means one thing for each kind of record. */
enum {
	HWP_MISC_MMAP_DATA = 1 << 13,
	HWP_MISC_COMM_EXEC = 1 << 13,
	HWP_MISC_FORK_EXEC = 1 << 13,
	HWP_MISC_SWITCH_OUT = 1 << 13,
	HWP_MISC_MMAP_BUILD_ID = 1 << 14,
	HWP_MISC_LOST_SAMPLES_BPF = 1 << 15,
};

#endif
