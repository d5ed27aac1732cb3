/* The libraries whose allocation sites we know, so that each is decoded once for all its JVMs. */
#pragma once

#include <sys/stat.h>

#include "hotspot/memory/nmt.h"
#include "hotspot/memory/sites.h"
#include "memory/options.h"
#include "tracer/tracer.h"

enum file_use {
	USE_AS_LIBJVM,
	USE_AS_ALLOCATOR,
	USE_FOR_API, /* has sites only if it defines the named-allocator API */
};

struct planned_file {
	struct stat status;
	enum file_use use;
	int fd; /* -1 if it has no sites */
	struct malloc_sites sites;
	struct nmt_layout *nmt; /* of a libjvm */
	uint64_t first_site_address;
	struct reason problem; /* empty unless planning failed */
	int users;
	struct planned_file *prev, *next;
};

struct planned_files {
	struct planned_file *all; /* the one used last is last */
	enum malloc_mode mode;
};

/* NULL without memory. Give each back with planned_file_release(). */
struct planned_file *planned_files_get(struct planned_files *files, int fd, enum file_use use,
				       const struct jvm_access *jvm);
void planned_file_release(struct planned_files *files, struct planned_file *file);
void planned_files_deinit(struct planned_files *files);
