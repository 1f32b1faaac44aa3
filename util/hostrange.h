/* Host names with ranges in them, as Slurm and pdsh write them: r[1-2]node[08-10,12]. */
#ifndef UTIL_HOSTRANGE_H
#define UTIL_HOSTRANGE_H

#include <stddef.h>

enum { MAX_HOST_NAME_BYTES = 255 }; /* without the NUL */

typedef int hostrange_visit(const char *name, void *context);

/* Says how many names a pattern stands for, without making them. It stops counting at SIZE_MAX. */
int hostrange_count(const char *pattern, size_t *count);

/* Visits each name, the last range changing fastest, and stops at the first error. A number is at
 * least as wide as its range's first. A pattern with no range stands for itself. */
int hostrange_expand(const char *pattern, hostrange_visit *visit, void *context);

#endif
