/* How the page names each rule's findings, and which of them a reader sees first. */
#include "output/html_parts.h"
#include "util/array.h"
#include "util/text.h"

enum chart {
	CHART_NONE,
	CHART_MEMORY,
	CHART_EVENTS,
};

/* The gravest first. A headline must be true of every warning of its rule. */
static const struct title {
	const char *rule, *topic, *headline;
	enum chart chart;
} titles[] = {
	{"oom-kill", "Kills for lack of memory", "The kernel killed the JVM for lack of memory",
	 CHART_MEMORY},
	{"out-of-memory", "OutOfMemoryErrors", "The JVM threw an OutOfMemoryError", CHART_MEMORY},
	{"native-growth", "Growth outside the heap",
	 "Memory outside the Java heap grew like a leak", CHART_MEMORY},
	{"memory-limit", "The memory limit", "At this rate, memory runs into its limit",
	 CHART_MEMORY},
	{"malloc-retention", "Freed memory that malloc keeps",
	 "malloc keeps much memory that was freed", CHART_MEMORY},
	{"unfinished-call", "Calls into agents that never returned",
	 "The JVM ended inside an agent", CHART_EVENTS},
	{"unloaded-with-live-env", "Agents unloaded while in use",
	 "A library was unloaded while it had a JVMTI env", CHART_EVENTS},
	{"failed-startup", "Agents that fail to start", "An agent failed to start", CHART_EVENTS},
	{"env-leak", "JVMTI envs that pile up", "JVMTI envs were created and not disposed",
	 CHART_EVENTS},
	{"full-gc", "Full GCs", "Full GC paused the application", CHART_EVENTS},
	{"transformer-conflict", "Agents that change the same classes",
	 "Two agents changed the same classes", CHART_EVENTS},
	{"duplicate-agent", "Agents loaded twice", "The same agent was loaded more than once",
	 CHART_EVENTS},
	{"slow-agent", "Slow agents", "An agent took a long time", CHART_EVENTS},
	{"dynamic-agent", "Agents loaded at run time", "An agent was loaded into the running JVM",
	 CHART_EVENTS},
	{"multiple-agents", "Several agents at once", "Several agents ran at once", CHART_EVENTS},
	{"agent-file-changed", "Changes to agents' files",
	 "An agent's file was replaced after it was loaded", CHART_NONE},
	{"repeated-unload", "Agents unloaded twice", "Agent_OnUnload was called more than once",
	 CHART_EVENTS},
	{"missed-unload", "Agents never unloaded", "An agent's Agent_OnUnload was never called",
	 CHART_EVENTS},
	{"coverage-gap", "Gaps in the recording", "The recording is incomplete", CHART_NONE},
};

static const char *const tones[TONE_COUNT] = {"warning", "info", "na", "ok"};

/* NULL for an extension's rule. */
static const struct title *find_title(const struct finding *finding)
{
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (text_equals(finding->rule, titles[i].rule))
			return &titles[i];
	return NULL;
}

enum html_tone html_tone_of(const struct finding *finding)
{
	for (enum html_tone tone = 0; tone < TONE_COUNT; tone++)
		if (text_equals(finding->severity, tones[tone]))
			return tone;
	return TONE_NA;
}

const char *html_tone_name(enum html_tone tone)
{
	return tones[tone];
}

static int rank_of(const struct finding *finding)
{
	const struct title *title = find_title(finding);

	return (int)(title ? (size_t)(title - titles) : ARRAY_SIZE(titles));
}

int html_compare_findings(const struct finding *a, const struct finding *b)
{
	return (int)html_tone_of(a) - (int)html_tone_of(b) ?: rank_of(a) - rank_of(b) ?: strcmp(a->rule, b->rule);
}

const char *html_title_of(const struct finding *finding)
{
	const struct title *title = find_title(finding);

	if (!title)
		return *finding->rule ? finding->rule : "A rule without a name";
	if (html_tone_of(finding) != TONE_WARNING)
		return title->topic;
	/* It also warns of collections of CMS that may all have been concurrent cycles. */
	if (text_equals(finding->rule, "full-gc") && finding->count == 0)
		return "There may have been Full GCs";
	return title->headline;
}

static enum chart chart_of(const struct finding *finding)
{
	const struct title *title = find_title(finding);

	return title ? title->chart : CHART_NONE;
}

bool html_is_about_memory(const struct finding *finding)
{
	return chart_of(finding) == CHART_MEMORY;
}

bool html_is_about_events(const struct finding *finding)
{
	return chart_of(finding) == CHART_EVENTS;
}
