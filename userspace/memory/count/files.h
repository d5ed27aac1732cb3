/* The allocation sites of libraries other than libjvm. Each is decoded once for all its JVMs. */
#pragma once

#include "hotspot/memory/sites.h"
#include "memory/options.h"
#include "util/file_identity.h"

enum file_use {
	USE_AS_ALLOCATOR,
	USE_FOR_API, /* has sites only if it defines the named-allocator API */
};

struct planned_file {
	struct file_identity identity;
	enum file_use use;
	int fd; /* -1 if it has no sites */
	struct malloc_sites sites;
	struct reason problem; /* empty unless planning failed */
	int users;
	struct planned_file *prev, *next;
};

struct planned_files {
	struct planned_file *all; /* the one used last is last */
	enum malloc_mode mode;
};

/* NULL without memory. Give each back with planned_file_release(). */
struct planned_file *planned_files_get(struct planned_files *files, int fd, enum file_use use);
void planned_file_release(struct planned_files *files, struct planned_file *file);
void planned_files_deinit(struct planned_files *files);
