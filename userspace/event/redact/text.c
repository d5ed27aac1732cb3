/* Several passes each mark the bytes of one kind of secret. In doubt they hide too much. */
#include "event/redact/text.h"

#include <ctype.h>

#include "event/redact/secret.h"
#include "util/cleanup.h"
#include "util/text.h"

/* What is left of a cut key cannot be told from a word until it is this long. */
#define SHORTEST_JUDGED_FRAGMENT 40
#define NOWHERE ((size_t)-1)

struct scan {
	const char *text;
	size_t size;
	bool is_command_line, is_cut;
	char *hidden; /* a flag per byte */
};

static int peek(const struct scan *scan, size_t at)
{
	return at < scan->size ? (unsigned char)scan->text[at] : '\0';
}

static bool is_one_of(int byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* The size of `word` if it stands here in either case, or 0. */
static size_t match(const struct scan *scan, size_t at, const char *word)
{
	size_t size = strlen(word);

	return at + size <= scan->size && strncasecmp(scan->text + at, word, size) == 0 ? size : 0;
}

static void hide(struct scan *scan, size_t start, size_t end)
{
	memset(scan->hidden + start, true, end - start);
}

/* The size of a blank, which may be a control byte that text_append_escaped() spelled out. */
static size_t blank_size(const struct scan *scan, size_t at)
{
	if (at < scan->size && peek(scan, at) <= ' ')
		return 1;
	return match(scan, at, "\\x0") && isxdigit(peek(scan, at + 3)) ? 4 : 0;
}

static size_t skip_blanks(const struct scan *scan, size_t at)
{
	while (blank_size(scan, at))
		at += blank_size(scan, at);
	return at;
}

static size_t skip_run(const struct scan *scan, size_t at, const char *punctuation)
{
	while (isalnum(peek(scan, at)) || is_one_of(peek(scan, at), punctuation))
		at++;
	return at;
}

static size_t skip_name(const struct scan *scan, size_t at)
{
	return skip_run(scan, at, "._-");
}

/* JSON inside a quoted string has a backslash before each quote. */
static size_t quote_size(const struct scan *scan, size_t at)
{
	size_t slashes = peek(scan, at) == '\\';

	return is_one_of(peek(scan, at + slashes), "\"'") ? slashes + 1 : 0;
}

/* Whether the delimiter at `at` is followed by another option, and so is no part of a value. */
static bool starts_next_option(const struct scan *scan, size_t at)
{
	size_t blank = blank_size(scan, at);

	if (!blank && !is_one_of(peek(scan, at), ",;&"))
		return false;

	size_t start = at + (blank ?: 1), end = skip_name(scan, start);

	if (blank && (scan->is_command_line || peek(scan, start) == '-'))
		return true;
	return end > start && (peek(scan, end) == '=' || (!blank && peek(scan, end) == ':'));
}

static size_t bare_value_end(const struct scan *scan, size_t at, bool is_whole_argument)
{
	for (; at < scan->size; at++)
		if ((!is_whole_argument || blank_size(scan, at)) && starts_next_option(scan, at))
			break;
	return at;
}

static size_t quoted_value_end(const struct scan *scan, size_t at, size_t quote, size_t size)
{
	while (at < scan->size &&
	       (at + size > scan->size || memcmp(scan->text + at, scan->text + quote, size) != 0))
		at += peek(scan, at) == '\\' && at + 1 < scan->size ? 2 : 1;
	return at;
}

static size_t bracketed_value_end(const struct scan *scan, size_t at)
{
	for (size_t depth = 0; at < scan->size;) {
		int byte = peek(scan, at++);

		depth += is_one_of(byte, "{[");
		if (is_one_of(byte, "}]") && --depth == 0)
			break;
	}
	return at;
}

static bool is_switch(const struct scan *scan, size_t start, size_t end)
{
	return (match(scan, start, "true") ?: match(scan, start, "false")) == end - start;
}

/* The space after an HTTP authentication scheme does not end the value. */
static size_t scheme_size(const struct scan *scan, size_t at)
{
	return match(scan, at, "Bearer ") + match(scan, at, "Basic ") + match(scan, at, "Token ") +
	       match(scan, at, "ApiKey ");
}

/* Returns where the value ends. */
static size_t hide_value(struct scan *scan, size_t start, bool is_whole_argument)
{
	size_t quote = quote_size(scan, start), end = start;

	if (quote) {
		end = quoted_value_end(scan, start + quote, start, quote);

		/* A quote that more follows was only the secret's first character. */
		if (!isalnum(peek(scan, end + quote))) {
			hide(scan, start + quote, end);
			return end;
		}
	} else if (is_one_of(peek(scan, start), "{[")) {
		end = bracketed_value_end(scan, start);
	} else {
		end += scheme_size(scan, start);
	}
	end = bare_value_end(scan, end, is_whole_argument);
	if (!is_switch(scan, start, end))
		hide(scan, start, end);
	return end;
}

/* Where the value of the name from `start` to `end` starts, or NOWHERE if it has none. */
static size_t find_value(const struct scan *scan, size_t start, size_t end)
{
	int before = start ? peek(scan, start - 1) : ' ';
	size_t closed = end + (peek(scan, end) == ']' ? 1 : quote_size(scan, end));
	size_t at = skip_blanks(scan, closed);
	size_t encoded = match(scan, at, "%3d") ?: match(scan, at, "%3a");

	if (encoded || (before == '<' && peek(scan, at) == '>'))
		return at + (encoded ?: 1);
	/* After a directory's name, a colon parts the entries of a class path. */
	if (peek(scan, at) == '=' || (peek(scan, at) == ':' && before != '/')) {
		size_t value = skip_blanks(scan, at + 1);
		bool is_empty = at == closed && peek(scan, at) == '=' && peek(scan, value) == '-';

		return is_empty ? at + 1 : value;
	}
	if (peek(scan, start) != '-')
		return NOWHERE;
	/* The next element of a quoted list. */
	if (closed > end && peek(scan, at) == ',')
		return skip_blanks(scan, at + 1);
	return at > closed && peek(scan, start + 1) != 'D' && !match(scan, at, "--") ? at : NOWHERE;
}

/* curl's "-u user:password" */
static bool is_login_option(const struct scan *scan, size_t start, size_t end, size_t value)
{
	return (match(scan, start, "-u") ?: match(scan, start, "--user")) == end - start &&
	       peek(scan, skip_run(scan, value, "._-@")) == ':';
}

static size_t hide_after_name(struct scan *scan, size_t start, size_t end)
{
	bool is_property = peek(scan, start) == '-' && peek(scan, start + 1) == 'D';
	size_t name = start + (is_property ? 2 : 0);

	if (match(scan, start, "Bearer") == end - start && blank_size(scan, end))
		return hide_value(scan, skip_blanks(scan, end), false);

	size_t value = find_value(scan, start, end);

	if (value == NOWHERE || !(secret_is_name(scan->text + name, end - name) ||
				  is_login_option(scan, start, end, value)))
		return end;
	return hide_value(scan, value, peek(scan, start) == '-');
}

static void hide_named_values(struct scan *scan)
{
	for (size_t at = 0; at < scan->size;) {
		size_t end = skip_name(scan, at);

		at = end > at ? hide_after_name(scan, at, end) : at + (blank_size(scan, at) ?: 1);
	}
}

/* A blank inside a quoted argument does not end a value, and the closing quote does. */
static void hide_in_quoted_arguments(const struct scan *scan)
{
	const char *at = scan->text, *end = at + scan->size;

	while (scan->is_command_line && (at = memmem(at, end - at, " '", 2))) {
		const char *start = at + 2;
		char *hidden = scan->hidden + (start - scan->text);

		at = memmem(start, end - start, "' ", 2) ?: end - (end > start && end[-1] == '\'');
		hide_named_values(&(struct scan){start, at - start, .hidden = hidden});
		if (at < end && !hidden[at + 1 - start])
			hidden[at - start] = false;
	}
}

/* Whether the colon at `at` can be the one in user:password, and not that of a port or a path. */
static bool may_precede_password(const struct scan *scan, size_t name, size_t at, bool in_url)
{
	size_t end = at + 1;

	while (isdigit(peek(scan, end)))
		end++;
	if (in_url)
		return end == at + 1 || peek(scan, end) != '/';
	return name < at && peek(scan, name) != '-' && peek(scan, at + 1) != '/';
}

/* Hides all before the "@" of user:password@host, as the user is often a token itself. */
static void hide_logins(struct scan *scan)
{
	size_t name = 0, start = NOWHERE, done = 0;
	bool in_url = false, has_colon = false, after_equals = false;

	for (size_t at = 0; at < scan->size; at++) {
		int byte = peek(scan, at);
		bool restarts = blank_size(scan, at) || byte == '"' ||
				(byte == '/' && in_url && !has_colon) ||
				starts_next_option(scan, at);

		if (restarts || match(scan, at, "://")) {
			in_url = !restarts;
			at += in_url ? 2 : (blank_size(scan, at) ?: 1) - 1;
			start = in_url ? at + 1 : NOWHERE;
			has_colon = false;
		} else if (byte == ':' && (!has_colon || (after_equals && !in_url)) &&
			   may_precede_password(scan, name, at, in_url)) {
			start = in_url ? start : name;
			has_colon = true;
			after_equals = false;
		} else if (byte == '@' && start != NOWHERE) {
			hide(scan, start > done ? start : done, at);
			done = at;
		}
		after_equals |= byte == '=';
		if (!isalnum(byte) && !is_one_of(byte, "._-%+"))
			name = at + 1;
	}
	if (scan->is_cut && start != NOWHERE && start > done)
		hide(scan, start, scan->size);
}

static void hide_keys_between(struct scan *scan, size_t at, size_t limit, const char *punctuation)
{
	for (size_t end; at < limit; at = end + 1) {
		end = skip_run(scan, at, punctuation);
		if (secret_is_key(scan->text + at, end - at))
			hide(scan, at, end);
	}
}

/* Hashes and container ids are common in file paths, and are no secrets there. */
static bool is_file_path(const char *token, size_t size)
{
	if (!memchr(token, '/', size))
		return false;
	if (memchr(token, '.', size) || token[0] == '~')
		return true;

	size_t lower = 0, upper = 0;

	for (size_t i = 0; i < size; i++) {
		lower += islower((unsigned char)token[i]) != 0;
		upper += isupper((unsigned char)token[i]) != 0;
	}
	/* Base64 may start with a slash too, but has as many capitals as small letters. */
	return token[0] == '/' && upper * 3 < lower;
}

static void hide_bare_keys(struct scan *scan)
{
	bool in_url = false;

	for (size_t at = 0, end; at < scan->size; at = end) {
		end = skip_run(scan, at, "._-+/~");
		if (end == at) {
			if (match(scan, at, "://"))
				in_url = peek(scan, at + 3) != '/';
			else if (blank_size(scan, at) || is_one_of(peek(scan, at), ",;\""))
				in_url = false;
			end += blank_size(scan, at) ?: 1;
		} else if (secret_has_known_prefix(scan->text + at, end - at)) {
			hide(scan, at, end);
		} else if (in_url) {
			hide_keys_between(scan, at, end, "_-+");
		} else if (peek(scan, at) == '-' && peek(scan, end) == '=') {
			continue; /* the name of an option */
		} else if (!is_file_path(scan->text + at, end - at)) {
			hide_keys_between(scan, at, end, "_-+/");
		}
	}
}

static void hide_short_tail(struct scan *scan, const char *punctuation)
{
	size_t start = scan->size;

	while (start > 0 &&
	       (isalnum(peek(scan, start - 1)) || is_one_of(peek(scan, start - 1), punctuation)))
		start--;
	while (peek(scan, start) == '/')
		start++;
	if (scan->size - start < SHORTEST_JUDGED_FRAGMENT)
		hide(scan, start, scan->size);
}

void redact_text_append(struct buffer *buffer, const char *text, size_t size, bool is_command_line)
{
	const size_t mark = strlen(TEXT_CUT_MARK);
	_cleanup_free_ char *hidden = calloc(size + 1, 1);

	if (!hidden) {
		buffer->failed = true;
		return;
	}
	/* Texts that were cut one by one may have been joined since. */
	for (size_t done = 0; done < size;) {
		const char *cut = memmem(text + done, size - done, TEXT_CUT_MARK, mark);
		struct scan scan = {text + done, cut ? (size_t)(cut - text) - done : size - done,
				    is_command_line, cut != NULL, hidden + done};

		hide_named_values(&scan);
		hide_in_quoted_arguments(&scan);
		hide_logins(&scan);
		hide_bare_keys(&scan);
		if (cut) {
			hide_short_tail(&scan, "");
			hide_short_tail(&scan, "_-+/");
		}
		done += scan.size + mark;
	}
	for (size_t at = 0; at < size; at++) {
		if (!hidden[at])
			buffer_append_char(buffer, text[at]);
		else if (!hidden[at + 1])
			buffer_append_string(buffer, REDACTED);
	}
}
