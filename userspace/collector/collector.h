/* The daemon: it runs the tracer into a repository until it is told to stop, and reloads. */
#pragma once

#include "collector/settings.h"

/* Embed it. `read` fills zeroed settings, at the start and for each reload, and logs its errors. */
struct settings_source {
	int (*read)(struct settings_source *source, struct collector_settings *settings);
};

/* Logs its errors. */
int collector_run(struct settings_source *source);
