/* SPDX-License-Identifier: GPL-2.0 OR Apache-2.0 */
/* All that the BPF programs and user space share: cookies, map entries and ring records. */
#pragma once

#include <linux/types.h>

/* One uprobe program per concern. Each has its own kinds of site. */
enum probe_program {
	PROGRAM_PROCESS,
	PROGRAM_AGENTS,
	PROGRAM_COUNT,
};

/* Bits, as one instruction may end one call and begin the next. */
enum process_site {
	SITE_CREATE_VM = 1 << 0,
	SITE_ARGUMENTS_PARSED = 1 << 1,
	SITE_INITIALIZED = 1 << 2,
	SITE_SHUTDOWN = 1 << 3,
};

enum agent_site {
	SITE_FIND_FUNCTION = 1 << 0,
	SITE_LOOKUP = 1 << 1,
	SITE_LOOKUP_RETURN = 1 << 2,
	SITE_LOAD = 1 << 3,
	SITE_LOAD_RETURN = 1 << 4,
	SITE_CLOSE = 1 << 5,
	SITE_CLOSE_RETURN = 1 << 6,
	SITE_ENTRY_CALL = 1 << 7,
	SITE_INIT_CALL = 1 << 8,
	SITE_AGENT_RETURN = 1 << 9,
	SITE_ATTACH_END = 1 << 10,
	SITE_GET_JVMTI = 1 << 11,
	SITE_ENV_CREATE = 1 << 12,
	SITE_ENV_DISPOSE = 1 << 13,
	SITE_FIND_BUILTIN = 1 << 14,
};

/* A probe's cookie: its ELF address, the id of its set of probes, and its kinds of site. */
#define PROBE_SET_LIMIT 4096
#define COOKIE(address, set, sites) ((__u64)(sites) << 44 | (__u64)(set) << 32 | (address))
#define COOKIE_ADDRESS(cookie) ((__u32)(cookie))
#define COOKIE_SET(cookie) ((cookie) >> 32 & (PROBE_SET_LIMIT - 1))
#define COOKIE_SITES(cookie) ((cookie) >> 44)

/* What the programs need to know of one libjvm: ELF addresses, then offsets of fields. */
struct libjvm_layout {
	__u32 extent;
	__u32 main_vm;
	__u32 get_env_start, get_env_end;
	__u32 args, arg_count, flags, flag_count, java_command;
	__u32 agent_name, agent_options;
};

/* A pid alone may be reused. */
struct process_key {
	__u64 start_ticks;
	__u32 pid;
	__u32 zero;
};

/* A JVM that is being watched. The entry outlives it only if the record of its end was lost. */
struct jvm_state {
	__u32 lost; /* records that did not fit the ring */
	__u32 described;
	__u32 ending, end_lost;
	__s32 wait_status;
};

#define JVM_LIMIT 8192
#define TARGET_LIMIT 32768
#define CGROUP_LIMIT 16 /* included, and as many excluded */
#define STATUS_EXEC (-1)

struct settings {
	__u32 pid_namespace; /* pids are given as this namespace has them */
	__u32 included_cgroups, excluded_cgroups;
	__u32 has_pids; /* the `targets` map names targets */
};

/* What could not be pinned on a watched JVM. */
struct losses {
	__u64 records, jvms, targets;
};

/* The inode behind a mapping, which under overlayfs is not the one that stat() shows. */
struct real_inode {
	__u64 number;
	__u32 device, generation;
};

/* Beside each kind: its words, then its texts. */
enum record_kind {
	RECORD_CREATE_VM,   /* inner pid, uid, an address in libjvm, load bias; path of libjvm */
	RECORD_DESCRIPTION, /* -; Java command, list of arguments, list of flags */
	RECORD_INITIALIZED, /* every VMInit callback has returned */
	RECORD_SHUTDOWN,
	RECORD_END,	      /* wait status or STATUS_EXEC */
	RECORD_FIND_FUNCTION, /* agent record, whether it tries the program itself; name, options */
	RECORD_LOOKUP,	      /* handle, an address in the library; symbol, loader's name, path */
	RECORD_LOOKUP_RESULT, /* address found */
	RECORD_LOAD_FAILED,   /* -; the loader's message */
	RECORD_UNMAPPED,      /* handle */
	RECORD_ENTRY_CALL,    /* -; options */
	RECORD_INIT_CALL,     /* env */
	RECORD_AGENT_RETURN,  /* return code */
	RECORD_ATTACH_END,
	RECORD_ENV_CREATE,  /* env, version, caller, caller's ELF address if in libjvm; its path */
	RECORD_ENV_DISPOSE, /* env */
	RECORD_KIND_COUNT,
};

/* Each text is one of these bytes, then a NUL-terminated string. */
enum text_mark {
	TEXT_WHOLE = 1,
	TEXT_CUT,
	TEXT_NULL,
	TEXT_UNREADABLE,
	TEXT_END,	 /* of a list; or of a path, whose names come last first */
	TEXT_BROKEN_OFF, /* likewise, but there was more */
};

#define TEXT_LIMIT 4096 /* of one text, with its NUL */
#define LIST_LIMIT 16384
#define RECORD_TEXT_LIMIT 32768

struct record {
	__u64 boot_ns;
	struct process_key process;
	__u64 frame;
	__u32 thread;
	__u32 exec_id;
	__u32 lost; /* the JVM's count, so that a loss is placed before the next record */
	__u16 kind;
	__u16 set;
	__u64 words[4];
};

_Static_assert(sizeof(struct record) == 80, "shared with BPF");
_Static_assert(sizeof(struct process_key) == 16, "shared with BPF");
