/*
 * The sink chain: how events reach redaction, rules and outputs, live or from a file.
 * Installed as <jvmsnoop/extension.h>; the built-in stages use nothing else to join the chain.
 *
 * A stage is a factory of sinks that wraps the next stage. A source asks the first stage for a
 * sink per event type and thread, then hands each event of that type to the sink.
 * Functions return 0 or -errno; an error stops the source.
 */
#ifndef JVMSNOOP_EXTENSION_H
#define JVMSNOOP_EXTENSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Goes up when a struct or a promise in this file changes so that an extension must be rebuilt. */
#define JVMSNOOP_EXTENSION_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

enum jvmsnoop_kind {
	JVMSNOOP_UNSET,	  /* only a value has this kind: it is not known */
	JVMSNOOP_BOOLEAN, /* integer: 0 or 1 */
	JVMSNOOP_INTEGER, /* integer */
	JVMSNOOP_TIME,	  /* integer: nanoseconds since 1970 */
	JVMSNOOP_SPAN,	  /* integer: nanoseconds */
	JVMSNOOP_REAL,	  /* real */
	JVMSNOOP_STRING,  /* string: `size` bytes of UTF-8, then a NUL */
	JVMSNOOP_STRUCT,  /* items: one per field of the field's `type` */
	JVMSNOOP_ARRAY,	  /* only a value has this kind; items: `size` elements */
};

/* Values form a finite tree, in which equal structs may share their items. */
struct jvmsnoop_value {
	uint32_t kind;
	uint32_t size;
	union {
		int64_t integer;
		double real;
		const char *string;
		const struct jvmsnoop_value *items;
	};
};

enum jvmsnoop_field_flag {
	JVMSNOOP_FIELD_ARRAY = 1 << 0, /* an array of `kind` */
	JVMSNOOP_FIELD_UNSIGNED = 1 << 1,
	JVMSNOOP_FIELD_INT32 = 1 << 2,	  /* JFR stores it as an int or a float */
	JVMSNOOP_FIELD_MILLIS = 1 << 3,	  /* JFR stores this time or span in milliseconds */
	JVMSNOOP_FIELD_BYTES = 1 << 4,	  /* an amount of memory */
	JVMSNOOP_FIELD_ADDRESS = 1 << 5,  /* read best in hexadecimal */
	JVMSNOOP_FIELD_FRACTION = 1 << 6, /* 0 to 1, shown as a percentage */
	JVMSNOOP_FIELD_OPTIONS = 1 << 7,  /* options or arguments: may hold secrets */
};

struct jvmsnoop_field {
	const char *name;
	const char *label;	 /* may be NULL */
	const char *description; /* may be NULL */
	uint32_t kind;
	uint32_t flags;
	const struct jvmsnoop_type *type; /* of a struct; types may refer to themselves */
};

struct jvmsnoop_type {
	const char *name;
	const char *label;	 /* may be NULL */
	const char *description; /* may be NULL */
	const char *category;	 /* levels joined by "/"; may be NULL */
	const struct jvmsnoop_field *fields;
	uint32_t field_count;
};

/* Belongs to the thread that opened it. Embed it to keep state. */
struct jvmsnoop_sink {
	/* One value per field of the type. They and all they point to last only for the call. */
	int (*accept)(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values);
	/* Frees the sink, and closes the sinks that it opened. */
	void (*close)(struct jvmsnoop_sink *sink);
};

enum jvmsnoop_stage_flag {
	/*
	 * This stage and those after it get events in order, and on one thread at a time. Sinks
	 * for a later chunk of a file may be opened early. `idle` or `end_chunk` implies the flag.
	 */
	JVMSNOOP_STAGE_ORDERED = 1 << 0,
};

/*
 * Shared between threads, unless ordered. Embed it to keep state. Any function may be NULL.
 * All but `open` are called on each stage in turn, from the first, while no event is under way in
 * it: a stage does not pass them on, and may emit to `next` from them.
 */
struct jvmsnoop_stage {
	/*
	 * Gives the sink for a type, which stays valid until that sink is closed. The answer is
	 * a sink of this stage, the next stage's own, or NULL to decline the type.
	 */
	int (*open)(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		    struct jvmsnoop_sink **ret);
	/* A live source has nothing more for now: write out what is buffered. */
	int (*idle)(struct jvmsnoop_stage *stage);
	int (*end_chunk)(struct jvmsnoop_stage *stage);
	/* No later event is about this JVM. JVMs that outlast the source get only `flush`. */
	int (*end_jvm)(struct jvmsnoop_stage *stage, const char *jvm_id);
	/*
	 * The events between these two come from one recording, whose name lasts for the call.
	 * `damage` is NULL if all of it was read, or else says what was not. Live sources call
	 * neither, and recordings bring no `end_jvm`.
	 */
	int (*begin_input)(struct jvmsnoop_stage *stage, const char *name);
	int (*end_input)(struct jvmsnoop_stage *stage, const char *damage);
	/* Once, after the last event. */
	int (*flush)(struct jvmsnoop_stage *stage);
	void (*free)(struct jvmsnoop_stage *stage);
	uint32_t flags;
	/* Set when the stage joins a chain; NULL in the last. */
	struct jvmsnoop_stage *next;
};

/* Asks `stage`, usually the caller's `next`, for a sink. *ret is NULL if nobody wants the type. */
static inline int jvmsnoop_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
				struct jvmsnoop_sink **ret)
{
	while (stage && !stage->open)
		stage = stage->next;
	*ret = NULL;
	return stage ? stage->open(stage, type, ret) : 0;
}

static inline int jvmsnoop_accept(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values)
{
	return sink ? sink->accept(sink, values) : 0;
}

static inline void jvmsnoop_close(struct jvmsnoop_sink *sink)
{
	if (sink)
		sink->close(sink);
}

/* What a shared object exports, under the name `jvmsnoop_extension`. */
struct jvmsnoop_extension {
	uint32_t version; /* first in every version */
	/* `options` is what followed "FILE.so=", or else empty. It outlasts the stage. */
	int (*create)(const char *options, struct jvmsnoop_stage **ret);
};

extern const struct jvmsnoop_extension jvmsnoop_extension __attribute__((visibility("default")));

/* Write this once, at file scope. */
#define JVMSNOOP_EXTENSION(create) \
	const struct jvmsnoop_extension jvmsnoop_extension = {JVMSNOOP_EXTENSION_VERSION, create}

#ifdef __cplusplus
}
#endif

#endif
