/* What another user may do with a directory, as the kernel judges it. */
#pragma once

#include <sys/types.h>

/* `mode` is that of access(2). Yields -EACCES also if we cannot take that user's rights. */
int user_access_check(uid_t uid, int directory_fd, int mode);
