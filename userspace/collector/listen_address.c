#include "collector/listen_address.h"

#include <arpa/inet.h>

#include "util/cleanup.h"
#include "util/parse.h"
#include "util/text.h"

#define BACKLOG 128

int listen_address_parse(const char *text, union listen_address *ret)
{
	const char *colon = strrchr(text, ':');
	size_t size = colon ? colon - text : 0;
	bool is_v6 = size >= 2 && text[0] == '[' && text[size - 1] == ']';
	union listen_address address;
	char host[INET6_ADDRSTRLEN + 2];
	uint64_t port;

	if (size >= sizeof(host) ||
	    parse_unsigned(colon ? colon + 1 : text, UINT16_MAX, &port) != 0)
		return -EINVAL;
	snprintf(host, sizeof(host), "%.*s", (int)size - 2 * is_v6, text + is_v6);
	if (is_v6) {
		address.v6 =
			(struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
		if (inet_pton(AF_INET6, host, &address.v6.sin6_addr) != 1)
			return -EINVAL;
	} else {
		address.v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
		if (*host && !text_equals(host, "localhost") &&
		    inet_pton(AF_INET, host, &address.v4.sin_addr) != 1)
			return -EINVAL;
	}
	*ret = address;
	return 0;
}

struct listen_address_text listen_address_format(const union listen_address *address)
{
	struct listen_address_text result;
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		snprintf(result.text, sizeof(result.text), "[%s]:%u",
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
	else
		snprintf(result.text, sizeof(result.text), "%s:%u",
			 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
	return result;
}

int listen_address_open(union listen_address *address)
{
	int family = address->any.sa_family;
	socklen_t size = family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
	_cleanup_close_ int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, &address->any, size) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, &address->any, &size) < 0)
		return -errno;
	return take_fd(fd);
}
