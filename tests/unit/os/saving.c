#include "saving.h"

#include <dirent.h>
#include <unistd.h>

#include "os/new_file.h"
#include "os/save.h"
#include "os/sys.h"
#include "support/tree.h"

static int write_part(struct hwp_new_file *file, const char *text, size_t start, size_t end)
{
	return hwp_new_file_can_seek(file)
		       ? hwp_new_file_write_at(file, text + start, end - start, start)
		       : hwp_new_file_append(file, text + start, end - start);
}

int save_text(enum way way, const char *path, const char *text, struct hwpmu_error *err)
{
	size_t size = strlen(text);
	struct hwp_new_file file;
	int rc;

	if (way == AT_ONCE)
		return hwp_save(path, text, size, err);
	rc = hwp_new_file_open(&file, path, false, err);
	if (rc < 0)
		return rc;
	rc = write_part(&file, text, 0, size / 2);
	if (rc == 0)
		rc = write_part(&file, text, size / 2, size);
	if (rc == 0)
		return hwp_new_file_commit(&file, err);
	hwp_new_file_fail(&file, rc, err);
	hwp_new_file_abandon(&file);
	return rc;
}

const char *content_of(const char *path)
{
	static char bytes[1 << 20];
	FILE *file = fopen(path, "re");

	ck_assert_msg(file, "can't read %s", path);
	bytes[fread(bytes, 1, sizeof(bytes) - 1, file)] = '\0';
	fclose(file);
	return test_format("%s", bytes);
}

const char *long_text(size_t length)
{
	char *text = (char *)test_format("%*s", (int)length, "");

	for (size_t i = 0; i < length; i++)
		text[i] = (char)('a' + i % 23);
	return text;
}

const char *old_file(const char *folder, const char *content, int mode)
{
	const char *path = test_format("%s/file", folder);

	tree_write(folder, "file", content);
	ck_assert_int_eq(chmod(path, (mode_t)mode), 0);
	return path;
}

int count_files(const char *folder)
{
	DIR *entries = opendir(folder);
	int count = -2;

	ck_assert_ptr_nonnull(entries);
	while (readdir(entries))
		count++;
	closedir(entries);
	return count;
}
