// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* How libjvm loads, calls and closes agents, and the envs that it gives them. */
#include "shared.h"

/* A dlopen handle is a `struct link_map *`, in glibc and in musl. */
#define LINK_MAP_NAME 8
#define LINK_MAP_DYNAMIC 16

static __always_inline void on_find_function(const struct hit *hit)
{
	struct draft *draft = hit_draft(hit, RECORD_FIND_FUNCTION);
	__u64 agent = ARGUMENT_1(hit->regs);

	if (!draft)
		return;
	draft->record.words[0] = agent;
	draft->record.words[1] = hit->sites & SITE_FIND_BUILTIN || (__u8)ARGUMENT_2(hit->regs);
	draft->record.words[2] = is_named_attach_listener();
	draft_add_string(draft, user_word(agent + hit->layout->agent_name));
	draft_add_string(draft, user_word(agent + hit->layout->agent_options));
	draft_send(draft);
}

static __always_inline void on_lookup(const struct hit *hit)
{
	struct draft *draft = hit_draft(hit, RECORD_LOOKUP);
	__u64 handle = ARGUMENT_1(hit->regs), inside = user_word(handle + LINK_MAP_DYNAMIC);

	if (!draft)
		return;
	draft->record.words[0] = handle;
	draft->record.words[1] = inside;
	draft_add_string(draft, ARGUMENT_2(hit->regs));
	draft_add_string(draft, user_word(handle + LINK_MAP_NAME));
	draft_add_mapped_path(draft, inside);
	draft_send(draft);
}

static __always_inline void send_string(const struct hit *hit, enum record_kind kind, __u64 string)
{
	struct draft *draft = hit_draft(hit, kind);

	if (!draft)
		return;
	draft_add_string(draft, string);
	draft_send(draft);
}

static __always_inline void on_load_return(const struct hit *hit)
{
	struct note load;

	if (note_take(STACK_POINTER(hit->regs), &load) && !RETURN_VALUE(hit->regs))
		send_string(hit, RECORD_LOAD_FAILED, load.words[0]);
}

/*
 * dlclose() only drops a reference. The library is gone if the first entry of its dynamic
 * section, whose tag is never 0, can no longer be read where it was.
 */
static __always_inline void on_close(const struct hit *hit)
{
	__u64 handle = ARGUMENT_1(hit->regs), inside = user_word(handle + LINK_MAP_DYNAMIC);

	note_put(STACK_POINTER(hit->regs),
		 &(struct note){{handle, inside, user_word(inside), user_word(inside + 8)}});
}

static __always_inline void on_close_return(const struct hit *hit)
{
	struct note close;

	if (note_take(STACK_POINTER(hit->regs), &close) && close.words[2] &&
	    (user_word(close.words[1]) != close.words[2] ||
	     user_word(close.words[1] + 8) != close.words[3]))
		hit_send(hit, RECORD_UNMAPPED, close.words[0]);
}

/* JNI's GetEnv either calls this function or jumps to it. HotSpot keeps frame pointers. */
static __always_inline void on_get_jvmti(const struct hit *hit)
{
	__u64 caller = user_word(RETURN_ADDRESS_SLOT(hit->regs));
	__u64 address = caller - hit->load_bias;

	if (address > hit->layout->get_env_start && address <= hit->layout->get_env_end)
		caller = user_word(CALLERS_RETURN_ADDRESS_SLOT(hit->regs));
	note_put(NOTE_ENV_CALLER, &(struct note){{caller}});
}

static __always_inline void on_env_create(const struct hit *hit)
{
	struct draft *draft = hit_draft(hit, RECORD_ENV_CREATE);
	struct note asked = {0};

	note_take(NOTE_ENV_CALLER, &asked);
	if (!draft)
		return;

	__u64 caller = asked.words[0], address = caller - hit->load_bias;

	draft->record.words[0] = ARGUMENT_1(hit->regs);
	draft->record.words[1] = (__u32)ARGUMENT_2(hit->regs);
	draft->record.words[2] = caller;
	draft->record.words[3] = address < hit->layout->extent ? address : 0;
	draft_add_mapped_path(draft, caller);
	draft_send(draft);
}

/* Returns come first: the instruction after one call may be the next call. */
static __always_inline void handle_returns(const struct hit *hit)
{
	if (hit->sites & SITE_AGENT_RETURN)
		hit_send(hit, RECORD_AGENT_RETURN, RETURN_VALUE(hit->regs));
	if (hit->sites & SITE_LOOKUP_RETURN)
		hit_send(hit, RECORD_LOOKUP_RESULT, RETURN_VALUE(hit->regs));
	if (hit->sites & SITE_LOAD_RETURN)
		on_load_return(hit);
	if (hit->sites & SITE_CLOSE_RETURN)
		on_close_return(hit);
}

/* An instruction is at most one of these. */
static __always_inline void handle_step(const struct hit *hit)
{
	struct pt_regs *regs = hit->regs;

	if (hit->sites & (SITE_FIND_FUNCTION | SITE_FIND_BUILTIN)) {
		on_find_function(hit);
	} else if (hit->sites & SITE_LOOKUP) {
		on_lookup(hit);
	} else if (hit->sites & SITE_LOAD) {
		note_put(STACK_POINTER(regs), &(struct note){{ARGUMENT_2(regs)}});
	} else if (hit->sites & SITE_CLOSE) {
		on_close(hit);
	} else if (hit->sites & SITE_ENTRY_CALL) {
		/* These functions make other computed calls too; only an agent gets the JavaVM. */
		if (ARGUMENT_1(regs) == hit->load_bias + hit->layout->main_vm)
			send_string(hit, RECORD_ENTRY_CALL, ARGUMENT_2(regs));
	} else if (hit->sites & SITE_INIT_CALL) {
		if (is_live_env(ARGUMENT_1(regs)))
			hit_send(hit, RECORD_INIT_CALL, ARGUMENT_1(regs));
	} else if (hit->sites & SITE_ATTACH_END) {
		hit_send(hit, RECORD_ATTACH_END, 0);
	} else if (hit->sites & SITE_GET_JVMTI) {
		on_get_jvmti(hit);
	} else if (hit->sites & SITE_ENV_CREATE) {
		on_env_create(hit);
	} else if (hit->sites & SITE_ENV_DISPOSE) {
		hit_send(hit, RECORD_ENV_DISPOSE, ARGUMENT_1(regs));
	}
}

SEC("uprobe")
int agents_probe(struct pt_regs *regs)
{
	struct hit hit;

	if (hit_init(&hit, regs)) {
		handle_returns(&hit);
		handle_step(&hit);
	}
	return 0;
}
