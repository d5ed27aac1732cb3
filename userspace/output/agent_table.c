#include "output/agent_table.h"

#include <inttypes.h>

#include "summary/describe.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"

static bool put_text(struct buffer *out, const char *text)
{
	if (text)
		buffer_append_string(out, text);
	return text;
}

static bool put_count(struct buffer *out, int64_t count)
{
	if (count != UNKNOWN)
		buffer_printf(out, "%" PRId64, count);
	return count != UNKNOWN;
}

static bool put_nonzero(struct buffer *out, int64_t count)
{
	return count && put_count(out, count);
}

static bool put_span(struct buffer *out, int64_t span_ns)
{
	return span_ns != UNKNOWN && put_text(out, format_span(span_ns).text);
}

static bool put_open_span(struct buffer *out, int64_t span_ns, bool is_open)
{
	return put_span(out, span_ns) && put_text(out, is_open ? "+" : "");
}

static bool put_bytes(struct buffer *out, int64_t bytes)
{
	return bytes != UNKNOWN && put_text(out, format_bytes(bytes).text);
}

static bool put_nonzero_bytes(struct buffer *out, int64_t bytes)
{
	return bytes && put_bytes(out, bytes);
}

static bool name_cell(struct buffer *out, const struct agent *agent)
{
	return put_text(out, agent->label);
}

/* One that never took an env in a startup is no agent. */
static bool kind_cell(struct buffer *out, const struct agent *agent)
{
	if (agent->is_java || agent->instances > 0)
		return put_text(out, agent->is_java ? "java" : "native");
	return put_text(out,
			agent->may_own_stray_env || agent->open_startups > 0 ? "?" : "library");
}

static bool source_cell(struct buffer *out, const struct agent *agent)
{
	return put_text(out, describe_source(agent));
}

static bool envs_cell(struct buffer *out, const struct agent *agent)
{
	const struct activity *activity = &agent->activity;

	if (agent->may_own_stray_env && activity->envs == 0)
		return put_text(out, "?");
	if (activity->live_envs != activity->envs)
		buffer_printf(out, "%" PRId64 " of ", activity->live_envs);
	return put_count(out, activity->envs);
}

static bool unloads_cell(struct buffer *out, const struct agent *agent)
{
	return agent->library && put_count(out, agent->library->unload_calls);
}

static bool time_cell(struct buffer *out, const struct agent *agent)
{
	const struct activity *activity = &agent->activity;

	return put_open_span(
		out,
		summary_sum(summary_sum(activity->entry_ns, activity->init_ns), activity->hook_ns),
		agent->open_startups > 0 || activity->unfinished_inits > 0);
}

static bool entry_cell(struct buffer *out, const struct agent *agent)
{
	return put_open_span(out, agent->activity.entry_ns, agent->open_startups > 0);
}

static bool init_cell(struct buffer *out, const struct agent *agent)
{
	return put_open_span(out, agent->activity.init_ns, agent->activity.unfinished_inits > 0);
}

static bool allocated_cell(struct buffer *out, const struct agent *agent)
{
	return put_bytes(out, agent->allocated_bytes) &&
	       put_text(out, agent->is_memory_partial ? "+" : "");
}

#define NUMBER(function, member) .put = (function), .offset = offsetof(struct agent, member)

static const struct agent_column columns[] = {
	{"Agent", AGENT_TABLE_LIFE | AGENT_TABLE_COST, false, name_cell},
	{"Kind", AGENT_TABLE_LIFE, false, kind_cell},
	{"From", AGENT_TABLE_LIFE, false, source_cell},
	{"Instances", AGENT_TABLE_LIFE, true, NUMBER(put_count, instances)},
	{"Startups", AGENT_TABLE_LIFE, true, NUMBER(put_count, startups)},
	{"Commands", AGENT_TABLE_LIFE, true, NUMBER(put_count, commands)},
	{"Live envs", AGENT_TABLE_LIFE, true, envs_cell},
	{"Unloads", AGENT_TABLE_LIFE, true, unloads_cell},
	{"Time", AGENT_TABLE_LIFE, true, time_cell},
	{"Entry", AGENT_TABLE_COST, true, entry_cell},
	{"VMInit", AGENT_TABLE_COST, true, init_cell},
	{"Hook", AGENT_TABLE_COST, true, NUMBER(put_span, activity.hook_ns)},
	{"Changed", AGENT_TABLE_COST, true, NUMBER(put_count, activity.classes_changed)},
	{"Retransformed", AGENT_TABLE_COST, true,
	 NUMBER(put_nonzero, activity.classes_retransformed)},
	{"GCs", AGENT_TABLE_COST, true, NUMBER(put_nonzero, activity.forced_collections)},
	{"Malloc", AGENT_TABLE_COST, true, allocated_cell},
	{"Live", AGENT_TABLE_COST, true, NUMBER(put_bytes, live_bytes)},
	{"Unfreed samples", AGENT_TABLE_COST, true, NUMBER(put_nonzero_bytes, unfreed_bytes)},
};
_Static_assert(ARRAY_SIZE(columns) <= AGENT_TABLE_MAX_COLUMNS, "callers size their arrays by it");

static bool append_cell(struct buffer *out, const struct agent_column *column,
			const struct agent *agent)
{
	if (column->put)
		return column->put(out, *(const int64_t *)((const char *)agent + column->offset));
	return column->append(out, agent);
}

static bool has_data(const struct jvm_summary *jvm, const struct agent_column *column)
{
	_cleanup_(buffer_deinit) struct buffer ignored = {0};

	list_for_each(agent, jvm->agents) {
		/* One instance each is what the heading says already. */
		if (column->offset == offsetof(struct agent, instances) && agent->instances <= 1)
			continue;
		if (agent_has_run(agent) && append_cell(&ignored, column, agent))
			return true;
	}
	return false;
}

size_t agent_table_columns(const struct jvm_summary *jvm, enum agent_table table,
			   const struct agent_column *ret[AGENT_TABLE_MAX_COLUMNS])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (columns[i].tables & table && has_data(jvm, &columns[i]))
			ret[count++] = &columns[i];
	/* With no other phase, the entry point's time is the other table's. */
	return count < 2 || ret[count - 1]->append == entry_cell ? 0 : count;
}

void agent_table_append_cell(struct buffer *out, const struct agent_column *column,
			     const struct agent *agent)
{
	if (!append_cell(out, column, agent))
		buffer_append_char(out, '-');
}

struct notes {
	void (*take)(void *context, const char *topic, const char *text);
	void *context;
	struct buffer text;
};

static void note(struct notes *notes, const char *topic)
{
	notes->take(notes->context, topic, buffer_string(&notes->text) ?: "");
	notes->text.size = 0;
}

static void note_agent(struct notes *notes, const struct jvm_summary *jvm,
		       const struct agent *agent)
{
	if (agent->evidence) {
		buffer_printf(&notes->text, "%s, from %s", agent->label,
			      !jvm->is_foreign	      ? "the JVM's memory"
			      : jvm->has_agent_events ? "the JVM's list of startups"
						      : "the JVM's arguments");
		note(notes, agent->evidence);
	}
	/* The dynamic-agent rule names who attached an instance. */
	if (agent->attacher && agent->attacher->operation && agent->dynamic_instances == 0) {
		buffer_printf(&notes->text, "%s, by ", agent->label);
		describe_attacher(&notes->text, agent->attacher);
		note(notes, "attached");
	}
	if (agent->is_loaded_from_inside) {
		buffer_printf(&notes->text, "%s was loaded from inside the JVM, as its MBean does",
			      agent->label);
		note(notes, "no client");
	}
}

static void note_holder(struct notes *notes, const struct jvm_summary *jvm,
			const struct env_holder *holder)
{
	const char *separator = "; it may be ";

	buffer_printf(&notes->text, "%s took %" PRId64 " JVMTI env%s %s, %" PRId64 " still live",
		      holder->path ?: "unknown code", holder->activity.envs,
		      format_plural(holder->activity.envs), describe_holder_origin(holder),
		      holder->activity.live_envs);
	list_for_each(agent, holder->path ? NULL : jvm->agents)
		if (agent->may_own_stray_env)
			buffer_printf(&notes->text, "%s%s", take_value(separator, " or "),
				      agent->label);
	note(notes, holder->is_anonymous ? "no owner" : "unlisted");
}

void agent_table_notes(const struct jvm_summary *jvm,
		       void (*take)(void *context, const char *topic, const char *text),
		       void *context)
{
	struct notes notes = {take, context};

	list_for_each(agent, jvm->agents)
		note_agent(&notes, jvm, agent);
	list_for_each(holder, jvm->holders)
		note_holder(&notes, jvm, holder);
	if (jvm_summary_doubt(jvm)) {
		buffer_append_string(&notes.text, jvm_summary_doubt(jvm)->next_step);
		note(&notes, "to be sure");
	}
	buffer_deinit(&notes.text);
}
