/* Allocation for the programs, which end with a message when memory runs out. The library must
 * never exit, so it uses none of this. */
#ifndef UTIL_MEMORY_H
#define UTIL_MEMORY_H

#include <stdarg.h>
#include <stdlib.h>

_Noreturn void out_of_memory(void);

/* Returns `pointer`, the result of an allocation, unless that failed. */
__attribute__((returns_nonnull)) static inline void *must(void *pointer)
{
    if (!pointer)
        out_of_memory();
    return pointer;
}

#define NEW(type) ((type *)must(calloc(1, sizeof(type))))
#define NEW_ARRAY(type, count) ((type *)must(calloc((size_t)(count) + 1, sizeof(type))))

char *text_copy(const char *text);
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#endif
