#include "rml/node/registry.h"

#include <uthash.h>

#include "util/error.h"

/* It exists while it is taken or awaited. */
struct entry {
    UT_hash_handle hh;
    enum name_space space;
    struct writer answer; /* empty unless the name is taken */
    uint32_t job;
    struct list held, waiters;
    char name[];
};

struct asker {
    struct table_entry entry;
    struct list waiters;
};

struct waiter {
    struct list of_entry, of_asker;
    struct entry *entry;
    struct asker *asker;
    struct message request; /* only what a reply needs */
};

struct registry {
    struct entry *entries[NAME_SPACES];
    struct table askers;
};

static const char *const space_names[] = {"job named", "published name"};

struct registry *registry_create(void)
{
    return NEW(struct registry);
}

static struct entry *find_entry(const struct registry *registry, enum name_space space,
                                const char *name)
{
    struct entry *entry;
    HASH_FIND_STR(registry->entries[space], name, entry);
    return entry;
}

static struct entry *open_entry(struct registry *registry, enum name_space space, const char *name)
{
    struct entry *entry = find_entry(registry, space, name);
    if (entry)
        return entry;
    entry = must(calloc(1, sizeof *entry + strlen(name) + 1));
    entry->space = space;
    memcpy(entry->name, name, strlen(name) + 1);
    list_init(&entry->waiters);
    HASH_ADD_STR(registry->entries[space], name, entry);
    return entry;
}

static void drop_if_unused(struct registry *registry, struct entry *entry)
{
    if (entry->answer.length || !list_is_empty(&entry->waiters))
        return;
    HASH_DEL(registry->entries[entry->space], entry);
    free(entry);
}

static void drop_waiter(struct registry *registry, struct waiter *waiter)
{
    list_remove(&waiter->of_entry);
    list_remove(&waiter->of_asker);
    drop_if_unused(registry, waiter->entry);
    if (list_is_empty(&waiter->asker->waiters)) {
        table_remove(&registry->askers, &waiter->asker->entry);
        free(waiter->asker);
    }
    free(waiter);
}

void registry_destroy(struct registry *registry)
{
    TABLE_EACH (asker, &registry->askers, struct asker)
        LIST_EACH (waiter, &asker->waiters, struct waiter, of_asker)
            drop_waiter(registry, waiter);
    table_clear(&registry->askers);
    free(registry);
}

static void answer(struct node *node, const struct message *request, const struct entry *entry)
{
    struct writer result = {.failed = entry->answer.failed};
    write_raw(&result, entry->answer.bytes, entry->answer.length);
    message_reply(node, request, &result);
}

int registry_add(struct node *node, struct registry *registry, enum name_space space,
                 const char *name, bugle_name_t owner, struct reader value, struct list *held)
{
    struct entry *entry = open_entry(registry, space, name);
    if (entry->answer.length)
        return fail(BUGLE_EEXISTS, "job %u has the name \"%s\"", entry->job, name);
    entry->job = owner.job;
    write_name(&entry->answer, owner);
    write_raw(&entry->answer, value.next, value.left);
    list_append(held, &entry->held);
    LIST_EACH (waiter, &entry->waiters, struct waiter, of_entry) {
        answer(node, &waiter->request, entry);
        drop_waiter(registry, waiter);
    }
    return 0;
}

static void release(struct registry *registry, struct entry *entry)
{
    list_remove(&entry->held);
    writer_free(&entry->answer);
    drop_if_unused(registry, entry);
}

int registry_remove(struct registry *registry, const char *published, uint32_t job)
{
    struct entry *entry = find_entry(registry, NAMES_PUBLISHED, published);
    if (!entry || !entry->answer.length || entry->job != job)
        return fail(BUGLE_ENOTFOUND, "job %u has not published \"%s\"", job, published);
    release(registry, entry);
    return 0;
}

void registry_remove_all(struct registry *registry, struct list *held)
{
    LIST_EACH (entry, held, struct entry, held)
        release(registry, entry);
}

static void add_waiter(struct registry *registry, struct entry *entry,
                       const struct message *request)
{
    struct table_key key = key_of(name_number(request->from));
    struct asker *asker = TABLE_FIND(&registry->askers, key, struct asker);
    if (!asker) {
        asker = NEW(struct asker);
        list_init(&asker->waiters);
        table_insert(&registry->askers, &asker->entry, key);
    }
    struct waiter *waiter = NEW(struct waiter);
    *waiter = (struct waiter){.entry = entry, .asker = asker, .request = *request};
    list_append(&entry->waiters, &waiter->of_entry);
    list_append(&asker->waiters, &waiter->of_asker);
}

void registry_look_up(struct node *node, struct registry *registry, enum name_space space,
                      struct message *request, struct reader *body)
{
    const char *name = read_string(body);
    bool waits = read_u32(body);
    if (body->failed)
        return;
    const struct entry *entry = find_entry(registry, space, name);
    if (entry && entry->answer.length)
        answer(node, request, entry);
    else if (waits)
        add_waiter(registry, open_entry(registry, space, name), request);
    else
        message_refuse(node, request,
                       fail(BUGLE_ENOTFOUND, "there is no %s \"%s\"", space_names[space], name));
}

void registry_cancel(struct registry *registry, bugle_name_t sender, const uint64_t *request)
{
    struct asker *asker = TABLE_FIND(&registry->askers, key_of(name_number(sender)), struct asker);
    if (asker)
        LIST_EACH (waiter, &asker->waiters, struct waiter, of_asker)
            if (!request || waiter->request.request == *request)
                drop_waiter(registry, waiter);
}
