#include "stream/replay/parts.h"

#include <string.h>

#include "core/parse.h"
#include "os/destination.h"
#include "os/file.h"

#define PREFIX "data."

static int count_parts(const char *folder)
{
	struct hwp_names names;
	uint64_t number;
	int count = 0, rc = hwp_dir_list(folder, &names);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < names.count; i++)
		count += hwp_starts_with(names.items[i], PREFIX) &&
			 hwp_parse_u64(names.items[i] + strlen(PREFIX), 10, &number);
	hwp_names_free(&names);
	return count;
}

static int fail_no_parts(struct hwpmu_error *err)
{
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "it is only the index of a recording made with --threads");
	hwp_remedy(err,
		   "give the path of the whole folder, with its files data.0, data.1 and so on");
	return -EOPNOTSUPP;
}

int hwp_open_parts(struct hwp_input *input, const char *index_path, struct hwpmu_error *err)
{
	struct hwp_path path;
	int length, count;

	if (!index_path || !input->is_file)
		return fail_no_parts(err);
	length = hwp_folder_length(index_path);
	count = count_parts(hwp_path(&path, NULL, "%.*s.", length, index_path));
	if (count < 0)
		return hwp_fail_system(err, count, "can't list its folder");
	for (int i = 0; i < count; i++) {
		int rc;

		hwp_path(&path, NULL, "%.*s" PREFIX "%d", length, index_path, i);
		rc = hwp_input_add_part(
			input, hwp_hold_file(hwp_sys_open(path.text, O_RDONLY | O_NONBLOCK, 0)));
		if (rc < 0)
			return hwp_fail_system(err, rc, "can't read its part " PREFIX "%d", i);
	}
	return count ? 0 : fail_no_parts(err);
}
