// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* The JVMTI calls by which an agent changes what the JVM does. */
#include "shared.h"

#define EVENT_CLASS_FILE_LOAD_HOOK 54

/* A note has the words of RECORD_ACTION, with the capabilities that the env had before. */
enum {
	WORD_ENV,
	WORD_SITE,
	WORD_START,
	WORD_RESULT,
	WORD_ARGUMENT,
};

static __always_inline __u64 capability_word(const struct hit *hit, __u64 env, int index)
{
	return user_word(env + hit->layout->env_capabilities + index * sizeof(__u64));
}

static __always_inline void on_call(const struct hit *hit)
{
	__u64 env = ARGUMENT_1(hit->regs);
	struct note call = {{env, hit->sites, bpf_ktime_get_boot_ns()}};

	/* A debugger switches other events at every step. */
	if (hit->sites & SITE_SET_EVENT_MODE &&
	    (__u32)ARGUMENT_3(hit->regs) != EVENT_CLASS_FILE_LOAD_HOOK)
		return;
	call.words[WORD_ARGUMENT] = ARGUMENT_2(hit->regs);
	if (hit->sites & SITE_ADD_CAPABILITIES) {
		call.words[WORD_ARGUMENT] = capability_word(hit, env, 0);
		call.words[WORD_ARGUMENT + 1] = capability_word(hit, env, 1);
	}
	if (hit->sites & SITE_FORCE_GC)
		hit_send(hit, RECORD_FORCING_GC, env);
	note_put(STACK_POINTER(hit->regs), &call);
}

static __always_inline void on_return(struct hit *hit)
{
	__u64 *words = hit->record.words;
	struct note call;

	if (!note_take(STACK_POINTER(hit->regs), &call))
		return;
	__builtin_memcpy(words, call.words, sizeof(call.words));
	words[WORD_RESULT] = (__u32)RETURN_VALUE(hit->regs);
	if (words[WORD_SITE] & SITE_ADD_CAPABILITIES) {
		for (int i = 0; i < 2; i++)
			words[WORD_ARGUMENT + i] = capability_word(hit, words[WORD_ENV], i) &
						   ~words[WORD_ARGUMENT + i];
		if (!words[WORD_RESULT] && !words[WORD_ARGUMENT] && !words[WORD_ARGUMENT + 1])
			return;
	}
	hit_send(hit, RECORD_ACTION, words[WORD_ENV]);
}

SEC("uprobe")
int actions_probe(struct pt_regs *regs)
{
	struct hit hit;

	if (!hit_init(&hit, regs))
		return 0;
	if (hit.sites & SITE_ACTION_RETURN)
		on_return(&hit);
	else
		on_call(&hit);
	return 0;
}
