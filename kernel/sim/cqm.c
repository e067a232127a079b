// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A simulated last-level cache for each package. A script loads working sets. As in a real cache,
 * their lines are charged to the RMID that the loading CPU carried, until they are evicted.
 */
#include <linux/bitfield.h>
#include <linux/topology.h>

#include "../drivers/cqm/cqm.h"
#include "sim.h"

#define MAX_DOMAINS 16
#define MAX_SETS 1024
#define UNIT_BYTES 64U
#define CACHE_BYTES (32U << 20)

static unsigned int cqm_rmids = 64;
module_param(cqm_rmids, uint, 0444);
MODULE_PARM_DESC(cqm_rmids, "RMIDs of the simulated cache, counting RMID 0 (2 to 1024)");

struct working_set {
	u32 rmid;
	u32 units;
};

struct cache {
	struct working_set sets[MAX_SETS];
	u32 loaded[CQM_MAX_RMIDS]; /* the sets, added up by RMID */
	u32 lingering[CQM_MAX_RMIDS];
	u64 fault; /* the counter's error or unavailable bit */
};

struct registers {
	u64 evtsel;
	u64 assoc;
};

static struct cache *caches;
static struct registers __percpu *registers;
static bool resctrl_mounted;
static atomic_t mount_at_next_read;
static atomic_t bad_accesses;

static u32 sim_cache_id(void)
{
	return (u32)topology_physical_package_id(raw_smp_processor_id()) % MAX_DOMAINS;
}

static void sim_describe(struct hwpmu_cqm_geometry *geometry)
{
	geometry->rmids = cqm_rmids;
	geometry->unit = UNIT_BYTES;
	geometry->cache_size = CACHE_BYTES;
}

static u64 read_counter(u64 evtsel)
{
	const struct cache *cache = &caches[sim_cache_id()];
	u32 rmid = FIELD_GET(CQM_EVTSEL_RMID, evtsel);

	if (rmid >= cqm_rmids || FIELD_GET(CQM_EVTSEL_EVENT, evtsel) != CQM_EVTSEL_OCCUPANCY)
		return CQM_CTR_ERROR;
	return READ_ONCE(cache->fault) |
	       ((u64)READ_ONCE(cache->loaded[rmid]) + READ_ONCE(cache->lingering[rmid]));
}

static u64 sim_read(u32 msr)
{
	const struct registers *own = this_cpu_ptr(registers);

	switch (msr) {
	case CQM_MSR_EVTSEL:
		return own->evtsel;
	case CQM_MSR_CTR:
		if (atomic_xchg(&mount_at_next_read, 0))
			WRITE_ONCE(resctrl_mounted, true);
		return read_counter(own->evtsel);
	case CQM_MSR_ASSOC:
		return own->assoc;
	default:
		atomic_inc(&bad_accesses);
		return 0;
	}
}

/* What would fault on a real processor is counted. */
static void sim_write(u32 msr, u64 value)
{
	struct registers *own = this_cpu_ptr(registers);

	if (msr == CQM_MSR_EVTSEL && !(value & ~(CQM_EVTSEL_EVENT | CQM_EVTSEL_RMID)))
		own->evtsel = value;
	else if (msr == CQM_MSR_ASSOC && FIELD_GET(CQM_ASSOC_RMID, value) < cqm_rmids)
		WRITE_ONCE(own->assoc, value);
	else
		atomic_inc(&bad_accesses);
}

static bool sim_resctrl_mounted(void)
{
	return READ_ONCE(resctrl_mounted);
}

static const struct hwpmu_cqm_ops sim_ops = {
	.describe = sim_describe,
	.cache_id = sim_cache_id,
	.read = sim_read,
	.write = sim_write,
	.resctrl_mounted = sim_resctrl_mounted,
};

static struct hwpmu_device device = {
	.unit = HWPMU_UNIT_CQM,
	.ops = &sim_ops,
};

static int parse_units(const char *word, u32 *units)
{
	u64 bytes;
	int ret = hwpmu_sim_number(word, "BYTES", CACHE_BYTES, &bytes);

	if (ret)
		return ret;
	if ((u32)bytes % UNIT_BYTES)
		return hwpmu_sim_refuse("BYTES must be a multiple of %u, not %llu", UNIT_BYTES,
					bytes);
	*units = (u32)bytes / UNIT_BYTES;
	return 0;
}

static void replace_set(struct cache *cache, unsigned int index, u32 rmid, u32 units)
{
	struct working_set *set = &cache->sets[index];
	u32 *loaded = cache->loaded;

	/* One store for each RMID, so that a reader never sees a reloaded set as missing. */
	if (set->rmid != rmid)
		WRITE_ONCE(loaded[set->rmid], loaded[set->rmid] - set->units);
	WRITE_ONCE(loaded[rmid], loaded[rmid] + units - (set->rmid == rmid ? set->units : 0));
	*set = (struct working_set){ .rmid = rmid, .units = units };
}

static int fill(int argc, char **argv)
{
	u32 units = 0, rmid;
	u64 set;
	int ret;

	ret = hwpmu_sim_number(argv[0], "SET", MAX_SETS - 1, &set) ?: parse_units(argv[1], &units);
	if (ret)
		return ret;
	preempt_disable();
	rmid = FIELD_GET(CQM_ASSOC_RMID, READ_ONCE(this_cpu_ptr(registers)->assoc));
	replace_set(&caches[sim_cache_id()], set, rmid, units);
	preempt_enable();
	return 0;
}

static int evict(int argc, char **argv)
{
	u64 first = 0, last = MAX_SETS - 1;
	unsigned int domain, set;

	if (argc) {
		int ret = hwpmu_sim_number(argv[0], "SET", MAX_SETS - 1, &first);

		if (ret)
			return ret;
		last = first;
	}
	for (domain = 0; domain < MAX_DOMAINS; domain++) {
		for (set = first; set <= last; set++)
			replace_set(&caches[domain], set, 0, 0);
	}
	return 0;
}

static int linger(int argc, char **argv)
{
	u64 domain, rmid;
	u32 units = 0;
	int ret;

	ret = hwpmu_sim_number(argv[0], "DOMAIN", MAX_DOMAINS - 1, &domain);
	if (!ret)
		ret = hwpmu_sim_number(argv[1], "RMID", cqm_rmids - 1, &rmid);
	if (!ret)
		ret = parse_units(argv[2], &units);
	if (!ret)
		WRITE_ONCE(caches[domain].lingering[rmid], units);
	return ret;
}

static int fault(int argc, char **argv)
{
	u64 domain, bit;
	int ret = hwpmu_sim_number(argv[0], "DOMAIN", MAX_DOMAINS - 1, &domain);

	if (ret)
		return ret;
	if (!strcasecmp(argv[1], "none"))
		bit = 0;
	else if (!strcasecmp(argv[1], "error"))
		bit = CQM_CTR_ERROR;
	else if (!strcasecmp(argv[1], "unavailable"))
		bit = CQM_CTR_UNAVAILABLE;
	else
		return hwpmu_sim_refuse("a fault is none, error or unavailable, not '%.40s'",
					argv[1]);
	WRITE_ONCE(caches[domain].fault, bit);
	return 0;
}

struct assoc_change {
	u64 mask;
	u64 value;
};

static void change_assoc(void *data)
{
	const struct assoc_change *change = data;
	struct registers *own = this_cpu_ptr(registers);

	WRITE_ONCE(own->assoc, (own->assoc & ~change->mask) | change->value);
}

static int assoc(int argc, char **argv)
{
	struct assoc_change change = { .mask = argc > 2 ? U64_MAX : CQM_ASSOC_CLOSID };
	u64 cpu, closid, rmid = 0;
	int ret;

	ret = hwpmu_sim_number(argv[0], "CPU", nr_cpu_ids - 1, &cpu);
	if (!ret)
		ret = hwpmu_sim_number(argv[1], "CLOSID", U32_MAX, &closid);
	if (!ret && argc > 2)
		ret = hwpmu_sim_number(argv[2], "RMID", cqm_rmids - 1, &rmid);
	if (ret)
		return ret;
	change.value = FIELD_PREP(CQM_ASSOC_CLOSID, closid) | rmid;
	if (smp_call_function_single(cpu, change_assoc, &change, true))
		return hwpmu_sim_refuse("CPU %llu is offline", cpu);
	return 0;
}

static int resctrl(int argc, char **argv)
{
	u64 mounted;
	int ret = hwpmu_sim_number(argv[0], "MOUNTED", 1, &mounted);

	if (!ret)
		WRITE_ONCE(resctrl_mounted, mounted);
	return ret;
}

static int resctrl_during_read(int argc, char **argv)
{
	atomic_set(&mount_at_next_read, 1);
	return 0;
}

static const struct hwpmu_sim_command commands[] = {
	{ "fill", "SET BYTES", 2, 2, fill },
	{ "evict", "[SET]", 0, 1, evict },
	{ "linger", "DOMAIN RMID BYTES", 3, 3, linger },
	{ "fault", "DOMAIN none|error|unavailable", 2, 2, fault },
	{ "assoc", "CPU CLOSID [RMID]", 2, 3, assoc },
	{ "resctrl", "MOUNTED", 1, 1, resctrl },
	{ "resctrl_during_read", "", 0, 0, resctrl_during_read },
	{},
};

static void show(struct seq_file *out)
{
	unsigned int cpu;

	seq_printf(out, "rmids %u\nunit_bytes %u\ncache_bytes %u\n", cqm_rmids, UNIT_BYTES,
		   CACHE_BYTES);
	seq_printf(out, "bad_accesses %d\n", atomic_read(&bad_accesses));
	for_each_possible_cpu(cpu) {
		u64 value = READ_ONCE(per_cpu_ptr(registers, cpu)->assoc);

		seq_printf(out, "cpu%u_rmid %llu\n", cpu, FIELD_GET(CQM_ASSOC_RMID, value));
		seq_printf(out, "cpu%u_closid %llu\n", cpu, FIELD_GET(CQM_ASSOC_CLOSID, value));
	}
}

static int check_parameters(void)
{
	if (cqm_rmids < 2 || cqm_rmids > CQM_MAX_RMIDS)
		return hwpmu_sim_refuse("cqm_rmids must be from 2 to %d, not %u", CQM_MAX_RMIDS,
					cqm_rmids);
	return 0;
}

static void free_hardware(void)
{
	hwpmu_free_percpu(registers);
	hwpmu_free(caches);
}

static int sim_init(void)
{
	int ret;

	caches = hwpmu_calloc(MAX_DOMAINS, sizeof(*caches));
	registers = hwpmu_alloc_percpu(struct registers);
	ret = caches && registers ? hwpmu_sim_device_add(&device) : -ENOMEM;
	if (ret)
		free_hardware();
	return ret;
}

static void sim_exit(void)
{
	hwpmu_device_remove(&device);
	free_hardware();
}

const struct hwpmu_sim_unit hwpmu_cqm_sim = {
	.name = "cqm",
	.check = check_parameters,
	.init = sim_init,
	.exit = sim_exit,
	.commands = commands,
	.show = show,
};
