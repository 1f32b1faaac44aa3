/* Requests to daemons. They travel as messages, and their replies never meet a user's receive. */
#ifndef LIBCLIENT_REQUEST_H
#define LIBCLIENT_REQUEST_H

#include "libclient/engine.h"
#include "rml/control.h"

/* In place of a daemon's number. */
#define OWN_DAEMON NO_DAEMON

/* For requests whose callers give no timeout. Longer than a host can be suspect, by default. */
enum { REQUEST_TIMEOUT_MS = 90 * MS_PER_S };

struct request {
    struct list waiting;
    uint64_t number;
    bool done;
    int error;
    struct writer reply; /* the result, or the error's text */
};

/* Sends a request, and empties `body`. Unless that fails, the caller ends with request_finish. */
int request_send(bugle_t *b, struct request *request, uint32_t daemon, enum control kind,
                 struct writer *body, int timeout_ms);
/* Returns 0 once the reply has come, whatever it says. */
int request_wait(bugle_t *b, struct request *request, int timeout_ms);
/* Stops waiting, and returns the reply's error. Any result moves to `result`, which may be NULL. */
int request_finish(struct request *request, struct writer *result);

/* All of those at once, where `body` may be NULL. Unlike them, it takes the lock itself. */
int request_call(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body,
                 int timeout_ms, struct writer *result);
/* The same with the lock held. */
int request_call_locked(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body,
                        int timeout_ms, struct writer *result);

/* Sends a request that has no reply, taking the lock itself. */
int request_tell(bugle_t *b, uint32_t daemon, enum control kind, struct writer *body);

void request_take_reply(struct engine *engine, const uint8_t *bytes, size_t length);

/* Checks a key or a name that a caller has given. */
int request_check_key(const char *key, const char *what);
int request_check_value(const void *value, size_t length);

#endif
