#include "output/merge.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "jfr/merge/merge.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

int merge_output_check(const struct output_options *options, struct reason *reason)
{
	const char *path = options->paths.count == 1 ? options->paths.items[0] : "";

	if (!text_ends_with(path, ".jfr") || strchr(path, '%'))
		return reason_set(reason, -EINVAL,
				  "--merge writes one file: give one -o FILE.jfr, without %%");
	return 0;
}

static bool is_same_file(int fd, int directory_fd, const char *name)
{
	struct stat input, output;

	return fstat(fd, &input) == 0 && fstatat(directory_fd, name, &output, 0) == 0 &&
	       input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static int open_files(struct merge_output *output, const char *recording,
		      const struct output_options *options)
{
	const char *path = options->paths.items[0];
	int fd = output->recording_fd = file_open_regular(AT_FDCWD, recording);
	struct reason reason;

	if (fd < 0)
		return log_error(fd, "cannot open %s: %s", recording,
				 fd == -EMEDIUMTYPE ? "it is not a regular file" : strerror(-fd));
	output->directory_fd = staged_file_open_directory(path, options->owner, &reason);
	if (output->directory_fd < 0)
		return log_error(output->directory_fd, "cannot write %s: %s", path, reason.text);
	if (is_same_file(fd, output->directory_fd, text_basename(path)))
		return log_error(-EINVAL, "%s is the recording itself; give -o another name", path);

	int error = staged_file_open(output->directory_fd, text_basename(path), options->owner,
				     options->group, &reason, &output->file);

	return error ? log_error(error, "cannot write %s: %s", path, reason.text) : 0;
}

int merge_output_open(struct merge_output *output, const char *recording,
		      const struct output_options *options, struct chain *chain)
{
	int error = open_files(output, recording, options);

	if (error)
		return error;

	const struct jfr_merge_options merge = {output->recording_fd,	 recording,
						options->paths.items[0], output->file,
						options->redact,	 &output->is_partial};

	return redact_stage_add(chain, options->redact) ?: jfr_merge_stage_add(chain, &merge);
}

void merge_output_deinit(struct merge_output *output)
{
	staged_file_free(output->file);
	closep(&output->recording_fd);
	closep(&output->directory_fd);
}
