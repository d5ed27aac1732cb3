/*
 * Looks at files with a target's rights, so that a name it chose shows us no more than it shows it.
 *
 * Only the calling thread changes, and only for file access. Its real and effective ids stay ours:
 * with the target's, that user could signal or trace a helper, which shares our memory.
 */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/types.h>

#include "host/process.h"
#include "util/array.h"

struct file_user {
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
};

/* What is to be restored. Zeroed, nothing is. */
struct rights {
	bool are_assumed, has_other_groups, was_dumpable;
	struct file_user user;
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	int death_signal;
};

/*
 * Takes on the rights of the process with this /proc directory. After an error, open nothing by
 * name: -EPERM means that it is another user's, and that we lack CAP_SETUID or CAP_SETGID. Open
 * what is needed of /proc/PID first, and call rights_restore() whatever this returns.
 */
int rights_assume(struct rights *own, const struct process *process);
void rights_restore(struct rights *own);
