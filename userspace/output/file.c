#include "output/file.h"

#include "event/gap.h"
#include "jfr/write/writer.h"
#include "output/json.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

/* Small, as it is also the most that a full disk takes of what came before. */
#define BATCH_SIZE (16 * 1024)

struct output_file {
	char *path;
	struct staged_file *staged;
	struct jfr_writer jfr; /* used if it has a schema */
	struct buffer lines;
	int64_t unwritten_count, written_until_ns;
	bool has_events;
	int error;
};

DEFINE_CLEANUP(struct output_file *, output_file_free)

static void fail(struct output_file *file, int error)
{
	bool is_full = error == -ENOSPC || error == -EDQUOT || error == -EFBIG;

	if (!file->error)
		log_message("cannot write %s: %s; %s", file->path, strerror(-error),
			    is_full ? "free some space or choose another disk"
				    : "choose another path");
	file->error = file->error ?: error;
}

static int write_batch(struct output_file *file, bool is_last)
{
	int64_t now_ns = clock_wall_ns();
	int error;

	if (file->jfr.schema) {
		error = (is_last ? jfr_writer_finish : jfr_writer_flush)(&file->jfr, now_ns);
	} else {
		error = file->lines.failed ? -ENOMEM
					   : staged_file_append(file->staged, file->lines.data,
								file->lines.size);
		buffer_deinit(&file->lines);
	}
	if (error) {
		fail(file, error);
		return error;
	}
	file->has_events |= file->unwritten_count > 0;
	file->unwritten_count = 0;
	file->written_until_ns = now_ns;
	return 0;
}

int output_file_open(const struct output_file_options *options, struct output_file **ret)
{
	_cleanup_(output_file_freep) struct output_file *file = calloc(1, sizeof(*file));
	struct reason reason;

	if (!file || !(file->path = strdup(options->path)))
		return log_error(-ENOMEM, "out of memory");

	int error = staged_file_open(options->directory_fd, text_basename(options->path),
				     options->owner, options->group, &reason, &file->staged);

	if (error)
		return log_error(error, "cannot write %s: %s", options->path, reason.text);
	jfr_writer_init(&file->jfr, options->schema, file->staged, options->start_ns);
	/* From here on the file is valid, whatever happens to the disk. */
	error = write_batch(file, false);
	if (error)
		return error;
	*ret = take_ptr(file);
	return 0;
}

void output_file_free(struct output_file *file)
{
	if (!file)
		return;
	jfr_writer_deinit(&file->jfr);
	buffer_deinit(&file->lines);
	staged_file_free(file->staged);
	free(file->path);
	free(file);
}

static size_t encode(struct output_file *file, const struct jvmsnoop_type *type,
		     const struct jfr_schema_class *class, const struct jvmsnoop_value *values)
{
	if (!file->jfr.schema) {
		json_append_event(&file->lines, type, values);
		return file->lines.size;
	}
	jfr_writer_add(&file->jfr, class, values);
	return jfr_batch_size(&file->jfr.batch);
}

void output_file_add(struct output_file *file, const struct jvmsnoop_type *type,
		     const struct jfr_schema_class *class, const struct jvmsnoop_value *values)
{
	file->unwritten_count++;
	if (!file->error && encode(file, type, class, values) >= BATCH_SIZE)
		write_batch(file, false);
}

void output_file_flush(struct output_file *file)
{
	if (!file->error && file->unwritten_count > 0)
		write_batch(file, false);
}

/* Agents are written last, so without this note the file would seem to say that there were none. */
static void note_loss(struct output_file *file)
{
	const struct jvmsnoop_type *type = &event_types[EVENT_gap];
	const struct jfr_schema_class *class = NULL;
	const struct gap loss = {GAP_DISK_FULL, clock_wall_ns() - file->written_until_ns,
				 file->unwritten_count, "this file could not be written to its end",
				 .scope = GAP_OF_ALL_JVMS};
	const struct gap_event gap = gap_to_event(&loss, file->written_until_ns, UNKNOWN, NULL);

	if (file->jfr.schema && jfr_schema_declare(file->jfr.schema, type, &class))
		return;
	file->staged->uses_reserve = true;
	encode(file, type, class, gap.values);
	write_batch(file, false);
}

int output_file_finish(struct output_file *file)
{
	if (!file->error)
		write_batch(file, true);
	/* An older file is worth more than one that holds nothing but the loss. */
	if (file->error && !file->has_events)
		return file->error;
	if (file->error)
		note_loss(file);

	int error = staged_file_publish(file->staged);

	if (error)
		fail(file, error);
	return file->error;
}
