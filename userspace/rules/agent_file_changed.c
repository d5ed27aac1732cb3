#include "rules/rule.h"
#include "util/text.h"

/* A jar that the JVM could not load may never have been there. */
static bool was_loaded(const struct jvm_summary *jvm, const struct agent_file *file)
{
	const struct agent *agent = jvm_summary_agent_of(jvm, file->agent_id);

	return !agent || agent->instances > 0;
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(file, jvm->files) {
		const char *path = file->path ?: "an agent's file";

		if (!was_loaded(jvm, file))
			continue;
		/* Tools that attach often delete the temporary copy that they loaded. */
		if (text_equals(file->state, "deleted"))
			verdict_add(verdict, SEVERITY_INFO, 1, "%s was deleted after it was loaded",
				    path);
		else if (text_equals(file->state, "replaced"))
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "%s was replaced after it was loaded", path);
		else if (!text_equals(file->state, "present"))
			verdict_cannot_tell(verdict, "an agent's file could not be checked");
	}
	list_for_each(agent, jvm->agents)
		if (agent->instances > 0 && !agent->file && (agent->is_java || agent->path))
			verdict_cannot_tell(verdict, "an agent's file was not checked");
}

const struct rule agent_file_changed_rule = {
	.name = "agent-file-changed",
	.needs = NEEDS_OUR_EVENTS | NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step =
		"jvmsnoop ps checks the files of a running JVM, as far as its user may read them.",
	.quiet = "Each agent's file was in place when it was checked",
	.advice = "The JVM runs a file that is no longer on disk, so a restart "
		  "will load another or fail. Give each version its own path. "
		  "jvmsnoop ps --hash shows which one runs.",
};
