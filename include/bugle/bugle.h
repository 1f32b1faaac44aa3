/* libbugle: tagged messages between the processes of parallel jobs.
 *
 * Calls return 0 or a negative BUGLE_E* code, and bugle_last_error() tells more. A `timeout_ms`
 * of -1 waits without limit, and 0 polls. A `status` may be NULL. Any thread may make any call.
 * A handle does not survive fork(): in the child every call on it returns BUGLE_EFORKED. */
#ifndef BUGLE_BUGLE_H
#define BUGLE_BUGLE_H

#include <sys/uio.h>

#include <bugle/buffer.h>
#include <bugle/directory.h>
#include <bugle/jobs.h>
#include <bugle/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Opening and closing ---- */

enum {
    BUGLE_ATTACH = 1,         /* fail with BUGLE_ENODAEMON rather than start a private daemon */
    BUGLE_PROGRESS_THREAD = 2 /* move messages and run callbacks on a thread of the library's */
};

/* Connects to the daemon. A rank of a Bugle job takes its name in that job. Any other process
 * becomes a job of one: in the instance that BUGLE_INSTANCE names, or the user's only background
 * instance, or else under a private daemon that ends with it. One of several ranks of another
 * launcher gets BUGLE_ELAUNCHER, unless it passes BUGLE_ATTACH.
 *
 * A process may open several handles. They share its name, its messages and its callbacks' queue,
 * and each cancels only what was posted through it. */
int bugle_open(bugle_t **b, int flags);

/* Gives unfinished sends BUGLE_LINGER seconds (10 by default) to finish, cancels what remains,
 * runs the callbacks and frees the handle. Returns BUGLE_ETIMEDOUT if it had to cancel a send.
 * Blocking calls that other threads are making on `b` return BUGLE_ECANCELED. From inside a
 * callback it is refused with BUGLE_EINVAL. Closing the last handle discards the messages that have
 * reached the process and not been received. */
int bugle_close(bugle_t *b);

bugle_name_t bugle_self(const bugle_t *b);
uint32_t bugle_size(const bugle_t *b);

/* ---- Progress ----
 *
 * Callbacks run only in bugle_progress, bugle_close or the progress thread, one at a time and
 * never nested. Other calls move bytes and queue callbacks. A callback may send, post, cancel and
 * make blocking calls. */

/* Moves messages and runs callbacks, waiting up to `timeout_ms` for the first. Returns how many
 * ran, which is 0 on a timeout, or an error. Inside a callback it returns 0 at once. */
int bugle_progress(bugle_t *b, int timeout_ms);

/* A descriptor that is readable while bugle_progress has work, for poll, epoll or libevent, or an
 * error. It is level-triggered. The library owns it: do not read or close it. */
int bugle_fd(bugle_t *b);

/* ---- Messages ----
 *
 * Messages from one sender reach one receiver once, whole and in order. An iovec array is copied;
 * the bytes that it points to are borrowed until completion. A non-blocking call that returns 0
 * completes exactly once, and never inside that call. One that returns an error never does. */

typedef void bugle_rml_cb(const bugle_status_t *status, const struct iovec *iov, int count,
                          void *arg);
typedef void bugle_rml_buffer_cb(const bugle_status_t *status, bugle_buffer_t *buffer, void *arg);

/* A send completes when the daemon has its last byte. From then on the message travels without any
 * further call, and survives the sender's exit. A send that fails or times out delivers nothing.
 * A message to a rank that has not opened yet waits for it. With a timeout of 0, a long message is
 * given up only once it stands still.
 *
 * `to` may be {job, BUGLE_ALL_RANKS}: each living rank of that job gets the message, the sender too
 * if it is one, and one copy crosses each link. Broadcasts keep their order among other sends.
 *
 * `done` may be NULL. A buffer is sent whole, wherever its read position is; it is borrowed until
 * completion and stays the caller's. */
int bugle_rml_send(bugle_t *b, bugle_name_t to, uint64_t tag, const struct iovec *iov, int count,
                   int timeout_ms);
int bugle_rml_send_nb(bugle_t *b, bugle_name_t to, uint64_t tag, const struct iovec *iov, int count,
                      bugle_rml_cb *done, void *arg);
int bugle_rml_send_buffer(bugle_t *b, bugle_name_t to, uint64_t tag, const bugle_buffer_t *buffer,
                          int timeout_ms);
int bugle_rml_send_buffer_nb(bugle_t *b, bugle_name_t to, uint64_t tag, bugle_buffer_t *buffer,
                             bugle_rml_buffer_cb *done, void *arg);

/* Waits until all that this process has sent so far is with its receivers' daemons. Returns
 * BUGLE_EPEERLOST if a receiver ended before that. */
int bugle_rml_flush(bugle_t *b, int timeout_ms);

enum {
    /* Copy the message and leave it for the next receive. */
    BUGLE_PEEK = 1,
    /* Non-blocking receives only, and not with BUGLE_PEEK: complete once for each message, those
     * that already wait included, and once more at the end with an error and no message. The
     * receive keeps its place in the matching order throughout. */
    BUGLE_PERSISTENT = 2,
    /* bugle_rml_recv_nb only, with no iovecs: the callback gets one iovec of the library's, which
     * is lent until it returns. */
    BUGLE_ALLOCATE = 4
};

/* Posted receives match in the order posted, and waiting messages in the order that they arrived.
 * A receive into too little room fills what fits, consumes the message unless it peeks, ends with
 * BUGLE_ETRUNCATED and reports both lengths. What the room holds past `received` is unspecified.
 * A receive that times out or is cancelled loses no message.
 *
 * A receive from one peer ends with BUGLE_EPEERLOST once that peer has ended and none of its
 * messages matches, and a receive from any rank of a job once that is so of every other rank. */
int bugle_rml_recv(bugle_t *b, bugle_match_t match, const struct iovec *iov, int count, int flags,
                   int timeout_ms, bugle_status_t *status);
int bugle_rml_recv_nb(bugle_t *b, bugle_match_t match, const struct iovec *iov, int count,
                      int flags, bugle_rml_cb *done, void *arg);

/* Receives into memory of just the right size. The caller passes `*data` to free(). */
int bugle_rml_recv_alloc(bugle_t *b, bugle_match_t match, void **data, int flags, int timeout_ms,
                         bugle_status_t *status);

/* The message replaces the contents of `buffer`. */
int bugle_rml_recv_buffer(bugle_t *b, bugle_match_t match, bugle_buffer_t *buffer, int flags,
                          int timeout_ms, bugle_status_t *status);
/* The callback's buffer is lent until it returns, unless it calls bugle_buffer_take. It is NULL
 * when the status has an error. */
int bugle_rml_recv_buffer_nb(bugle_t *b, bugle_match_t match, int flags, bugle_rml_buffer_cb *done,
                             void *arg);

/* Ends, with BUGLE_ECANCELED, all non-blocking receives posted through `b` with exactly this
 * match. Finding none is not an error. */
int bugle_rml_recv_cancel(bugle_t *b, bugle_match_t match);

/* Times a round trip to the daemon of `peer`, which answers for it, so that a busy peer answers
 * too. {0, n} is daemon n itself. `nanoseconds` may be NULL. */
int bugle_ping(bugle_t *b, bugle_name_t peer, int timeout_ms, uint64_t *nanoseconds);

/* ---- Wire-up ---- */

/* Copies the value. Other processes see it after this job's next fence. */
int bugle_put(bugle_t *b, const char *key, const void *value, size_t length);

/* Waits until every rank of the job has called it. After a timeout or BUGLE_ESTUCK, the next call
 * resumes the same fence, unless the last handle was closed in between. If a rank ends without
 * calling it, it fails for all the others with BUGLE_EPEERLOST, and later fences cover the
 * survivors. */
int bugle_fence(bugle_t *b, int timeout_ms);

/* Reads a value of any job's, or returns BUGLE_ENOTFOUND. It lasts until the caller's next fence
 * completes. */
int bugle_get(bugle_t *b, bugle_name_t owner, const char *key, const void **value, size_t *length);

#ifdef __cplusplus
}
#endif

#endif
