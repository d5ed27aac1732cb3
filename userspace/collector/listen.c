#include "collector/listen.h"

#include "output/metrics.h"
#include "rules/rules.h"
#include "util/text.h"

static const struct metric repository_bytes = {"jvmsnoop_repository_bytes",
					       "The repository's size, estimated."},
			   dropped = {"jvmsnoop_repository_dropped_events_total",
				      "Events that the disk did not take."};

static struct collect_run *run_of(struct listener *listener)
{
	return container_of(listener, struct collect_listener, listener)->run;
}

static int list_agents(void *source, const char *jvm_id)
{
	return ((struct store_source *)source)->complete(source, jvm_id);
}

static int expose(struct listener *listener, struct exposition *page)
{
	struct collect_run *run = run_of(listener);
	struct store_state store = store_state(run->store);

	if (store.size != UNKNOWN)
		exposition_add(page, &repository_bytes, (double)store.size);
	exposition_add(page, &dropped, (double)store.dropped_events);
	upload_expose(container_of(listener, struct collect_listener, listener)->upload, page);
	return metrics_catch_up(run->metrics, list_agents, &run->source)
		       ?: metrics_expose(run->metrics, page);
}

static int check_health(struct listener *listener, struct reason *reason)
{
	int error = store_state(run_of(listener)->store).error;

	return error ? reason_set(reason, error, "cannot write to the repository: %s",
				  strerror(-error))
		     : 0;
}

int collect_listener_start(struct collect_listener *listener, const struct collect_options *options,
			   struct collect_run *run, struct loop *loop)
{
	if (!options->listen.any.sa_family)
		return 0;
	*listener =
		(struct collect_listener){{.expose = expose, .check_health = check_health}, run};
	return listener_start(&listener->listener, &options->listen, loop);
}

int collect_listener_join(struct collect_run *run, const struct collect_options *options)
{
	struct jvmsnoop_stage *judge;

	if (!options->listen.any.sa_family)
		return 0;
	if (rules_stage_new(run->summary, &judge) ||
	    metrics_new(run->summary, judge, &run->source.is_listing, &run->metrics))
		return log_error(-ENOMEM, "out of memory");
	chain_append(&run->chain, metrics_stage(run->metrics));
	return 0;
}

void collect_listener_keep(const struct collect_options *present, struct collect_options *next)
{
	if (present->listen.any.sa_family != next->listen.any.sa_family ||
	    !text_equals(listen_address_format(&present->listen).text,
			 listen_address_format(&next->listen).text))
		log_message("the change to 'listen' takes a restart");
	next->listen = present->listen;
}
