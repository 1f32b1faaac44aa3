/* Stands between a running job and the terminal: output, input and signals. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <bugle/bugle.h>

/* From now on, signals that are meant for a job are kept for console_attend. */
void console_catch_signals(void);

/* Returns when the job's output has ended. `*ended_by` is the signal that made it end the job, or
 * 0. A closed output counts as SIGPIPE. */
int console_attend(bugle_t *b, uint32_t job, int *ended_by);

#endif
