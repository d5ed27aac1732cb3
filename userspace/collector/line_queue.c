#include "collector/line_queue.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/workers.h"

#define PATIENCE_AT_END_NS (2 * NS_PER_S)

struct line_queue {
	struct line_queue_options options;
	struct workers writer;
	struct job job;
	int end_fd; /* can be read once `deadline_ns` is set */
	_Atomic int64_t deadline_ns;

	/* The writer's. */
	int fd, error;
	bool is_mid_line;
	int64_t failed_count, failed_since_ns;

	pthread_mutex_t lock;
	struct buffer waiting;
	int64_t dropped_count, dropped_since_ns;
	int next_fd;
	bool is_writing;
};

static int await_room(struct line_queue *queue)
{
	struct pollfd fds[] = {{queue->fd, POLLOUT}, {queue->end_fd, POLLIN}};

	while (!fds[0].revents) {
		int64_t deadline_ns = queue->deadline_ns;
		int64_t left_ms = (deadline_ns - clock_monotonic_ns()) / NS_PER_MS;

		if (deadline_ns && left_ms <= 0)
			return -ETIMEDOUT;
		if (poll(fds, deadline_ns ? 1 : 2, deadline_ns ? left_ms : -1) < 0 &&
		    errno != EINTR)
			return -errno;
	}
	return 0;
}

/* A pipe that has room takes PIPE_BUF bytes without waiting, and keeps them together. */
static int write_lines(struct line_queue *queue, const struct buffer *lines, size_t *done)
{
	while (*done < lines->size) {
		const char *start = lines->data + *done;
		size_t size = MIN(lines->size - *done, PIPE_BUF);
		const char *end = memrchr(start, '\n', size);
		int error = await_room(queue);
		ssize_t written =
			error ? 0 : write(queue->fd, start, end ? (size_t)(end + 1 - start) : size);

		if (error || (written < 0 && errno != EAGAIN && errno != EINTR))
			return error ?: -errno;
		if (written > 0)
			queue->is_mid_line = start[written - 1] != '\n';
		*done += MAX(written, 0);
	}
	return 0;
}

static void note_failed(struct line_queue *queue, int64_t count, int64_t since_ns)
{
	if (queue->failed_count == 0)
		queue->failed_since_ns = since_ns;
	queue->failed_count += count;
}

static int write_loss(struct line_queue *queue)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	size_t done = 0;

	/* A line that a full disk has cut must not spoil the next. */
	if (queue->is_mid_line)
		buffer_append_char(&line, '\n');
	if (queue->failed_count > 0)
		queue->options.describe_loss(&line, queue->failed_count, queue->failed_since_ns);

	int error = write_lines(queue, &line, &done);

	if (!error)
		queue->failed_count = 0;
	return error;
}

/* The dropped lines came after the others. */
static void deliver(struct line_queue *queue, const struct buffer *lines, int64_t dropped_count,
		    int64_t dropped_since_ns)
{
	int64_t now_ns = clock_wall_ns();
	size_t done = 0;
	int error = write_loss(queue) ?: write_lines(queue, lines, &done);

	for (; done < lines->size; done++)
		note_failed(queue, lines->data[done] == '\n', now_ns);
	note_failed(queue, dropped_count, dropped_since_ns);
	error = error ?: write_loss(queue);
	/* Standard error may be the very pipe that nobody reads. */
	if (error && !queue->error && error != -ETIMEDOUT)
		log_message("cannot write to %s: %s; collection goes on", queue->options.name,
			    strerror(-error));
	queue->error = error;
}

static void run_writer(struct job *job)
{
	struct line_queue *queue = container_of(job, struct line_queue, job);

	pthread_mutex_lock(&queue->lock);
	while (queue->waiting.size > 0 || queue->dropped_count > 0) {
		struct buffer lines = take_value(queue->waiting, (struct buffer){0});
		int64_t dropped_count = take_value(queue->dropped_count, 0);
		int64_t since_ns = queue->dropped_since_ns;
		int next_fd = take_fd(queue->next_fd);

		pthread_mutex_unlock(&queue->lock);
		if (next_fd >= 0)
			close(take_value(queue->fd, next_fd));
		deliver(queue, &lines, dropped_count, since_ns);
		buffer_deinit(&lines);
		pthread_mutex_lock(&queue->lock);
	}
	queue->is_writing = false;
	pthread_mutex_unlock(&queue->lock);
}

void line_queue_put(struct line_queue *queue, const struct buffer *line)
{
	pthread_mutex_lock(&queue->lock);
	if (!queue->dropped_count && !line->failed &&
	    queue->waiting.size + line->size <= queue->options.limit &&
	    buffer_reserve(&queue->waiting, line->size))
		buffer_append(&queue->waiting, line->data, line->size);
	else if (queue->dropped_count++ == 0)
		queue->dropped_since_ns = clock_wall_ns();
	pthread_mutex_unlock(&queue->lock);
}

void line_queue_push(struct line_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	bool starts = !queue->is_writing && (queue->waiting.size > 0 || queue->dropped_count > 0);

	queue->is_writing |= starts;
	pthread_mutex_unlock(&queue->lock);
	if (starts)
		workers_submit(&queue->writer, &queue->job);
}

int line_queue_switch(struct line_queue *queue, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (copy < 0)
		return -errno;
	pthread_mutex_lock(&queue->lock);
	closep(&queue->next_fd);
	queue->next_fd = copy;
	pthread_mutex_unlock(&queue->lock);
	return 0;
}

DEFINE_CLEANUP(struct line_queue *, line_queue_free)

int line_queue_new(const struct line_queue_options *options, int fd, struct line_queue **ret)
{
	_cleanup_(line_queue_freep) struct line_queue *queue = malloc(sizeof(*queue));

	if (!queue)
		return log_error(-ENOMEM, "out of memory");
	*queue = (struct line_queue){.options = *options,
				     .writer = WORKERS(1),
				     .job.run = run_writer,
				     .end_fd = eventfd(0, EFD_CLOEXEC),
				     .fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .next_fd = -1};

	if (queue->end_fd < 0 || queue->fd < 0)
		return log_error(-errno, "cannot write to %s: %m", options->name);
	*ret = take_ptr(queue);
	return 0;
}

void line_queue_free(struct line_queue *queue)
{
	if (!queue)
		return;
	queue->deadline_ns = clock_monotonic_ns() + PATIENCE_AT_END_NS;
	eventfd_write(queue->end_fd, 1);
	line_queue_push(queue);
	workers_wait(&queue->writer);
	closep(&queue->end_fd);
	closep(&queue->fd);
	closep(&queue->next_fd);
	buffer_deinit(&queue->waiting);
	free(queue);
}
