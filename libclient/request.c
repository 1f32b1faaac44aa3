#include "libclient/request.h"

#include "libclient/send.h"

static int send_numbered(bugle_t *b, uint64_t number, uint32_t daemon, enum control kind,
                         const struct writer *body, int timeout_ms)
{
    struct engine *engine = b->engine;
    uint8_t head[sizeof number];
    store64(head, number);
    struct iovec iov[] = {{head, sizeof head}, {body->bytes, body->length}};
    struct send send = {
        .operation = {.handle = b,
                      .iov = iov,
                      .length = sizeof head + body->length,
                      .status.peer = daemon_name(daemon == OWN_DAEMON ? engine->daemon : daemon),
                      .status.tag = kind}};
    if (body->failed)
        return fail_plainly(BUGLE_ENOMEM);
    if (send.operation.length > REQUEST_MAX_BYTES)
        return fail(BUGLE_ETOOBIG, "a request to a daemon holds at most %d MiB",
                    REQUEST_MAX_BYTES / MIB);
    return engine->error ? engine_describe_break(engine) : send_and_wait(engine, &send, timeout_ms);
}

static int start(bugle_t *b, struct request *request, uint32_t daemon, enum control kind,
                 const struct writer *body, int timeout_ms)
{
    *request = (struct request){.number = ++b->engine->last_request};
    list_append(&b->engine->requests, &request->waiting);
    int error = send_numbered(b, request->number, daemon, kind, body, timeout_ms);
    if (error)
        list_remove(&request->waiting);
    return error;
}

int request_send(bugle_t *b, struct request *request, uint32_t daemon, enum control kind,
                 struct writer *body, int timeout_ms)
{
    int error = start(b, request, daemon, kind, body, timeout_ms);
    writer_free(body);
    return error;
}

int request_wait(bugle_t *b, struct request *request, int timeout_ms)
{
    int error = engine_wait(b->engine, &(struct wait){b, &request->done, .timeout_ms = timeout_ms});
    return error == BUGLE_ETIMEDOUT ? fail(error, "no answer came in %d ms", timeout_ms) : error;
}

int request_finish(struct request *request, struct writer *result)
{
    list_remove(&request->waiting);
    if (request->error && request->reply.length)
        error_describe("%.*s", (int)request->reply.length, (const char *)request->reply.bytes);
    if (result && request->done && !request->error)
        *result = request->reply;
    else
        writer_free(&request->reply);
    request->reply = (struct writer){0};
    return request->error;
}

/* The root keeps these until they are answered or withdrawn. */
static bool is_kept(enum control kind)
{
    return kind == REQUEST_FIND || kind == REQUEST_LOOKUP || kind == REQUEST_WAIT;
}

/* These go on to a daemon that may be lost before it answers. Asking again finds that out. */
static bool is_forwarded(enum control kind)
{
    return kind == REQUEST_PING || kind == REQUEST_GET || kind == REQUEST_KEYS;
}

static int await_reply(bugle_t *b, struct request *request, uint32_t daemon, enum control kind,
                       const struct writer *body, uint64_t deadline_ns)
{
    enum { ASK_AGAIN_MS = 1000 };
    for (;;) {
        uint64_t until_ns =
            is_forwarded(kind) ? MIN(deadline_after(ASK_AGAIN_MS), deadline_ns) : deadline_ns;
        int error = request_wait(b, request, timeout_until(until_ns));
        if (error != BUGLE_ETIMEDOUT || (until_ns == deadline_ns && !is_kept(kind)))
            return error;
        if (until_ns == deadline_ns) {
            struct writer withdrawal = {0};
            write_u32(&withdrawal, kind);
            write_raw(&withdrawal, body->bytes, body->length);
            send_numbered(b, request->number, daemon, REQUEST_CANCEL, &withdrawal, 0);
            writer_free(&withdrawal);
            return error;
        }
        send_numbered(b, request->number, daemon, kind, body, 0);
    }
}

int request_call_locked(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body,
                        int timeout_ms, struct writer *result)
{
    struct request request;
    struct writer empty = {0};
    uint64_t deadline_ns = deadline_after(timeout_ms);
    body = body ? body : &empty;
    int answer = 0, error = start(b, &request, daemon, kind, body, timeout_ms);
    if (!error) {
        error = await_reply(b, &request, daemon, kind, body, deadline_ns);
        answer = request_finish(&request, result);
    }
    writer_free(body);
    if (error == BUGLE_ETIMEDOUT)
        error_describe("no answer came in %d ms", timeout_ms);
    return error ? error : answer;
}

int request_call(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body,
                 int timeout_ms, struct writer *result)
{
    int error = engine_enter(b);
    if (error && body)
        writer_free(body);
    return error ? error
                 : engine_leave(b->engine,
                                request_call_locked(b, daemon, kind, body, timeout_ms, result));
}

int request_tell(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body)
{
    int error = engine_enter(b);
    if (!error)
        error = engine_leave(b->engine, send_numbered(b, 0, daemon, kind, body, -1));
    writer_free(body);
    return error;
}

void request_take_reply(struct engine *engine, const uint8_t *bytes, size_t length)
{
    struct reader reply = reader_of(bytes, length);
    uint64_t number = read_u64(&reply);
    int error = read_int(&reply);
    LIST_EACH (request, &engine->requests, struct request, waiting) {
        if (reply.failed || request->number != number)
            continue;
        /* A spare NUL follows, so that a result can be handed on as text. */
        write_raw(&request->reply, reply.next, reply.left);
        write_raw(&request->reply, "", 1);
        request->error = request->reply.failed ? BUGLE_ENOMEM : error;
        request->reply.length -= !request->reply.failed;
        request->done = true;
        list_remove(&request->waiting);
        engine_stir(engine);
    }
}

int request_check_key(const char *key, const char *what)
{
    if (!key || !*key)
        return fail(BUGLE_EINVAL, "the %s is %s", what, key ? "empty" : "NULL");
    if (strnlen(key, BUGLE_MAX_KEY_BYTES + 1) > BUGLE_MAX_KEY_BYTES)
        return fail(BUGLE_ETOOBIG, "a %s holds at most %d bytes", what, BUGLE_MAX_KEY_BYTES);
    return 0;
}

int request_check_value(const void *value, size_t length)
{
    if (!value && length)
        return fail(BUGLE_EINVAL, "the value is NULL");
    if (length > BUGLE_MAX_VALUE_BYTES)
        return fail(BUGLE_ETOOBIG, "a value holds at most %zu bytes, not %zu",
                    BUGLE_MAX_VALUE_BYTES, length);
    return 0;
}
