#include "util/user_access.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/cleanup.h"

int user_access_check(uid_t uid, int directory_fd, int mode)
{
	_cleanup_free_ gid_t *groups = calloc(NGROUPS_MAX, sizeof(*groups));
	const struct passwd *account = getpwuid(uid);
	gid_t gid = account ? account->pw_gid : uid;
	int count = account ? NGROUPS_MAX : 0, status = 0;

	if (!groups || (account && getgrouplist(account->pw_name, gid, groups, &count) < 0))
		return -ENOMEM;

	/* A fork that sends no SIGCHLD, which may be ignored. libc does not know of this child. */
	pid_t pid = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);

	/* Its real uid stays ours, so the user cannot stop it. */
	if (pid == 0)
		_exit(syscall(SYS_setgroups, count, groups) < 0 ||
		      syscall(SYS_setresgid, -1, gid, -1) < 0 ||
		      syscall(SYS_setresuid, -1, uid, -1) < 0 ||
		      syscall(SYS_faccessat2, directory_fd, ".", mode, AT_EACCESS) < 0);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0)
		return -errno;
	return status == 0 ? 0 : -EACCES;
}
