#include "util/loop.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "util/cleanup.h"
#include "util/clock.h"

int loop_init(struct loop *loop)
{
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return loop->epoll_fd < 0 ? -errno : 0;
}

void loop_deinit(struct loop *loop)
{
	closep(&loop->epoll_fd);
}

/* One at a time, so that a source's function may remove any other. epoll takes them in turn. */
int loop_run_once(struct loop *loop)
{
	struct epoll_event event;
	uint64_t expirations;

	if (epoll_wait(loop->epoll_fd, &event, 1, -1) < 0)
		return errno == EINTR ? 0 : -errno;

	struct loop_source *source = event.data.ptr;

	if (source->is_timer && read(source->fd, &expirations, sizeof(expirations)) < 0 &&
	    errno != ECANCELED)
		return 0;
	return source->ready(source);
}

int loop_add(struct loop *loop, struct loop_source *source, int fd,
	     int (*ready)(struct loop_source *))
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};

	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return -errno;
	*source = (struct loop_source){.ready = ready, .loop = loop, .fd = fd};
	return 0;
}

static int add_timer(struct loop *loop, struct loop_source *source, clockid_t clock,
		     int (*ready)(struct loop_source *))
{
	_cleanup_close_ int fd = timerfd_create(clock, TFD_CLOEXEC | TFD_NONBLOCK);
	int error = fd < 0 ? -errno : loop_add(loop, source, fd, ready);

	if (error)
		return error;
	take_fd(fd);
	source->is_timer = true;
	return 0;
}

int loop_add_timer(struct loop *loop, struct loop_source *source,
		   int (*ready)(struct loop_source *))
{
	return add_timer(loop, source, CLOCK_MONOTONIC, ready);
}

/* The timer never expires. Each step fails one read of it with ECANCELED. */
int loop_add_clock_watch(struct loop *loop, struct loop_source *source,
			 int (*ready)(struct loop_source *))
{
	const struct itimerspec never = {.it_value.tv_sec = INT64_MAX / NS_PER_S};
	int error = add_timer(loop, source, CLOCK_REALTIME, ready);

	if (!error && timerfd_settime(source->fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
				      &never, NULL) < 0)
		return -errno;
	return error;
}

void loop_set_timer(struct loop_source *timer, int64_t deadline_ns)
{
	struct itimerspec when = {.it_value = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S}};

	timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void loop_remove(struct loop_source *source)
{
	if (!source->loop)
		return;
	epoll_ctl(source->loop->epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
	if (source->is_timer)
		close(source->fd);
	*source = (struct loop_source){0};
}
