#include "util/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

static bool switch_policy(int from, int to)
{
	return sched_getscheduler(0) == from &&
	       sched_setscheduler(0, to, &(struct sched_param){0}) == 0;
}

int thread_start_detached(void *(*function)(void *), void *argument, size_t stack_size,
			  bool gives_way)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, stack_size);
	pthread_attr_setsigmask_np(&attributes, &all);

	/* A thread first wakes with its creator's policy, and attributes cannot name this one. */
	bool has_switched = gives_way && switch_policy(SCHED_OTHER, SCHED_BATCH);
	int error = pthread_create(&thread, &attributes, function, argument);

	if (has_switched)
		switch_policy(SCHED_BATCH, SCHED_OTHER);
	pthread_attr_destroy(&attributes);
	return -error;
}
