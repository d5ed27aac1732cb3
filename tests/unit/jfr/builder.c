#include "jfr/builder.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "jfr/read/chunk.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define FIRST_ID 2

static const char *const built_in[] = {
	"boolean",
	"byte",
	"char",
	"short",
	"int",
	"long",
	"float",
	"double",
	"java.lang.String",
	"jdk.jfr.Timestamp",
	"jdk.jfr.Timespan",
	"jdk.jfr.Unsigned",
	"jdk.jfr.DataAmount",
	"jdk.jfr.Label",
	"jdk.jfr.Percentage",
};

static const char *declaration(const struct builder *builder, size_t index)
{
	return index < ARRAY_SIZE(built_in) ? built_in[index]
					    : builder->schema[index - ARRAY_SIZE(built_in)];
}

uint64_t builder_type_id(const struct builder *builder, const char *name)
{
	const char *text;

	for (size_t i = 0; (text = declaration(builder, i)); i++) {
		text = text_after(text, "event ") ?: text_after(text, "jdk.jfr.")
			?: text_after(text, "java.lang.") ?: text;
		if (strcspn(text, ":") == strlen(name) && text_after(text, name))
			return FIRST_ID + i;
	}
	return 9999;
}

static void append_integer(struct buffer *bytes, bool fixed_width, uint64_t number, size_t width)
{
	if (fixed_width) {
		while (width-- > 0)
			buffer_append_char(bytes, (char)(number >> 8 * width));
		return;
	}
	for (int i = 0; i < 8 && number > 0x7f; i++, number >>= 7)
		buffer_append_char(bytes, (char)(number | 0x80));
	buffer_append_char(bytes, (char)number);
}

void put_integer(struct builder *builder, int64_t number, size_t width)
{
	append_integer(&builder->event, builder->fixed_width, number, width);
}

void put_long(struct builder *builder, int64_t number)
{
	put_integer(builder, number, 8);
}

void put_int(struct builder *builder, int64_t number)
{
	put_integer(builder, number, 4);
}

void put_string(struct builder *builder, const char *text)
{
	put_bytes(builder, "\3");
	put_int(builder, strlen(text));
	buffer_append_string(&builder->event, text);
}

void end_event_of_id(struct builder *builder, uint64_t type_id)
{
	_cleanup_(buffer_deinit) struct buffer type = {0};

	append_integer(&type, builder->fixed_width, type_id, 8);

	size_t size = 4 + type.size + builder->event.size;

	if (builder->fixed_width)
		append_integer(&builder->body, true, size, 4);
	/* Padded to 4 bytes, as the JVM does. */
	for (int i = 0; !builder->fixed_width && i < 4; i++)
		buffer_append_char(&builder->body, (char)((size >> 7 * i & 0x7f) | (i < 3) << 7));
	buffer_append(&builder->body, type.data, type.size);
	buffer_append(&builder->body, builder->event.data, builder->event.size);
	buffer_deinit(&builder->event);
}

void end_event(struct builder *builder, const char *type)
{
	end_event_of_id(builder, builder_type_id(builder, type));
}

void begin_checkpoint(struct builder *builder, int pools)
{
	uint64_t offset = JFR_HEADER_SIZE + builder->body.size;

	put_long(builder, 0);
	put_long(builder, 0);
	put_long(builder, builder->checkpoint_offset ? builder->checkpoint_offset - offset : 0);
	put_bytes(builder, "\0");
	put_int(builder, pools);
	builder->checkpoint_offset = offset;
}

void begin_pool(struct builder *builder, const char *type, int count)
{
	put_long(builder, builder_type_id(builder, type));
	put_int(builder, count);
}

/* Each use of a string is an entry of its own in the table. */
struct tree {
	struct builder strings, elements;
	int string_count;
};

static void put_reference(struct tree *tree, const char *text)
{
	put_string(&tree->strings, text);
	put_int(&tree->elements, tree->string_count++);
}

/* Attributes come as keys and values; a NULL value leaves one out. */
static void put_element(struct tree *tree, const char *name, const char *const attributes[8],
			int children)
{
	int count = 0;

	for (int i = 1; i < 8; i += 2)
		count += attributes[i] != NULL;
	put_reference(tree, name);
	put_int(&tree->elements, count);
	for (int i = 0; i < 8; i++)
		if (attributes[i | 1])
			put_reference(tree, attributes[i]);
	put_int(&tree->elements, children);
}

static int occurrences(const char *text, char wanted)
{
	int count = 0;

	for (; text && *text; text++)
		count += *text == wanted;
	return count;
}

static const char *id_text(char text[24], uint64_t id)
{
	snprintf(text, 24, "%u", (unsigned)id);
	return text;
}

static void put_field(const struct builder *builder, struct tree *tree, char *text)
{
	const char *name = strsep(&text, " ");
	char *rest = strsep(&text, " "), *type = strsep(&rest, "["), id[24];
	bool pooled = *type == '*';

	put_element(tree, "field",
		    (const char *[8]){"name", name, "class",
				      id_text(id, builder_type_id(builder, type + pooled)),
				      "constantPool", pooled ? "true" : NULL, "dimension",
				      rest ? "1" : NULL},
		    text ? occurrences(text, ' ') + 1 : 0);
	while (text) {
		char *value = strsep(&text, " ");

		id_text(id, builder_type_id(builder, strsep(&value, "=")));
		put_element(tree, "annotation", (const char *[8]){"class", id, "value", value}, 0);
	}
}

static void put_class(const struct builder *builder, struct tree *tree, size_t index)
{
	const char *text = declaration(builder, index), *event = text_after(text, "event ");
	_cleanup_free_ char *copy = strdup(event ?: text);
	char *fields = copy, *name = strsep(&fields, ":"), id[24];

	put_element(tree, "class",
		    (const char *[8]){"name", name, "id", id_text(id, FIRST_ID + index),
				      "superType", event ? "jdk.jfr.Event" : NULL},
		    fields ? occurrences(fields, ',') + 1 : 0);
	while (fields)
		put_field(builder, tree, strsep(&fields, ",") + 1);
}

void add_metadata(struct builder *builder)
{
	struct tree tree = {.strings.fixed_width = builder->fixed_width,
			    .elements.fixed_width = builder->fixed_width};
	size_t count = 0;

	while (declaration(builder, count))
		count++;
	put_element(&tree, "root", (const char *[8]){0}, 1);
	put_element(&tree, "metadata", (const char *[8]){0}, count);
	for (size_t i = 0; i < count; i++)
		put_class(builder, &tree, i);
	for (int i = 0; i < 3; i++)
		put_long(builder, 0);
	put_int(builder, tree.string_count);
	buffer_append(&builder->event, tree.strings.event.data, tree.strings.event.size);
	buffer_append(&builder->event, tree.elements.event.data, tree.elements.event.size);
	buffer_deinit(&tree.strings.event);
	buffer_deinit(&tree.elements.event);
	builder->metadata_offset = JFR_HEADER_SIZE + builder->body.size;
	end_event_of_id(builder, JFR_EVENT_METADATA);
}

void end_chunk(struct builder *builder, struct buffer *file)
{
	if (!builder->metadata_offset)
		add_metadata(builder);

	const uint64_t fields[] = {
		0x464c520000020001,	    JFR_HEADER_SIZE + builder->body.size,
		builder->checkpoint_offset, builder->metadata_offset,
		BUILDER_START_NS,	    NS_PER_S,
		BUILDER_START_TICKS,	    builder->ticks_per_second ?: NS_PER_S};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		append_integer(file, true, fields[i], 8);
	append_integer(file, true, !builder->fixed_width, 4);
	buffer_append(file, builder->body.data, builder->body.size);
	buffer_deinit(&builder->body);
	builder->checkpoint_offset = builder->metadata_offset = 0;
}

void patch(struct buffer *file, size_t offset, size_t width, uint64_t number)
{
	for (; width > 0; number >>= 8)
		file->data[offset + --width] = (char)number;
}

struct feed {
	const struct buffer *file;
	int fd;
};

static void *feed_pipe(void *argument)
{
	struct feed *feed = argument;

	file_write_all(feed->fd, feed->file->data, feed->file->size);
	close(feed->fd);
	return NULL;
}

static int read_from(const struct buffer *file, enum way_in way, unsigned threads,
		     struct chain *chain, struct jfr_tally *tally)
{
	pthread_t feeder;
	int fds[2];

	if (way == FROM_FILE) {
		_cleanup_close_ int fd = memfd_create("recording", 0);

		if (file_write_all(fd, file->data, file->size) || lseek(fd, 0, SEEK_SET))
			abort();
		return jfr_read(fd, "input", threads, chain, tally);
	}
	signal(SIGPIPE, SIG_IGN);
	if (pipe(fds))
		abort();

	struct feed feed = {file, fds[1]};

	if (pthread_create(&feeder, NULL, feed_pipe, &feed))
		abort();

	int error = jfr_read(fds[0], "input", threads, chain, tally);

	close(fds[0]);
	pthread_join(feeder, NULL);
	return error;
}

void read_through(struct outcome *outcome, const struct buffer *file, enum way_in way,
		  unsigned threads, struct chain *chain)
{
	_cleanup_close_ int log = memfd_create("log", 0), saved = dup(STDERR_FILENO);
	struct chain empty = {0};

	*outcome = (struct outcome){0};
	capture_init(&outcome->capture);
	outcome->capture.stage.flags |= JVMSNOOP_STAGE_ORDERED;
	chain = chain ?: &empty;
	chain_append(chain, &outcome->capture.stage);
	dup2(log, STDERR_FILENO);
	outcome->error =
		read_from(file, way, threads, chain, &outcome->tally) ?: chain_flush(chain);
	dup2(saved, STDERR_FILENO);
	if (pread(log, outcome->log, sizeof(outcome->log) - 1, 0) < 0)
		abort();
	chain_deinit(chain);
}

void read_file(struct outcome *outcome, const struct buffer *file)
{
	read_through(outcome, file, FROM_FILE, 1, NULL);
}

void outcome_deinit(struct outcome *outcome)
{
	capture_deinit(&outcome->capture);
}
