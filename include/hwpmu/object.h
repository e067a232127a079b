/**
 * @file
 * A registry of data objects, by which profiles rank memory samples.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC, like those of live samples, and 0 means now. The
 * registry remembers what held each address when, so an object keeps its samples after it is freed.
 *
 * It frees retired objects that no sample can refer to; the manual's page on JIT code says when.
 */
#ifndef HWPMU_OBJECT_H
#define HWPMU_OBJECT_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A registry of data objects. Any number of threads may use it at once, though not from a signal
 * handler.
 */
struct hwpmu_objects;

/** Options of hwpmu_objects_open(). */
struct hwpmu_objects_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t pid; /**< The process that holds the objects; the caller by default. */
};

/** A field of an object's elements. Its size is fixed. */
struct hwpmu_object_field {
	uint32_t offset; /**< From the start of an element. */
	uint32_t length; /**< Its bytes. */
	const char *name; /**< Its name. */
};

/** An object to register. All that it points to is copied. */
struct hwpmu_object {
	uint32_t size; /**< The size of this struct. */
	uint32_t field_count; /**< The length of `fields`; at most 65,535. */
	uint64_t address; /**< Its first byte. */
	uint64_t length; /**< Its bytes. */
	uint64_t time; /**< Since when. */
	uint64_t element_size; /**< The stride of an array; by default it is one element. */
	const char *name; /**< At most 65,535 bytes. Objects of one name and layout rank as one. */
	const struct hwpmu_object_field *fields; /**< In any order, without overlap; optional. */
};

/**
 * What hwpmu_objects_find() found. The texts last as long as the registry, and the id keeps its
 * meaning, unless the match is given to hwpmu_objects_release_match().
 */
struct hwpmu_object_match {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t id; /**< From 0 up; the same for objects of one name and layout. */
	uint64_t address; /**< The object's first byte. */
	uint64_t length; /**< Its bytes. */
	uint64_t element; /**< The index of the element that holds the address. */
	uint32_t field_index; /**< The field's place, by rising offset; UINT32_MAX for none. */
	uint32_t field_offset; /**< Its offset in an element. */
	const char *name; /**< The object's name. */
	const char *field; /**< The field's name; NULL for padding, or without a layout. */
};

/**
 * Opens an empty registry. Give it to a profile through its options.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The registry, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL for bad options, or -ENOMEM.
 */
HWPMU_API int hwpmu_objects_open(struct hwpmu_context *ctx, const struct hwpmu_objects_opts *opts,
				 struct hwpmu_objects **out, struct hwpmu_error *err);

/**
 * Registers an object; do so before it is touched. It retires older objects that it overlaps,
 * unless it lies wholly inside them; so register an arena before what is in it.
 * @return 0; -EINVAL, -E2BIG past a limit, -EPERM in a forked child, or -ENOMEM.
 */
HWPMU_API int hwpmu_objects_add(struct hwpmu_objects *objects, const struct hwpmu_object *object,
				struct hwpmu_error *err);

/**
 * Says that the newest object which starts at `address` is gone since `time`.
 * @return 0, -ENOENT if no object starts there, -EINVAL, or -EPERM in a forked child.
 */
HWPMU_API int hwpmu_objects_retire(struct hwpmu_objects *objects, uint64_t address, uint64_t time,
				   struct hwpmu_error *err);

/**
 * Finds the object and the field that held `address` at `time`.
 * @return 1 with `out` filled in, 0 if none did or it has been freed, -EINVAL, or -EPERM
 *	in a forked child.
 */
HWPMU_API int hwpmu_objects_find(struct hwpmu_objects *objects, uint64_t address, uint64_t time,
				 struct hwpmu_object_match *out, struct hwpmu_error *err);

/**
 * Gives back the texts of a match, and sets them to NULL, so that they can be freed with their
 * object. Of a match and its copies, release only one. A match without texts is left as it is.
 * @return 0; -EINVAL, as for the match of another registry; or -EPERM in a forked child.
 */
HWPMU_API int hwpmu_objects_release_match(struct hwpmu_objects *objects,
					  struct hwpmu_object_match *match,
					  struct hwpmu_error *err);

/** Releases a registry, or nothing for NULL. Profiles that use it keep it alive. */
HWPMU_API void hwpmu_objects_close(struct hwpmu_objects *objects);

#ifdef __cplusplus
}
#endif

#endif
