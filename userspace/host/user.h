/* The user that a traced command runs as. */
#pragma once

#include <sys/types.h>

#include "util/log.h"

struct user {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
	char *name, *home; /* NULL for a uid without an account */
};

/* By name or uid. */
int user_find(const char *text, struct reason *reason, struct user *ret);
/* Whoever ran sudo. -ENOENT if we were not started by it. */
int user_find_invoking(struct user *ret);
void user_deinit(struct user *user);
/* For good, and with HOME, USER and LOGNAME to match. */
int user_become(const struct user *user);
