#include "test/sim/inspect.h"

#include "rml/node/endpoint.h"
#include "rml/node/inflow.h"
#include "rml/node/outflow.h"
#include "util/error.h"

uint64_t inspect_epoch(const struct node *node)
{
    return node->tree.epoch;
}

bool inspect_is_lost(const struct node *node, uint32_t daemon)
{
    return tree_is_lost(&node->tree, daemon);
}

uint64_t inspect_received(const struct node *node, bugle_name_t from, bugle_name_t to)
{
    const struct inflow *flow = inflow_find(node, from, to);
    return flow ? flow->received : 0;
}

static const char *describe_stream(const char *way, bugle_name_t peer)
{
    error_describe("a stream %s %u.%d", way, peer.job, (int)peer.rank);
    return bugle_last_error();
}

const char *inspect_leftover(const struct node *node)
{
    if (node->jobs.count || node->endpoints.count > 1)
        return "a job";
    TABLE_EACH (flow, &node->outflows, struct outflow)
        if (flow->to.job != DAEMON_JOB || !outflow_is_drained(flow))
            return describe_stream("to", flow->to);
    TABLE_EACH (flow, &node->inflows, struct inflow)
        if (flow->from.job != DAEMON_JOB)
            return describe_stream("from", flow->from);
    return node->outgoing.used || node->incoming.used ? "memory on its accounts" : NULL;
}
