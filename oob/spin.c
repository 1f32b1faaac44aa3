#include "oob/spin.h"

#include <sched.h>

#include "util/clock.h"

enum {
    SPIN_NS = 100 * NS_PER_US,
    SPARSE_NS = 500 * NS_PER_US,
    SLOW_YIELD_NS = 500 * NS_PER_US,
    WAKING_NS = 15 * NS_PER_US, /* what a wait saves by ending before it sleeps */
    SAVINGS_MAX_NS = 20 * NS_PER_MS,
    BAN_FIRST_NS = 2 * NS_PER_MS,
    BAN_MAX_NS = 500 * NS_PER_MS
};

void spin_begin(struct spin *spin, uint64_t now_ns)
{
    spin->began_ns = spin->now_ns = now_ns;
    spin->polling = false;
}

void spin_end(struct spin *spin, uint64_t now_ns)
{
    spin->sparse = now_ns - spin->began_ns > SPARSE_NS;
    if (spin->polling)
        spin->savings_ns = MIN(spin->savings_ns + WAKING_NS, SAVINGS_MAX_NS);
    if (spin->savings_ns == SAVINGS_MAX_NS)
        spin->ban_ns = 0;
}

/* What polling has saved pays for the odd slow yield. When it cannot, polling rests, for longer
 * each time. */
static void pay(struct spin *spin, uint64_t lost_ns)
{
    if (lost_ns > spin->savings_ns) {
        spin->ban_ns = CLAMP(spin->ban_ns * 4, BAN_FIRST_NS, BAN_MAX_NS);
        spin->banned_until_ns = spin->now_ns + spin->ban_ns;
    }
    spin->savings_ns -= MIN(lost_ns, spin->savings_ns);
}

bool spin_again(struct spin *spin)
{
    uint64_t before_ns = spin->now_ns;
    spin->polling = !spin->sparse && before_ns >= spin->banned_until_ns &&
                    before_ns - spin->began_ns <= SPIN_NS;
    if (!spin->polling)
        return false;
    sched_yield();
    spin->now_ns = clock_ns();
    if (spin->now_ns - before_ns > SLOW_YIELD_NS)
        pay(spin, spin->now_ns - before_ns);
    return true;
}
