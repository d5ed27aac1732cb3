#include "tracer/records/queue.h"

#include <bpf/libbpf.h>

/* Fetching stops here, so that a flood of records fills the ring and not our memory. */
#define QUEUE_LIMIT (16 << 20)
#define QUEUE_KEPT (256 << 10)

struct queued {
	size_t text_size;
	struct record record;
	char texts[];
};

static size_t queued_size(size_t text_size)
{
	return sizeof(struct queued) + roundup(text_size, _Alignof(struct queued));
}

static int enqueue(void *context, void *bytes, size_t size)
{
	struct buffer *queue = context;
	size_t text_size = size - sizeof(struct record);

	if (!buffer_reserve(queue, queued_size(text_size)))
		return -ENOMEM;

	char *slot = queue->data + queue->size;

	memcpy(slot, &text_size, sizeof(text_size));
	memcpy(slot + offsetof(struct queued, record), bytes, size);
	queue->size += queued_size(text_size);
	return queue->size < QUEUE_LIMIT ? 0 : -EAGAIN;
}

int record_queue_init(struct record_queue *queue, int ring_fd, struct reporter *reporter)
{
	queue->reporter = reporter;
	queue->ring = ring_buffer__new(ring_fd, enqueue, &queue->bytes, NULL);
	return queue->ring ? 0 : -errno;
}

void record_queue_deinit(struct record_queue *queue)
{
	ring_buffer__free(queue->ring);
	buffer_deinit(&queue->bytes);
}

bool record_queue_fetch(struct record_queue *queue)
{
	int result = queue->bytes.size < QUEUE_LIMIT ? ring_buffer__consume(queue->ring) : -EAGAIN;

	if (result < 0 && result != -EAGAIN)
		reporter_check(queue->reporter, result);
	return result >= 0;
}

int record_queue_append(struct record_queue *queue, const struct record *record)
{
	const struct queued *queued = container_of(record, struct queued, record);

	buffer_append(&queue->bytes, queued, queued_size(queued->text_size));
	return queue->bytes.failed ? -ENOMEM : 0;
}

const struct record *record_queue_next(const struct record_queue *queue,
				       const struct record *previous)
{
	const struct queued *before =
		previous ? container_of(previous, struct queued, record) : NULL;
	size_t offset =
		before ? (const char *)before - queue->bytes.data + queued_size(before->text_size)
		       : 0;

	if (offset >= queue->bytes.size)
		return NULL;
	return &((const struct queued *)(queue->bytes.data + offset))->record;
}

struct cursor record_queue_texts(const struct record *record)
{
	const struct queued *queued = container_of(record, struct queued, record);

	return cursor_over(queued->texts, queued->text_size);
}

void record_queue_clear(struct record_queue *queue)
{
	queue->bytes.size = 0;
	if (queue->bytes.capacity > QUEUE_KEPT)
		buffer_deinit(&queue->bytes);
}
