/* Where each JDK release keeps what we read. Offsets are in bytes. */
#pragma once

#include <stdbool.h>

/* The offset of a field that a release lacks. */
#define NO_FIELD (-1)
#define AGENT_SIZE_LIMIT 256
#define CALLBACK_SLOT_LIMIT 64

enum agent_lists {
	/* {first, last} pairs, oldest first: one for agents, and one for -Xrun libraries. */
	AGENT_LISTS_PAIRED,
	AGENT_LIST_NEWEST_FIRST,
	AGENT_LIST_OLDEST_FIRST,
};

/* AgentLibrary, or from JDK 21 on JvmtiAgent. */
struct agent_layout {
	enum agent_lists lists;
	const char *list_symbol, *xrun_symbol;
	int size;					/* to the end of the last field below */
	int name, options, handle, next, jplis;		/* pointers */
	int loaded, absolute, is_static, dynamic, xrun; /* bytes that are 0 or 1 */
	int time, duration;				/* nanoseconds */
};

/* JvmtiEnvBase. */
struct env_layout {
	int magic, version, next, storage, callbacks;
	int callback_slots;
};

struct release {
	int first_major; /* the row holds from this JDK until the next row's */
	int last_major;	 /* a later JDK is read by this row too, but never called complete */
	struct agent_layout agent;
	struct env_layout env;
};

/* The row for a JDK's major version, or NULL if it is older than all. */
const struct release *release_find(int major);
