/* A job's fences. Parts gather up a tree of the job's own daemons, the topmost decides the round,
 * and its result, with everyone's values, goes back down.
 *
 * Each daemon's parent is its nearest preferred ancestor in the job, so the messages follow the
 * links, and they are reliable, so a relay's death costs a fence nothing. When one of the job's own
 * daemons is lost the others form a new tree, known by its generation: how many are lost. */
#ifndef RML_NODE_FENCE_H
#define RML_NODE_FENCE_H

#include "rml/node/job.h"

/* For a job's ranks, or for its shepherds, who fence on behalf of the ranks that speak PMI. */
struct fence *fence_create(struct endpoint *group);
void fence_destroy(struct fence *fence);

/* Returns the first round that the rank has not entered. */
uint64_t fence_rank_ended(struct fence *fence, const struct endpoint *rank);
/* That round is sure to fail for want of that rank, so nobody need wait for it to gather. */
void fence_doom(struct fence *fence, uint64_t round, uint32_t rank);
/* The daemon that concludes each round before this one does, or NO_DAEMON. */
uint32_t fence_parent(const struct fence *fence);
/* Some daemon may have been lost. */
void fence_tree_changed(struct fence *fence);

message_handler fence_take_request, fence_take_part, fence_take_result;

#endif
