#include "store/chunk_reader.h"

#include "event/forward.h"
#include "jfr/read/reader.h"
#include "store/chunk_file.h"

struct reading {
	struct jvmsnoop_stage stage;
	struct chunk_reader *reader;
};

static int reading_take(struct jvmsnoop_stage *stage, enum event_id id,
			const struct jvmsnoop_value *values)
{
	struct chunk_reader *reader = container_of(stage, struct reading, stage)->reader;

	last_ids_note(&reader->last_ids, id, values);
	return reader->visit(reader, id, values);
}

static int reading_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	return bound_sink_open(stage, type, reading_take, ret);
}

static void read_header(struct chunk_reader *reader, int fd)
{
	struct jfr_header header;
	struct reason ignored;
	int64_t end_ns;

	if (chunk_file_read_header(fd, &header, &ignored))
		return;
	last_ids_read(&reader->last_ids, fd, &header);
	if (!__builtin_add_overflow(header.start_ns, header.duration_ns, &end_ns))
		reader->end_ns = MAX(reader->end_ns, end_ns);
}

int chunk_read(struct chunk_reader *reader, struct archive *archive, const struct chunk_ref *ref)
{
	struct reading reading = {{.open = reading_open}, reader};
	_cleanup_(chain_deinit) struct chain chain = {&reading.stage};
	_cleanup_(buffer_deinit) struct buffer name = {0};
	_cleanup_close_ int fd = archive->open(archive, ref);
	struct jfr_tally tally = {.is_quiet = reader->is_quiet};

	buffer_printf(&name, "%s/%s", archive->name, chunk_ref_path(ref).text);
	if (!buffer_string(&name))
		return -ENOMEM;
	reader->outcome = fd == -ENOENT	   ? CHUNK_REMOVED
			  : fd == -ENODATA ? CHUNK_EMPTY
					   : CHUNK_DAMAGED;
	if (fd < 0 && reader->outcome == CHUNK_DAMAGED && !reader->is_quiet)
		log_message("cannot read %s: %s", name.data, strerror(-fd));
	if (fd < 0)
		return 0;
	reader->end_ns = MAX(reader->end_ns, ref->start_ns);
	if (ref->is_growing)
		reader->end_ns = MAX(reader->end_ns, archive->heartbeat_ns);
	read_header(reader, fd);

	int error = jfr_read(fd, name.data, 1, &chain, &tally);

	if (tally.faults == 0)
		reader->outcome = CHUNK_WHOLE;
	return error;
}
