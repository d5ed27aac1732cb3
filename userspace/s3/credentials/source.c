#include "s3/credentials/source.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>

#include "s3/credentials/shared_file.h"
#include "util/array.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/text.h"

#define ECS_HOST "169.254.170.2"
#define INSTANCE_URL "http://169.254.169.254"
#define INSTANCE_VARIABLE "JVMSNOOP_INSTANCE_METADATA"
#define TOKEN_FILE_LIMIT (64 << 10)

static const char *url_of(struct s3_settings *settings, const struct s3_endpoint *endpoint)
{
	return s3_settings_format(settings, "%s://%s%s", endpoint->scheme, endpoint->authority,
				  endpoint->path);
}

static bool choose_file(struct s3_source *source, struct s3_settings *settings, const char *name)
{
	source->path = s3_settings_text(settings, name);
	source->path_variable = name;
	return source->path;
}

static bool choose_variables(struct s3_source *source, struct s3_settings *settings)
{
	source->key_id = s3_settings_word(settings, "AWS_ACCESS_KEY_ID");
	source->secret = s3_settings_word(settings, "AWS_SECRET_ACCESS_KEY");
	if (!source->key_id && !source->secret)
		return false;
	source->name = "the AWS_* variables";
	source->token = s3_settings_word(settings, "AWS_SESSION_TOKEN");
	if (!source->key_id || !source->secret)
		s3_settings_fail(settings, -EINVAL, "%s is not set, though %s is",
				 source->secret ? "AWS_ACCESS_KEY_ID" : "AWS_SECRET_ACCESS_KEY",
				 source->secret ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
	return true;
}

static bool choose_web_identity(struct s3_source *source, struct s3_settings *settings,
				const char *region)
{
	struct s3_endpoint sts = {"https", .path = ""};

	if (!choose_file(source, settings, "AWS_WEB_IDENTITY_TOKEN_FILE"))
		return false;
	if (!s3_settings_endpoint(settings, "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL", &sts))
		sts.authority =
			s3_settings_format(settings, "sts.%s.%s", region, s3_amazon_domain(region));
	source->kind = S3_SOURCE_WEB_IDENTITY;
	source->name = s3_settings_format(settings, "STS at %s", sts.authority);
	source->url = s3_settings_format(settings, "%s/", url_of(settings, &sts));
	source->role_arn = s3_settings_word(settings, "AWS_ROLE_ARN");
	source->session_name = s3_settings_word(settings, "AWS_ROLE_SESSION_NAME") ?: "jvmsnoop";
	if (!source->role_arn)
		s3_settings_fail(settings, -EINVAL,
				 "AWS_ROLE_ARN is not set, though AWS_WEB_IDENTITY_TOKEN_FILE is");
	return true;
}

/* A file or a profile that was named must be there. The usual ones need not. */
static bool choose_shared_file(struct s3_source *source, struct s3_settings *settings)
{
	const char *profile = s3_settings_text(settings, "AWS_PROFILE");
	const char *home = s3_settings_text(settings, "HOME");
	bool is_named = choose_file(source, settings, "AWS_SHARED_CREDENTIALS_FILE") || profile;
	const char *in_home = source->path ? text_after(source->path, "~/") : ".aws/credentials";
	struct s3_proof proof;

	if (in_home && home)
		source->path = s3_settings_format(settings, "%s/%s", home, in_home);
	if (!source->path && is_named)
		s3_settings_fail(
			settings, -EINVAL,
			"AWS_PROFILE needs AWS_SHARED_CREDENTIALS_FILE, as HOME is not set");
	if (!source->path)
		return false;
	source->kind = S3_SOURCE_SHARED_FILE;
	source->profile = profile ?: "default";
	source->name = s3_settings_format(settings, "[%s] in %s", source->profile, source->path);
	if (is_named)
		return true;

	int error = s3_source_read_proof(source, &proof);

	explicit_bzero(&proof, sizeof(proof));
	/* Under another user's HOME, as after su or setpriv, it is not ours. */
	return error != -ENOENT && error != -ENOTDIR && error != -ENOKEY && error != -EACCES;
}

/* This machine, or the agent of ECS or EKS on it. */
static bool is_on_this_host(const char *authority)
{
	static const char *const hosts[] = {"localhost", "[::1]", ECS_HOST, "169.254.170.23",
					    "[fd00:ec2::23]"};
	int size = *authority == '[' ? strcspn(authority, "]") + 1 : strcspn(authority, ":");
	struct in_addr address;
	char host[32];

	snprintf(host, sizeof(host), "%.*s", size, authority);
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		if (strcasecmp(host, hosts[i]) == 0)
			return true;
	return inet_pton(AF_INET, host, &address) == 1 &&
	       ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool choose_container(struct s3_source *source, struct s3_settings *settings)
{
	const char *relative = s3_settings_word(settings, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
	const char *url =
		relative ? s3_settings_format(settings, "http://" ECS_HOST "%s", relative)
			 : s3_settings_word(settings, "AWS_CONTAINER_CREDENTIALS_FULL_URI");

	if (!url)
		return false;

	const char *plain = text_after(url, "http://");
	const char *authority = plain ?: text_after(url, "https://") ?: "";
	int size = strspn(authority, S3_NAME_BYTES ":[]");
	const char *host = s3_settings_format(settings, "%.*s", size, authority);

	if (relative && *relative != '/')
		s3_settings_fail(settings, -EINVAL,
				 "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI starts with a slash");
	if (!size || !strchr("/?", authority[size]) || (plain && !is_on_this_host(host)))
		s3_settings_fail(settings, -EINVAL,
				 "AWS_CONTAINER_CREDENTIALS_FULL_URI takes an https:// URL, or an "
				 "http:// URL on loopback or of the agent of ECS or EKS");
	source->kind = S3_SOURCE_CONTAINER;
	source->name = s3_settings_format(settings, "the container endpoint %s", host);
	source->url = url;
	if (!choose_file(source, settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
		source->token = s3_settings_text(settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN");
	return true;
}

static bool is_on(struct s3_settings *settings, const char *name)
{
	const char *text = s3_settings_text(settings, name);
	bool value = false;

	if (text && parse_boolean(text, &value))
		s3_settings_fail(settings, -EINVAL, "%s takes yes or no", name);
	return value;
}

/* Never unasked: elsewhere than on EC2 that address is another's, and the host's role not ours. */
static bool choose_instance(struct s3_source *source, struct s3_settings *settings)
{
	struct s3_endpoint endpoint;

	if (!is_on(settings, INSTANCE_VARIABLE))
		return false;
	if (is_on(settings, "AWS_EC2_METADATA_DISABLED"))
		s3_settings_fail(settings, -EINVAL,
				 INSTANCE_VARIABLE
				 " asks for what AWS_EC2_METADATA_DISABLED forbids");
	source->kind = S3_SOURCE_INSTANCE;
	source->url =
		s3_settings_endpoint(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT", NULL, &endpoint)
			? url_of(settings, &endpoint)
			: INSTANCE_URL;
	source->name = s3_settings_format(settings, "the instance metadata at %s", source->url);
	return true;
}

static struct s3_source *cleared(struct s3_source *source)
{
	*source = (struct s3_source){0};
	return source;
}

void s3_source_choose(struct s3_source *source, struct s3_settings *settings, const char *region)
{
	struct s3_proof proof;

	if (!choose_variables(cleared(source), settings) &&
	    !choose_web_identity(cleared(source), settings, region) &&
	    !choose_shared_file(cleared(source), settings) &&
	    !choose_container(cleared(source), settings) &&
	    !choose_instance(cleared(source), settings))
		s3_settings_fail(
			settings, -EINVAL,
			"there are no credentials: AWS_ACCESS_KEY_ID is not set, nor is there "
			"a web identity, a readable ~/.aws/credentials with [default] or a "
			"container endpoint; for an EC2 instance's role, set " INSTANCE_VARIABLE
			"=yes");
	if (!settings->error && s3_source_read_proof(source, &proof))
		s3_settings_fail(settings, proof.error, "%s", proof.reason.text);
	explicit_bzero(&proof, sizeof(proof));
}

/* It may have spaces within, as "Basic ..." has. */
static bool set_token(struct s3_keys *keys, const char *text, size_t size)
{
	for (; size > 0 && isspace((unsigned char)text[size - 1]); size--)
		;
	for (; size > 0 && isspace((unsigned char)*text); size--)
		text++;
	for (size_t i = 0; i < size; i++)
		if (!isprint((unsigned char)text[i]))
			return false;
	if (size == 0 || size >= sizeof(keys->token))
		return false;
	memcpy(keys->token, text, size);
	return true;
}

static int read_token_file(const struct s3_source *source, struct s3_keys *keys,
			   struct reason *reason)
{
	_cleanup_(buffer_wipe) struct buffer text = {0};
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, source->path);
	int error = fd < 0 ? fd : file_read_all(fd, TOKEN_FILE_LIMIT, &text);

	if (error)
		return reason_set(reason, error, "cannot read %s, %s: %s", source->path_variable,
				  source->path,
				  error == -EMEDIUMTYPE ? "it is not a regular file"
							: strerror(-error));

	const char *token = text_after(text.data, "\xef\xbb\xbf") ?: text.data;

	if (!set_token(keys, token, text.data + text.size - token))
		return reason_set(reason, -EINVAL, "%s, %s, does not hold a token on one line",
				  source->path_variable, source->path);
	return 0;
}

static int read_proof(const struct s3_source *source, struct s3_keys *keys, struct reason *reason)
{
	if (source->kind == S3_SOURCE_SHARED_FILE)
		return s3_shared_file_read(source->path, source->profile, keys, reason);
	if (source->path)
		return read_token_file(source, keys, reason);
	if (source->url && source->token && !set_token(keys, source->token, strlen(source->token)))
		return reason_set(reason, -EINVAL,
				  "AWS_CONTAINER_AUTHORIZATION_TOKEN is not a token on one line");
	if (!source->url &&
	    !(s3_key_set(keys->id, source->key_id) && s3_key_set(keys->secret, source->secret) &&
	      s3_key_set(keys->token, source->token)))
		return reason_set(reason, -EINVAL,
				  "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY or AWS_SESSION_TOKEN "
				  "is too long");
	return 0;
}

int s3_source_read_proof(const struct s3_source *source, struct s3_proof *ret)
{
	memset(ret, 0, sizeof(*ret));
	ret->error = read_proof(source, &ret->keys, &ret->reason);
	return ret->error;
}
