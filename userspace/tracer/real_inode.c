#include "tracer/real_inode.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/channel.h"
#include "util/cleanup.h"

/* The loop and the helpers share the one map. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Before Linux 6.1 an iterator cannot be kept to one process, and walks them all. */
static int open_iterator(int program_fd, pid_t pid)
{
	union bpf_iter_link_info scope = {.task.pid = pid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	_cleanup_close_ int link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);

	if (link < 0)
		link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, NULL);
	return link < 0 ? link : bpf_iter_create(link);
}

static int read_iterator(int iterator, struct real_inode *ret)
{
	ssize_t size;

	do
		size = read(iterator, ret, sizeof(*ret));
	while (size < 0 && (errno == EAGAIN || errno == EINTR));
	return size == sizeof(*ret) ? 0 : size < 0 ? -errno : -ESRCH;
}

int real_inode_at(struct inode_finder finder, pid_t pid, uint64_t address, struct real_inode *ret)
{
	_cleanup_close_ int iterator = open_iterator(finder.program_fd, pid);
	const struct wanted_mapping wanted = {address, pid};

	if (iterator < 0)
		return iterator;
	pthread_mutex_lock(&lock);

	int error = bpf_map_update_elem(finder.wanted_fd, &(uint32_t){0}, &wanted, BPF_ANY)
			    ?: read_iterator(iterator, ret);

	pthread_mutex_unlock(&lock);
	return error;
}

static _Noreturn void map_and_wait(int file_fd, int channel)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file_fd, 0);
	int64_t address = page == MAP_FAILED ? -errno : (intptr_t)page;

	channel_send(channel, &address, sizeof(address), -1);
	for (;;)
		pause();
}

/* A child maps the file: mmap() may ask the file system while it locks all of our memory. */
int real_inode_of(struct inode_finder finder, int file_fd, struct real_inode *ret)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	int error = channel_open(&ours, &theirs);
	/* Not fork(), whose handlers are for a process's own threads. */
	pid_t child = error ? -1 : syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	int64_t address;

	if (child < 0)
		return error ?: -errno;
	if (child == 0)
		map_and_wait(file_fd, theirs);
	closep(&theirs);
	error = channel_receive(ours, &address, sizeof(address), NULL);
	error = error ?: address < 0 ? address : real_inode_at(finder, child, address, ret);
	kill(child, SIGKILL);
	waitpid(child, NULL, __WCLONE);
	return error;
}
