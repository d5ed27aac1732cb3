/* From JDK 17 on, a failed attach closes the library whatever it left behind. */
#include "rules/rule.h"
#include "util/text.h"

/* A launcher agent's env is libinstrument's, which stays. */
static bool may_be_unmapped_unseen(const struct env_holder *holder)
{
	return !holder->agent &&
	       (!holder->path || (!holder->is_anonymous && !text_ends_with(holder->path, ".jar")));
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		int64_t envs = live_envs_of_file(jvm, agent);

		if (!agent->library || !agent->library->is_unmapped)
			continue;
		if (envs > 0)
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "%s was unmapped with %" PRId64 " JVMTI env%s still live",
				    agent->label, envs, format_plural(envs));
	}
	list_for_each(holder, jvm->holders) {
		if (holder->activity.live_envs == 0)
			continue;
		if (holder->is_uncertain)
			verdict_cannot_tell(
				verdict,
				"an agent that failed to load unseen may have left a JVMTI env");
		else if (may_be_unmapped_unseen(holder))
			verdict_doubt(
				verdict,
				"a library that is not an agent has a JVMTI env, and "
				"only agents' libraries are watched",
				"Look for it in /proc/PID/maps. One from System.load is unmapped with its class "
				"loader, so its JNI_OnUnload should dispose the env.");
	}
}

const struct rule unloaded_with_live_env_rule = {
	.name = "unloaded-with-live-env",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No library was unmapped while it had a JVMTI env",
	.advice =
		"If that env has a callback enabled, the JVM will crash when it calls it: restart "
		"the JVM when you can. The agent should dispose its env before it returns an error.",
};
