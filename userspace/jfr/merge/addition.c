/* Encodes our events as the recording's classes store them, and in its clock. */
#include <math.h>

#include "jfr/merge/private.h"
#include "jfr/write/bytes.h"
#include "jfr/write/writer.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/text.h"

#define FLAG_VARINTS 1
#define CHECKPOINT_ENDS_FLUSH 1

void addition_deinit(struct addition *addition)
{
	array_for_each(constant, &addition->constants)
		free(constant->text);
	array_deinit(&addition->constants);
	buffer_deinit(&addition->events);
}

static int64_t span_to_ticks(const struct jfr_header *clock, __int128 span_ns)
{
	return (int64_t)(span_ns * clock->ticks_per_second / NS_PER_S);
}

static int64_t time_to_ticks(const struct jfr_header *clock, int64_t wall_ns)
{
	return (int64_t)((uint64_t)clock->start_ticks +
			 span_to_ticks(clock, (__int128)wall_ns - clock->start_ns));
}

static int64_t stored_integer(const struct jfr_header *clock, const struct jfr_field *field,
			      struct jvmsnoop_value value)
{
	if (value.kind != field->kind)
		return field->missing;
	if (field->kind == JVMSNOOP_INTEGER || field->unit_ns)
		return value.integer / (field->unit_ns ?: 1);
	return field->kind == JVMSNOOP_TIME ? time_to_ticks(clock, value.integer)
					    : span_to_ticks(clock, value.integer);
}

/* A key keeps its meaning from chunk to chunk, so ours are hashes, far from the JVM's. */
static uint64_t add_constant(struct addition *addition, const struct jfr_class *class,
			     const char *text)
{
	uint64_t key = hash_bytes(HASH_SEED + class->id, text, strlen(text)) >> 1 | 1ULL << 62;

	array_for_each(known, &addition->constants)
		if (known->key == key)
			return key;

	char *copy = strdup(text);

	if (!copy ||
	    array_push(&addition->constants, ((struct pooled_text){class->id, key, copy}))) {
		free(copy);
		addition->events.failed = true;
	}
	return key;
}

static bool holds_one_string(const struct jfr_class *class)
{
	if (class->storage == JFR_STORED_WRAPPER && !class->fields[0].pooled)
		class = class->fields[0].class;
	return class->storage == JFR_STORED_STRING;
}

static void put_real(struct buffer *out, struct jvmsnoop_value value, bool is_float)
{
	union {
		double wide;
		float narrow;
		uint64_t wide_bits;
		uint32_t narrow_bits;
	} real = {value.kind == JVMSNOOP_REAL ? value.real : NAN};

	if (is_float)
		real.narrow = (float)real.wide;
	jfr_put_big_endian(out, is_float ? real.narrow_bits : real.wide_bits, is_float ? 4 : 8);
}

static int put_field(struct addition *addition, const struct jfr_header *clock,
		     const struct jfr_field *field, struct jvmsnoop_value value, struct buffer *out)
{
	enum jfr_storage storage = field->class->storage;
	const char *text = value_as_string(value);

	/* Key 0 is a real name in the JVM's pools of collectors and causes. */
	if (field->pooled && !field->array && holds_one_string(field->class))
		jfr_put_varint(out, add_constant(addition, field->class, text ?: "N/A"));
	else if (field->pooled || field->array)
		jfr_put_varint(out, 0); /* null, or empty */
	else if (holds_one_string(field->class))
		jfr_put_string(out, text, value.size);
	else if (storage == JFR_STORED_BOOLEAN)
		buffer_append_char(out, value_is_true(value));
	else if (storage == JFR_STORED_FLOAT || storage == JFR_STORED_DOUBLE)
		put_real(out, value, storage == JFR_STORED_FLOAT);
	else if (storage == JFR_STORED_INT)
		jfr_put_varint(out, (uint32_t)stored_integer(clock, field, value));
	else if (storage == JFR_STORED_LONG)
		jfr_put_varint(out, stored_integer(clock, field, value));
	else
		return -EPROTO;
	return 0;
}

int addition_add(struct addition *addition, const struct recording *recording,
		 const struct jfr_class *class, const struct jvmsnoop_type *type,
		 const struct jvmsnoop_value *values)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};

	jfr_put_varint(&body, class->id);
	for (uint32_t i = 0; i < class->type.field_count; i++) {
		const char *name = class->type.fields[i].name;
		int index = event_field_index(type, name);
		struct jvmsnoop_value value =
			index < 0 ? (struct jvmsnoop_value){0} : values[index];

		/* JFR has no event without a time. */
		if (i == 0 && value.kind != JVMSNOOP_TIME)
			value = value_time(MAX(addition->last_ns, recording->begin_ns));
		/* The JDK's instant events have a duration until JDK 21. */
		if (index < 0 && text_equals(name, "duration"))
			value = value_span(0);
		if (i == 0)
			addition->last_ns = MAX(addition->last_ns, value.integer);
		if (put_field(addition, &recording->clock, &class->fields[i], value, &body))
			return log_error(-EPROTO, "%s: its %s has a field %s that we cannot write",
					 recording->options->name, class->name, name);
	}
	jfr_put_event(&addition->events, &body);
	return addition->events.failed ? -ENOMEM : 0;
}

void merge_put_header(struct buffer *chunk, const struct jfr_header *header)
{
	const uint64_t numbers[] = {
		chunk->size,
		header->checkpoint_offset,
		header->metadata_offset,
		header->start_ns,
		header->duration_ns,
		header->start_ticks,
		header->ticks_per_second,
	};
	size_t size = take_value(chunk->size, 0);

	buffer_append(chunk, "FLR", 4);
	jfr_put_big_endian(chunk, header->major, 2);
	jfr_put_big_endian(chunk, header->minor, 2);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		jfr_put_big_endian(chunk, numbers[i], 8);
	jfr_put_big_endian(chunk, FLAG_VARINTS, 4);
	chunk->size = size;
}

static void put_checkpoint(const struct addition *addition, int64_t ticks, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};

	jfr_put_varint(&body, JFR_EVENT_CHECKPOINT);
	jfr_put_varint(&body, ticks);
	jfr_put_varint(&body, 0); /* duration */
	jfr_put_varint(&body, 0); /* no checkpoint before it */
	buffer_append_char(&body, CHECKPOINT_ENDS_FLUSH);
	jfr_put_varint(&body, addition->constants.count);
	array_for_each(constant, &addition->constants) {
		jfr_put_varint(&body, constant->class_id);
		jfr_put_varint(&body, 1);
		jfr_put_varint(&body, constant->key);
		jfr_put_string(&body, constant->text, strlen(constant->text));
	}
	jfr_put_event(out, &body);
}

/* Takes whole events, up to about a chunk's size. */
static struct cursor take_events(struct cursor *rest)
{
	size_t start = rest->offset;

	while (cursor_left(rest) && rest->offset - start < JFR_WRITER_CHUNK_SIZE)
		cursor_take(rest, jfr_scan_long(&(struct jfr_scan){*rest}));
	return cursor_over(rest->data + start, rest->offset - start);
}

static int write_chunk(const struct addition *addition, const struct recording *recording,
		       const struct joint_schema *schema, struct cursor events, int64_t start_ns,
		       int64_t duration_ns)
{
	_cleanup_(buffer_deinit) struct buffer chunk = {0};
	struct jfr_header header = recording->clock;

	header.start_ns = start_ns;
	header.duration_ns = duration_ns;
	header.start_ticks = time_to_ticks(&recording->clock, start_ns);
	buffer_append(&chunk, (char[JFR_HEADER_SIZE]){0}, JFR_HEADER_SIZE);
	header.metadata_offset = chunk.size;
	jfr_put_buffer(&chunk, &schema->event);
	buffer_append(&chunk, events.data, events.size);
	header.checkpoint_offset = chunk.size;
	put_checkpoint(addition, header.start_ticks, &chunk);
	merge_put_header(&chunk, &header);
	return chunk.failed
		       ? -ENOMEM
		       : staged_file_append(recording->options->output, chunk.data, chunk.size);
}

int addition_announce(const struct recording *recording, const struct joint_schema *schema)
{
	return write_chunk(&(struct addition){0}, recording, schema, (struct cursor){0},
			   recording->begin_ns - NS_PER_US, NS_PER_US);
}

int addition_write(const struct addition *addition, const struct recording *recording,
		   const struct joint_schema *schema)
{
	struct cursor rest = cursor_over(addition->events.data, addition->events.size);
	int error = 0;

	for (int64_t start_ns = recording->end_ns; !error && cursor_left(&rest); start_ns++) {
		struct cursor events = take_events(&rest);
		bool reaches_on = !cursor_left(&rest) && addition->last_ns > start_ns;

		error = write_chunk(addition, recording, schema, events, start_ns,
				    reaches_on ? addition->last_ns - start_ns : 1);
	}
	return error;
}
