#include "rules/rule.h"
#include "util/text.h"

static const char *hash_of(const struct agent *agent)
{
	return agent->file && agent->instances > 0 ? agent->file->sha256 : NULL;
}

/* One file may also go by two names, or have been copied. */
static const struct agent *earlier_twin(const struct jvm_summary *jvm, const struct agent *agent)
{
	for (const struct agent *other = jvm->agents; other != agent; other = other->next)
		if (hash_of(agent) && text_equals(hash_of(agent), hash_of(other)))
			return other;
	return NULL;
}

static bool may_have_twin(const struct jvm_summary *jvm, const struct agent *agent)
{
	/* One that is linked into the program has no file. */
	if (agent->instances == 0 || hash_of(agent) ||
	    (!agent->is_java && !agent->path && !jvm->is_foreign))
		return false;
	list_for_each(other, jvm->agents)
		if (other != agent && other->instances > 0 && other->is_java == agent->is_java)
			return true;
	return false;
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		const struct agent *twin = earlier_twin(jvm, agent);

		if (agent->most_instances > 1)
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "%s ran as %" PRId64 " instances at once", agent->label,
				    agent->most_instances);
		if (twin)
			verdict_add(verdict, SEVERITY_WARNING, 1, "%s has the same content as %s",
				    agent->label, twin->label);
		if (jvm->is_foreign && agent->startups > agent->instances)
			verdict_cannot_tell(
				verdict,
				"a library was loaded more than once, and a JVM's own recording "
				"does not say whether each load started an agent");
		if (has_inferred_instance(jvm, agent) && agent->activity.envs > 1)
			verdict_cannot_tell(verdict, NOT_IN_MEMORY);
		if (may_have_twin(jvm, agent))
			verdict_doubt(verdict,
				      "an agent's file has no hash, and may be a copy of another",
				      "Compare the agents' files with sha256sum.");
	}
}

const struct rule duplicate_agent_rule = {
	.name = "duplicate-agent",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No file runs as more than one agent",
	.advice =
		"Load it once. Look for it both in JAVA_TOOL_OPTIONS and on the command line, and "
		"for a tool that attaches it again.",
};
