/* Running callbacks. */
#ifndef LIBCLIENT_PROGRESS_H
#define LIBCLIENT_PROGRESS_H

#include "libclient/engine.h"

bool progress_is_in_callback(const struct engine *engine);
/* Runs the first callback that is due. The caller has seen `has_callbacks`. */
void progress_run_callback(struct engine *engine);

/* These two do not expect the lock. The thread ends when its handle is closing. */
int progress_start_thread(bugle_t *b);
void progress_join_thread(bugle_t *b);

#endif
