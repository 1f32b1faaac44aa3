/* Failures carry a BUGLE_E* code, and leave a line of text for bugle_last_error(). */
#ifndef UTIL_ERROR_H
#define UTIL_ERROR_H

#include <bugle/types.h>

enum { ERROR_TEXT_BYTES = 1024 };

/* Keeps the text. Its arguments may include bugle_last_error() itself, and %m works. */
void error_describe(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Describes a failure and yields its code: `return fail(BUGLE_EINVAL, "...")`. */
#define fail(code, ...) (error_describe(__VA_ARGS__), (code))

/* The same, where the code's own text says it all. */
#define fail_plainly(code) fail(code, "%s", bugle_strerror(code))

#endif
