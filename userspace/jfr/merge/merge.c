/* The stage: it keeps the events of each JVM that may be the recording's, and chooses at the end.
 */
#include <inttypes.h>

#include "event/gap.h"
#include "event/redact/text.h"
#include "jfr/merge/private.h"
#include "jfr/write/bytes.h"
#include "jfr/write/types.h"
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
	struct addition addition;
	struct agent_roll roll;
};

struct merge {
	struct jvmsnoop_stage stage;
	struct jfr_merge_options options;
	struct recording recording;
	struct joint_schema schema;
	ARRAY(struct candidate) candidates;
	struct addition host_gaps;
};

struct merge_sink {
	struct jvmsnoop_sink sink;
	struct merge *merge;
	enum event_id id;
	int jvm_id_index;
	const struct jfr_class *class, *detail;
	struct event_binding binding;
};

static struct candidate *find_candidate(const struct merge *merge, const char *jvm_id)
{
	array_for_each(candidate, &merge->candidates)
		if (text_equals(candidate->jvm_id, jvm_id))
			return candidate;
	return NULL;
}

/* When the recording shows its JVM to have been alive. */
static int64_t alive_at_ns(const struct recording *recording)
{
	return recording->jvm_start_ns != UNKNOWN ? recording->jvm_start_ns : recording->begin_ns;
}

/* A JVM records the pid of its own namespace. */
static bool may_be_recorded(const struct recording *recording,
			    const struct jvm_process_event *event)
{
	int64_t own_pid = value_as_integer(event->nsPid.kind ? event->nsPid : event->pid);
	int64_t started_ns = value_as_integer(event->processStartTime);
	int64_t found_ns = value_as_integer(event->startTime);

	if (recording->pid != UNKNOWN && own_pid != recording->pid)
		return false;
	if (started_ns != UNKNOWN && started_ns > 0 &&
	    started_ns - START_SLACK_NS > alive_at_ns(recording))
		return false;
	return recording->jvm_start_ns == UNKNOWN || found_ns == UNKNOWN ||
	       recording->jvm_start_ns - STARTUP_LIMIT_NS <= found_ns;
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

static int add_candidate(struct merge *merge, const char *jvm_id, struct candidate **ret)
{
	char *copy = strdup(jvm_id);

	*ret = copy ? array_append(&merge->candidates) : NULL;
	if (!*ret) {
		free(copy);
		return -ENOMEM;
	}
	(*ret)->jvm_id = copy;
	return 0;
}

static int merge_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *source)
{
	struct merge_sink *sink = container_of(base, struct merge_sink, sink);
	struct merge *merge = sink->merge;
	const struct recording *recording = &merge->recording;
	const struct jvmsnoop_type *type = &event_types[sink->id];
	struct jvm_process_event event;

	event_binding_apply(&sink->binding, source, event.values);

	const char *jvm_id = value_as_string(event.values[sink->jvm_id_index]);
	struct candidate *candidate = find_candidate(merge, jvm_id);

	if (sink->id == EVENT_gap && event_scope(type, event.values) == GAP_OF_ALL_JVMS)
		return addition_add(&merge->host_gaps, recording, sink->class, type, event.values);
	if (jvm_id && !candidate && sink->id == EVENT_jvm_process &&
	    may_be_recorded(recording, &event) && add_candidate(merge, jvm_id, &candidate))
		return -ENOMEM;
	if (!candidate)
		return 0;
	candidate->is_ruled_out |= rules_out(recording, sink->id, event.values);
	if (candidate->is_ruled_out || recording_holds(recording, sink->id, event.values))
		return 0;
	candidate->has_event[sink->id] = true;

	int error = agent_roll_note(&candidate->roll, sink->id, event.values)
			    ?: addition_add(&candidate->addition, recording, sink->class, type,
					    event.values);

	if (error || !sink->detail)
		return error;
	return addition_add(&candidate->addition, recording, sink->detail, type, event.values);
}

static void merge_close(struct jvmsnoop_sink *base)
{
	free(container_of(base, struct merge_sink, sink));
}

static int merge_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	struct merge *merge = container_of(stage, struct merge, stage);
	const struct jfr_class *class = jfr_metadata_find(merge->schema.metadata, type->name);
	int id = event_id_by_name(type->name);

	if (id < 0 || !class)
		return 0;

	struct merge_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	*sink = (struct merge_sink){{merge_accept, merge_close},
				    merge,
				    id,
				    event_field_index(&event_types[id], "jvmId"),
				    class,
				    joint_schema_detail(&merge->schema, id)};
	event_binding_init(&sink->binding, id, type);
	*ret = &sink->sink;
	return 0;
}

static void refuse_unmatched(const struct recording *recording)
{
	char pid[40] = "";

	if (recording->pid != UNKNOWN)
		snprintf(pid, sizeof(pid), "had pid %" PRId64 " and ", recording->pid);
	log_message("%s is the recording of another JVM: its own %s%s at %s; export --list shows "
		    "those that were watched",
		    recording->options->name, pid,
		    recording->jvm_start_ns != UNKNOWN ? "started" : "ran",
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

/*
 * Mission Control runs its agent rules only if a type without events is said to have been recorded.
 * A JVM that has the type says so itself.
 */
static int vouch_for(struct merge *merge, struct candidate *chosen, enum event_id id)
{
	const struct jfr_metadata *joint = merge->schema.metadata;
	const struct jfr_class *setting = jfr_metadata_find(joint, jfr_active_setting_type.name);
	const struct jfr_class *class = jfr_metadata_find(joint, event_types[id].name);

	if (!setting || !class || chosen->has_event[id] ||
	    jfr_metadata_find(merge->recording.metadata, class->name))
		return 0;

	const struct jvmsnoop_value values[] = {value_time(chosen->addition.last_ns),
						value_integer(class->id), value_string("enabled"),
						value_string("true")};

	return addition_add(&chosen->addition, &merge->recording, setting, &jfr_active_setting_type,
			    values);
}

static int merge_flush(struct jvmsnoop_stage *stage)
{
	struct merge *merge = container_of(stage, struct merge, stage);
	struct candidate *chosen = choose(merge);

	if (!chosen)
		return -ESRCH;

	int error = vouch_for(merge, chosen, EVENT_java_agent)
			    ?: vouch_for(merge, chosen, EVENT_native_agent);

	jfr_put_buffer(&chosen->addition.events, &merge->host_gaps.events);
	if (error || chosen->addition.events.failed)
		return error ?: -ENOMEM;
	error = addition_announce(&merge->recording, &merge->schema);
	error = error ?: recording_copy(&merge->recording, &chosen->roll);
	error = error ?: addition_write(&chosen->addition, &merge->recording, &merge->schema);
	error = error ?: staged_file_publish(merge->options.output);
	if (error && error != -ENOMEM)
		log_message("cannot write %s: %s", merge->options.output_name, strerror(-error));
	return error;
}

static void merge_free(struct jvmsnoop_stage *stage)
{
	struct merge *merge = container_of(stage, struct merge, stage);

	array_for_each(candidate, &merge->candidates) {
		free(candidate->jvm_id);
		addition_deinit(&candidate->addition);
		agent_roll_deinit(&candidate->roll);
	}
	array_deinit(&merge->candidates);
	addition_deinit(&merge->host_gaps);
	joint_schema_deinit(&merge->schema);
	recording_deinit(&merge->recording);
	free(merge);
}

int jfr_merge_stage_new(const struct jfr_merge_options *options, struct jvmsnoop_stage **ret)
{
	struct merge *merge = malloc(sizeof(*merge));

	if (!merge)
		return -ENOMEM;
	*merge = (struct merge){{.open = merge_open,
				 .flush = merge_flush,
				 .free = merge_free,
				 .flags = JVMSNOOP_STAGE_ORDERED},
				*options};

	int error = recording_survey(&merge->recording, &merge->options)
			    ?: joint_schema_init(&merge->schema, &merge->recording);

	if (error)
		merge_free(&merge->stage);
	else
		*ret = &merge->stage;
	return error;
}
