/*
 * Uploads a repository's finished chunks, one at a time. The collector's loop only passes
 * messages: a thread waits for the disk, and an unprivileged child for the network.
 */
#pragma once

#include "output/exposition.h"
#include "store/repository.h"
#include "util/loop.h"

struct upload;

/* Starts the child, so the rules of unprivileged_start() apply. Logs its errors. */
int upload_new(const char *url, struct loop *loop, struct upload **ret);
/* The repository must have been closed. */
void upload_free(struct upload *upload);

/* These do nothing for NULL. */

/* Call it each time that a repository has been opened, before it is written to. Logs its errors. */
int upload_follow(struct upload *upload, struct repository *repository);
/* Goes on for a few seconds without the loop, unless all is sent or the store fails. */
void upload_finish(struct upload *upload);
void upload_expose(struct upload *upload, struct exposition *page);
