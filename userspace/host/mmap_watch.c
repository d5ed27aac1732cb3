#include "host/mmap_watch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "host/cgroup_watch.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define RING_PAGES 32
/* After a wake-up we rest this long, so that a build's flood of mappings is read in batches. */
#define REST_NS (10 * NS_PER_MS)

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[PATH_MAX + 16]; /* padded, and then the time */
};

/* The events of one CPU share the ring of the first, which therefore stays open. */
struct cpu_ring {
	struct perf_event_mmap_page *page; /* NULL until the CPU has an event */
	int event;
};

/* The events, one per CPU, of the cgroup that has a path at present; or of the whole host. */
struct scope {
	uint64_t cgroup_id; /* 0 for none */
	ARRAY(int) events;
};

struct mmap_watch {
	struct mmap_listener *listener;
	struct loop *loop;
	const struct target_cgroups *cgroups;
	struct loop_source records, rest, cgroup_changes;
	int epoll_fd, changes_fd;
	bool is_confined;
	struct scope host;
	ARRAY(struct scope) scopes;   /* by the index in `cgroups` */
	ARRAY(struct cpu_ring) rings; /* by CPU */
};

DEFINE_CLEANUP(struct mmap_watch *, mmap_watch_free)

static size_t ring_size(void)
{
	return (RING_PAGES + 1) * sysconf(_SC_PAGESIZE);
}

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *bytes,
		     size_t size)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t start = position % ring->data_size, first = MIN(size, ring->data_size - start);

	memcpy(bytes, data + start, first);
	memcpy((char *)bytes + first, data, size - first);
}

static int deliver(struct mmap_watch *watch, const struct mmap2_record *record)
{
	if (record->header.type == PERF_RECORD_LOST)
		return watch->listener->lost(watch->listener);
	if (record->header.type != PERF_RECORD_MMAP2 || !record->inode || !record->pid)
		return 0;

	struct code_mapped mapped = {
		.pid = record->pid,
		.address = record->address,
		.size = record->size,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.path = record->path,
	};

	memcpy(&mapped.time_ns, (const char *)record + record->header.size - sizeof(mapped.time_ns),
	       sizeof(mapped.time_ns));
	return watch->listener->mapped(watch->listener, &mapped);
}

static int drain_ring(struct mmap_watch *watch, struct perf_event_mmap_page *ring)
{
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	int error = 0;

	while (!error && ring->data_tail < head) {
		struct mmap2_record record;

		copy_out(ring, ring->data_tail, &record.header, sizeof(record.header));

		size_t size = record.header.size;

		copy_out(ring, ring->data_tail, &record, MIN(size, sizeof(record)));
		__atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
		if (size <= sizeof(record))
			error = deliver(watch, &record);
	}
	return error;
}

int mmap_watch_drain(struct mmap_watch *watch)
{
	int error = 0;

	array_for_each(ring, &watch->rings)
		if (!error && ring->page)
			error = drain_ring(watch, ring->page);
	return error;
}

static int on_records(struct loop_source *source)
{
	struct mmap_watch *watch = container_of(source, struct mmap_watch, records);

	loop_remove(&watch->records);
	loop_set_timer(&watch->rest, clock_monotonic_ns() + REST_NS);
	return mmap_watch_drain(watch);
}

/* Asking a perf event whether it is readable clears that, so drain after listening again. */
static int on_rested(struct loop_source *source)
{
	struct mmap_watch *watch = container_of(source, struct mmap_watch, rest);

	return loop_add(watch->loop, &watch->records, watch->epoll_fd, on_records)
		       ?: mmap_watch_drain(watch);
}

static int open_event(struct scope *scope, int cgroup_fd, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	_cleanup_close_ int fd =
		syscall(SYS_perf_event_open, &attributes, cgroup_fd, cpu, -1,
			PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0));

	return fd < 0 ? -errno : array_push(&scope->events, fd) ?: take_fd(fd);
}

static int join_ring(struct mmap_watch *watch, struct cpu_ring *ring, int event)
{
	if (ring->page)
		return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->event) < 0 ? -errno : 0;

	_cleanup_close_ int kept = fcntl(event, F_DUPFD_CLOEXEC, 0);

	if (kept < 0)
		return -errno;

	void *page = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, kept, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct cpu_ring){page, take_fd(kept)};
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, ring->event, &(struct epoll_event){EPOLLIN}) <
	    0)
		return -errno;
	return 0;
}

static int open_scope(struct mmap_watch *watch, struct scope *scope, int cgroup_fd)
{
	for (size_t cpu = 0; cpu < watch->rings.count; cpu++) {
		int event = open_event(scope, cgroup_fd, cpu);
		int error = event < 0 ? event : join_ring(watch, &watch->rings.items[cpu], event);

		if (error && error != -ENODEV) /* an offline CPU */
			return error;
	}
	return 0;
}

static void close_scope(struct scope *scope)
{
	array_for_each(event, &scope->events)
		close(*event);
	array_deinit(&scope->events);
	scope->cgroup_id = 0;
}

static void close_all(struct mmap_watch *watch)
{
	loop_remove(&watch->cgroup_changes);
	closep(&watch->changes_fd);
	array_for_each(ring, &watch->rings) {
		if (!ring->page)
			continue;
		munmap(take_ptr(ring->page), ring_size());
		closep(&ring->event);
	}
	array_for_each(scope, &watch->scopes)
		close_scope(scope);
	close_scope(&watch->host);
}

/* Confining fails where cgroup v1 has the perf_event controller. */
static int watch_host(struct mmap_watch *watch)
{
	close_all(watch);
	watch->is_confined = false;
	return open_scope(watch, &watch->host, -1);
}

static bool file_begins_with(int directory_fd, const char *name, const char *start)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	return file_read_at(directory_fd, name, 4096, &text) == 0 && text_after(text.data, start);
}

static bool was_never_used(int cgroup_fd)
{
	return file_begins_with(cgroup_fd, "cgroup.events", "populated 0\n") &&
	       file_begins_with(cgroup_fd, "cpu.stat", "usage_usec 0\n");
}

/* Returns 1 if the path has a new cgroup in which something ran unheard, 0 if not, or -errno. */
static int follow_cgroup(struct mmap_watch *watch, const struct target_cgroup *cgroup,
			 struct scope *scope)
{
	_cleanup_close_ int fd = target_cgroup_open(cgroup);
	struct stat directory = {0};

	if (fd < 0 && fd != -ENOENT)
		return fd;
	if (fd >= 0 && fstat(fd, &directory) < 0)
		return -errno;
	if (directory.st_ino == scope->cgroup_id)
		return 0;
	close_scope(scope);
	if (fd < 0)
		return 0;
	scope->cgroup_id = directory.st_ino;

	int error = open_scope(watch, scope, fd);

	/* It has been removed again. */
	if (error && faccessat(fd, "cgroup.events", F_OK, 0) != 0)
		return 1;
	return error ?: !was_never_used(fd);
}

static int follow_cgroups(struct mmap_watch *watch)
{
	int has_missed = 0;

	for (size_t i = 0; i < watch->scopes.count; i++) {
		int result =
			follow_cgroup(watch, &watch->cgroups->items[i], &watch->scopes.items[i]);

		if (result < 0)
			return result;
		has_missed |= result;
	}
	return has_missed;
}

static int on_cgroup_changes(struct loop_source *source)
{
	struct mmap_watch *watch = container_of(source, struct mmap_watch, cgroup_changes);
	int came_and_went = cgroup_watch_read(source->fd, watch->cgroups);
	int has_missed = came_and_went < 0 ? came_and_went : follow_cgroups(watch);
	int error = mmap_watch_drain(watch);

	if (error)
		return error;
	error = has_missed < 0 ? watch_host(watch) : 0;
	if (error)
		return log_error(error, "cannot watch for new JVMs any more: %s", strerror(-error));
	return came_and_went || has_missed ? watch->listener->lost(watch->listener) : 0;
}

static int watch_cgroups(struct mmap_watch *watch)
{
	for (size_t i = 0; i < watch->cgroups->count; i++)
		if (array_push(&watch->scopes, (struct scope){0}))
			return -ENOMEM;
	watch->is_confined = true;
	watch->changes_fd = cgroup_watch_open(watch->cgroups);

	int result = watch->changes_fd < 0 ? watch->changes_fd : follow_cgroups(watch);

	return result < 0 ? result
			  : loop_add(watch->loop, &watch->cgroup_changes, watch->changes_fd,
				     on_cgroup_changes);
}

int mmap_watch_new(struct loop *loop, const struct targets *targets, struct mmap_listener *listener,
		   struct mmap_watch **ret)
{
	_cleanup_(mmap_watch_freep) struct mmap_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct mmap_watch){listener, loop, &targets->included, .changes_fd = -1};
	watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll_fd < 0)
		return -errno;
	for (int cpus = get_nprocs_conf(); cpus > 0; cpus--)
		if (array_push(&watch->rings, (struct cpu_ring){0}))
			return -ENOMEM;

	int error = targets->included.count && watch_cgroups(watch) == 0 ? 0 : watch_host(watch);

	error = error ?: loop_add_timer(loop, &watch->rest, on_rested);
	error = error ?: loop_add(loop, &watch->records, watch->epoll_fd, on_records);
	if (!error)
		*ret = take_ptr(watch);
	return error;
}

void mmap_watch_free(struct mmap_watch *watch)
{
	if (!watch)
		return;
	loop_remove(&watch->records);
	loop_remove(&watch->rest);
	close_all(watch);
	array_deinit(&watch->scopes);
	array_deinit(&watch->rings);
	closep(&watch->epoll_fd);
	free(watch);
}

bool mmap_watch_is_confined(const struct mmap_watch *watch)
{
	return watch->is_confined;
}
