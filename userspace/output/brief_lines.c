/* Puts sentences on lines, and folds those that repeat. */
#include "output/brief_private.h"
#include "output/wrap.h"
#include "util/text.h"

#define FIRST_WAIT_NS (2 * NS_PER_S)
#define LONGEST_WAIT_NS (10 * NS_PER_S)
#define MAX_REPEATS 64
/* A line that is so far behind the one above says when it happened. */
#define NOTABLE_DELAY_NS (2 * NS_PER_S)
/* No line waits so long: the clock was set back. */
#define CLOCK_STEP_NS (60 * NS_PER_S)

struct delay_note {
	char text[32];
};

/* Lines that have waited come after later ones, but the column of times does not step back. */
static struct delay_note advance_time(struct brief *brief, int64_t time_ns)
{
	struct delay_note note = {""};

	if (time_ns == UNKNOWN)
		return note;
	if (time_ns > brief->shown_ns || time_ns < brief->shown_ns - CLOCK_STEP_NS)
		brief->shown_ns = time_ns;
	if (brief->shown_ns - time_ns >= NOTABLE_DELAY_NS)
		snprintf(note.text, sizeof(note.text), "(at %.8s) ",
			 format_time_of_day(time_ns).text);
	return note;
}

/* Returns its width. */
static size_t append_prefix(struct buffer *out, const struct brief_jvm *jvm, int64_t time_ns)
{
	const struct delay_note note = advance_time(jvm->brief, time_ns);
	char prefix[64];
	size_t size = snprintf(prefix, sizeof(prefix), "%.8s",
			       format_time_of_day(jvm->brief->shown_ns).text);

	if (jvm->pid != UNKNOWN)
		size += snprintf(prefix + size, sizeof(prefix) - size, " [%" PRId64 "]", jvm->pid);
	text_style_append(jvm->brief->style, TONE_FAINT, out, prefix, size);
	buffer_printf(out, " %s", note.text);
	return size + 1 + strlen(note.text);
}

static void append_line(const struct brief_jvm *jvm, int64_t time_ns,
			const struct sentence *sentence)
{
	struct buffer *out = &jvm->brief->out;
	_cleanup_(buffer_deinit) struct buffer text = {0};

	sentence_append(&text, sentence, BRIEF_WIDTH - append_prefix(out, jvm, time_ns));
	text_style_append(jvm->brief->style, sentence->tone, out, text.data, text.size);
	buffer_append_char(out, '\n');
	out->failed |= text.failed;
}

static void say_unsaid(struct brief_jvm *jvm, struct repeat *repeat)
{
	if (repeat->count > 0)
		append_line(jvm, repeat->time_ns, &repeat->sentence);
	sentence_deinit(&repeat->sentence);
	repeat->count = 0;
	repeat->sum = UNKNOWN;
}

/* What happened earlier comes first. */
static void say_all_unsaid(struct brief_jvm *jvm, const struct repeat *except)
{
	for (;;) {
		struct repeat *oldest = NULL;

		array_for_each(repeat, &jvm->repeats)
			if (repeat != except && repeat->count > 0 &&
			    (!oldest || repeat->time_ns < oldest->time_ns))
				oldest = repeat;
		if (!oldest)
			return;
		say_unsaid(jvm, oldest);
	}
}

void brief_say(struct brief_jvm *jvm, int64_t time_ns, const struct sentence *sentence)
{
	say_all_unsaid(jvm, NULL);
	append_line(jvm, time_ns, sentence);
}

void brief_say_warning(struct brief_jvm *jvm, int64_t time_ns, const char *text)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	struct buffer *out = &jvm->brief->out;

	say_all_unsaid(jvm, NULL);
	while (*text) {
		size_t width = BRIEF_WIDTH - append_prefix(out, jvm, time_ns);
		const char *end = strchrnul(text, ' ');

		while (*end && wrap_width(text, strchrnul(end + 1, ' ') - text) <= width)
			end = strchrnul(end + 1, ' ');
		line.size = 0;
		wrap_append_cut(&line, text, end - text, width, true);
		text_style_append(jvm->brief->style, TONE_WARNING, out, line.data, line.size);
		buffer_append_char(out, '\n');
		text = end + strspn(end, " ");
	}
	out->failed |= line.failed;
}

struct repeat *brief_repeat(struct brief_jvm *jvm, uint64_t key, int64_t time_ns, int64_t amount)
{
	struct repeat *repeat = array_find(known, &jvm->repeats, known->key == key);

	if (!repeat) {
		if (jvm->repeats.count == MAX_REPEATS)
			brief_settle_repeats(jvm, BRIEF_END);
		if (!(repeat = array_append(&jvm->repeats))) {
			jvm->brief->out.failed = true;
			return NULL;
		}
		*repeat = (struct repeat){key, .sum = UNKNOWN};
	}
	sentence_deinit(&repeat->sentence);
	repeat->count++;
	repeat->sum = summary_sum(repeat->sum, amount);
	repeat->time_ns = time_ns;
	return repeat;
}

void brief_say_repeat(struct brief_jvm *jvm, struct repeat *repeat)
{
	if (repeat->wait_ns)
		return;
	say_all_unsaid(jvm, repeat);
	say_unsaid(jvm, repeat);
	repeat->wait_ns = FIRST_WAIT_NS;
	repeat->due_ns = clock_monotonic_ns() + repeat->wait_ns;
}

void brief_say_counted(struct brief_jvm *jvm, uint64_t key, int64_t time_ns,
		       struct sentence *sentence)
{
	struct repeat *repeat = brief_repeat(jvm, key, time_ns, UNKNOWN);

	if (!repeat)
		return;
	repeat->sentence = take_value(*sentence, (struct sentence){0});
	if (repeat->count > 1)
		sentence_add(&repeat->sentence, " (the last of %" PRId64 " more)", repeat->count);
	brief_say_repeat(jvm, repeat);
}

void brief_settle_repeats(struct brief_jvm *jvm, int64_t now_ns)
{
	size_t kept = 0;

	if (now_ns == BRIEF_END)
		say_all_unsaid(jvm, NULL);
	array_for_each(repeat, &jvm->repeats) {
		if (repeat->due_ns <= now_ns && repeat->count == 0)
			continue;
		/* What goes on and on gets its lines further apart. */
		if (repeat->due_ns <= now_ns) {
			say_unsaid(jvm, repeat);
			repeat->wait_ns = MIN(2 * repeat->wait_ns, LONGEST_WAIT_NS);
			repeat->due_ns = now_ns + repeat->wait_ns;
		}
		jvm->repeats.items[kept++] = *repeat;
	}
	jvm->repeats.count = kept;
}

uint64_t brief_key(const char *kind, const char *name)
{
	return value_hash(value_hash(HASH_SEED, value_string(kind)), value_string(name));
}

void brief_keep(struct brief_jvm *jvm, char **slot, const char *text)
{
	jvm->brief->out.failed |= text_replace(slot, text) != 0;
}
