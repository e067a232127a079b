// SPDX-License-Identifier: GPL-2.0
/*
 * PowerVM, as Linux's own hv-24x7 driver sees it. The build renames the driver's two ways into
 * firmware to model_hcall() and model_sysparm().
 *
 * Until a catalog is written to /proc/model_catalog there are no 24x7 calls, as under KVM. The
 * first one starts the driver as a boot would; later ones are updates of the firmware.
 * /proc/model_hypervisor takes one command for each write:
 *
 *   reset                                    forgets all that follows
 *   add DOMAIN PARTITION INDEX OFFSET N      adds to a counter; a chip or core has partition 0
 *   rate DOMAIN PARTITION INDEX OFFSET N     makes it count N each microsecond
 *   collect 0|1                              "Enable Performance Information Collection"
 *   fail 0|1                                 makes every request for counts fail
 *   remove DOMAIN INDEX                      one chip, core or virtual CPU no longer answers
 */
#include <linux/kallsyms.h>
#include <linux/mm.h>
#include <linux/proc_fs.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/stdarg.h>
#include <linux/string.h>
#include <linux/unaligned.h>

#include <asm/hvcall.h>
#include <asm/papr-sysparm.h>

enum {
	SOCKETS = 2,
	CHIPS_PER_SOCKET = 1,
	CORES_PER_CHIP = 3,
	VIRTUAL_CPUS = 2,
	OWN_PARTITION = 5,
	OTHER_PARTITION = 9,
	THIS_PARTITION = 0xffff,
	CHIP = 1,
	CORE = 2,
	LAST_DOMAIN = 6,
	CATALOG_PAGE = 4096,
	CATALOG_VERSION_AT = 8,
	MAX_COUNTERS = 512,
};

/* Counters have run since power-on, so none starts near zero. */
#define FIRST_COUNT BIT_ULL(60)

/* Version 2 of the interface, that of POWER9. */
struct request_24x7 {
	u8 domain, unused;
	__be16 size;
	__be32 offset;
	__be16 partition, partitions, index, indexes;
	u8 rest[16];
} __packed;

struct requests {
	u8 version, count, unused[14];
	struct request_24x7 items[];
} __packed;

/* With its one element. */
struct result {
	u8 request, is_complete;
	__be16 elements, size, unused;
	__be16 partition, index;
	u8 rest[12];
	__be64 count;
} __packed;

struct results {
	u8 version, count, unused, failed_request;
	u8 detail[12];
	u8 catalog_version[8], rest[8];
	struct result items[];
} __packed;

struct capabilities {
	u8 request[18];
	u8 version_in, version_out, unused[12];
	u8 may_collect;
} __packed;

struct address {
	u32 domain, partition, index, offset;
};

struct counter {
	struct address address;
	u64 count, rate;
};

static DEFINE_RAW_SPINLOCK(lock);
static u8 *catalog;
static size_t catalog_size;
static struct {
	struct counter counters[MAX_COUNTERS];
	size_t used;
	u32 removed[LAST_DOMAIN + 1]; /* a bit for each index */
	bool is_denied, is_failing;
} script;

long model_hcall(unsigned long opcode, ...);
int model_sysparm(papr_sysparm_t parameter, struct papr_sysparm_buf *out);

static struct counter *find_counter(const struct address *address)
{
	for (size_t i = 0; i < script.used; i++)
		if (!memcmp(&script.counters[i].address, address, sizeof(*address)))
			return &script.counters[i];
	return NULL;
}

static bool exists(const struct address *address)
{
	u32 places = SOCKETS * CHIPS_PER_SOCKET * (address->domain == CORE ? CORES_PER_CHIP : 1);

	if (address->domain < CHIP || address->domain > LAST_DOMAIN)
		return false;
	if (address->domain > CORE) {
		if (address->partition != OWN_PARTITION && address->partition != OTHER_PARTITION)
			return false;
		places = VIRTUAL_CPUS;
	}
	return address->index < places && !(script.removed[address->domain] & BIT(address->index));
}

static long answer(const struct request_24x7 *request, u64 microseconds, struct result *out)
{
	struct address address = { request->domain, be16_to_cpu(request->partition),
				   be16_to_cpu(request->index), be32_to_cpu(request->offset) };
	const struct counter *counter;
	u64 count = FIRST_COUNT;

	if (script.is_denied && (address.domain <= CORE || address.partition != THIS_PARTITION))
		return H_AUTHORITY;
	if (address.domain <= CORE)
		address.partition = 0;
	else if (address.partition == THIS_PARTITION)
		address.partition = OWN_PARTITION;
	if (!exists(&address) || be16_to_cpu(request->size) != sizeof(count))
		return H_PARAMETER;
	counter = find_counter(&address);
	if (counter)
		count += counter->count + counter->rate * microseconds;
	*out = (struct result){
		.is_complete = 1,
		.elements = cpu_to_be16(1),
		.size = request->size,
		.partition = cpu_to_be16(address.partition),
		.index = request->index,
		.count = cpu_to_be64(count),
	};
	return H_SUCCESS;
}

static long get_counts(const struct requests *in, struct results *out, size_t out_size)
{
	u64 microseconds = sched_clock() / NSEC_PER_USEC;

	if (script.is_failing)
		return H_HARDWARE;
	if (in->version != 2 || struct_size(out, items, in->count) > out_size)
		return H_PARAMETER;
	for (u8 i = 0; i < in->count; i++) {
		long status = answer(&in->items[i], microseconds, &out->items[i]);

		if (status != H_SUCCESS) {
			out->failed_request = i;
			return status;
		}
		out->items[i].request = i;
	}
	out->version = in->version;
	out->count = in->count;
	memcpy(out->catalog_version, catalog + CATALOG_VERSION_AT, sizeof(out->catalog_version));
	return H_SUCCESS;
}

static long get_capabilities(struct capabilities *out)
{
	out->version_out = 8;
	out->may_collect = !script.is_denied;
	return H_SUCCESS;
}

static long get_catalog_page(void *out, u64 version, unsigned long page)
{
	if (page >= catalog_size / CATALOG_PAGE ||
	    (version && version != get_unaligned_be64(catalog + CATALOG_VERSION_AT)))
		return H_PARAMETER;
	memcpy(out, catalog + page * CATALOG_PAGE, CATALOG_PAGE);
	return H_SUCCESS;
}

static long serve(unsigned long opcode, va_list arguments)
{
	void *buffer = __va(va_arg(arguments, unsigned long));
	unsigned long second = va_arg(arguments, unsigned long), third;

	if (opcode == H_GET_PERF_COUNTER_INFO)
		return get_capabilities(buffer);
	third = va_arg(arguments, unsigned long);
	if (opcode == H_GET_24X7_CATALOG_PAGE)
		return get_catalog_page(buffer, second, third);
	if (opcode == H_GET_24X7_DATA)
		return get_counts(buffer, __va(third), va_arg(arguments, int));
	return H_FUNCTION;
}

long model_hcall(unsigned long opcode, ...)
{
	va_list arguments;
	long status;

	guard(raw_spinlock_irqsave)(&lock);
	va_start(arguments, opcode);
	status = catalog ? serve(opcode, arguments) : H_FUNCTION;
	va_end(arguments);
	return status;
}

/* The driver asks only for the processor modules; there is one kind of them. */
int model_sysparm(papr_sysparm_t parameter, struct papr_sysparm_buf *out)
{
	static const u16 modules[] = { 1, SOCKETS, CHIPS_PER_SOCKET, CORES_PER_CHIP };

	out->len = cpu_to_be16(sizeof(modules));
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		put_unaligned_be16(modules[i], out->val + 2 * i);
	return 0;
}

static int change_counter(const struct address *address, bool is_rate, u64 number)
{
	struct counter *counter = find_counter(address);

	if (!exists(address) || (!counter && script.used == MAX_COUNTERS))
		return -EINVAL;
	if (!counter)
		counter = &script.counters[script.used++];
	counter->address = *address;
	if (is_rate)
		counter->rate = number;
	else
		counter->count += number;
	return 0;
}

static int obey(const char *command)
{
	struct address at;
	char verb[8];
	u64 number;

	guard(raw_spinlock_irqsave)(&lock);
	if (sscanf(command, "%7s %u %u %u %u %llu", verb, &at.domain, &at.partition, &at.index,
		   &at.offset, &number) == 6 &&
	    (!strcmp(verb, "add") || !strcmp(verb, "rate")))
		return change_counter(&at, !strcmp(verb, "rate"), number);
	if (sysfs_streq(command, "reset"))
		memset(&script, 0, sizeof(script));
	else if (sscanf(command, "collect %llu", &number) == 1)
		script.is_denied = !number;
	else if (sscanf(command, "fail %llu", &number) == 1)
		script.is_failing = number;
	else if (sscanf(command, "remove %u %u", &at.domain, &at.index) == 2 &&
		 at.domain <= LAST_DOMAIN && at.index < 32)
		script.removed[at.domain] |= BIT(at.index);
	else
		return -EINVAL;
	return 0;
}

static ssize_t write_command(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char *command = memdup_user_nul(text, size);
	int rc;

	if (IS_ERR(command))
		return PTR_ERR(command);
	rc = obey(command);
	kfree(command);
	return rc < 0 ? rc : size;
}

/* At boot it found no hypervisor, and gave up before it had changed anything. */
static int start_driver(void)
{
	initcall_t start = (initcall_t)kallsyms_lookup_name("hv_24x7_init");

	return start ? start() : -ENOENT;
}

static ssize_t write_catalog(struct file *file, const char __user *bytes, size_t size, loff_t *at)
{
	u8 *other = size >= CATALOG_PAGE ? memdup_user(bytes, size) : ERR_PTR(-EINVAL);
	int rc;

	if (IS_ERR(other))
		return PTR_ERR(other);
	scoped_guard(raw_spinlock_irqsave, &lock)
	{
		swap(catalog, other);
		catalog_size = size;
	}
	rc = other ? 0 : start_driver();
	kfree(other);
	return rc < 0 ? rc : size;
}

static int __init add_files(void)
{
	static const struct proc_ops commands = { .proc_write = write_command };
	static const struct proc_ops catalogs = { .proc_write = write_catalog };

	/* Tests go on scripting after they have given up root. */
	if (!proc_create("model_hypervisor", 0222, NULL, &commands) ||
	    !proc_create("model_catalog", 0222, NULL, &catalogs))
		return -ENOMEM;
	return 0;
}
late_initcall(add_files);
