#include "rules/rule.h"
#include "util/clock.h"

#define NOTICEABLE_NS (250 * NS_PER_MS)
/* Monitoring agents in good health take a few seconds. */
#define SLOW_NS (10 * NS_PER_S)

static void describe_phase(struct buffer *out, const char **separator, const char *phase,
			   int64_t span_ns, bool is_open)
{
	if (span_ns < NS_PER_MS)
		return;
	buffer_printf(out, "%s%s%s in %s%s", *separator, is_open ? "at least " : "",
		      format_span(span_ns).text, phase, is_open ? " (unfinished)" : "");
	*separator = ", ";
}

/* Says `na` if the agent may have taken longer than is known. */
static void judge_untimed(const struct jvm_summary *jvm, const struct agent *agent, int64_t cost_ns,
			  struct verdict *verdict)
{
	const struct activity *activity = &agent->activity;

	if (agent->open_startups > 0 || activity->unfinished_inits > 0)
		verdict_doubt(verdict, "a call into an agent had not returned when last seen",
			      WATCH_UNTIL_RETURN);
	else if (cost_ns == UNKNOWN && agent->instances > 0)
		verdict_cannot_tell(verdict, "an agent's loading was not timed");
	else if (jvm->is_foreign && agent->instances > 0)
		verdict_cannot_tell(verdict,
				    "a JVM's own recording times only a part of an agent's work");
	else if (agent->has_unseen_start)
		verdict_cannot_tell(verdict, "an agent was loaded before the recording began");
	else if (activity->hooks_classes && activity->hook_ns == UNKNOWN)
		verdict_doubt(
			verdict,
			"no agent loaded slowly, but only --transforms times a class file hook",
			"Start it under jvmsnoop trace --transforms.");
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		const struct activity *activity = &agent->activity;
		/* Many quick commands do not make an agent slow. */
		int64_t cost_ns =
			summary_sum(summary_sum(agent->longest_startup_ns, activity->init_ns),
				    activity->hook_ns);
		const char *separator = " ";

		judge_untimed(jvm, agent, cost_ns, verdict);
		if (cost_ns < NOTICEABLE_NS)
			continue;

		struct buffer *out = verdict_case(
			verdict, cost_ns < SLOW_NS ? SEVERITY_INFO : SEVERITY_WARNING, 1);

		buffer_printf(out, "%s spent", agent->label);
		describe_phase(out, &separator,
			       agent->startups > 1 ? "its slowest load" : "loading",
			       agent->longest_startup_ns, agent->open_startups > 0);
		describe_phase(out, &separator, agent->is_java ? "premain" : "VMInit",
			       activity->init_ns, activity->unfinished_inits > 0);
		describe_phase(out, &separator, "its class file hook", activity->hook_ns, false);
	}
	if (jvm->has_unreported_call)
		verdict_doubt(verdict, "a call into an agent had not returned when last seen",
			      WATCH_UNTIL_RETURN);
	list_for_each(holder, jvm->holders)
		if (holder_is_unlisted_agent(holder) || holder->activity.hooks_classes ||
		    holder->activity.init_ns != UNKNOWN || holder->activity.unfinished_inits > 0)
			verdict_doubt(
				verdict,
				"code that uses JVMTI without being loaded as an agent is not timed",
				"Load that code with -agentpath or -javaagent, under jvmsnoop trace.");
}

const struct rule slow_agent_rule = {
	.name = "slow-agent",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No agent spent 250ms on loading and in its class file hook",
	.advice =
		"The application waits for an agent at start-up, and for its hook at every class "
		"load. Narrow what it instruments, or have it start its work on a thread of its own.",
};
