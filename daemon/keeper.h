/* The keeper is a small child process that does what the daemon cannot: it writes the log, which
 * may block, and it removes the run directory if the daemon is killed. */
#ifndef DAEMON_KEEPER_H
#define DAEMON_KEEPER_H

#include "daemon/daemon.h"

int keeper_start(struct daemon *daemon);
/* Gives the last lines a moment to be written. Accepts NULL. */
void keeper_stop(struct keeper *keeper);

pid_t keeper_pid(const struct keeper *keeper);
/* Lines written here are logged. A write never blocks. */
int keeper_log_fd(const struct keeper *keeper);

/* Logs to the standard error, and after keeper_detach to syslog. A flood is thinned. */
void keeper_log(struct keeper *keeper, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Both processes let go of the standard input, output and error that they were started with. */
void keeper_detach(struct keeper *keeper);

#endif
