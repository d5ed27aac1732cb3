#include "output/stream.h"

#include "event/forward.h"
#include "output/thinning.h"
#include "util/array.h"
#include "util/log.h"
#include "util/stop.h"

#define WRITE_SIZE (64 * 1024)

struct stream {
	struct jvmsnoop_stage stage;
	struct stream_options options;
	struct buffer pending;
	struct thinning thinning;
	int error;
};

static struct stream *stream_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct stream, stage);
}

static int stream_drain(struct jvmsnoop_stage *stage)
{
	struct stream *stream = stream_of(stage);
	struct buffer *pending = &stream->pending;

	if (!stream->error) {
		stream->error = pending->failed ? -ENOMEM
						: stop_write_all(stream->options.fd, pending->data,
								 pending->size);
		if (stream->error == -ETIMEDOUT)
			log_message("%s is not being read, so the rest of it is left out",
				    stream->options.name);
		else if (stream->error && stream->error != -EPIPE)
			log_message("cannot write to %s: %s; send it elsewhere",
				    stream->options.name, strerror(-stream->error));
	}
	pending->size = 0;
	return stream->options.is_essential ? stream->error : 0;
}

static int stream_flush(struct jvmsnoop_stage *stage)
{
	struct stream *stream = stream_of(stage);
	int error = stream_drain(stage);

	if (stream->error == -EPIPE || (stream->error == -ETIMEDOUT && stream->options.is_thinned))
		return error;
	return stream->error;
}

int stream_write(struct jvmsnoop_stage *stage, const struct buffer *text)
{
	struct stream *stream = stream_of(stage);

	buffer_append(&stream->pending, text->data, text->size);
	stream->pending.failed |= text->failed;
	return stream_drain(stage);
}

static int stream_take(struct forward_sink *sink, const struct jvmsnoop_value *values)
{
	struct stream *stream = stream_of(sink->stage);

	if (!stream->error &&
	    (!stream->options.is_thinned ||
	     thinning_admits(&stream->thinning, sink->type, values, &stream->pending)))
		stream->options.append_event(&stream->pending, sink->type, values);
	return stream->pending.size >= WRITE_SIZE ? stream_drain(sink->stage) : 0;
}

static int stream_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		       struct jvmsnoop_sink **ret)
{
	if (!stream_of(stage)->options.append_event)
		return jvmsnoop_open(stage->next, type, ret);
	return forward_sink_open(stage, type, stream_take, sizeof(struct forward_sink), ret);
}

static void stream_free(struct jvmsnoop_stage *stage)
{
	buffer_deinit(&stream_of(stage)->pending);
	free(stream_of(stage));
}

int stream_stage_add(struct chain *chain, const struct stream_options *options)
{
	struct stream stream = {{.open = stream_open,
				 .idle = stream_drain,
				 .flush = stream_flush,
				 .free = stream_free,
				 .flags = JVMSNOOP_STAGE_ORDERED},
				*options};

	return chain_add(chain, stream) ? 0 : -ENOMEM;
}
