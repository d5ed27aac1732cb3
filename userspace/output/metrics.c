#include "output/metrics.h"

#include <inttypes.h>

#include "rules/rules.h"
#include "summary/breakdown.h"
#include "summary/describe.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

static const struct metric
	jvm_count = {"jvmsnoop_jvms", "Running JVMs, including those that the limits leave out."},
	jvm_exits = {"jvmsnoop_jvm_exits_total", "JVMs that have ended."},
	jvm_deaths = {"jvmsnoop_jvm_deaths_total", "JVMs that have ended, by the cause."},
	gap_count = {"jvmsnoop_gaps_total", "Times that something was lost or not watched."},
	lost_count = {"jvmsnoop_lost_records_total",
		      "Events lost in gaps, where their number is known."},
	omitted = {"jvmsnoop_metrics_omitted",
		   "JVMs, agents and other items left out to limit the number of series."},
	jvm_info = {"jvmsnoop_jvm_info", "Always 1; the labels describe a running JVM."},
	jvm_start = {"jvmsnoop_jvm_start_time_seconds", "When the JVM's process started."},
	jvm_readable = {"jvmsnoop_jvm_readable",
			"1 if all the JVM's agents are listed, 0 if some may be missing."},
	jvm_envs = {"jvmsnoop_jvm_envs", "JVMTI envs that the JVM's agents and libraries hold."},
	attaches = {"jvmsnoop_jvm_attaches_total", "Attach operations that were seen."},
	full_gcs = {"jvmsnoop_jvm_full_gcs_total", "Full GCs that were seen."},
	full_gc_pauses = {"jvmsnoop_jvm_full_gc_pause_seconds_total",
			  "Time for which Full GCs paused the application."},
	findings = {"jvmsnoop_jvm_finding",
		    "1 for each rule that found something or could not tell."},
	coverage = {"jvmsnoop_jvm_malloc_coverage_ratio",
		    "Share of the time in which allocations were counted."},
	resident = {"jvmsnoop_jvm_resident_bytes", "The JVM's resident memory in one area."},
	memory_limit = {"jvmsnoop_jvm_memory_limit_bytes", "The limit of the JVM's memory cgroup."},
	memory_headroom = {"jvmsnoop_jvm_memory_headroom_bytes",
			   "What is left of the limit of the JVM's memory cgroup."},
	agent_info = {"jvmsnoop_agent_info", "A jar or library that was started as an agent."},
	agent_instances = {"jvmsnoop_agent_instances", "Running instances of the agent."},
	agent_envs = {"jvmsnoop_agent_envs", "JVMTI envs that the agent holds."},
	agent_startups = {"jvmsnoop_agent_startups_total",
			  "Calls of the agent's entry points, such as Agent_OnAttach."},
	attacher_info = {"jvmsnoop_agent_attacher_info",
			 "The process that first attached the agent."},
	library_envs = {"jvmsnoop_library_envs",
			"JVMTI envs that a library holds outside any known agent."},
	tag_allocated = {"jvmsnoop_tag_allocated_bytes_total",
			 "Bytes that HotSpot was seen to allocate under an NMT tag."},
	tag_live = {"jvmsnoop_tag_live_bytes",
		    "Bytes allocated under an NMT tag and not yet freed."},
	allocator_allocated = {"jvmsnoop_allocator_allocated_bytes_total",
			       "Bytes that a library or agent was seen to allocate."},
	allocator_live = {"jvmsnoop_allocator_live_bytes",
			  "Bytes allocated by a library or agent and not yet freed."};

/* Each of these needs `page` and `jvm`. What is not known has no series. */
#define add(metric, value, ...) \
	exposition_add(page, metric, value, "jvm_id", jvm->id, ##__VA_ARGS__)
#define add_known(metric, value, ...) \
	((value) == UNKNOWN ? (void)0 : add(metric, (double)(value), ##__VA_ARGS__))
#define number_label(number) format_number(number, (char[24]){0})

static const char *format_number(int64_t number, char text[static 24])
{
	snprintf(text, 24, "%" PRId64, number);
	return number == UNKNOWN ? NULL : text;
}

/* The rest of a command line may hold options. */
static char *program_of(const char *command)
{
	_cleanup_free_ char *first = command ? strndup(command, strcspn(command, " =")) : NULL;

	return first ? strdup(text_basename(first)) : NULL;
}

/* Names that were cut, or a jar and a library, may be alike; two series must not be. */
static const char *unique_name(const struct jvm_summary *jvm, const struct agent *agent,
			       struct buffer *name)
{
	int twins = 0;

	for (const struct agent *other = jvm->agents; other != agent; other = other->next)
		twins += text_equals(other->label, agent->label);
	buffer_append_string(name, agent->label);
	if (twins > 0)
		buffer_printf(name, "\\#%d", twins + 1);
	return buffer_string(name);
}

static void expose_agent(struct exposition *page, const struct jvm_summary *jvm,
			 const struct agent *agent)
{
	_cleanup_(buffer_deinit) struct buffer buffer = {0};
	const char *name = unique_name(jvm, agent, &buffer);
	const struct agent_file *file = agent->file;
	const struct attacher *attacher = agent->attacher;
	const char *dynamic = agent->is_dynamic ? "true" : "false";

	page->failed |= !name;
	add(&agent_info, 1, "name", name, "kind", agent->is_java ? "java" : "native", "version",
	    file ? file->version : NULL, "sha256", file ? file->sha256 : NULL, "dynamic",
	    agent->is_source_unknown ? NULL : dynamic, "evidence", agent->evidence ?: "observed");
	/* Memory does not always tell whose an env is, and then none found does not mean none. */
	if ((!agent->evidence && !agent->may_own_stray_env) || agent->instances > 0) {
		add_known(&agent_instances, agent->live_instances, "name", name);
		add_known(&agent_envs, agent->activity.live_envs, "name", name);
	}
	add_known(&agent_startups, agent->startups, "name", name);
	if (!attacher || !attacher->operation)
		return;

	_cleanup_free_ char *program = program_of(attacher->command);

	add(&attacher_info, 1, "name", name, "client_program", program, "client_pid",
	    number_label(attacher->pid), "client_uid", number_label(attacher->uid),
	    "client_login_uid", number_label(attacher->login_uid), "self",
	    attacher->is_self ? "true" : "false");
}

static int64_t expose_agents(struct exposition *page, const struct jvm_summary *jvm)
{
	int64_t agents = 0, holders = 0, envs = 0;

	list_for_each(agent, jvm->agents) {
		envs = summary_sum(envs, agent->activity.live_envs);
		if (agent_has_run(agent) && agents++ < METRICS_MAX_AGENTS)
			expose_agent(page, jvm, agent);
	}
	list_for_each(holder, jvm->holders) {
		envs = summary_sum(envs, holder->activity.live_envs);
		if (holder->activity.live_envs > 0 && holders++ < METRICS_MAX_AGENTS)
			add_known(&library_envs, holder->activity.live_envs, "path", holder->path);
	}

	int64_t left_out =
		MAX(agents - METRICS_MAX_AGENTS, 0) + MAX(holders - METRICS_MAX_AGENTS, 0);
	bool is_known = jvm_summary_lists_live_agents(jvm);

	add(&jvm_readable, is_known && left_out == 0);
	if (jvm_summary_counts_live_envs(jvm))
		add_known(&jvm_envs, envs);
	return left_out;
}

static int64_t expose_memory(struct exposition *page, const struct jvm_summary *jvm)
{
	int64_t counts[2] = {0}, left_out = 0;

	list_for_each(series, jvm->memory) {
		bool is_tag = series->source;
		const char *label = is_tag ? "tag" : "allocator";
		int64_t live = series->sample_count > 0
				       ? series->samples[series->sample_count - 1].bytes -
						 series->mapped_bytes
				       : UNKNOWN;

		if (counts[is_tag]++ >= METRICS_MAX_ALLOCATORS) {
			left_out++;
			continue;
		}
		add_known(is_tag ? &tag_allocated : &allocator_allocated, series->allocated_bytes,
			  label, series->name, "source", series->source);
		add_known(is_tag ? &tag_live : &allocator_live, live, label, series->name, "source",
			  series->source);
	}
	return left_out;
}

static void expose_resident(struct exposition *page, const struct jvm_summary *jvm)
{
	const struct resident_memory *memory = &jvm->resident->last;

#define ADD_ROW(id, field, area, label) add_known(&resident, memory->rows[ROW_##id], "area", area);
	RESIDENT_ROWS(ADD_ROW)
#undef ADD_ROW
	add_known(&memory_limit, memory->limit);
	add_known(&memory_headroom, breakdown_headroom(memory));
}

static void expose_full_gcs(struct exposition *page, const struct jvm_summary *jvm)
{
	int64_t count = 0, pause_ns = 0;

	/* Nothing says that its collections are watched. */
	if (!jvm->old_collector && jvm->collections == 0)
		return;
	list_for_each(group, jvm->full_gcs) {
		count += group->count;
		pause_ns = summary_sum(pause_ns, group->pause_ns);
	}
	/* A counter of 0 would deny what is not known. */
	if (count == 0 && jvm->maybe_full_gcs > 0)
		return;
	add_known(&full_gcs, count);
	add(&full_gc_pauses, (double)pause_ns / NS_PER_S);
}

/* Returns how many of its parts the limits leave out. */
static int64_t expose_jvm(struct exposition *page, const struct jvm_summary *jvm)
{
	add(&jvm_info, 1, "host", jvm->host, "pid", number_label(jvm->pid), "main", jvm->main,
	    "java_version", jvm->version, "cgroup", jvm->cgroup, "container_id", jvm->container_id,
	    "pod_uid", jvm->pod_uid, "pod_name", jvm->pod_name, "pod_namespace", jvm->pod_namespace,
	    "container_name", jvm->container_name, "service_name", jvm->service, "container_image",
	    jvm->image);
	if (jvm->start_ns != UNKNOWN)
		add(&jvm_start, (double)jvm->start_ns / NS_PER_S);
	if (!jvm->is_unsupported || jvm->attaches > 0) {
		add_known(&attaches, jvm->loads, "operation", "load");
		add_known(&attaches, MAX(jvm->attaches - jvm->loads, 0), "operation", "other");
	}
	expose_full_gcs(page, jvm);
	if (jvm->resident)
		expose_resident(page, jvm);
	list_for_each(finding, jvm->findings)
		if (!text_equals(finding->severity, "ok"))
			add(&findings, 1, "rule", finding->rule, "severity", finding->severity);
	if (jvm->tag_coverage >= 0)
		add(&coverage, jvm->tag_coverage);

	int64_t left_out = expose_agents(page, jvm);

	return left_out + expose_memory(page, jvm);
}

int metrics_expose(struct summary *summary, struct exposition *page)
{
	const struct summary_counts *counts = summary_counts(summary);
	int64_t living = summary_count_unfinished(summary);
	int64_t left_out = MAX(living - METRICS_MAX_JVMS, 0);
	struct jvm_summary *jvm = NULL;

	for (int i = 0; i < METRICS_MAX_JVMS && (jvm = summary_next(summary, jvm)); i++) {
		int error = rules_judge(jvm);

		if (error)
			return error;
		left_out += expose_jvm(page, jvm);
	}
	exposition_add(page, &jvm_count, (double)living);
	exposition_add(page, &jvm_exits, (double)counts->ended_jvms);
	exposition_add(page, &omitted, (double)left_out);
	/* Each has its series from the start, or else increase() would miss the first. */
	for (enum end_cause cause = 0; cause < END_CAUSE_COUNT; cause++)
		exposition_add(page, &jvm_deaths, (double)counts->deaths[cause], "cause",
			       end_cause_name(cause));
	for (enum gap_reason reason = 0; reason < GAP_WATCHING_REASONS; reason++) {
		const char *name = gap_reason_name(reason);

		exposition_add(page, &gap_count, (double)counts->gaps[reason], "reason", name);
		exposition_add(page, &lost_count, (double)counts->lost_records[reason], "reason",
			       name);
	}
	return 0;
}
