#include "model/script.h"

#include "util/buffer.h"
#include "util/cleanup.h"

const struct library_ref library_a = {0xa0, "/opt/liba.so", "a"};
const struct library_ref library_b = {0xb0, "/opt/libb.so", "/opt/libb.so"};
const struct library_ref library_c = {0xc0, "/opt/libc.so", "c"};
const struct library_ref library_instrument = {0xd0, "/jdk/lib/libinstrument.so", "instrument"};

struct script *script_new(void)
{
	struct script *script = calloc(1, sizeof(*script));

	if (!script)
		abort();
	capture_init(&script->capture);
	emitter_init(&script->emitter, &script->capture.stage);
	assert_int_equal(model_new(SCRIPT_PID, SCRIPT_JVM_ID, &script->emitter, &script->model), 0);
	script->now = 1000;
	script->thread = 1;
	see(script, PROCESS,
	    .process = {"host", "/jdk/libjvm.so", "/pod/box", "box", "pod", 7, 1001,
			SCRIPT_PROCESS_START});
	return script;
}

void script_free(struct script *script)
{
	model_free(script->model);
	emitter_deinit(&script->emitter);
	capture_deinit(&script->capture);
	free(script);
}

int script_setup(void **state)
{
	*state = script_new();
	return 0;
}

int script_teardown(void **state)
{
	script_free(*state);
	return 0;
}

int64_t script_observe(struct script *script, struct observation observation)
{
	observation.time_ns = ++script->now;
	observation.thread = script->thread;
	assert_int_equal(model_observe(script->model, &observation), 0);
	return script->now;
}

static uint64_t new_frame(struct script *script)
{
	return 0x7f0000000000 - 0x100 * ++script->calls;
}

uint64_t see_startup(struct script *script, enum entry_point entry, struct library_ref library,
		     const char *options)
{
	static const char *const symbols[] = {
		[ENTRY_ON_LOAD] = "Agent_OnLoad",
		[ENTRY_ON_ATTACH] = "Agent_OnAttach",
		[ENTRY_JVM_ON_LOAD] = "JVM_OnLoad",
	};
	uint64_t frame = new_frame(script);

	see(script, STARTUP_CALL, .frame = frame,
	    .startup = {frame, library, entry, symbols[entry], options});
	return frame;
}

uint64_t see_attach(struct script *script, struct library_ref library)
{
	return see_startup(script, ENTRY_ON_ATTACH, library, NULL);
}

uint64_t see_init(struct script *script, uint64_t env)
{
	uint64_t frame = new_frame(script);

	see(script, INIT_CALL, .frame = frame, .env.address = env);
	return frame;
}

uint64_t see_unload(struct script *script, struct library_ref library)
{
	uint64_t frame = new_frame(script);

	see(script, UNLOAD_CALL, .frame = frame, .unload.library = library);
	return frame;
}

uint64_t see_whole_attach(struct script *script, struct library_ref library, uint64_t env, int code)
{
	uint64_t frame = see_attach(script, library);

	if (env)
		see_create(script, env);
	see_return(script, frame, code);
	return frame;
}

int64_t see_return(struct script *script, uint64_t frame, int code)
{
	return see(script, RETURN, .frame = frame, .return_code = code);
}

int64_t see_create(struct script *script, uint64_t env)
{
	return see(script, ENV_CREATE, .env = {env, SCRIPT_JVMTI_VERSION, "caller.so"});
}

int64_t see_dispose(struct script *script, uint64_t env)
{
	return see(script, ENV_DISPOSE, .env.address = env);
}

int64_t see_gap(struct script *script, enum gap_reason reason)
{
	return see(script, GAP, .gap = {reason, 20, 3, "detail"});
}

int64_t see_exit(struct script *script)
{
	return see(script, EXIT, .exit = {0, UNKNOWN});
}

int64_t script_finish(struct script *script)
{
	assert_int_equal(model_finish(script->model, ++script->now), 0);
	return script->now;
}

void assert_event_order(const struct script *script, const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer order = {0};

	for (size_t i = 1; i < script->capture.events.count; i++)
		buffer_printf(&order, "%s%s", i > 1 ? " " : "",
			      strchr(script->capture.events.items[i].type_name, '.') + 1);
	assert_string_equal(buffer_string(&order), expected);
}
