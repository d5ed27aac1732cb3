#include "hotspot/agent_option.h"

#include <ctype.h>

#include "event/instrument.h"
#include "hotspot/release.h"
#include "util/cleanup.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/text.h"

/* The kernel allows 6 MiB for the two together. */
#define PLACE_LIMIT (8 << 20)
#define COMMAND_LINE "command-line"
#define OTHER "other"

static const struct option_form {
	const char *prefix;
	char separator; /* ends the name; '\0' if there is no name */
} forms[] = {{"-agentlib:", '='}, {"-agentpath:", '='}, {"-Xrun", ':'}, {"-javaagent:", '\0'}};

/* In the order in which the JVM takes them. */
static const struct place {
	const char *name;
	bool by_launcher;
} places_in_order[] = {
	{"JAVA_TOOL_OPTIONS", false},
	{"JDK_JAVA_OPTIONS", true},
	{COMMAND_LINE, true},
	{"_JAVA_OPTIONS", false},
};

/* What one place holds. */
struct tally {
	unsigned matches;
	bool names_file; /* of more options, which we do not read: it may have changed since */
};

static const struct option_form *find_form(const char *argument)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (text_after(argument, forms[i].prefix))
			return &forms[i];
	return NULL;
}

bool agent_option_is(const char *argument)
{
	return find_form(argument) != NULL;
}

/* `known` may have been cut. */
static bool is_same_text(const char *typed, const char *known)
{
	if (text_ends_with(known, TEXT_CUT_MARK))
		return strncmp(typed, known, strlen(known) - strlen(TEXT_CUT_MARK)) == 0;
	return strcmp(typed, known) == 0;
}

static bool matches(const char *word, const struct agent_option *option)
{
	const struct option_form *form = find_form(word);

	if (!form)
		return false;

	const char *rest = word + strlen(form->prefix), *wanted = option->options ?: "";

	if (!form->separator)
		return text_equals(option->name, INSTRUMENT_NAME) && is_same_text(rest, wanted);

	const char *end = strchrnul(rest, form->separator);

	return text_after(rest, option->name) == end && is_same_text(*end ? end + 1 : "", wanted);
}

static void count_word(const char *word, const struct agent_option *option, bool expands,
		       struct tally *tally)
{
	tally->matches += matches(word, option);
	tally->names_file |= text_after(word, "-XX:VMOptionsFile=") || (expands && *word == '@');
}

/* Words end at white space. Quotes keep it, and are dropped. */
static const char *next_word(const char **text, struct buffer *word)
{
	const char *at = *text;
	char quote = '\0';

	word->size = 0;
	while (isspace((unsigned char)*at))
		at++;
	if (!*at)
		return NULL;
	for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
		if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = quote ? '\0' : *at;
		else
			buffer_append_char(word, *at);
	}
	*text = at;
	return buffer_string(word);
}

static const char *find_variable(const struct option_places *places, const char *name)
{
	struct cursor cursor = cursor_over(places->environment, places->environment_size);

	for (const char *entry; cursor_left(&cursor) && (entry = cursor_string(&cursor));) {
		const char *rest = text_after(entry, name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return "";
}

static struct tally count_place(const struct place *place, const struct agent_option *option,
				const struct option_places *places)
{
	struct cursor cursor = cursor_over(places->command_line, places->command_line_size);
	_cleanup_(buffer_deinit) struct buffer storage = {0};
	bool expands = place->by_launcher && release_has(places->major, RELEASE_LAUNCHER_OPTIONS);
	struct tally tally = {0};
	const char *word;

	if (text_equals(place->name, COMMAND_LINE)) {
		/* The JDK's tools pass on what follows -J. */
		while (cursor_left(&cursor) && (word = cursor_string(&cursor)))
			count_word(text_after(word, "-J") ?: word, option, expands, &tally);
	} else if (!place->by_launcher || expands) {
		const char *text = find_variable(places, place->name);

		while ((word = next_word(&text, &storage)))
			count_word(word, option, expands, &tally);
	}
	return tally;
}

const char *agent_option_source(const struct agent_option *option,
				const struct option_places *places)
{
	const char *with_file = NULL;
	unsigned matches = 0;

	for (size_t i = 0; i < ARRAY_SIZE(places_in_order); i++) {
		const struct place *place = &places_in_order[i];
		struct tally tally = count_place(place, option, places);

		matches += tally.matches;
		if (matches > option->repeat)
			return place->name;
		if (tally.names_file)
			with_file = with_file ? OTHER : place->name;
	}
	return with_file ?: OTHER;
}

const char *agent_option_source_in(const struct agent_option *option, const struct process *process,
				   int major)
{
	_cleanup_(buffer_deinit) struct buffer command_line = {0}, environment = {0};

	/* Both read as empty once the process has ended, so the one that is never empty is last. */
	if (file_read_at(process->dir_fd, "environ", PLACE_LIMIT, &environment) != 0 ||
	    file_read_at(process->dir_fd, "cmdline", PLACE_LIMIT, &command_line) != 0 ||
	    command_line.size == 0)
		return NULL;

	const struct option_places places = {command_line.data, environment.data, command_line.size,
					     environment.size, major};

	return agent_option_source(option, &places);
}
