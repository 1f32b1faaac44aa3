/* The public calls that send and receive: their checks, and each form's way of ending. */
#include <stdlib.h>

#include "libclient/receive.h"
#include "libclient/send.h"
#include "rml/buffer.h"

/* A non-blocking operation, with its copy of the caller's iovecs. */
struct async_send {
    struct send send;
    bugle_buffer_t *buffer;
    struct iovec iov[];
};

struct async_receive {
    struct receive receive;
    struct iovec iov[];
};

/* ---- Checks ---- */

/* Takes the lock, if there is any use in posting. */
static int enter(bugle_t *b)
{
    int error = engine_enter(b);
    return error || !(b->closing || b->engine->error) ? error
                                                      : engine_leave(b->engine, engine_check(b));
}

static int prepare(struct operation *operation, bugle_t *b, const struct iovec *iov, int count)
{
    size_t length = 0;
    if (count < 0 || (count && !iov))
        return fail(BUGLE_EINVAL,
                    count < 0 ? "the count of iovecs is negative" : "the iovecs are NULL");
    if (count > BUGLE_MAX_IOVECS)
        return fail(BUGLE_ETOOBIG, "a call takes at most %d iovecs, not %d", BUGLE_MAX_IOVECS,
                    count);
    for (int i = 0; i < count; i++) {
        if (!iov[i].iov_base && iov[i].iov_len)
            return fail(BUGLE_EINVAL, "iovec %d has a length but no address", i);
        if (__builtin_add_overflow(length, iov[i].iov_len, &length))
            length = SIZE_MAX;
    }
    operation->handle = b;
    operation->iov = iov;
    operation->count = count;
    operation->length = length;
    operation->done = false;
    operation->ending = NULL;
    return 0;
}

static int prepare_send(struct send *send, bugle_t *b, bugle_name_t to, uint64_t tag,
                        const struct iovec *iov, int count)
{
    int error = prepare(&send->operation, b, iov, count);
    if (error)
        return error;
    if (to.job == DAEMON_JOB || to.job == ANY_JOB || to.rank == BUGLE_ANY_RANK)
        return fail(BUGLE_EINVAL, to.job == DAEMON_JOB
                                      ? "job 0 is the daemons, which take no messages"
                                      : "a send needs one rank, or BUGLE_ALL_RANKS");
    if (send->operation.length > BUGLE_MAX_MESSAGE_BYTES)
        return fail(BUGLE_ETOOBIG, "a message holds at most %zu bytes, not %zu",
                    BUGLE_MAX_MESSAGE_BYTES, send->operation.length);
    send->operation.status = (bugle_status_t){.peer = to, .tag = tag};
    return 0;
}

static int check_match(const bugle_match_t *match)
{
    if (is_broadcast(match->from) ||
        (match->from.job == ANY_JOB && match->from.rank != BUGLE_ANY_RANK))
        return fail(BUGLE_EINVAL, "a match needs one name, {job, BUGLE_ANY_RANK} or BUGLE_ANY");
    return 0;
}

static int check_flags(int flags, int allowed)
{
    if (flags & BUGLE_PEEK && flags & BUGLE_PERSISTENT)
        return fail(BUGLE_EINVAL,
                    "a persistent receive cannot peek: it would see one message for ever");
    if (flags & ~allowed)
        return fail(BUGLE_EINVAL, "this call does not take the flags %#x",
                    (unsigned)(flags & ~allowed));
    return 0;
}

static int prepare_receive(struct receive *receive, bugle_t *b, const bugle_match_t *match,
                           const struct iovec *iov, int count, int flags)
{
    receive->match.pattern = *match;
    receive->flags = flags;
    int error = check_match(match);
    return error ? error : prepare(&receive->operation, b, iov, count);
}

/* Moves a prepared operation of `size` bytes to the heap, with a copy of its iovecs after it. */
static void *make_async(const struct operation *prepared, size_t size, const struct ending *ending,
                        void *arg)
{
    size_t iov_bytes = (size_t)prepared->count * sizeof(struct iovec);
    struct operation *operation = malloc(size + iov_bytes);
    if (!operation)
        return NULL;
    memcpy(operation, prepared, size);
    operation->iov = (struct iovec *)(void *)((char *)operation + size);
    if (iov_bytes)
        memcpy((char *)operation + size, prepared->iov, iov_bytes);
    operation->ending = ending;
    operation->arg = arg;
    operation->completed = (struct list){0};
    operation->brings = operation->follows = 0;
    return operation;
}

/* ---- Sends ---- */

static int contents(const bugle_buffer_t *buffer, struct iovec *iov)
{
    if (!buffer)
        return fail(BUGLE_EINVAL, "the buffer is NULL");
    *iov = (struct iovec){buffer->packed.bytes, buffer->packed.length};
    return 0;
}

int bugle_rml_send(bugle_t *b, bugle_name_t to, uint64_t tag, const struct iovec *iov, int count,
                   int timeout_ms)
{
    struct send send;
    int error = prepare_send(&send, b, to, tag, iov, count);
    if (error || (error = enter(b)))
        return error;
    return engine_leave(b->engine, send_and_wait(b->engine, &send, timeout_ms));
}

int bugle_rml_send_buffer(bugle_t *b, bugle_name_t to, uint64_t tag, const bugle_buffer_t *buffer,
                          int timeout_ms)
{
    struct iovec iov;
    int error = contents(buffer, &iov);
    return error ? error : bugle_rml_send(b, to, tag, &iov, 1, timeout_ms);
}

static void call_sent(struct operation *operation)
{
    bugle_buffer_t *buffer = OWNER(operation, struct async_send, send.operation)->buffer;
    if (buffer && operation->callback.buffer)
        operation->callback.buffer(&operation->status, buffer, operation->arg);
    else if (!buffer && operation->callback.iovecs)
        operation->callback.iovecs(&operation->status, operation->iov, operation->count,
                                   operation->arg);
}

static void after_sent(struct engine *engine UNUSED, struct operation *operation)
{
    free(operation);
}

static int post_send(const struct async_send *prepared, void *arg)
{
    static const struct ending sent = {call_sent, after_sent};
    bugle_t *b = prepared->send.operation.handle;
    struct send *send = make_async(&prepared->send.operation, sizeof *prepared, &sent, arg);
    int error = send ? enter(b) : fail_plainly(BUGLE_ENOMEM);
    if (!error)
        error = engine_leave(b->engine, send_post(b->engine, send));
    if (error)
        free(send);
    return error;
}

int bugle_rml_send_nb(bugle_t *b, bugle_name_t to, uint64_t tag, const struct iovec *iov, int count,
                      bugle_rml_cb *done, void *arg)
{
    struct async_send async;
    async.buffer = NULL;
    async.send.operation.callback.iovecs = done;
    int error = prepare_send(&async.send, b, to, tag, iov, count);
    return error ? error : post_send(&async, arg);
}

int bugle_rml_send_buffer_nb(bugle_t *b, bugle_name_t to, uint64_t tag, bugle_buffer_t *buffer,
                             bugle_rml_buffer_cb *done, void *arg)
{
    struct async_send async;
    struct iovec iov;
    async.buffer = buffer;
    async.send.operation.callback.buffer = done;
    int error = contents(buffer, &iov);
    if (!error)
        error = prepare_send(&async.send, b, to, tag, &iov, 1);
    return error ? error : post_send(&async, arg);
}

int bugle_rml_flush(bugle_t *b, int timeout_ms)
{
    int error = enter(b);
    return error ? error : engine_leave(b->engine, sends_flush(b, timeout_ms));
}

/* ---- Blocking receives ---- */

/* With `allocated`, the library finds the room. */
static int receive_now(bugle_t *b, const bugle_match_t *match, const struct iovec *iov, int count,
                       int flags, int timeout_ms, bugle_status_t *status, struct iovec *allocated)
{
    struct receive receive;
    receive.operation.done = false;
    int error = check_flags(flags, BUGLE_PEEK);
    if (!error)
        error = prepare_receive(&receive, b, match, iov, count,
                                flags | (allocated ? BUGLE_ALLOCATE : 0));
    if (!error && !(error = enter(b)))
        error = engine_leave(b->engine, receive_and_wait(b->engine, &receive, timeout_ms));
    if (status)
        *status =
            receive.operation.done ? receive.operation.status : (bugle_status_t){.error = error};
    if (allocated && !error)
        *allocated = receive.allocated;
    return error;
}

int bugle_rml_recv(bugle_t *b, bugle_match_t match, const struct iovec *iov, int count, int flags,
                   int timeout_ms, bugle_status_t *status)
{
    return receive_now(b, &match, iov, count, flags, timeout_ms, status, NULL);
}

int bugle_rml_recv_alloc(bugle_t *b, bugle_match_t match, void **data, int flags, int timeout_ms,
                         bugle_status_t *status)
{
    struct iovec allocated = {0};
    if (!data)
        return fail(BUGLE_EINVAL, "the place for the data is NULL");
    int error = receive_now(b, &match, NULL, 0, flags, timeout_ms, status, &allocated);
    *data = allocated.iov_base;
    return error;
}

int bugle_rml_recv_buffer(bugle_t *b, bugle_match_t match, bugle_buffer_t *buffer, int flags,
                          int timeout_ms, bugle_status_t *status)
{
    struct iovec allocated = {0};
    if (!buffer)
        return fail(BUGLE_EINVAL, "the buffer is NULL");
    int error = receive_now(b, &match, NULL, 0, flags, timeout_ms, status, &allocated);
    return error ? error : bugle_buffer_load(buffer, allocated.iov_base, allocated.iov_len);
}

/* ---- Non-blocking receives ---- */

static struct iovec take_allocated(struct operation *operation)
{
    struct receive *receive = OWNER(operation, struct receive, operation);
    struct iovec allocated = receive->allocated;
    receive->allocated = (struct iovec){0};
    return allocated;
}

static void call_received(struct operation *operation)
{
    struct iovec allocated = take_allocated(operation);
    const struct iovec *iov = allocated.iov_base ? &allocated : operation->iov;
    operation->callback.iovecs(&operation->status, iov, allocated.iov_base ? 1 : operation->count,
                               operation->arg);
    free(allocated.iov_base);
}

static void call_received_buffer(struct operation *operation)
{
    struct iovec allocated = take_allocated(operation);
    bugle_buffer_t lent = {
        .packed = {allocated.iov_base, allocated.iov_len, allocated.iov_len, false}};
    operation->callback.buffer(&operation->status, allocated.iov_base ? &lent : NULL,
                               operation->arg);
    writer_free(&lent.packed);
}

static void after_received(struct engine *engine, struct operation *operation)
{
    if (!receive_continue(engine, OWNER(operation, struct receive, operation)))
        free(operation);
}

static int post_receive(const struct async_receive *prepared, const struct ending *ending,
                        void *arg)
{
    bugle_t *b = prepared->receive.operation.handle;
    struct receive *receive =
        make_async(&prepared->receive.operation, sizeof *prepared, ending, arg);
    int error = receive ? enter(b) : fail_plainly(BUGLE_ENOMEM);
    if (!error)
        error = engine_leave(b->engine, receive_post(b->engine, receive));
    if (error)
        free(receive);
    return error;
}

int bugle_rml_recv_nb(bugle_t *b, bugle_match_t match, const struct iovec *iov, int count,
                      int flags, bugle_rml_cb *done, void *arg)
{
    static const struct ending received = {call_received, after_received};
    struct async_receive async;
    async.receive.operation.callback.iovecs = done;
    if (!done)
        return fail(BUGLE_EINVAL, "a receive needs a callback");
    if (flags & BUGLE_ALLOCATE && count)
        return fail(BUGLE_EINVAL, "BUGLE_ALLOCATE takes no iovecs");
    int error = check_flags(flags, BUGLE_PEEK | BUGLE_PERSISTENT | BUGLE_ALLOCATE);
    if (!error)
        error = prepare_receive(&async.receive, b, &match, iov, count, flags);
    return error ? error : post_receive(&async, &received, arg);
}

int bugle_rml_recv_buffer_nb(bugle_t *b, bugle_match_t match, int flags, bugle_rml_buffer_cb *done,
                             void *arg)
{
    static const struct ending received = {call_received_buffer, after_received};
    struct async_receive async;
    async.receive.operation.callback.buffer = done;
    if (!done)
        return fail(BUGLE_EINVAL, "a receive needs a callback");
    int error = check_flags(flags, BUGLE_PEEK | BUGLE_PERSISTENT);
    if (!error)
        error = prepare_receive(&async.receive, b, &match, NULL, 0, flags | BUGLE_ALLOCATE);
    return error ? error : post_receive(&async, &received, arg);
}

int bugle_rml_recv_cancel(bugle_t *b, bugle_match_t match)
{
    int error = check_match(&match);
    if (error || (error = engine_enter(b)))
        return error;
    receives_cancel(b->engine, b, &match, BUGLE_ECANCELED);
    return engine_leave(b->engine, 0);
}
