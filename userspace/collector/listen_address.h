/* Where to serve HTTP: PORT, :PORT, IPV4:PORT or [IPV6]:PORT. With no address, on loopback. */
#pragma once

#include <netinet/in.h>

union listen_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct listen_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Returns 0 or -EINVAL. No name is looked up, and only localhost is known. */
int listen_address_parse(const char *text, union listen_address *ret);
struct listen_address_text listen_address_format(const union listen_address *address);
/* Returns a listening socket. Port 0 is replaced by the one that the kernel chose. */
int listen_address_open(union listen_address *address);
