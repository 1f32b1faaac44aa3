/* The monotonic clock, and deadlines on it. */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include <limits.h>
#include <sys/time.h>
#include <time.h>

#include "util/base.h"

enum { NS_PER_US = 1000, NS_PER_MS = 1000000, NS_PER_S = 1000000000 };
enum { US_PER_MS = 1000, MS_PER_S = 1000 };

#define NEVER UINT64_MAX

static inline uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* A negative timeout never ends. */
static inline uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

/* The timeout for poll() that ends no sooner than the deadline. */
static inline int timeout_until(uint64_t deadline_ns)
{
    if (deadline_ns == NEVER)
        return -1;
    uint64_t now = clock_ns();
    return now >= deadline_ns ? 0 : (int)MIN((deadline_ns - now - 1) / NS_PER_MS + 1, INT_MAX);
}

static inline struct timeval timeval_of_ms(uint64_t ms)
{
    return (struct timeval){(time_t)(ms / MS_PER_S), (suseconds_t)(ms % MS_PER_S * US_PER_MS)};
}

#endif
