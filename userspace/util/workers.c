#include "util/workers.h"

#include <signal.h>
#include <utlist.h>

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

static bool start_thread(struct workers *workers)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);

	int error = pthread_create(&thread, &attributes, work, workers);

	pthread_attr_destroy(&attributes);
	return error == 0;
}

void workers_submit(struct workers *workers, struct job *job)
{
	pthread_mutex_lock(&workers->lock);
	DL_APPEND(workers->queue, job);

	bool has_room = workers->running < workers->limit;

	workers->running += has_room;
	pthread_mutex_unlock(&workers->lock);
	if (has_room && !start_thread(workers))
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
