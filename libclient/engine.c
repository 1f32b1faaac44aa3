/* Entering and leaving the engine, and waiting in it. */
#include "libclient/engine.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "libclient/events.h"
#include "libclient/inbound.h"
#include "libclient/receive.h"
#include "libclient/send.h"
#include "libclient/stuck.h"

enum {
    HELD_CHECK_MS = 250,
    /* After moving this much, a client sleeps at once. The rings cover its waking, and the daemons
     * have more use for the core. */
    BULK_BYTES = 128 * KIB,
    /* How often a caller that only ever polls looks at the socket, to notice a dead daemon. */
    SOCKET_CHECK_NS = 10 * NS_PER_MS
};

const bugle_name_t bugle_any = {ANY_JOB, BUGLE_ANY_RANK};

int engine_describe_break(const struct engine *engine)
{
    if (engine->error != BUGLE_ENOMEM)
        return fail(BUGLE_ENODAEMON, "the daemon has died, or its instance has stopped");
    return fail(engine->error, "there was no memory for a message, so this connection has ended");
}

/* Ends everything under way with this error, which every later call then returns. */
static void engine_break(struct engine *engine, int error)
{
    engine->error = error;
    sends_cancel(engine, NULL, error);
    receives_cancel(engine, NULL, NULL, error);
    watches_cancel(engine, NULL, error);
    engine_stir(engine);
}

int engine_check(const bugle_t *b)
{
    if (b->closing)
        return fail(BUGLE_ECANCELED, "the handle is being closed");
    return b->engine->error ? engine_describe_break(b->engine) : 0;
}

int engine_enter(bugle_t *b)
{
    if (!b)
        return fail(BUGLE_EINVAL, "the handle is NULL");
    if (b->engine->forked)
        return fail_plainly(BUGLE_EFORKED);
    pthread_mutex_lock(&b->engine->lock);
    return 0;
}

/* ---- Telling others ---- */

static bool has_new_room(const struct engine *engine)
{
    return engine->ring_full &&
           atomic_load(&engine->port.out.shared->read) != engine->port.out.seen;
}

static void ask_for_bell(struct engine *engine, bool for_room)
{
    flag_raise(&engine->port.in.shared->reader_sleeps);
    if (for_room)
        flag_raise(&engine->port.out.shared->writer_sleeps);
}

static bool has_cause_to_break(const struct engine *engine)
{
    return engine->hung_up || engine->starved || engine->orders.failed;
}

/* bugle_fd is the socket, on which the daemon rings, together with an eventfd for all else. */
static void signal_work(struct engine *engine)
{
    bool has_work = engine->has_callbacks || engine->error || has_cause_to_break(engine) ||
                    inbound_may_release(engine) || ring_available(&engine->port.in) ||
                    has_new_room(engine);
    eventfd_t count;
    if (has_work && !engine->work_signalled)
        eventfd_write(engine->work_fd, 1);
    else if (!has_work && engine->work_signalled)
        eventfd_read(engine->work_fd, &count);
    engine->work_signalled = has_work;
}

/* A caller with a loop of its own never waits here, so a timer measures how long it is stuck. */
static void update_timer(struct engine *engine)
{
    enum { PERIOD_NS = HELD_CHECK_MS * NS_PER_MS };
    bool expired = engine->timer_ns && clock_ns() >= engine->timer_ns;
    if (expired && !engine->polling)
        stuck_note_idle(engine, PERIOD_NS);
    bool wanted = stuck_is_possible(engine);
    if (!expired && wanted == (engine->timer_ns != 0))
        return;
    engine->timer_ns = wanted ? clock_ns() + PERIOD_NS : 0;
    timerfd_settime(engine->timer_fd, 0,
                    &(struct itimerspec){.it_value.tv_nsec = wanted ? PERIOD_NS : 0}, NULL);
}

/* Does what needs no callback, so that the descriptor is not readable for nothing. */
static void update_fd(struct engine *engine)
{
    if (!engine->error && !engine->polling) {
        if (!atomic_load(&engine->port.in.shared->reader_sleeps))
            engine->hung_up |= !port_silence_bell(&engine->port);
        ask_for_bell(engine, false);
        inbound_take_notices(engine);
        if (!list_is_empty(&engine->busy_peers) || engine->ring_full)
            sends_advance(engine);
        ask_for_bell(engine, engine->ring_full);
    }
    update_timer(engine);
    signal_work(engine);
}

static void wake_waiters(struct engine *engine)
{
    if (engine->waiters && (engine->stirred || inbound_may_release(engine))) {
        pthread_cond_broadcast(&engine->stirring);
        flag_raise(&engine->kicked);
        if (flag_take(&engine->poller_sleeps))
            eventfd_write(engine->kick_fd, 1);
    }
    engine->stirred = false;
}

void engine_publish(struct engine *engine)
{
    if (engine->poll_fd >= 0)
        update_fd(engine);
    wake_waiters(engine);
}

int engine_leave(struct engine *engine, int result)
{
    if (engine->waiters || engine->poll_fd >= 0)
        engine_publish(engine);
    pthread_mutex_unlock(&engine->lock);
    return result;
}

/* ---- Waiting ---- */

/* How the rings stood when the lock was dropped. */
struct watch {
    struct engine *engine;
    uint64_t written, read;
    bool for_room;
};

static bool has_changed(const struct watch *watch)
{
    const struct port *port = &watch->engine->port;
    return atomic_load(&port->in.shared->written) != watch->written ||
           (watch->for_room && atomic_load(&port->out.shared->read) != watch->read) ||
           atomic_load(&watch->engine->kicked);
}

/* Returns false if the daemon has gone. */
static bool sleep_on_socket(const struct watch *watch, int timeout_ms)
{
    struct engine *engine = watch->engine;
    struct pollfd fds[] = {{engine->port.socket, POLLIN, 0}, {engine->kick_fd, POLLIN, 0}};
    eventfd_t count;
    flag_raise(&engine->poller_sleeps);
    ask_for_bell(engine, watch->for_room);
    if (!has_changed(watch))
        poll(fds, COUNT_OF(fds), timeout_ms);
    flag_take(&engine->poller_sleeps);
    flag_take(&engine->port.in.shared->reader_sleeps);
    if (fds[1].revents)
        eventfd_read(engine->kick_fd, &count);
    return !fds[0].revents || port_silence_bell(&engine->port);
}

static void watch_rings(struct engine *engine, uint64_t now_ns, uint64_t deadline_ns)
{
    struct watch watch = {engine, engine->port.in.position, engine->port.out.seen,
                          engine->ring_full};
    bool alive = true, changed;
    if (!list_is_empty(&engine->held_peers))
        deadline_ns = MIN(deadline_ns, now_ns + (uint64_t)HELD_CHECK_MS * NS_PER_MS);
    uint64_t moved = engine->port.in.position + engine->port.out.position;
    bool in_bulk = moved - engine->moved_at_last_wait >= BULK_BYTES;
    engine->moved_at_last_wait = moved;
    engine->polling = true;
    engine->polls_for_room = watch.for_room;
    pthread_mutex_unlock(&engine->lock);
    spin_begin(&engine->spin, now_ns);
    while (!(changed = has_changed(&watch)) && !in_bulk && spin_again(&engine->spin))
        ;
    if (!changed)
        alive = sleep_on_socket(&watch, timeout_until(deadline_ns));
    uint64_t end_ns = changed ? engine->spin.now_ns : clock_ns();
    spin_end(&engine->spin, end_ns);
    pthread_mutex_lock(&engine->lock);
    engine->polling = false;
    engine->hung_up |= !alive;
    /* A stop of the whole process, under a debugger say, is not time spent stuck. */
    stuck_note_idle(engine, MIN(end_ns - now_ns, (uint64_t)HELD_CHECK_MS * NS_PER_MS));
}

static void await_stirring(struct engine *engine, uint64_t deadline_ns)
{
    struct timespec until = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    if (deadline_ns == NEVER)
        pthread_cond_wait(&engine->stirring, &engine->lock);
    else
        pthread_cond_clockwait(&engine->stirring, &engine->lock, CLOCK_MONOTONIC, &until);
}

static void idle(struct engine *engine, bugle_t *handle, uint64_t now_ns, uint64_t deadline_ns)
{
    /* Reading more now could end this very wait, and leave it asleep. */
    if (engine->poll_fd >= 0)
        signal_work(engine);
    wake_waiters(engine);
    engine->waiters++;
    if (handle)
        handle->waiting++;
    if (engine->polling || engine->error) {
        await_stirring(engine, deadline_ns);
    } else {
        flag_take(&engine->kicked);
        watch_rings(engine, now_ns, deadline_ns);
    }
    engine->waiters--;
    if (handle && --handle->waiting == 0 && handle->closing)
        engine_stir(engine);
}

/* What a dead daemon had already delivered is still read. */
bool engine_step(struct engine *engine, const bool *stop)
{
    if (engine->error)
        return false;
    if (engine->peers_gone)
        peers_sweep(engine);
    bool moved = inbound_step(engine, stop);
    if (!list_is_empty(&engine->busy_peers) || engine->ring_full)
        moved |= sends_advance(engine);
    bool has_more = moved || ring_available(&engine->port.in);
    if (!has_cause_to_break(engine) || (has_more && !engine->starved))
        return moved;
    engine_break(engine, engine->starved || engine->orders.failed ? BUGLE_ENOMEM : BUGLE_ENODAEMON);
    return true;
}

static bool check_socket(struct engine *engine, uint64_t now_ns)
{
    if (engine->polling || engine->error || now_ns - engine->socket_checked_ns < SOCKET_CHECK_NS)
        return false;
    engine->socket_checked_ns = now_ns;
    engine->hung_up |= !port_silence_bell(&engine->port);
    return engine->hung_up;
}

static bool is_over(struct engine *engine, const struct wait *wait)
{
    return wait->done ? *wait->done : wait->test(engine, wait->arg);
}

static int wait_out(struct engine *engine, const struct wait *wait)
{
    static const bool never = false;
    for (uint64_t deadline_ns = 0;;) {
        bool moved = engine_step(engine, wait->done ? wait->done : &never);
        if (is_over(engine, wait))
            return 0;
        int error = wait->handle ? engine_check(wait->handle) : 0;
        if (error)
            return error;
        uint64_t now_ns = clock_ns();
        if (!deadline_ns)
            deadline_ns =
                wait->timeout_ms < 0 ? NEVER : now_ns + (uint64_t)wait->timeout_ms * NS_PER_MS;
        if (now_ns >= deadline_ns && !check_socket(engine, now_ns))
            return BUGLE_ETIMEDOUT;
        if (!moved && (engine->error || !has_cause_to_break(engine)))
            idle(engine, wait->handle, now_ns, deadline_ns);
    }
}

int engine_wait(struct engine *engine, const struct wait *wait)
{
    int error = wait_out(engine, wait);
    if (!engine->polling)
        engine_stir(engine); /* another thread may have to take over the watch */
    return error;
}
