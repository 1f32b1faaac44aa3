/* Times Bugle's control plane between two ranks:
 *
 *   bugle run --host a,b -n 2 --map-by node rml [--form FORM] [MEASURE...]
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <bugle/bugle.h>

#include "measure.h"
#include "util/base.h"

enum { TAG = 1, FOREVER = -1, SEND_WINDOW = 64 };

struct rank {
    bugle_t *bugle;
    bugle_name_t peer;
    bugle_match_t match;
    struct iovec inbox;
    bugle_buffer_t *buffer;
    long sending;    /* non-blocking sends under way */
    long arrived;    /* messages that the persistent receive took, and nobody has counted yet */
    int receive_end; /* the error that ended the persistent receive */
};

static void check(int result, const char *action)
{
    if (result < 0)
        errx(1, "cannot %s: %s", action, bugle_last_error());
}

/* ---- Blocking calls ---- */

static void send_blocking(void *context, const void *message, size_t size, long count)
{
    struct rank *rank = context;
    struct iovec iov = {(void *)message, size};
    for (long i = 0; i < count; i++)
        check(bugle_rml_send(rank->bugle, rank->peer, TAG, &iov, 1, FOREVER), "send");
}

static const void *receive_blocking(void *context, size_t size, long count)
{
    struct rank *rank = context;
    struct iovec iov = {rank->inbox.iov_base, size};
    for (long i = 0; i < count; i++)
        check(bugle_rml_recv(rank->bugle, rank->match, &iov, 1, 0, FOREVER, NULL), "receive");
    return iov.iov_base;
}

static void accept_any_source(struct rank *rank)
{
    rank->match.from = BUGLE_ANY;
}

/* ---- Non-blocking sends, and a persistent receive ---- */

static void on_sent(const bugle_status_t *status, UNUSED const struct iovec *iov, UNUSED int count,
                    void *context)
{
    struct rank *rank = context;
    if (status->error)
        errx(1, "cannot send: %s", bugle_strerror(status->error));
    rank->sending--;
}

static void on_received(const bugle_status_t *status, UNUSED const struct iovec *iov,
                        UNUSED int count, void *context)
{
    struct rank *rank = context;
    if (status->error == 0)
        rank->arrived++;
    else if (status->error != BUGLE_ECANCELED && status->error != BUGLE_EPEERLOST)
        errx(1, "cannot receive: %s", bugle_strerror(status->error));
    else
        rank->receive_end = status->error;
}

static void post_persistent_receive(struct rank *rank)
{
    check(bugle_rml_recv_nb(rank->bugle, rank->match, &rank->inbox, 1, BUGLE_PERSISTENT,
                            on_received, rank),
          "post a receive");
}

static void send_non_blocking(void *context, const void *message, size_t size, long count)
{
    struct rank *rank = context;
    struct iovec iov = {(void *)message, size};
    while (count > 0 || rank->sending > 0) {
        for (; count > 0 && rank->sending < SEND_WINDOW; count--, rank->sending++)
            check(bugle_rml_send_nb(rank->bugle, rank->peer, TAG, &iov, 1, on_sent, rank), "send");
        check(bugle_progress(rank->bugle, FOREVER), "make progress");
    }
}

static const void *receive_persistent(void *context, UNUSED size_t size, long count)
{
    struct rank *rank = context;
    while (rank->arrived < count) {
        if (rank->receive_end)
            errx(1, "cannot receive: %s", bugle_strerror(rank->receive_end));
        check(bugle_progress(rank->bugle, FOREVER), "make progress");
    }
    rank->arrived -= count;
    return rank->inbox.iov_base;
}

/* ---- Buffers, packed and unpacked for each message ---- */

static void create_buffer(struct rank *rank)
{
    check(bugle_buffer_create(&rank->buffer), "create a buffer");
}

static void send_buffers(void *context, const void *message, size_t size, long count)
{
    struct rank *rank = context;
    for (long i = 0; i < count; i++) {
        bugle_buffer_clear(rank->buffer);
        check(bugle_pack_bytes(rank->buffer, message, size), "pack");
        check(bugle_rml_send_buffer(rank->bugle, rank->peer, TAG, rank->buffer, FOREVER), "send");
    }
}

static const void *receive_buffers(void *context, size_t size, long count)
{
    struct rank *rank = context;
    const void *message = NULL;
    for (long i = 0; i < count; i++) {
        check(bugle_rml_recv_buffer(rank->bugle, rank->match, rank->buffer, 0, FOREVER, NULL),
              "receive");
        check(bugle_unpack_bytes(rank->buffer, &message, &size), "unpack");
    }
    return message;
}

/* ---- The program ---- */

static const char FORM_NAMES[] = "blocking (the default), any-source, non-blocking or buffers";

static const struct form {
    const char *name;
    void (*prepare)(struct rank *rank);
    struct channel channel;
} FORMS[] = {
    {"blocking", NULL, {send_blocking, receive_blocking, NULL}},
    {"any-source", accept_any_source, {send_blocking, receive_blocking, NULL}},
    {"non-blocking", post_persistent_receive, {send_non_blocking, receive_persistent, NULL}},
    {"buffers", create_buffer, {send_buffers, receive_buffers, NULL}},
};

static const struct form *form_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(FORMS); i++)
        if (!name || strcmp(name, FORMS[i].name) == 0)
            return &FORMS[i];
    errx(2, "--form is %s, not '%s'", FORM_NAMES, name);
}

int main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, FORM_NAMES);
    const struct form *form = form_find(options.form);

    struct rank rank = {0};
    check(bugle_open(&rank.bugle, 0), "open Bugle");
    if (bugle_size(rank.bugle) != 2)
        errx(2, "this takes two ranks: start it with bugle run -n 2");
    bugle_name_t self = bugle_self(rank.bugle);
    rank.peer = (bugle_name_t){self.job, 1 - self.rank};
    rank.match = (bugle_match_t){.from = rank.peer, .tag = TAG};
    rank.inbox.iov_len = options_room(&options);
    rank.inbox.iov_base = payload_create(rank.inbox.iov_len);
    if (form->prepare)
        form->prepare(&rank);

    struct channel channel = form->channel;
    channel.context = &rank;
    measure_channel(&options, &channel, self.rank == 0);

    check(bugle_close(rank.bugle), "close Bugle");
    bugle_buffer_destroy(rank.buffer);
    free(rank.inbox.iov_base);
    return 0;
}
