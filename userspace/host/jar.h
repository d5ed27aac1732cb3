/* What an agent jar's manifest says. */
#pragma once

#include <stddef.h>

/* Of the manifest, this much is inflated. Its main section, which comes first, must fit. */
#define MANIFEST_LIMIT (1 << 20)
/* A longer value is cut. */
#define MANIFEST_VALUE_LIMIT 1024
/* The manifest is looked for among this many entries, and in this many bytes read. */
#define JAR_ENTRY_LIMIT 200000
#define JAR_READ_LIMIT (64 << 20)

/* Each is NULL if the manifest lacks it. */
struct manifest {
	char *title, *version, *premain_class, *agent_class, *launcher_agent_class;
};

/* -ENOENT if it has no manifest, -EFBIG past a limit, -EBADMSG if it is no sound zip file. */
int jar_read_manifest(int fd, struct manifest *ret);
int manifest_parse(const char *text, size_t size, struct manifest *ret);
void manifest_deinit(struct manifest *manifest);
