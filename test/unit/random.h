/* Seeded random numbers (SplitMix64), the same on every run and every machine. */
#ifndef TEST_UNIT_RANDOM_H
#define TEST_UNIT_RANDOM_H

#include "util/base.h"

struct random {
    uint64_t state; /* starts as the seed */
};

static inline uint64_t random_next(struct random *random)
{
    uint64_t value = random->state += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

static inline uint32_t random_below(struct random *random, size_t limit)
{
    return (uint32_t)(random_next(random) % limit);
}

static inline bool random_one_in(struct random *random, size_t chances)
{
    return random_below(random, chances) == 0;
}

static inline void random_fill(struct random *random, void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_next(random);
}

/* Fills `room` bytes with a string of any length that fits. */
static inline void random_string(struct random *random, char *string, size_t room)
{
    size_t length = random_below(random, room);
    for (size_t i = 0; i < room; i++)
        string[i] = (char)(i < length ? 1 + random_below(random, UINT8_MAX) : 0);
}

#endif
