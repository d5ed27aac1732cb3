#include "collector/feed.h"

#include <fcntl.h>

#include "collector/outlet.h"
#include "event/forward.h"
#include "event/gap.h"
#include "output/json.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/staged_file.h"
#include "util/text.h"

#define QUEUE_LIMIT (2 << 20)

struct feed {
	struct jvmsnoop_stage stage;
	char *path; /* NULL unless it writes to a file */

	struct outlet *outlet;
	struct buffer line;
};

static struct feed *feed_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct feed, stage);
}

static void describe_loss(struct buffer *out, int64_t count, int64_t since_ns)
{
	const struct gap gap = {GAP_OUTPUT_BLOCKED, MAX(clock_wall_ns() - since_ns, 0), count,
				"these lines were not taken in time; the repository has them",
				.scope = GAP_OF_ALL_JVMS};

	json_append_event(out, &event_types[EVENT_gap],
			  gap_to_event(&gap, since_ns, UNKNOWN, NULL).values);
}

static int feed_take(struct forward_sink *sink, const struct jvmsnoop_value *values)
{
	struct feed *feed = feed_of(sink->stage);

	feed->line.size = 0;
	json_append_event(&feed->line, sink->type, values);
	outlet_put(feed->outlet, &feed->line);
	return 0;
}

static int feed_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		     struct jvmsnoop_sink **ret)
{
	if (event_origin_of(type) != ORIGIN_NEWS)
		return jvmsnoop_open(stage->next, type, ret);
	return forward_sink_open(stage, type, feed_take, sizeof(struct forward_sink), ret);
}

static int feed_idle(struct jvmsnoop_stage *stage)
{
	outlet_push(feed_of(stage)->outlet);
	return 0;
}

static void feed_free(struct jvmsnoop_stage *stage)
{
	struct feed *feed = feed_of(stage);

	outlet_free(feed->outlet);
	buffer_deinit(&feed->line);
	free(feed->path);
	free(feed);
}

static int open_file(const char *path)
{
	struct reason reason;
	_cleanup_close_ int directory_fd = staged_file_open_directory(path, 0, &reason);

	if (directory_fd < 0)
		return log_error(directory_fd, "cannot write %s: %s", path, reason.text);

	int fd = openat(directory_fd, text_basename(path),
			O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY |
				O_CLOEXEC,
			0600);

	return fd < 0 ? log_error(-errno, "cannot write %s: %m", path) : fd;
}

static int open_outlet(struct feed *feed, const char *path)
{
	bool is_file = !text_equals(path, "-");
	_cleanup_close_ int fd = is_file ? open_file(path) : -1;

	if (is_file && fd < 0)
		return fd;

	int error = text_replace(&feed->path, is_file ? path : NULL);
	const struct outlet_options options = {feed->path ?: "standard output", QUEUE_LIMIT,
					       describe_loss};

	error = error ?: outlet_new(&options, is_file ? fd : STDOUT_FILENO, &feed->outlet);
	if (error)
		return log_error(error, "cannot write to %s: %s", options.name, strerror(-error));
	feed->stage.open = feed_open;
	feed->stage.idle = feed_idle;
	return 0;
}

int feed_stage_new(const char *path, struct jvmsnoop_stage **ret)
{
	struct feed *feed = malloc(sizeof(*feed));

	if (!feed)
		return log_error(-ENOMEM, "out of memory");
	*feed = (struct feed){{.free = feed_free, .flags = JVMSNOOP_STAGE_ORDERED}};

	int error = path ? open_outlet(feed, path) : 0;

	if (error)
		feed_free(&feed->stage);
	else
		*ret = &feed->stage;
	return error;
}

void feed_reopen(struct jvmsnoop_stage *stage)
{
	struct feed *feed = feed_of(stage);
	_cleanup_close_ int fd = feed->path ? open_file(feed->path) : -1;

	if (fd >= 0 && outlet_switch(feed->outlet, fd))
		log_message("cannot open %s anew: %m", feed->path);
}
