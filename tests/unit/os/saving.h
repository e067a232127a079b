/* What the tests of saving share. */
#ifndef TESTS_OS_SAVING_H
#define TESTS_OS_SAVING_H

#include "support/test.h"

/* Bytes in memory, or bit by bit as a recording is written. */
enum way {
	AT_ONCE,
	IN_PARTS,
	WAYS
};

int save_text(enum way way, const char *path, const char *text, struct hwpmu_error *err);

/* These last until the test ends. */
const char *content_of(const char *path);
const char *long_text(size_t length);

/* Returns the path of "file" in the folder. */
const char *old_file(const char *folder, const char *content, int mode);
int count_files(const char *folder);

#endif
