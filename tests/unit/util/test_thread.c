#include <sched.h>
#include <semaphore.h>

#include "support/check.h"
#include "util/thread.h"

struct answer {
	sem_t given;
	int policy;
};

static void *tell_policy(void *argument)
{
	struct answer *answer = argument;

	answer->policy = sched_getscheduler(0);
	sem_post(&answer->given);
	return NULL;
}

static int policy_of_new_thread(bool gives_way)
{
	static struct answer answer;

	sem_init(&answer.given, 0, 0);
	assert_int_equal(thread_start_detached(tell_policy, &answer, 1 << 20, gives_way), 0);
	sem_wait(&answer.given);
	return answer.policy;
}

static void set_policy(int policy)
{
	assert_int_equal(sched_setscheduler(0, policy, &(struct sched_param){0}), 0);
}

static void only_the_new_thread_gives_way(void **state)
{
	set_policy(SCHED_OTHER);
	assert_int_equal(policy_of_new_thread(true), SCHED_BATCH);
	assert_int_equal(sched_getscheduler(0), SCHED_OTHER);
	assert_int_equal(policy_of_new_thread(false), SCHED_OTHER);
}

static void a_policy_that_the_user_chose_stays(void **state)
{
	set_policy(SCHED_BATCH);
	assert_int_equal(policy_of_new_thread(true), SCHED_BATCH);
	assert_int_equal(sched_getscheduler(0), SCHED_BATCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_new_thread_gives_way),
		cmocka_unit_test(a_policy_that_the_user_chose_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
