/* By raw system calls: glibc's setgroups() would change every thread. */
#include "host/rights.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "util/cleanup.h"
#include "util/file.h"
#include "util/log.h"

#define STATUS_LIMIT (1 << 20)
#define FILE_CAPABILITIES (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))
#define NO_ID ((uid_t)-1)

static void file_user_deinit(struct file_user *user)
{
	array_deinit(&user->groups);
}

static int parse_groups(const char *at, struct file_user *user)
{
	for (char *end; *(at += strspn(at, " \t")) != '\n'; at = end) {
		gid_t group = strtoul(at, &end, 10);

		if (end == at)
			return -EBADMSG;
		if (array_push(&user->groups, group))
			return -ENOMEM;
	}
	return 0;
}

/* The last of the four uids is the one for files. */
static uid_t parse_file_id(const char *at)
{
	char *end;

	for (int i = 0; i < 3; i++, at = end)
		strtoul(at, &end, 10);
	return strtoul(at, NULL, 10);
}

static const char *after_label(const struct buffer *status, const char *label)
{
	const char *line = strstr(status->data, label);

	return line ? line + strlen(label) : NULL;
}

/* Any user has all capabilities in a namespace of their own. */
static bool is_in_our_user_namespace(int dir_fd)
{
	struct stat ours, theirs;

	if (stat("/proc/self/ns/user", &ours) < 0)
		return errno == ENOENT;
	return fstatat(dir_fd, "ns/user", &theirs, 0) == 0 && ours.st_ino == theirs.st_ino;
}

static int read_target(int dir_fd, struct file_user *user, uint32_t *ret_capabilities)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};
	int error = file_read_at(dir_fd, "status", STATUS_LIMIT, &status);

	if (error)
		return error == -ENOENT ? -ESRCH : error;

	const char *uids = after_label(&status, "\nUid:"), *gids = after_label(&status, "\nGid:");
	const char *groups = after_label(&status, "\nGroups:");
	const char *effective = after_label(&status, "\nCapEff:");

	if (!uids || !gids || !groups || !effective)
		return -EBADMSG;
	user->uid = parse_file_id(uids);
	/* The real one, which no setgid program changes. */
	user->gid = strtoul(gids, NULL, 10);
	*ret_capabilities = strtoull(effective, NULL, 16) & FILE_CAPABILITIES;
	if (*ret_capabilities && !is_in_our_user_namespace(dir_fd))
		*ret_capabilities = 0;
	return parse_groups(groups, user);
}

static int call_with_capabilities(long call, struct __user_cap_data_struct *sets)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};

	return syscall(call, &header, sets) < 0 ? -errno : 0;
}

static int save(struct rights *own)
{
	int count = getgroups(0, NULL);

	own->user.uid = syscall(SYS_setfsuid, NO_ID);
	own->user.gid = syscall(SYS_setfsgid, NO_ID);
	own->was_dumpable = prctl(PR_GET_DUMPABLE) == 1;
	prctl(PR_GET_PDEATHSIG, &own->death_signal);
	own->user.groups.items = calloc(count + 1, sizeof(gid_t));
	if (!own->user.groups.items)
		return -ENOMEM;
	if (getgroups(count, own->user.groups.items) < 0)
		return -errno;
	own->user.groups.count = count;
	return call_with_capabilities(SYS_capget, own->capabilities);
}

/* These calls report no error, but return the id that was in force. */
static bool set_id(long call, uid_t id)
{
	syscall(call, id);
	return (uid_t)syscall(call, NO_ID) == id;
}

static bool set_groups(const struct file_user *user)
{
	return syscall(SYS_setgroups, user->groups.count, user->groups.items) == 0;
}

static bool have_same_groups(const struct file_user *a, const struct file_user *b)
{
	return a->groups.count == b->groups.count &&
	       (!a->groups.count ||
		memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(gid_t)) == 0);
}

static int switch_to(struct rights *own, const struct file_user *target, uint32_t capabilities)
{
	struct __user_cap_data_struct sets[] = {own->capabilities[0], own->capabilities[1]};
	bool same_groups = have_same_groups(&own->user, target);

	own->has_other_groups = !same_groups && set_groups(target);

	bool has_groups =
		set_id(SYS_setfsgid, target->gid) && (same_groups || own->has_other_groups);

	/* A user who looks at their own JVM cannot change groups, and has nothing to hide. */
	if (target->uid != own->user.uid && !(has_groups && set_id(SYS_setfsuid, target->uid)))
		return -EPERM;
	/* The others go too: CAP_SYS_PTRACE, for one, opens files in /proc. */
	sets[0].effective = own->capabilities[0].effective & capabilities;
	sets[1].effective = 0;
	return call_with_capabilities(SYS_capset, sets);
}

/* The kernel clears it at each change of an id. */
static void keep_death_signal(const struct rights *own)
{
	if (own->death_signal)
		prctl(PR_SET_PDEATHSIG, own->death_signal);
}

int rights_assume(struct rights *own, const struct process *process)
{
	_cleanup_(file_user_deinit) struct file_user target = {0};
	uint32_t capabilities = 0;
	int error = read_target(process->dir_fd, &target, &capabilities) ?: save(own);

	if (error)
		return error;
	/* It has gone on to a setuid program, whose rights are not those of who named the file. */
	if (process->uid != 0 && target.uid != process->uid)
		return -EPERM;
	own->are_assumed = true;
	error = switch_to(own, &target, capabilities);
	keep_death_signal(own);
	return error;
}

static bool switch_back(struct rights *own)
{
	/* The second time, because a return to uid 0 raises capabilities by itself. */
	return call_with_capabilities(SYS_capset, own->capabilities) == 0 &&
	       set_id(SYS_setfsuid, own->user.uid) && set_id(SYS_setfsgid, own->user.gid) &&
	       (!own->has_other_groups || set_groups(&own->user)) &&
	       call_with_capabilities(SYS_capset, own->capabilities) == 0;
}

void rights_restore(struct rights *own)
{
	if (own->are_assumed) {
		if (!switch_back(own)) {
			log_message("cannot switch back to jvmsnoop's own user");
			abort();
		}
		keep_death_signal(own);
		if (own->was_dumpable)
			prctl(PR_SET_DUMPABLE, 1);
	}
	file_user_deinit(&own->user);
	*own = (struct rights){0};
}
