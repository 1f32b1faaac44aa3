/* Decides whether to poll for a moment before sleeping.
 *
 * Waking a sleeper costs tens of microseconds, so polling pays while messages come thick and fast.
 * But a poller that yields its core to a computation does not get it back for a whole time slice,
 * whereas a sleeper is woken at once. So polling stops when waits are long, and when yields are. */
#ifndef OOB_SPIN_H
#define OOB_SPIN_H

#include "util/base.h"

/* A zeroed one is ready. */
struct spin {
    uint64_t began_ns, now_ns;
    bool polling; /* this wait has not had to sleep */
    bool sparse;  /* the last wait was long */
    uint64_t banned_until_ns, ban_ns;
    uint64_t savings_ns;
};

/* Around each wait, however it ends. */
void spin_begin(struct spin *spin, uint64_t now_ns);
void spin_end(struct spin *spin, uint64_t now_ns);

/* Yields the core and returns true, or returns false when it is time to sleep. */
bool spin_again(struct spin *spin);

#endif
