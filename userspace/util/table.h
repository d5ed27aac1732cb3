/* uthash, set not to exit without memory: after HASH_ADD, check table_added(). */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define table_added(item) ((item)->hh.tbl != NULL)
