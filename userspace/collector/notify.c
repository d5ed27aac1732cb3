#include "collector/notify.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/parse.h"

void notify(const char *state)
{
	const char *name = getenv("NOTIFY_SOCKET") ?: "";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t size = strlen(name);

	if ((*name != '/' && *name != '@') || size >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, name, size);
	if (*name == '@')
		address.sun_path[0] = '\0';

	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + size) < 0)
		log_debug("cannot notify %s: %m", name);
}

void notify_reloading(void)
{
	char state[64];

	snprintf(state, sizeof(state), "RELOADING=1\nMONOTONIC_USEC=%lld",
		 clock_monotonic_ns() / NS_PER_US);
	notify(state);
}

static int on_due(struct loop_source *timer)
{
	notify("WATCHDOG=1");
	loop_set_timer(timer, clock_monotonic_ns() +
				      container_of(timer, struct watchdog, timer)->period_ns);
	return 0;
}

int watchdog_start(struct watchdog *watchdog, struct loop *loop)
{
	uint64_t limit_us, pid = getpid();

	parse_unsigned(getenv("WATCHDOG_PID") ?: "", INT32_MAX, &pid);
	if (parse_unsigned(getenv("WATCHDOG_USEC") ?: "", INT64_MAX / NS_PER_US, &limit_us) ||
	    limit_us == 0 || pid != (uint64_t)getpid())
		return 0;
	watchdog->period_ns = limit_us * NS_PER_US / 3;

	int error = loop_add_timer(loop, &watchdog->timer, on_due);

	if (!error)
		loop_set_timer(&watchdog->timer, clock_monotonic_ns() + watchdog->period_ns);
	return error;
}
