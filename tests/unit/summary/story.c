#include "summary/story.h"

#include <inttypes.h>

#include "output/html.h"
#include "output/summary_text.h"
#include "rules/rules.h"
#include "util/text.h"

static void story_init(struct story *story)
{
	*story = (struct story){.jvm_id = "one", .pid = 42, .now_ns = 1798171200 * NS_PER_S};
	capture_init(&story->capture);
	assert_ok(summary_stage_add(&story->chain, true, &story->summary));
	assert_ok(rules_stage_add(&story->chain, story->summary));
	chain_append(&story->chain, &story->capture.stage);
	emitter_init(&story->emitter, story->chain.first);
}

static void story_deinit(struct story *story)
{
	emitter_deinit(&story->emitter);
	chain_deinit(&story->chain);
	capture_deinit(&story->capture);
	buffer_deinit(&story->text);
}

int story_setup(void **state)
{
	*state = malloc(sizeof(struct story));
	if (*state)
		story_init(*state);
	return *state ? 0 : -1;
}

int story_teardown(void **state)
{
	story_deinit(*state);
	free(*state);
	return 0;
}

void story_restart(struct story *story)
{
	story_deinit(story);
	story_init(story);
}

void story_tell(struct story *story, enum event_id id, struct jvmsnoop_value *values)
{
	story->now_ns += NS_PER_MS;
	values[0] = value_time(story->now_ns);
	values[event_field_index(&event_types[id], "pid")] = N(story->pid);
	values[event_field_index(&event_types[id], "jvmId")] = S(story->jvm_id);
	assert_ok(emitter_send(&story->emitter, id, values));
}

int64_t story_start(struct story *story, struct startup_story startup)
{
	bool is_java = text_ends_with(startup.name, ".jar");
	int64_t id = startup.envs > 0 ? ++story->instances : 0;

	for (int i = 0; i < startup.envs; i++)
		tell(story, env_create, .address = N(++story->envs), .agentId = N(id),
		     .evidence = S("observed"));
	tell(story, agent_startup, .duration = MS(startup.duration_ms ?: 1),
	     .entryPoint = S(startup.is_dynamic ? "Agent_OnAttach" : "Agent_OnLoad"),
	     .name = S(startup.name), .path = S(is_java ? "/jdk/libinstrument.so" : startup.name),
	     .dynamic = value_boolean(startup.is_dynamic), .outcome = S("returned"),
	     .returnCode = N(startup.return_code), .libraryId = N(startup.library_id),
	     .agentId = N(id), .retained = value_boolean(id));
	return id;
}

static void finish(struct story *story)
{
	if (!story->is_finished)
		assert_ok(chain_flush(&story->chain));
	story->is_finished = true;
	story->text.size = 0;
}

const char *story_text(struct story *story)
{
	finish(story);
	summary_for_each_finished(jvm, story->summary)
		summary_text_append(&story->text, jvm, false);
	summary_text_append_end(&story->text, story->summary, summary_finished(story->summary));
	return buffer_string(&story->text);
}

static int collect(void *text, struct buffer *piece)
{
	buffer_append(text, piece->data, piece->size);
	piece->size = 0;
	return 0;
}

const char *story_page(struct story *story)
{
	finish(story);
	assert_ok(html_write_report(story->summary, collect, &story->text));
	return buffer_string(&story->text);
}

const char *story_verdict(struct story *story, const char *rule)
{
	finish(story);
	for (size_t i = 0;; i++) {
		const struct finding_event *finding = captured(&story->capture, finding, i);

		if (!text_equals(finding->rule.string, rule))
			continue;
		buffer_append_string(&story->text, finding->severity.string);
		if (finding->count.kind)
			buffer_printf(&story->text, " %" PRId64, finding->count.integer);
		buffer_printf(&story->text, ": %s", finding->summary.string);
		return buffer_string(&story->text);
	}
}
