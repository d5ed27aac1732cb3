#include "collector/listener.h"

#include <sys/mman.h>

#include "collector/http_server.h"
#include "collector/process_metrics.h"
#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"

static struct listener *listener_of(struct unprivileged *child)
{
	return container_of(child, struct listener, child);
}

static void serve(struct unprivileged *child, int channel)
{
	http_serve(listener_of(child)->socket, channel);
}

/* A page goes as a file, so that handing it over never waits for the child. */
static int render(struct listener *listener, struct reason *reason, int *ret_fd)
{
	_cleanup_(exposition_deinit) struct exposition page = {0};
	_cleanup_close_ int fd = memfd_create("metrics", MFD_CLOEXEC);
	int error = fd < 0 ? -errno : listener->expose(listener, &page);

	process_metrics_expose(&page, listener->started_ns);
	error = error ?: exposition_write(&page, fd);
	if (error)
		return reason_set(reason, error, "cannot render the metrics: %s", strerror(-error));
	*ret_fd = take_fd(fd);
	return 0;
}

static int answer_question(struct unprivileged *child)
{
	struct listener *listener = listener_of(child);
	struct reason reason = {"ok"};
	struct http_answer answer = {0};
	_cleanup_close_ int fd = -1;
	uint8_t question = QUESTION_COUNT;
	int error = channel_receive(child->channel, &question, sizeof(question), NULL);

	if (error || question >= QUESTION_COUNT)
		return error ?: -EBADMSG;
	error = question == QUESTION_METRICS ? render(listener, &reason, &fd)
					     : listener->check_health(listener, &reason);
	answer.is_good = !error;
	memcpy(answer.text, reason.text, strnlen(reason.text, sizeof(answer.text) - 1));
	return channel_send(child->channel, &answer, sizeof(answer), fd);
}

int listener_start(struct listener *listener, const union listen_address *address,
		   struct loop *loop)
{
	union listen_address bound = *address;
	_cleanup_close_ int fd = listen_address_open(&bound);

	if (fd < 0)
		return log_error(fd, "cannot listen on %s: %s", listen_address_format(address).text,
				 strerror(-fd));
	listener->socket = fd;
	listener->child = (struct unprivileged){.name = "jvmsnoop-http",
						.kept_fds = &listener->socket,
						.kept_count = 1,
						.run = serve,
						.readable = answer_question};

	int error = unprivileged_start(&listener->child, loop);

	/* From here on, only the child's keeper holds the socket. */
	listener->socket = -1;
	if (error)
		return error;
	listener->started_ns = clock_wall_ns();
	log_message("listening on %s", listen_address_format(&bound).text);
	return 0;
}

void listener_stop(struct listener *listener)
{
	unprivileged_stop(&listener->child);
}
