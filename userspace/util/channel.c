#include "util/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "util/cleanup.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int channel_open(int *ret_one, int *ret_other)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	*ret_one = pair[0];
	*ret_other = pair[1];
	return 0;
}

int channel_send(int channel, const void *message, size_t size, int fd)
{
	union control control = {.bytes = {0}};
	struct msghdr packet = {.msg_iov = &(struct iovec){(void *)message, size}, .msg_iovlen = 1};

	if (fd >= 0) {
		control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(fd)),
						  .cmsg_level = SOL_SOCKET,
						  .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return sendmsg(channel, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int channel_receive(int channel, void *message, size_t size, int *ret_fd)
{
	union control control;
	struct msghdr packet = {
		.msg_iov = &(struct iovec){message, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC));
	_cleanup_close_ int fd = -1;

	if (received <= 0)
		return received == 0 || errno == ECONNRESET ? -EPIPE : -errno;
	if (CMSG_FIRSTHDR(&packet) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if ((size_t)received != size)
		return -EBADMSG;
	if (ret_fd)
		*ret_fd = take_fd(fd);
	return 0;
}
