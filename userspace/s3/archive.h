/* The chunks that collectors have uploaded, as an archive. */
#pragma once

#include "store/catalog.h"

struct s3_archive_options {
	const char *url;
	const char *host; /* only the JVMs that were uploaded under this name; or NULL */
	const struct selection *selection; /* others may be left out of its list */
};

/* Borrows what the options point to. Logs its errors. */
int archive_open_s3(const struct s3_archive_options *options, struct archive **ret);
/*
 * Gives each loaded JVM the host's name by which it is found. A collector once put a chunk under
 * the name that the host had at the upload, whatever the chunk said.
 */
void archive_s3_correct_hosts(struct archive *archive, struct catalog *catalog);
