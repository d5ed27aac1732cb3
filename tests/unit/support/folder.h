/* A temporary working directory for one test. */
#pragma once

#include "support/check.h"

int folder_setup(void **state);
int folder_teardown(void **state);
#define folder_test(test) cmocka_unit_test_setup_teardown(test, folder_setup, folder_teardown)

/* The names in it, sorted and joined by spaces. Each result lasts until the next call. */
const char *folder_list(void);
const char *folder_read(const char *path);
/* A JFR file as JSON lines. Fails the test unless the file is whole. */
const char *folder_read_jfr(const char *path, uint64_t *ret_chunks);
void folder_write(const char *path, const char *text);
