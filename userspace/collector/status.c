#include "collector/status.h"

#include "output/metrics.h"
#include "util/text.h"

static const struct metric repository_bytes = {"jvmsnoop_repository_bytes",
					       "The repository's size, estimated."},
			   event_count = {"jvmsnoop_events_total",
					  "Events that have passed through the collector."},
			   dropped = {"jvmsnoop_repository_dropped_events_total",
				      "Events that the disk did not take."};

static struct run *run_of(struct listener *listener)
{
	return container_of(listener, struct collector_status, listener)->run;
}

static int expose(struct listener *listener, struct exposition *page)
{
	struct run *run = run_of(listener);
	struct store_state store = store_state(run->store);

	if (store.size != UNKNOWN)
		exposition_add(page, &repository_bytes, (double)store.size);
	exposition_add(page, &event_count, (double)store.events);
	exposition_add(page, &dropped, (double)store.dropped_events);
	upload_expose(container_of(listener, struct collector_status, listener)->upload, page);
	return watched_jvms_list_recovered(run) ?: metrics_expose(run->summary, page);
}

static int check_health(struct listener *listener, struct reason *reason)
{
	int error = store_state(run_of(listener)->store).error;

	return error ? reason_set(reason, error, "cannot write to the repository: %s",
				  strerror(-error))
		     : 0;
}

int collector_status_start(struct collector_status *status,
			   const struct collector_settings *settings, struct run *run,
			   struct loop *loop)
{
	if (!settings->listen.any.sa_family)
		return 0;
	*status = (struct collector_status){{.expose = expose, .check_health = check_health}, run};
	return listener_start(&status->listener, &settings->listen, loop);
}

void collector_status_keep(const struct collector_settings *present,
			   struct collector_settings *next)
{
	if (present->listen.any.sa_family != next->listen.any.sa_family ||
	    !text_equals(listen_address_format(&present->listen).text,
			 listen_address_format(&next->listen).text))
		log_message("the change to 'listen' takes a restart");
	next->listen = present->listen;
}
