#include "store/disk.h"

#include <sys/eventfd.h>

#include "util/cleanup.h"
#include "util/clock.h"

/* Beyond this, a chunk is left to its next write or to the kernel's own writeback. */
#define MAX_UNSYNCED 64
#define SWEEP_RETRY_NS (60 * NS_PER_S)

struct sync_job {
	struct job job;
	struct disk *disk;
	int fd;
};

static void run_sync(struct job *job)
{
	_cleanup_free_ struct sync_job *sync = container_of(job, struct sync_job, job);

	sync->disk->sync_start_ns = clock_monotonic_ns();
	fdatasync(sync->fd);
	close(sync->fd);
	sync->disk->sync_start_ns = 0;
	sync->disk->unsynced_count--;
}

/* Takes the descriptor. */
static void sync_later(struct disk *disk, int fd)
{
	struct sync_job *sync = disk->unsynced_count < MAX_UNSYNCED ? malloc(sizeof(*sync)) : NULL;

	if (!sync) {
		close(fd);
		return;
	}
	*sync = (struct sync_job){{run_sync}, disk, fd};
	disk->unsynced_count++;
	workers_submit(&disk->syncer, &sync->job);
}

static void run_writes(struct job *job)
{
	struct disk *disk = container_of(job, struct disk, write_job);
	bool is_intact = repository_is_intact(disk->repository);

	disk->error = is_intact ? 0 : repository_renew(disk->repository);
	disk->was_renewed = !is_intact && !disk->error;

	bool is_complete = !disk->error;

	array_for_each(check, &disk->checks) {
		check->is_gone = chunk_file_is_gone(disk->repository, check->ref);
		is_complete &= !check->is_gone;
	}
	array_for_each(write, &disk->writes) {
		disk->write_start_ns = clock_monotonic_ns();
		(*write)->error = (*write)->error ?: disk->error;

		int fd = chunk_write_run(*write, disk->repository);

		if (fd >= 0)
			sync_later(disk, fd);
		is_complete &= fd >= 0;
	}
	if (is_complete && disk->heartbeat_ns)
		disk->error = repository_write_heartbeat(disk->repository, disk->heartbeat_ns);
	disk->write_start_ns = 0;
	disk->is_writing = false;
	eventfd_write(disk->done_fd, 1);
}

static void run_sweep(struct job *job)
{
	struct disk *disk = container_of(job, struct disk, sweep_job);

	if (retention_apply(disk->repository, &disk->limits, &disk->swept))
		disk->swept = (struct retention_result){0, clock_wall_ns() + SWEEP_RETRY_NS};
	disk->is_sweeping = false;
}

int disk_init(struct disk *disk, struct repository *repository)
{
	*disk = (struct disk){
		.repository = repository,
		.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.writer = WORKERS(1),
		.syncer = WORKERS(1),
		.sweeper = WORKERS(1),
		.write_job.run = run_writes,
		.sweep_job.run = run_sweep,
	};
	return disk->done_fd < 0 ? -errno : 0;
}

void disk_deinit(struct disk *disk)
{
	workers_wait(&disk->writer);
	workers_wait(&disk->syncer);
	workers_wait(&disk->sweeper);
	array_deinit(&disk->writes);
	array_deinit(&disk->checks);
	closep(&disk->done_fd);
}

int64_t disk_waited_ns(const struct disk *disk)
{
	int64_t write_ns = disk->write_start_ns, sync_ns = disk->sync_start_ns;
	int64_t now_ns = clock_monotonic_ns();

	return now_ns - MIN(write_ns ?: now_ns, sync_ns ?: now_ns);
}

void disk_start_writing(struct disk *disk)
{
	disk->write_start_ns = clock_monotonic_ns();
	disk->is_writing = true;
	workers_submit(&disk->writer, &disk->write_job);
}

void disk_start_sweeping(struct disk *disk)
{
	disk->is_sweeping = true;
	workers_submit(&disk->sweeper, &disk->sweep_job);
}
