/*
 * The records of agents. The JVM calls an agent in steps, all on one thread:
 *   1. it looks for the entry point in the program itself, under a name such as Agent_OnLoad_foo;
 *   2. failing that, it loads the library and looks there;
 *   3. it makes the call.
 * The first two are a search. Its last lookup says whose the call is; with no call, it has failed.
 */
#pragma once

#include "tracer/agent_files.h"
#include "tracer/library_paths.h"
#include "tracer/records/incoming.h"

/* Those of one JVM. */
struct agent_calls {
	struct jvm *jvm;
	struct library_paths *paths;
	struct agent_files *files;
	struct search *searches; /* at most one per thread, oldest first */
	uint32_t
		starting_thread; /* the last to call an entry point, until anything returns on it */
	bool has_sought_launcher;
	char *launcher_jar;
	int launcher_envs;
};

void agent_on_find_function(struct agent_calls *calls, struct incoming *incoming);
void agent_on_lookup(struct agent_calls *calls, struct incoming *incoming);
void agent_on_lookup_result(struct agent_calls *calls, struct incoming *incoming);
void agent_on_load_failed(struct agent_calls *calls, struct incoming *incoming);
void agent_on_unmapped(struct agent_calls *calls, struct incoming *incoming);
void agent_on_entry_call(struct agent_calls *calls, struct incoming *incoming);
void agent_on_return(struct agent_calls *calls, struct incoming *incoming);
void agent_on_attach_end(struct agent_calls *calls, struct incoming *incoming);
void agent_on_env_create(struct agent_calls *calls, struct incoming *incoming);
/* Ends every search, and reports those that have found nothing. */
void agent_calls_end_searches(struct agent_calls *calls, int64_t time_ns);
void agent_calls_forget_searches(struct agent_calls *calls);
