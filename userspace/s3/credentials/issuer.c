#include "s3/credentials/issuer.h"

#include <ctype.h>
#include <jansson.h>

#include "s3/response.h"
#include "util/array.h"
#include "util/parse_time.h"
#include "util/text.h"

#define ANSWER_LIMIT (256 << 10)
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

struct exchange {
	const struct s3_source *source;
	struct http *http;
	struct buffer url, headers, body, answer;
	struct reason *reason;
};

static void exchange_deinit(struct exchange *exchange)
{
	buffer_deinit(&exchange->url);
	buffer_wipe(&exchange->headers);
	buffer_wipe(&exchange->body);
	buffer_wipe(&exchange->answer);
}

static int set_lease(struct s3_lease *lease, const char *id, const char *secret, const char *token,
		     const char *expiry, struct reason *reason)
{
	struct s3_keys *keys = &lease->keys;

	if (!s3_key_set(keys->id, id) || !s3_key_set(keys->secret, secret) ||
	    !s3_key_set(keys->token, token) || !*keys->id || !*keys->secret)
		return reason_set(reason, -EBADMSG, "the answer holds no keys");
	lease->expiry_ns = INT64_MAX;
	if (expiry && *expiry &&
	    (!isdigit((unsigned char)*expiry) || parse_time(expiry, 0, &lease->expiry_ns)))
		return reason_set(reason, -EBADMSG, "the answer's Expiration is not a time");
	return 0;
}

static int parse_xml(const char *xml, struct s3_lease *lease, struct reason *reason)
{
	_cleanup_(buffer_wipe) struct buffer id = {0}, secret = {0}, token = {0}, expiry = {0};

	return set_lease(lease, s3_response_text(xml, "AccessKeyId", &id),
			 s3_response_text(xml, "SecretAccessKey", &secret),
			 s3_response_text(xml, "SessionToken", &token),
			 s3_response_text(xml, "Expiration", &expiry), reason);
}

static const char *member_of(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

int s3_lease_parse(const char *answer, bool is_xml, struct s3_lease *lease, struct reason *reason)
{
	if (is_xml)
		return parse_xml(answer, lease, reason);

	_cleanup_(json_decrefp) json_t *object = json_loads(answer, 0, NULL);

	return set_lease(lease, member_of(object, "AccessKeyId"),
			 member_of(object, "SecretAccessKey"), member_of(object, "Token"),
			 member_of(object, "Expiration"), reason);
}

/* -ENOENT for a 404, and -EACCES for any other refusal. */
static int call(struct exchange *exchange, const char *method, const char *path, const char *name)
{
	exchange->url.size = 0;
	buffer_printf(&exchange->url, "%s%s", exchange->source->url, path);
	s3_append_escaped(&exchange->url, name, false);

	const struct http_request request = {
		.method = method,
		.url = buffer_string(&exchange->url),
		.headers = buffer_string(&exchange->headers),
		.body = {-1, buffer_string(&exchange->body), exchange->body.size},
		.response_limit = ANSWER_LIMIT,
		.is_local = exchange->source->kind != S3_SOURCE_WEB_IDENTITY,
	};

	if (!request.url || !request.headers || !request.body.bytes)
		return reason_set(exchange->reason, -ENOMEM, "out of memory");

	int status = http_perform(exchange->http, &request, &exchange->answer, exchange->reason);

	if (status < 0 || status == HTTP_OK)
		return MIN(status, 0);

	const struct s3_status told = s3_response_status(status, exchange->answer.data);

	reason_format(exchange->reason, "the request %s (%s)",
		      told.may_pass ? "failed" : "was refused", told.text);
	return told.may_pass ? -EAGAIN : status == 404 ? -ENOENT : -EACCES;
}

/* The token goes in the body, which no proxy logs. This request is not signed. */
static int ask_sts(struct exchange *exchange, const char *token)
{
	struct buffer *body = &exchange->body;

	buffer_append_string(&exchange->headers,
			     "Content-Type: application/x-www-form-urlencoded\n");
	buffer_append_string(body, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
	s3_append_escaped(body, exchange->source->role_arn, false);
	buffer_append_string(body, "&RoleSessionName=");
	s3_append_escaped(body, exchange->source->session_name, false);
	buffer_append_string(body, "&WebIdentityToken=");
	s3_append_escaped(body, token, false);
	return call(exchange, "POST", "", "");
}

static int ask_container(struct exchange *exchange, const char *token)
{
	buffer_append_string(&exchange->headers, "Accept: application/json\n");
	if (*token)
		buffer_printf(&exchange->headers, "Authorization: %s\n", token);
	return call(exchange, "GET", "", "");
}

static const char *first_line(struct buffer *answer)
{
	answer->data[strcspn(answer->data, "\r\n")] = '\0';
	return *answer->data && s3_is_word(answer->data) ? answer->data : NULL;
}

/* IMDSv2: a session, the name of the role, and then its keys. */
static int ask_instance(struct exchange *exchange)
{
	buffer_append_string(&exchange->headers, "X-aws-ec2-metadata-token-ttl-seconds: 60\n");

	int error = call(exchange, "PUT", "/latest/api/token", "");

	if (error)
		return error;
	if (!first_line(&exchange->answer))
		return reason_set(exchange->reason, -EBADMSG, "the answer is not an IMDSv2 token");
	exchange->headers.size = 0;
	buffer_printf(&exchange->headers, "X-aws-ec2-metadata-token: %s\n", exchange->answer.data);
	error = call(exchange, "GET", ROLES_PATH, "");
	if (error == -ENOENT || (!error && !first_line(&exchange->answer)))
		return reason_set(exchange->reason, -EACCES, "the instance has no IAM role");
	return error ?: call(exchange, "GET", ROLES_PATH, exchange->answer.data);
}

int s3_issuer_ask(const struct s3_source *source, const char *token, struct http *http,
		  struct s3_lease *lease, struct reason *reason)
{
	_cleanup_(exchange_deinit) struct exchange exchange = {source, http, .reason = reason};
	bool is_sts = source->kind == S3_SOURCE_WEB_IDENTITY;
	int error = is_sts				  ? ask_sts(&exchange, token)
		    : source->kind == S3_SOURCE_CONTAINER ? ask_container(&exchange, token)
							  : ask_instance(&exchange);

	return error ?: s3_lease_parse(exchange.answer.data, is_sts, lease, reason);
}
