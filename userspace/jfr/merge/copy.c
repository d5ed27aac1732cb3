/*
 * The second reading: the JVM's chunks go to the output byte for byte, but for a list of edits
 * that hide secrets and leave out repeated agents.
 */
#include <inttypes.h>

#include "jfr/merge/private.h"
#include "jfr/write/bytes.h"
#include "util/text.h"

/* Replaces the string at `offset`. One at the start of an event removes the event. */
struct edit {
	uint64_t offset, size;
	const char *text;
	size_t length;
};

struct copier {
	const struct recording *recording;
	struct known_agents *known;
	/* Redaction passes each event to `catcher`, whose one sink keeps the result. */
	struct jvmsnoop_stage chooser, catcher;
	struct chain redaction;
	struct jvmsnoop_sink ignoring, catching;
	const struct jvmsnoop_value *redacted;
	/* About the chunk under way. */
	struct jfr_events events;
	ARRAY(struct edit) edits;
	struct arena texts;
};

static int ignore_event(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values)
{
	return 0;
}

static int catch_event(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values)
{
	container_of(sink, struct copier, catching)->redacted = values;
	return 0;
}

static void keep_open(struct jvmsnoop_sink *sink)
{
}

static int catcher_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	*ret = &container_of(stage, struct copier, catcher)->catching;
	return 0;
}

/* Gives the sink that redacts a type, or NULL if its events are copied unread. */
static int open_redacting(struct copier *copier, const struct jvmsnoop_type *type,
			  struct jvmsnoop_sink **ret)
{
	int error = jvmsnoop_open(copier->redaction.first, type, ret);

	if (*ret == &copier->catching && !is_agent_event(event_id_by_name(type->name)))
		*ret = NULL;
	return error;
}

/* Has the reader check the events that we edit, and index the constants that they use. */
static int chooser_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	struct copier *copier = container_of(stage, struct copier, chooser);
	struct jvmsnoop_sink *sink;
	int error = open_redacting(copier, type, &sink);

	*ret = sink ? &copier->ignoring : NULL;
	jvmsnoop_close(sink);
	return error;
}

static int add_edit(struct copier *copier, const uint8_t *bytes, size_t size,
		    struct jvmsnoop_value text)
{
	const struct edit edit = {(const char *)bytes - copier->events.chunk->window.data, size,
				  arena_copy(&copier->texts, text.string, text.size), text.size};

	return edit.text ? array_push(&copier->edits, edit) : -ENOMEM;
}

/* A string that the event only refers to is replaced in its pool. */
static int edit_string(struct copier *copier, const struct jfr_field *field, struct jfr_scan scan,
		       size_t size, struct jvmsnoop_value text)
{
	const uint8_t *bytes = scan.cursor.data + scan.cursor.offset;

	if (!field->pooled && jfr_scan_byte(&scan) != JFR_STRING_POOLED)
		return add_edit(copier, bytes, size, text);

	const struct jfr_constant *constant =
		jfr_pools_find(&copier->events.pools, field->class, jfr_scan_long(&scan));

	return constant ? add_edit(copier, constant->bytes, constant->size, text) : 0;
}

/* False for a kind of field that no event with options has. */
static bool skip_field(struct jfr_scan *scan, const struct jfr_field *field)
{
	enum jfr_storage storage = field->class->storage;

	if (field->pooled || (storage >= JFR_STORED_CHAR && storage <= JFR_STORED_LONG))
		jfr_scan_long(scan);
	else if (storage == JFR_STORED_BOOLEAN || storage == JFR_STORED_BYTE)
		jfr_scan_byte(scan);
	else if (storage != JFR_STORED_STRING || !jfr_skip_string(scan))
		return false;
	return !field->array;
}

static bool was_changed(struct jvmsnoop_value before, struct jvmsnoop_value after)
{
	return before.kind != after.kind ||
	       (before.kind == JVMSNOOP_STRING &&
		(before.size != after.size ||
		 memcmp(before.string, after.string, after.size) != 0));
}

/* 1 if the event can stay. What cannot be redacted is not let through. */
static int edit_fields(struct copier *copier, const struct jfr_class *class, struct jfr_scan scan,
		       const struct jvmsnoop_value *values)
{
	uint32_t end = class->type.field_count;

	while (end > 0 && !was_changed(values[end - 1], copier->redacted[end - 1]))
		end--;
	for (uint32_t i = 0; i < end; i++) {
		const struct jfr_field *field = &class->fields[i];
		struct jfr_scan start = scan;

		if (!skip_field(&scan, field))
			return 0;
		if (!was_changed(values[i], copier->redacted[i]))
			continue;
		if (field->class->storage != JFR_STORED_STRING)
			return 0;
		if (edit_string(copier, field, start, scan.cursor.offset - start.cursor.offset,
				copier->redacted[i]))
			return -ENOMEM;
	}
	return 1;
}

static int admit_agent(struct copier *copier, const struct jvmsnoop_type *type,
		       const struct jvmsnoop_value *values)
{
	int id = event_id_by_name(type->name);
	struct native_agent_event event;
	struct event_binding binding;

	if (!is_agent_event(id))
		return 1;
	event_binding_init(&binding, EVENT_native_agent, type);
	event_binding_apply(&binding, values, event.values);
	return known_agents_admit(copier->known, id == EVENT_java_agent, &event);
}

static int edit_event(struct copier *copier, struct jfr_decoder *decoder,
		      const struct jfr_class *class, struct jvmsnoop_sink *sink,
		      const struct jfr_event *event)
{
	const struct jvmsnoop_value *values = NULL;
	struct jfr_scan scan;
	struct reason reason;
	int stays = 0;

	if (jfr_chunk_payload(copier->events.chunk, event, &scan, &reason) == 0 &&
	    jfr_decode_event(decoder, class, &(struct jfr_scan){scan.cursor}, &values, &reason) ==
		    0)
		stays = jvmsnoop_accept(sink, values) ?: edit_fields(copier, class, scan, values);
	if (stays > 0)
		stays = admit_agent(copier, &class->type, values);
	if (stays == 0)
		return array_push(&copier->edits, ((struct edit){event->offset, event->size}));
	return MIN(stays, 0);
}

/* The constants still point into the cache of the decoder that checked the chunk. */
static void forget_decoded(struct jfr_pools *pools)
{
	for (uint32_t i = 0; i < pools->metadata->class_count; i++)
		for (uint32_t slot = 0; slot < pools->pools[i].capacity; slot++)
			pools->pools[i].slots[slot].generation = 0;
}

static int find_edits(struct copier *copier)
{
	_cleanup_(jfr_decoder_deinit) struct jfr_decoder decoder = {0};
	const struct jfr_metadata *metadata = copier->events.metadata;
	_cleanup_free_ struct jvmsnoop_sink **sinks =
		calloc(metadata->class_count + 1, sizeof(struct jvmsnoop_sink *));
	struct jfr_event event;
	struct reason ignored;
	int error = 0;

	if (!sinks)
		return -ENOMEM;
	for (uint32_t i = 0; !error && i < metadata->class_count; i++)
		if (metadata->classes[i].is_event && metadata->classes[i].id > JFR_EVENT_CHECKPOINT)
			error = open_redacting(copier, &metadata->classes[i].type, &sinks[i]);
	forget_decoded(&copier->events.pools);
	/* One clock for all chunks, so that an agent has the same time in each. */
	jfr_decoder_init(&decoder, &copier->recording->clock, &copier->events.pools);
	for (uint64_t offset = JFR_HEADER_SIZE;
	     !error && jfr_chunk_event(copier->events.chunk, offset, &event, &ignored) == 0;
	     offset += event.size) {
		const struct jfr_class *class = jfr_metadata_class(metadata, event.type);
		struct jvmsnoop_sink *sink = class ? sinks[class - metadata->classes] : NULL;

		if (sink)
			error = edit_event(copier, &decoder, class, sink, &event);
	}
	for (uint32_t i = 0; i < metadata->class_count; i++)
		jvmsnoop_close(sinks[i]);
	return error;
}

static int compare_edits(const void *a, const void *b)
{
	const struct edit *left = a, *right = b;

	/* Where events share a string, the shortest replacement hides the most. */
	if (left->offset == right->offset)
		return (left->length > right->length) - (left->length < right->length);
	return left->offset < right->offset ? -1 : 1;
}

struct rewriting {
	struct jfr_chunk *chunk;
	const struct edit *edit, *edits_end;
	struct jfr_header header;
	struct buffer out, body;
};

static void rewriting_deinit(struct rewriting *rewriting)
{
	buffer_deinit(&rewriting->out);
	buffer_deinit(&rewriting->body);
}

/* Events have moved, so each checkpoint is linked anew. Returns where its old link ends. */
static uint64_t relink_checkpoint(struct rewriting *rewriting, uint64_t from, uint64_t end)
{
	struct jfr_scan scan = {cursor_over(rewriting->chunk->window.data + from, end - from)};
	uint64_t previous = take_value(rewriting->header.checkpoint_offset, rewriting->out.size);

	jfr_put_varint(&rewriting->body, jfr_scan_long(&scan)); /* time */
	jfr_put_varint(&rewriting->body, jfr_scan_long(&scan)); /* duration */
	jfr_scan_long(&scan);
	jfr_put_varint(&rewriting->body, previous ? previous - rewriting->out.size : 0);
	return from + scan.cursor.offset;
}

static void copy_event(struct rewriting *rewriting, const struct jfr_event *event)
{
	const char *bytes = rewriting->chunk->window.data;
	uint64_t from = event->offset + event->head_size, end = event->offset + event->size;
	struct buffer *body = &rewriting->body;

	while (rewriting->edit < rewriting->edits_end && rewriting->edit->offset < event->offset)
		rewriting->edit++;

	bool is_edited = rewriting->edit < rewriting->edits_end && rewriting->edit->offset < end;

	if (is_edited && rewriting->edit->offset == event->offset)
		return;
	if (event->offset == rewriting->chunk->header.metadata_offset)
		rewriting->header.metadata_offset = rewriting->out.size;
	if (!is_edited && event->type != JFR_EVENT_CHECKPOINT) {
		buffer_append(&rewriting->out, bytes + event->offset, event->size);
		return;
	}
	body->size = 0;
	jfr_put_varint(body, event->type);
	if (event->type == JFR_EVENT_CHECKPOINT)
		from = relink_checkpoint(rewriting, from, end);
	for (const struct edit *edit = rewriting->edit;
	     edit < rewriting->edits_end && edit->offset < end; edit++) {
		if (edit->offset < from || edit->offset + edit->size > end)
			continue;
		buffer_append(body, bytes + from, edit->offset - from);
		jfr_put_string(body, edit->text, edit->length);
		from = edit->offset + edit->size;
	}
	buffer_append(body, bytes + from, end - from);
	jfr_put_event(&rewriting->out, body);
}

static int write_chunk(struct copier *copier, struct jfr_chunk *chunk)
{
	_cleanup_(rewriting_deinit) struct rewriting rewriting = {chunk, .header = chunk->header};
	struct jfr_event event;
	struct reason ignored;

	if (copier->edits.count) {
		qsort(copier->edits.items, copier->edits.count, sizeof(struct edit), compare_edits);
		rewriting.edit = copier->edits.items;
		rewriting.edits_end = copier->edits.items + copier->edits.count;
	}
	rewriting.header.checkpoint_offset = rewriting.header.metadata_offset = 0;
	buffer_append(&rewriting.out, chunk->window.data, JFR_HEADER_SIZE);
	for (uint64_t offset = JFR_HEADER_SIZE;
	     jfr_chunk_event(chunk, offset, &event, &ignored) == 0; offset += event.size)
		copy_event(&rewriting, &event);
	if (rewriting.out.failed)
		return -ENOMEM;
	rewriting.header.size = rewriting.out.size;
	memcpy(rewriting.out.data, jfr_header_encode(&rewriting.header).bytes, JFR_HEADER_SIZE);
	/* The reader has told of the damage that hides it. */
	if (!rewriting.header.metadata_offset)
		return 0;
	return staged_file_append(copier->recording->options->output, rewriting.out.data,
				  rewriting.out.size);
}

static int copy_chunk(struct jfr_chunk *chunk, void *context)
{
	struct copier *copier = context;
	const struct jfr_merge_options *options = copier->recording->options;
	struct jfr_events *events = &copier->events;
	int error = jfr_events_init(events, chunk, &copier->chooser) ?: jfr_events_read(events);

	if (!error && events->damage.text[0]) {
		log_message("%s: chunk at byte %" PRIu64 ": %s", options->name, chunk->offset,
			    events->damage.text);
		*options->is_partial = true;
	}
	if (!error && events->metadata)
		error = find_edits(copier) ?: write_chunk(copier, chunk);
	jfr_events_deinit(events);
	array_deinit(&copier->edits);
	arena_reset(&copier->texts);
	return error;
}

int recording_copy(const struct recording *recording, struct known_agents *known)
{
	struct copier copier = {recording,
				known,
				.chooser.open = chooser_open,
				.catcher.open = catcher_open,
				.ignoring = {ignore_event, keep_open},
				.catching = {catch_event, keep_open}};
	struct reason fault;
	int error = redact_stage_add(&copier.redaction, recording->options->redact);

	if (error)
		return error;
	chain_append(&copier.redaction, &copier.catcher);
	error = recording_each_chunk(recording, "merging", copy_chunk, &copier, &fault);
	if (!error && fault.text[0]) {
		log_message("%s: %s", recording->options->name, fault.text);
		*recording->options->is_partial = true;
	}
	chain_deinit(&copier.redaction);
	arena_deinit(&copier.texts);
	return error;
}
