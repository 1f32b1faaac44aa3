/* What clients ask of the root about hosts: to hear of them, choose, list, add and drain them. */
#include "rml/node/roll.h"

#include "rml/node/directory.h"
#include "util/error.h"

enum { SELECTION_WIRE_BYTES = 9 };

/* ---- Subscribers ---- */

static struct subscriber *find_subscriber(const struct node *node, bugle_name_t name)
{
    return TABLE_FIND(&node->members->subscribers, key_of(name_number(name)), struct subscriber);
}

void members_take_subscribe(struct node *node, struct message *message, struct reader *body UNUSED)
{
    if (!find_subscriber(node, message->from)) {
        struct subscriber *subscriber = NEW(struct subscriber);
        *subscriber = (struct subscriber){.name = message->from, .daemon = message->daemon};
        table_insert(&node->members->subscribers, &subscriber->entry,
                     key_of(name_number(message->from)));
    }
    message_reply(node, message, NULL);
}

void members_forget(struct node *node, bugle_name_t client)
{
    struct subscriber *subscriber = find_subscriber(node, client);
    if (subscriber)
        table_remove(&node->members->subscribers, &subscriber->entry);
    free(subscriber);
}

void tell_subscribers(struct node *node, const struct member *member, bugle_event_kind_t kind)
{
    struct writer news = {0};
    write_u32(&news, kind);
    write_u32(&news, member->daemon);
    write_string(&news, member->host);
    TABLE_EACH (subscriber, &node->members->subscribers, struct subscriber)
        message_send_to(node, subscriber->name, subscriber->daemon, CONTROL_HOST_NEWS, &news);
    writer_free(&news);
}

/* ---- Choosing and listing ---- */

static bool is_short_for(const char *name, const char *full)
{
    size_t length = strlen(name);
    return !strchr(name, '.') && strncmp(name, full, length) == 0 && full[length] == '.';
}

static struct member *find_host(const struct members *members, const char *name, uint32_t asker)
{
    struct member *member;
    HASH_FIND_STR(members->by_host, name, member);
    if (member)
        return member;
    if (strcmp(name, "localhost") == 0 && asker < members->count)
        return members->all[asker];
    for (struct member *other = members->by_host; other; other = other->hh.next)
        if (is_short_for(name, other->host) || is_short_for(other->host, name)) {
            if (member)
                return NULL;
            member = other;
        }
    return member;
}

static struct host_slots *select_all(const struct members *members, size_t *count)
{
    struct host_slots *hosts = NEW_ARRAY(struct host_slots, members->count);
    for (uint32_t i = 0; i < members->count; i++)
        if (members->all[i]->state == MEMBER_UP && members->all[i]->slots &&
            !members->all[i]->draining)
            hosts[(*count)++] = (struct host_slots){i, members->all[i]->slots};
    return hosts;
}

static const char *hindrance_to_jobs(const struct member *member)
{
    if (!member || !member->host || member->state == MEMBER_LEFT)
        return "not a host of this instance";
    if (member->state == MEMBER_LOST)
        return "lost";
    return member->draining ? "being drained" : NULL;
}

struct host_slots *members_select(const struct node *node, struct reader *hosts, uint32_t asker,
                                  size_t *count)
{
    uint32_t listed = read_count(hosts, SELECTION_WIRE_BYTES);
    *count = 0;
    if (!listed)
        return select_all(node->members, count);
    struct host_slots *chosen = NEW_ARRAY(struct host_slots, listed);
    for (; *count < listed; ++*count) {
        const char *name = read_string(hosts);
        uint32_t slots = read_u32(hosts);
        const struct member *member = find_host(node->members, name, asker);
        const char *hindrance = hindrance_to_jobs(member);
        if (hindrance) {
            error_describe("%s is %s (bugle status lists the hosts)", name, hindrance);
            free(chosen);
            return NULL;
        }
        chosen[*count] = (struct host_slots){member->daemon, slots ? slots : MAX(member->slots, 1)};
    }
    return chosen;
}

void members_take_status(struct node *node, struct message *message, struct reader *body UNUSED)
{
    struct writer result = {0};
    members_flush(node);
    for (uint32_t i = 0; i < node->members->count; i++) {
        const struct member *member = node->members->all[i];
        /* A lost daemon is shown until its host has a new one, or is drained. */
        if (!member->host || member->state == MEMBER_LEFT ||
            (member->state == MEMBER_LOST && find_host(node->members, member->host, i) != member))
            continue;
        write_u32(&result, member->daemon);
        write_u32(&result, member->state);
        write_u32(&result, i == ROOT_DAEMON ? NO_DAEMON : member->parent);
        write_u32(&result, member->pid);
        write_u32(&result, member->slots);
        write_string(&result, member->host);
        write_string(&result, member->addresses);
    }
    message_reply(node, message, &result);
}

void members_take_stop(struct node *node, struct message *message UNUSED,
                       struct reader *body UNUSED)
{
    node_stop(node);
}

/* ---- Growing and draining ---- */

void members_take_grow(struct node *node, struct message *message, struct reader *body)
{
    uint32_t count = read_u32(body), first = node->members->count;
    bool on_loopback = read_u32(body);
    struct writer result = {0};
    body->failed |= count == 0;
    if (body->failed)
        return;
    if (count > MAX_DAEMONS - first) {
        message_refuse(
            node, message,
            fail(BUGLE_ETOOBIG, "an instance numbers at most %d daemons in its life", MAX_DAEMONS));
        return;
    }
    write_u32(&result, first);
    const char *addresses = node->io->invite(node->host, on_loopback, &result);
    if (!addresses) {
        writer_free(&result);
        message_refuse(node, message, BUGLE_ESYSTEM);
        return;
    }
    struct member *root = member_of(node, ROOT_DAEMON);
    free(root->addresses);
    root->addresses = text_copy(addresses);
    member_of(node, first + count - 1);
    message_reply(node, message, &result);
}

/* A daemon stays until its jobs have ended everywhere, since it has a part in their fences. */
void members_review_drains(struct node *node)
{
    for (uint32_t i = 0; node->members->draining && i < node->members->count; i++) {
        struct member *member = node->members->all[i];
        if (!member->draining || member->dismissed || directory_job_on(node, i, member->drained_by))
            continue;
        member->dismissed = true;
        message_send(node, i, CONTROL_DISMISS, NULL);
    }
}

static int start_drain(struct node *node, struct member *member, const char *host, uint32_t asker)
{
    if (!member || !member->host)
        return fail(BUGLE_ENOTFOUND, "%s is not a host of this instance", host);
    if (member->daemon == ROOT_DAEMON)
        return fail(BUGLE_EINVAL, "%s has the root, which cannot leave (see bugle stop)", host);
    if (is_gone(member)) {
        member->state = MEMBER_LEFT;
        return 0;
    }
    node->members->draining += !member->draining;
    member->draining = true;
    member->drained_by = asker;
    members_review_drains(node);
    return 0;
}

static bool has_orphans(const struct members *members, const struct member *parent)
{
    for (uint32_t i = parent->daemon + 1; i < members->count; i++)
        if (members->all[i]->state == MEMBER_SUSPECT && members->all[i]->parent == parent->daemon)
            return true;
    return false;
}

/* The answer is a job that keeps the host, or else comes, empty, once the host has left and its
 * children have new parents. */
void members_take_drain(struct node *node, struct message *message, struct reader *body)
{
    const char *host = read_string(body);
    struct member *member = find_host(node->members, host, message->daemon);
    struct writer result = {0};
    if (body->failed)
        return;
    int error = start_drain(node, member, host, message->from.job);
    if (error) {
        message_refuse(node, message, error);
    } else if (member->dismissed && (!is_gone(member) || has_orphans(node->members, member))) {
        list_append(&node->members->drains, &message->place);
    } else {
        if (!is_gone(member))
            write_u32(&result, directory_job_on(node, member->daemon, member->drained_by));
        message_reply(node, message, &result);
    }
}

void members_take_dismiss(struct node *node, struct message *message UNUSED,
                          struct reader *body UNUSED)
{
    node_end(node, NODE_DISMISSED);
}
