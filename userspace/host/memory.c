#include "host/memory.h"

#include <fcntl.h>

#include "util/cleanup.h"
#include "util/text.h"

static ssize_t read_live(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	ssize_t done = address > INT64_MAX ? -1 : pread(memory->fd, bytes, size, address);

	return done > 0 ? done : done == 0 ? -ESRCH : -EFAULT;
}

int memory_open(const struct process *process, struct memory *ret)
{
	int fd = openat(process->dir_fd, "mem", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	*ret = (struct memory){.read = read_live, .fd = fd};
	return 0;
}

void memory_deinit(struct memory *memory)
{
	closep(&memory->fd);
}

static ssize_t read_some(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	return memory->read ? memory->read(memory, address, bytes, size) : -ESRCH;
}

int memory_read(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	ssize_t done = size ? read_some(memory, address, bytes, size) : 0;

	return done < 0 ? done : (size_t)done == size ? 0 : -EFAULT;
}

int memory_read_pointer(const struct memory *memory, uint64_t address, uint64_t *ret)
{
	return memory_read(memory, address, ret, sizeof(*ret));
}

int memory_read_string(const struct memory *memory, uint64_t address, size_t limit,
		       struct buffer *text)
{
	for (size_t total = 0;;) {
		char piece[256];
		ssize_t size = read_some(memory, address + total, piece, sizeof(piece));

		if (size < 0)
			return size;

		size_t length = strnlen(piece, size);

		buffer_append(text, piece, MIN(length, limit - total));
		total += length;
		if (total > limit)
			buffer_append_string(text, TEXT_CUT_MARK);
		if (total > limit || length < (size_t)size)
			return buffer_string(text) ? 0 : -ENOMEM;
	}
}
