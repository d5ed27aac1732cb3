/* A JVM's agents. Each shows only the facts that it has, so that none is blank. */
#include "output/agent_table.h"
#include "output/html_parts.h"
#include "summary/describe.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

/* The page has room for what a terminal's column abbreviates. */
static const char *spell_out(const char *title)
{
	static const char *const longer[][2] = {
		{"From", "Loaded from"},	{"Live envs", "Live JVMTI envs"},
		{"Time", "Time in all"},	{"Entry", "Time to start"},
		{"VMInit", "Time in VMInit"},	{"Hook", "Time on class loads"},
		{"Changed", "Classes changed"}, {"Retransformed", "Classes retransformed"},
		{"GCs", "GCs forced"},		{"Malloc", "Allocated"},
		{"Live", "Still held"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(longer); i++)
		if (text_equals(title, longer[i][0]))
			return longer[i][1];
	return title;
}

static void append_fact(struct buffer *out, const struct agent_column *column,
			const struct agent *agent)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	agent_table_append_cell(&text, column, agent);

	const char *cell = buffer_string(&text) ?: "-";

	out->failed |= text.failed;
	if (text_equals(cell, "-"))
		return;
	buffer_printf(out, "<div><dt>%s<dd>", spell_out(column->title));
	if (column->is_number && text_ends_with(cell, "+")) {
		buffer_append_string(out, "at least ");
		text.size--;
	}
	if (text_equals(cell, "?"))
		buffer_append_string(out, "not recorded");
	else
		html_append_described(out, &text);
	buffer_append_string(out, "</div>");
}

static void append_facts(struct buffer *out, const struct jvm_summary *jvm,
			 const struct agent *agent, enum agent_table table)
{
	const struct agent_column *columns[AGENT_TABLE_MAX_COLUMNS];
	size_t count = agent_table_columns(jvm, table, columns);

	/* The first is its name. */
	for (size_t i = 1; i < count; i++)
		append_fact(out, columns[i], agent);
}

static void append_note(void *out, const char *topic, const char *text)
{
	buffer_printf(out, "<p class=\"dim\"><span class=\"badge na\">%s</span> ", topic);
	html_append_text(out, text);
	buffer_append_string(out, "</p>\n");
}

void html_append_agents(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	buffer_append_string(out, "<h3>Agents</h3>\n<p>");
	describe_agent_count(&text, jvm);
	html_append_described(out, &text);
	buffer_append_string(out, ".</p>\n");
	list_for_each(agent, jvm->agents) {
		if (!agent_has_run(agent))
			continue;
		buffer_append_string(out, "<div class=\"agent\"><p><b>");
		html_append_text(out, agent->label);
		buffer_append_string(out, "</b>");
		if (agent->path && !text_equals(agent->path, agent->label)) {
			buffer_append_string(out, " <small>");
			html_append_text(out, agent->path);
			buffer_append_string(out, "</small>");
		}
		buffer_append_string(out, "</p><dl>");
		append_facts(out, jvm, agent, AGENT_TABLE_LIFE);
		append_facts(out, jvm, agent, AGENT_TABLE_COST);
		buffer_append_string(out, "</dl></div>\n");
	}
	agent_table_notes(jvm, append_note, out);
}
