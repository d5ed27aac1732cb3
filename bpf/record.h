/* SPDX-License-Identifier: GPL-2.0 OR Apache-2.0 */
/* All that the BPF programs and user space share: cookies, map entries and ring records. */
#pragma once

#include <linux/types.h>

/* Two compilers lay these out, and the verifier lets no unset byte leave the kernel. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* One uprobe program per concern. Each has its own kinds of site. */
enum probe_program {
	PROGRAM_PROCESS,
	PROGRAM_AGENTS,
	PROGRAM_ATTACH,
	PROGRAM_ACTIONS,
	PROGRAM_GC,
	PROGRAM_TRANSFORMS, /* loaded only on request */
	PROGRAM_COUNT,
};

/* Bits, as one instruction may end one call and begin the next. */
enum process_site {
	SITE_CREATE_VM = 1 << 0,
	SITE_ARGUMENTS_PARSED = 1 << 1,
	SITE_INITIALIZED = 1 << 2,
	SITE_SHUTDOWN = 1 << 3,
	SITE_CRASH = 1 << 4,
	SITE_OUT_OF_MEMORY = 1 << 5,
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

enum attach_site {
	SITE_LISTENER = 1 << 0,
	SITE_PEER_CHECK = 1 << 1,
	SITE_OPERATION = 1 << 2,
	SITE_OPERATION_RESULT = 1 << 3,
	SITE_NEXT_OPERATION = 1 << 4,
	SITE_LOAD_REQUEST = 1 << 5,
};

enum action_site {
	SITE_ADD_CAPABILITIES = 1 << 0,
	SITE_SET_EVENT_MODE = 1 << 1,
	SITE_RETRANSFORM = 1 << 2,
	SITE_REDEFINE = 1 << 3,
	SITE_FORCE_GC = 1 << 4,
	SITE_ACTION_RETURN = 1 << 5,
};

enum gc_site {
	SITE_GC_CONFIGURED = 1 << 0,
	SITE_GC_START = 1 << 1,
	SITE_GC_END = 1 << 2,
	SITE_GC_ID_TAKEN = 1 << 3,
	SITE_GC_CALL = 1 << 4,
	SITE_GC_CALL_RETURN = 1 << 5,
	SITE_GC_FULL = 1 << 6,
};

enum transform_site {
	SITE_HOOK_CALL = 1 << 0,
	SITE_HOOK_RETURN = 1 << 1,
};

/* The -XX flags behind jdk.GCConfiguration, with the bytes that each has in every release. */
#define GC_FLAGS(F)                       \
	F(UseG1GC, 1)                     \
	F(UseParallelGC, 1)               \
	F(UseParallelOldGC, 1)            \
	F(UseConcMarkSweepGC, 1)          \
	F(UseZGC, 1)                      \
	F(ZGenerational, 1)               \
	F(UseShenandoahGC, 1)             \
	F(ShenandoahCardBarrier, 1)       \
	F(ParallelGCThreads, 4)           \
	F(ConcGCThreads, 4)               \
	F(UseDynamicNumberOfGCThreads, 1) \
	F(ExplicitGCInvokesConcurrent, 1) \
	F(DisableExplicitGC, 1)           \
	F(MaxGCPauseMillis, 8)            \
	F(GCTimeRatio, 4)

#define DECLARE_GC_FLAG(name, size) FLAG_##name,
enum gc_flag {
	GC_FLAGS(DECLARE_GC_FLAG) GC_FLAG_COUNT
};

/* A probe's cookie: its ELF address, the id of its set of probes, and its kinds of site. */
#define PROBE_SET_LIMIT 4096
#define COOKIE(address, set, sites) ((__u64)(sites) << 44 | (__u64)(set) << 32 | (address))
#define COOKIE_ADDRESS(cookie) ((__u32)(cookie))
#define COOKIE_SET(cookie) ((cookie) >> 32 & (PROBE_SET_LIMIT - 1))
#define COOKIE_SITES(cookie) ((cookie) >> 44)

/* Offsets in a GCTracer. After the start come three more times: the end, and the pauses' sum and
 * longest. */
struct tracer_layout {
	__u32 id; /* 0 where the collecting thread holds it */
	__u32 name, cause, start;
	__u32 time_size; /* a time starts with its nanoseconds */
};

/* What the programs need to know of one libjvm: ELF addresses, then offsets of fields. */
struct libjvm_layout {
	__u32 extent;
	__u32 main_vm;
	__u32 get_env_start, get_env_end;
	__u32 args, arg_count, flags, flag_count, java_command;
	__u32 dynamic_loading; /* -XX:+EnableDynamicAgentLoading; 0 if there is no such flag */
	__u32 next_gc_id;      /* 0 if it is not needed, or not known */
	__u32 gc_flags[GC_FLAG_COUNT];
	__u32 agent_name, agent_options;
	__u32 env_capabilities, thread_gc_id;
	struct tracer_layout tracer;
	__u32 has_inline_operations; /* an AttachOperation holds its strings, not pointers */
};

/* A pid alone may be reused. */
struct process_key {
	__u64 start_ticks;
	__u32 pid;
	__u32 zero;
};

/* A process between two execs. */
struct program_key {
	struct process_key process;
	__u64 exec_id; /* a fork keeps it, and an exec adds one */
};

#define TASK_NAME_SIZE 16

struct sent_signal {
	struct program_key sender; /* its pid is 0 if our pid namespace does not see it */
	__u32 uid;
	__u16 number;	       /* 0 if none was sent */
	__u16 is_from_process; /* if not, it is the kernel's, and there is no sender */
	char name[TASK_NAME_SIZE];
};

enum oom_scope {
	OOM_NONE,
	OOM_OF_HOST,
	OOM_OF_CGROUP,
	OOM_OF_EITHER,
};

/* What may explain a JVM's end. What is not known is 0. */
struct death {
	struct sent_signal fatal; /* one that the process had no handler for */
	struct sent_signal hangup, interrupt, terminate; /* those that the JVM catches */
	char shutdown_thread[TASK_NAME_SIZE];
	__u64 limit_pages;		   /* for OOM_OF_CGROUP */
	__u32 signalled_pages, last_pages; /* RSS at `fatal`, and at its last step that we saw */
	__u16 oom_scope;		   /* if `fatal` proves to be an OOM kill */
	__u16 is_oom_victim; /* alone, no proof: the kernel also marks those that die anyway */
	__u32 has_crashed;
};

/* Of what a JVM can do in a loop, the first few are all sent, and then one in each interval. */
#define RATION_BURST 10
#define ERROR_INTERVAL_S 60
#define GC_CALL_INTERVAL_S 10

struct ration {
	__u64 paid_ns; /* each that is sent moves it on by an interval */
	__u64 omitted;
};

/* A JVM that is being watched. The entry outlives it only if the record of its end was lost. */
/* Of Shenandoah, which runs one cycle at a time. */
enum gc_cycle {
	GC_CYCLE_UNSEEN, /* it may be older than the probes */
	GC_CYCLE_SEEN,
	GC_CYCLE_FULL,
};

struct jvm_state {
	__u32 lost; /* records that did not fit the ring */
	__u32 described;
	__u32 ending, end_lost;
	__s32 wait_status;
	__u32 notes; /* how many it has in the map of that name */
	struct ration errors, gc_calls;
	__u64 gc_calls_begun, gc_calls_ended;
	__u64 gc_cycle;
	__u64 quiet_until_ns;
	struct death death;
};

/* For so long after RECORD_CREATE_VM, a JVM's routine records do not wake the reader. */
#define QUIET_START_NS 100000000LL

#define JVM_LIMIT 8192
#define NOTE_LIMIT 16384
#define NOTES_PER_JVM 1024
#define FREE_NOTES_PER_HELD 8
#define TARGET_LIMIT 32768
#define STATUS_EXEC (-1)

/* The included cgroups have the indices from 0, and the excluded those from CGROUP_LIMIT. */
#define CGROUP_LIMIT 16
#define CGROUP_DEPTH_LIMIT 64

/* A cgroup's path: `depth` names, below the cgroup that is mounted. */
struct cgroup_path {
	__u64 mount_id;
	__u64 newest_id; /* of the last cgroup that was made there while we watched, or 0 */
	__u32 depth;
	__u32 level; /* of that cgroup, in the whole hierarchy */
};

struct cgroup_name {
	__u32 index;
	__u32 height; /* 0 for the last name of the path */
	char text[256];
};

struct settings {
	__u32 pid_namespace; /* pids are given as this namespace has them */
	__u32 included_cgroups, excluded_cgroups;
	__u32 has_transforms;
	__u32 has_pids; /* the `targets` map names targets */
};

/* What could not be pinned on a watched JVM. */
struct losses {
	__u64 records, jvms, targets, loads;
};

/* The inode behind a mapping, which under overlayfs is not the one that stat() shows. */
struct real_inode {
	__u64 number;
	__u32 device, generation;
	__u64 file_system; /* its magic number */
	__u64 address;	   /* in the kernel: btrfs snapshots agree in all the rest */
};

/* A file as its process opened it, which under overlayfs is the overlay's own. */
struct file_key {
	__u64 number, size;
	__u32 device, generation;
};

/* No smaller file is a JVM, unless it is named so. */
#define LARGE_FILE_SIZE (4 << 20)
#define LOAD_RING_SIZE (64 << 10)

/* In a ring of its own. The file's path follows if it is named libjvm.so. */
struct file_load {
	__u64 time_ns; /* monotonic */
	struct process_key process;
	struct file_key file;
	__u64 address; /* where the file is, or is about to be, mapped; 0 if only a thread is seen
			*/
	__u32 file_system;
	__u32 is_named;
};

struct mapped_inode {
	__u64 pid, start, end;
	struct real_inode inode;
};

#define ANCESTOR_LIMIT 16
#define NO_ID 0xffffffffu

/* The process at the other end of an attach socket. What is not known is 0 or NO_ID. */
struct attach_client {
	struct program_key program;
	__u32 uid, login_uid;
	__u32 ancestor_count, has_more_ancestors;
	char name[TASK_NAME_SIZE];
	struct {
		__u32 pid;
		char name[TASK_NAME_SIZE];
	} ancestors[ANCESTOR_LIMIT];
};

/* A process's arguments as they were at its exec, in the slot of its pid. */
#define COMMAND_SLOTS 512
#define COMMAND_LIMIT 2024
struct recent_command {
	struct program_key program;
	__u64 size; /* of all of them, which may be more than was kept */
	char bytes[COMMAND_LIMIT];
};

/* A forked process has the arguments of the one that made the exec. In the slot of its pid. */
#define FORK_SLOTS 1024
struct recent_fork {
	struct program_key child, origin;
};

/* Beside each kind: its member of the union in `struct record`, then what follows the record. */
enum record_kind {
	RECORD_CREATE_VM,   /* create_vm; the path of libjvm */
	RECORD_DESCRIPTION, /* -; Java command, list of arguments, list of flags */
	RECORD_INITIALIZED, /* every VMInit callback has returned */
	RECORD_SHUTDOWN,
	RECORD_END,	      /* wait_status; struct death, if there was room */
	RECORD_FIND_FUNCTION, /* find_function; the agent's name and options */
	RECORD_LOOKUP,	      /* lookup; symbol, the loader's name of the library, its path */
	RECORD_LOOKUP_RESULT, /* is_found */
	RECORD_LOAD_FAILED,   /* -; the loader's message */
	RECORD_UNMAPPED,      /* handle */
	RECORD_ENTRY_CALL,    /* -; options, the path of the working directory */
	RECORD_INIT_CALL,     /* env */
	RECORD_AGENT_RETURN,  /* return_code */
	RECORD_ATTACH_END,
	RECORD_ENV_CREATE,  /* env_create; the path of the caller's file */
	RECORD_ENV_DISPOSE, /* env */
	RECORD_LISTENER,
	RECORD_OPERATION,      /* is_loading_off; struct attach_client, name, list of arguments */
	RECORD_OPERATION_END,  /* operation_end */
	RECORD_LOAD_REFUSED,   /* is_named_listener; the agent's name and options */
	RECORD_FORCING_GC,     /* env */
	RECORD_ACTION,	       /* action */
	RECORD_GC_FLAGS,       /* -; struct gc_flag_values */
	RECORD_COLLECTION,     /* collection */
	RECORD_HOOK_CALL,      /* env */
	RECORD_HOOK_RETURN,    /* hook_return; if it changed the class, the class's name */
	RECORD_NOTE_LOST,      /* there was no room to remember a call until its return */
	RECORD_OUT_OF_MEMORY,  /* rationed; the stack, then the message */
	RECORD_ERRORS_OMITTED, /* the first OutOfMemoryError since the last record was not sent */
	RECORD_GC_CALL,	       /* rationed; the stack */
	RECORD_GC_CALL_RETURN, /* was_alone: no other thread called System.gc() meanwhile */
};

struct create_vm_payload {
	__u64 code_address; /* somewhere in libjvm */
	__u64 load_bias;
	__u32 ns_pid, uid;
};

struct find_function_payload {
	__u64 agent;		 /* the JVM's AgentLibrary or JvmtiAgent */
	__u32 tries_program;	 /* it looks in the program itself, for a statically linked agent */
	__u32 is_named_listener; /* the kernel knows the thread as "Attach Listener" */
};

struct lookup_payload {
	__u64 handle;
	__u64 library_address; /* somewhere in the library */
};

struct env_create_payload {
	__u64 env, caller;
	__u32 version;
	__u32 caller_in_libjvm; /* its ELF address, or 0 if it is elsewhere */
};

struct operation_end_payload {
	__u32 has_result;
	__s32 result;
};

struct action_payload {
	__u64 env, start_boot_ns;
	__u64 capabilities[2]; /* those that AddCapabilities gained */
	__u32 site;	       /* an action_site */
	__u32 result;
	__s32 argument; /* the first after the env: an event's mode, or a count of classes */
	__u32 zero;
};

struct gc_flag_values {
	__u64 values[GC_FLAG_COUNT]; /* the eight bytes at each flag's address */
};

struct collection_payload {
	__u64 vtable; /* of its GCTracer, as an ELF address */
	__u64 duration_ns, pauses_ns, longest_pause_ns;
	__u32 id; /* or NO_ID */
	__u32 cause;
	__u32 name;
	__u32 cycle; /* an enum gc_cycle */
};

struct rationed_payload {
	__u64 omitted;	  /* since the last */
	__u64 stack_size; /* of the struct stack_sample and the room after it; 0 if there is none */
};

struct hook_return_payload {
	__u32 has_changed, old_size, new_size;
};

/* Each text is one of these bytes, then a NUL-terminated string. */
enum text_tag {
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
	union {
		struct action_payload
			action; /* first, as the largest: `{0}` then clears them all */
		struct create_vm_payload create_vm;
		struct find_function_payload find_function;
		struct lookup_payload lookup;
		struct env_create_payload env_create;
		struct operation_end_payload operation_end;
		struct collection_payload collection;
		struct hook_return_payload hook_return;
		struct rationed_payload rationed;
		__u64 env, handle;
		__s32 wait_status; /* or STATUS_EXEC */
		__s32 return_code;
		__u32 is_found, is_loading_off, is_named_listener, was_alone;
	};
};

_Static_assert(sizeof(struct process_key) == 16, "shared with BPF");
_Static_assert(sizeof(struct attach_client) == 376, "shared with BPF");
_Static_assert(sizeof(struct record) == 96, "shared with BPF");
_Static_assert(sizeof(struct record) ==
		       __builtin_offsetof(struct record, action) + sizeof(struct action_payload),
	       "the first payload must be the largest");

#pragma GCC diagnostic pop
