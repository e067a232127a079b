#include "symbol/listing/source_files.h"

#include "os/tool.h"
#include "symbol/listing/source_fit.h"
#include "symbol/resolve/resolver.h"
#include "text/print.h"

#define MAX_SOURCE_BYTES (64 << 20)

struct hwp_source_file {
	enum hwp_source_state state;
	bool has_only_times; /* to speak for it */
	char *path; /* the one that was read, or else looked for */
	struct hwp_text text;
	struct hwp_source_lines lines;
	uint64_t fitted_function; /* the last whose marks it was compared with */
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
		struct hwp_source_line line = { 0 };

		if (at < end && *at != '\n' && (*at != '\r' || at[1] == '\n')) {
			*at = (char)(hwp_is_space(*at) ? ' ' : *at);
			continue;
		}
		*at = '\0';
		line.indent = strspn(start, " ");
		line.text = hwp_trim(start);
		if (!HWP_PUSH(&file->lines, line))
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

/* Gives SHOWN or DIFFERENT; or UNCHECKABLE without a checksum, or without the program for it. */
static int judge_text(const struct hwp_text *text, const struct hwp_build_proof *built)
{
	struct hwp_text sum = { 0 };
	int input, rc;

	if (!built->md5[0])
		return HWP_SOURCE_FILE_UNCHECKABLE;
	input = hwp_sys_memfd("hwpmu-source");
	rc = input < 0 ? input : hwp_write_all_at(input, text->data, text->length, 0);
	if (rc == 0)
		rc = hwp_tool_run((const char *const[]){ "md5sum", NULL }, input, &sum);
	if (rc == 0 && sum.length)
		rc = hwp_starts_with(sum.data, built->md5) ? HWP_SOURCE_FILE_SHOWN
							   : HWP_SOURCE_FILE_DIFFERENT;
	else if (!hwp_is_shortage(rc))
		rc = HWP_SOURCE_FILE_UNCHECKABLE;
	hwp_sys_close(input);
	hwp_text_free(&sum);
	return rc;
}

/* A file that was moved into place keeps its old time of writing, but not that of its inode. */
static int judge_times(const struct stat *status, const struct hwp_build_proof *built)
{
	if (!built->replaced)
		return HWP_SOURCE_FILE_UNCHECKABLE;
	return hwp_nanoseconds(status->st_mtim) > built->written ||
			       hwp_nanoseconds(status->st_ctim) > built->replaced
		       ? HWP_SOURCE_FILE_CHANGED
		       : HWP_SOURCE_FILE_SHOWN;
}

static bool is_shown(const struct hwp_source_file *file)
{
	return file->state == HWP_SOURCE_FILE_SHOWN || file->state == HWP_SOURCE_FILE_STAND_IN;
}

/* Leaves the state as it is if there is no such file. */
static int try_path(struct hwp_source_file *file, const char *path, bool is_trusted,
		    const struct hwp_build_proof *built)
{
	struct stat status;
	int rc = read_file(file, path, &status);

	if (rc <= 0)
		return rc;
	rc = judge_text(&file->text, built);
	file->has_only_times = rc == HWP_SOURCE_FILE_UNCHECKABLE && !is_trusted;
	if (rc == HWP_SOURCE_FILE_UNCHECKABLE)
		rc = is_trusted ? HWP_SOURCE_FILE_STAND_IN : judge_times(&status, built);
	if (rc < 0)
		return rc;
	file->state = rc;
	hwp_free(file->path);
	file->path = hwp_strdup(path);
	return file->path ? 0 : -ENOMEM;
}

/* Each of the user's folders is tried with ever shorter ends of the path. */
static int try_folders(const struct hwp_source_files *sources, struct hwp_source_file *file,
		       const char *path, const struct hwp_build_proof *built)
{
	struct hwp_path copy;
	int rc = 0;

	for (const char *end = path; end; end = strchr(end, '/')) {
		end += *end == '/';
		for (size_t i = 0; rc == 0 && !is_shown(file) && i < sources->folders.count; i++)
			rc = try_path(
				file,
				hwp_path(&copy, NULL, "%s/%s", sources->folders.items[i], end),
				true, built);
	}
	return rc == 0 && is_shown(file) && !split_lines(file) ? -ENOMEM : rc;
}

static int load(const struct hwp_source_files *sources, struct hwp_source_file *file,
		const char *path, const struct hwp_build_proof *built)
{
	int rc = 0;

	file->state = HWP_SOURCE_FILE_MISSING;
	file->path = hwp_strdup(path);
	if (!file->path)
		return -ENOMEM;
	/* A relative path is from where the compiler ran, and here it may be another project's. */
	if (path[0] == '/')
		rc = try_path(file, path, false, built);
	return rc < 0 ? rc : try_folders(sources, file, path, built);
}

static const char *text_at(const struct hwp_source_file *file, uint32_t line)
{
	return line && line <= file->lines.count ? file->lines.items[line - 1].text : "";
}

/* 1 if nothing speaks against the text, else 0. */
static int fits(struct hwp_source_file *file, uint32_t line, const struct hwp_build_proof *built)
{
	struct hwp_source_marks marks = { 0 };
	int rc;

	if (!hwp_source_may_be_code(text_at(file, line)))
		return 0;
	if (!built->dwarf || file->fitted_function == built->function ||
	    !hwp_source_is_c(file->path))
		return 1;
	file->fitted_function = built->function;
	rc = hwp_dwarf_marks(built->dwarf, built->address, built->function, &marks);
	if (rc == 0)
		rc = hwp_source_fits(&file->lines, &marks);
	HWP_ARRAY_FREE(&marks);
	return rc;
}

int hwp_source_files_line(struct hwp_source_files *sources, const char *path, uint32_t line,
			  const struct hwp_build_proof *built, const char **out)
{
	/* One file may be older than one binary, and newer than another. */
	char *key = hwp_format("%llu %s %s", (unsigned long long)built->replaced, built->md5, path);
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
	*out = text_at(file, line);
	/* Times prove nothing if the binary was copied or stripped after the edit. */
	if (rc < 0 || !line || !is_shown(file) || !file->has_only_times)
		return rc;
	rc = fits(file, line, built);
	if (rc)
		return HWP_MIN(rc, 0);
	file->state = HWP_SOURCE_FILE_SHIFTED;
	file->lines.count = 0;
	rc = try_folders(sources, file, path, built);
	*out = text_at(file, line);
	return rc < 0 ? rc : 1;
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
		[HWP_SOURCE_FILE_DIFFERENT] = { "source not shown, since its checksum shows a "
						"change",
						"; put the old text in the source path" },
		[HWP_SOURCE_FILE_SHIFTED] = { "source not shown, since its lines no longer fit the "
					      "code",
					      "; rebuild, or name a folder with the old text as "
					      "the source path" },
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
