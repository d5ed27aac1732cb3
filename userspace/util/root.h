/* Paths as a process with another root directory means them. */
#pragma once

/* An O_PATH descriptor for `path`. Neither a symbolic link nor ".." leads out of `root_fd`. */
int root_resolve(int root_fd, const char *path);
/* Likewise, but opens a regular file to read. */
int root_open_regular(int root_fd, const char *path);
