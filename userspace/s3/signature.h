/*
 * AWS Signature Version 4. libcurl can sign too, but how it treats paths, queries and the body's
 * hash depends on its version, and we load whichever the host has.
 */
#pragma once

#include <time.h>

#include "s3/bucket.h"

struct s3_hash {
	char hex[65];
};

struct s3_signed_request {
	const char *method;
	const char *path, *query; /* escaped, and the query's parameters sorted */
	struct s3_hash body_hash;
	time_t time;
};

struct s3_hash s3_hash_bytes(const void *bytes, size_t size);
/* Of the file's first `size` bytes. */
int s3_hash_file(int fd, size_t size, struct s3_hash *ret);

/* Appends the headers that are signed and then Authorization, each ended by a newline. */
void s3_sign(const struct s3_bucket *bucket, const struct s3_signed_request *request,
	     struct buffer *headers);
