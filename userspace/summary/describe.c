#include "summary/describe.h"

#include <inttypes.h>

#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"

#define CONTAINER_ID_DIGITS 12
#define MAX_NAMED_HOLDERS 4

void describe_jvm(struct buffer *out, const struct jvm_summary *jvm)
{
	if (!*jvm->id) {
		buffer_append_string(out, "Outside any known JVM");
		return;
	}
	buffer_append_string(out, "JVM");
	if (jvm->pid != UNKNOWN)
		buffer_printf(out, " %" PRId64, jvm->pid);
	if (jvm->is_foreign && jvm->input)
		buffer_printf(out, " in %s", jvm->input);
}

/* A recording may have been cut anywhere, and the exit may be among events that were lost. */
static bool is_still_running(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->gaps)
		if (gap->reason != GAP_LATE_START && gap->reason != GAP_UNSUPPORTED &&
		    gap->reason != GAP_LEFT_RUNNING && gap->reason != GAP_CLOCK_STEP)
			return false;
	return !jvm->input;
}

void describe_jvm_end(struct buffer *out, const struct jvm_summary *jvm)
{
	const char *signal = jvm->signal > 0 && jvm->signal < 65 ? sigabbrev_np(jvm->signal) : NULL;

	if (jvm->is_foreign)
		buffer_append_string(out, "the JVM's own recording");
	else if (!jvm->has_exited)
		buffer_append_string(out,
				     is_still_running(jvm) ? "still running" : NO_EXIT_RECORDED);
	else if (jvm->death.cause == END_OOM_KILL)
		buffer_append_string(out, "OOM-killed");
	else if (jvm->death.cause == END_CRASH && signal)
		buffer_printf(out, "crashed (SIG%s)", signal);
	else if (jvm->death.cause == END_CRASH)
		buffer_append_string(out, "crashed");
	else if (signal)
		buffer_printf(out, "killed by SIG%s", signal);
	else if (jvm->signal != UNKNOWN)
		buffer_printf(out, "killed by signal %" PRId64, jvm->signal);
	else if (jvm->exit_code != UNKNOWN)
		buffer_printf(out, "exited with %" PRId64, jvm->exit_code);
	else
		buffer_append_string(out, "ended, status unknown");
}

void describe_jvm_facts(struct buffer *out, const struct jvm_summary *jvm)
{
	if (jvm->main)
		buffer_printf(out, "%s, ", jvm->main);
	if (jvm->version)
		buffer_printf(out, "Java %s, ", jvm->version);
	if (jvm->service)
		buffer_printf(out, "service %s, ", jvm->service);
	if (jvm->pod_name)
		buffer_printf(out, "pod %s%s%s, ", jvm->pod_namespace ?: "",
			      jvm->pod_namespace ? "/" : "", jvm->pod_name);
	if (jvm->container_id && jvm->container_name)
		buffer_printf(out, "container %s (%.*s), ", jvm->container_name,
			      CONTAINER_ID_DIGITS, jvm->container_id);
	else if (jvm->container_id)
		buffer_printf(out, "container %.*s, ", CONTAINER_ID_DIGITS, jvm->container_id);
	if (jvm->image)
		buffer_printf(out, "image %s, ", jvm->image);
	if (jvm->ns_pid != UNKNOWN && jvm->ns_pid != jvm->pid)
		buffer_printf(out, "inner pid %" PRId64 ", ", jvm->ns_pid);
	if (jvm_summary_is_late(jvm))
		buffer_append_string(out, "not watched from its start, ");
	list_for_each(gap, jvm->gaps)
		if (gap_is_of_slow_probes(gap))
			buffer_append_string(out, "malloc counted in part, ");
	describe_jvm_end(out, jvm);
}

int64_t describe_unlisted_agents(struct buffer *out, const struct jvm_summary *jvm)
{
	int64_t count = 0;

	list_for_each(holder, jvm->holders)
		if (holder_is_unlisted_agent(holder) && count++ < MAX_NAMED_HOLDERS)
			buffer_printf(out, "%s%s", count > 1 ? ", " : "",
				      text_basename(holder->path));
	if (count > MAX_NAMED_HOLDERS)
		buffer_printf(out, " and %" PRId64 " more", count - MAX_NAMED_HOLDERS);
	return count;
}

void describe_agent_count(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer names = {0};
	const struct doubt *doubt = jvm_summary_doubt(jvm);
	int64_t agents = 0, instances = 0, unlisted = describe_unlisted_agents(&names, jvm);

	list_for_each(agent, jvm->agents) {
		agents += agent->instances > 0;
		instances += agent->instances;
	}
	if (agents == 0 && unlisted == 0) {
		if (doubt)
			buffer_printf(out, "Could not tell whether it has agents: %s",
				      doubt->reason);
		else
			buffer_append_string(out, "No agents");
		return;
	}
	if (agents > 0)
		buffer_printf(out, "%s%" PRId64 " agent%s", doubt ? "At least " : "", agents,
			      format_plural(agents));
	if (instances > agents)
		buffer_printf(out, " in %" PRId64 " instances", instances);
	if (agents > 0 && doubt)
		buffer_printf(out, ": %s", doubt->reason);
	if (unlisted > 0)
		buffer_printf(out, "%s%s use%s JVMTI without being listed as an agent",
			      agents > 0 ? "; and " : "", buffer_string(&names) ?: "",
			      unlisted == 1 ? "s" : "");
	if (agents == 0 && doubt)
		buffer_printf(out, "; there may be more, as %s", doubt->reason);
}

void describe_attacher(struct buffer *out, const struct attacher *attacher)
{
	if (attacher->is_self) {
		buffer_append_string(out, "the JVM itself");
		return;
	}
	if (attacher->pid == UNKNOWN) {
		buffer_append_string(out, "an unknown client");
		return;
	}
	buffer_printf(out, "pid %" PRId64, attacher->pid);
	if (attacher->uid != UNKNOWN)
		buffer_printf(out, ", uid %" PRId64, attacher->uid);
	if (attacher->login_uid != UNKNOWN && attacher->login_uid != attacher->uid)
		buffer_printf(out, ", login uid %" PRId64, attacher->login_uid);
	if (attacher->command)
		buffer_printf(out, " (%s)", attacher->command);
}

void describe_failure(struct buffer *out, const struct startup_failure_group *failure)
{
	const char *entry_point = failure->entry_point ?: "its entry point";

	if (text_equals(failure->outcome, "returned"))
		buffer_printf(out, "%s returned %" PRId64, entry_point, failure->return_code);
	else if (text_equals(failure->outcome, "never-returned"))
		buffer_printf(out, "%s never returned", entry_point);
	else if (text_equals(failure->outcome, "entry-point-missing"))
		buffer_printf(out, "it lacks %s", entry_point);
	else if (text_equals(failure->outcome, "library-not-loaded"))
		buffer_append_string(out, "the library could not be loaded");
	else if (text_equals(failure->outcome, "refused"))
		buffer_append_string(out, "the JVM refused to load it");
	else
		buffer_append_string(out, failure->outcome);
	if (failure->retained > 0)
		buffer_append_string(out, " without disposing its JVMTI env");
	if (failure->error)
		buffer_printf(out, " (%s)", failure->error);
	if (failure->count > 1)
		buffer_printf(out, ", %" PRId64 " times", failure->count);
	if (failure->attacher && failure->attacher->operation) {
		buffer_append_string(out, ", attached by ");
		describe_attacher(out, failure->attacher);
	}
}

void describe_gap(struct buffer *out, const struct gap_group *gap)
{
	if (gap->detail)
		buffer_printf(out, "%s (", gap->detail);
	buffer_append_string(out, gap->name);
	if (gap->count > 1)
		buffer_printf(out, " %" PRId64 " times", gap->count);
	if (gap->duration_ns > 0)
		buffer_printf(out, " for %s", format_span(gap->duration_ns).text);
	if (gap->lost > 0)
		buffer_printf(out, ", %" PRId64 " lost", gap->lost);
	if (gap->detail)
		buffer_append_char(out, ')');
}

const char *describe_source(const struct agent *agent)
{
	if (agent->file && agent->file->source)
		return agent->file->source;
	if (agent->is_source_unknown)
		return "?";
	return agent->is_dynamic ? "attach" : "JVM start";
}

const char *describe_holder_origin(const struct env_holder *holder)
{
	return holder->is_uncertain ? "possibly in an agent load that was not seen"
				    : "outside Agent_OnLoad and Agent_OnAttach";
}

bool agent_has_run(const struct agent *agent)
{
	return agent->startups > 0 || agent->instances > 0;
}
