/* Forwards the ranks' output to the job's owner: whole lines, unchanged, at the owner's pace. */
#ifndef DAEMON_SHEPHERD_OUTPUT_H
#define DAEMON_SHEPHERD_OUTPUT_H

#include "daemon/shepherd/shepherd.h"

struct output *output_create(struct shepherd *shepherd);
/* After the handle has been closed. */
void output_destroy(struct output *output);

/* Takes over the pipe. */
void output_add(struct output *output, int pipe, enum launch_tag tag, uint32_t rank);
/* Adds a line of Bugle's own to the errors. */
void output_complain(struct output *output, const char *text);

/* Every process that should hold a pipe has gone, so one that is empty has ended. */
void output_finish(struct output *output);
bool output_is_done(const struct output *output);

#endif
