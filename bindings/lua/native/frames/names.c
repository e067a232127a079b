/* A Lua function has no name of its own, so it gets the one on the line that defines it. */
#include <stdio.h>
#include <string.h>

#include "core/map.h"
#include "frames.h"

#define MOST_SOURCE_BYTES (16 << 20)
#define MOST_LINE_BYTES 512
#define KEYWORD "function"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:"
/* An entry's slot and the next ones, so that two functions of a stack don't take turns in one. */
#define WAYS 8

static const char *read_source(struct hwp_lua_reader *reader, const char *file)
{
	struct stat status;

	if (strcmp(reader->source_file, file) != 0) {
		hwp_text_free(&reader->source);
		reader->source = (struct hwp_text){ 0 };
		hwp_copy_string(reader->source_file, sizeof(reader->source_file), file);
		if (hwp_sys_stat(file, &status) == 0 && S_ISREG(status.st_mode))
			(void)hwp_file_read_all(file, MOST_SOURCE_BYTES, &reader->source);
	}
	return reader->source.data ? reader->source.data : "";
}

static void copy_line(const char *source, uint32_t number, char line[MOST_LINE_BYTES])
{
	for (; number > 1 && *source; number--) {
		source += strcspn(source, "\r\n");
		source += source[0] == '\r' && source[1] == '\n' ? 2 : source[0] != '\0';
	}
	hwp_copy_string(line, HWP_MIN(strcspn(source, "\r\n") + 1, MOST_LINE_BYTES), source);
}

static bool is_in_name(char character)
{
	return character && strchr(NAME_CHARACTERS, character);
}

static char *find_keyword(char *line, char *from)
{
	while ((from = strstr(from, KEYWORD)) &&
	       ((from > line && is_in_name(from[-1])) || is_in_name(from[strlen(KEYWORD)])))
		from++;
	return from;
}

/* From "function NAME(" or "NAME = function("; empty if the line has none, or may have several. */
static const char *cut_name(char *line)
{
	char *keyword = find_keyword(line, line), *name, *end = keyword;

	if (!keyword || find_keyword(line, keyword + 1))
		return "";
	name = keyword + strlen(KEYWORD);
	name += strspn(name, " \t");
	name[strspn(name, NAME_CHARACTERS)] = '\0';
	while (end > line && strchr(" \t", end[-1]))
		end--;
	if (*name || end == line || *--end != '=')
		return name;
	while (end > line && strchr(" \t", end[-1]))
		end--;
	*end = '\0';
	while (end > line && is_in_name(end[-1]))
		end--;
	return end;
}

static bool read_texts(struct hwp_lua_reader *reader, struct hwp_lua_function *function)
{
	char line[MOST_LINE_BYTES] = "", *file = function->file;
	uint8_t kind;
	const char *name;

	if (!hwp_peek(&reader->peeker, function->chunk_name, &kind, 1))
		return false;
	hwp_copy_string(file, sizeof(function->file), "[string]");
	for (size_t i = 0; (kind == '@' || kind == '=') && i + 1 < sizeof(function->file); i++) {
		file[i] = (char)hwp_lua_peek_byte(&reader->peeker, function->chunk_name + 1 + i);
		file[i + 1] = '\0';
		if (!file[i])
			break;
	}
	if (kind == '@' && function->first_line)
		copy_line(read_source(reader, file), function->first_line, line);
	name = function->first_line ? cut_name(line) : "main chunk";
	if (*name)
		hwp_copy_string(function->name, sizeof(function->name), name);
	else
		snprintf(function->name, sizeof(function->name), "function at %.64s:%u",
			 strrchr(file, '/') ? strrchr(file, '/') + 1 : file, function->first_line);
	return true;
}

const struct hwp_lua_function *hwp_lua_name_function(struct hwp_lua_reader *reader,
						     const struct hwp_lua_function *wanted)
{
	size_t first = hwp_hash(wanted->prototype) % (HWP_LENGTH(reader->functions) - WAYS);
	struct hwp_lua_function *slot = &reader->functions[first];

	for (int i = 1; i < WAYS && slot->prototype && slot->prototype != wanted->prototype; i++)
		slot++;
	if (slot->prototype == wanted->prototype && slot->chunk_name == wanted->chunk_name &&
	    slot->first_line == wanted->first_line && slot->code_end == wanted->code_end)
		return slot;
	*slot = *wanted;
	if (read_texts(reader, slot))
		return slot;
	slot->prototype = 0;
	return NULL;
}

struct hwp_lua_function *hwp_lua_function_at(struct hwp_lua_reader *reader, uint64_t position)
{
	for (size_t i = 0; i < HWP_LENGTH(reader->functions); i++)
		if (reader->functions[i].prototype &&
		    hwp_lua_holds(&reader->functions[i], position))
			return &reader->functions[i];
	return NULL;
}

bool hwp_lua_add_frame(struct hwpmu_frames *out, const struct hwp_lua_function *function,
		       uint32_t line)
{
	bool is_library = strstr(function->file, "/share/lua");

	if (out->count == out->capacity) {
		out->flags |= HWPMU_FRAMES_CUT;
		return false;
	}
	out->frames[out->count++] = (struct hwpmu_frame){ function->name, function->file, line,
							  is_library ? HWPMU_FRAME_LIBRARY : 0 };
	return true;
}
