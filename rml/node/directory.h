/* The root's directory of jobs: it numbers and places them, and sees each one to its end.
 *
 * A job has exited when its processes are gone from every daemon; its name is then free. It has
 * ended when all that they sent is acknowledged too. Its outcome is kept until its owner has it,
 * and then among the latest few. */
#ifndef RML_NODE_DIRECTORY_H
#define RML_NODE_DIRECTORY_H

#include "rml/node/message.h"

struct directory *directory_create(void);
void directory_destroy(struct directory *directory);

/* A client has ended: its look-ups are dropped, and the jobs that it owns are ended. */
void directory_forget(struct node *node, bugle_name_t client);
/* Tells jobs of their ranks' ends. Both do nothing on a daemon that has no directory. */
void directory_tick(struct node *node);
bool directory_has_news(const struct directory *directory);
/* Some daemon may have been lost. */
void directory_tree_changed(struct node *node);

/* A job on that daemon that has not ended, other than `except`, or 0. */
uint32_t directory_job_on(const struct node *node, uint32_t daemon, uint32_t except);

message_handler directory_take_cancel, directory_take_submit, directory_take_signal,
    directory_take_wait, directory_take_list, directory_take_find, directory_take_describe,
    directory_take_publish, directory_take_unpublish, directory_take_lookup, directory_take_locate,
    directory_take_enrol, directory_take_failure, directory_take_rank_ended,
    directory_take_progress, directory_take_size;

#endif
