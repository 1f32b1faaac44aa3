#include "libclient/events.h"

#include <stdlib.h>

#include "libclient/gone.h"
#include "libclient/operation.h"
#include "libclient/request.h"

struct event {
    struct operation operation;
    struct watch *watch;
    bugle_event_t facts;
    char *host;
};

struct watch {
    struct event last; /* here from the start, so that a watch can always end */
    struct list of_engine;
    struct list of_subject; /* a job's group, or the instance */
    bugle_event_cb *callback;
    uint32_t size, unreported;
    bool reported[]; /* of each rank */
};

static void call(struct operation *operation)
{
    const struct event *event = OWNER(operation, struct event, operation);
    event->watch->callback(&event->facts, operation->arg);
}

static void after(struct engine *engine UNUSED, struct operation *operation)
{
    struct event *event = OWNER(operation, struct event, operation);
    free(event->host);
    free(event); /* The last is the start of its watch. */
}

static void queue(struct engine *engine, struct watch *watch, struct event *event,
                  bugle_event_t facts)
{
    static const struct ending ending = {call, after};
    event->operation.handle = watch->last.operation.handle;
    event->operation.arg = watch->last.operation.arg;
    event->operation.ending = &ending;
    event->operation.follows = engine->arrivals;
    event->watch = watch;
    event->facts = facts;
    operation_complete(engine, &event->operation, 0);
}

static void report(struct engine *engine, struct watch *watch, bugle_event_t facts)
{
    struct event *event = calloc(1, sizeof *event);
    if (event && (!facts.host || (facts.host = event->host = strdup(facts.host)))) {
        queue(engine, watch, event, facts);
        return;
    }
    free(event);
    engine->starved = true;
}

static void end(struct engine *engine, struct watch *watch, int error)
{
    list_remove(&watch->of_engine);
    list_remove(&watch->of_subject);
    queue(engine, watch, &watch->last,
          (bugle_event_t){BUGLE_WATCH_ENDED, watch->last.facts.name, .error = error});
}

static void report_exit(struct engine *engine, struct watch *watch, bugle_name_t name,
                        int wait_status)
{
    if (name.rank >= watch->size || watch->reported[name.rank])
        return;
    watch->reported[name.rank] = true;
    watch->unreported--;
    report(engine, watch, (bugle_event_t){BUGLE_RANK_EXITED, name, .wait_status = wait_status});
}

void events_take_exit(struct engine *engine, struct peer *peer)
{
    LIST_EACH (watch, &peer->group->watches, struct watch, of_subject) {
        report_exit(engine, watch, peer->name, peer->wait_status);
        for (uint32_t rank = 0; peer == peer->group && rank < watch->size; rank++)
            report_exit(engine, watch, (bugle_name_t){peer->name.job, rank}, STATUS_UNKNOWN);
        if (!watch->unreported)
            end(engine, watch, 0);
    }
}

static void report_to_instance_watches(struct engine *engine, bugle_event_t facts)
{
    LIST_EACH (watch, &engine->instance_watches, struct watch, of_subject)
        report(engine, watch, facts);
}

void events_take_undelivered(struct engine *engine, struct peer *peer)
{
    if (peer->left_unread || peer->is_internal)
        return;
    peer->left_unread = true;
    report_to_instance_watches(engine, (bugle_event_t){BUGLE_UNDELIVERED, .name = peer->name});
}

void events_take_host_news(struct engine *engine, const uint8_t *bytes, size_t length)
{
    struct reader news = reader_of(bytes, length);
    bugle_event_t facts = {.kind = (bugle_event_kind_t)read_u32(&news)};
    facts.name = daemon_name(read_u32(&news));
    facts.host = read_string(&news);
    report_to_instance_watches(engine, facts);
}

void watches_cancel(struct engine *engine, const bugle_t *handle, int error)
{
    LIST_EACH (watch, &engine->watches, struct watch, of_engine)
        if (!handle || watch->last.operation.handle == handle)
            end(engine, watch, error);
}

/* ---- The public calls ---- */

static struct watch *watch_create(bugle_t *b, struct list *subject, bugle_name_t name,
                                  uint32_t size, bugle_event_cb *callback, void *arg)
{
    struct watch *watch = calloc(1, sizeof *watch + size);
    if (!watch)
        return NULL;
    *watch = (struct watch){.last.operation = {.handle = b, .arg = arg}};
    watch->last.facts.name = name;
    watch->callback = callback;
    watch->size = watch->unreported = size;
    list_append(&b->engine->watches, &watch->of_engine);
    list_append(subject, &watch->of_subject);
    return watch;
}

static void watch_ranks(struct engine *engine, struct watch *watch, struct peer *group)
{
    for (uint32_t rank = 0; rank < watch->size && !engine->starved; rank++) {
        struct peer *peer = peer_create(engine, (bugle_name_t){group->name.job, rank});
        engine->starved |= !peer;
        if (peer && name_equal(peer->name, engine->self)) {
            watch->reported[rank] = true;
            watch->unreported--;
        } else if (peer && (peer->gone || group->gone)) {
            report_exit(engine, watch, peer->name, peer->wait_status);
        } else if (peer) {
            gone_watch(engine, peer);
        }
    }
    if (!watch->unreported)
        end(engine, watch, 0);
}

static int watch_job(bugle_t *b, uint32_t job, bugle_event_cb *callback, void *arg)
{
    struct writer body = {0}, result = {0};
    write_u32(&body, job);
    int error =
        request_call_locked(b, ROOT_DAEMON, REQUEST_SIZE, &body, REQUEST_TIMEOUT_MS, &result);
    struct reader reply = reader_of(result.bytes, result.length);
    uint32_t size = read_u32(&reply);
    writer_free(&result);
    if (error || (error = engine_check(b)))
        return error;
    struct peer *group = peer_create(b->engine, all_ranks(job));
    struct watch *watch =
        group ? watch_create(b, &group->watches, group->name, size, callback, arg) : NULL;
    if (!watch)
        return fail_plainly(BUGLE_ENOMEM);
    watch_ranks(b->engine, watch, group);
    return 0;
}

static int watch_instance(bugle_t *b, bugle_event_cb *callback, void *arg)
{
    int error =
        request_call_locked(b, ROOT_DAEMON, REQUEST_SUBSCRIBE, NULL, REQUEST_TIMEOUT_MS, NULL);
    if (error || (error = engine_check(b)))
        return error;
    if (!watch_create(b, &b->engine->instance_watches, all_ranks(DAEMON_JOB), 0, callback, arg))
        return fail_plainly(BUGLE_ENOMEM);
    return 0;
}

static int enter_with(bugle_t *b, bugle_event_cb *callback)
{
    return callback ? engine_enter(b) : fail(BUGLE_EINVAL, "a watch needs a callback");
}

int bugle_watch_job(bugle_t *b, uint32_t job, bugle_event_cb *callback, void *arg)
{
    int error = enter_with(b, callback);
    return error ? error : engine_leave(b->engine, watch_job(b, job, callback, arg));
}

int bugle_watch_instance(bugle_t *b, bugle_event_cb *callback, void *arg)
{
    int error = enter_with(b, callback);
    return error ? error : engine_leave(b->engine, watch_instance(b, callback, arg));
}

int bugle_unwatch(bugle_t *b, bugle_event_cb *callback, void *arg)
{
    int error = enter_with(b, callback);
    if (error)
        return error;
    LIST_EACH (watch, &b->engine->watches, struct watch, of_engine)
        if (watch->last.operation.handle == b && watch->callback == callback &&
            watch->last.operation.arg == arg)
            end(b->engine, watch, BUGLE_ECANCELED);
    return engine_leave(b->engine, 0);
}
