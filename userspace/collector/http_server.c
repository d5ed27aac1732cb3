#include "collector/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"

#define MAX_DESCRIPTORS 128
#define MAX_HEADERS_SIZE (8 << 10)
#define CLIENT_PATIENCE_S 10
#define COLLECTOR_PATIENCE_MS 3000
#define FRESH_NS NS_PER_S

struct kept_answer {
	struct http_answer answer;
	struct evbuffer_file_segment *page;
	int64_t stale_ns;
};

struct server {
	struct event_base *base;
	int channel;
	bool is_orphan;
	struct kept_answer *awaited; /* while a question is open */
	struct kept_answer answers[QUESTION_COUNT];
};

DEFINE_CLEANUP(struct event_base *, event_base_free)
DEFINE_CLEANUP(struct event *, event_free)
DEFINE_CLEANUP(struct evhttp *, evhttp_free)

static void forget(struct kept_answer *kept)
{
	if (kept->page)
		evbuffer_file_segment_free(kept->page);
	*kept = (struct kept_answer){.answer.text = "the collector does not answer"};
}

static void receive_answer(struct server *server)
{
	struct kept_answer *kept = take_ptr(server->awaited);
	_cleanup_close_ int fd = -1;
	struct http_answer answer;

	if (channel_receive(server->channel, &answer, sizeof(answer), &fd) != 0 || !kept) {
		server->is_orphan = true;
		event_base_loopbreak(server->base);
		return;
	}
	kept->answer = answer;
	kept->stale_ns = clock_monotonic_ns() + FRESH_NS;
	kept->page = fd < 0 ? NULL : evbuffer_file_segment_new(fd, 0, -1, EVBUF_FS_CLOSE_ON_FREE);
	if (kept->page)
		take_fd(fd);
}

/* Waits for one question only: while that stays open, every request fails at once. */
static const struct kept_answer *ask(struct server *server, enum http_question question)
{
	struct kept_answer *kept = &server->answers[question];
	struct pollfd channel = {server->channel, POLLIN};

	if (clock_monotonic_ns() < kept->stale_ns)
		return kept;
	forget(kept);
	if (server->awaited || channel_send(server->channel, &(uint8_t){question}, 1, -1) != 0)
		return kept;
	server->awaited = kept;
	if (TEMP_FAILURE_RETRY(poll(&channel, 1, COLLECTOR_PATIENCE_MS)) > 0)
		receive_answer(server);
	return kept;
}

/* A late answer, or the collector's end. The event may be one that ask() has already taken. */
static void on_channel(evutil_socket_t fd, short what, void *server)
{
	if (poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0)
		receive_answer(server);
}

static void reply(struct evhttp_request *request, int status, const char *type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	/* libevent would send it. */
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Connection", "close");
	evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_line(struct evhttp_request *request, int status, const char *line)
{
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", line);
	reply(request, status, "text/plain; charset=utf-8");
}

static void reply_page(struct evhttp_request *request, const struct kept_answer *kept)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	if (!kept->answer.is_good)
		reply_line(request, HTTP_SERVUNAVAIL, kept->answer.text);
	else if (!kept->page || evbuffer_add_file_segment(body, kept->page, 0, -1) != 0)
		reply_line(request, HTTP_SERVUNAVAIL, "out of memory or descriptors");
	else
		reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static void on_request(struct evhttp_request *request, void *server)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	if (text_equals(path, "/metrics")) {
		reply_page(request, ask(server, QUESTION_METRICS));
	} else if (text_equals(path, "/healthz")) {
		const struct http_answer *answer = &ask(server, QUESTION_HEALTH)->answer;

		reply_line(request, answer->is_good ? HTTP_OK : HTTP_SERVUNAVAIL, answer->text);
	} else {
		reply_line(request, HTTP_NOTFOUND, "jvmsnoop serves /metrics and /healthz");
	}
}

/* libevent goes on reading while it writes a reply, and would keep all that comes. */
static struct bufferevent *new_connection(struct event_base *base, void *unused)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, 0);

	if (connection)
		bufferevent_setwatermark(connection, EV_READ, 0, 2 * MAX_HEADERS_SIZE);
	return connection;
}

static void on_accept_error(struct evconnlistener *listener, void *unused)
{
	event_base_loopbreak(evconnlistener_get_base(listener));
}

/*
 * Returns when the descriptors have run out, and drops every connection: else clients that send
 * a byte now and then could keep the others out for ever.
 */
static int serve_until_full(struct server *server, int listening_fd)
{
	_cleanup_(evhttp_freep) struct evhttp *http = evhttp_new(server->base);
	struct evconnlistener *listener =
		http ? evconnlistener_new(server->base, NULL, NULL, 0, 0, listening_fd) : NULL;

	if (!listener)
		return -ENOMEM;
	if (!evhttp_bind_listener(http, listener)) {
		evconnlistener_free(listener);
		return -ENOMEM;
	}
	evconnlistener_set_error_cb(listener, on_accept_error);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http, MAX_HEADERS_SIZE);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, CLIENT_PATIENCE_S);
	evhttp_set_bevcb(http, new_connection, NULL);
	evhttp_set_gencb(http, on_request, server);
	return event_base_dispatch(server->base) < 0 ? -EIO : 0;
}

int http_serve(int listening_fd, int channel)
{
	_cleanup_(event_base_freep) struct event_base *base = event_base_new();
	struct server server = {.base = base, .channel = channel};
	_cleanup_(event_freep) struct event *event =
		base ? event_new(base, channel, EV_READ | EV_PERSIST, on_channel, &server) : NULL;
	int error = event && event_add(event, NULL) == 0 ? 0 : -ENOMEM;

	signal(SIGPIPE, SIG_IGN);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
	while (!error && !server.is_orphan) {
		error = serve_until_full(&server, listening_fd);
		/* An error of accept() that lasts must not make us spin. */
		poll(&(struct pollfd){channel, POLLIN}, 1, 100);
	}
	for (int i = 0; i < QUESTION_COUNT; i++)
		forget(&server.answers[i]);
	return error ? log_error(error, "cannot serve HTTP: %s", strerror(-error)) : 0;
}
