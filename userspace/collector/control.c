#include "collector/control.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/log.h"

#define VARIABLE "JVMSNOOP_CONTROL"
#define UNIT_PATH "/run/jvmsnoop/control"
#define PATIENCE_S 80 /* systemd gives a reload 90 */

/* Returns a new socket, and the address of `path`. */
static int open_socket(const char *path, int flags, struct sockaddr_un *ret)
{
	if (strlen(path) >= sizeof(ret->sun_path))
		return -ENAMETOOLONG;
	*ret = (struct sockaddr_un){.sun_family = AF_UNIX};
	memcpy(ret->sun_path, path, strlen(path));

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

	return fd < 0 ? -errno : fd;
}

static int on_connection(struct loop_source *source)
{
	struct control *control = container_of(source, struct control, on_connection);

	closep(&control->asker);
	control->asker = accept4(control->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	return 0;
}

static int listen_at(const char *path)
{
	struct sockaddr_un address;
	_cleanup_close_ int fd = open_socket(path, SOCK_NONBLOCK, &address);
	struct stat status;

	if (fd < 0)
		return fd;
	/* An earlier collector's. */
	if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
		unlink(path);
	/* The file takes the socket's mode. */
	if (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, 8) < 0)
		return -errno;
	return take_fd(fd);
}

int control_start(struct control *control, struct loop *loop)
{
	const char *path = getenv(VARIABLE);

	if (!path || !*path)
		return 0;
	control->socket = listen_at(path);

	int error = control->socket < 0 ? control->socket
					: loop_add(loop, &control->on_connection, control->socket,
						   on_connection);

	return error ? log_error(error, "cannot listen on %s, which " VARIABLE " names: %s", path,
				 strerror(-error))
		     : 0;
}

void control_answer(struct control *control, enum reload_result result)
{
	if (control->asker >= 0)
		send(control->asker, &(uint8_t){result}, 1, MSG_NOSIGNAL);
	closep(&control->asker);
	control->asker = -1;
}

void control_deinit(struct control *control)
{
	loop_remove(&control->on_connection);
	closep(&control->socket);
	closep(&control->asker);
}

int control_ask_reload(void)
{
	const char *path = getenv(VARIABLE) ?: UNIT_PATH;
	const struct timeval patience = {PATIENCE_S};
	struct sockaddr_un address;
	_cleanup_close_ int fd = open_socket(path, 0, &address);
	int error = fd < 0 ? fd : 0;
	uint8_t result;

	if (!error && (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
		       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
		       connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0))
		error = -errno;
	if (error)
		return log_error(error, "cannot reach a collector at %s: %s", path,
				 strerror(-error));

	ssize_t size = TEMP_FAILURE_RETRY(recv(fd, &result, 1, 0));

	if (size < 0 && errno == EAGAIN)
		return log_error(-ETIMEDOUT, "the collector has not answered for %d s", PATIENCE_S);
	if (size != 1)
		return log_error(-EPIPE, "the collector ended before it had reloaded; see its log");
	if (result == RELOAD_NEEDS_RESTART)
		return log_error(-EBUSY,
				 "a change needs a restart; the collector's log says which");
	if (result != RELOAD_DONE)
		return log_error(-EINVAL, "the collector keeps its old settings; its log says why");
	return 0;
}
