#include "util/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/cleanup.h"
#include "util/file.h"

/* The kernel gives up on ".." whenever anything on the host is renamed or mounted meanwhile. */
#define ATTEMPTS 8

int root_resolve(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	for (int attempt = 1;; attempt++) {
		int fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

		if (fd >= 0 || errno != EAGAIN || attempt == ATTEMPTS)
			return fd < 0 ? -errno : fd;
	}
}

int root_open_regular(int root_fd, const char *path)
{
	_cleanup_close_ int path_fd = root_resolve(root_fd, path);

	return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
}
