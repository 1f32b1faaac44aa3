#include "util/hostrange.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"
#include "util/error.h"

enum { MAX_DIGITS = 18 }; /* so that no number overflows */

struct range {
    uint64_t first, last;
    int width;
};

struct expansion {
    const char *pattern;
    hostrange_visit *visit;
    void *context;
    char name[MAX_HOST_NAME_BYTES + 1];
};

/* Returns how many digits it read, or 0. */
static int read_number(const char **text, uint64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return 0;
    *number = strtoull(*text, NULL, 10);
    *text += digits;
    return (int)digits;
}

/* Moves `*text` from the '[' or ',' before a range to the ',' or ']' after it. */
static bool read_range(const char **text, struct range *range)
{
    ++*text;
    range->width = read_number(text, &range->first);
    if (!range->width)
        return false;
    range->last = range->first;
    if (**text == '-') {
        ++*text;
        if (!read_number(text, &range->last))
            return false;
    }
    return range->first <= range->last && (**text == ',' || **text == ']');
}

static int fail_range(const char *pattern)
{
    return fail(BUGLE_EINVAL,
                "bad range in \"%.300s\" (write rising numbers, as in node[01-04,07])", pattern);
}

static int fail_length(const char *pattern)
{
    return fail(BUGLE_EINVAL, "the host name \"%.60s...\" is longer than %d bytes", pattern,
                MAX_HOST_NAME_BYTES);
}

int hostrange_count(const char *pattern, size_t *count)
{
    *count = 1;
    for (const char *next = strchr(pattern, '['); next; next = strchr(next, '[')) {
        size_t numbers = 0;
        for (struct range range; *next != ']';) {
            if (!read_range(&next, &range))
                return fail_range(pattern);
            if (__builtin_add_overflow(numbers, range.last - range.first + 1, &numbers))
                numbers = SIZE_MAX;
        }
        if (__builtin_mul_overflow(*count, numbers, count))
            *count = SIZE_MAX;
    }
    return 0;
}

/* Adds `rest` to the first `length` bytes of the name, in each way that it can be read. Each level
 * adds a digit, so the limit on names bounds the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static int expand(struct expansion *expansion, size_t length, const char *rest)
{
    size_t literal = strcspn(rest, "[]");
    if (length + literal > MAX_HOST_NAME_BYTES)
        return fail_length(expansion->pattern);
    *(char *)mempcpy(expansion->name + length, rest, literal) = '\0';
    length += literal;
    rest += literal;
    if (!*rest)
        return expansion->visit(expansion->name, expansion->context);

    const char *after = strchr(rest, ']');
    if (!after || after == rest)
        return fail_range(expansion->pattern);
    for (struct range range; rest != after;) {
        if (!read_range(&rest, &range))
            return fail_range(expansion->pattern);
        for (uint64_t number = range.first; number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof expansion->name - length,
                                  "%0*" PRIu64, range.width, number);
            int error = expand(expansion, length + (size_t)digits, after + 1);
            if (error)
                return error;
        }
    }
    return 0;
}

int hostrange_expand(const char *pattern, hostrange_visit *visit, void *context)
{
    struct expansion expansion = {.pattern = pattern, .visit = visit, .context = context};
    return expand(&expansion, 0, pattern);
}
