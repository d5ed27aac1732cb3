#include "host/mmap_watch.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "util/cleanup.h"
#include "util/clock.h"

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

struct mmap_watch {
	struct mmap_listener *listener;
	struct loop *loop;
	struct loop_source records, rest;
	int epoll_fd;
	bool is_confined;
	ARRAY(int) events;
	ARRAY(struct perf_event_mmap_page *) rings;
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
		error = error ?: drain_ring(watch, *ring);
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

static int open_event(struct mmap_watch *watch, int cgroup_fd, int cpu)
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

	return fd < 0 ? -errno : array_push(&watch->events, fd) ?: take_fd(fd);
}

static int add_ring(struct mmap_watch *watch, int event)
{
	void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (ring == MAP_FAILED)
		return -errno;
	if (array_push(&watch->rings, ring)) {
		munmap(ring, ring_size());
		return -ENOMEM;
	}
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, event, &(struct epoll_event){EPOLLIN}) < 0)
		return -errno;
	return 0;
}

/* The events of one CPU, one per cgroup, share a ring. */
static int watch_cpu(struct mmap_watch *watch, const struct targets *targets, int cpu)
{
	int first = open_event(watch, watch->is_confined ? targets->included.items[0].fd : -1, cpu);
	int error = first < 0 ? first : add_ring(watch, first);

	for (size_t i = 1; !error && watch->is_confined && i < targets->included.count; i++) {
		int event = open_event(watch, targets->included.items[i].fd, cpu);

		if (event < 0)
			return event;
		if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first) < 0)
			return -errno;
	}
	return error == -ENODEV ? 0 : error; /* an offline CPU */
}

static void close_events(struct mmap_watch *watch)
{
	array_for_each(ring, &watch->rings)
		munmap(*ring, ring_size());
	array_for_each(event, &watch->events)
		close(*event);
	array_deinit(&watch->rings);
	array_deinit(&watch->events);
}

static int open_events(struct mmap_watch *watch, const struct targets *targets, bool confined)
{
	int error = 0;

	close_events(watch);
	watch->is_confined = confined;
	for (int cpu = 0; !error && cpu < get_nprocs_conf(); cpu++)
		error = watch_cpu(watch, targets, cpu);
	return error;
}

int mmap_watch_new(struct loop *loop, const struct targets *targets, struct mmap_listener *listener,
		   struct mmap_watch **ret)
{
	_cleanup_(mmap_watch_freep) struct mmap_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	watch->loop = loop;
	watch->listener = listener;
	watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll_fd < 0)
		return -errno;

	/* Confining fails where cgroup v1 has the perf_event controller. */
	bool confined = targets->included.count > 0 && open_events(watch, targets, true) == 0;
	int error = confined ? 0 : open_events(watch, targets, false);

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
	close_events(watch);
	closep(&watch->epoll_fd);
	free(watch);
}

bool mmap_watch_is_confined(const struct mmap_watch *watch)
{
	return watch->is_confined;
}
