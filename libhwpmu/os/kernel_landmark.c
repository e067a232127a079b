#include "os/kernel_landmark.h"

#include <string.h>

#include "core/parse.h"
#include "os/file.h"

/* The landmarks come right after the variables that each CPU has. */
#define KALLSYMS_START_BYTES (128 << 10)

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
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/kallsyms"), KALLSYMS_START_BYTES,
				   &start);

	*address = address_before(&start, " _text\n");
	*name = *address ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
	if (!*address)
		*address = address_before(&start, " _stext\n");
	hwp_text_free(&start);
	return rc == -ENOMEM ? rc : 0;
}
