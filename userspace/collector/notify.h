/* Tells a service manager how we are, as sd_notify(3) has it. Without one, nothing is sent. */
#pragma once

#include "util/loop.h"

/* Zeroed, or with its timer removed, it is stopped. */
struct watchdog {
	struct loop_source timer;
	int64_t period_ns;
};

void notify(const char *state);
void notify_reloading(void);

/* Says that the loop is alive, as often as WATCHDOG_USEC asks. */
int watchdog_start(struct watchdog *watchdog, struct loop *loop);
