/* Whose JVMTI Allocate is whose. BPF keys a sum by the env's address, and this names its owner. */
#pragma once

#include "memory/count/libraries.h"

/* A live env, and the library that took it. */
struct counted_env {
	uint64_t address;
	char *library;
};

struct env_owner {
	char *name, *path;
	int64_t agent_id;
};

struct counted_envs {
	ARRAY(struct counted_env) live;
	struct env_owner owners[MALLOC_KEYS];
};

void counted_envs_deinit(struct counted_envs *envs);
int counted_envs_add(struct counted_envs *envs, uint64_t address, const char *library);
/* Its address may become another agent's env, which then gets a sum of its own. */
void counted_envs_retire(struct counted_envs *envs, const struct libraries *libraries,
			 uint64_t address);
void counted_envs_name_owners(struct counted_envs *envs, const struct libraries *libraries);
