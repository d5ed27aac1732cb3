/* uthash, set not to exit without memory: after HASH_ADD, check table_added(). */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "util/cleanup.h"

#define table_added(item) ((item)->hh.tbl != NULL)

/* The item whose key has the bytes of the variable `key`, or NULL. */
#define table_find(head, key)                                     \
	({                                                        \
		__auto_type found_ = (head);                      \
		HASH_FIND(hh, head, &(key), sizeof(key), found_); \
		found_;                                           \
	})

/* Adds a copy of `value` by its member `key`, and returns that; or NULL without memory. */
#define table_add_copy(head, key, value)                                    \
	({                                                                  \
		__typeof__(head) copy_ = malloc(sizeof(*copy_));            \
		if (copy_) {                                                \
			*copy_ = (value);                                   \
			HASH_ADD(hh, head, key, sizeof(copy_->key), copy_); \
			if (!table_added(copy_))                            \
				free(take_ptr(copy_));                      \
		}                                                           \
		copy_;                                                      \
	})

/* Empties the table, and gives each item to `release`. */
#define table_free_all(head, release)                       \
	do {                                                \
		__auto_type item_ = (head);                 \
		HASH_CLEAR(hh, head);                       \
		while (item_) {                             \
			__auto_type next_ = item_->hh.next; \
			release(item_);                     \
			item_ = next_;                      \
		}                                           \
	} while (0)
