/* An environment for a child, built without touching the caller's own. */
#ifndef UTIL_ENVIRONMENT_H
#define UTIL_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

struct environment {
    char **entries; /* ends with NULL */
    size_t count;
};

struct environment environment_copy(const char *const *entries);
void environment_clear(struct environment *environment);

/* The format makes NAME=VALUE, which replaces any entry of that name. */
void environment_set(struct environment *environment, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void environment_remove(struct environment *environment, bool (*is_unwanted)(const char *entry));

/* For such a test. */
bool starts_with_any(const char *entry, const char *const *starts, size_t count);

static inline const char *const *environment_list(const struct environment *environment)
{
    return (const char *const *)environment->entries;
}

#endif
