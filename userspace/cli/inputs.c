#include "cli/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "event/loader.h"
#include "jfr/read/reader.h"
#include "store/replay.h"
#include "util/cleanup.h"
#include "util/parse.h"
#include "util/progress.h"
#include "util/text.h"

int input_options_take(struct input_options *options, int option, const char *value,
		       struct reason *reason)
{
	uint64_t threads;

	switch (option) {
	case OPTION_INPUT_EXTENSION:
		if (array_push(&options->extensions, value))
			return reason_set(reason, -ENOMEM, "out of memory");
		return 0;
	case OPTION_INPUT_THREADS:
		if (parse_unsigned(value, JFR_MAX_THREADS, &threads) || threads == 0)
			return reason_set(reason, -EINVAL, "--threads takes 1 to %d, not '%s'",
					  JFR_MAX_THREADS, value);
		options->threads = threads;
		return 0;
	default:
		return option_take_redact(value, reason, &options->redact);
	}
}

void input_options_deinit(struct input_options *options)
{
	array_deinit(&options->extensions);
}

int inputs_start_chain(const struct input_options *options, struct chain *chain)
{
	int error = redact_stage_add(chain, options->redact);

	array_for_each(argument, &options->extensions)
		error = error ?: extension_stage_add(chain, *argument);
	return error ? EXIT_FAILED : EXIT_DONE;
}

/* As an export of all its JVMs would read. */
static int read_repository(const char *path, struct chain *chain, struct jfr_tally *tally)
{
	_cleanup_(archive_freep) struct archive *archive = NULL;
	_cleanup_(catalog_deinit) struct catalog catalog = {0};
	bool is_partial = false;

	if (archive_open_directory(path, &archive) || catalog_init(&catalog, archive) ||
	    catalog_select(&catalog, archive, &SELECT_ALL, &is_partial)) {
		tally->faults++;
		return 0;
	}
	if (catalog.jvms.count == 0)
		return log_error(0, "the repository %s holds no JVM", path);

	int error = chain_begin_input(chain, path)
			    ?: replay_catalog(archive, &catalog, &SELECT_ALL, chain, false,
					      &is_partial);

	tally->chunks += catalog.chunks.count;
	tally->faults += is_partial;
	/* Each damaged chunk has become a Gap of its own JVM. */
	return error ?: chain_end_chunk(chain) ?: chain_end_input(chain, NULL);
}

static int read_path(const char *path, unsigned threads, struct chain *chain,
		     struct jfr_tally *tally)
{
	if (text_equals(path, "-")) {
		if (!isatty(STDIN_FILENO))
			return jfr_read(STDIN_FILENO, "standard input", threads, chain, tally);
		tally->faults++;
		return log_error(0, "standard input is a terminal, not a recording");
	}

	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
		return read_repository(path, chain, tally);
	if (fd >= 0)
		return jfr_read(fd, path, threads, chain, tally);
	tally->faults++;
	return log_error(0, "cannot open %s: %m", path);
}

int inputs_read(const struct input_options *options, char *const *paths, size_t count,
		struct chain *chain)
{
	_cleanup_(progress_end) struct progress progress = {0};
	struct jfr_tally tally = {0};
	int error = 0;

	if (count > 1)
		progress_begin(&progress, "reading files", count);
	for (size_t i = 0; !error && i < count; progress.done = ++i)
		error = read_path(paths[i], options->threads, chain, &tally);
	if (!error && tally.chunks == 0)
		return EXIT_FAILED;
	error = error ?: chain_flush(chain);
	if (!error)
		return tally.faults ? EXIT_PARTIAL : EXIT_DONE;
	/* Our own stages have logged any other error; an extension may not have. */
	if (error == -ENOMEM)
		log_message("out of memory");
	else if (error != -EPIPE && options->extensions.count > 0)
		log_message("stopped by an extension or an output: %s", strerror(abs(error)));
	return EXIT_FAILED;
}
