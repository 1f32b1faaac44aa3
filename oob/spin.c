#include "oob/spin.h"

#include <sched.h>

#include "util/clock.h"

enum {
    SPIN_NS = 100 * NS_PER_US,
    SPARSE_NS = 500 * NS_PER_US,
    SLOW_YIELD_NS = 500 * NS_PER_US,
    /* A slow yield must have been paid for by this many quick ones, or it earns a ban. */
    YIELDS_TO_PAY = 100,
    BAN_FIRST_NS = 2 * NS_PER_MS,
    BAN_MAX_NS = 500 * NS_PER_MS
};

void spin_begin(struct spin *spin, uint64_t now_ns)
{
    spin->began_ns = spin->now_ns = now_ns;
}

void spin_end(struct spin *spin, uint64_t now_ns)
{
    spin->sparse = now_ns - spin->began_ns > SPARSE_NS;
}

static void note_slow_yield(struct spin *spin)
{
    bool paid_for = spin->quick_yields >= YIELDS_TO_PAY;
    spin->ban_ns = paid_for ? 0 : CLAMP(spin->ban_ns * 4, BAN_FIRST_NS, BAN_MAX_NS);
    spin->banned_until_ns = spin->now_ns + spin->ban_ns;
    spin->quick_yields = 0;
}

bool spin_again(struct spin *spin)
{
    uint64_t before_ns = spin->now_ns;
    if (spin->sparse || before_ns < spin->banned_until_ns || before_ns - spin->began_ns > SPIN_NS)
        return false;
    sched_yield();
    spin->now_ns = clock_ns();
    if (spin->now_ns - before_ns > SLOW_YIELD_NS)
        note_slow_yield(spin);
    else if (spin->quick_yields < YIELDS_TO_PAY)
        spin->quick_yields++;
    return true;
}
