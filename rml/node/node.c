#include "rml/node/state.h"

#include <stdarg.h>
#include <stdio.h>

#include "rml/node/directory.h"
#include "rml/node/exits.h"

#include "rml/node/inflow.h"
#include "rml/node/job.h"
#include "rml/node/members.h"
#include "rml/node/outflow.h"
#include "rml/node/router.h"
#include "util/error.h"

struct node *node_create(const struct node_config *config, const struct node_io *io, void *host)
{
    struct node *node = NEW(struct node);
    *node = (struct node){.config = *config,
                          .io = io,
                          .host = host,
                          .tree.radix = config->radix,
                          /* An eighth is for relaying, and a quarter for rings and the rest. */
                          .outgoing.allowed = config->budget_bytes / 8 * 3,
                          .incoming.allowed = config->budget_bytes / 4};
    struct list *lists[] = {&node->ready_endpoints,
                            &node->ending_endpoints,
                            &node->changed_outflows,
                            &node->unsettled_outflows,
                            &node->inbox,
                            &node->cached_jobs,
                            &node->unknown_jobs};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    links_create(node);
    node->window_bytes = outflows_window(node);
    node->self = endpoint_create(node, NULL, daemon_name(config->daemon), NULL, 0);
    if (config->daemon == ROOT_DAEMON) {
        node->members = members_create();
        node->directory = directory_create();
    }
    members_join(node);
    return node;
}

static void send_nothing(void *wire UNUSED, const uint8_t *head UNUSED, size_t head_length UNUSED,
                         const uint8_t *body UNUSED, size_t body_length UNUSED)
{
}

static void tell_nobody(void *host UNUSED, uint32_t bytes UNUSED)
{
}

void node_destroy(struct node *node)
{
    /* Freeing what is queued returns credit, to peers and clients that the host no longer has. */
    static const struct node_io no_host = {.send = send_nothing, .set_window = tell_nobody};
    node->io = &no_host;
    jobs_destroy(node);
    endpoint_destroy(node->self);
    links_destroy(node);
    messages_discard(&node->inbox);
    directory_destroy(node->directory);
    members_destroy(node->members);
    tree_clear(&node->tree);
    table_clear(&node->endpoints);
    table_clear(&node->outflows);
    table_clear(&node->inflows);
    free(node);
}

void node_flush(struct node *node)
{
    for (bool worked = true; worked;) {
        worked = messages_flush(node);
        jobs_forget_unknown(node);
        worked |= members_flush(node);
        worked |= router_flush(node);
        worked |= outflows_flush(node);
        worked |= exits_flush(node);
        worked |= endpoints_flush(node);
    }
}

uint64_t node_tick_ms(const struct node *node)
{
    /* An idle clock drops each tick's lateness, so both ends time a grace with the busy one. */
    bool busy = !list_is_empty(&node->unsettled_outflows) || node->cut_off ||
                members_have_suspects(node->members) || directory_has_news(node->directory);
    return busy ? TICK_BUSY_MS : TICK_IDLE_MS;
}

void node_tick(struct node *node, uint64_t elapsed_ms)
{
    node->now_ms += MIN(elapsed_ms, TICK_IDLE_MS);
    outflows_tick(node);
    links_tick(node);
    members_tick(node);
    directory_tick(node);
    jobs_tick(node);
}

void node_end(struct node *node, enum node_end why)
{
    if (node->ending)
        return;
    node->ending = true;
    if (why == NODE_STOPPED)
        links_spread_stop(node);
    node->io->end(node->host, why);
}

void node_stop(struct node *node)
{
    node_end(node, NODE_STOPPED);
}

void node_tree_changed(struct node *node)
{
    if (tree_is_lost(&node->tree, node->config.daemon)) {
        node_end(node, NODE_EXPELLED);
        return;
    }
    links_spread_tree(node);
    outflows_reroute(node);
    if (!node->tree.exceptions)
        return;
    outflows_drop_lost(node);
    inflows_drop_lost(node);
    TABLE_EACH (job, &node->jobs, struct job)
        if (job->ranks)
            job_tree_changed(job);
    if (node->directory)
        directory_tree_changed(node);
}

void node_enrol(struct node *node, uint64_t ticket)
{
    struct writer body = {0};
    write_u64(&body, ticket);
    message_send(node, ROOT_DAEMON, CONTROL_ENROL, &body);
}

void node_warn(struct node *node, const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!node->ending)
        node->io->warn(node->host, text);
}
