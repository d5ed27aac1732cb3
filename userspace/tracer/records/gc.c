/* The records of collections, and of the collector's flags. */
#include "tracer/internal.h"

static void observe_flags(struct jvm *jvm, int64_t time_ns, const uint64_t words[GC_FLAG_COUNT])
{
	jvm_observe(jvm, &(struct observation){OBSERVED_GC_CONFIGURATION, time_ns,
					       .gc_configuration = gc_configuration_of(
						       &jvm->libjvm->plan.gc, words)});
}

void gc_configuration_recover(struct jvm *jvm, const struct memory *memory, int64_t time_ns)
{
	const struct probe_plan *plan = &jvm->libjvm->plan;
	uint64_t words[GC_FLAG_COUNT] = {0};

	if (!gc_has_flags(&plan->gc))
		return;
	for (size_t i = 0; i < GC_FLAG_COUNT; i++)
		if (plan->gc.flag_sizes[i] &&
		    memory_read(memory, jvm->load_bias + plan->layout.gc_flags[i], &words[i],
				plan->gc.flag_sizes[i]) != 0)
			return;
	observe_flags(jvm, time_ns, words);
}

static void on_flags(struct incoming *incoming)
{
	uint64_t words[GC_FLAG_COUNT];

	for (size_t i = 0; i < GC_FLAG_COUNT; i++)
		words[i] = cursor_little_endian(&incoming->texts, sizeof(*words));
	observe_flags(incoming->jvm, incoming->time_ns, words);
}

static void on_collection(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_COLLECTION);
	const struct collection_payload *ended = &incoming->record->collection;

	seen.collection = (struct collection){
		.id = ended->id == NO_ID ? UNKNOWN : (int64_t)ended->id,
		.duration_ns = ended->duration_ns,
		.pauses_ns = ended->pauses_ns,
		.longest_pause_ns = ended->longest_pause_ns,
	};
	gc_name_collection(&incoming->jvm->libjvm->plan.gc, ended->vtable, ended->cause,
			   &seen.collection);
	jvm_observe(incoming->jvm, &seen);
}

void gc_record_handle(struct incoming *incoming)
{
	if (!incoming->jvm->libjvm)
		return;
	if (incoming->record->kind == RECORD_GC_FLAGS)
		on_flags(incoming);
	else
		on_collection(incoming);
}
