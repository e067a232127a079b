#include "hv24x7/machine.h"

#include <stdio.h>

#include "core/context.h"
#include "diagnose/open.h"
#include "hv24x7/pmu.h"

/* More than the largest POWER machine has of cores. */
#define MAX_PROBED 2048
/* Each number that does not answer costs a failed call, so the search ends after so many. */
#define LONGEST_GAP 256

int hwp_24x7_machine_open(struct hwpmu_context *ctx, struct hwp_24x7_machine *machine,
			  struct hwpmu_error *err)
{
	struct hwpmu_error failure;
	const char *name;
	int rc;

	*machine = (struct hwp_24x7_machine){ .place.pid = -1 };
	rc = hwp_24x7_find_pmu(ctx, &name, err);
	if (rc == 0)
		rc = hwp_pmu_open(ctx, name, &machine->pmu, err);
	if (rc < 0)
		return rc;
	machine->place.cpu = HWP_MAX(hwp_cpuset_next(&machine->pmu.cpus, 0), 0);

	rc = hwpmu_24x7_catalog_open(ctx, NULL, &machine->catalog, &failure);
	if (rc != -ENOENT && rc != -EBADMSG)
		return rc < 0 ? hwp_error_copy(err, &failure) : 0;
	hwp_log(ctx, HWPMU_LOG_WARNING, "%s; using the kernel's names alone", failure.message);
	return 0;
}

void hwp_24x7_machine_close(struct hwp_24x7_machine *machine)
{
	hwpmu_24x7_catalog_close(machine->catalog);
}

int hwp_24x7_encode(const struct hwp_24x7_machine *machine, const char *name,
		    const struct hwp_24x7_address *address, struct hwp_event *out,
		    struct hwpmu_error *err)
{
	const struct hwp_pmu *pmu = &machine->pmu;
	const char *index_term = hwp_24x7_index_term(address->domain);
	uint32_t partition = hwp_24x7_is_virtual(address->domain) ? address->partition : 0;
	struct hwp_field field;
	int rc = hwp_pmu_field(pmu, index_term, &field, err);

	/* The first kernels have one field for all three kinds. */
	if (rc == 0)
		index_term = "starting_index";
	hwp_pmu_event(pmu, name, out);
	if (rc >= 0)
		rc = hwp_pmu_set(pmu, index_term, address->index, &out->attr, err);
	if (rc >= 0)
		rc = hwp_pmu_set(pmu, "domain", address->domain, &out->attr, err);
	if (rc >= 0)
		rc = hwp_pmu_set(pmu, "offset", address->offset, &out->attr, err);
	if (rc >= 0)
		rc = hwp_pmu_set(pmu, "lpar", partition, &out->attr, err);
	return rc;
}

/* 1 or 0. The kernel tries a request at every open, and gives EIO if there is no such place. */
static int answers(const struct hwp_24x7_machine *machine, const char *name,
		   const struct hwp_24x7_address *address, struct hwpmu_error *err)
{
	struct hwp_event event;
	int rc = hwp_24x7_encode(machine, name, address, &event, err);

	if (rc < 0)
		return rc;
	event.attr.disabled = 1;
	rc = hwp_perf_open(machine->pmu.ctx, &event.attr, machine->place, -1);
	hwp_sys_close(rc);
	if (rc >= 0 || rc == -EIO)
		return rc >= 0;
	return hwp_diagnose_open(machine->pmu.ctx, &event, &event.attr, machine->place, rc, err);
}

static int read_count(const struct hwp_24x7_machine *machine, const char *file, uint32_t *count,
		      struct hwpmu_error *err)
{
	struct hwp_path path;
	uint64_t number;
	int rc = hwp_file_read_u64(hwp_24x7_path(&path, machine->pmu.ctx, machine->pmu.name, file),
				   &number);

	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	if (rc == 0 && number > MAX_PROBED)
		return hwp_fail_data(err, "%s is over %d", path.text, MAX_PROBED);
	*count = rc == 0 ? (uint32_t)number : 0;
	return 0;
}

/* How many places the kernel says that the domain has, or 0 if it does not know. */
static int expected_places(const struct hwp_24x7_machine *machine, uint32_t domain,
			   struct hwpmu_error *err)
{
	uint32_t sockets, chips, cores;
	uint64_t count;
	int rc;

	if (hwp_24x7_is_virtual(domain))
		return 0;
	rc = read_count(machine, "interface/sockets", &sockets, err);
	if (rc == 0)
		rc = read_count(machine, "interface/chipspersocket", &chips, err);
	if (rc == 0)
		rc = read_count(machine, "interface/coresperchip", &cores, err);
	/* All three read 1 when firmware has not told the kernel. */
	if (rc < 0 || (sockets == 1 && chips == 1 && cores == 1))
		return rc;

	count = (uint64_t)sockets * chips * (domain == HWPMU_24X7_CORE ? cores : 1);
	if (count > MAX_PROBED)
		return hwp_fail_limit(err, "the machine claims over %d chips or cores", MAX_PROBED);
	return (int)count;
}

static int fail_no_answer(const char *name, const struct hwp_24x7_address *address,
			  struct hwpmu_error *err)
{
	char partition[32] = "";

	if (hwp_24x7_is_virtual(address->domain) && address->partition != HWPMU_24X7_THIS_PARTITION)
		snprintf(partition, sizeof(partition), " of partition %u", address->partition);
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		      "the hypervisor gives no count of %s for %s %u%s", name,
		      hwp_24x7_index_term(address->domain), address->index, partition);
	hwp_remedy(err, "check that it exists; without indexes, all that do are counted");
	return -ENOENT;
}

static int find_listed(const struct hwp_24x7_machine *machine, const char *name,
		       struct hwp_24x7_address address, const char *list, struct hwp_cpuset *out,
		       struct hwpmu_error *err)
{
	if (hwp_cpuset_parse(list, out, NULL) < 0 || !hwp_cpuset_count(out))
		return hwp_fail_input(
			err,
			"the indexes '%.100s' are not a list such as 0,2-3, of numbers "
			"below %d",
			list, HWP_MAX_CPUS);
	HWP_FOR_EACH_CPU(index, out) {
		int rc;

		address.index = (uint32_t)index;
		rc = answers(machine, name, &address, err);
		if (rc <= 0)
			return rc < 0 ? rc : fail_no_answer(name, &address, err);
	}
	return 0;
}

static int fail_too_many(uint32_t domain, struct hwpmu_error *err)
{
	hwp_error_set(err, -E2BIG, HWPMU_REASON_LIMIT,
		      "the hypervisor answers for over %d values of '%s'", MAX_PROBED,
		      hwp_24x7_index_term(domain));
	hwp_remedy(err, "list the indexes to count");
	return -E2BIG;
}

/* Numbers can have gaps, and the kernel's count covers only the machine's first kind of module. */
static int find_by_trying(const struct hwp_24x7_machine *machine, const char *name,
			  struct hwp_24x7_address address, uint32_t expected,
			  struct hwp_cpuset *out, struct hwpmu_error *err)
{
	uint32_t found = 0, end = 0;

	for (address.index = 0; address.index < HWP_MAX(end, expected) + LONGEST_GAP;
	     address.index++) {
		int rc = answers(machine, name, &address, err);

		if (rc < 0)
			return rc;
		if (!rc && expected && found == expected)
			break;
		if (!rc)
			continue;
		if (address.index >= MAX_PROBED)
			return fail_too_many(address.domain, err);
		hwp_cpuset_add(out, (int)address.index);
		found++;
		end = address.index + 1;
	}
	/* Without a count that holds, a gap can't be told from a place that failed to answer. */
	if (!expected || found > expected)
		expected = end;
	if (found && found < expected)
		hwp_log(machine->pmu.ctx, HWPMU_LOG_WARNING,
			"24x7: only %u of %u values of '%s' answer, so the totals are partial",
			found, expected, hwp_24x7_index_term(address.domain));
	return (int)(expected - found);
}

int hwp_24x7_find_indexes(const struct hwp_24x7_machine *machine, const char *name,
			  struct hwp_24x7_address address, const char *list, struct hwp_cpuset *out,
			  struct hwpmu_error *err)
{
	int rc;

	*out = (struct hwp_cpuset){ 0 };
	if (list)
		return find_listed(machine, name, address, list, out, err);

	rc = expected_places(machine, address.domain, err);
	if (rc >= 0)
		rc = find_by_trying(machine, name, address, (uint32_t)rc, out, err);
	address.index = 0;
	return rc >= 0 && !hwp_cpuset_count(out) ? fail_no_answer(name, &address, err) : rc;
}
