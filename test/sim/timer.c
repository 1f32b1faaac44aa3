/* Virtual time: a binary heap of timers. Those due together fire in the order they were set. */
#include "test/sim/sim.h"

enum { MAX_TIMERS = 8192 };

static struct timer *queue[MAX_TIMERS + 1]; /* from 1 */
static size_t count;
static uint64_t last_order;

static bool is_before(const struct timer *a, const struct timer *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

static void put(struct timer *timer, size_t place)
{
    queue[place] = timer;
    timer->place = place;
}

static void sift(struct timer *timer, size_t place)
{
    for (; place > 1 && is_before(timer, queue[place / 2]); place /= 2)
        put(queue[place / 2], place);
    for (size_t child; (child = place * 2) <= count; place = child) {
        child += child < count && is_before(queue[child + 1], queue[child]);
        if (!is_before(queue[child], timer))
            break;
        put(queue[child], place);
    }
    put(timer, place);
}

void timer_set(struct timer *timer, uint64_t delay)
{
    REQUIRE(count < MAX_TIMERS, "the simulator has run out of timers");
    timer->at = sim.now + delay;
    timer->order = ++last_order;
    sift(timer, timer->place ? timer->place : ++count);
}

void timer_ensure(struct timer *timer, uint64_t delay)
{
    if (!timer->place)
        timer_set(timer, delay);
}

void timer_cancel(struct timer *timer)
{
    if (!timer->place)
        return;
    struct timer *last = queue[count--];
    if (last != timer)
        sift(last, timer->place);
    timer->place = 0;
}

void timers_run_for(uint64_t duration)
{
    uint64_t end = sim.now + duration;
    while (count && queue[1]->at <= end) {
        struct timer *timer = queue[1];
        timer_cancel(timer);
        sim.now = timer->at;
        if (timer->host)
            host_fire(timer);
        else
            timer->fire(timer);
    }
    sim.now = end;
}

void timers_clear(void)
{
    while (count)
        timer_cancel(queue[count]);
}
