#include "libclient/open.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libclient/attach.h"
#include "libclient/events.h"
#include "libclient/inbound.h"
#include "libclient/progress.h"
#include "libclient/receive.h"
#include "libclient/send.h"
#include "libclient/wireup.h"
#include "util/settings.h"

/* A name can be claimed only once at a time, so a process has one engine. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct engine *shared;
static int lifeline = -1;

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_descriptors(struct engine *engine)
{
    close_if_open(&engine->poll_fd);
    close_if_open(&engine->work_fd);
    close_if_open(&engine->timer_fd);
    close_if_open(&engine->kick_fd);
    close_if_open(&engine->port.socket);
}

/* ---- Forking ---- */

static void before_fork(void)
{
    pthread_mutex_lock(&opening);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&opening);
}

/* The child has no rings. Its descriptors would keep the daemon from seeing the parent end. */
static void after_fork_in_child(void)
{
    if (shared) {
        shared->forked = true;
        close_descriptors(shared);
    }
    close_if_open(&lifeline);
    shared = NULL;
    pthread_mutex_unlock(&opening);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* ---- The engine ---- */

/* Until the daemon has seen this process leave, it puts messages in a ring that nobody will read,
 * where it should keep them for the next bugle_open. */
static void take_leave(const struct port *port)
{
    enum { LEAVE_MS = 1000 };
    uint64_t deadline_ns = deadline_after(LEAVE_MS);
    struct pollfd hang_up = {port->socket, POLLRDHUP, 0};
    if (port->socket < 0 || shutdown(port->socket, SHUT_WR) < 0)
        return;
    while (poll(&hang_up, 1, timeout_until(deadline_ns)) < 0 && errno == EINTR)
        ;
}

static void engine_destroy(struct engine *engine)
{
    take_leave(&engine->port);
    inbound_destroy(engine);
    receives_destroy(engine);
    peers_destroy(engine);
    wireup_destroy(engine->wireup);
    writer_free(&engine->orders);
    close_descriptors(engine);
    port_close(&engine->port);
    pthread_cond_destroy(&engine->stirring);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
    if (lifeline >= 0)
        lifeline_cut(lifeline);
    lifeline = -1;
}

static struct engine *engine_create(void)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->port.socket = engine->poll_fd = engine->work_fd = engine->timer_fd = engine->kick_fd =
        -1;
    /* Replies to an earlier attachment of this name may still come. */
    engine->last_request = clock_ns();
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->stirring, NULL);
    matcher_init(&engine->matcher);
    struct list *lists[] = {&engine->busy_peers, &engine->any_source,      &engine->ending_receives,
                            &engine->held_peers, &engine->requests,        &engine->completed,
                            &engine->watches,    &engine->instance_watches};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    return engine;
}

struct target {
    const char *directory; /* or NULL to go by the environment */
    int timeout_ms;
    bool may_start;
};

static bool has_inherited(struct engine *engine, void *arg UNUSED)
{
    return !engine->inheritance_due || engine->error;
}

static int await_inheritance(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine_wait(engine, &(struct wait){NULL, NULL, has_inherited, NULL, -1});
    return engine_leave(engine, engine->error ? engine_describe_break(engine) : 0);
}

static int engine_connect(struct engine *engine, const struct target *target)
{
    struct attachment attachment;
    uint32_t unmatched_mib;
    int error = setting_read(SETTING_UNMATCHED_MIB, NULL, &unmatched_mib);
    if (error || (error = setting_read(SETTING_LINGER_S, NULL, &engine->linger_s)))
        return error;
    engine->unmatched_limit = (size_t)unmatched_mib * MIB;
    if (!(engine->wireup = wireup_create()))
        return fail_plainly(BUGLE_ENOMEM);
    if ((engine->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail(BUGLE_ESYSTEM, "cannot make an eventfd: %m");
    error = target->directory ? attach_to(&attachment, target->directory, target->timeout_ms)
                              : attach_by_environment(&attachment, target->may_start);
    if (error)
        return error;
    engine->port = attachment.port;
    engine->is_console = target->directory != NULL;
    engine->self = attachment.welcome.name;
    engine->job_size = attachment.welcome.job_size;
    engine->daemon = attachment.welcome.daemon;
    lifeline = attachment.lifeline;
    engine->inheritance_due = attachment.welcome.inherited;
    return engine->inheritance_due ? await_inheritance(engine) : 0;
}

static int check_alive(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    bool is_dead = engine->handles && (engine->error || engine->hung_up);
    return engine_leave(engine, is_dead ? engine_describe_break(engine) : 0);
}

static int share_engine(bugle_t *b, const struct target *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&opening);
    int error = 0;
    if (!shared) {
        struct engine *engine = engine_create();
        error = engine ? engine_connect(engine, target) : fail_plainly(BUGLE_ENOMEM);
        if (engine && error)
            engine_destroy(engine);
        shared = error ? NULL : engine;
    }
    if (!error && (error = check_alive(shared)) == 0)
        shared->handles++;
    b->engine = shared;
    pthread_mutex_unlock(&opening);
    return error;
}

static void unshare_engine(struct engine *engine)
{
    pthread_mutex_lock(&opening);
    if (--engine->handles == 0) {
        engine_destroy(engine);
        shared = NULL;
    }
    pthread_mutex_unlock(&opening);
}

/* ---- Handles ---- */

static int open_handle(bugle_t **b, const struct target *target, bool with_thread)
{
    bugle_t *handle = calloc(1, sizeof *handle);
    int error = handle ? share_engine(handle, target) : fail_plainly(BUGLE_ENOMEM);
    if (!error && with_thread && (error = progress_start_thread(handle)))
        unshare_engine(handle->engine);
    if (error)
        free(handle);
    *b = error ? NULL : handle;
    return error;
}

int bugle_open(bugle_t **b, int flags)
{
    if (!b)
        return fail(BUGLE_EINVAL, "the place for the handle is NULL");
    *b = NULL;
    if (flags & ~(BUGLE_ATTACH | BUGLE_PROGRESS_THREAD))
        return fail(BUGLE_EINVAL, "bugle_open does not take the flags %#x", (unsigned)flags);
    return open_handle(b, &(struct target){.may_start = !(flags & BUGLE_ATTACH)},
                       flags & BUGLE_PROGRESS_THREAD);
}

int open_as_tool(bugle_t **b, const char *directory, int timeout_ms)
{
    return open_handle(b, &(struct target){directory, timeout_ms, false}, false);
}

bugle_name_t bugle_self(const bugle_t *b)
{
    return b ? b->engine->self : BUGLE_ANY;
}

uint32_t bugle_size(const bugle_t *b)
{
    return b ? b->engine->job_size : 0;
}

static bool sends_are_over(struct engine *engine, void *handle)
{
    return engine->error || !sends_remain(engine, handle);
}

static bool orders_are_written(struct engine *engine, void *arg UNUSED)
{
    return engine->error || !engine->orders.length;
}

static bool is_in_use(const struct engine *engine, const bugle_t *b)
{
    LIST_EACH (operation, &engine->completed, struct operation, completed)
        if (operation->handle == b)
            return true;
    return engine->callback_handle == b || b->waiting;
}

static bool is_quiet(struct engine *engine, void *arg)
{
    const bugle_t *b = arg;
    return engine->has_callbacks || !is_in_use(engine, b);
}

/* Returns how many sends it had to cancel. */
static size_t wind_up(struct engine *engine, bugle_t *b)
{
    enum { LAST_ORDERS_MS = 1000 };
    engine_wait(engine,
                &(struct wait){NULL, NULL, sends_are_over, b, (int)engine->linger_s * MS_PER_S});
    b->closing = true;
    engine_stir(engine);
    size_t cancelled = sends_cancel(engine, b, BUGLE_ECANCELED);
    receives_cancel(engine, b, NULL, BUGLE_ECANCELED);
    watches_cancel(engine, b, BUGLE_ECANCELED);
    engine_wait(engine, &(struct wait){NULL, NULL, orders_are_written, NULL, LAST_ORDERS_MS});
    while (is_in_use(engine, b)) {
        engine_wait(engine, &(struct wait){NULL, NULL, is_quiet, b, -1});
        if (engine->has_callbacks)
            progress_run_callback(engine);
    }
    return cancelled;
}

int bugle_close(bugle_t *b)
{
    int error = engine_enter(b);
    if (error)
        return error;
    struct engine *engine = b->engine;
    if (progress_is_in_callback(engine) || b->closing)
        return engine_leave(engine,
                            fail(BUGLE_EINVAL, b->closing ? "the handle is being closed already"
                                                          : "a callback cannot close a handle"));
    size_t cancelled = wind_up(engine, b);
    engine_leave(engine, 0);
    progress_join_thread(b);
    unshare_engine(engine);
    free(b);
    if (cancelled)
        return fail(BUGLE_ETIMEDOUT,
                    "%zu sends were still held back after BUGLE_LINGER, and were cancelled",
                    cancelled);
    return 0;
}
