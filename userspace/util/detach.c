#include "util/detach.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/file.h"

#define COMMAND_LINE_LIMIT (16 << 20)

void close_all_but(const int *kept, size_t kept_count)
{
	for (int from = 0, next = -1; next != INT_MAX; from = next + (next != INT_MAX)) {
		next = INT_MAX;
		for (size_t i = 0; i < kept_count; i++)
			if (kept[i] >= from)
				next = MIN(next, kept[i]);
		if (next > from)
			close_range(from, next - 1, 0);
	}
	/* So that nothing which is opened later is taken for standard output. */
	file_reserve_standard_fds();
}

static void take_name(const char *name)
{
	_cleanup_(buffer_deinit) struct buffer command_line = {0};

	prctl(PR_SET_NAME, name);
	/* The arguments lie back to back, from argv[0] on. */
	if (file_read_at(AT_FDCWD, "/proc/self/cmdline", COMMAND_LINE_LIMIT, &command_line) == 0) {
		memset(program_invocation_name, 0, command_line.size);
		snprintf(program_invocation_name, command_line.size, "%s", name);
	}
}

static void avoid_oom_killer(void)
{
	_cleanup_close_ int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		file_write_all(fd, "-1000", strlen("-1000"));
}

void detach_from_parent(const char *name, const int *kept, size_t kept_count)
{
	static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGTSTP};

	setsid();
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	close_all_but(kept, kept_count);
	take_name(name);
	avoid_oom_killer();
	/* Only so as not to keep a file system busy, so a failure does not matter. */
	if (chdir("/") < 0)
		return;
}
