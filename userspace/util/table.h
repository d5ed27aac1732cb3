/* uthash, set not to exit without memory: after HASH_ADD, check table_added(). */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#define table_added(item) ((item)->hh.tbl != NULL)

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
