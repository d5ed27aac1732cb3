#include "collector/outlet.h"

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

struct outlet {
	struct outlet_options options;
	struct workers writer;
	struct job job;
	int end_fd; /* can be read once `deadline_ns` is set */
	_Atomic int64_t deadline_ns;

	/* The writer's. */
	int fd, error;
	bool is_mid_line;
	int64_t failed_count, failed_since_ns;

	pthread_mutex_t lock;
	struct buffer queue;
	int64_t dropped_count, dropped_since_ns;
	int next_fd;
	bool is_writing;
};

static int await_room(struct outlet *outlet)
{
	struct pollfd fds[] = {{outlet->fd, POLLOUT}, {outlet->end_fd, POLLIN}};

	while (!fds[0].revents) {
		int64_t deadline_ns = outlet->deadline_ns;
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
static int write_lines(struct outlet *outlet, const struct buffer *lines, size_t *done)
{
	while (*done < lines->size) {
		const char *start = lines->data + *done;
		size_t size = MIN(lines->size - *done, PIPE_BUF);
		const char *end = memrchr(start, '\n', size);
		int error = await_room(outlet);
		ssize_t written =
			error ? 0
			      : write(outlet->fd, start, end ? (size_t)(end + 1 - start) : size);

		if (error || (written < 0 && errno != EAGAIN && errno != EINTR))
			return error ?: -errno;
		if (written > 0)
			outlet->is_mid_line = start[written - 1] != '\n';
		*done += MAX(written, 0);
	}
	return 0;
}

static void note_failed(struct outlet *outlet, int64_t count, int64_t since_ns)
{
	if (outlet->failed_count == 0)
		outlet->failed_since_ns = since_ns;
	outlet->failed_count += count;
}

static int write_loss(struct outlet *outlet)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	size_t done = 0;

	/* A line that a full disk has cut must not spoil the next. */
	if (outlet->is_mid_line)
		buffer_append_char(&line, '\n');
	if (outlet->failed_count > 0)
		outlet->options.describe_loss(&line, outlet->failed_count, outlet->failed_since_ns);

	int error = write_lines(outlet, &line, &done);

	if (!error)
		outlet->failed_count = 0;
	return error;
}

/* The dropped lines came after the others. */
static void deliver(struct outlet *outlet, const struct buffer *lines, int64_t dropped_count,
		    int64_t dropped_since_ns)
{
	int64_t now_ns = clock_wall_ns();
	size_t done = 0;
	int error = write_loss(outlet) ?: write_lines(outlet, lines, &done);

	for (; done < lines->size; done++)
		note_failed(outlet, lines->data[done] == '\n', now_ns);
	note_failed(outlet, dropped_count, dropped_since_ns);
	error = error ?: write_loss(outlet);
	/* Standard error may be the very pipe that nobody reads. */
	if (error && !outlet->error && error != -ETIMEDOUT)
		log_message("cannot write to %s: %s; collection goes on", outlet->options.name,
			    strerror(-error));
	outlet->error = error;
}

static void run_writer(struct job *job)
{
	struct outlet *outlet = container_of(job, struct outlet, job);

	pthread_mutex_lock(&outlet->lock);
	while (outlet->queue.size > 0 || outlet->dropped_count > 0) {
		struct buffer lines = take_value(outlet->queue, (struct buffer){0});
		int64_t dropped_count = take_value(outlet->dropped_count, 0);
		int64_t since_ns = outlet->dropped_since_ns;
		int next_fd = take_fd(outlet->next_fd);

		pthread_mutex_unlock(&outlet->lock);
		if (next_fd >= 0)
			close(take_value(outlet->fd, next_fd));
		deliver(outlet, &lines, dropped_count, since_ns);
		buffer_deinit(&lines);
		pthread_mutex_lock(&outlet->lock);
	}
	outlet->is_writing = false;
	pthread_mutex_unlock(&outlet->lock);
}

void outlet_put(struct outlet *outlet, const struct buffer *line)
{
	pthread_mutex_lock(&outlet->lock);
	if (!outlet->dropped_count && !line->failed &&
	    outlet->queue.size + line->size <= outlet->options.limit &&
	    buffer_reserve(&outlet->queue, line->size))
		buffer_append(&outlet->queue, line->data, line->size);
	else if (outlet->dropped_count++ == 0)
		outlet->dropped_since_ns = clock_wall_ns();
	pthread_mutex_unlock(&outlet->lock);
}

void outlet_push(struct outlet *outlet)
{
	pthread_mutex_lock(&outlet->lock);

	bool starts = !outlet->is_writing && (outlet->queue.size > 0 || outlet->dropped_count > 0);

	outlet->is_writing |= starts;
	pthread_mutex_unlock(&outlet->lock);
	if (starts)
		workers_submit(&outlet->writer, &outlet->job);
}

int outlet_switch(struct outlet *outlet, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (copy < 0)
		return -errno;
	pthread_mutex_lock(&outlet->lock);
	closep(&outlet->next_fd);
	outlet->next_fd = copy;
	pthread_mutex_unlock(&outlet->lock);
	return 0;
}

int outlet_new(const struct outlet_options *options, int fd, struct outlet **ret)
{
	struct outlet *outlet = malloc(sizeof(*outlet));

	if (!outlet)
		return -ENOMEM;
	*outlet = (struct outlet){.options = *options,
				  .writer = WORKERS(1),
				  .job.run = run_writer,
				  .end_fd = eventfd(0, EFD_CLOEXEC),
				  .fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .next_fd = -1};

	int error = outlet->end_fd < 0 || outlet->fd < 0 ? -errno : 0;

	if (error)
		outlet_free(outlet);
	else
		*ret = outlet;
	return error;
}

void outlet_free(struct outlet *outlet)
{
	if (!outlet)
		return;
	outlet->deadline_ns = clock_monotonic_ns() + PATIENCE_AT_END_NS;
	eventfd_write(outlet->end_fd, 1);
	outlet_push(outlet);
	workers_wait(&outlet->writer);
	closep(&outlet->end_fd);
	closep(&outlet->fd);
	closep(&outlet->next_fd);
	buffer_deinit(&outlet->queue);
	free(outlet);
}
