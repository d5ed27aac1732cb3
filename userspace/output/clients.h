/* Who attached to a JVM. Each run of jcmd is a new process, so a client is a program and a user. */
#pragma once

#include "event/schema.h"
#include "util/array.h"
#include "util/buffer.h"

#define CLIENT_MAX_REQUESTS 6

/* Its texts are escaped. */
struct client {
	uint64_t key;
	char *program, *user;
	int64_t count, last_pid;
	bool has_many_pids;
	struct client_request {
		char *name;
		int64_t count;
	} requests[CLIENT_MAX_REQUESTS];
};

/* Zeroed, it is empty. */
struct clients {
	ARRAY(struct client) known;
	int64_t left_out; /* attaches by those that there was no room for */
};

int clients_add(struct clients *clients, const struct attach_event *event);
void clients_deinit(struct clients *clients);
/* "jattach (last pid 77, root): load libx.so 10 times, jcmd GC.run" */
void client_describe(struct buffer *out, const struct client *client);

/* Each is escaped. "jattach", "java Install" or "the JVM itself". */
void client_append_program(struct buffer *out, const struct attach_event *event);
/* Likewise, of any process's command line. */
void client_append_command(struct buffer *out, const char *command);
/* "root, login uid 1000"; nothing if it is not known. */
void client_append_user(struct buffer *out, int64_t uid, int64_t login_uid);
/* "jcmd GC.run" or "load libx.so", without further arguments. */
void client_append_request(struct buffer *out, const struct attach_event *event);
/* The same for all attaches of one client. */
uint64_t client_key(const struct attach_event *event);
