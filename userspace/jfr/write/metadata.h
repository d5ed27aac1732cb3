/* Spells a schema's classes as the tree of a metadata event. Only schema.c uses it. */
#pragma once

#include "jfr/write/schema.h"

struct jfr_tree;

/* It has the classes of `recorded`, and the primitives and annotations that those lack. */
struct jfr_tree *jfr_tree_new(const struct jfr_metadata *recorded);
void jfr_tree_free(struct jfr_tree *tree);
/* Of the classes that it starts with. */
uint64_t jfr_tree_hash(const struct jfr_tree *tree);
/* An id that no class has yet. */
uint64_t jfr_tree_take_id(struct jfr_tree *tree);
/* Appends the element that declares a class. It is valid only in this tree's metadata. */
void jfr_tree_put_class(struct jfr_tree *tree, const struct jfr_schema_class *class, bool is_event,
			const struct jvmsnoop_type *type, struct buffer *out);
/* Appends the strings and the whole tree, with `count` more classes from jfr_tree_put_class(). */
void jfr_tree_put(const struct jfr_tree *tree, const struct buffer *classes, size_t count,
		  struct buffer *out);
