#include "rml/node/link.h"

#include "rml/node/members.h"
#include "rml/node/outflow.h"
#include "rml/node/router.h"

enum {
    BEAT_MS = TICK_IDLE_MS, /* at the most */
    /* A daemon that has been cut off for this long lets its children look for the root alone. */
    SHED_MS = 4500,
    LINK_WINDOW_MIN_BYTES = 128 * KIB,
    LINK_WINDOW_MAX_BYTES = 2 * MIB,
    RELAY_BUDGET_PARTS = 8
};

static struct link *link_create(struct node *node, void *wire, uint32_t peer)
{
    struct link *link = NEW(struct link);
    *link = (struct link){.node = node, .wire = wire, .peer = peer, .heard_ms = node->now_ms};
    for (int i = 0; i < CHANNELS; i++) {
        list_init(&link->channels[i].legs);
        list_init(&link->channels[i].relayed);
        link->channels[i].limit = wire ? LINK_WINDOW_MIN_BYTES : UINT64_MAX;
    }
    return link;
}

static void link_destroy(struct link *link)
{
    struct node *node = link->node;
    if (link->wire)
        table_remove(&node->links, &link->entry);
    if (node->parent == link)
        node->parent = NULL;
    router_forget(link);
    free(link);
}

void links_create(struct node *node)
{
    list_init(&node->busy_links);
    node->loopback = link_create(node, NULL, node->config.daemon);
    node->cut_off = node->config.daemon != ROOT_DAEMON;
}

void links_destroy(struct node *node)
{
    TABLE_EACH (link, &node->links, struct link)
        link_destroy(link);
    link_destroy(node->loopback);
    table_clear(&node->links);
    writer_free(&node->own_acks);
}

static void send_to_neighbour(struct link *link, unsigned type, const uint8_t *body, size_t length)
{
    uint8_t header[HEADER_BYTES];
    store_header(header, type, length);
    link->node->io->send(link->wire, header, sizeof header, body, length);
}

static size_t link_window(const struct node *node)
{
    size_t share = node->config.budget_bytes / RELAY_BUDGET_PARTS / node->links.count;
    return CLAMP(share, LINK_WINDOW_MIN_BYTES, LINK_WINDOW_MAX_BYTES);
}

static uint64_t grantable(const struct link *link, const struct channel *channel)
{
    size_t window = link_window(link->node);
    return MAX(channel->granted + channel->held, channel->received + window) - channel->held;
}

static uint64_t cut_off_ms(const struct node *node)
{
    return node->cut_off ? node->now_ms - node->cut_off_since_ms + 1 : 0;
}

static void send_beat(struct link *link)
{
    uint8_t body[8 * (CHANNELS + 1)];
    store64(body, cut_off_ms(link->node));
    for (size_t i = 0; i < CHANNELS; i++) {
        link->channels[i].granted = grantable(link, &link->channels[i]);
        store64(body + 8 * (i + 1), link->channels[i].granted);
    }
    send_to_neighbour(link, FRAME_BEAT, body, sizeof body);
    link->beat_ms = link->node->now_ms;
}

void link_grant(struct link *link, int channel)
{
    const struct channel *state = &link->channels[channel];
    if (grantable(link, state) - state->granted >= link_window(link->node) / 4)
        send_beat(link);
}

static void send_tree(struct link *link)
{
    struct writer body = {0};
    write_tree(&body, &link->node->tree);
    send_to_neighbour(link, FRAME_TREE, must(body.failed ? NULL : body.bytes), body.length);
    writer_free(&body);
}

static bool is_child(const struct link *link)
{
    return link->peer > link->node->config.daemon;
}

static void set_cut_off(struct node *node, bool cut_off, uint64_t since_ms)
{
    if (node->cut_off == cut_off)
        return;
    if (!cut_off && node->tree.epoch)
        members_report_return(node);
    node->cut_off = cut_off;
    node->cut_off_since_ms = since_ms;
    TABLE_EACH (link, &node->links, struct link)
        if (is_child(link))
            send_beat(link);
}

static void close_since(struct link *link, uint64_t since_ms)
{
    struct node *node = link->node;
    void *wire = link->wire;
    if (is_child(link))
        members_report_link(node, link->peer, link->attempt, false);
    else
        set_cut_off(node, true, since_ms);
    link_destroy(link);
    node->io->hang_up(wire);
    outflows_reroute(node);
}

void link_close(struct link *link)
{
    close_since(link, link->node->now_ms);
}

bool node_takes_children(const struct node *node)
{
    /* Before the first parent answers, the whole tree is still being built. */
    return !node->ending && (cut_off_ms(node) < SHED_MS || !node->tree.epoch);
}

bool node_has_children(const struct node *node)
{
    return node->links.count > (node->parent != NULL);
}

struct link *node_add_link(struct node *node, void *wire, const struct hello *peer)
{
    uint32_t self = node->config.daemon, radix = node->config.radix;
    bool from_child = is_preferred_ancestor(self, peer->daemon, radix);
    struct link *old =
        from_child ? TABLE_FIND(&node->links, key_of(peer->daemon), struct link) : node->parent;
    if (from_child ? old && old->attempt > peer->attempt
                   : !is_preferred_ancestor(peer->daemon, self, radix)) {
        node->io->hang_up(wire);
        return NULL;
    }
    if (old)
        link_close(old);
    struct link *link = link_create(node, wire, peer->daemon);
    link->attempt = peer->attempt;
    table_insert(&node->links, &link->entry, key_of(peer->daemon));
    send_beat(link);
    if (from_child) {
        send_tree(link);
        members_report_link(node, link->peer, link->attempt, true);
    } else {
        node->parent = link;
    }
    if (from_child && node->ending)
        send_to_neighbour(link, FRAME_STOP, NULL, 0);
    if (tree_is_lost(&node->tree, link->peer)) {
        link_close(link);
        return NULL;
    }
    outflows_reroute(node);
    return link;
}

static void take_beat(struct link *link, struct reader *body)
{
    struct node *node = link->node;
    uint64_t peer_cut_off_ms = read_u64(body);
    for (int i = 0; i < CHANNELS; i++) {
        uint64_t limit = read_u64(body);
        link->channels[i].limit = MAX(link->channels[i].limit, limit);
    }
    list_append(&node->busy_links, &link->busy);
    if (link == node->parent && !body->failed)
        set_cut_off(node, peer_cut_off_ms, node->now_ms - MIN(peer_cut_off_ms, node->now_ms));
}

bool link_input(struct link *link, const uint8_t *frame, size_t length)
{
    struct node *node = link->node;
    struct reader body = reader_of(frame, length);
    unsigned type = header_type(read_u32(&body));
    link->heard_ms = node->now_ms;
    if (type >= FRAME_DATA)
        return router_input(link, frame, length);
    if (type == FRAME_BEAT) {
        take_beat(link, &body);
    } else if (type == FRAME_TREE && link == node->parent) {
        if (read_later_tree(&body, &node->tree))
            node_tree_changed(node);
    } else if (type == FRAME_STOP && link == node->parent) {
        node_stop(node);
    } else {
        return false;
    }
    return !body.failed;
}

void links_tick(struct node *node)
{
    TABLE_EACH (link, &node->links, struct link) {
        if (node->now_ms - link->heard_ms > SILENCE_MS) {
            node_warn(node, "daemon %u has gone silent", link->peer);
            close_since(link, link->heard_ms);
        } else if (is_child(link) && !node->ending && !node_takes_children(node)) {
            link_close(link);
        } else if (node->now_ms + node_tick_ms(node) > link->beat_ms + BEAT_MS) {
            send_beat(link);
        }
    }
    uint64_t away_ms = node->returning ? node->now_ms - node->away_since_ms : cut_off_ms(node);
    if (away_ms > node->config.grace_ms && node->tree.epoch)
        node_end(node, NODE_CUT_OFF);
}

void links_spread_tree(struct node *node)
{
    TABLE_EACH (link, &node->links, struct link) {
        if (!is_child(link))
            continue;
        send_tree(link);
        if (tree_is_lost(&node->tree, link->peer))
            link_close(link);
    }
}

void links_spread_stop(struct node *node)
{
    TABLE_EACH (link, &node->links, struct link)
        if (is_child(link))
            send_to_neighbour(link, FRAME_STOP, NULL, 0);
}
