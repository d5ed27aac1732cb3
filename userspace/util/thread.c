#include "util/thread.h"

#include <pthread.h>
#include <signal.h>

int thread_start_detached(void *(*function)(void *), void *argument, size_t stack_size)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, stack_size);
	pthread_attr_setsigmask_np(&attributes, &all);

	int error = pthread_create(&thread, &attributes, function, argument);

	pthread_attr_destroy(&attributes);
	return -error;
}
