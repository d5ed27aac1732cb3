#include <string.h>

#include "model/history.h"
#include "util/text.h"

int oracle_step_at(const struct history *history, int64_t time_ns)
{
	for (int i = 0; i < HISTORY_STEPS; i++)
		if (history->steps[i].time_ns == time_ns)
			return i;
	return NO_STEP;
}

int oracle_return_of(const struct history *history, int call)
{
	const struct observation *steps = history->steps;

	for (int i = call + 1; i < HISTORY_STEPS; i++)
		if (steps[i].kind == OBSERVED_RETURN && steps[i].thread == steps[call].thread &&
		    steps[i].frame == steps[call].frame)
			return i;
	return NO_STEP;
}

/* Counts brackets backwards. */
int oracle_call_around(const struct history *history, int step)
{
	int returns = 0;

	for (int i = step - 1; i >= 0; i--) {
		enum observation_kind kind = history->steps[i].kind;

		if (history->steps[i].thread != history->steps[step].thread)
			continue;
		returns += kind == OBSERVED_RETURN;
		if ((kind == OBSERVED_STARTUP_CALL || kind == OBSERVED_INIT_CALL ||
		     kind == OBSERVED_UNLOAD_CALL) &&
		    returns-- == 0)
			return i;
	}
	return NO_STEP;
}

int oracle_creation_of(const struct history *history, uint64_t address, int step)
{
	for (int i = step; i >= 0; i--)
		if (history->steps[i].kind == OBSERVED_ENV_CREATE &&
		    history->steps[i].env.address == address)
			return i;
	return NO_STEP;
}

static int next_about_env(const struct history *history, int creation, enum observation_kind kind)
{
	uint64_t address = history->steps[creation].env.address;

	for (int i = creation + 1; i < HISTORY_STEPS; i++)
		if (history->steps[i].kind == kind && history->steps[i].env.address == address)
			return oracle_creation_of(history, address, i) == creation ? i : NO_STEP;
	return NO_STEP;
}

int oracle_disposal_of(const struct history *history, int creation)
{
	return next_about_env(history, creation, OBSERVED_ENV_DISPOSE);
}

int oracle_identity_of(const struct history *history, int startup)
{
	for (int i = startup + 1; i < HISTORY_STEPS; i++)
		if (history->steps[i].kind == OBSERVED_ENV_CREATE &&
		    !history->steps[i].env.internal && oracle_call_around(history, i) == startup)
			return i;
	return NO_STEP;
}

int oracle_owner_of(const struct history *history, int creation)
{
	int call = oracle_call_around(history, creation);

	if (history->steps[creation].env.internal || call == NO_STEP ||
	    history->steps[call].kind == OBSERVED_UNLOAD_CALL)
		return NO_STEP;
	if (history->steps[call].kind == OBSERVED_STARTUP_CALL)
		return call;
	return oracle_owner_of(history,
			       oracle_creation_of(history, history->steps[call].env.address, call));
}

bool oracle_succeeded(const struct history *history, int startup)
{
	int end = oracle_return_of(history, startup);

	return end != NO_STEP && history->steps[end].return_code == 0;
}

bool oracle_is_java(const struct history *history, int startup)
{
	return text_equals(history->steps[startup].startup.library.name, "instrument");
}

int64_t oracle_initialization_ns(const struct history *history, int startup)
{
	int parts[] = {startup, next_about_env(history, oracle_identity_of(history, startup),
					       OBSERVED_INIT_CALL)};
	int64_t total_ns = 0;

	for (int i = 0; i < 2 && parts[i] != NO_STEP; i++) {
		int end = oracle_return_of(history, parts[i]);

		if (end == NO_STEP)
			return UNKNOWN;
		total_ns += history->steps[end].time_ns - history->steps[parts[i]].time_ns;
	}
	return total_ns;
}

static void list_startup(const struct history *history, int call, struct snapshot *snapshot)
{
	const struct startup_request *request = &history->steps[call].startup;
	size_t index = snapshot->state.startup_count++;
	struct recovered_startup *startup = &snapshot->startups[index];

	*startup = (struct recovered_startup){request->node,  request->library,
					      NULL,	      request->options,
					      request->entry, history->steps[call].time_ns,
					      UNKNOWN};
	if (oracle_is_java(history, call)) {
		char *rest = memcpy(snapshot->jars[index], history->options[call],
				    sizeof(snapshot->jars[index]));

		startup->jar = strsep(&rest, "=");
		startup->options = rest;
	}
}

static uint64_t listed_owner(const struct history *history, int creation,
			     const struct snapshot *snapshot)
{
	int call = oracle_owner_of(history, creation);

	for (size_t i = 0; call != NO_STEP && i < snapshot->state.startup_count; i++) {
		const struct recovered_startup *listed = &snapshot->startups[i];

		if (listed->jar ? listed->time_ns == history->steps[call].time_ns
				: text_equals(listed->library.name,
					      history->steps[call].startup.library.name))
			return listed->node;
	}
	return 0;
}

void oracle_snapshot(const struct history *history, int step, struct snapshot *snapshot)
{
	const struct observation *steps = history->steps;

	snapshot->state = (struct recovered_state){snapshot->startups, 0, snapshot->envs, 0};
	for (int i = 0; i < step; i++) {
		int call =
			steps[i].kind == OBSERVED_RETURN ? oracle_call_around(history, i) : NO_STEP;

		if (call != NO_STEP && steps[call].kind == OBSERVED_STARTUP_CALL &&
		    steps[i].return_code == 0)
			list_startup(history, call, snapshot);
	}
	for (int i = 0; i < step; i++) {
		int disposal =
			steps[i].kind == OBSERVED_ENV_CREATE ? oracle_disposal_of(history, i) : i;

		if (disposal == NO_STEP || disposal >= step)
			snapshot->envs[snapshot->state.env_count++] =
				(struct recovered_env){.address = steps[i].env.address,
						       .owner = listed_owner(history, i, snapshot)};
	}
}
