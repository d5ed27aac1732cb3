#include "util/workers.h"

#include <utlist.h>

#include "util/thread.h"

#define STACK_SIZE (512 << 10)

static void *work(void *argument)
{
	struct workers *workers = argument;

	pthread_mutex_lock(&workers->lock);
	while (workers->queue) {
		struct job *job = workers->queue;

		DL_DELETE(workers->queue, job);
		pthread_mutex_unlock(&workers->lock);
		job->run(job);
		pthread_mutex_lock(&workers->lock);
	}
	if (--workers->running == 0)
		pthread_cond_broadcast(&workers->all_done);
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

void workers_submit(struct workers *workers, struct job *job)
{
	pthread_mutex_lock(&workers->lock);
	DL_APPEND(workers->queue, job);

	bool has_room = workers->running < workers->limit;

	workers->running += has_room;
	pthread_mutex_unlock(&workers->lock);
	if (has_room && thread_start_detached(work, workers, STACK_SIZE) != 0)
		work(workers);
}

bool workers_are_busy(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);

	bool is_running = workers->running > 0;

	pthread_mutex_unlock(&workers->lock);
	return is_running;
}

void workers_wait(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	while (workers->running > 0)
		pthread_cond_wait(&workers->all_done, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
}
