#include "daemon/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/keeper.h"

enum { RETRY_MS = 1000 };

struct listener {
    struct daemon *daemon;
    struct event *readable, *retry;
    listener_cb *accepted;
    void *arg;
};

static void on_retry(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    const struct listener *listener = arg;
    event_add(listener->readable, NULL);
}

/* One at a time, so that a rush of connections shares the loop with messages. */
static void on_readable(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct listener *listener = arg;
    int socket = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        listener->accepted(socket, listener->arg);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        keeper_log(listener->daemon->keeper, "cannot accept a connection: %m (see ulimit -Hn)");
        event_del(listener->readable);
        timer_start(listener->retry, RETRY_MS);
    }
}

struct listener *listener_create(struct daemon *daemon, int socket, listener_cb *accepted,
                                 void *arg)
{
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){
        daemon, must(event_new(daemon->base, socket, EV_READ | EV_PERSIST, on_readable, listener)),
        must(evtimer_new(daemon->base, on_retry, listener)), accepted, arg};
    event_add(listener->readable, NULL);
    return listener;
}

void listener_destroy(struct listener *listener)
{
    int socket = event_get_fd(listener->readable);
    event_free(listener->readable);
    event_free(listener->retry);
    close(socket);
    free(listener);
}
