/* Finding the daemon that a process should use, or starting one, and greeting it. */
#ifndef LIBCLIENT_ATTACH_H
#define LIBCLIENT_ATTACH_H

#include "oob/port.h"

struct attachment {
    struct port port;
    struct welcome welcome;
    int lifeline; /* of a private daemon, which ends when this closes, or -1 */
};

/* As bugle_open says. On failure nothing is left open. */
int attach_by_environment(struct attachment *attachment, bool may_start);
/* As a job of one, whatever the environment says, to the daemon of that run directory. */
int attach_to(struct attachment *attachment, const char *directory, int timeout_ms);

/* Ends a private daemon, and waits until it has left nothing behind. */
void lifeline_cut(int lifeline);

#endif
