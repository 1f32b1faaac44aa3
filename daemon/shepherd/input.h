/* Feeds the owner's input to rank 0, asking for each piece when the last has gone into the pipe. */
#ifndef DAEMON_SHEPHERD_INPUT_H
#define DAEMON_SHEPHERD_INPUT_H

#include "daemon/shepherd/shepherd.h"

/* Takes over the pipe. */
struct input *input_create(struct shepherd *shepherd, int pipe);
void input_destroy(struct input *input); /* accepts NULL */

/* No bytes are the end. */
void input_take(struct input *input, const void *bytes, size_t length);

#endif
