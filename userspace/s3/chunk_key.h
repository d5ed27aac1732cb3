/* Where a finished chunk lies below a store's prefix: HOST/, then its path in a repository. */
#pragma once

#include "store/chunk_ref.h"

struct host_folder {
	char text[65];
};

struct chunk_key {
	char text[sizeof(struct host_folder) + sizeof(struct chunk_path)];
};

/* Any byte that is unusual in a host name becomes an underscore. */
struct host_folder host_folder_of(const char *host);
struct chunk_key chunk_key_of(const char *folder, const struct chunk_ref *ref);
/* Takes a key as chunk_key_of() makes it. Anything else is -EINVAL. */
int chunk_key_parse(const char *key, struct host_folder *ret_folder, struct chunk_ref *ret);
