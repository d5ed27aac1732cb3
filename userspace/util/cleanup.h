/* Scope guards, so that an early return releases what the function holds. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Defines the guard `release##p` for a pointer that `release` frees. */
#define DEFINE_CLEANUP(type, release)                \
	static inline void release##p(type *guarded) \
	{                                            \
		if (*guarded)                        \
			release(*guarded);           \
	}

#define take_value(variable, empty)                       \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = (empty);                     \
		taken_;                                   \
	})
/* Hand a guarded resource to a new owner. */
#define take_ptr(pointer) take_value(pointer, NULL)
#define take_fd(fd) take_value(fd, -1)

static inline void freep(void *guarded)
{
	free(*(void **)guarded);
}

static inline void closep(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(*fd));
	errno = saved;
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)
