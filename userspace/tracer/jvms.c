/* The table of JVMs, and the first and last observation of each. */
#include <stdarg.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <utlist.h>

#include "host/cgroup.h"
#include "tracer/internal.h"
#include "util/clock.h"

struct jvm *jvm_find(const struct tracer *tracer, const struct process_key *key)
{
	struct jvm *jvm;

	HASH_FIND(hh, tracer->running, key, sizeof(*key), jvm);
	return jvm;
}

bool jvm_was_seen(const struct tracer *tracer, pid_t pid)
{
	const struct jvm *jvm;

	for (size_t i = 0; i < MIN(tracer->ended_count, ENDED_MEMORY); i++)
		if (tracer->ended[i].key.pid == (uint32_t)pid)
			return true;
	DL_FOREACH(tracer->jvms, jvm)
		if (jvm->identity.pid == pid)
			return true;
	return false;
}

/* An exec keeps the pid and the start time, so the JVMs that a process has run are counted. */
static uint32_t next_image(const struct tracer *tracer, const struct process_key *key)
{
	uint32_t image = 0;

	for (size_t i = 0; i < MIN(tracer->ended_count, ENDED_MEMORY); i++)
		if (memcmp(&tracer->ended[i].key, key, sizeof(*key)) == 0)
			image = MAX(image, tracer->ended[i].image + 1);
	return image;
}

struct jvm *jvm_add(struct tracer *tracer, const struct process_key *key)
{
	struct jvm *jvm = malloc(sizeof(*jvm));

	if (jvm) {
		*jvm = (struct jvm){
			.key = *key,
			.identity.pid = key->pid,
			.tracer = tracer,
			.process = PROCESS_NONE,
			.image = next_image(tracer, key),
		};
		HASH_ADD(hh, tracer->running, key, sizeof(jvm->key), jvm);
	}
	if (!jvm || !table_added(jvm)) {
		free(jvm);
		tracer_check(tracer, -ENOMEM);
		return NULL;
	}
	DL_APPEND(tracer->jvms, jvm);
	process_jvm_id(key->pid, key->start_ticks, jvm->image, jvm->identity.id);
	if (process_open(key->pid, &jvm->process) == 0 &&
	    jvm->process.start_ticks != key->start_ticks)
		process_deinit(&jvm->process);
	return jvm;
}

void jvm_set_libjvm(struct jvm *jvm, struct known_libjvm *libjvm)
{
	if (libjvm)
		libjvm->users++;
	libjvm_release(jvm->tracer, take_value(jvm->libjvm, libjvm));
}

bool tracer_access(const struct jvm_identity *identity, struct jvm_access *ret)
{
	const struct jvm *jvm = container_of(identity, struct jvm, identity);
	const struct known_libjvm *libjvm = jvm->libjvm;

	if (jvm->process.dir_fd < 0 || !libjvm || !libjvm->inspection || libjvm->is_stale ||
	    !jvm->load_bias)
		return false;
	*ret = (struct jvm_access){&jvm->process,  &libjvm->facts,
				   libjvm->path,   libjvm->fd,
				   jvm->load_bias, libjvm->probes.id || jvm->probes.id};
	return true;
}

void jvm_observe(struct jvm *jvm, const struct observation *observation)
{
	struct tracer_listener *listener = jvm->tracer->listener;

	tracer_check(jvm->tracer, listener->observe(listener, &jvm->identity, observation));
}

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

void jvm_announce(struct jvm *jvm, int64_t time_ns, int64_t ns_pid, int64_t uid)
{
	_cleanup_(cgroup_deinit) struct cgroup cgroup = {0};
	bool is_open = jvm->process.dir_fd >= 0;
	struct utsname system = {0};

	if (take_value(jvm->is_announced, true))
		return;
	if (is_open)
		cgroup_read(&jvm->process, &cgroup);
	uname(&system);

	const struct process_facts facts = {
		.host = unless_empty(getenv("JVMSNOOP_HOST") ?: "") ?: system.nodename,
		.libjvm = jvm->libjvm_path,
		.cgroup = cgroup.path,
		.container_id = unless_empty(cgroup.container.id),
		.pod_uid = unless_empty(cgroup.container.pod_uid),
		.ns_pid = ns_pid == UNKNOWN && is_open ? jvm->process.ns_pid : ns_pid,
		.uid = uid == UNKNOWN && is_open ? jvm->process.uid : uid,
		.start_time_ns = process_start_wall_ns(jvm->key.start_ticks),
	};

	jvm_observe(jvm, &(struct observation){OBSERVED_PROCESS, time_ns, .process = facts});
	if (jvm->libjvm)
		blind_spots_report(jvm);
}

void jvm_describe(struct jvm *jvm, int64_t time_ns, struct jvm_description description)
{
	if (!jvm->libjvm || !jvm->libjvm->inspection || take_value(jvm->is_described, true))
		return;
	description.name = jvm->libjvm->facts.name;
	description.version = jvm->libjvm->facts.version;
	jvm_observe(jvm, &(struct observation){OBSERVED_DESCRIPTION, time_ns,
					       .description = description});
}

void jvm_report_unsupported(struct jvm *jvm, const char *format, ...)
{
	char detail[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	jvm->tracer->is_partial = true;
	jvm_observe(jvm, &(struct observation){OBSERVED_GAP, clock_wall_ns(),
					       .gap = {GAP_UNSUPPORTED, UNKNOWN, UNKNOWN, detail}});
}

char *jvm_resolve_path(struct jvm *jvm, const struct walked_path *walked, uint64_t address)
{
	_cleanup_(maps_deinit) struct maps maps = {0};

	if (walked->is_whole)
		return strdup(walked->path);
	if (jvm->process.dir_fd < 0 || maps_read(&jvm->process, &maps) != 0)
		return NULL;

	const struct mapping *mapping = maps_find(&maps, address);

	/* By now another file may be mapped there. */
	if (!mapping || !text_ends_with(mapping->path, text_basename(walked->path)))
		return NULL;
	return strdup(mapping->path);
}

void jvm_end(struct jvm *jvm, int64_t time_ns, int64_t wait_status)
{
	struct tracer *tracer = jvm->tracer;
	bool is_known = wait_status != UNKNOWN;

	/* A launcher may map a libjvm, and then exec or give up before there is any JVM. */
	if (!jvm->is_announced && (!jvm->libjvm_path || !is_known) && !tracer->by_pid) {
		jvm_free(jvm);
		return;
	}
	jvm_announce(jvm, time_ns, UNKNOWN, UNKNOWN);
	jvm_describe(jvm, time_ns, (struct jvm_description){0});
	late_start_report(jvm, "it ended before its memory could be read");
	attempts_conclude(jvm, time_ns);
	programs_disarm(tracer->programs, &jvm->probes);
	HASH_DELETE(hh, tracer->running, jvm);
	tracer->ended[tracer->ended_count++ % ENDED_MEMORY] =
		(struct ended_jvm){jvm->key, jvm->image};
	jvm->has_ended = true;
	jvm->late.due_ns = 0;
	jvm->exit = (struct observation){
		OBSERVED_EXIT,
		time_ns,
		.exit.code =
			is_known && WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : UNKNOWN,
		.exit.signal =
			is_known && WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : UNKNOWN,
	};
	agent_files_deliver(jvm, true);
	jvm_release_if_over(jvm);
}

void jvm_release_if_over(struct jvm *jvm)
{
	struct tracer_listener *listener = jvm->tracer->listener;

	if (!jvm->has_ended || jvm->file_jobs)
		return;
	jvm_observe(jvm, &jvm->exit);
	tracer_check(jvm->tracer, listener->release(listener, &jvm->identity, true));
	jvm_free(jvm);
}

void jvm_free(struct jvm *jvm)
{
	struct tracer *tracer = jvm->tracer;

	if (!jvm->has_ended)
		HASH_DELETE(hh, tracer->running, jvm);
	DL_DELETE(tracer->jvms, jvm);
	programs_disarm(tracer->programs, &jvm->probes);
	jvm_set_libjvm(jvm, NULL);
	attempts_forget(jvm);
	libraries_forget(jvm);
	agent_files_forget(jvm);
	address_list_deinit(&jvm->late.observed_records);
	process_deinit(&jvm->process);
	free(jvm->libjvm_path);
	free(jvm);
}
