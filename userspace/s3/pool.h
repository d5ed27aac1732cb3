/* Requests over several connections at once, for one thread that waits for each in turn. */
#pragma once

#include "s3/client.h"
#include "util/array.h"
#include "util/progress.h"
#include "util/workers.h"

#define S3_CONNECTIONS 32
/* How many tasks to keep submitted, so that no connection idles behind a slow answer. */
#define S3_WINDOW (8 * S3_CONNECTIONS)

/* Embed it, and set `run`, which is called on another thread. */
struct s3_task {
	int (*run)(struct s3_task *task, struct s3_client *client, struct reason *reason);

	struct job job;
	struct s3_pool *pool;
	bool is_done;
	int error;
	struct reason reason;
};

struct s3_pool {
	const struct s3_bucket *bucket;
	struct s3_keyring keyring;
	struct progress progress; /* the caller counts */

	struct workers workers;
	pthread_mutex_t lock;
	pthread_cond_t task_done;
	struct s3_client clients[S3_CONNECTIONS];
	bool is_taken[S3_CONNECTIONS];
	int error; /* once the store is down, so that not every task waits for it anew */
	struct reason reason;
};

/* Borrows the bucket. Deinit the pool whatever it returns. */
int s3_pool_init(struct s3_pool *pool, const struct s3_bucket *bucket, struct reason *reason);
/* Makes all tasks fail, those to come too, and waits for them. They may then be freed. */
void s3_pool_cancel(struct s3_pool *pool);
void s3_pool_deinit(struct s3_pool *pool);

void s3_pool_submit(struct s3_pool *pool, struct s3_task *task);
/* Returns the task's error: -EHOSTDOWN once the store has failed a request in all its tries. */
int s3_pool_wait(struct s3_task *task);
