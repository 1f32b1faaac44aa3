#include "rml/node/store.h"

#include <uthash.h>

#include "rml/node/fence.h"
#include "util/error.h"

/* A value is found by its owner's rank followed by its key. */
struct label {
    uint32_t rank;
    char key[BUGLE_MAX_KEY_BYTES + 1];
};

struct value {
    UT_hash_handle hh;
    struct list of_owner;
    uint8_t *bytes;
    size_t length;
    char label[];
};

struct owner {
    struct table_entry entry;
    struct list values;
};

struct store {
    struct value *values;
    struct table owners;
};

struct store *store_create(void)
{
    return NEW(struct store);
}

void store_destroy(struct store *store)
{
    HASH_CLEAR(hh, store->values);
    TABLE_EACH (owner, &store->owners, struct owner) {
        LIST_EACH (value, &owner->values, struct value, of_owner) {
            free(value->bytes);
            free(value);
        }
        free(owner);
    }
    table_clear(&store->owners);
    free(store);
}

/* Returns the label's length, with the key's NUL. */
static unsigned read_label(struct reader *reader, uint32_t rank, struct label *label)
{
    const char *key = read_string(reader);
    reader->failed |= strlen(key) > BUGLE_MAX_KEY_BYTES;
    size_t length = reader->failed ? 0 : strlen(key);
    *label = (struct label){.rank = rank};
    memcpy(label->key, key, length);
    return (unsigned)(offsetof(struct label, key) + length + 1);
}

bool store_is_sound(struct reader puts)
{
    struct label label;
    while (puts.left && !puts.failed) {
        read_label(&puts, 0, &label);
        read_bytes(&puts);
    }
    return !puts.failed;
}

static struct value *add_value(struct store *store, const struct label *label, unsigned length)
{
    struct owner *owner = TABLE_FIND(&store->owners, key_of(label->rank), struct owner);
    if (!owner) {
        owner = NEW(struct owner);
        list_init(&owner->values);
        table_insert(&store->owners, &owner->entry, key_of(label->rank));
    }
    struct value *value = must(calloc(1, sizeof *value + length));
    memcpy(value->label, label, length);
    HASH_ADD_KEYPTR(hh, store->values, value->label, length, value);
    list_append(&owner->values, &value->of_owner);
    return value;
}

static struct value *find_value(const struct store *store, const struct label *label,
                                unsigned length)
{
    struct value *value;
    HASH_FIND(hh, store->values, label, length, value);
    return value;
}

void store_add(struct store *store, uint32_t rank, struct reader puts)
{
    while (puts.left) {
        struct label label;
        unsigned length = read_label(&puts, rank, &label);
        struct reader bytes = read_bytes(&puts);
        if (puts.failed)
            return;
        struct value *value = find_value(store, &label, length);
        if (!value)
            value = add_value(store, &label, length);
        value->bytes = must(realloc(value->bytes, bytes.left + 1));
        value->length = bytes.left;
        memcpy(value->bytes, bytes.next, bytes.left);
    }
}

/* The store that can answer for `owner` here, or NULL if the request has been dealt with. */
static const struct store *store_for(struct node *node, bugle_name_t owner, struct message *request)
{
    const struct endpoint *group = endpoint_find(node, all_ranks(owner.job));
    if (group && owner.rank < job_size(group->job, owner.job)) {
        /* A stranger may have heard of a fence that has not concluded here yet, but has at the top.
         */
        if (request->from.job == owner.job || fence_parent(group->fence) == NO_DAEMON)
            return group->store;
        message_forward(node, request, fence_parent(group->fence));
    } else if (jobs_serve_here(node, owner, request)) {
        message_refuse(node, request, fail(BUGLE_ENOTFOUND, "job %u has no keys", owner.job));
    }
    return NULL;
}

void store_take_get(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t owner = read_name(body);
    struct label label;
    unsigned length = read_label(body, owner.rank, &label);
    const struct store *store = body->failed ? NULL : store_for(node, owner, message);
    if (!store)
        return;
    const struct value *value = find_value(store, &label, length);
    if (!value) {
        error_describe("rank %u of job %u had put no \"%s\" by its last fence", owner.rank,
                       owner.job, label.key);
        message_refuse(node, message, BUGLE_ENOTFOUND);
        return;
    }
    struct writer result = {0};
    write_raw(&result, value->bytes, value->length);
    message_reply(node, message, &result);
}

void store_take_keys(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t name = read_name(body);
    const struct store *store = body->failed ? NULL : store_for(node, name, message);
    if (!store)
        return;
    struct writer result = {0};
    const struct owner *owner = TABLE_FIND(&store->owners, key_of(name.rank), struct owner);
    if (owner)
        LIST_EACH (value, &owner->values, struct value, of_owner)
            write_string(&result, value->label + offsetof(struct label, key));
    message_reply(node, message, &result);
}
