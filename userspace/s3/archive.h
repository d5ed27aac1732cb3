/* The chunks that collectors have uploaded, as an archive. */
#pragma once

#include "store/archive.h"

/* With a `host`, only the chunks that it uploaded. Logs its errors. */
int archive_open_s3(const char *url, const char *host, struct archive **ret);
