// SPDX-License-Identifier: MIT OR GPL-2.0
/* Simulated AMD IOMMUs: banks of 48-bit counters that see the DMA traffic a script describes. */
#include <linux/ctype.h>

#include "../drivers/iommu/iommu.h"
#include "sim.h"

#define MAX_UNITS 16

static unsigned int iommu_units = 2;
module_param(iommu_units, uint, 0444);
MODULE_PARM_DESC(iommu_units, "Number of IOMMUs, 1 to 16");

static unsigned int iommu_banks = 2;
module_param(iommu_banks, uint, 0444);
MODULE_PARM_DESC(iommu_banks, "Counter banks in each IOMMU, 1 to 63");

static unsigned int iommu_counters = 4;
module_param(iommu_counters, uint, 0444);
MODULE_PARM_DESC(iommu_counters, "Counters in each bank, 1 to 15");

static unsigned int iommu_dead;
module_param(iommu_dead, uint, 0444);
MODULE_PARM_DESC(iommu_dead, "Bit mask of IOMMUs that do not answer");

static unsigned int iommu_without_counters;
module_param(iommu_without_counters, uint, 0444);
MODULE_PARM_DESC(iommu_without_counters, "Bit mask of IOMMUs that lack the counter feature");

struct counter {
	u64 regs[IOMMU_COUNTER_REGISTERS];
	u64 sum_of_reads;
};

struct unit {
	struct hwpmu_device device;
	bool added;
	struct counter *counters;
};

static DEFINE_RAW_SPINLOCK(register_lock);
static struct unit units[MAX_UNITS];
static bool overcount;

static unsigned int counters_per_unit(void)
{
	return iommu_banks * iommu_counters;
}

/* Returns NULL, with a warning, for an offset where the hardware has no counter register. */
static struct counter *decode(const struct hwpmu_device *device, u32 offset, unsigned int *reg)
{
	u32 bank = (offset - IOMMU_REG_FIRST_BANK) / IOMMU_BANK_SIZE;
	u32 counter = offset % IOMMU_BANK_SIZE / IOMMU_COUNTER_SIZE;

	*reg = offset % IOMMU_COUNTER_SIZE / sizeof(u64);
	if (WARN_ON_ONCE(bank >= iommu_banks || counter >= iommu_counters ||
			 *reg >= IOMMU_COUNTER_REGISTERS))
		return NULL;
	return &units[device->index].counters[bank * iommu_counters + counter];
}

static u64 read_count(struct counter *counter)
{
	/* Power gating */
	if (!counter->regs[IOMMU_SOURCE])
		return 0;
	/*
	 * The stock driver adds the whole register to its total at every read. A correct driver
	 * that is shown the sum of all reads so far reaches the same totals.
	 */
	counter->sum_of_reads += counter->regs[IOMMU_COUNT];
	return (overcount ? counter->sum_of_reads : counter->regs[IOMMU_COUNT]) & IOMMU_COUNT_BITS;
}

static u64 read_register(const struct hwpmu_device *device, u32 offset)
{
	struct counter *counter;
	unsigned long flags;
	unsigned int reg;
	u64 value;

	if (iommu_dead & BIT(device->index))
		return U64_MAX;
	if (offset == IOMMU_REG_FEATURES)
		return iommu_without_counters & BIT(device->index) ? 0 : IOMMU_FEATURE_COUNTERS;
	if (offset == IOMMU_REG_COUNTER_CONFIG)
		return FIELD_PREP(IOMMU_CONFIG_BANKS, iommu_banks) |
		       FIELD_PREP(IOMMU_CONFIG_COUNTERS, iommu_counters);
	counter = decode(device, offset, &reg);
	if (!counter)
		return U64_MAX;
	/* An NMI reads a group's counters for a sample, and may have interrupted the holder. */
	if (in_nmi())
		return (overcount ? counter->sum_of_reads : counter->regs[reg]) & IOMMU_COUNT_BITS;
	raw_spin_lock_irqsave(&register_lock, flags);
	value = reg == IOMMU_COUNT ? read_count(counter) : counter->regs[reg];
	raw_spin_unlock_irqrestore(&register_lock, flags);
	return value;
}

static void write_register(const struct hwpmu_device *device, u32 offset, u64 value)
{
	unsigned int reg;
	struct counter *counter = decode(device, offset, &reg);
	unsigned long flags;

	if (!counter)
		return;
	raw_spin_lock_irqsave(&register_lock, flags);
	if (reg == IOMMU_SOURCE || counter->regs[IOMMU_SOURCE])
		counter->regs[reg] = value;
	if (reg == IOMMU_COUNT)
		counter->sum_of_reads = 0;
	raw_spin_unlock_irqrestore(&register_lock, flags);
}

static const struct hwpmu_iommu_ops ops = { .read = read_register, .write = write_register };

enum {
	DEVICE,
	DOMAIN,
	PASID,
	ID_COUNT
};

static const struct hwpmu_sim_field id_fields[] = { [DEVICE] = { "devid", 0xffff },
						    [DOMAIN] = { "domid", 0xffff },
						    [PASID] = { "pasid", 0xfffff },
						    {} };

/* The mask's set bits are the ones compared. */
static bool matches(u64 match, u64 id)
{
	u64 differences = FIELD_GET(IOMMU_MATCH_VALUE, match) ^ id;

	return !(match & IOMMU_MATCH_ENABLE) || !(differences & FIELD_GET(IOMMU_MATCH_MASK, match));
}

static void count_traffic(struct unit *unit, u64 source, u64 count, const u64 *ids)
{
	unsigned int i;

	raw_spin_lock_irq(&register_lock);
	for (i = 0; i < counters_per_unit(); i++) {
		u64 *regs = unit->counters[i].regs;

		if (regs[IOMMU_SOURCE] == source &&
		    matches(regs[IOMMU_MATCH_DEVICE], ids[DEVICE]) &&
		    matches(regs[IOMMU_MATCH_DOMAIN], ids[DOMAIN]) &&
		    matches(regs[IOMMU_MATCH_PASID], ids[PASID]))
			regs[IOMMU_COUNT] = (regs[IOMMU_COUNT] + count) & IOMMU_COUNT_BITS;
	}
	raw_spin_unlock_irq(&register_lock);
}

#define EVENT_NAME(name, source) [source] = #name,

static int parse_source(const char *word, u64 *source)
{
	static const char *const names[] = { HWPMU_IOMMU_EVENTS(EVENT_NAME) };
	int ret;

	if (isdigit(word[0])) {
		ret = hwpmu_sim_number(word, "EVENT", 0xff, source);
		return ret || *source ? ret : hwpmu_sim_refuse("EVENT 0 means a counter is off");
	}
	ret = hwpmu_sim_choice(word, "IOMMU event", names, ARRAY_SIZE(names));
	*source = ret;
	return min(ret, 0);
}

static int run_dma(int argc, char **argv)
{
	u64 index, source, count, ids[ID_COUNT] = {};
	int ret;

	ret = hwpmu_sim_number(argv[0], "IOMMU", iommu_units - 1, &index);
	ret = ret ?: parse_source(argv[1], &source);
	ret = ret ?: hwpmu_sim_number(argv[2], "COUNT", IOMMU_COUNT_BITS, &count);
	ret = ret ?: hwpmu_sim_fields(argc - 3, argv + 3, id_fields, ids);
	if (ret)
		return ret;
	if (!units[index].added)
		return hwpmu_sim_refuse("IOMMU %llu has no working counters", index);
	count_traffic(&units[index], source, count, ids);
	return 0;
}

static unsigned int active_counters(void)
{
	unsigned int unit, i, active = 0;

	for (unit = 0; unit < iommu_units; unit++) {
		for (i = 0; units[unit].added && i < counters_per_unit(); i++)
			active += !!READ_ONCE(units[unit].counters[i].regs[IOMMU_SOURCE]);
	}
	return active;
}

static int set_overcount(int argc, char **argv)
{
	static const char *const modes[] = { "off", "on" };
	int choice = hwpmu_sim_choice(argv[0], "overcount mode", modes, ARRAY_SIZE(modes));

	if (choice < 0)
		return choice;
	if (active_counters())
		return hwpmu_sim_refuse("overcount cannot change while counters run");
	overcount = choice;
	return 0;
}

static const struct hwpmu_sim_command commands[] = {
	{ "dma", "IOMMU EVENT COUNT [devid=N] [domid=N] [pasid=N]", 3, 6, run_dma },
	{ "overcount", "on|off", 1, 1, set_overcount },
	{}
};

static void show(struct seq_file *out)
{
	seq_printf(out, "active_counters %u\n", active_counters());
	seq_printf(out, "overcount %d\n", overcount);
}

static int check(void)
{
	if (iommu_units < 1 || iommu_units > MAX_UNITS)
		return hwpmu_sim_refuse("iommu_units must be from 1 to %d", MAX_UNITS);
	if (iommu_banks < 1 || iommu_banks > IOMMU_MAX_BANKS)
		return hwpmu_sim_refuse("iommu_banks must be from 1 to %d", IOMMU_MAX_BANKS);
	if (iommu_counters < 1 || iommu_counters > IOMMU_MAX_COUNTERS_PER_BANK)
		return hwpmu_sim_refuse("iommu_counters must be from 1 to %d",
					IOMMU_MAX_COUNTERS_PER_BANK);
	if ((iommu_dead | iommu_without_counters) >> iommu_units)
		return hwpmu_sim_refuse("a bit mask names an IOMMU beyond iommu_units");
	return 0;
}

static int add_unit(unsigned int index)
{
	struct unit *unit = &units[index];
	int ret;

	unit->counters = hwpmu_calloc(counters_per_unit(), sizeof(*unit->counters));
	if (!unit->counters)
		return -ENOMEM;
	unit->device.unit = HWPMU_UNIT_IOMMU;
	unit->device.index = index;
	unit->device.ops = &ops;
	ret = hwpmu_sim_device_add(&unit->device);
	unit->added = !ret;
	return ret;
}

static int init(void)
{
	unsigned int i;
	int ret;

	for (i = 0; i < iommu_units; i++) {
		ret = add_unit(i);
		if (ret)
			pr_notice("IOMMU %u has no PMU: %pe\n", i, ERR_PTR(ret));
	}
	return 0;
}

static void stop(void)
{
	unsigned int i;

	for (i = 0; i < iommu_units; i++) {
		if (units[i].added)
			hwpmu_device_remove(&units[i].device);
		hwpmu_free(units[i].counters);
	}
}

const struct hwpmu_sim_unit hwpmu_iommu_sim = {
	.name = "iommu",
	.check = check,
	.init = init,
	.exit = stop,
	.commands = commands,
	.show = show,
};
