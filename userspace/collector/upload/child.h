/* The unprivileged side of uploading: it puts each file that it is handed into the store. */
#pragma once

#include "s3/bucket.h"
#include "s3/chunk_key.h"

/* The answer to a struct chunk_key and its descriptor; to an empty key, whether it can work. */
struct upload_result {
	int error;
	struct reason reason;
};

/* Returns when the channel is closed. */
void uploader_serve(const struct s3_bucket *bucket, int channel);
