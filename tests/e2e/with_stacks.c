/* Makes jvmsnoop-with-stacks: the whole program, with events that have stack traces. */
#include "../unit/support/stack_table.h"

#include "cli/command.h"
#include "event/chain.h"
#include "event/emitter.h"
#include "output/path.h"
#include "store/store.h"
#include "util/clock.h"

#define JVM "0123456789abcdef"
#define send(id, ...)                                                                          \
	emit(emitter, id, .startTime = value_time(clock_wall_ns()), .pid = value_integer(pid), \
	     .jvmId = value_string(JVM), __VA_ARGS__)

static int writes;

static int count_write(struct store_source *source, const char *jvm_id)
{
	writes++;
	return 0;
}

/* Each round fills a chunk. The JVM does not end, so that a collector resumes it. */
static int send_events(struct emitter *emitter, struct loop *loop, struct store *store, int pid)
{
	int error = send(jvm_process, .processStartTime = value_time(NS_PER_S));

	error = error
			?: send(malloc_tag, .tag = value_string("GC"),
				.stackTrace = sample_stack(1000));
	for (int round = 0; !error && round < 3; round++) {
		for (int i = 0; !error && i < 400; i++)
			error = send(attach_listener, .stackTrace = sample_stack(round * 100 + i));
		for (int wanted = writes + 2; !error && writes < wanted;) {
			store_touch(store, JVM);
			error = loop_run_once(loop);
		}
	}
	return error
		       ?: send(java_agent, .name = value_string("a.jar"),
			       .agentId = value_integer(1), .stackTrace = sample_stack(2000));
}

/* stacks PID REPOSITORY FILE */
static int run_stacks(const struct command *command, int argc, char **argv)
{
	_cleanup_(repository_deinit) struct repository repository = REPOSITORY_NONE;
	const struct store_limits limits = {1 << 20, 3600 * NS_PER_S};
	struct store_source source = {count_write};
	struct chain chain = {0};
	struct emitter emitter;
	struct store *store;
	struct loop loop;

	if (argc != 4 || loop_init(&loop) || repository_open_to_write(argv[2], &repository) ||
	    output_path_stage_add(&chain, argv[3], -1, -1) ||
	    store_stage_add(&chain, &repository, &limits, &loop, &source, &store))
		return EXIT_FAILED;
	emitter_init(&emitter, chain.first);

	int error = send_events(&emitter, &loop, store, strtol(argv[1], NULL, 10))
			    ?: chain_flush(&chain);

	emitter_deinit(&emitter);
	chain_deinit(&chain);
	loop_deinit(&loop);
	return error ? EXIT_FAILED : EXIT_DONE;
}

static const struct command stacks_command = {"stacks", "Write sample events", "", run_stacks};
REGISTER_COMMAND(stacks_command);
