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

int request_send(bugle_t *b, struct request *request, uint32_t daemon, enum control kind,
                 struct writer *body, int timeout_ms)
{
    struct writer empty = {0};
    uint64_t number = ++b->engine->last_request;
    body = body ? body : &empty;
    if (request) {
        *request = (struct request){.number = number};
        list_append(&b->engine->requests, &request->waiting);
    }
    int error = send_numbered(b, number, daemon, kind, body, timeout_ms);
    writer_free(body);
    if (error && request)
        list_remove(&request->waiting);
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

int request_call_locked(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body,
                        int timeout_ms, struct writer *result)
{
    struct request request;
    struct writer withdrawal = {0};
    uint64_t deadline_ns = deadline_after(timeout_ms);
    /* The root keeps these until they are answered or withdrawn. */
    if (kind == REQUEST_FIND || kind == REQUEST_LOOKUP || kind == REQUEST_WAIT) {
        write_u32(&withdrawal, kind);
        write_raw(&withdrawal, body->bytes, body->length);
    }
    int answer = 0, error = request_send(b, &request, daemon, kind, body, timeout_ms);
    if (!error) {
        error = request_wait(b, &request, timeout_until(deadline_ns));
        answer = request_finish(&request, result);
    }
    if (error == BUGLE_ETIMEDOUT) {
        if (withdrawal.length)
            send_numbered(b, request.number, daemon, REQUEST_CANCEL, &withdrawal, 0);
        error_describe("no answer came in %d ms", timeout_ms);
    }
    writer_free(&withdrawal);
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
    return error ? error : engine_leave(b->engine, request_send(b, NULL, daemon, kind, body, -1));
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
