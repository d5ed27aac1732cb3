#include "jfr/write/writer.h"

#include "event/schema.h"
#include "jfr/write/types.h"
#include "util/cleanup.h"

static const enum event_id agent_types[] = {EVENT_java_agent, EVENT_native_agent};

static const struct jfr_schema_class *agent_class(const struct jfr_writer *writer, size_t index)
{
	return jfr_schema_find(writer->schema, event_types[agent_types[index]].name);
}

void jfr_writer_init(struct jfr_writer *writer, struct jfr_schema *schema, struct staged_file *file,
		     int64_t start_ns)
{
	*writer = (struct jfr_writer){.schema = schema,
				      .file = file,
				      .chunk_size = JFR_WRITER_CHUNK_SIZE,
				      .batch.last_time_ns = start_ns,
				      .chunk.start_ns = start_ns};
}

void jfr_writer_deinit(struct jfr_writer *writer)
{
	jfr_batch_deinit(&writer->batch);
	key_counts_deinit(&writer->constants);
}

void jfr_writer_add(struct jfr_writer *writer, const struct jfr_schema_class *class,
		    const struct jvmsnoop_value *values)
{
	for (size_t i = 0; i < ARRAY_SIZE(agent_types); i++)
		if (class == agent_class(writer, i))
			writer->agent_types_seen |= 1U << i;
	jfr_batch_add(&writer->batch, class, values);
}

int jfr_writer_flush(struct jfr_writer *writer, int64_t now_ns)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct jfr_growing_chunk chunk = writer->chunk;
	struct staged_file *file = writer->file;
	off_t old_size = file->size;

	/* The reserve has no room for a new chunk's metadata. */
	if (chunk.size >= writer->chunk_size && !file->uses_reserve)
		chunk = (struct jfr_growing_chunk){.start_ns = chunk.end_ns};

	off_t chunk_offset = old_size - chunk.size;
	int error = jfr_chunk_put_batch(&chunk, &writer->constants, writer->schema, &writer->batch,
					now_ns, &bytes);
	const struct jfr_header_bytes header = jfr_chunk_header(&chunk, writer->schema);

	error = error ?: staged_file_append(file, bytes.data, bytes.size);
	error = error ?: staged_file_overwrite(file, chunk_offset, &header, sizeof(header));
	if (error) {
		file->size = old_size;
		key_counts_deinit(&writer->constants);
	} else {
		writer->chunk = chunk;
	}
	return error;
}

int jfr_writer_finish(struct jfr_writer *writer, int64_t now_ns)
{
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(agent_types); i++)
		if (!(writer->agent_types_seen & 1U << i))
			error = jfr_add_enabled_setting(&writer->batch, writer->schema,
							event_types[agent_types[i]].name, now_ns);
	return error ?: jfr_writer_flush(writer, now_ns);
}

int jfr_add_enabled_setting(struct jfr_batch *batch, struct jfr_schema *schema,
			    const char *type_name, int64_t time_ns)
{
	const struct jvmsnoop_value values[] = {
		value_time(time_ns),
		value_integer(jfr_schema_find(schema, type_name)->id),
		value_string("enabled"),
		value_string("true"),
	};
	const struct jfr_schema_class *setting;
	int error = jfr_schema_declare(schema, &jfr_active_setting_type, &setting);

	if (!error)
		jfr_batch_add(batch, setting, values);
	return error;
}
