/* What every file may need: units, and a few macros that C lacks. */
#ifndef UTIL_BASE_H
#define UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

enum { KIB = 1024, MIB = 1024 * KIB };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

/* The struct of which `pointer` is the member `field`. */
#define OWNER(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

#define UNUSED __attribute__((unused))

#endif
