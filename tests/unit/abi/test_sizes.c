/* Programs built with other versions' headers pass smaller or larger structs than ours. */
#include <sys/mman.h>
#include <unistd.h>

#include "calls.h"

#define MOST_BYTES 512
#define LATER_BYTES 16
#define RUBBISH 0xa5

static void set_size(uint8_t *sized, size_t size)
{
	memcpy(sized, &(uint32_t){ (uint32_t)size }, sizeof(uint32_t));
}

/* A struct that ends where memory does, so that touching one byte more is a crash. */
static uint8_t *at_the_edge(size_t size, int fill)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	uint8_t *start =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *sized = start + page - size;

	ck_assert_ptr_ne(start, MAP_FAILED);
	ck_assert_int_eq(mprotect(start + page, page, PROT_NONE), 0);
	memset(sized, fill, size);
	set_size(sized, size);
	return sized;
}

/* The example's first `used` bytes, in a struct of `size` bytes. */
static uint8_t *input(const struct sized_call *c, size_t used, size_t size)
{
	uint8_t *sized = at_the_edge(size, 0);

	memcpy(sized, c->example, used);
	set_size(sized, size);
	return sized;
}

/* Profiles and resolvers need elfutils. */
static bool is_left_out(int rc)
{
	return !HWP_HAVE_ELFUTILS && rc < 0 && err.reason == HWPMU_REASON_NOT_BUILT;
}

static void check_older_input(const struct sized_call *c)
{
	for (size_t size = c->alignment; size < c->size; size += c->alignment) {
		int with_zeros = c->call(input(c, size, c->size));
		const char *message = test_format("%s", with_zeros < 0 ? err.message : "");

		ck_assert_int_eq(c->call(input(c, size, size)), with_zeros);
		ck_assert_str_eq(with_zeros < 0 ? err.message : "", message);
	}
}

static void check_newer_input(const struct sized_call *c)
{
	uint8_t *newer = input(c, c->size, c->size + LATER_BYTES);
	int rc = c->call(input(c, c->size, c->size));

	if (is_left_out(rc))
		return;
	/* The machine here has no 24x7 counters. */
	ck_assert_msg(rc >= 0 || strstr(c->name, "24x7"), "%s: %s", c->name, err.message);
	ck_assert_int_eq(c->call(newer), rc);
	newer[c->size + LATER_BYTES - 1] = 1;
	ASSERT_FAILS(c->call(newer), HWPMU_REASON_UNSUPPORTED, "newer than hwpmu");
}

static void check_output(const struct sized_call *c)
{
	uint8_t expected[MOST_BYTES] = { 0 }, *whole = at_the_edge(c->size, RUBBISH);
	int rc = c->call(whole);

	if (is_left_out(rc))
		return;
	ck_assert_msg(rc >= 0, "%s: %s", c->name, err.message);
	ck_assert_uint_le(c->size + LATER_BYTES, MOST_BYTES);
	ck_assert_uint_ne(whole[c->size - 1], RUBBISH);
	memcpy(expected, whole, c->size);
	for (size_t size = c->alignment; size <= c->size + LATER_BYTES; size += c->alignment) {
		uint8_t *sized = at_the_edge(size, RUBBISH);

		ck_assert_int_eq(c->call(sized), rc);
		set_size(expected, size);
		ck_assert_msg(!memcmp(sized, expected, size), "%s differs at size %zu", c->name,
			      size);
	}
}

TEST_EACH(missing_fields_are_defaults_and_unknown_ones_are_zero, SIZED_CALL_COUNT)
{
	const struct sized_call *c = &sized_calls[_i];

	sized_calls_prepare();
	if (c->example) {
		check_older_input(c);
		check_newer_input(c);
	} else {
		check_output(c);
	}
}

#define SPARE(type)                                            \
	{                                                      \
#type, offsetof(struct hwpmu_##type, reserved) \
	}

static const struct {
	const char *name;
	size_t offset;
} spares[] = { SPARE(sampler_opts), SPARE(replay_opts), SPARE(lbr_opts), SPARE(lbr_registers),
	       SPARE(jit_code) };

/* It must stay free for later versions. */
TEST_EACH(a_reserved_pointer_must_be_null, LENGTH(spares))
{
	const struct sized_call *c = sized_calls;
	uint8_t *sized;

	sized_calls_prepare();
	while (strcmp(c->name, spares[_i].name) != 0)
		c++;
	sized = input(c, c->size, c->size);
	sized[spares[_i].offset] = 1;
	ASSERT_FAILS(c->call(sized), HWPMU_REASON_BAD_INPUT, "reserved");
}
