/* The stage: it keeps the events of each JVM that may be the recording's, and chooses last. */
#include <inttypes.h>

#include "event/collection.h"
#include "event/forward.h"
#include "event/gap.h"
#include "event/merged.h"
#include "event/redact/text.h"
#include "jfr/merge/private.h"
#include "jfr/write/writer.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/text.h"

/* A process's start is known to a tick of the kernel's clock, and wall time may be set since. */
#define START_SLACK_NS NS_PER_S
/* The JVM's start time is the end of its start-up, which takes in every premain. */
#define STARTUP_LIMIT_NS (600 * NS_PER_S)
#define NAMED_LIMIT 8

struct candidate {
	char *jvm_id;
	bool is_ruled_out;
	bool has_event[EVENT_COUNT];
	ARRAY(struct jfr_batch) chunks; /* never none */
	int64_t latest_ns;
	struct known_agents known;
};

struct merge {
	struct jvmsnoop_stage stage;
	struct jfr_merge_options options;
	struct recording recording;
	struct jfr_schema *schema;
	const struct jfr_schema_class *classes[EVENT_COUNT], *details[EVENT_COUNT];
	ARRAY(struct candidate) candidates;
	struct jfr_batch host_gaps;
};

/* When the recording shows its JVM to have been alive. */
static int64_t alive_at_ns(const struct recording *recording)
{
	return recording->jvm.start_ns != UNKNOWN ? recording->jvm.start_ns : recording->begin_ns;
}

/* A JVM records the pid of its own namespace. */
static bool may_be_recorded(const struct recording *recording,
			    const struct jvm_process_event *event)
{
	int64_t own_pid = value_as_integer(event->nsPid.kind ? event->nsPid : event->pid);
	int64_t started_ns = value_as_integer(event->processStartTime);
	int64_t found_ns = value_as_integer(event->startTime);

	if (recording->jvm.pid != UNKNOWN && own_pid != recording->jvm.pid)
		return false;
	if (started_ns != UNKNOWN && started_ns > 0 &&
	    started_ns - START_SLACK_NS > alive_at_ns(recording))
		return false;
	return recording->jvm.start_ns == UNKNOWN || found_ns == UNKNOWN ||
	       recording->jvm.start_ns - STARTUP_LIMIT_NS <= found_ns;
}

/* Ours may have been redacted, cut or escaped, and then says nothing. */
static bool texts_differ(const char *theirs, struct jvmsnoop_value value)
{
	const char *ours = value_as_string(value);

	return theirs && ours && !text_equals(theirs, ours) && !strstr(ours, REDACTED) &&
	       !strstr(ours, TEXT_CUT_MARK) && !strstr(ours, "\\x");
}

static bool rules_out(const struct recording *recording, enum event_id id,
		      const struct jvmsnoop_value *values)
{
	const struct jvm_information_event *information = (const void *)values;

	if (id == EVENT_jvm_exit)
		return values[0].kind == JVMSNOOP_TIME &&
		       values[0].integer < alive_at_ns(recording);
	return id == EVENT_jvm_information &&
	       (texts_differ(recording->version, information->jvmVersion) ||
		texts_differ(recording->java_arguments, information->javaArguments));
}

static int add_chunk(struct candidate *candidate)
{
	return array_push(&candidate->chunks,
			  (struct jfr_batch){.last_time_ns = candidate->latest_ns});
}

static struct jfr_batch *last_chunk(const struct candidate *candidate)
{
	return &candidate->chunks.items[candidate->chunks.count - 1];
}

static int add_candidate(struct merge *merge, const char *jvm_id, struct candidate **ret)
{
	char *copy = strdup(jvm_id);

	*ret = copy ? array_append(&merge->candidates) : NULL;
	if (!*ret) {
		free(copy);
		return -ENOMEM;
	}
	(*ret)->jvm_id = copy;
	(*ret)->latest_ns = merge->recording.begin_ns;
	return add_chunk(*ret);
}

/* Whether our fields say more of a collection than the JVM's do. */
static bool adds_detail(const struct garbage_collection_event *event)
{
	struct garbage_collection_event theirs = *event;

	theirs.full = value_integer(UNKNOWN);
	return value_as_integer(event->agentId) > 0 || value_as_integer(event->attachId) > 0 ||
	       collection_kind_of(event) != collection_kind_of(&theirs);
}

static int encode_detail(const struct merge *merge, struct jfr_batch *batch, enum event_id id,
			 const struct jvmsnoop_value *values)
{
	if (merge->details[id] &&
	    (id != EVENT_garbage_collection || adds_detail((const void *)values)))
		jfr_batch_add(batch, merge->details[id], values);
	return batch->events.failed ? -ENOMEM : 0;
}

static int encode(const struct merge *merge, struct jfr_batch *batch, enum event_id id,
		  const struct jvmsnoop_value *values)
{
	const struct jfr_schema_class *class = merge->classes[id];

	if (class->unwritable_field)
		return log_error(-EPROTO, "%s: its %s has a field %s that jvmsnoop cannot write",
				 merge->options.name, event_types[id].name,
				 class->unwritable_field);
	jfr_batch_add(batch, class, values);
	return encode_detail(merge, batch, id, values);
}

static int merge_take(struct jvmsnoop_stage *stage, enum event_id id,
		      const struct jvmsnoop_value *values)
{
	struct merge *merge = container_of(stage, struct merge, stage);
	const struct recording *recording = &merge->recording;
	const char *jvm_id = value_as_string(values[event_field_index(&event_types[id], "jvmId")]);
	struct candidate *candidate =
		array_find(known, &merge->candidates, text_equals(known->jvm_id, jvm_id));

	if (id == EVENT_gap && gap_from_event((const void *)values).scope == GAP_OF_ALL_JVMS)
		return encode(merge, &merge->host_gaps, id, values);
	if (jvm_id && !candidate && id == EVENT_jvm_process &&
	    may_be_recorded(recording, (const void *)values) &&
	    add_candidate(merge, jvm_id, &candidate))
		return -ENOMEM;
	if (!candidate)
		return 0;
	candidate->is_ruled_out |= rules_out(recording, id, values);
	if (candidate->is_ruled_out)
		return 0;
	if (recording_holds(recording, id, values))
		return encode_detail(merge, last_chunk(candidate), id, values);
	candidate->has_event[id] = true;
	candidate->latest_ns = MAX(candidate->latest_ns, value_as_integer(values[0]));
	if (jfr_batch_size(last_chunk(candidate)) >= JFR_WRITER_CHUNK_SIZE && add_chunk(candidate))
		return -ENOMEM;
	return known_agents_note(&candidate->known, id, values)
		       ?: encode(merge, last_chunk(candidate), id, values);
}

static int merge_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	return bound_sink_open(stage, type, merge_take, ret);
}

static void refuse_unmatched(const struct recording *recording)
{
	char pid[40] = "";

	if (recording->jvm.pid != UNKNOWN)
		snprintf(pid, sizeof(pid), "had pid %" PRId64 " and ", recording->jvm.pid);
	log_message("%s is the recording of another JVM: its own %s%s at %s; export --list shows "
		    "those that were watched",
		    recording->options->name, pid,
		    recording->jvm.start_ns != UNKNOWN ? "started" : "ran",
		    format_time(alive_at_ns(recording)).text);
}

/* NULL, and logged, unless exactly one JVM fits. */
static struct candidate *choose(const struct merge *merge)
{
	_cleanup_(buffer_deinit) struct buffer ids = {0};
	struct candidate *chosen = NULL;
	size_t count = 0;

	array_for_each(candidate, &merge->candidates) {
		if (candidate->is_ruled_out)
			continue;
		chosen = candidate;
		if (++count <= NAMED_LIMIT)
			buffer_printf(&ids, "%s%s", ids.size ? ", " : "", candidate->jvm_id);
	}
	if (count == 0)
		refuse_unmatched(&merge->recording);
	else if (count > 1)
		log_message("%zu JVMs fit %s; choose one with --jvm, -p or --container: %s%s",
			    count, merge->options.name, buffer_string(&ids) ?: "",
			    count > NAMED_LIMIT ? ", ..." : "");
	else if (!merge->recording.has_event[EVENT_jvm_information])
		log_message("%s does not name its JVM; taking %s, which ran at that time",
			    merge->options.name, chosen->jvm_id);
	return count == 1 ? chosen : NULL;
}

/* A JVM that has the type says itself that it was recorded. */
static int add_setting(struct merge *merge, struct candidate *chosen, enum event_id id)
{
	const char *name = event_types[id].name;

	if (chosen->has_event[id] || jfr_metadata_find(merge->recording.metadata, name))
		return 0;
	return jfr_add_enabled_setting(last_chunk(chosen), merge->schema, name, chosen->latest_ns);
}

static int write_chunk(struct merge *merge, struct jfr_batch *batch, int64_t start_ns,
		       int64_t end_ns)
{
	_cleanup_(key_counts_deinit) struct key_counts constants = {0};
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct jfr_growing_chunk chunk = {.start_ns = start_ns};

	return jfr_chunk_put_batch(&chunk, &constants, merge->schema, batch, end_ns, &bytes)
		       ?: staged_file_append(merge->options.output, bytes.data, bytes.size);
}

static int write_output(struct merge *merge, struct candidate *chosen)
{
	int64_t begin_ns = merge->recording.begin_ns, start_ns = merge->recording.end_ns;
	/* A chunk of no events comes first, as `jfr view` knows only the first chunk's types. */
	int error = write_chunk(merge, &(struct jfr_batch){0}, begin_ns - NS_PER_US, begin_ns);

	error = error ?: recording_copy(&merge->recording, &chosen->known);
	array_for_each(batch, &chosen->chunks)
		error = error
				?: write_chunk(merge, batch, start_ns++,
					       batch == last_chunk(chosen) ? chosen->latest_ns : 0);
	return error ?: staged_file_publish(merge->options.output);
}

static int merge_flush(struct jvmsnoop_stage *stage)
{
	struct merge *merge = container_of(stage, struct merge, stage);
	struct candidate *chosen = choose(merge);

	if (!chosen)
		return -ESRCH;

	int error = add_setting(merge, chosen, EVENT_java_agent)
			    ?: add_setting(merge, chosen, EVENT_native_agent);

	jfr_batch_append(last_chunk(chosen), &merge->host_gaps);
	error = error ?: write_output(merge, chosen);
	if (error && error != -ENOMEM)
		log_message("cannot write %s: %s", merge->options.output_name, strerror(-error));
	return error;
}

static void merge_free(struct jvmsnoop_stage *stage)
{
	struct merge *merge = container_of(stage, struct merge, stage);

	array_for_each(candidate, &merge->candidates) {
		free(candidate->jvm_id);
		array_for_each(batch, &candidate->chunks)
			jfr_batch_deinit(batch);
		array_deinit(&candidate->chunks);
		known_agents_deinit(&candidate->known);
	}
	array_deinit(&merge->candidates);
	jfr_batch_deinit(&merge->host_gaps);
	jfr_schema_free(merge->schema);
	recording_deinit(&merge->recording);
	free(merge);
}

/* The recording's own types lack our fields, so these carry them. */
static const struct {
	const char *name, *label, *category;
} detail_types[EVENT_COUNT] = {
	[EVENT_java_agent] = {MERGED_JAVA_AGENT, "Java Agent Detail", CATEGORY_AGENTS},
	[EVENT_native_agent] = {MERGED_NATIVE_AGENT, "Native Agent Detail", CATEGORY_AGENTS},
	[EVENT_garbage_collection] = {MERGED_COLLECTION, "Garbage Collection Detail",
				      CATEGORY_GC "/Collector"},
};

static int declare_classes(struct merge *merge, enum event_id id)
{
	struct jvmsnoop_type type = event_types[id];

	merge->classes[id] = jfr_schema_find(merge->schema, type.name);
	if (!detail_types[id].name || !jfr_metadata_find(merge->recording.metadata, type.name))
		return 0;
	type.name = detail_types[id].name;
	type.label = detail_types[id].label;
	type.category = detail_types[id].category;
	return jfr_schema_declare(merge->schema, &type, &merge->details[id]);
}

int jfr_merge_stage_add(struct chain *chain, const struct jfr_merge_options *options)
{
	struct merge initial = {{.open = merge_open,
				 .flush = merge_flush,
				 .free = merge_free,
				 .flags = JVMSNOOP_STAGE_ORDERED},
				*options};
	struct merge *merge = chain_add(chain, initial);

	if (!merge)
		return -ENOMEM;

	int error = recording_survey(&merge->recording, &merge->options);

	error = error
			?: jfr_schema_new_joining(merge->recording.metadata,
						  &merge->recording.clock, &merge->schema);
	for (int id = 0; !error && id < EVENT_COUNT; id++)
		error = declare_classes(merge, id);
	merge->host_gaps.last_time_ns = merge->recording.begin_ns;
	return error == -ENOMEM ? log_error(error, "out of memory") : error;
}
