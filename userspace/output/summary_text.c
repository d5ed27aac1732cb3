#include "output/summary_text.h"

#include <ctype.h>
#include <inttypes.h>

#include "event/forward.h"
#include "output/agent_table.h"
#include "output/clients.h"
#include "output/resident_table.h"
#include "output/site_text.h"
#include "output/stream.h"
#include "output/wrap.h"
#include "summary/describe.h"
#include "summary/describe_resident.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"

#define NARROWEST_NAME 20
#define TOPIC_WIDTH 11
#define MAX_WAITING_TEXT (1 << 20)

static void append_note(void *out, const char *topic, const char *text)
{
	buffer_printf(out, "  %-*s", TOPIC_WIDTH, topic);
	wrap_append(out, text, 2 + TOPIC_WIDTH);
}

struct table {
	const struct agent_column *columns[AGENT_TABLE_MAX_COLUMNS];
	size_t widths[AGENT_TABLE_MAX_COLUMNS], count;
	struct buffer cell;
};

/* The heading if there is no agent. */
static const char *cell_text(struct table *table, size_t column, const struct agent *agent)
{
	table->cell.size = 0;
	if (agent)
		agent_table_append_cell(&table->cell, table->columns[column], agent);
	for (const char *at = table->columns[column]->title; !agent && *at; at++)
		buffer_append_char(&table->cell, toupper(*at));
	return buffer_string(&table->cell) ?: "";
}

static void measure_row(struct table *table, const struct agent *agent)
{
	for (size_t i = 0; i < table->count; i++) {
		const char *text = cell_text(table, i, agent);

		table->widths[i] = MAX(table->widths[i], wrap_width(text, strlen(text)));
	}
}

static void append_row(struct buffer *out, struct table *table, const struct agent *agent)
{
	for (size_t i = 0; i < table->count; i++) {
		const char *text = cell_text(table, i, agent);
		int padding = (int)table->widths[i] - (int)wrap_width(text, strlen(text));

		/* A name that is too long gets a line of its own, and is never cut. */
		if (padding < 0)
			buffer_printf(out, "  %s\n  %*s", text, (int)table->widths[i], "");
		else if (table->columns[i]->is_number)
			buffer_printf(out, "  %*s%s", padding, "", text);
		else
			buffer_printf(out, "  %s%*s", text, padding, "");
	}
	buffer_append_char(out, '\n');
}

static void append_table(struct buffer *out, const struct jvm_summary *jvm)
{
	struct table table = {0};
	size_t others = 2;

	table.count = agent_table_columns(jvm, AGENT_TABLE_LIFE, table.columns);
	if (table.count == 0)
		return;
	measure_row(&table, NULL);
	list_for_each(agent, jvm->agents)
		if (agent_has_run(agent))
			measure_row(&table, agent);
	for (size_t i = 1; i < table.count; i++)
		others += 2 + table.widths[i];
	table.widths[0] =
		MIN(table.widths[0], LINE_WIDTH - MIN(others, LINE_WIDTH - NARROWEST_NAME));
	buffer_append_char(out, '\n');
	append_row(out, &table, NULL);
	list_for_each(agent, jvm->agents)
		if (agent_has_run(agent))
			append_row(out, &table, agent);
	buffer_deinit(&table.cell);
}

static void add_clause(struct buffer *text, const char *verb, int64_t count, const char *one,
		       const char *many)
{
	if (count > 0)
		buffer_printf(text, "%s%s %" PRId64 " %s", text->size ? ", " : "", verb, count,
			      count == 1 ? one : many);
}

static void add_size(struct buffer *text, const char *verb, int64_t bytes, const char *rest)
{
	if (bytes > 0)
		buffer_printf(text, "%s%s %s%s", text->size ? ", " : "", verb,
			      format_bytes(bytes).text, rest);
}

static void add_phase(struct buffer *text, int64_t span_ns, bool is_open, const char *phase)
{
	if (span_ns != UNKNOWN)
		buffer_printf(text, "%s%s%s in %s", text->size ? ", " : "spent ",
			      is_open ? "over " : "", format_span(span_ns).text, phase);
}

/* What few agents do has no column. */
static void append_activity(struct buffer *out, const struct agent *agent, bool is_brief)
{
	_cleanup_(buffer_deinit) struct buffer text = {0}, note = {0};
	const struct activity *activity = &agent->activity;

	if (!is_brief && (activity->init_ns != UNKNOWN || activity->hook_ns != UNKNOWN)) {
		add_phase(&text, activity->entry_ns, agent->open_startups > 0, "its entry point");
		add_phase(&text, activity->init_ns, activity->unfinished_inits > 0,
			  agent->is_java ? "premain" : "VMInit");
		add_phase(&text, activity->hook_ns, false, "its class file hook");
	}
	if (activity->classes_changed == 0)
		buffer_printf(&text, "%schanged no class", text.size ? ", " : "");
	add_clause(&text, "changed", activity->classes_changed, "class", "classes");
	add_clause(&text, "retransformed", activity->classes_retransformed, "class", "classes");
	add_clause(&text, "forced", activity->forced_collections, "GC", "GCs");
	if (!is_brief || !agent->is_memory_partial)
		add_size(&text, agent->is_memory_partial ? "allocated at least" : "allocated",
			 agent->allocated_bytes, "");
	add_size(&text, "still holds", agent->live_bytes, "");
	add_size(&text, "did not free", agent->unfreed_bytes, " of sampled blocks");
	if (text.size == 0)
		return;
	buffer_printf(&note, "%s %s", agent->label, buffer_string(&text) ?: "");
	append_note(out, "activity", buffer_string(&note) ?: "");
}

static void append_clients(struct buffer *out, const struct clients *clients)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	array_for_each(client, &clients->known) {
		text.size = 0;
		client_describe(&text, client);
		append_note(out, "client", buffer_string(&text) ?: "");
	}
	if (clients->left_out > 0)
		buffer_printf(out, "  %-*sothers, %" PRId64 " time%s\n", TOPIC_WIDTH, "client",
			      clients->left_out, format_plural(clients->left_out));
}

static void append_unless_attached(void *out, const char *topic, const char *text)
{
	if (!text_equals(topic, "attached"))
		append_note(out, topic, text);
}

static void append_findings(struct buffer *out, const struct jvm_summary *jvm, const char *severity,
			    bool with_advice)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	list_for_each(finding, jvm->findings) {
		if (!text_equals(finding->severity, severity))
			continue;
		text.size = 0;
		buffer_printf(&text, "%s: %s", finding->rule, finding->summary);
		append_note(out, severity, buffer_string(&text) ?: "");
		if (with_advice && finding->advice)
			append_note(out, "", finding->advice);
	}
}

static void append_rule_names(struct buffer *out, const struct jvm_summary *jvm,
			      const char *severity)
{
	_cleanup_(buffer_deinit) struct buffer names = {0};

	list_for_each(finding, jvm->findings)
		if (text_equals(finding->severity, severity))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", finding->rule);
	if (names.size > 0)
		append_note(out, severity, buffer_string(&names) ?: "");
}

static bool is_same_doubt(const struct finding *a, const struct finding *b)
{
	return text_equals(a->severity, "na") && text_equals(b->severity, "na") &&
	       text_equals(a->summary, b->summary) && text_equals(a->advice ?: "", b->advice ?: "");
}

/* Rules that could not tell for the same reason share a note. */
static void append_doubts(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	list_for_each(finding, jvm->findings) {
		text.size = 0;
		list_for_each(other, jvm->findings) {
			if (!is_same_doubt(finding, other))
				continue;
			if (text.size == 0 && other != finding)
				break;
			buffer_printf(&text, "%s%s", text.size ? ", " : "", other->rule);
		}
		if (text.size == 0)
			continue;
		buffer_printf(&text, ": %s", finding->summary);
		if (finding->advice)
			buffer_printf(&text, "%s %s",
				      text_ends_with(finding->summary, ".") ? "" : ".",
				      finding->advice);
		append_note(out, "na", buffer_string(&text) ?: "");
	}
}

static void append_paragraph(struct buffer *out, const struct buffer *lines)
{
	if (lines->size > 0)
		buffer_append_char(out, '\n');
	buffer_append(out, lines->data, lines->size);
	out->failed |= lines->failed;
}

static void append_death(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!describe_death(&text, jvm))
		return;
	buffer_append_char(&text, '.');
	buffer_append_string(out, "  ");
	wrap_append(out, buffer_string(&text) ?: "", 2);
}

static bool has_found(const struct jvm_summary *jvm, const char *rule)
{
	list_for_each(finding, jvm->findings)
		if (text_equals(finding->rule, rule) &&
		    (text_equals(finding->severity, "warning") ||
		     text_equals(finding->severity, "info")))
			return true;
	return false;
}

/* That finding says at which limit the JVM died, and what grew. */
static bool is_told_by_finding(const struct jvm_summary *jvm, bool is_brief)
{
	return is_brief && has_found(jvm, "oom-kill");
}

static void append_resident(struct buffer *out, const struct jvm_summary *jvm, bool with_growth,
			    bool with_table)
{
	_cleanup_(buffer_deinit) struct buffer text = {0}, grown = {0};
	const struct resident_memory *memory = &jvm->resident->last;

	buffer_printf(&text, "Resident memory was %s at %s, ", format_bytes(memory->total).text,
		      format_time_of_day(jvm->resident->last_ns).text);
	describe_breakdown_age(&text, jvm);
	buffer_append_char(&text, '.');
	if (with_growth && describe_what_grew(&grown, jvm->resident))
		buffer_printf(&text, " What grew: %s.", buffer_string(&grown) ?: "");
	buffer_append_string(out, "\n  ");
	wrap_append(out, buffer_string(&text) ?: "", 2);
	if (!with_table)
		return;
	buffer_append_char(out, '\n');
	resident_table_append_numbers(out, memory);
}

/* A trace of a host may end with any number of JVMs, and most were traced for their agents. */
static void append_memory(struct buffer *out, const struct jvm_summary *jvm, bool is_report,
			  bool is_brief)
{
	bool is_short = has_found(jvm, "oom-kill") || has_found(jvm, "memory-limit") ||
			has_found(jvm, "malloc-retention");
	bool is_wanted = is_report || is_short || has_found(jvm, "native-growth") ||
			 has_found(jvm, "out-of-memory");

	/* Unless there is too much in all, what grew says more than the table of every part. */
	if (jvm->resident)
		append_resident(out, jvm, is_wanted && !is_told_by_finding(jvm, is_brief),
				is_brief ? is_short : is_wanted);
	site_text_append(out, jvm, is_wanted, is_brief);
}

/* `clients` is NULL if they were not counted. */
static void append_summary(struct buffer *out, const struct jvm_summary *jvm,
			   const struct clients *clients, bool is_report, bool is_brief)
{
	_cleanup_(buffer_deinit) struct buffer text = {0}, notes = {0}, findings = {0};

	describe_jvm(out, jvm);
	buffer_append_string(out, ": ");
	if (is_report && jvm->host)
		buffer_printf(out, "on %s, ", jvm->host);
	describe_jvm_facts(out, jvm);
	buffer_append_char(out, '\n');
	if (!is_told_by_finding(jvm, is_brief))
		append_death(out, jvm);
	buffer_append_string(out, "  ");
	describe_agent_count(&text, jvm);
	wrap_append(out, buffer_string(&text) ?: "", 2);
	append_table(out, jvm);
	list_for_each(agent, jvm->agents)
		append_activity(&notes, agent, is_brief);
	if (clients)
		append_clients(&notes, clients);
	agent_table_notes(jvm, clients ? append_unless_attached : append_note, &notes);
	append_paragraph(out, &notes);
	append_memory(out, jvm, is_report, is_brief);
	append_findings(&findings, jvm, "warning", is_report);
	append_findings(&findings, jvm, "info", is_report);
	if (is_report) {
		append_rule_names(&findings, jvm, "ok");
		append_doubts(&findings, jvm);
	}
	append_paragraph(out, &findings);
}

void summary_text_append(struct buffer *out, const struct jvm_summary *jvm, bool is_report)
{
	append_summary(out, jvm, NULL, is_report, false);
}

void summary_text_append_end(struct buffer *out, const struct summary *summary, bool has_had_jvm)
{
	const struct jvm_summary *outside = summary_outside_jvms(summary);

	if (!has_had_jvm)
		buffer_append_string(out, "No JVM was seen.\n");
	if (!outside->findings)
		return;
	buffer_append_char(out, '\n');
	describe_jvm(out, outside);
	buffer_append_string(out, ":\n");
	append_findings(out, outside, "warning", false);
	append_findings(out, outside, "info", false);
}

struct attached_jvm {
	UT_hash_handle hh;
	uint64_t id; /* the hash of its own */
	struct clients clients;
};

struct closing_stage {
	struct jvmsnoop_stage stage, *stream;
	const struct summary *summary;
	struct text_style style;
	struct attached_jvm *attached;
	struct buffer text;
	bool has_had_jvm;
};

static void attached_jvm_free(struct attached_jvm *jvm)
{
	clients_deinit(&jvm->clients);
	free(jvm);
}

static int closing_visit(struct jvmsnoop_stage *stage, enum event_id event_id,
			 const struct jvmsnoop_value *values)
{
	struct closing_stage *closing = container_of(stage, struct closing_stage, stage);
	const struct attach_event *event = (const void *)values;
	uint64_t id = value_hash(HASH_SEED, event->jvmId);
	struct attached_jvm *jvm = table_find(closing->attached, id);

	jvm = jvm ?: table_add_copy(closing->attached, id, (struct attached_jvm){.id = id});
	return jvm ? clients_add(&jvm->clients, event) : -ENOMEM;
}

static int closing_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	if (event_id_by_name(type->name) != EVENT_attach)
		return jvmsnoop_open(stage->next, type, ret);
	return bound_sink_open(stage, type, closing_visit, ret);
}

static int write_waiting(struct closing_stage *closing)
{
	text_style_apply(closing->style, &closing->text);

	int error = stream_write(closing->stream, &closing->text);

	buffer_deinit(&closing->text);
	return error;
}

static int closing_end_jvm(struct jvmsnoop_stage *stage, const char *jvm_id)
{
	struct closing_stage *closing = container_of(stage, struct closing_stage, stage);

	summary_for_each_finished(jvm, closing->summary) {
		uint64_t id = value_hash(HASH_SEED, value_string(jvm->id));
		struct attached_jvm *attached = table_find(closing->attached, id);

		buffer_append_char(&closing->text, '\n');
		append_summary(&closing->text, jvm, attached ? &attached->clients : NULL, false,
			       closing->style.is_brief);
		closing->has_had_jvm = true;
		if (attached) {
			HASH_DEL(closing->attached, attached);
			attached_jvm_free(attached);
		}
	}
	/* A host may go through any number of JVMs before we stop. */
	return closing->text.size > MAX_WAITING_TEXT ? write_waiting(closing) : 0;
}

static int closing_flush(struct jvmsnoop_stage *stage)
{
	struct closing_stage *closing = container_of(stage, struct closing_stage, stage);
	int error = closing_end_jvm(stage, NULL);

	summary_text_append_end(&closing->text, closing->summary, closing->has_had_jvm);
	return error ?: write_waiting(closing);
}

static void closing_free(struct jvmsnoop_stage *stage)
{
	struct closing_stage *closing = container_of(stage, struct closing_stage, stage);

	table_free_all(closing->attached, attached_jvm_free);
	buffer_deinit(&closing->text);
	free(closing);
}

int summary_text_stage_add(struct chain *chain, const struct summary *summary,
			   struct jvmsnoop_stage *stream, struct text_style style)
{
	struct closing_stage closing = {{.open = closing_open,
					 .end_jvm = closing_end_jvm,
					 .flush = closing_flush,
					 .free = closing_free},
					stream,
					summary,
					style};

	return chain_add(chain, closing) ? 0 : -ENOMEM;
}
