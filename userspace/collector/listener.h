/* The collector's side of --listen: it starts the HTTP child, and answers its questions. */
#pragma once

#include "collector/listen_address.h"
#include "collector/unprivileged.h"
#include "output/exposition.h"
#include "util/log.h"

/* Embed it, and set the two functions, which run in the collector's loop. Zeroed, it is stopped. */
struct listener {
	int (*expose)(struct listener *listener, struct exposition *page);
	/* Returns 0, or an error with what ails the collector. */
	int (*check_health)(struct listener *listener, struct reason *reason);

	struct unprivileged child;
	int socket;
	int64_t started_ns;
};

/* As for unprivileged_start(). Logs its errors, and where it listens. */
int listener_start(struct listener *listener, const union listen_address *address,
		   struct loop *loop);
void listener_stop(struct listener *listener);
