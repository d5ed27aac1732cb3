#include "output/clients.h"

#include <inttypes.h>

#include "event/instrument.h"
#include "output/wrap.h"

#define MAX_CLIENTS 16
#define WIDEST_WORD 40

static const char *next_word(const char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

/* Of the first word, up to one of `ends`. */
static void append_file_name(struct buffer *out, const char *text, const char *ends)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};
	const char *end = text + strcspn(text, ends), *slash = memrchr(text, '/', end - text);
	const char *start = slash && slash + 1 < end ? slash + 1 : text;

	text_append_escaped(&name, start, end - start);
	wrap_append_cut(out, name.data, name.size, WIDEST_WORD, true);
	out->failed |= name.failed;
}

static const char *find_main(const char *arguments)
{
	static const char *const with_value[] = {"-cp ",	 "-classpath ",	   "--class-path ",
						 "-p ",		 "--module-path ", "--add-modules ",
						 "--add-opens ", "--add-exports "};

	for (; *arguments == '-' || *arguments == '@'; arguments = next_word(arguments))
		for (size_t i = 0; i < ARRAY_SIZE(with_value); i++)
			if (text_after(arguments, with_value[i])) {
				arguments = next_word(arguments);
				break;
			}
	return arguments;
}

void client_append_command(struct buffer *out, const char *command)
{
	size_t start = out->size;

	/* A name in brackets stands for a command line that could not be read. */
	if (*command == '[' && text_ends_with(command, "]")) {
		text_append_escaped(out, command + 1, strlen(command) - 2);
		return;
	}
	append_file_name(out, command, " ");
	if (!buffer_string(out) || !text_equals(out->data + start, "java"))
		return;

	const char *main = find_main(next_word(command));

	if (*main) {
		buffer_append_char(out, ' ');
		append_file_name(out, main, " ");
	}
}

void client_append_program(struct buffer *out, const struct attach_event *event)
{
	const char *command = value_as_string(event->clientCommand);

	if (value_is_true(event->self))
		buffer_append_string(out, value_as_integer(event->clientPid) ==
							  value_as_integer(event->pid)
						  ? "the JVM itself"
						  : "a child of the JVM");
	else if (command && *command && !text_equals(command, "***"))
		client_append_command(out, command);
	else
		buffer_append_string(out, event->clientPid.kind ? "a client" : "an unknown client");
}

/* By number: a name would take a look-up that can hang, and may be another in a container. */
static void append_uid(struct buffer *out, int64_t uid)
{
	if (uid == 0)
		buffer_append_string(out, "root");
	else
		buffer_printf(out, "uid %" PRId64, uid);
}

void client_append_user(struct buffer *out, int64_t uid, int64_t login_uid)
{
	if (uid == UNKNOWN)
		return;
	append_uid(out, uid);
	if (login_uid == UNKNOWN || login_uid == uid)
		return;
	buffer_append_string(out, ", login ");
	append_uid(out, login_uid);
}

void client_append_request(struct buffer *out, const struct attach_event *event)
{
	const char *operation = value_as_string(event->operation) ?: "(unnamed)";
	const char *arguments = value_as_string(event->arguments) ?: "";
	bool is_load = text_equals(operation, "load");

	append_file_name(out, operation, " ");
	if (is_load && text_after(arguments, INSTRUMENT_NAME " "))
		arguments = next_word(next_word(arguments));
	if (*arguments && (is_load || text_equals(operation, "jcmd"))) {
		buffer_append_char(out, ' ');
		append_file_name(out, arguments, " =");
	}
}

uint64_t client_key(const struct attach_event *event)
{
	_cleanup_(buffer_deinit) struct buffer program = {0};

	client_append_program(&program, event);
	return value_hash(
		value_hash(hash_bytes(HASH_SEED, program.data, program.size), event->clientUid),
		event->clientLoginUid);
}

static int add_client(struct clients *clients, uint64_t key, const struct attach_event *event)
{
	_cleanup_(buffer_deinit) struct buffer program = {0}, user = {0};

	client_append_program(&program, event);
	client_append_user(&user, value_as_integer(event->clientUid),
			   value_as_integer(event->clientLoginUid));
	if (!buffer_string(&program) || !buffer_string(&user))
		return -ENOMEM;

	struct client *client = array_append(&clients->known);

	if (!client)
		return -ENOMEM;
	*client = (struct client){key, buffer_take_string(&program), buffer_take_string(&user),
				  .last_pid = value_as_integer(event->clientPid)};
	return 0;
}

static int count_request(struct client *client, const struct attach_event *event)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};

	client_append_request(&name, event);
	if (!buffer_string(&name))
		return -ENOMEM;
	for (size_t i = 0; i < CLIENT_MAX_REQUESTS; i++) {
		struct client_request *request = &client->requests[i];

		if (request->name && !text_equals(request->name, name.data))
			continue;
		request->name = request->name ?: buffer_take_string(&name);
		request->count++;
		break;
	}
	return 0;
}

int clients_add(struct clients *clients, const struct attach_event *event)
{
	uint64_t key = client_key(event);
	struct client *client = array_find(known, &clients->known, known->key == key);
	int64_t pid = value_as_integer(event->clientPid);

	if (!client && clients->known.count == MAX_CLIENTS) {
		clients->left_out++;
		return 0;
	}
	if (!client) {
		if (add_client(clients, key, event) != 0)
			return -ENOMEM;
		client = &clients->known.items[clients->known.count - 1];
	}
	client->count++;
	client->has_many_pids |= take_value(client->last_pid, pid) != pid;
	return count_request(client, event);
}

void clients_deinit(struct clients *clients)
{
	array_for_each(client, &clients->known) {
		free(client->program);
		free(client->user);
		for (size_t i = 0; i < CLIENT_MAX_REQUESTS; i++)
			free(client->requests[i].name);
	}
	array_deinit(&clients->known);
}

void client_describe(struct buffer *out, const struct client *client)
{
	int64_t rest = client->count;

	buffer_append_string(out, client->program);
	if (client->last_pid != UNKNOWN)
		buffer_printf(out, " (%spid %" PRId64 "%s%s)", client->has_many_pids ? "last " : "",
			      client->last_pid, *client->user ? ", " : "", client->user);
	for (size_t i = 0; i < CLIENT_MAX_REQUESTS && client->requests[i].name; i++) {
		const struct client_request *request = &client->requests[i];

		buffer_printf(out, "%s%s", i ? ", " : ": ", request->name);
		if (request->count > 1)
			buffer_printf(out, " %" PRId64 " times", request->count);
		rest -= request->count;
	}
	if (rest > 0)
		buffer_printf(out, ", and %" PRId64 " more", rest);
}
