/* The first reading of the JVM's recording: whose it is, and what it holds already. */
#include <inttypes.h>
#include <sys/stat.h>

#include "event/forward.h"
#include "jfr/merge/private.h"
#include "jfr/read/source.h"
#include "util/java_text.h"
#include "util/progress.h"
#include "util/text.h"

struct survey {
	struct jvmsnoop_stage stage;
	struct recording *recording;
};

int recording_each_chunk(const struct recording *recording, const char *what,
			 int (*visit)(struct jfr_chunk *chunk, void *context), void *context,
			 struct reason *fault)
{
	_cleanup_(jfr_stream_freep) struct jfr_stream *stream = NULL;
	_cleanup_(jfr_chunk_deinit) struct jfr_chunk chunk = {0};
	_cleanup_(progress_end) struct progress progress = {0};
	int fd = recording->options->fd;
	struct reason reason;
	struct stat status;

	fault->text[0] = '\0';
	if (lseek(fd, 0, SEEK_SET) < 0 || fstat(fd, &status) < 0)
		return reason_set(fault, 0, "cannot read: %m");
	progress_begin_bytes(&progress, what, status.st_size);

	int found = jfr_stream_new(fd, &stream, &reason);

	while (stream && (found = jfr_stream_next_member(stream, &reason)) > 0) {
		struct jfr_source source = {.stream = stream};

		while ((found = jfr_source_next(&source, &chunk, &reason)) > 0) {
			int error = visit(&chunk, context);

			if (error)
				return error;
			progress.done = lseek(fd, 0, SEEK_CUR);
		}
		/* An archive may hold other files too. */
		if (found < 0 && !(found == -EMEDIUMTYPE && jfr_stream_member_name(stream)))
			break;
	}
	if (found < 0)
		*fault = reason;
	return found == -ENOMEM ? found : 0;
}

static bool is_collection(enum event_id id)
{
	return id == EVENT_garbage_collection || id == EVENT_old_garbage_collection;
}

/* Both types of collection start with the same fields. */
static struct listed_collection collection_of(enum event_id id, const struct jvmsnoop_value *values)
{
	const struct old_garbage_collection_event *event = (const void *)values;
	struct listed_collection collection = {value_as_integer(event->gcId),
					       value_as_integer(event->startTime), .id = id};

	if (__builtin_add_overflow(collection.start_ns, MAX(value_as_integer(event->duration), 0),
				   &collection.end_ns))
		collection.end_ns = INT64_MAX;
	return collection;
}

static int note_information(struct recording *recording, const struct jvm_information_event *event)
{
	recording->has_several_jvms |= !jfr_identity_match(&recording->jvm, event);

	const char *version = value_as_string(event->jvmVersion);

	/* A profiler's chunk spells these otherwise than the JVM, and so than we do. */
	if (version && !java_is_banner(version))
		return 0;
	return text_replace(&recording->version, version)
		       ?: text_replace(&recording->java_arguments,
				       value_as_string(event->javaArguments));
}

static int survey_take(struct jvmsnoop_stage *stage, enum event_id id,
		       const struct jvmsnoop_value *values)
{
	struct recording *recording = container_of(stage, struct survey, stage)->recording;

	recording->has_event[id] = true;
	if (is_collection(id))
		return array_push(&recording->collections, collection_of(id, values));
	return id == EVENT_jvm_information ? note_information(recording, (const void *)values) : 0;
}

static int survey_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		       struct jvmsnoop_sink **ret)
{
	struct recording *recording = container_of(stage, struct survey, stage)->recording;

	if (event_id_by_name(type->name) == EVENT_jvm_process)
		return log_error(
			-EINVAL,
			"%s was written or merged by jvmsnoop; --merge takes the JVM's own "
			"recording",
			recording->options->name);
	return bound_sink_open(stage, type, survey_take, ret);
}

static void note_span(struct recording *recording, const struct jfr_header *header)
{
	if (!recording->metadata) {
		recording->clock = *header;
		recording->begin_ns = header->start_ns;
	}
	recording->begin_ns = MIN(recording->begin_ns, header->start_ns);
	/* Mission Control drops the second of two chunks with one start. */
	recording->end_ns = MAX(recording->end_ns, header->start_ns + MAX(header->duration_ns, 1));
}

static int survey_chunk(struct jfr_chunk *chunk, void *context)
{
	_cleanup_(jfr_events_deinit) struct jfr_events events = {0};
	struct survey *survey = context;
	struct recording *recording = survey->recording;
	const struct jfr_header *header = &chunk->header;
	struct reason reason;

	if (header->fixed_width || header->major < 2)
		return log_error(-ENOTSUP, "%s cannot be merged: no JDK's jfr reads its %s",
				 recording->options->name,
				 header->fixed_width ? "fixed-width integers"
						     : "types by today's names");
	if ((uint64_t)header->start_ns >> 62 || header->duration_ns >= 1LL << 61)
		return log_error(-EBADMSG,
				 "%s: the clock of the chunk at byte %" PRIu64 " is damaged",
				 recording->options->name, chunk->offset);

	int error = jfr_events_init(&events, chunk, &survey->stage) ?: jfr_events_read(&events);

	if (error || !events.metadata)
		return error;
	note_span(recording, header);
	jfr_metadata_free(take_ptr(recording->metadata));
	return jfr_chunk_metadata(chunk, &recording->metadata, &reason);
}

static int compare_collections(const void *a, const void *b)
{
	const struct listed_collection *left = a, *right = b;

	if (left->id != right->id)
		return left->id < right->id ? -1 : 1;
	return (left->gc_id > right->gc_id) - (left->gc_id < right->gc_id);
}

int recording_survey(struct recording *recording, const struct jfr_merge_options *options)
{
	struct survey survey = {{.open = survey_open}, recording};
	struct reason fault;

	*recording = (struct recording){options, .jvm = JFR_IDENTITY_UNKNOWN};

	int error = recording_each_chunk(recording, "reading the recording", survey_chunk, &survey,
					 &fault);

	if (error)
		return error;
	if (!recording->metadata)
		return log_error(-EBADMSG, "%s: %s", options->name,
				 fault.text[0]
					 ? fault.text
					 : "none of its chunks can be read; it may be cut short");
	if (recording->has_several_jvms)
		return log_error(-EINVAL,
				 "%s holds recordings of several JVMs; merge one at a time",
				 options->name);
	if (recording->collections.count)
		qsort(recording->collections.items, recording->collections.count,
		      sizeof(struct listed_collection), compare_collections);
	return 0;
}

void recording_deinit(struct recording *recording)
{
	jfr_metadata_free(recording->metadata);
	free(recording->version);
	free(recording->java_arguments);
	array_deinit(&recording->collections);
}

static bool holds_collection(const struct recording *recording, struct listed_collection ours)
{
	if (ours.gc_id != UNKNOWN)
		return bsearch(&ours, recording->collections.items, recording->collections.count,
			       sizeof(ours), compare_collections);
	array_for_each(theirs, &recording->collections)
		if (theirs->id == ours.id && theirs->start_ns <= ours.end_ns &&
		    ours.start_ns <= theirs->end_ns)
			return true;
	return false;
}

bool recording_holds(const struct recording *recording, enum event_id id,
		     const struct jvmsnoop_value *values)
{
	if (!recording->has_event[id])
		return false;
	if (is_collection(id))
		return holds_collection(recording, collection_of(id, values));
	return id == EVENT_jvm_information || id == EVENT_gc_configuration;
}
