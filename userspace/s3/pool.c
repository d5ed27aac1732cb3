#include "s3/pool.h"

int s3_pool_init(struct s3_pool *pool, const struct s3_bucket *bucket, struct reason *reason)
{
	*pool = (struct s3_pool){
		.bucket = bucket,
		.workers = WORKERS(S3_CONNECTIONS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.task_done = PTHREAD_COND_INITIALIZER,
	};
	s3_keyring_init(&pool->keyring, &bucket->source, NULL);
	/* libcurl sets itself up with its first handle, and before 7.84 only one thread may. */
	return s3_client_init(&pool->clients[0], bucket, &pool->keyring, reason);
}

void s3_pool_cancel(struct s3_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->error = reason_set(&pool->reason, -ECANCELED, "cancelled");
	for (size_t i = 0; i < S3_CONNECTIONS; i++)
		if (pool->clients[i].http)
			http_cancel(pool->clients[i].http);
	pthread_mutex_unlock(&pool->lock);
	workers_wait(&pool->workers);
}

void s3_pool_deinit(struct s3_pool *pool)
{
	s3_pool_cancel(pool);
	progress_end(&pool->progress);
	for (size_t i = 0; i < S3_CONNECTIONS; i++)
		s3_client_deinit(&pool->clients[i]);
}

/* The first that is free, as it is the likeliest to be connected. The lock is held. */
static int take_client(struct s3_pool *pool, struct reason *reason)
{
	int index = 0;

	while (index < S3_CONNECTIONS && pool->is_taken[index])
		index++;
	if (index == S3_CONNECTIONS)
		return reason_set(reason, -EBUSY, "no connection is free");

	struct s3_client *client = &pool->clients[index];
	int error = client->http ? 0 : s3_client_init(client, pool->bucket, &pool->keyring, reason);

	pool->is_taken[index] = !error;
	return error ?: index;
}

static void run_task(struct job *job)
{
	struct s3_task *task = container_of(job, struct s3_task, job);
	struct s3_pool *pool = task->pool;

	pthread_mutex_lock(&pool->lock);
	task->reason = pool->reason;

	int index = pool->error ?: take_client(pool, &task->reason);

	pthread_mutex_unlock(&pool->lock);

	int error = index < 0 ? index : task->run(task, &pool->clients[index], &task->reason);

	pthread_mutex_lock(&pool->lock);
	if (index >= 0)
		pool->is_taken[index] = false;
	if (error == -EAGAIN) {
		pool->error = error = -EHOSTDOWN;
		pool->reason = task->reason;
	}
	task->error = error;
	task->is_done = true;
	pthread_cond_signal(&pool->task_done);
	pthread_mutex_unlock(&pool->lock);
}

void s3_pool_submit(struct s3_pool *pool, struct s3_task *task)
{
	task->job.run = run_task;
	task->pool = pool;
	workers_submit(&pool->workers, &task->job);
}

int s3_pool_wait(struct s3_task *task)
{
	struct s3_pool *pool = task->pool;

	pthread_mutex_lock(&pool->lock);
	while (!task->is_done)
		pthread_cond_wait(&pool->task_done, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return task->error;
}
