#include "util/environment.h"

#include <stdarg.h>
#include <string.h>

#include "util/memory.h"

struct environment environment_copy(const char *const *entries)
{
    struct environment environment = {0};
    while (entries[environment.count])
        environment.count++;
    environment.entries = NEW_ARRAY(char *, environment.count);
    for (size_t i = 0; i < environment.count; i++)
        environment.entries[i] = text_copy(entries[i]);
    return environment;
}

void environment_clear(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    *environment = (struct environment){0};
}

void environment_set(struct environment *environment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *entry = text_format_list(format, arguments);
    va_end(arguments);
    size_t i = 0, through_equals = strcspn(entry, "=") + 1;
    while (i < environment->count && strncmp(environment->entries[i], entry, through_equals) != 0)
        i++;
    if (i == environment->count) {
        environment->entries = must(reallocarray(environment->entries, i + 2, sizeof(char *)));
        environment->entries[++environment->count] = NULL;
    }
    free(environment->entries[i]);
    environment->entries[i] = entry;
}

void environment_remove(struct environment *environment, bool (*is_unwanted)(const char *entry))
{
    size_t kept = 0;
    for (size_t i = 0; i < environment->count; i++)
        if (is_unwanted(environment->entries[i]))
            free(environment->entries[i]);
        else
            environment->entries[kept++] = environment->entries[i];
    environment->entries[environment->count = kept] = NULL;
}

bool starts_with_any(const char *entry, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(entry, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}
