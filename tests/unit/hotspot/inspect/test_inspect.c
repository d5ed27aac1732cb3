/* Inspection of made-up targets. The offsets here are spelled out, apart from release.c's. */
#include "support/check.h"

#include "hotspot/inspect/private.h"
#include "util/text.h"

#define BASE 0x100000
#define SIZE (16 << 20)
/* libjvm's statics, as ELF addresses. */
enum {
	HEAP = 8,
	ARGS = 16,
	ARG_COUNT = 24,
	NOTHING = 32,
	AGENTS = 64,
	XRUN = 80,
	ENVS = 96
};
#define EXTENT 256
#define CODE_A 0x7000000
#define CODE_B 0x7100000
#define LIVE 0x71ee
#define DISPOSED 0xdefc

static struct made_up {
	uint8_t *bytes;
	size_t used;
	struct inspection_plan plan;
	struct inspection *result;
	bool is_probed;
	uint64_t handle_a, handle_b, last_agent, last_env;
	void (*before_walk)(void);
	bool ended;
} jvm;

static struct mapping mappings[] = {
	{CODE_A, CODE_A + 4096, 0, 1, 11, "/liba.so", true},
	{CODE_B, CODE_B + 4096, 0, 1, 12, "/libb.so", true},
};

static ssize_t read_made_up(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (address == BASE + ENVS && jvm.before_walk)
		jvm.before_walk();
	if (jvm.ended || address - BASE >= SIZE)
		return jvm.ended ? -ESRCH : -EFAULT;
	size = MIN(size, BASE + SIZE - address);
	memcpy(bytes, jvm.bytes + address - BASE, size);
	return size;
}

static void poke(uint64_t address, uint64_t value, size_t size)
{
	memcpy(jvm.bytes + address - BASE, &value, size);
}

static uint64_t allocate(size_t size)
{
	assert_true(jvm.used + size < SIZE);
	return BASE + take_value(jvm.used, jvm.used + roundup(size, 8));
}

static uint64_t text(const char *string)
{
	uint64_t address = string ? allocate(strlen(string) + 1) : 0;

	if (string)
		memcpy(jvm.bytes + address - BASE, string, strlen(string) + 1);
	return address;
}

static uint64_t handle_for(uint64_t library)
{
	uint64_t handle = allocate(40);

	poke(handle + 16, library + 8, 8);
	return handle;
}

static int tear_down(void **state)
{
	inspection_free(jvm.result);
	free(jvm.bytes);
	jvm = (struct made_up){0};
	return 0;
}

static void start(int major)
{
	tear_down(NULL);
	jvm.bytes = calloc(1, SIZE);
	jvm.used = EXTENT;
	jvm.plan = (struct inspection_plan){
		.facts = {.major = major,
			  .release = release_find(major),
			  .arguments = {ARGS, ARG_COUNT, NOTHING, NOTHING, NOTHING},
			  .heap = HEAP},
		.heads = {AGENTS, major < 21 ? XRUN : 0, ENVS},
		.lists = release_find(major)->agent.lists,
		.bss = 8,
		.bss_size = EXTENT - 8,
		.extent = EXTENT,
	};
	poke(BASE + HEAP, 1, 8);
	jvm.handle_a = handle_for(CODE_A);
	jvm.handle_b = handle_for(CODE_B);
}

static void set_arguments(const char *argument, size_t count)
{
	uint64_t array = allocate(8 * count), address = text(argument);

	for (size_t i = 0; i < count; i++)
		poke(array + 8 * i, address, 8);
	poke(BASE + ARGS, array, 8);
	poke(BASE + ARG_COUNT, count, 4);
}

/* Appends an AgentLibrary, as JDK 8 to 20 do. */
static uint64_t add_library(const char *name, const char *options, uint64_t handle)
{
	uint64_t node = allocate(40);

	poke(node, text(name), 8);
	poke(node + 8, text(options), 8);
	poke(node + 16, handle, 8);
	poke(node + 26, 0xa5a5, 2);
	poke(node + 28, 1, 4);
	poke(jvm.last_agent ? jvm.last_agent + 32 : BASE + AGENTS, node, 8);
	poke(BASE + AGENTS + 8, node, 8);
	return jvm.last_agent = node;
}

/* Prepends a JvmtiAgent, as JDK 21 to 25 do. */
static uint64_t add_agent(const char *name, uint64_t handle, bool dynamic)
{
	uint64_t node = allocate(88);

	poke(node + 32, jvm.last_agent, 8);
	poke(node + 40, text(name), 8);
	poke(node + 56, handle, 8);
	poke(node + 84, dynamic, 1);
	poke(BASE + AGENTS, node, 8);
	return jvm.last_agent = node;
}

static uint64_t add_env(uint32_t magic, uint64_t callback)
{
	uint64_t node = allocate(400);

	poke(node, BASE + 128, 8);
	poke(node + 8, magic, 4);
	poke(node + 12, 0x30010200, 4);
	poke(node + 40, callback, 8);
	poke(jvm.last_env ? jvm.last_env + 16 : BASE + ENVS, node, 8);
	return jvm.last_env = node;
}

static uint64_t add_java_env(void)
{
	uint64_t env = add_env(LIVE, 0), jplis = allocate(64);

	poke(jplis + 8, env, 8);
	poke(jplis + 16, jplis, 8);
	poke(env + 32, jplis + 8, 8);
	return jplis;
}

static const struct recovered_state *expect(enum inspection_status status, const char *reason)
{
	const struct memory memory = {read_made_up, -1};
	const struct maps maps = {mappings, ARRAY_SIZE(mappings)};

	inspection_free(take_ptr(jvm.result));
	assert_int_equal(inspect(&jvm.plan,
				 &(struct inspection_target){&memory, &maps, BASE,
							     .is_probed = jvm.is_probed},
				 &jvm.result),
			 0);
	if (jvm.result->status != status || !strstr(jvm.result->reason.text, reason))
		fail_msg("status %d: %s", jvm.result->status, jvm.result->reason.text);
	return &jvm.result->state;
}

static void the_arguments_tell_start_up_from_attach_before_jdk_21(void **state)
{
	start(17);
	set_arguments("-javaagent:a.jar=x=y", 1);
	add_library("instrument", "a.jar=x=y", jvm.handle_a);
	add_library("b", NULL, jvm.handle_b);

	const struct recovered_startup *startups = expect(INSPECTION_OK, "")->startups;

	assert_int_equal(startups[0].entry, ENTRY_ON_LOAD);
	assert_string_equal(startups[0].library.name, "instrument");
	assert_string_equal(startups[0].jar, "a.jar");
	assert_string_equal(startups[0].options, "x=y");
	assert_int_equal(startups[1].entry, ENTRY_ON_ATTACH);
	assert_string_equal(startups[1].library.path, "/libb.so");
	assert_null(startups[1].jar);
	set_arguments("-agentlib:b", 3);
	expect(INSPECTION_PARTIAL, "arguments name 3 agents, but its list 2");
}

static void jdk_21_is_turned_oldest_first_and_names_its_jplis_agents(void **state)
{
	start(21);

	uint64_t first = add_agent("a.jar", jvm.handle_a, false);

	add_agent("b", jvm.handle_b, true);
	add_java_env();
	poke(first + 72, add_java_env(), 8);

	const struct recovered_state *found = expect(INSPECTION_OK, "");

	assert_int_equal(found->startups[0].node, first);
	assert_string_equal(found->startups[0].library.name, "instrument");
	assert_string_equal(found->startups[0].jar, "a.jar");
	assert_int_equal(found->startups[1].entry, ENTRY_ON_ATTACH);
	assert_int_equal(found->envs[0].owner, 0);
	assert_int_equal(found->envs[1].owner, first);
	jvm.plan.facts.major = 99;
	expect(INSPECTION_PARTIAL, "JDK 99 is newer than this jvmsnoop");
}

static void a_surplus_java_env_leaves_only_start_up_agents_paired(void **state)
{
	start(11);
	set_arguments("-javaagent:a.jar", 1);

	uint64_t first = add_library("instrument", "a.jar", jvm.handle_a);
	uint64_t second = add_library("instrument", "b.jar", jvm.handle_a);

	add_java_env();
	add_java_env();
	assert_int_equal(expect(INSPECTION_OK, "")->envs[1].owner, second);
	add_java_env();

	const struct recovered_env *envs = expect(INSPECTION_OK, "")->envs;

	assert_int_equal(envs[0].owner, first);
	assert_int_equal(envs[1].owner | envs[2].owner, 0);
}

static void a_native_env_is_owned_only_on_evidence(void **state)
{
	start(8);

	uint64_t first = add_library("a", NULL, jvm.handle_a);
	uint64_t second = add_library("again", NULL, jvm.handle_a);

	add_env(DISPOSED, 0);
	add_env(LIVE, CODE_A);
	poke(add_env(LIVE, 0) + 32, CODE_A, 8);
	add_env(LIVE, CODE_B);
	add_env(LIVE, 0);
	poke(add_env(LIVE, CODE_A) + 48, CODE_B, 8);

	const struct recovered_state *found = expect(INSPECTION_OK, "");
	const uint64_t owners[] = {first, first, 0, 0, 0};
	const char *const paths[] = {"/liba.so", "/liba.so", "/libb.so", NULL, NULL};

	assert_int_equal(found->env_count, ARRAY_SIZE(owners));
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		assert_int_equal(found->envs[i].owner, owners[i]);
		assert_true(text_equals(found->envs[i].library_path, paths[i]));
	}
	poke(first + 25, 1, 1);
	poke(second + 25, 1, 1);
	assert_int_equal(expect(INSPECTION_OK, "")->envs[0].owner, 0);
}

static void a_cycle_costs_its_own_list_alone(void **state)
{
	for (int length = 1; length < 6; length++) {
		start(17);
		add_library("before", NULL, jvm.handle_a);
		add_env(LIVE, 0);

		uint64_t agent = add_library("a", NULL, jvm.handle_a), env = add_env(DISPOSED, 0);

		for (int i = 1; i < length; i++) {
			add_library("a", NULL, jvm.handle_a);
			add_env(DISPOSED, 0);
		}
		poke(jvm.last_agent + 32, agent, 8);
		assert_int_equal(expect(INSPECTION_PARTIAL, "agent list is cyclic")->startup_count,
				 0);
		assert_true(jvm.result->envs_complete);
		poke(jvm.last_agent + 32, 0, 8);
		poke(jvm.last_env + 16, env, 8);
		assert_int_equal(expect(INSPECTION_PARTIAL, "env list is cyclic")->startup_count,
				 length + 1);
		assert_false(jvm.result->envs_complete);
	}
}

static void garbage_ends_a_list_and_keeps_what_came_before(void **state)
{
	static const struct {
		bool in_env;
		int offset, size;
		uint64_t value;
		const char *reason;
	} faults[] = {
		{false, 0, 8, 0, "agent list is not laid out"},
		{false, 0, 8, 8, "agent list points to no memory"},
		{false, 8, 8, UINT64_MAX, "agent list points to no memory"},
		{false, 16, 8, BASE + 129, "agent list is not laid out"},
		{false, 16, 8, BASE + 128, "agent list is not laid out"},
		{false, 16, 8, 0, "has no library"},
		{false, 25, 1, 2, "agent list is not laid out"},
		{true, 0, 8, CODE_A, "env list is not laid out"},
		{true, 8, 4, 0xdead, "env list is not laid out"},
		{true, 12, 4, 0x10006, "env list is not laid out"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		start(17);
		for (int count = 0; count < 2; count++) {
			add_library("a", NULL, jvm.handle_a);
			add_env(LIVE, 0);
		}
		poke((faults[i].in_env ? jvm.last_env : jvm.last_agent) + faults[i].offset,
		     faults[i].value, faults[i].size);

		const struct recovered_state *found = expect(INSPECTION_PARTIAL, faults[i].reason);

		assert_int_equal(found->startup_count, faults[i].in_env ? 2 : 1);
		assert_int_equal(found->env_count, faults[i].in_env ? 1 : 2);
	}
}

static void lists_and_texts_are_bounded(void **state)
{
	static char endless[2 * OPTION_TEXT_LIMIT];

	start(17);
	memset(endless, 'x', sizeof(endless) - 1);
	set_arguments(endless, 100);
	add_library("a", endless, jvm.handle_a);
	for (int i = 0; i < AGENT_NODE_LIMIT; i++)
		add_library("a", NULL, jvm.handle_a);

	const struct recovered_state *found = expect(INSPECTION_PARTIAL, "agent list is too long");

	assert_int_equal(found->startup_count, AGENT_NODE_LIMIT);
	assert_string_equal(found->startups[0].options + OPTION_TEXT_LIMIT, TEXT_CUT_MARK);
	assert_string_equal(jvm.result->description.arguments + ARGUMENTS_TEXT_LIMIT,
			    TEXT_CUT_MARK);
	poke(BASE + ARG_COUNT, UINT32_MAX, 4);
	expect(INSPECTION_PARTIAL, "arguments are too many");
	assert_null(jvm.result->description.arguments);
	start(17);
	for (int i = 0; i <= ENV_LIMIT; i++)
		add_env(DISPOSED, 0);
	expect(INSPECTION_PARTIAL, "env list is too long");
}

static void attach_always(void)
{
	add_library("a", NULL, jvm.handle_a);
}

static void attach_twice(void)
{
	if (jvm.last_agent)
		jvm.before_walk = NULL;
	attach_always();
}

static void end(void)
{
	jvm.ended = true;
}

static void a_jvm_that_changes_is_walked_until_two_walks_agree(void **state)
{
	start(17);
	jvm.before_walk = attach_twice;
	assert_int_equal(expect(INSPECTION_OK, "")->startup_count, 2);
	add_library("new", NULL, handle_for(CODE_B + 8192));
	expect(INSPECTION_PARTIAL, "not mapped");
	assert_true(jvm.result->maps_outdated);
	start(17);
	jvm.before_walk = attach_always;
	expect(INSPECTION_PARTIAL, "kept changing");
	jvm.is_probed = true;
	expect(INSPECTION_OK, "");
	jvm.before_walk = end;
	expect(INSPECTION_UNREADABLE, "ended");
}

static void a_jvm_without_a_heap_is_starting(void **state)
{
	start(17);
	poke(BASE + HEAP, 0, 8);
	add_library("a", NULL, 0);
	assert_int_equal(expect(INSPECTION_STARTING, "starting")->startup_count, 0);
}

static void a_scan_that_finds_nothing_or_too_much_proves_nothing(void **state)
{
	start(17);
	jvm.plan.heads = (struct list_heads){0};
	expect(INSPECTION_PARTIAL, "no symbol for its agent list");
	add_library("a", NULL, jvm.handle_a);
	add_env(LIVE, 0);
	poke(BASE + 40, add_env(LIVE, 0), 8);
	assert_int_equal(expect(INSPECTION_OK, "")->env_count, 2);
	set_arguments("-Xruna", 1);
	expect(INSPECTION_PARTIAL, "no symbol for its agent list");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_arguments_tell_start_up_from_attach_before_jdk_21),
		cmocka_unit_test(jdk_21_is_turned_oldest_first_and_names_its_jplis_agents),
		cmocka_unit_test(a_surplus_java_env_leaves_only_start_up_agents_paired),
		cmocka_unit_test(a_native_env_is_owned_only_on_evidence),
		cmocka_unit_test(a_cycle_costs_its_own_list_alone),
		cmocka_unit_test(garbage_ends_a_list_and_keeps_what_came_before),
		cmocka_unit_test(lists_and_texts_are_bounded),
		cmocka_unit_test(a_jvm_that_changes_is_walked_until_two_walks_agree),
		cmocka_unit_test(a_jvm_without_a_heap_is_starting),
		cmocka_unit_test(a_scan_that_finds_nothing_or_too_much_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, tear_down);
}
