#include "collector/status.h"

#include <sys/mman.h>

#include "collector/http_server.h"
#include "collector/process_metrics.h"
#include "output/metrics.h"
#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"

#define DISK_PATIENCE_S 10

static const struct metric
	repository_bytes = {"jvmsnoop_repository_bytes", "The repository's size, estimated."},
	event_count = {"jvmsnoop_events_total", "Events that have passed through the collector."},
	dropped = {"jvmsnoop_repository_dropped_events_total",
		   "Events that could not be written to disk."},
	stale_settings = {"jvmsnoop_settings_stale",
			  "1 if the last reload was refused, or a change awaits a restart."};

static int expose(struct collector_status *status, struct exposition *page)
{
	struct run *run = status->run;
	struct store_state store = store_state(run->store);

	if (store.size != UNKNOWN)
		exposition_add(page, &repository_bytes, (double)store.size);
	exposition_add(page, &event_count, (double)store.events);
	exposition_add(page, &dropped, (double)store.dropped_events);
	exposition_add(page, &stale_settings, status->has_stale_settings);
	upload_expose(status->upload, page);
	summary_pass_time(run->summary, clock_wall_ns());
	return watched_jvms_list_recovered(run) ?: metrics_expose(run->summary, page);
}

/* Only the loop answers, so the child says 503 by itself while no run is under way. */
static int check_health(struct collector_status *status, struct reason *reason)
{
	struct store_state store = store_state(status->run->store);
	int error = store.error;

	if (store.waited_ns >= DISK_PATIENCE_S * NS_PER_S)
		return reason_set(reason, -ETIMEDOUT,
				  "the repository's disk has not answered for %d s",
				  DISK_PATIENCE_S);
	if (error == -EBUSY)
		return reason_set(reason, error, "another collector has taken the repository");
	return error ? reason_set(reason, error, "cannot write to the repository: %s",
				  strerror(-error))
		     : 0;
}

static void serve(struct unprivileged *child, int channel)
{
	http_serve(container_of(child, struct collector_status, child)->socket, channel);
}

/* A page goes as a file, so that handing it over never waits for the child. */
static int render(struct collector_status *status, struct reason *reason, int *ret_fd)
{
	_cleanup_(exposition_deinit) struct exposition page = {0};
	_cleanup_close_ int fd = memfd_create("metrics", MFD_CLOEXEC);
	int error = fd < 0 ? -errno : expose(status, &page);

	process_metrics_expose(&page, status->started_ns);
	error = error ?: exposition_write(&page, fd);
	if (error)
		return reason_set(reason, error, "cannot render the metrics: %s", strerror(-error));
	*ret_fd = take_fd(fd);
	return 0;
}

static int answer_question(struct unprivileged *child)
{
	struct collector_status *status = container_of(child, struct collector_status, child);
	struct reason reason = {"ok"};
	struct http_answer answer = {0};
	_cleanup_close_ int fd = -1;
	uint8_t question = QUESTION_COUNT;
	int error = channel_receive(child->channel, &question, sizeof(question), NULL);

	if (error || question >= QUESTION_COUNT)
		return error ?: -EBADMSG;
	error = question == QUESTION_METRICS ? render(status, &reason, &fd)
					     : check_health(status, &reason);
	answer.is_good = !error;
	memcpy(answer.text, reason.text, strnlen(reason.text, sizeof(answer.text) - 1));
	return channel_send(child->channel, &answer, sizeof(answer), fd);
}

int collector_status_start(struct collector_status *status, const union listen_address *address,
			   struct loop *loop)
{
	union listen_address bound = *address;
	_cleanup_close_ int fd = listen_address_open(&bound);

	if (fd < 0)
		return log_error(fd, "cannot listen on %s: %s", listen_address_format(address).text,
				 strerror(-fd));
	status->socket = fd;
	status->child = (struct unprivileged){.name = "jvmsnoop-http",
					      .kept_fds = &status->socket,
					      .kept_count = 1,
					      .run = serve,
					      .readable = answer_question};

	int error = unprivileged_start(&status->child, loop);

	/* From here on, only the child's keeper holds the socket. */
	status->socket = -1;
	if (error)
		return error;
	status->started_ns = clock_wall_ns();
	log_message("listening on %s", listen_address_format(&bound).text);
	return 0;
}
