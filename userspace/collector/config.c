#include "collector/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <limits.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/text.h"
#include "util/utf8.h"

#define FILE_LIMIT (1 << 20)
#define LINE_LIMIT (2 * PATH_MAX)
#define SECTION "collect"
#define BYTE_ORDER_MARK 0xfeff
#define NO_BREAK_SPACE 0xa0

struct reading {
	struct config_reader *reader;
	char *rest;
	int error, error_line;
	struct reason reason;
};

/* What Notepad calls Unicode, and what PowerShell's > writes. */
static void append_utf16(struct buffer *out, const struct buffer *bytes, bool is_big_endian)
{
	struct cursor cursor = cursor_over(bytes->data, bytes->size);
	uint32_t previous = 0;
	char encoded[4];

	while (cursor_left(&cursor) >= 2) {
		uint32_t unit =
			(is_big_endian ? cursor_big_endian : cursor_little_endian)(&cursor, 2);
		uint32_t code = utf16_join(take_value(previous, unit), unit) ?: unit;

		if (!utf16_is_surrogate(code))
			buffer_append(out, encoded, utf8_encode(code, encoded));
	}
}

/* With \n after each line, and without what editors and web pages add unseen. */
static void append_plain(struct buffer *out, const struct buffer *text)
{
	for (size_t at = 0, size; at < text->size; at += size) {
		uint32_t code = 0;

		size = utf8_decode((const unsigned char *)text->data + at, text->size - at, &code)
			       ?: 1;
		if (code == '\r' && (at + 1 == text->size || text->data[at + 1] != '\n'))
			buffer_append_char(out, '\n');
		else if (code == NO_BREAK_SPACE)
			buffer_append_char(out, ' ');
		else if (code != '\r' && code != BYTE_ORDER_MARK)
			buffer_append(out, text->data + at, size);
	}
}

static int read_text(const char *path, struct buffer *text)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0}, decoded = {0};
	int error = file_read_at(AT_FDCWD, path, FILE_LIMIT, &bytes);

	if (error)
		return log_error(error, "cannot read %s: %s", path, strerror(-error));

	bool is_big_endian = text_after(bytes.data, "\xfe\xff");
	bool is_utf16 = is_big_endian || text_after(bytes.data, "\xff\xfe");

	if (is_utf16)
		append_utf16(&decoded, &bytes, is_big_endian);
	append_plain(text, is_utf16 ? &decoded : &bytes);
	if (decoded.failed || !buffer_string(text))
		return log_error(-ENOMEM, "out of memory");
	if (strlen(text->data) != text->size)
		return log_error(-EINVAL, "%s is not a text file; save it as UTF-8", path);
	return 0;
}

static void note_error(struct reading *reading, int error)
{
	reading->error = error;
	reading->error_line = reading->reader->line;
}

static char *next_line(char *line, int size, void *context)
{
	struct reading *reading = context;
	const char *text = reading->error ? NULL : strsep(&reading->rest, "\n");

	if (!text)
		return NULL;
	reading->reader->line++;
	if (snprintf(line, size, "%s\n", text) < size)
		return line;
	note_error(reading, reason_set(&reading->reason, -EINVAL, "the line is too long"));
	return NULL;
}

/* "--Max_Size " and "max size" are max-size. */
static void normalize_name(const char *name, char *out, size_t capacity)
{
	size_t size = 0;

	for (; *name && size + 1 < capacity; name++) {
		if (!strchr("-_ \t", *name))
			out[size++] = tolower((unsigned char)*name);
		else if (size > 0 && out[size - 1] != '-')
			out[size++] = '-';
	}
	out[size > 0 && out[size - 1] == '-' ? size - 1 : size] = '\0';
}

static int take_setting(void *context, const char *section, const char *name, const char *value)
{
	struct reading *reading = context;
	size_t size = value ? strlen(value) : 0;
	bool is_quoted = size >= 2 && strchr("\"'", *value) && value[size - 1] == *value;
	_cleanup_free_ char *bare = strndup((value ?: "") + is_quoted, size - 2 * is_quoted);
	char normal[64];

	normalize_name(section, normal, sizeof(normal));
	if (!bare) {
		note_error(reading, reason_set(&reading->reason, -ENOMEM, "out of memory"));
	} else if (*normal && !text_equals(normal, SECTION)) {
		note_error(reading,
			   reason_set(&reading->reason, -EINVAL,
				      "unknown section [%s]; settings go under [" SECTION "]",
				      section));
	} else {
		normalize_name(name, normal, sizeof(normal));
		note_error(reading,
			   reading->reader->take(reading->reader, normal, bare, &reading->reason));
	}
	return !reading->error;
}

int config_read(struct config_reader *reader, const char *path)
{
	static char comment_prefixes[] = ";#";
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int error = read_text(path, &text);

	if (error)
		return error;

	struct reading reading = {reader, text.data};

	reader->path = path;
	reader->line = 0;
	/* Else an indented setting would be more of the value before it. */
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = comment_prefixes;
	ini_stop_on_first_error = true;
	ini_max_line = LINE_LIMIT;

	int line = ini_parse_stream(next_line, &reading, take_setting, &reading);

	if (reading.error)
		return log_error(reading.error, "%s:%d: %s", path, reading.error_line,
				 reading.reason.text);
	if (line)
		return log_error(-EINVAL,
				 "%s:%d: expected 'name = value', [" SECTION "] or a comment", path,
				 line);
	return 0;
}

int config_parse_boolean(const char *text, bool *ret)
{
	static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return -EINVAL;
}
