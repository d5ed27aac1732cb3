/* Reads the XML that a store answers with. None of it is trusted. */
#pragma once

#include <stdint.h>

#include "util/buffer.h"
#include "util/log.h"

/* Embed it. An error, with its reason, ends the listing. */
struct s3_visitor {
	int (*visit)(struct s3_visitor *visitor, const char *key, int64_t size,
		     struct reason *reason);
};

/* Visits the objects on a page of ListObjectsV2. `next_token` is left empty by the last page. */
int s3_response_read_page(const char *xml, struct s3_visitor *visitor, struct buffer *next_token,
			  struct reason *reason);
/*
 * Says what a status other than 200 means. Of the body only the error's code is shown, as the rest
 * may echo credentials. Returns -ENOENT for a missing object, and -EAGAIN for what may pass.
 */
int s3_response_explain(int status, const char *xml, struct reason *reason);
