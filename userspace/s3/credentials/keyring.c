#include "s3/credentials/keyring.h"

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

/* EC2 has the next keys ready by then, and S3 looks at them only as a request begins. */
#define MARGIN_NS (300 * NS_PER_S)
#define RETRY_NS (10 * NS_PER_S)
/* So that the threads which waited for a renewal do not each wait for one of their own. */
#define FAILURE_STANDS_NS (100 * NS_PER_MS)

void s3_keyring_init(struct s3_keyring *keyring, const struct s3_source *source,
		     const struct s3_proof *given)
{
	*keyring = (struct s3_keyring){source, given, PTHREAD_MUTEX_INITIALIZER};
}

static int fetch(const struct s3_keyring *keyring, struct http *http, struct s3_lease *lease,
		 struct reason *reason)
{
	const struct s3_source *source = keyring->source;
	struct s3_proof own;
	const struct s3_proof *proof = keyring->given ?: &own;
	struct reason cause;

	if (!keyring->given)
		s3_source_read_proof(source, &own);
	if (proof->error)
		return reason_set(reason, -EACCES, "%s", proof->reason.text);
	if (!source->url) {
		*lease = (struct s3_lease){proof->keys, INT64_MAX};
		return 0;
	}

	int error = s3_issuer_ask(source, proof->keys.token, http, lease, &cause);

	if (!error)
		return 0;
	return reason_set(reason, error == -EAGAIN ? error : -EACCES,
			  "cannot get credentials from %s: %s", source->name, cause.text);
}

/* A file is read for each request, as nothing says when its keys expire. */
static int64_t time_of_renewal(const struct s3_keyring *keyring, int64_t now_ns)
{
	int64_t expiry_ns = keyring->lease.expiry_ns;

	if (!keyring->source->url)
		return 0;
	/* Our clock may be ahead, so it is for the store to refuse them. */
	if (expiry_ns <= now_ns)
		return now_ns + RETRY_NS;
	return expiry_ns - MIN(MARGIN_NS, (expiry_ns - now_ns) / 2);
}

static void renew(struct s3_keyring *keyring, struct http *http)
{
	struct s3_lease lease;
	struct reason reason = {""};
	int error = fetch(keyring, http, &lease, &reason);
	int64_t now_ns = clock_wall_ns(), left_ns = keyring->lease.expiry_ns - now_ns;

	if (!error) {
		keyring->lease = lease;
		keyring->renewal_ns = time_of_renewal(keyring, now_ns);
	} else if (left_ns > 0) {
		if (!text_equals(reason.text, keyring->failure.text))
			log_message("%s; going on with the earlier credentials", reason.text);
		keyring->renewal_ns =
			keyring->source->url ? now_ns + MIN(RETRY_NS, left_ns / 2) : 0;
	}
	keyring->error = error;
	keyring->failure = reason;
	keyring->failure_ns = clock_monotonic_ns();
}

int s3_keyring_get(struct s3_keyring *keyring, struct http *http, struct s3_keys *ret,
		   struct reason *reason)
{
	pthread_mutex_lock(&keyring->lock);
	if (clock_wall_ns() >= keyring->renewal_ns &&
	    (!keyring->error || clock_monotonic_ns() - keyring->failure_ns >= FAILURE_STANDS_NS))
		renew(keyring, http);

	int error = clock_wall_ns() < keyring->lease.expiry_ns ? 0 : keyring->error;

	if (error)
		*reason = keyring->failure;
	else
		*ret = keyring->lease.keys;
	pthread_mutex_unlock(&keyring->lock);
	return error;
}

bool s3_keyring_discard(struct s3_keyring *keyring, const struct s3_keys *keys)
{
	if (!keyring->source->url)
		return false;
	pthread_mutex_lock(&keyring->lock);
	/* Another thread may have replaced them already. */
	if (text_equals(keyring->lease.keys.id, keys->id) &&
	    text_equals(keyring->lease.keys.token, keys->token))
		keyring->renewal_ns = keyring->lease.expiry_ns = 0;
	pthread_mutex_unlock(&keyring->lock);
	return true;
}
