/**
 * @file
 * POWER's 24x7 counters, which the hypervisor keeps for chips, cores and virtual CPUs, and the
 * catalog that names them.
 *
 * A catalog's records and their texts are its own, and last until it is closed. Texts are the
 * firmware's bytes: never NULL, and normally ASCII.
 */
#ifndef HWPMU_HV24X7_H
#define HWPMU_HV24X7_H

#include <hwpmu/counter.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Stands where an index would, for "none". */
#define HWPMU_24X7_NONE 0xffffffffU

/** For hwpmu_24x7_opts::partition: the partition that this process runs in. */
#define HWPMU_24X7_THIS_PARTITION 0xffffU

/** What a counter is kept for. The last four count a virtual CPU, by where it was running. */
enum hwpmu_24x7_domain {
	HWPMU_24X7_CHIP = 1, /**< A physical chip. */
	HWPMU_24X7_CORE = 2, /**< A physical core. */
	HWPMU_24X7_VCPU_HOME_CORE = 3, /**< On its home core. */
	HWPMU_24X7_VCPU_HOME_CHIP = 4, /**< On its home chip. */
	HWPMU_24X7_VCPU_HOME_NODE = 5, /**< On its home node. */
	HWPMU_24X7_VCPU_REMOTE_NODE = 6, /**< On another node. */
};

/** Why an event can't be counted. */
enum hwpmu_24x7_skip {
	HWPMU_24X7_USABLE = 0, /**< It can. */
	HWPMU_24X7_SKIP_RESERVED = 1, /**< Its name starts with RESERVED. */
	HWPMU_24X7_SKIP_NO_RECORD = 2, /**< The hypervisor keeps no record of it. */
	HWPMU_24X7_SKIP_BAD_DOMAIN = 3, /**< Its domain is unknown. */
	HWPMU_24X7_SKIP_BAD_NAME = 4, /**< Its name could not be that of a file in sysfs. */
};

/** Flags of hwpmu_24x7_catalog_iter(). */
enum hwpmu_24x7_iter_flag {
	HWPMU_24X7_ITER_SKIPPED = 1 << 0, /**< Also give the events that can't be counted. */
	/** Give core events as hwpmu_24x7_catalog_expand() does. */
	HWPMU_24X7_ITER_EXPAND = 1 << 1,
};

/** A catalog's first page. The counts are of the records that could be read. */
struct hwpmu_24x7_header {
	uint64_t version; /**< Changes whenever the catalog does. */
	uint32_t pages; /**< Its length, in pages of 4,096 bytes. */
	uint32_t event_count; /**< With the skipped ones. */
	uint32_t usable_count; /**< Without them. */
	uint32_t group_count; /**< Groups. */
	uint32_t schema_count; /**< Schemas. */
	uint32_t formula_count; /**< Formulas. */
	uint32_t simulated; /**< 1 if it came from a simulated hypervisor. */
	uint32_t reserved; /**< Zero. */
	char timestamp[24]; /**< When it was built, as YYYYMMDDHHMMSS. */
};

/** An event. */
struct hwpmu_24x7_event {
	const char *name; /**< As in sysfs: the second event of a name is NAME__1, and so on. */
	const char *description; /**< May be empty. */
	const char *long_description; /**< May be empty. */
	uint32_t index; /**< Its place in the catalog, counting skipped events. */
	uint32_t domain; /**< An #hwpmu_24x7_domain, unless it is skipped. */
	uint32_t offset; /**< Of the counter in its domain: perf's `offset` term. */
	uint32_t flags; /**< The firmware's, whose bits are not published. */
	uint32_t group; /**< The index of the group that holds the counter, or #HWPMU_24X7_NONE. */
	uint32_t duplicate; /**< The N of NAME__N, or 0. */
	uint32_t skipped; /**< An #hwpmu_24x7_skip. */
	uint32_t reserved; /**< Zero. */
};

/** A group: the counters that the hypervisor keeps in one record. */
struct hwpmu_24x7_group {
	const char *name; /**< Its name. */
	const char *description; /**< May be empty. */
	uint32_t domain; /**< An #hwpmu_24x7_domain. */
	uint32_t flags; /**< The firmware's. */
	uint32_t record_offset; /**< Where the record starts in its domain. */
	uint32_t record_length; /**< Its length in bytes. */
	uint32_t schema; /**< The index of the record's schema, or #HWPMU_24X7_NONE. */
	uint32_t event_count; /**< How many of `events` are set. */
	uint32_t events[16]; /**< The indexes of the events that it lists. */
};

/** A schema: the layout of a group's record. */
struct hwpmu_24x7_schema {
	uint32_t descriptor; /**< The firmware's number for it. */
	uint32_t version; /**< Changes whenever the layout does. */
	uint32_t field_count; /**< See hwpmu_24x7_catalog_field(). */
};

/** One field of a schema. */
struct hwpmu_24x7_field {
	uint32_t kind; /**< 1 to 31 are counters; from 48 on, times, periods and status. */
	uint32_t offset; /**< Where it starts in the record. */
	uint32_t length; /**< Its length in bytes. */
	uint32_t flags; /**< The firmware's. */
};

/** A formula. */
struct hwpmu_24x7_formula {
	const char *name; /**< Its name. */
	const char *description; /**< May be empty. */
	const char *expression; /**< In infix or postfix notation. */
	const char *unit; /**< Such as "bytes/sec"; may be empty. */
	uint32_t flags; /**< The firmware's. */
	uint32_t reserved; /**< Zero. */
};

/** An open catalog. It never changes, so any number of threads may read it. */
struct hwpmu_24x7_catalog;

/** Options of hwpmu_24x7_catalog_open(). With neither a path nor data, it is this machine's. */
struct hwpmu_24x7_catalog_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t reserved; /**< Zero. */
	const char *path; /**< A file, not under the context's root. */
	const void *data; /**< Or its bytes, which are copied. */
	size_t data_size; /**< How many there are. */
};

/** Receives an event, borrowed until it returns. Non-zero stops the walk. */
typedef int (*hwpmu_24x7_event_fn)(const struct hwpmu_24x7_event *event, void *user);

/**
 * Reads a catalog of up to 16 MiB. If the machine's catalog changes meanwhile, it is read again.
 *
 * Only a bad header fails the call. With damage further on, the records before it stay available,
 * and a call that reaches the damage fails with the record and offset.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The catalog, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -ENODEV if the machine has no 24x7 counters, -EBADMSG if it is not a catalog, -EAGAIN
 *	if it keeps changing, or another negative errno.
 */
HWPMU_API int hwpmu_24x7_catalog_open(struct hwpmu_context *ctx,
				      const struct hwpmu_24x7_catalog_opts *opts,
				      struct hwpmu_24x7_catalog **out, struct hwpmu_error *err);

/** Frees a catalog with its records, or nothing for NULL. */
HWPMU_API void hwpmu_24x7_catalog_close(struct hwpmu_24x7_catalog *catalog);

/**
 * Tells whether a catalog is whole and, if it is the machine's, still current.
 * @return 0, -ESTALE if the machine has another version now, -EBADMSG for damage in any section, or
 *	another negative errno.
 */
HWPMU_API int hwpmu_24x7_catalog_check(const struct hwpmu_24x7_catalog *catalog,
				       struct hwpmu_error *err);

/**
 * Calls `fn` for each usable event in turn, until it returns non-zero.
 * @param catalog The catalog.
 * @param flags #hwpmu_24x7_iter_flag bits.
 * @param fn,user The callback and its argument.
 * @param[out] err Optional.
 * @return How many events it gave; -EBADMSG once it has given all those before a damaged one;
 *	-EINVAL.
 */
HWPMU_API int hwpmu_24x7_catalog_iter(const struct hwpmu_24x7_catalog *catalog, uint32_t flags,
				      hwpmu_24x7_event_fn fn, void *user, struct hwpmu_error *err);

/**
 * Finds a usable event by name, in any case. The catalog owns the event.
 * @return 0; -ENOENT, with the nearest names in the remedy or the reason why the event is skipped;
 *	-EBADMSG if it may lie behind damage; -EINVAL.
 */
HWPMU_API int hwpmu_24x7_catalog_find(const struct hwpmu_24x7_catalog *catalog, const char *name,
				      const struct hwpmu_24x7_event **out, struct hwpmu_error *err);

/**
 * Calls `fn` for a core event in each of its five domains, under names from NAME__PHYSICAL_CORE to
 * NAME__VIRTUAL_PROCESSOR_REMOTE_NODE, which can be counted. Any other event is given once, as it
 * is.
 * @return How many it gave, or an error of hwpmu_24x7_catalog_find().
 */
HWPMU_API int hwpmu_24x7_catalog_expand(const struct hwpmu_24x7_catalog *catalog, const char *name,
					hwpmu_24x7_event_fn fn, void *user,
					struct hwpmu_error *err);

/** Something that hwpmu_24x7_opts::events can name. The library owns it, and may append fields. */
struct hwpmu_24x7_match {
	const char *name; /**< Its name. */
	const char *description; /**< Perhaps empty. */
	const char *unit; /**< A formula's unit, or "". */
	const char *expression; /**< A formula's; NULL for an event. */
	uint32_t domain; /**< An event's #hwpmu_24x7_domain; 0 for a formula. */
	uint32_t reserved; /**< Zero. */
};

/** Receives a match, borrowed until it returns. Non-zero ends the search. */
typedef int (*hwpmu_24x7_match_fn)(const struct hwpmu_24x7_match *match, void *user);

/**
 * Calls `fn` for each formula and countable event whose name and descriptions have all of `words`,
 * in any case; for all if that is NULL. The library's formulas of memory traffic come first.
 * @return How many it gave, or an error of hwpmu_24x7_catalog_iter().
 */
HWPMU_API int hwpmu_24x7_catalog_search(const struct hwpmu_24x7_catalog *catalog, const char *words,
					hwpmu_24x7_match_fn fn, void *user,
					struct hwpmu_error *err);

/** The header, or NULL for no catalog. The catalog owns it. */
HWPMU_API const struct hwpmu_24x7_header *
hwpmu_24x7_catalog_header(const struct hwpmu_24x7_catalog *catalog);

/** The event at `index`, skipped or not; NULL past the last. The catalog owns it. */
HWPMU_API const struct hwpmu_24x7_event *
hwpmu_24x7_catalog_event(const struct hwpmu_24x7_catalog *catalog, size_t index);

/** The group at `index`, or NULL past the last. The catalog owns it. */
HWPMU_API const struct hwpmu_24x7_group *
hwpmu_24x7_catalog_group(const struct hwpmu_24x7_catalog *catalog, size_t index);

/** The schema at `index`, or NULL past the last. The catalog owns it. */
HWPMU_API const struct hwpmu_24x7_schema *
hwpmu_24x7_catalog_schema(const struct hwpmu_24x7_catalog *catalog, size_t index);

/**
 * The field at `index` of the schema at `schema`, or NULL past the last of either. The catalog owns
 * it.
 */
HWPMU_API const struct hwpmu_24x7_field *
hwpmu_24x7_catalog_field(const struct hwpmu_24x7_catalog *catalog, size_t schema, size_t index);

/** The formula at `index`, or NULL past the last. The catalog owns it. */
HWPMU_API const struct hwpmu_24x7_formula *
hwpmu_24x7_catalog_formula(const struct hwpmu_24x7_catalog *catalog, size_t index);

/**
 * Evaluates a formula from values that the caller has.
 * @param catalog The catalog.
 * @param formula The name of one of its formulas, or an expression, which may name them.
 * @param names,values,count The inputs: event counts, and constants such as PB_Freq. NaN is
 *	unknown.
 * @param[out] out The result; NaN on failure.
 * @param[out] err Optional.
 * @return 0; -ENOENT, naming every input that is not known; -EDOM if there is no result, as after a
 *	division by zero; -EINVAL or -E2BIG for a bad expression; -ENOMEM.
 */
HWPMU_API int hwpmu_24x7_catalog_evaluate(const struct hwpmu_24x7_catalog *catalog,
					  const char *formula, const char *const *names,
					  const double *values, size_t count, double *out,
					  struct hwpmu_error *err);

/** Options of hwpmu_24x7_counters_open(). */
struct hwpmu_24x7_opts {
	uint32_t size; /**< The size of this struct. */
	/**
	 * An #hwpmu_24x7_domain. By default, chips for a chip event and cores for a core event;
	 * with a `partition`, all four domains of its virtual CPUs.
	 */
	uint32_t domain;
	/** A partition's id. By default none, or this one where virtual CPUs are counted. */
	uint32_t partition;
	uint32_t reserved; /**< Zero. */
	/**
	 * Up to 256 names of events and formulas, separated by commas or new lines. The default is
	 * the library's own two formulas, memory_read_bytes and memory_write_bytes.
	 */
	const char *events;
	/** Which chips, cores or virtual CPUs, as a list such as "0,2-3"; all by default. */
	const char *indexes;
	/** What the formulas need and the catalog lacks, such as "PB_Freq=2e9,PHB_Freq=5e8". */
	const char *constants;
	/** Any text, which every row of a reading carries as the label "group"; optional. */
	const char *name;
};

/**
 * Opens 24x7 counters, which are stopped. Each chip, core or virtual CPU is a part of the totals.
 * Their values are the named events, then other events that the formulas need, then the formulas.
 * Once the catalog has changed, reading them fails with -ESTALE.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The counters, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -ENODEV outside a PowerVM partition; -EACCES if the partition or the process may not
 *	collect; -ENOENT for an unknown event, formula input, chip, core or virtual CPU; -EINVAL; or
 *	another negative errno.
 */
HWPMU_API int hwpmu_24x7_counters_open(struct hwpmu_context *ctx,
				       const struct hwpmu_24x7_opts *opts,
				       struct hwpmu_counters **out, struct hwpmu_error *err);

/** An #hwpmu_24x7_domain as static text, such as "vcpu_home_core", or "unknown". */
HWPMU_API const char *hwpmu_24x7_domain_name(uint32_t domain);

/** An #hwpmu_24x7_skip as static text, such as "no_record", or "unknown". */
HWPMU_API const char *hwpmu_24x7_skip_name(uint32_t skip);

#ifdef __cplusplus
}
#endif

#endif
