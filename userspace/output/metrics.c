#include "output/metrics.h"

#include "event/forward.h"
#include "event/schema.h"
#include "output/metrics_jvm.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_LABEL 400

static const struct metric jvm_count = {"jvmsnoop_jvms", "Living JVMs, with or without series."},
			   jvm_exits = {"jvmsnoop_jvm_exits_total", "JVMs that have ended."},
			   event_count = {"jvmsnoop_events_total",
					  "Events that have passed through the collector."},
			   gap_count = {"jvmsnoop_gaps_total",
					"Times that something was lost or not watched."},
			   lost_count = {"jvmsnoop_lost_records_total",
					 "Records lost in those, where it is known."},
			   omitted = {"jvmsnoop_metrics_omitted",
				      "JVMs and parts of JVMs that the limits leave out."};

/* Each has its series from the start, or else increase() would miss the first gap. */
static const struct gap_kind {
	const char *reason;
	bool hides_agents;
} gap_kinds[] = {
	{"ring-overflow", true},  {"map-full", true},	  {"late-start", true},
	{"collector-down", true}, {"unsupported", false},
};

struct living_jvm {
	UT_hash_handle hh;
	struct jvm_extras extras;
	bool was_inspected;
	char id[];
};

struct metrics {
	struct jvmsnoop_stage stage;
	struct summary *summary;
	struct jvmsnoop_stage *judge;
	const bool *is_read_back;
	struct living_jvm *jvms;
	int64_t started_ns, events, exits;
	int64_t gaps[ARRAY_SIZE(gap_kinds)], lost[ARRAY_SIZE(gap_kinds)];
};

struct metrics_sink {
	struct forward_sink forward;
	enum event_id id;
	struct event_binding binding;
};

/* The stage that a summary shows one JVM to. */
struct preview {
	struct jvmsnoop_stage stage;
	struct metrics *metrics;
	struct exposition *page;
	const struct living_jvm *jvm;
	int64_t left_out;
};

static struct metrics *metrics_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct metrics, stage);
}

static struct living_jvm *find_jvm(const struct metrics *metrics, const char *id)
{
	struct living_jvm *jvm = NULL;

	if (id)
		HASH_FIND_STR(metrics->jvms, id, jvm);
	return jvm;
}

static void free_jvm(struct living_jvm *jvm)
{
	free(jvm->extras.cgroup);
	free(jvm->extras.pod_uid);
	free(jvm);
}

static void keep_label(char **slot, struct jvmsnoop_value value)
{
	const char *text = value_as_string(value);

	free(take_value(*slot, text ? strndup(text, MAX_LABEL) : NULL));
}

static int note_process(struct metrics *metrics, const struct jvm_process_event *event)
{
	const char *id = value_as_string(event->jvmId);
	struct living_jvm *jvm = find_jvm(metrics, id);

	if (!id)
		return 0;
	if (!jvm) {
		jvm = calloc(1, sizeof(*jvm) + strlen(id) + 1);
		if (!jvm)
			return -ENOMEM;
		memcpy(jvm->id, id, strlen(id) + 1);
		jvm->extras.malloc_coverage = -1;
		HASH_ADD_STR(metrics->jvms, id, jvm);
		if (!table_added(jvm)) {
			free(jvm);
			return -ENOMEM;
		}
	}
	keep_label(&jvm->extras.cgroup, event->cgroup);
	keep_label(&jvm->extras.pod_uid, event->podUid);
	return 0;
}

static void count_gap(struct metrics *metrics, size_t kind, const struct gap_event *event)
{
	int64_t start_ns = MAX(value_as_integer(event->startTime), 0);
	int64_t duration_ns = MAX(value_as_integer(event->duration), 0);

	/* It was read back from the repository, and an earlier collector has counted it. */
	if (duration_ns < metrics->started_ns - start_ns)
		return;
	metrics->gaps[kind]++;
	metrics->lost[kind] += MAX(value_as_integer(event->count), 0);
}

static void note_gap(struct metrics *metrics, const struct gap_event *event)
{
	const char *id = value_as_string(event->jvmId), *reason = value_as_string(event->reason);
	bool is_mended = text_equals(value_as_string(event->evidence), "recovered");
	struct living_jvm *jvm = find_jvm(metrics, id);
	size_t kind = 0;

	while (kind < ARRAY_SIZE(gap_kinds) && !text_equals(gap_kinds[kind].reason, reason))
		kind++;
	if (kind == ARRAY_SIZE(gap_kinds))
		return;
	count_gap(metrics, kind, event);
	/* What an earlier collector could not see, this one may. If not, it says so itself. */
	if (value_is_true(event->sparesAgents) ||
	    (*metrics->is_read_back && text_equals(reason, "unsupported")))
		return;
	if (jvm && text_equals(reason, "unsupported"))
		jvm->extras.is_unsupported = true;
	if (!gap_kinds[kind].hides_agents)
		return;
	if (jvm) {
		jvm->extras.has_unmended_gap = !is_mended;
		jvm->was_inspected = true;
	}
	for (jvm = metrics->jvms; jvm && !id; jvm = jvm->hh.next)
		jvm->extras.has_unmended_gap = true;
}

static void note_attach(struct metrics *metrics, const struct attach_event *event)
{
	struct living_jvm *jvm = find_jvm(metrics, value_as_string(event->jvmId));

	if (jvm)
		jvm->extras.loads += text_equals(value_as_string(event->operation), "load");
}

static void note_coverage(struct metrics *metrics, const struct malloc_tag_event *event)
{
	struct living_jvm *jvm = find_jvm(metrics, value_as_string(event->jvmId));

	if (jvm && event->coverage.kind && text_equals(value_as_string(event->source), "probes"))
		jvm->extras.malloc_coverage = event->coverage.real;
}

static int metrics_take(struct forward_sink *forward, const struct jvmsnoop_value *source)
{
	struct metrics_sink *sink = container_of(forward, struct metrics_sink, forward);
	struct metrics *metrics = metrics_of(forward->stage);
	struct jvmsnoop_value values[EVENT_MAX_FIELDS];

	metrics->events++;
	event_binding_apply(&sink->binding, source, values);
	if (sink->id == EVENT_jvm_process)
		return note_process(metrics, (const void *)values);
	if (sink->id == EVENT_gap)
		note_gap(metrics, (const void *)values);
	else if (sink->id == EVENT_attach)
		note_attach(metrics, (const void *)values);
	else if (sink->id == EVENT_malloc_tag)
		note_coverage(metrics, (const void *)values);
	return 0;
}

static int metrics_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	int id = event_id_by_name(type->name);

	if (id < 0)
		return jvmsnoop_open(stage->next, type, ret);

	int error = forward_sink_open(stage, type, metrics_take, sizeof(struct metrics_sink), ret);

	if (error)
		return error;

	struct metrics_sink *sink = container_of(*ret, struct metrics_sink, forward.sink);

	sink->id = id;
	event_binding_init(&sink->binding, id, type);
	return 0;
}

static int metrics_end_jvm(struct jvmsnoop_stage *stage, const char *jvm_id)
{
	struct metrics *metrics = metrics_of(stage);
	struct living_jvm *jvm = find_jvm(metrics, jvm_id);

	if (jvm) {
		HASH_DEL(metrics->jvms, jvm);
		free_jvm(jvm);
		metrics->exits++;
	}
	return 0;
}

static void metrics_free(struct jvmsnoop_stage *stage)
{
	struct metrics *metrics = metrics_of(stage);

	table_free_all(metrics->jvms, free_jvm);
	metrics->judge->free(metrics->judge);
	free(metrics);
}

int metrics_new(struct summary *summary, struct jvmsnoop_stage *judge, const bool *is_read_back,
		struct metrics **ret)
{
	struct metrics *metrics = malloc(sizeof(*metrics));

	if (!metrics) {
		judge->free(judge);
		return -ENOMEM;
	}
	*metrics = (struct metrics){
		.stage = {.open = metrics_open,
			  .end_jvm = metrics_end_jvm,
			  .free = metrics_free,
			  .flags = JVMSNOOP_STAGE_ORDERED},
		.summary = summary,
		.judge = judge,
		.is_read_back = is_read_back,
		.started_ns = clock_wall_ns(),
	};
	*ret = metrics;
	return 0;
}

struct jvmsnoop_stage *metrics_stage(struct metrics *metrics)
{
	return &metrics->stage;
}

int metrics_catch_up(struct metrics *metrics, int (*list)(void *context, const char *jvm_id),
		     void *context)
{
	int error = 0;

	for (struct living_jvm *jvm = metrics->jvms; jvm && !error; jvm = jvm->hh.next)
		if (take_value(jvm->was_inspected, false))
			error = list(context, jvm->id);
	return error;
}

static int expose_previewed(struct jvmsnoop_stage *stage, const char *jvm_id)
{
	struct preview *preview = container_of(stage, struct preview, stage);
	struct metrics *metrics = preview->metrics;
	int error = metrics->judge->end_jvm(metrics->judge, jvm_id);

	if (!error)
		preview->left_out += metrics_expose_jvm(
			preview->page, summary_finished(metrics->summary), &preview->jvm->extras);
	return error;
}

int metrics_expose(struct metrics *metrics, struct exposition *page)
{
	struct preview preview = {{.end_jvm = expose_previewed}, metrics, page};
	int count = 0, error = 0;

	for (preview.jvm = metrics->jvms; preview.jvm && !error;
	     preview.jvm = preview.jvm->hh.next) {
		if (count++ < METRICS_MAX_JVMS)
			error = summary_preview(metrics->summary, preview.jvm->id, &preview.stage);
		else
			preview.left_out++;
	}
	exposition_add(page, &jvm_count, count);
	exposition_add(page, &jvm_exits, (double)metrics->exits);
	exposition_add(page, &omitted, (double)preview.left_out);
	exposition_add(page, &event_count, (double)metrics->events);
	for (size_t i = 0; i < ARRAY_SIZE(gap_kinds); i++) {
		const char *reason = gap_kinds[i].reason;

		exposition_add(page, &gap_count, (double)metrics->gaps[i], "reason", reason);
		exposition_add(page, &lost_count, (double)metrics->lost[i], "reason", reason);
	}
	return error;
}
