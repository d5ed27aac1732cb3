/* Sentences on what the rules find while a JVM runs: growth, who allocates it, and warnings. */
#include "output/brief_private.h"
#include "rules/rules.h"
#include "summary/describe_resident.h"
#include "util/text.h"

#define GROWTH_RULE "native-growth"
/* Leaks of one size may take turns to be named first. They must leave room for the warnings. */
#define MAX_SAID_SITES 32
#define MAX_SAID_FINDINGS (MAX_SAID_SITES + 64)
#define MIN_SAID_GROWTH (16 << 20)

static bool is_first_time(struct brief_jvm *jvm, uint64_t key, size_t limit)
{
	return jvm->said_findings.count < limit &&
	       !array_find(said, &jvm->said_findings, *said == key) &&
	       array_push(&jvm->said_findings, key) == 0;
}

/* Their events have had sentences of their own. */
static bool repeats_events(const char *rule)
{
	static const char *const rules[] = {"full-gc",	      "dynamic-agent", "failed-startup",
					    "oom-kill",	      "out-of-memory", "coverage-gap",
					    "unfinished-call"};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (text_equals(rule, rules[i]))
			return true;
	return false;
}

/* Appends nothing for a finding that needs no line. */
static bool append_warning(struct buffer *text, struct brief_jvm *jvm,
			   const struct finding *finding)
{
	if (!text_equals(finding->severity, "warning") || repeats_events(finding->rule) ||
	    !is_first_time(jvm, brief_key("rule", finding->rule), MAX_SAID_FINDINGS))
		return false;
	buffer_append_string(text, "Warning: ");
	text_append_escaped(text, finding->summary, strlen(finding->summary));
	return true;
}

static void say_warning(struct brief_jvm *jvm, const struct finding *finding, int64_t time_ns)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (append_warning(&text, jvm, finding))
		brief_say_warning(jvm, time_ns, buffer_string(&text) ?: "");
}

/* Again when it turns into a leak, and each time that it has doubled. */
static void say_growth(struct brief_jvm *jvm, const struct jvm_summary *totals, bool is_leak)
{
	const struct resident_series *series = totals->resident;
	const struct resident_sample *first = series->samples, *last = first + series->count - 1;
	enum resident_area most = AREA_DIRECT;
	int64_t growth = 0;

	for (int area = AREA_DIRECT; area < AREA_FREED; area++) {
		int64_t bytes = resident_area_bytes(last, area) - resident_area_bytes(first, area);

		if (bytes > growth) {
			growth = bytes;
			most = area;
		}
	}
	if (growth < MIN_SAID_GROWTH ||
	    (growth / 2 < jvm->said_growth && is_leak <= jvm->has_said_leak))
		return;

	_sentence_ sentence = {is_leak ? TONE_WARNING : TONE_PLAIN};
	const char *lead = !is_leak		? "Native memory grew"
			   : jvm->has_said_leak ? "It grew further"
						: "This looks like a native leak";

	jvm->said_growth = growth;
	jvm->has_said_leak |= is_leak;
	if (is_leak)
		is_first_time(jvm, brief_key("rule", GROWTH_RULE), MAX_SAID_FINDINGS);
	sentence_add(&sentence, "%s: %s went from %s to %s in %s", lead,
		     describe_area(series, most),
		     format_bytes(resident_area_bytes(first, most)).text,
		     format_bytes(resident_area_bytes(last, most)).text,
		     format_span(last->time_ns - first->time_ns).text);
	brief_say(jvm, totals->last_ns, &sentence);
}

static void take_growth(struct brief_jvm *jvm, const struct jvm_summary *totals,
			const struct finding *finding)
{
	bool is_leak = text_equals(finding->severity, "warning");
	_sentence_ sentence = {TONE_WARNING};

	if (totals->resident && (is_leak || text_equals(finding->severity, "info")))
		say_growth(jvm, totals, is_leak);
	say_warning(jvm, finding, totals->last_ns);
	if (!is_leak || !finding->site ||
	    !is_first_time(jvm, brief_key("site", finding->site), MAX_SAID_SITES))
		return;
	sentence_add(&sentence, "The likely source is ");
	sentence_add_frames(&sentence, finding->site);
	brief_say(jvm, totals->last_ns, &sentence);
}

/* An agent that is starting, or that was there before us, has no name in the summary yet. */
static bool knows_its_agents(const struct jvm_summary *totals)
{
	for (const struct agent_instance *at = totals->instances; at; at = at->hh.next)
		if (!at->folded)
			return false;
	return true;
}

void brief_judge(struct brief_jvm *jvm)
{
	struct jvm_summary *totals = summary_find(jvm->brief->summary, jvm->id);

	if (!totals || totals->has_exited)
		return;
	jvm->brief->out.failed |= rules_judge(totals) != 0;

	bool may_judge_agents = jvm->startups.count == 0 && knows_its_agents(totals);

	/* No event may follow when the startups that wait have had their lines. */
	jvm->has_news = jvm->startups.count > 0;
	list_for_each(finding, totals->findings) {
		if (text_equals(finding->rule, GROWTH_RULE))
			take_growth(jvm, totals, finding);
		else if (may_judge_agents || text_equals(finding->rule, "memory-limit") ||
			 text_equals(finding->rule, "malloc-retention"))
			say_warning(jvm, finding, totals->last_ns);
	}
}

void brief_note_last_findings(struct brief_jvm *jvm, const struct jvm_summary *totals)
{
	list_for_each(finding, totals->findings)
		if (append_warning(&jvm->last_words, jvm, finding))
			buffer_append_char(&jvm->last_words, '\0');
	jvm->last_words_ns = totals->last_ns;
}

void brief_say_last_findings(struct brief_jvm *jvm)
{
	const struct buffer *words = &jvm->last_words;

	jvm->brief->out.failed |= words->failed;
	for (size_t at = 0; !words->failed && at < words->size; at += strlen(words->data + at) + 1)
		brief_say_warning(jvm, jvm->last_words_ns, words->data + at);
}
