#include "collector/json_log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "collector/line_queue.h"
#include "event/forward.h"
#include "event/gap.h"
#include "output/json.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/staged_file.h"
#include "util/text.h"

#define QUEUE_LIMIT (2 << 20)

struct json_log {
	struct jvmsnoop_stage stage;
	const char *path; /* NULL unless it writes to a file */
	uid_t owner;
	struct line_queue *queue;
	struct buffer line;
};

static struct json_log *json_log_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct json_log, stage);
}

static void describe_loss(struct buffer *out, int64_t count, int64_t since_ns)
{
	const struct gap gap = {GAP_OUTPUT_BLOCKED, MAX(clock_wall_ns() - since_ns, 0), count,
				"the reader of these lines was too slow; the repository has them",
				.scope = GAP_OF_ALL_JVMS};

	json_append_event(out, &event_types[EVENT_gap],
			  gap_to_event(&gap, since_ns, UNKNOWN, NULL).values);
}

static int json_log_take(struct forward_sink *sink, const struct jvmsnoop_value *values)
{
	struct json_log *log = json_log_of(sink->stage);

	log->line.size = 0;
	json_append_event(&log->line, sink->type, values);
	line_queue_put(log->queue, &log->line);
	return 0;
}

static int json_log_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			 struct jvmsnoop_sink **ret)
{
	if (event_origin_of(type) != ORIGIN_NEWS)
		return jvmsnoop_open(stage->next, type, ret);
	return forward_sink_open(stage, type, json_log_take, sizeof(struct forward_sink), ret);
}

static int json_log_idle(struct jvmsnoop_stage *stage)
{
	line_queue_push(json_log_of(stage)->queue);
	return 0;
}

static void json_log_free(struct jvmsnoop_stage *stage)
{
	struct json_log *log = json_log_of(stage);

	line_queue_free(log->queue);
	buffer_deinit(&log->line);
	free(log);
}

static bool is_still_named(int directory_fd, const char *name, int fd)
{
	_cleanup_(closedirp) DIR *listing = file_open_listing(directory_fd, ".");
	char folder[PATH_MAX] = "", path[PATH_MAX] = "";

	/* This waits for an unlink() that has lowered the count, but has yet to drop the name. */
	if (listing)
		(void)readdir(listing);
	if (readlink(file_path_of_fd(directory_fd).text, folder, sizeof(folder) - 1) < 0 ||
	    readlink(file_path_of_fd(fd).text, path, sizeof(path) - 1) < 0)
		return false;

	const char *rest = text_after(path, folder[1] ? folder : "");

	return rest && *rest == '/' && text_equals(rest + 1, name);
}

/*
 * We append in place, so a hard link that another user made would steer us too. That user may
 * remove it once we have opened it, so the one link that is counted must be shown to be ours.
 */
static bool may_be_users_link(int directory_fd, const char *name, int fd)
{
	struct stat directory, file;

	if (fstat(directory_fd, &directory) < 0 || fstat(fd, &file) < 0)
		return true;
	if ((directory.st_uid == 0 || directory.st_uid == geteuid()) &&
	    !(directory.st_mode & (S_IWGRP | S_IWOTH)))
		return false;
	return file.st_nlink > 1 || !is_still_named(directory_fd, name, fd);
}

/* Once we have given up our capabilities, only the group's right lets us open it again. */
static void give_away(int fd, const char *path, uid_t owner)
{
	if (fchown(fd, owner, getegid()) < 0 || fchmod(fd, 0620) < 0)
		log_message("cannot give %s to user %u: %m", path, owner);
}

static int open_or_create(int directory_fd, const char *path, uid_t owner)
{
	const int flags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	const char *name = text_basename(path);
	struct stat status;
	int fd = openat(directory_fd, name, flags | O_CREAT | O_EXCL, 0600);

	if (fd >= 0 && owner)
		give_away(fd, path, owner);
	if (fd >= 0 || errno != EEXIST)
		return fd;
	/* With O_CREAT, the kernel refuses another user's file in /tmp, even one that we gave. */
	if (owner) {
		fd = openat(directory_fd, name, flags);
		if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == owner)
			return fd;
		closep(&fd);
	}
	return openat(directory_fd, name, flags | O_CREAT, 0600);
}

static int open_file(const char *path, uid_t owner)
{
	struct reason reason;
	_cleanup_close_ int directory_fd = staged_file_open_directory(path, 0, &reason);

	if (directory_fd < 0)
		return log_error(directory_fd, "cannot write %s: %s", path, reason.text);

	_cleanup_close_ int fd = open_or_create(directory_fd, path, owner);

	if (fd < 0 && errno == ELOOP)
		return log_error(-ELOOP,
				 "cannot write %s: it is a symbolic link; name the file itself",
				 path);
	if (fd < 0 && errno == EROFS && getenv("LOGS_DIRECTORY"))
		return log_error(
			-EROFS,
			"cannot write %s: %m; put it in %s, or add its directory to the unit's ReadWritePaths",
			path, getenv("LOGS_DIRECTORY"));
	if (fd < 0)
		return log_error(-errno, "cannot write %s: %m", path);
	if (may_be_users_link(directory_fd, text_basename(path), fd))
		return log_error(
			-EMLINK,
			"cannot write %s: it is a hard link that another user may have made; choose another name",
			path);
	return take_fd(fd);
}

int json_log_stage_add(struct chain *chain, const char *path, uid_t owner)
{
	struct json_log initial = {{.free = json_log_free, .flags = JVMSNOOP_STAGE_ORDERED},
				   text_equals(path, "-") ? NULL : path,
				   owner};
	struct json_log *log = chain_add(chain, initial);

	if (!log || !path)
		return log ? 0 : -ENOMEM;

	const struct line_queue_options options = {log->path ?: "standard output", QUEUE_LIMIT,
						   describe_loss};
	_cleanup_close_ int fd = log->path ? open_file(path, owner) : -1;

	if (log->path && fd < 0)
		return fd;
	log->stage.open = json_log_open;
	log->stage.idle = json_log_idle;
	return line_queue_new(&options, log->path ? fd : STDOUT_FILENO, &log->queue);
}

void json_log_reopen(struct jvmsnoop_stage *stage)
{
	struct json_log *log = json_log_of(stage);
	_cleanup_close_ int fd = log->path ? open_file(log->path, log->owner) : -1;

	if (fd >= 0 && line_queue_switch(log->queue, fd))
		log_message("cannot reopen %s: %m", log->path);
}
