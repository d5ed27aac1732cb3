/* Puts, gets and lists objects. Each key is relative to the bucket's prefix. */
#pragma once

#include "s3/bucket.h"
#include "s3/response.h"

/* Zeroed, it is closed. */
struct s3_client {
	const struct s3_bucket *bucket; /* borrowed */
	struct http *http;
};

/* Loads libcurl, but connects to nothing yet. */
int s3_client_init(struct s3_client *client, const struct s3_bucket *bucket, struct reason *reason);
void s3_client_deinit(struct s3_client *client);

/* Tries once. `fd` is a regular file that no longer changes. */
int s3_put(struct s3_client *client, const char *key, int fd, struct reason *reason);

/* These try again a few times after what may pass, and then return -EAGAIN. */

/* -ENOENT if there is no such object. */
int s3_get(struct s3_client *client, const char *key, size_t limit, struct buffer *content,
	   struct reason *reason);
/* Visits each object whose key starts so, over all pages. */
int s3_list(struct s3_client *client, const char *start, struct s3_visitor *visitor,
	    struct reason *reason);
