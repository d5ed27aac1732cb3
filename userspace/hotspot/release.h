/* Where each JDK release keeps what we read. Offsets are in bytes. */
#pragma once

struct agent_layout {
	int name, options;
};

struct release {
	int first_major; /* the row holds from this JDK until the next row's */
	struct agent_layout agent;
};

/* The row for a JDK's major version, or NULL if it is older than all. */
const struct release *release_find(int major);
