// SPDX-License-Identifier: GPL-2.0
/* What the work does, as tests script it: its events, its loads and its branches. */
#include "model.h"

#include <linux/uaccess.h>
#include <asm/insn.h>

#define LINE_BYTES 64
#define BRANCH_SEARCH_BYTES 128

/*
 * While `clock` is 1, every nanosecond has a cycle, 1/2 instruction, 1/8 branch, and 1/64 of a
 * missed branch and of any other event, in user space and the kernel alike.
 */
MODEL_KNOB(clock, 1);
/* So many more happen once: at the write, or at the first tick that the setting fits. */
MODEL_KNOB(cycles, 0);
MODEL_KNOB(instructions, 0);
MODEL_KNOB(branches, 0);
MODEL_KNOB(branch_misses, 0);
MODEL_KNOB(other_events, 0);

/* `raw_events` makes so many events of the encoding `raw_config` happen at once, on this CPU. */
MODEL_KNOB(raw_config, 0);

static int count_raw_events(u64 events)
{
	unsigned long flags;

	local_irq_save(flags);
	for_each_model_unit(unit, count)
		unit->count(model_get(&model_raw_config, NULL), events);
	local_irq_restore(flags);
	return 0;
}
MODEL_COMMAND(raw_events, count_raw_events);

/* Loads go through the lines of data_size bytes at `data`; without that, to the stack. */
MODEL_KNOB(data, 0);
MODEL_KNOB(data_size, LINE_BYTES);
MODEL_KNOB(level, MODEL_L1);
MODEL_KNOB(latency, 4);
/* With level 3: the line comes from another core, which has modified it. */
MODEL_KNOB(modified, 0);

/* Without branch_from, the branch is the next conditional jump. 0 mispredicts none. */
MODEL_KNOB(branch_from, 0);
MODEL_KNOB(branch_to, 0);
MODEL_KNOB(mispredict_every, 0);

static const struct {
	const struct model_knob *scripted;
	unsigned int clock_shift;
} events[MODEL_EVENTS] = {
	[MODEL_CYCLES] = { &model_cycles, 0 },
	[MODEL_INSTRUCTIONS] = { &model_instructions, 1 },
	[MODEL_BRANCHES] = { &model_branches, 3 },
	[MODEL_BRANCH_MISSES] = { &model_branch_misses, 6 },
	[MODEL_OTHER_EVENTS] = { &model_other_events, 6 },
};

static struct work {
	u64 looked_at, clocked, scripted[MODEL_EVENTS], loads, branches;
} works[NR_CPUS];

struct model_events model_events_since(struct model_events *seen)
{
	struct model_events fresh;
	unsigned long flags;
	struct work *work;
	u64 now;

	raw_local_irq_save(flags);
	work = model_here(works);
	now = max_t(u64, sched_clock(), work->looked_at);
	if (model_get(&model_clock, NULL))
		work->clocked += now - work->looked_at;
	work->looked_at = now;
	for (int i = 0; i < MODEL_EVENTS; i++) {
		u64 total = (work->clocked >> events[i].clock_shift) + work->scripted[i];

		fresh.total[i] = total - seen->total[i];
		seen->total[i] = total;
	}
	raw_local_irq_restore(flags);
	return fresh;
}

void model_retire(const struct pt_regs *regs)
{
	for (int i = 0; i < MODEL_EVENTS; i++)
		model_here(works)->scripted[i] += model_take(events[i].scripted, regs);
}

struct model_load model_next_load(const struct pt_regs *regs)
{
	u64 data = user_mode((struct pt_regs *)regs) ? model_get(&model_data, regs) : 0;
	u64 size = model_get(&model_data_size, regs) ?: 1;

	return (struct model_load){
		.address = data ? data + model_here(works)->loads++ * LINE_BYTES % size : regs->sp,
		.latency = model_get(&model_latency, regs),
		.level = model_get(&model_level, regs),
		.modified = model_get(&model_modified, regs),
	};
}

/* Drivers decode each record's source, and drop what is no branch. */
static bool find_jump(const struct pt_regs *regs, struct model_branch *branch)
{
	u8 code[MAX_INSN_SIZE];
	struct insn insn;

	if (!user_mode((struct pt_regs *)regs))
		return false;
	for (u64 at = regs->ip; at < regs->ip + BRANCH_SEARCH_BYTES; at += insn.length) {
		if (copy_from_user_nofault(code, (void __user *)at, sizeof(code)) ||
		    insn_decode(&insn, code, sizeof(code), INSN_MODE_64))
			break;
		if (code[0] >> 4 == 7 || (code[0] == 0x0f && code[1] >> 4 == 8)) {
			branch->from = at;
			branch->to = at + insn.length + insn.immediate.value;
			return true;
		}
	}
	return false;
}

unsigned int model_last_branches(const struct pt_regs *regs, struct model_branch *branches,
				 unsigned int depth)
{
	struct model_branch branch = { model_get(&model_branch_from, regs),
				       model_get(&model_branch_to, regs) };
	u64 every = model_get(&model_mispredict_every, regs);

	if (!branch.from && !find_jump(regs, &branch))
		return 0;
	for (unsigned int i = 0; i < depth; i++) {
		branch.mispredicted = every && model_here(works)->branches++ % every == 0;
		branches[i] = branch;
	}
	return depth;
}
