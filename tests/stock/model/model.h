/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Monitoring hardware that the emulator lacks, under Linux's own drivers. Each unit is one file.
 * The model does not see the work; tests tell it what the work does, through /proc/model.
 */
#ifndef HWPMU_MODEL_H
#define HWPMU_MODEL_H

#include <linux/bits.h>
#include <linux/errno.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/sched/clock.h>
#include <linux/smp.h>
#include <linux/version.h>
#include <asm/hwpmu_hooks.h>
#include <asm/ptrace.h>

#define MODEL_COUNTER_MASK GENMASK_ULL(47, 0)

/* This CPU's element of an array of NR_CPUS. Some MSRs are written while that can't be known, so
 * a unit uses this only once it knows an MSR to be its own. */
#define model_here(array) (&(array)[raw_smp_processor_id()])

/* cpuid.c: the machine, as told to QEMU. It is known before any unit is asked. */

enum model_vendor {
	MODEL_AMD = 1,
	MODEL_INTEL = 2,
};

extern struct model_machine {
	enum model_vendor vendor;
	u32 family, model, stepping;
	u32 zen; /* the generation; 0 on Intel */
} model_machine;

#define MODEL_ICELAKE 106
#define MODEL_SAPPHIRERAPIDS 143
#define MODEL_ALDERLAKE 151

struct model_leaf {
	u32 eax, ebx, ecx, edx;
};

/* core.c: the units. All members but `vendors` are optional, and may run in an NMI. */

struct model_unit {
	u32 vendors;
	/* Amends the answer. It runs from the kernel's first instructions on. */
	void (*cpuid)(u32 leaf, u32 subleaf, struct model_leaf *answer);
	/* Reads or writes *value. These two return false for what is not the unit's. */
	bool (*msr)(u32 msr, u64 *value, bool write);
	bool (*rdpmc)(u32 counter, u64 *value);
	/* Runs on each CPU every tick_us, with the interrupted context. True raises an NMI. */
	bool (*tick)(struct pt_regs *regs);
	/* So many events of this encoding happen, for the counters that are set to it. */
	void (*count)(u64 config, u64 events);
	/* A test begins; the knobs are back at their defaults. */
	void (*reset)(void);
};

extern const struct model_unit *const model_units[];

#define for_each_model_unit(unit, member)                                                    \
	for (const struct model_unit *const *at_ = model_units, *unit; (unit = *at_); at_++) \
		if ((unit->vendors & model_machine.vendor) && unit->member)

/* For a register that only holds its value. */
static inline bool model_access(u64 *reg, u64 *value, bool write)
{
	if (write)
		*reg = *value;
	else
		*value = *reg;
	return true;
}

/* script.c: what tests set and read. */

struct model_knob {
	const char *name;
	u64 value; /* a knob's default, or a tally */
	bool is_tally;
	int (*command)(u64 value);
	unsigned int settings;
	struct model_knob *next;
};

int model_register(struct model_knob *knob);

#define MODEL_DEFINE_(id, ...)                                       \
	struct model_knob model_##id = { .name = #id, __VA_ARGS__ }; \
	static int __init register_##id(void)                        \
	{                                                            \
		return model_register(&model_##id);                  \
	}                                                            \
	early_initcall(register_##id)

/* Each defines model_NAME. A test sets a knob by NAME=VALUE, for all work or for some. */
#define MODEL_KNOB(name, standard) MODEL_DEFINE_(name, .value = (standard))
/* The model adds to its `value`, and a test reads that. A reset clears it. */
#define MODEL_TALLY(name) MODEL_DEFINE_(name, .is_tally = true)
/* NAME=VALUE calls the function at once, in the writer's context. It returns 0 or an errno. */
#define MODEL_COMMAND(name, function) MODEL_DEFINE_(name, .command = (function))

/* The latest setting that fits this CPU, the running task and regs->ip. `regs` may be NULL. */
u64 model_get(const struct model_knob *knob, const struct pt_regs *regs);
/* The same, and that setting becomes 0: for what happens once. */
u64 model_take(const struct model_knob *knob, const struct pt_regs *regs);

/* work.c: what the work does, in terms that suit every machine. */

enum model_event {
	MODEL_CYCLES,
	MODEL_INSTRUCTIONS,
	MODEL_BRANCHES,
	MODEL_BRANCH_MISSES,
	MODEL_OTHER_EVENTS,
	MODEL_EVENTS
};

/* How many there have been on this CPU, by now. */
struct model_events {
	u64 total[MODEL_EVENTS];
};

/* Gives the events since *seen, which it brings up to date. */
struct model_events model_events_since(struct model_events *seen);
/* Lets the events happen that a test has scripted for this context. */
void model_retire(const struct pt_regs *regs);

enum model_level {
	MODEL_L1 = 1,
	MODEL_L2,
	MODEL_L3,
	MODEL_DRAM,
};

struct model_load {
	u64 address, latency;
	enum model_level level;
	bool modified; /* another core held the line, and had written to it */
};

/* The load that the interrupted instruction makes. */
struct model_load model_next_load(const struct pt_regs *regs);

struct model_branch {
	u64 from, to;
	bool mispredicted;
};

/* Fills in the latest branches, newest first, and gives their number: `depth` or 0. */
unsigned int model_last_branches(const struct pt_regs *regs, struct model_branch *branches,
				 unsigned int depth);

#endif
