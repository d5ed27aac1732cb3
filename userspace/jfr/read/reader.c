#include "jfr/read/reader.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "event/ordering.h"
#include "jfr/read/events.h"
#include "jfr/read/source.h"
#include "util/cleanup.h"
#include "util/progress.h"
#include "util/text.h"

/* These bound memory: each thread has its caches and, on a stream, holds a whole chunk. */
#define DEFAULT_FILE_THREADS 4
#define DEFAULT_STREAM_THREADS 2

#define MAX_LOGGED_FAULTS 10

/* The reading of one recording. */
struct reading {
	const char *name;
	struct chain *chain;
	struct ordering *ordering;
	struct progress *progress;
	int fd;
	bool may_be_other; /* an archive's member whose name does not promise a recording */

	pthread_mutex_t source_lock;
	struct jfr_source source;
	bool begun; /* the stages have heard of it */

	/* Changed only by the task whose turn it is. */
	struct jfr_tally tally;
	struct reason first_fault, last_fault;
};

static void note_fault(struct reading *reading, const char *place, const char *text)
{
	reason_format(&reading->last_fault, "%s%s", place, text);
	if (reading->tally.faults++ == 0)
		reading->first_fault = reading->last_fault;
	if (reading->tally.faults <= MAX_LOGGED_FAULTS && !reading->tally.is_quiet)
		log_message("%s: %s%s", reading->name, place, text);
}

/* One chunk on its way through a thread. */
struct job {
	struct task task;
	struct jfr_chunk chunk;
	struct jfr_events events;
	uint64_t number;
	int found; /* as jfr_source_next() returns it */
	struct reason reason;
	int error;
};

/* Of a wrapped file, the wrapped bytes count, as only their total is known. */
static uint64_t bytes_read(const struct reading *reading)
{
	off_t offset = reading->source.stream ? lseek(reading->fd, 0, SEEK_CUR) : -1;

	return offset < 0 ? reading->source.offset : (uint64_t)offset;
}

/* Under the source's lock, so that turns and `open` calls come in the order of the file. */
static void start_job(struct reading *reading, struct job *job)
{
	job->found = ordering_error(reading->ordering)
			     ? 0
			     : jfr_source_next(&reading->source, &job->chunk, &job->reason);
	job->number = reading->source.chunk_count;
	reading->progress->done = bytes_read(reading);
	job->events = (struct jfr_events){0};
	job->error = 0;
	if (job->found > 0 && !take_value(reading->begun, true))
		job->error = chain_begin_input(reading->chain, reading->name);
	task_enter(&job->task, reading->ordering);
	if (job->found <= 0 || job->error)
		return;
	task_lock(&job->task);
	job->error = jfr_events_init(&job->events, &job->chunk, reading->chain->first);
	if (!job->error && reading->chain->agent_events)
		job->error = jfr_events_want_settings(&job->events);
	task_unlock(&job->task);
}

static void report_job(struct reading *reading, const struct job *job)
{
	char place[64];

	if (job->found < 0 && !(job->found == -EMEDIUMTYPE && reading->may_be_other))
		note_fault(reading, "", job->reason.text);
	if (job->events.damage.text[0]) {
		snprintf(place, sizeof(place), "chunk %" PRIu64 " at byte %" PRIu64 ": ",
			 job->number, job->chunk.offset);
		note_fault(reading, place, job->events.damage.text);
	}
}

static void finish_job(struct reading *reading, struct job *job)
{
	bool readable = job->events.metadata;
	int error = 0;

	task_await_turn(&job->task, job->error);
	jfr_events_deinit(&job->events);
	if (readable && !ordering_error(reading->ordering)) {
		reading->tally.chunks++;
		task_lock(&job->task);
		if (reading->chain->agent_events)
			*reading->chain->agent_events =
				jfr_settings_agent_events(&job->events.settings);
		error = chain_end_chunk(reading->chain) ?: chain_idle(reading->chain);
		task_unlock(&job->task);
	}
	if (!ordering_error(reading->ordering))
		report_job(reading, job);
	task_await_turn(&job->task, error);
	task_leave(&job->task);
}

static void *work(void *argument)
{
	struct reading *reading = argument;
	struct job job = {0};

	do {
		pthread_mutex_lock(&reading->source_lock);
		start_job(reading, &job);
		pthread_mutex_unlock(&reading->source_lock);
		job.error = job.error ?: jfr_events_read(&job.events);
		finish_job(reading, &job);
	} while (job.found > 0);
	jfr_chunk_deinit(&job.chunk);
	return NULL;
}

static unsigned default_threads(const struct jfr_source *source)
{
	int most = source->stream ? DEFAULT_STREAM_THREADS : DEFAULT_FILE_THREADS;
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? most : MIN(CPU_COUNT(&cpus), most);
}

static int read_recording(struct reading *reading, unsigned threads, struct jfr_tally *tally)
{
	pthread_t helpers[JFR_MAX_THREADS];
	unsigned started = 0;

	reading->tally.is_quiet = tally->is_quiet;
	threads = MIN(threads ?: default_threads(&reading->source), JFR_MAX_THREADS);
	/* With fewer threads than asked for, the result is the same. */
	while (started + 1 < threads && pthread_create(&helpers[started], NULL, work, reading) == 0)
		started++;
	work(reading);
	while (started > 0)
		pthread_join(helpers[--started], NULL);

	uint64_t faults = reading->tally.faults;

	if (faults > MAX_LOGGED_FAULTS)
		log_message("%s: %" PRIu64 " more faults are not listed", reading->name,
			    faults - MAX_LOGGED_FAULTS);
	tally->chunks += reading->tally.chunks;
	tally->faults += faults;
	if (ordering_error(reading->ordering) || !reading->begun)
		return ordering_error(reading->ordering);
	return chain_end_input(reading->chain, faults ? reading->first_fault.text : NULL);
}

/* macOS keeps the attributes of each file in one whose name starts with "._". */
static bool is_named_as_recording(const char *name)
{
	return strstr(name, ".jfr") && !text_after(name, "._");
}

static int read_members(const struct reading *model, struct jfr_stream *stream, unsigned threads,
			struct jfr_tally *tally)
{
	const struct jfr_tally before = *tally;
	struct reason reason, member_fault = {""};
	int found;

	while ((found = jfr_stream_next_member(stream, &reason)) > 0) {
		const char *member = jfr_stream_member_name(stream);
		_cleanup_(buffer_deinit) struct buffer name = {0};
		struct reading reading = *model;

		buffer_printf(&name, "%s%s%s", model->name, member ? ":" : "", member ?: "");
		reading.name = buffer_string(&name);
		reading.may_be_other = member && !is_named_as_recording(text_basename(member));
		reading.source.stream = stream;

		int error = reading.name ? read_recording(&reading, threads, tally) : -ENOMEM;

		if (error)
			return error;
		member_fault = reading.last_fault;
	}
	if (found == 0 && tally->chunks == before.chunks && tally->faults == before.faults)
		found = reason_set(&reason, -EMEDIUMTYPE, "the zip archive holds no JFR recording");
	/* A fault of the archive that ended a member has been logged with that. */
	if (found < 0 && strcmp(reason.text, member_fault.text) != 0) {
		log_message("%s: %s", model->name, reason.text);
		tally->faults++;
	}
	return 0;
}

int jfr_read(int fd, const char *name, unsigned threads, struct chain *chain,
	     struct jfr_tally *tally)
{
	_cleanup_(jfr_stream_freep) struct jfr_stream *stream = NULL;
	_cleanup_(progress_end) struct progress progress = {0};
	struct reading reading = {.name = name,
				  .chain = chain,
				  .progress = &progress,
				  .fd = fd,
				  .source_lock = PTHREAD_MUTEX_INITIALIZER};
	off_t start = lseek(fd, 0, SEEK_CUR);
	struct reason reason;
	struct stat status;
	bool is_file = start >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	int error = ordering_get(chain, &reading.ordering);

	if (error)
		return error;
	progress_begin_bytes(&progress, "reading the recording", is_file ? status.st_size : 0);
	if (jfr_stream_new(fd, &stream, &reason)) {
		tally->faults++;
		return log_error(0, "%s: %s", name, reason.text);
	}
	if (jfr_stream_is_wrapped(stream) || !is_file || status.st_size <= start)
		return read_members(&reading, stream, threads, tally);
	reading.source = (struct jfr_source){.fd = fd, .offset = start, .end = status.st_size};
	return read_recording(&reading, threads, tally);
}
