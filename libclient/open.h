/* Opening a handle for Bugle's own commands, which are never ranks even when a rank runs them. */
#ifndef LIBCLIENT_OPEN_H
#define LIBCLIENT_OPEN_H

#include <bugle/bugle.h>

/* Joins the daemon of that run directory as a job of one. */
int open_as_tool(bugle_t **b, const char *directory, int timeout_ms);

#endif
