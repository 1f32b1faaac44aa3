/* Control messages: ordinary messages to or from a daemon, whose tag says what they are.
 * docs/protocol.md gives each body. */
#ifndef RML_CONTROL_H
#define RML_CONTROL_H

#include "rml/wire.h"

enum control {
    /* From a daemon to a client. */
    CONTROL_REPLY = 1,
    CONTROL_SIGNAL_RANKS, /* to a shepherd */
    CONTROL_HOST_NEWS,    /* to a subscriber */

    /* Requests from a client. Each starts with a number, which its reply repeats. */
    REQUEST_PING = 16,
    REQUEST_FENCE,
    REQUEST_GET,
    REQUEST_KEYS,
    REQUEST_ASSIGNMENT,  /* from a shepherd */
    REQUEST_RANK_EXITED, /* from a shepherd; has no reply */

    /* Requests that only the root serves. */
    REQUEST_CANCEL = 32, /* repeats the number, kind and body of one that waits; has no reply */
    REQUEST_STATUS,
    REQUEST_STOP,
    REQUEST_SUBMIT,
    REQUEST_SIGNAL,
    REQUEST_WAIT,
    REQUEST_LIST,
    REQUEST_FIND,
    REQUEST_DESCRIBE,
    REQUEST_PUBLISH,
    REQUEST_UNPUBLISH,
    REQUEST_LOOKUP,
    REQUEST_SIZE,
    REQUEST_SUBSCRIBE,
    REQUEST_GROW,
    REQUEST_DRAIN,

    /* From a daemon to any other. */
    CONTROL_FORWARDED = 64,
    CONTROL_WATCH,
    CONTROL_GONE,
    CONTROL_ASIDE,
    CONTROL_FENCE_PART,
    CONTROL_FENCE_RESULT,

    /* From a daemon to the root. */
    CONTROL_JOIN = 80,
    CONTROL_LINK,
    CONTROL_LOCATE,
    CONTROL_ENROL,
    CONTROL_FAILURE,
    CONTROL_RANK_ENDED,
    CONTROL_JOB_EXITED,
    CONTROL_JOB_DRAINED,
    CONTROL_RETURN,

    /* From the root to a daemon. */
    CONTROL_WELCOME = 96,
    CONTROL_LOCATED,
    CONTROL_LAUNCH,
    CONTROL_SIGNAL,
    CONTROL_JOB_END,
    CONTROL_RANKS_ENDED,
    CONTROL_DISMISS,
    CONTROL_RETURNED,

    /* Never sent: a daemon tells itself that a sender has ended. */
    CONTROL_SENDER_GONE = 127,
    CONTROL_KINDS
};

enum { REQUEST_MAX_BYTES = 64 * MIB };

/* In place of a signal: TERM, then KILL for whatever outlasts it. */
enum { SIGNAL_END = -1 };

enum { JOB_KEEP_GOING = 1, JOB_BY_NODE = 2 };

#define NO_RANK UINT32_MAX

enum member_state { MEMBER_STARTING, MEMBER_UP, MEMBER_SUSPECT, MEMBER_LOST, MEMBER_LEFT };

#endif
