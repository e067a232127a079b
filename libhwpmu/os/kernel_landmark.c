#include "os/kernel_landmark.h"

#include <string.h>

#include "core/parse.h"
#include "os/file.h"

/* The landmarks come first, or right after the variables that each CPU has. Each line is dear. */
#define FIRST_BYTES (4 << 10)
#define MOST_BYTES (100 << 10)

static uint64_t address_before(const struct hwp_text *text, const char *line_end)
{
	const char *at = text->length ? strstr(text->data, line_end) : NULL;
	uint64_t address;

	while (at && at > text->data && at[-1] != '\n')
		at--;
	return at && hwp_scan_u64(&at, 16, &address) ? address : 0;
}

int hwp_kernel_landmark(const struct hwpmu_context *ctx, uint64_t *address, const char **name)
{
	struct hwp_text start = { 0 };
	struct hwp_path path;
	int rc = -EFBIG;

	hwp_path(&path, ctx, "/proc/kallsyms");
	for (size_t limit = FIRST_BYTES; rc == -EFBIG && limit <= MOST_BYTES; limit *= 5) {
		start.length = 0;
		rc = hwp_file_read_all(path.text, limit, &start);
		if (start.length && strstr(start.data, " _stext\n"))
			break;
	}
	*address = address_before(&start, " _text\n");
	*name = *address ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
	if (!*address)
		*address = address_before(&start, " _stext\n");
	hwp_text_free(&start);
	return rc == -ENOMEM ? rc : 0;
}
