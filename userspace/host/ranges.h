/* Arrays of address ranges. Each item begins with `uint64_t start, end`. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define ranges_sort(array)                                                                       \
	((array)->count                                                                          \
		 ? qsort((array)->items, (array)->count, sizeof(*(array)->items), range_compare) \
		 : (void)0)

/* The item of a sorted array that holds `address`, or NULL. */
#define ranges_find(array, address)                                                     \
	((array)->count ? bsearch(&(uint64_t){address}, (array)->items, (array)->count, \
				  sizeof(*(array)->items), range_locate)                \
			: NULL)

static inline int range_compare(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

static inline int range_locate(const void *address, const void *item)
{
	const uint64_t *wanted = address, *bounds = item;

	return (*wanted >= bounds[1]) - (*wanted < bounds[0]);
}
