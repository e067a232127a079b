#include "symbol/resolve/kallsyms.h"

#include <elf.h>
#include <string.h>

#include "core/parse.h"
#include "os/file.h"

#define MAX_KALLSYMS_BYTES (256 << 20)
#define MAX_NOTES_BYTES (64 << 10)
/* The list has no lengths. Past these, an address is more likely in code that it leaves out. */
#define MAX_FUNCTION_BYTES (256 << 10)
#define MAX_LAST_FUNCTION_BYTES 4096

static bool is_code(char type, const char *name)
{
	return (hwp_lower(type) == 't' || hwp_lower(type) == 'w') && name[0] != '$' &&
	       strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
}

/* A line is "ADDRESS TYPE NAME", and "[MODULE]" after a tab. False when out of memory. */
static bool add_line(char *line, struct hwp_functions *functions, struct hwp_kernel_marks *marks)
{
	struct hwp_function function = { .open_ended = true };
	const char *at = hwp_trim(line);
	char *owner = strchr(at, '[');
	char type;

	if (!hwp_scan_u64(&at, 16, &function.start) || !function.start || !hwp_is_space(*at))
		return true;
	at = hwp_skip_space(at);
	type = *at;
	if (!type || !hwp_is_space(at[1]))
		return true;
	if (owner) {
		function.owner = hwp_pool_intern(&functions->names, owner);
		if (!function.owner)
			return false;
		*owner = '\0';
	}
	function.name = hwp_trim(line + (at + 1 - line));
	if (strcmp(function.name, "_text") == 0)
		marks->text = function.start;
	if (strcmp(function.name, "_stext") == 0)
		marks->stext = function.start;
	/* Anything else only marks the end of the function before it. */
	if (!is_code(type, function.name))
		return hwp_functions_add(functions, function, 0);
	function.length = MAX_FUNCTION_BYTES;
	function.binding = type == 'T' ? HWP_BINDING_GLOBAL : HWP_BINDING_LOCAL;
	return hwp_functions_add(functions, function, strlen(function.name));
}

static void shorten_last_functions(struct hwp_functions *functions)
{
	for (size_t i = 0; i < functions->list.count; i++) {
		struct hwp_function *function = &functions->list.items[i];

		if (i + 1 == functions->list.count || function[1].owner != function->owner)
			function->length = HWP_MIN(function->length, MAX_LAST_FUNCTION_BYTES);
	}
}

int hwp_kallsyms_read(const char *path, struct hwp_functions *functions,
		      struct hwp_kernel_marks *marks)
{
	struct hwp_text text = { 0 };
	int rc = hwp_file_read_all(path, MAX_KALLSYMS_BYTES, &text);

	for (char *rest = text.data; rc == 0 && rest;)
		if (!add_line(strsep(&rest, "\n"), functions, marks))
			rc = -ENOMEM;
	hwp_text_free(&text);
	if (rc < 0)
		hwp_functions_free(functions);
	hwp_functions_sort(functions);
	shorten_last_functions(functions);
	return rc;
}

static uint64_t padded(uint32_t size)
{
	return ((uint64_t)size + 3) & ~UINT64_C(3);
}

int hwp_kernel_build_id(const struct hwpmu_context *ctx, struct hwp_build_id *out)
{
	struct hwp_text notes = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/sys/kernel/notes"), MAX_NOTES_BYTES,
				   &notes);
	Elf32_Nhdr note;

	*out = (struct hwp_build_id){ 0 };
	for (uint64_t at = 0; rc == 0 && at + sizeof(note) <= notes.length;) {
		const char *name = notes.data + at + sizeof(note);

		memcpy(&note, notes.data + at, sizeof(note));
		at += sizeof(note) + padded(note.n_namesz) + padded(note.n_descsz);
		if (at > notes.length || note.n_type != NT_GNU_BUILD_ID ||
		    note.n_namesz != sizeof(ELF_NOTE_GNU) || memcmp(name, ELF_NOTE_GNU, 4) != 0)
			continue;
		out->size = HWP_MIN(note.n_descsz, sizeof(out->bytes));
		memcpy(out->bytes, name + note.n_namesz, out->size);
	}
	hwp_text_free(&notes);
	return rc;
}
