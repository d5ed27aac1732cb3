#include "rules/rule.h"

#include "util/array.h"
#include "util/text.h"

bool has_inferred_instance(const struct jvm_summary *jvm, const struct agent *agent)
{
	return !jvm->is_foreign && text_equals(agent->evidence, "inferred");
}

int64_t live_envs_of_file(const struct jvm_summary *jvm, const struct agent *agent)
{
	int64_t envs = agent->activity.live_envs;

	list_for_each(holder, jvm->holders)
		if (holder->agent == agent)
			envs += holder->activity.live_envs;
	return envs;
}

const char *label_of_library(const struct jvm_summary *jvm, const struct agent_library *library)
{
	list_for_each(agent, jvm->agents)
		if (agent->library == library)
			return agent->label;
	return text_basename(library->path ?: library->name);
}

const char *doubt_last_breakdown(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->resident->has_gap ? jvm->gaps : NULL)
		if (gap->reason == GAP_DAMAGED_FILE || gap->reason == GAP_DISK_FULL ||
		    gap->reason == GAP_COLLECTOR_DOWN)
			return "the latest readings of its resident memory were lost";
	if (jvm->resident->has_gap && cannot_watch(jvm, "resident memory"))
		return "its resident memory could no longer be read";
	return NULL;
}

bool cannot_watch(const struct jvm_summary *jvm, const char *words)
{
	list_for_each(gap, jvm->gaps)
		if (gap->reason == GAP_UNSUPPORTED && gap->detail && strstr(gap->detail, words))
			return true;
	return false;
}

struct buffer *verdict_case(struct verdict *verdict, enum severity severity, int64_t count)
{
	if (verdict->severity == SEVERITY_NA)
		verdict->text.size = 0;
	verdict->severity = MAX(verdict->severity, severity);
	verdict->count = summary_sum(verdict->count, count);
	verdict->ignored.size = 0;
	if (verdict->cases++ >= MAX_DESCRIBED_CASES)
		return &verdict->ignored;
	if (verdict->cases > 1)
		buffer_append_string(&verdict->text, "; ");
	return &verdict->text;
}

void verdict_cannot_tell(struct verdict *verdict, const char *reason)
{
	verdict_doubt(verdict, reason, NULL);
}

void verdict_doubt(struct verdict *verdict, const char *reason, const char *next_step)
{
	if (verdict->severity != SEVERITY_OK)
		return;
	verdict->severity = SEVERITY_NA;
	verdict->next_step = next_step;
	verdict->text.size = 0;
	buffer_printf(&verdict->text, "Could not tell: %s", reason);
}
