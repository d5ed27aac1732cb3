#include "output/wrap.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "util/utf8.h"

#define DOTS "..."
#define FIRST_WIDE_CHARACTER 0x1100

static locale_t utf8_locale;

static void open_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static size_t character_width(uint32_t code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int width = -1;

	if (code < 0x80)
		return 1;
	pthread_once(&once, open_locale);
	if (utf8_locale) {
		locale_t before = uselocale(utf8_locale);

		width = wcwidth((wchar_t)code);
		uselocale(before);
	}
	/* An image may have no locale. Too wide a guess only makes a line shorter. */
	return width >= 0 ? (size_t)width : code < FIRST_WIDE_CHARACTER ? 1 : 2;
}

/* Takes whole characters while they fit into *width, which becomes theirs. Returns their size. */
static size_t take_columns(const char *text, size_t size, size_t *width)
{
	size_t at = 0, taken = 0;

	while (at < size) {
		uint32_t code = '?';
		size_t length = utf8_decode((const unsigned char *)text + at, size - at, &code);
		size_t columns = character_width(code);

		if (columns > *width - taken)
			break;
		taken += columns;
		at += length ?: 1;
	}
	*width = taken;
	return at;
}

size_t wrap_width(const char *text, size_t size)
{
	size_t width = SIZE_MAX;

	take_columns(text, size, &width);
	return width;
}

void wrap_append_cut(struct buffer *out, const char *text, size_t size, size_t width,
		     bool keeps_end)
{
	size_t whole = wrap_width(text, size);

	if (whole <= width) {
		buffer_append(out, text, size);
		return;
	}

	size_t room = width > strlen(DOTS) ? width - strlen(DOTS) : 0;
	size_t head = keeps_end ? room / 3 : room;

	buffer_append(out, text, take_columns(text, size, &head));
	buffer_append_string(out, DOTS);
	if (!keeps_end)
		return;

	/* One more, as the last character that is passed over may be a wide one. */
	size_t passed = whole - (room - head) + 1, start = take_columns(text, size, &passed);

	buffer_append(out, text + start, size - start);
}

void wrap_append(struct buffer *out, const char *text, int indent)
{
	for (size_t column = indent; *text; text += strspn(text, " ")) {
		size_t size = strcspn(text, " "), width = wrap_width(text, size);

		if (column > (size_t)indent && column + 1 + width > LINE_WIDTH) {
			buffer_printf(out, "\n%*s", indent, "");
			column = indent;
		} else if (column > (size_t)indent) {
			buffer_append_char(out, ' ');
			column++;
		}
		buffer_append(out, text, size);
		column += width;
		text += size;
	}
	buffer_append_char(out, '\n');
}
