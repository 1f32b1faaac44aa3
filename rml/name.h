/* Names: which numbers mean what. */
#ifndef RML_NAME_H
#define RML_NAME_H

#include <bugle/types.h>

#include "util/base.h"

enum { DAEMON_JOB = 0, ROOT_DAEMON = 0 };

#define ANY_JOB UINT32_MAX
#define NO_DAEMON UINT32_MAX

/* The shepherds of job J are the job J | SHEPHERD_BIT, with one rank on each of J's daemons. */
#define SHEPHERD_BIT (UINT32_C(1) << 31)

static inline bugle_name_t daemon_name(uint32_t daemon)
{
    return (bugle_name_t){DAEMON_JOB, daemon};
}

static inline bugle_name_t all_ranks(uint32_t job)
{
    return (bugle_name_t){job, BUGLE_ALL_RANKS};
}

static inline bool is_broadcast(bugle_name_t name)
{
    return name.rank == BUGLE_ALL_RANKS;
}

static inline uint64_t name_number(bugle_name_t name)
{
    return (uint64_t)name.rank << 32 | name.job;
}

static inline bool name_equal(bugle_name_t a, bugle_name_t b)
{
    return name_number(a) == name_number(b);
}

#endif
