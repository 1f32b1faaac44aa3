#include "rml/node/roll.h"

#include "rml/node/link.h"

enum {
    /* The root waits longer than a daemon that is cut off, whose ranks are thus dead by then. */
    GRACE_MARGIN_MS = 2000,
    KNOCK_MIN_MS = 150,
    KNOCK_MAX_MS = 1000,
    REFUSALS_TO_BE_LOST = 3
};

struct members *members_create(void)
{
    struct members *members = NEW(struct members);
    list_init(&members->drains);
    return members;
}

void members_destroy(struct members *members)
{
    if (!members)
        return;
    HASH_CLEAR(hh, members->by_host);
    TABLE_EACH (subscriber, &members->subscribers, struct subscriber)
        free(subscriber);
    table_clear(&members->subscribers);
    messages_discard(&members->drains);
    for (uint32_t i = 0; i < members->count; i++) {
        free(members->all[i]->host);
        free(members->all[i]->addresses);
        free(members->all[i]);
    }
    free(members->all);
    free(members);
}

struct member *member_of(const struct node *node, uint32_t daemon)
{
    struct members *members = node->members;
    if (daemon >= members->count)
        members->all = must(reallocarray(members->all, daemon + 1, sizeof(struct member *)));
    for (; members->count <= daemon; members->count++) {
        struct member *member = members->all[members->count] = NEW(struct member);
        member->daemon = members->count;
        member->parent = member->daemon ? preferred_parent(member->daemon, node->config.radix) : 0;
        members->tree_changed = true;
    }
    return members->all[daemon];
}

const char *members_host(const struct node *node, uint32_t daemon)
{
    const char *host = daemon < node->members->count ? node->members->all[daemon]->host : NULL;
    return host ? host : "a host that has not joined";
}

/* ---- Reports ---- */

void members_join(struct node *node)
{
    struct writer body = {0};
    write_string(&body, node->config.host);
    write_string(&body, node->config.addresses);
    write_u32(&body, node->config.pid);
    write_u32(&body, node->config.slots);
    message_send(node, ROOT_DAEMON, CONTROL_JOIN, &body);
}

void members_take_join(struct node *node, struct message *message, struct reader *body)
{
    const char *host = read_string(body), *addresses = read_string(body);
    uint32_t pid = read_u32(body), slots = read_u32(body);
    struct member *member = member_of(node, message->daemon);
    if (body->failed || member->host)
        return;
    member->host = text_copy(host);
    member->addresses = text_copy(addresses);
    member->pid = pid;
    member->slots = slots;
    struct member *replaced;
    HASH_REPLACE_STR(node->members->by_host, host, member, replaced);
    node->members->changed = true;
    message_send(node, message->daemon, CONTROL_WELCOME, NULL);
    tell_subscribers(node, member, BUGLE_HOST_JOINED);
}

void members_take_welcome(struct node *node, struct message *message UNUSED,
                          struct reader *body UNUSED)
{
    node->io->joined(node->host);
}

/* The parent reports, not the child, because the root has no route to the child until it knows. */
void members_report_link(struct node *node, uint32_t child, uint64_t attempt, bool up)
{
    if (node->ending)
        return;
    struct writer body = {0};
    write_u32(&body, child);
    write_u64(&body, attempt);
    write_u32(&body, up);
    message_send(node, ROOT_DAEMON, CONTROL_LINK, &body);
}

void members_take_link(struct node *node, struct message *message, struct reader *body)
{
    uint32_t child = read_u32(body);
    uint64_t attempt = read_u64(body);
    bool up = read_u32(body);
    body->failed |= child >= MAX_DAEMONS || child <= message->daemon;
    if (body->failed)
        return;
    struct member *member = member_of(node, child);
    if (attempt < member->attempt || is_gone(member))
        return;
    /* Even a link back to the same parent is published, since that has every stream try again. */
    node->members->tree_changed |= up && (member->attempt || member->parent != message->daemon);
    node->members->changed = true;
    member->attempt = attempt;
    member->parent = message->daemon;
    member->linked = up;
}

/* A new parent may itself be cut off and not know it yet. */
void members_report_return(struct node *node)
{
    if (!node->returning)
        node->away_since_ms = node->cut_off_since_ms;
    node->returning = true;
    node->returned_ms = node->now_ms;
    struct writer body = {0};
    write_u64(&body, node->now_ms);
    message_send(node, ROOT_DAEMON, CONTROL_RETURN, &body);
}

void members_take_return(struct node *node, struct message *message, struct reader *body UNUSED)
{
    member_of(node, message->daemon)->suspect_since_ms = node->now_ms;
    message_send_to(node, message->from, message->daemon, CONTROL_RETURNED, &message->body);
}

void members_take_returned(struct node *node, struct message *message UNUSED, struct reader *body)
{
    uint64_t returned_ms = read_u64(body);
    node->away_since_ms = CLAMP(returned_ms, node->away_since_ms, node->now_ms);
    node->returning &= returned_ms != node->returned_ms;
}

/* ---- Judging ---- */

static void publish_tree(struct node *node)
{
    const struct members *members = node->members;
    struct tree tree = {.radix = node->config.radix,
                        .epoch = node->tree.epoch + 1,
                        .size = members->count,
                        .daemons = NEW_ARRAY(uint32_t, members->count),
                        .parents = NEW_ARRAY(uint32_t, members->count)};
    for (uint32_t daemon = 1; daemon < members->count; daemon++) {
        const struct member *member = members->all[daemon];
        uint32_t parent = is_gone(member) ? NO_DAEMON : member->parent;
        if (parent != preferred_parent(daemon, tree.radix)) {
            tree.daemons[tree.exceptions] = daemon;
            tree.parents[tree.exceptions++] = parent;
        }
    }
    tree_clear(&node->tree);
    node->tree = tree;
    node_tree_changed(node);
}

static void remove_member(struct node *node, struct member *member, enum member_state state)
{
    member->state = state;
    node->members->tree_changed = true;
    node->members->draining -= member->draining;
    member->draining = false;
    tell_subscribers(node, member, state == MEMBER_LOST ? BUGLE_HOST_LOST : BUGLE_HOST_LEFT);
}

static void judge(struct node *node, struct member *member)
{
    member->reachable =
        member->daemon == ROOT_DAEMON ||
        (!is_gone(member) && member->linked && node->members->all[member->parent]->reachable);
    if (is_gone(member) || !member->host)
        return;
    if (member->dismissed && !member->linked) {
        remove_member(node, member, MEMBER_LEFT);
        return;
    }
    if (!member->reachable && member->state != MEMBER_SUSPECT) {
        member->suspect_since_ms = member->knock_at_ms = node->now_ms;
        member->refusals = member->relays_in_doubt = 0;
    }
    const struct member *parent = node->members->all[member->parent];
    if (!parent->reachable)
        member->relays_in_doubt = MAX(member->relays_in_doubt, parent->relays_in_doubt + 1);
    member->state = member->reachable ? MEMBER_UP : MEMBER_SUSPECT;
    node->members->suspects += !member->reachable;
}

bool members_flush(struct node *node)
{
    struct members *members = node->members;
    if (!members || (!members->changed && !members->tree_changed))
        return false;
    members->suspects = 0;
    for (uint32_t i = 0; i < members->count; i++)
        judge(node, members->all[i]);
    bool publish = members->tree_changed;
    members->changed = members->tree_changed = false;
    if (publish)
        publish_tree(node);
    messages_replay(node, &members->drains);
    return true;
}

bool members_have_suspects(const struct members *members)
{
    return members && members->suspects;
}

static void declare_lost(struct node *node, struct member *member, const char *why)
{
    node_warn(node, "%s (daemon %u) is lost: %s", member->host, member->daemon, why);
    remove_member(node, member, MEMBER_LOST);
}

/* Each relay may have told it that all was well for as long as a silence takes to notice. */
static uint64_t margin_ms(const struct member *member)
{
    return GRACE_MARGIN_MS + (uint64_t)member->relays_in_doubt * SILENCE_MS;
}

void members_tick(struct node *node)
{
    for (uint32_t i = 0; members_have_suspects(node->members) && i < node->members->count; i++) {
        struct member *member = node->members->all[i];
        if (member->state != MEMBER_SUSPECT || node->ending)
            continue;
        if (node->now_ms - member->suspect_since_ms > node->config.grace_ms + margin_ms(member)) {
            declare_lost(node, member, "it was out of reach for the whole grace");
        } else if (node->now_ms >= member->knock_at_ms) {
            member->knock_at_ms = UINT64_MAX;
            node->io->knock(node->host, i, member->addresses);
        }
    }
}

void node_knocked(struct node *node, uint32_t daemon, bool refused)
{
    struct member *member = member_of(node, daemon);
    if (member->state != MEMBER_SUSPECT || node->ending)
        return;
    member->refusals = refused ? member->refusals + 1 : 0;
    uint64_t wait_ms = refused ? 0 : node->now_ms - member->suspect_since_ms;
    member->knock_at_ms = node->now_ms + CLAMP(wait_ms, KNOCK_MIN_MS, KNOCK_MAX_MS);
    if (member->refusals >= REFUSALS_TO_BE_LOST)
        declare_lost(node, member, "its daemon has died");
}
