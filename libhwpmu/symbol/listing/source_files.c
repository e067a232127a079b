#include "symbol/listing/source_files.h"

#include "symbol/resolve/resolver.h"
#include "text/print.h"

#define MAX_SOURCE_BYTES (64 << 20)

struct hwp_source_file {
	enum hwp_source_state state;
	char *path; /* the one that was read, or else looked for */
	struct hwp_text text;
	HWP_ARRAY(const char *) lines;
};

static int add_folder(struct hwp_source_files *sources, const char *folder, struct hwpmu_error *err)
{
	struct stat status;
	int rc = hwp_sys_stat(folder, &status);
	char *copy;

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't use \"%s\" in the source path", folder);
	if (!S_ISDIR(status.st_mode))
		return hwp_fail_input(err, "\"%s\" in the source path is not a folder", folder);
	copy = hwp_strdup(folder);
	if (copy && HWP_PUSH(&sources->folders, copy))
		return 0;
	hwp_free(copy);
	return hwp_fail_memory(err);
}

int hwp_source_files_open(struct hwp_source_files *sources, const char *folders,
			  struct hwpmu_error *err)
{
	char *copy = hwp_strdup(folders ? folders : "");
	int rc = copy ? 0 : hwp_fail_memory(err);

	for (char *rest = copy; rc == 0 && rest;) {
		const char *folder = hwp_trim(strsep(&rest, ":"));

		if (folder[0])
			rc = add_folder(sources, folder, err);
	}
	hwp_free(copy);
	return rc;
}

static void free_file(struct hwp_source_file *file)
{
	hwp_free(file->path);
	hwp_text_free(&file->text);
	HWP_ARRAY_FREE(&file->lines);
	hwp_free(file);
}

void hwp_source_files_close(struct hwp_source_files *sources)
{
	for (size_t i = 0; i < sources->files.count; i++)
		free_file(sources->files.items[i]);
	HWP_ARRAY_FREE(&sources->files);
	hwp_intern_clear(&sources->paths);
	hwp_names_free(&sources->folders);
}

/* Compilers end a line at a carriage return too, and tabs would be shown as damage. */
static bool split_lines(struct hwp_source_file *file)
{
	char *start = file->text.data, *end = start + file->text.length;

	for (char *at = start; at && at <= end; at++) {
		if (at < end && *at != '\n' && (*at != '\r' || at[1] == '\n')) {
			*at = (char)(hwp_is_space(*at) ? ' ' : *at);
			continue;
		}
		*at = '\0';
		if (!HWP_PUSH(&file->lines, hwp_trim(start)))
			return false;
		start = at + 1;
	}
	return true;
}

/* 1 if it was read, else 0. Debug data may name any path, such as a device's. */
static int read_file(struct hwp_source_file *file, const char *path, struct stat *status)
{
	int rc = hwp_sys_stat(path, status);

	hwp_text_free(&file->text);
	if (rc == 0 && !S_ISREG(status->st_mode))
		return 0;
	if (rc == 0)
		rc = hwp_file_read_all(path, MAX_SOURCE_BYTES, &file->text);
	/* It may have been written to meanwhile. */
	if (rc == 0)
		rc = hwp_sys_stat(path, status);
	return hwp_is_shortage(rc) ? rc : rc == 0;
}

/* A file that was moved into place keeps its old time of writing, but not that of its inode. */
static enum hwp_source_state judge(const struct stat *status, struct hwp_build_times built)
{
	if (!built.replaced)
		return HWP_SOURCE_FILE_UNCHECKABLE;
	return hwp_nanoseconds(status->st_mtim) > built.written ||
			       hwp_nanoseconds(status->st_ctim) > built.replaced
		       ? HWP_SOURCE_FILE_CHANGED
		       : HWP_SOURCE_FILE_SHOWN;
}

/* Tries ever shorter ends of the path in each folder. */
static int find_stand_in(const struct hwp_source_files *sources, struct hwp_source_file *file,
			 const char *path)
{
	struct hwp_path candidate;
	struct stat status;

	for (const char *end = path; end; end = strchr(end, '/')) {
		end += *end == '/';
		for (size_t i = 0; i < sources->folders.count; i++) {
			int rc = read_file(
				file,
				hwp_path(&candidate, NULL, "%s/%s", sources->folders.items[i], end),
				&status);

			if (rc < 0)
				return rc;
			if (rc == 0)
				continue;
			file->state = HWP_SOURCE_FILE_STAND_IN;
			file->path = hwp_strdup(candidate.text);
			return file->path ? 0 : -ENOMEM;
		}
	}
	return 0;
}

static int load(const struct hwp_source_files *sources, struct hwp_source_file *file,
		const char *path, struct hwp_build_times built)
{
	struct stat status;
	/* A relative path is from where the compiler ran, and here it may be another project's. */
	int rc = path[0] == '/' ? read_file(file, path, &status) : 0;

	file->state = rc > 0 ? judge(&status, built) : HWP_SOURCE_FILE_MISSING;
	if (rc >= 0 && file->state != HWP_SOURCE_FILE_SHOWN)
		rc = find_stand_in(sources, file, path);
	if (rc < 0)
		return rc;
	if (!file->path && !(file->path = hwp_strdup(path)))
		return -ENOMEM;
	if (file->state != HWP_SOURCE_FILE_SHOWN && file->state != HWP_SOURCE_FILE_STAND_IN)
		return 0;
	return split_lines(file) ? 0 : -ENOMEM;
}

int hwp_source_files_line(struct hwp_source_files *sources, const char *path, uint32_t line,
			  struct hwp_build_times built, const char **out)
{
	/* One file may be older than one binary, and newer than another. */
	char *key = hwp_format("%llu %s", (unsigned long long)built.replaced, path);
	uint32_t id = key ? hwp_intern_string(&sources->paths, key) : HWP_NO_ID;
	struct hwp_source_file *file;
	int rc = 0;

	hwp_free(key);
	*out = "";
	if (id == HWP_NO_ID || !HWP_RESERVE(&sources->files, id + 1))
		return -ENOMEM;
	if (id == sources->files.count) {
		file = hwp_calloc(1, sizeof(*file));
		if (!file)
			return -ENOMEM;
		sources->files.items[sources->files.count++] = file;
		rc = load(sources, file, path, built);
	}
	file = sources->files.items[id];
	if (rc == 0 && line && line <= file->lines.count)
		*out = file->lines.items[line - 1];
	return rc;
}

void hwp_source_files_explain(const struct hwp_source_files *sources, struct hwp_text *out)
{
	static const struct {
		const char *before, *after;
	} words[HWP_SOURCE_FILE_STATES] = {
		[HWP_SOURCE_FILE_STAND_IN] = { "taken on trust from the source path", "" },
		[HWP_SOURCE_FILE_MISSING] = { "source not found",
					      "; put its folder in the source path" },
		[HWP_SOURCE_FILE_CHANGED] = { "source not shown, since it changed after the build",
					      "; if its text is the same, put its folder in the "
					      "source path" },
		[HWP_SOURCE_FILE_UNCHECKABLE] = { "source not shown, since there is no binary to "
						  "check it against",
						  "; if it has not changed, put its folder in the "
						  "source path" },
	};

	for (uint32_t state = HWP_SOURCE_FILE_STAND_IN; state < HWP_SOURCE_FILE_STATES; state++) {
		size_t count = 0;

		for (size_t i = 0; i < sources->files.count; i++) {
			const struct hwp_source_file *file = sources->files.items[i];

			if (file->state != state || count++)
				continue;
			hwp_text_printf(out, "%s: ", words[state].before);
			hwp_print_name(out, file->path, HWP_SYNTAX_PLAIN);
		}
		if (count > 1)
			hwp_text_printf(out, " and %zu more", count - 1);
		if (count)
			hwp_text_printf(out, "%s\n", words[state].after);
	}
}
