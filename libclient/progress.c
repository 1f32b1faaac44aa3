#include "libclient/progress.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "libclient/operation.h"

/* One call returns after this many more callbacks than were due, however fast messages come. */
enum { FURTHER_CALLBACKS = 1024 };

bool progress_is_in_callback(const struct engine *engine)
{
    return engine->in_callback && pthread_equal(engine->callback_thread, pthread_self());
}

static uint64_t oldest_brought(const struct engine *engine)
{
    uint64_t oldest = UINT64_MAX;
    LIST_EACH (operation, &engine->completed, struct operation, completed)
        if (operation->brings)
            oldest = MIN(oldest, operation->brings);
    return oldest;
}

/* The first in the queue, except for events that must follow a message that is still to come. */
static struct operation *take_due(struct engine *engine)
{
    struct operation *due = LIST_PEEK(&engine->completed, struct operation, completed);
    if (due->follows && engine->backlogs_due) {
        uint64_t oldest = oldest_brought(engine);
        while (due->follows >= oldest)
            due = OWNER(due->completed.next, struct operation, completed);
    }
    list_remove(&due->completed);
    engine->completed_count--;
    engine->backlogs_due -= due->brings != 0;
    due->brings = 0;
    return due;
}

void progress_run_callback(struct engine *engine)
{
    struct operation *operation = take_due(engine);
    engine->in_callback = true;
    engine->has_callbacks = false;
    engine->callback_thread = pthread_self();
    engine->callback_handle = operation->handle;
    if (operation->status.error)
        error_describe("%s", bugle_strerror(operation->status.error));
    if (engine->waiters)
        engine_publish(engine);
    pthread_mutex_unlock(&engine->lock);
    operation->ending->call(operation);
    pthread_mutex_lock(&engine->lock);
    operation->ending->after(engine, operation);
    engine->in_callback = false;
    engine->callback_handle = NULL;
    engine->has_callbacks = engine->completed_count > 0;
    engine_stir(engine);
}

static int progress(bugle_t *b, int timeout_ms)
{
    struct engine *engine = b->engine;
    struct wait wait = {b, &engine->has_callbacks, .timeout_ms = timeout_ms};
    int error = engine_wait(engine, &wait);
    size_t ran = 0, most = MIN(engine->completed_count + FURTHER_CALLBACKS, INT_MAX);
    b->waiting++;
    while (ran < most && engine->has_callbacks) {
        progress_run_callback(engine);
        if (engine->forked) /* The callback has forked, and this is the child. */
            return fail_plainly(BUGLE_EFORKED);
        ran++;
        if (!engine->has_callbacks)
            engine_step(engine, &engine->has_callbacks);
    }
    b->waiting--;
    return ran || error == BUGLE_ETIMEDOUT ? (int)ran : error;
}

int bugle_progress(bugle_t *b, int timeout_ms)
{
    int error = engine_enter(b);
    if (error)
        return error;
    struct engine *engine = b->engine;
    if (progress_is_in_callback(engine))
        return engine_leave(engine, 0);
    /* A ring of the bell can land after its cause has been dealt with. */
    if (engine->poll_fd >= 0 && !engine->polling)
        engine->hung_up |= !port_silence_bell(&engine->port);
    return engine_leave(engine, progress(b, timeout_ms));
}

static int create_fd(struct engine *engine)
{
    int poll_fd = epoll_create1(EPOLL_CLOEXEC), work_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    struct epoll_event readable = {.events = EPOLLIN};
    if (poll_fd >= 0 && work_fd >= 0 && timer_fd >= 0 &&
        epoll_ctl(poll_fd, EPOLL_CTL_ADD, timer_fd, &readable) == 0 &&
        epoll_ctl(poll_fd, EPOLL_CTL_ADD, work_fd, &readable) == 0 &&
        epoll_ctl(poll_fd, EPOLL_CTL_ADD, engine->port.socket, &readable) == 0) {
        engine->work_fd = work_fd;
        engine->timer_fd = timer_fd;
        return engine->poll_fd = poll_fd;
    }
    error_describe("cannot make a descriptor to poll: %m");
    if (poll_fd >= 0)
        close(poll_fd);
    if (work_fd >= 0)
        close(work_fd);
    if (timer_fd >= 0)
        close(timer_fd);
    return BUGLE_ESYSTEM;
}

int bugle_fd(bugle_t *b)
{
    int error = engine_enter(b);
    if (error)
        return error;
    struct engine *engine = b->engine;
    return engine_leave(engine, engine->poll_fd >= 0 ? engine->poll_fd : create_fd(engine));
}

static void *run_thread(void *arg)
{
    bugle_t *b = arg;
    pthread_mutex_lock(&b->engine->lock);
    while (!b->closing && progress(b, -1) >= 0)
        ;
    engine_leave(b->engine, 0);
    return NULL;
}

int progress_start_thread(bugle_t *b)
{
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&b->thread, NULL, run_thread, b);
    b->has_thread = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return b->has_thread ? 0 : fail(BUGLE_ESYSTEM, "cannot start the progress thread: %m");
}

void progress_join_thread(bugle_t *b)
{
    if (b->has_thread)
        pthread_join(b->thread, NULL);
}
