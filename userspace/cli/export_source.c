/* Which JVMs of a repository an export is about, and their events. */
#include <inttypes.h>

#include "cli/export.h"
#include "s3/archive.h"
#include "s3/bucket.h"
#include "store/replay.h"
#include "store/repository.h"
#include "util/format.h"
#include "util/text.h"

#define MAX_NAMED_CHOICES 8

static bool has_file_per_jvm(const struct export_options *options)
{
	array_for_each(path, &options->outputs.paths)
		if (!strstr(*path, "%p") && !strstr(*path, "%t"))
			return false;
	return true;
}

static int ask_for_choice(const struct catalog *catalog, const char *what)
{
	_cleanup_(buffer_deinit) struct buffer choices = {0};
	size_t count = catalog->jvms.count;

	for (size_t i = count - MIN(count, MAX_NAMED_CHOICES); i < count; i++)
		buffer_printf(&choices, "%s%s (started %s)", choices.size ? ", " : "",
			      catalog->jvms.items[i].id,
			      format_time(catalog->jvms.items[i].start_ns).text);
	return log_error(EXIT_USAGE, "%zu JVMs %s; choose one with --jvm, --since or --until: %s%s",
			 count, what, count > MAX_NAMED_CHOICES ? "..., " : "",
			 buffer_string(&choices) ?: "");
}

static int check_choice(const struct export_source *source, const struct export_options *options,
			bool was_empty)
{
	const struct catalog *catalog = &source->catalog;
	const char *name = source->archive->name;

	if (was_empty && options->host)
		return log_error(EXIT_FAILED, "%s holds nothing from the host %s", name,
				 options->host);
	/* Of a bucket, only what may match was listed. */
	if (was_empty && !(s3_is_url(name) && selection_names_jvms(&options->selection)))
		return log_error(EXIT_FAILED, "the repository %s holds no JVM", name);
	if (catalog->jvms.count == 0)
		return log_error(EXIT_FAILED, "no JVM in %s matches; --list shows its JVMs", name);
	if (catalog->jvms.count > 1 && options->selection.jvm_id)
		return ask_for_choice(catalog, "have an id that starts like that");
	/* A recording tells the JVMs of one pid apart by itself. */
	if (catalog->jvms.count > 1 && options->selection.pid && !options->merge &&
	    !has_file_per_jvm(options))
		return ask_for_choice(catalog, "have had that pid");
	return EXIT_DONE;
}

static int open_archive(const struct export_options *options, struct archive **ret)
{
	const struct s3_archive_options remote = {options->repository, options->host,
						  &options->selection};

	if (s3_is_url(options->repository))
		return archive_open_s3(&remote, ret);
	return archive_open_directory(options->repository ?: REPOSITORY_DEFAULT_PATH, ret);
}

int export_source_open(struct export_source *source, const struct export_options *options)
{
	if (open_archive(options, &source->archive) ||
	    catalog_init(&source->catalog, source->archive))
		return EXIT_FAILED;

	bool was_empty = source->catalog.jvms.count == 0;

	if (catalog_select(&source->catalog, source->archive, &options->selection,
			   &source->is_partial))
		return EXIT_FAILED;
	if (!options->list)
		return check_choice(source, options, was_empty);
	if (s3_is_url(options->repository))
		archive_s3_correct_hosts(source->archive, &source->catalog);
	catalog_expect_first_breakdowns(&source->catalog, source->archive);
	return EXIT_DONE;
}

void export_source_deinit(struct export_source *source)
{
	catalog_deinit(&source->catalog);
	archive_free(take_ptr(source->archive));
}

int export_source_send(struct export_source *source, const struct selection *selection,
		       struct chain *chain)
{
	int error = replay_catalog(source->archive, &source->catalog, selection, chain, true,
				   &source->is_partial)
			    ?: chain_flush(chain);

	/* The stages have logged any other error. */
	if (error == -ENOMEM)
		log_message("out of memory");
	return error ? EXIT_FAILED : source->is_partial ? EXIT_PARTIAL : EXIT_DONE;
}
