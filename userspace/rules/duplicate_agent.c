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

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		const struct agent *twin = earlier_twin(jvm, agent);

		if (agent->most_instances > 1 && !is_unread_jar(agent))
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "%s ran as %" PRId64 " instances at once", agent->label,
				    agent->most_instances);
		if (twin)
			verdict_add(verdict, SEVERITY_WARNING, 1, "%s has the same content as %s",
				    agent->label, twin->label);
		if (jvm->is_foreign && agent->startups > agent->instances)
			verdict_cannot_tell(
				verdict,
				"a library was started more than once, and a JVM's own recording does not say if those were commands");
	}
}

const struct rule duplicate_agent_rule = {
	.name = "duplicate-agent",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.quiet = "No file runs as more than one agent",
	.advice =
		"Load it once. Look for it both in JAVA_TOOL_OPTIONS and on the command line, and "
		"for a tool that attaches it again.",
};
