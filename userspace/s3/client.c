#include "s3/client.h"

#include "s3/http.h"
#include "s3/signature.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define GET_TRIES 4
#define FIRST_PAUSE_US 200000
#define ERROR_LIMIT (1 << 20)
#define PAGE_LIMIT (16 << 20)
/* A page has up to 1,000 objects. */
#define MAX_PAGES 20000

struct call {
	const char *key; /* NULL for the bucket itself */
	const char *query;
	struct s3_hash body_hash;
	struct http_request http;
	struct s3_checksum checksum;
};

struct listing {
	struct s3_visitor visitor, *next;
	const char *prefix, *start;
	bool is_shallow;
};

int s3_client_init(struct s3_client *client, const struct s3_bucket *bucket,
		   struct s3_keyring *keyring, struct reason *reason)
{
	*client = (struct s3_client){bucket, keyring};
	return http_new(&bucket->certificates, reason, &client->http);
}

void s3_client_deinit(struct s3_client *client)
{
	http_free(take_ptr(client->http));
}

static void append_path(struct buffer *path, const struct s3_bucket *bucket, const char *key)
{
	buffer_printf(path, "%s%s", bucket->path, key || !*bucket->path ? "/" : "");
	if (key) {
		s3_append_escaped(path, bucket->prefix, true);
		s3_append_escaped(path, key, true);
	}
}

static int send_signed(struct s3_client *client, const struct call *call,
		       const struct s3_keys *keys, struct buffer *response, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer path = {0}, url = {0}, headers = {0};
	const struct s3_bucket *bucket = client->bucket;
	struct http_request request = call->http;
	struct reason cause;

	append_path(&path, bucket, call->key);
	if (!buffer_string(&path))
		return reason_set(reason, -ENOMEM, "out of memory");
	s3_sign(bucket, keys,
		&(struct s3_signed_request){request.method, path.data, call->query, call->body_hash,
					    time(NULL), call->checksum},
		&headers);
	buffer_printf(&url, "%s://%s%s%s%s", bucket->scheme, bucket->authority, path.data,
		      *call->query ? "?" : "", call->query);
	request.url = buffer_string(&url);
	request.headers = buffer_string(&headers);
	if (!request.url || !request.headers)
		return reason_set(reason, -ENOMEM, "out of memory");

	int status = http_perform(client->http, &request, response, &cause);

	if (status < 0)
		return reason_set(reason, status, "%s: %s", bucket->authority, cause.text);
	if (status == HTTP_OK)
		return 0;
	return s3_response_explain(
		status, response->data,
		bucket->source.kind == S3_SOURCE_VARIABLES ? NULL : bucket->source.name, reason);
}

static int perform(struct s3_client *client, const struct call *call, struct buffer *response,
		   struct reason *reason)
{
	struct s3_keys keys;

	for (bool is_first = true;; is_first = false) {
		int error = s3_keyring_get(client->keyring, client->http, &keys, reason)
				    ?: send_signed(client, call, &keys, response, reason);

		if (error != -EKEYEXPIRED || !is_first ||
		    !s3_keyring_discard(client->keyring, &keys))
			return error;
	}
}

int s3_put(struct s3_client *client, const char *key, struct http_body body, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer response = {0};
	struct call call = {key, "", .http = {"PUT", .body = body, .response_limit = ERROR_LIMIT}};
	int error = s3_hash_body(&body, &call.body_hash, &call.checksum);

	if (error)
		return reason_set(reason, error, "cannot read %s: %s", key, strerror(-error));
	error = perform(client, &call, &response, reason);
	/* A web server that answers everything with a page has stored nothing. */
	if (!error && strcasestr(response.data, "<html"))
		return reason_set(reason, -EBADMSG,
				  "the answer is a web page, not S3's; check AWS_ENDPOINT_URL");
	return error;
}

static int get(struct s3_client *client, const char *key, const char *query, size_t limit,
	       struct buffer *response, struct reason *reason)
{
	const struct call call = {key, query, s3_hash_bytes("", 0),
				  .http = {"GET", .response_limit = limit}};
	int error = perform(client, &call, response, reason);

	for (int tries = 1; error == -EAGAIN && tries < GET_TRIES; tries++) {
		usleep(FIRST_PAUSE_US << (tries - 1));
		error = perform(client, &call, response, reason);
	}
	return error;
}

int s3_get(struct s3_client *client, const char *key, size_t limit, struct buffer *content,
	   struct reason *reason)
{
	return get(client, key, "", limit, content, reason);
}

static int visit_relative(struct s3_visitor *visitor, const char *key, int64_t size,
			  struct reason *reason)
{
	struct listing *listing = container_of(visitor, struct listing, visitor);
	const char *relative = text_after(key, listing->prefix);

	if (!relative || !text_after(relative, listing->start))
		return 0;
	return listing->next->visit(listing->next, relative, size, reason);
}

/* Replaces the token with that of the next page. */
static int list_page(struct s3_client *client, struct listing *listing, struct buffer *token,
		     struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer query = {0}, page = {0};

	if (token->size) {
		buffer_append_string(&query, "continuation-token=");
		s3_append_escaped(&query, token->data, false);
		buffer_append_char(&query, '&');
	}
	if (listing->is_shallow)
		buffer_append_string(&query, "delimiter=%2F&");
	buffer_append_string(&query, "list-type=2&prefix=");
	s3_append_escaped(&query, listing->prefix, false);
	s3_append_escaped(&query, listing->start, false);
	if (!buffer_string(&query))
		return reason_set(reason, -ENOMEM, "out of memory");
	return get(client, NULL, query.data, PAGE_LIMIT, &page, reason)
		       ?: s3_response_read_page(page.data, &listing->visitor, token, reason);
}

int s3_list(struct s3_client *client, const char *start, bool is_shallow,
	    struct s3_visitor *visitor, struct reason *reason)
{
	struct listing listing = {
		{visit_relative}, visitor, client->bucket->prefix, start, is_shallow};
	_cleanup_(buffer_deinit) struct buffer token = {0};
	_cleanup_free_ char *landmark = NULL;

	for (int page = 1; page <= MAX_PAGES; page++) {
		int error = list_page(client, &listing, &token, reason);

		if (error || token.size == 0)
			return error;
		/* Brent's way to find a cycle. */
		if (text_equals(token.data, landmark))
			return reason_set(reason, -ELOOP, "the store's listing repeats itself");
		if (powerof2(page) && text_replace(&landmark, token.data))
			return reason_set(reason, -ENOMEM, "out of memory");
	}
	return reason_set(reason, -E2BIG, "the listing has more than %d pages", MAX_PAGES);
}
