/* Runs jobs on threads that exist only while there is work. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Embed it. `run` owns the job. */
struct job {
	void (*run)(struct job *job);
	struct job *prev, *next;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t all_done;
	struct job *queue;
	int running, limit;
};

#define WORKERS(thread_limit)                                                  \
	((struct workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, \
			  .limit = (thread_limit)})

/* If no thread can be started, the job runs on the caller's. */
void workers_submit(struct workers *workers, struct job *job);
bool workers_are_busy(struct workers *workers);
void workers_wait(struct workers *workers);
