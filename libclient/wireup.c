#include "libclient/wireup.h"

#include <stdio.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "libclient/request.h"
#include "libclient/stuck.h"

enum {
    LABEL_BYTES = NAME_BYTES + BUGLE_MAX_KEY_BYTES + 1,
    PUTS_MAX_BYTES = REQUEST_MAX_BYTES - KIB
};

/* A value that this process has put or fetched since its last fence. */
struct value {
    UT_hash_handle hh;
    struct value *older; /* in the list of all, with those replaced, which callers may still hold */
    uint64_t round;      /* of the fence that carries it, if it was put */
    size_t length;
    uint8_t *bytes;
    uint8_t label[]; /* the owner's name, then the key */
};

struct wireup {
    struct value *by_label, *newest;
    struct writer puts; /* that no fence has carried yet */
    struct request fence;
    bool in_fence, fence_awaited;
    uint64_t fences_entered, awaited_since_ns;
    uint32_t stalled_rank; /* that keeps the awaited fence from ending, or NO_RANK */
};

struct wireup *wireup_create(void)
{
    return calloc(1, sizeof(struct wireup));
}

/* Keeps only what was put while a fence was under way, which that fence did not carry. */
static void forget_values(struct wireup *wireup, uint64_t through_round)
{
    for (struct value **place = &wireup->newest, *value; (value = *place);) {
        if (value->round > through_round) {
            place = &value->older;
            continue;
        }
        *place = value->older;
        if (value->hh.tbl && wireup->by_label)
            HASH_DEL(wireup->by_label, value);
        free(value->bytes);
        free(value);
    }
}

void wireup_destroy(struct wireup *wireup)
{
    if (!wireup)
        return;
    forget_values(wireup, UINT64_MAX);
    writer_free(&wireup->puts);
    writer_free(&wireup->fence.reply);
    free(wireup);
}

static unsigned make_label(uint8_t label[LABEL_BYTES], bugle_name_t owner, const char *key)
{
    store_name(label, owner);
    return NAME_BYTES +
           (unsigned)snprintf((char *)label + NAME_BYTES, LABEL_BYTES - NAME_BYTES, "%s", key);
}

static struct value *find_value(const struct wireup *wireup, bugle_name_t owner, const char *key)
{
    uint8_t label[LABEL_BYTES];
    unsigned length = make_label(label, owner, key);
    struct value *value;
    HASH_FIND(hh, wireup->by_label, label, length, value);
    return value;
}

/* Takes over the writer's bytes, or frees them and returns NULL. */
static struct value *add_value(struct wireup *wireup, bugle_name_t owner, const char *key,
                               struct writer *bytes)
{
    uint8_t label[LABEL_BYTES];
    unsigned length = make_label(label, owner, key);
    struct value *value = bytes->failed ? NULL : calloc(1, sizeof *value + length);
    struct value *replaced = find_value(wireup, owner, key);
    if (!value) {
        writer_free(bytes);
        return NULL;
    }
    if (replaced) {
        HASH_DEL(wireup->by_label, replaced);
        replaced->hh.tbl = NULL;
    }
    *value =
        (struct value){.older = wireup->newest, .length = bytes->length, .bytes = bytes->bytes};
    memcpy(value->label, label, length);
    wireup->newest = value;
    HASH_ADD_KEYPTR(hh, wireup->by_label, value->label, length, value);
    return value->hh.tbl ? value : NULL;
}

static int put(struct engine *engine, const char *key, const void *bytes, size_t length)
{
    struct wireup *wireup = engine->wireup;
    size_t more = strlen(key) + 1 + length + 2 * sizeof(uint32_t);
    if (wireup->puts.length + more > PUTS_MAX_BYTES)
        return fail(BUGLE_ETOOBIG, "a rank may put at most %d MiB between two fences",
                    REQUEST_MAX_BYTES / MIB);
    if (!writer_reserve(&wireup->puts, more)) {
        wireup->puts.failed = false;
        return fail_plainly(BUGLE_ENOMEM);
    }
    struct writer copy = {.bytes = calloc(length + 1, 1), .capacity = length + 1};
    copy.failed = !copy.bytes;
    write_raw(&copy, bytes, length);
    struct value *value = add_value(wireup, engine->self, key, &copy);
    if (!value)
        return fail_plainly(BUGLE_ENOMEM);
    value->round = wireup->fences_entered + 1;
    write_string(&wireup->puts, key);
    write_bytes(&wireup->puts, bytes, length);
    return 0;
}

int bugle_put(bugle_t *b, const char *key, const void *value, size_t length)
{
    int error = request_check_key(key, "key");
    if (error || (error = request_check_value(value, length)) || (error = engine_enter(b)))
        return error;
    return engine_leave(b->engine, put(b->engine, key, value, length));
}

/* The caller's timeout is for the other ranks. This host's daemon always takes a request soon. */
static int enter_fence(bugle_t *b, struct wireup *wireup)
{
    struct writer puts = wireup->puts;
    wireup->puts = (struct writer){0};
    wireup->fences_entered++;
    int error =
        request_send(b, &wireup->fence, OWN_DAEMON, REQUEST_FENCE, &puts, REQUEST_TIMEOUT_MS);
    wireup->in_fence = !error;
    return error;
}

bool wireup_is_in_fence(const struct wireup *wireup)
{
    return wireup->in_fence && !wireup->fence.done;
}

/* Word that was already waiting may be out of date. A sender that is still stuck repeats it. */
void wireup_take_stalled(struct engine *engine, uint32_t rank)
{
    if (clock_ns() - engine->wireup->awaited_since_ns < (uint64_t)STUCK_MS / 2 * NS_PER_MS)
        return;
    engine->wireup->stalled_rank = rank;
    engine_stir(engine);
}

static bool is_over(struct engine *engine UNUSED, void *arg)
{
    const struct wireup *wireup = arg;
    return wireup->fence.done || wireup->stalled_rank != NO_RANK;
}

static int fence(bugle_t *b, struct wireup *wireup, int timeout_ms)
{
    int error = wireup->in_fence ? 0 : enter_fence(b, wireup);
    wireup->stalled_rank = NO_RANK;
    if (!error)
        error = engine_wait(b->engine, &(struct wait){b, NULL, is_over, wireup, timeout_ms});
    if (!error && !wireup->fence.done)
        return fail(BUGLE_ESTUCK,
                    "rank %u cannot enter the fence: it waits to send here more than may be held "
                    "unmatched (BUGLE_UNMATCHED)",
                    wireup->stalled_rank);
    if (error == BUGLE_ETIMEDOUT && wireup->in_fence)
        return fail(error, "not every rank entered fence %llu in %d ms",
                    (unsigned long long)wireup->fences_entered, timeout_ms);
    if (error)
        return error;
    wireup->in_fence = false;
    /* A fence can fail before the daemon has stored what it carried. */
    forget_values(wireup, wireup->fence.error ? 0 : wireup->fences_entered);
    return request_finish(&wireup->fence, NULL);
}

int bugle_fence(bugle_t *b, int timeout_ms)
{
    int error = engine_enter(b);
    if (error)
        return error;
    struct wireup *wireup = b->engine->wireup;
    if (wireup->fence_awaited)
        return engine_leave(b->engine, fail(BUGLE_EINVAL, "another thread is in a fence"));
    wireup->fence_awaited = true;
    wireup->awaited_since_ns = clock_ns();
    error = fence(b, wireup, timeout_ms);
    wireup->fence_awaited = false;
    return engine_leave(b->engine, error);
}

static int get(bugle_t *b, bugle_name_t owner, const char *key, const struct value **value)
{
    struct wireup *wireup = b->engine->wireup;
    struct writer body = {0}, result = {0};
    *value = find_value(wireup, owner, key);
    /* Another job fences when it likes, so its values are always fetched afresh. */
    if (*value && owner.job == b->engine->self.job)
        return 0;
    write_name(&body, owner);
    write_string(&body, key);
    int error = request_call_locked(b, OWN_DAEMON, REQUEST_GET, &body, REQUEST_TIMEOUT_MS, &result);
    if (error)
        return error;
    *value = find_value(wireup, owner, key);
    bool is_put = *value && (*value)->round;
    if (is_put || (*value && (*value)->length == result.length &&
                   memcmp((*value)->bytes, result.bytes, result.length) == 0))
        writer_free(&result);
    else
        *value = add_value(wireup, owner, key, &result);
    return *value ? 0 : fail_plainly(BUGLE_ENOMEM);
}

int bugle_get(bugle_t *b, bugle_name_t owner, const char *key, const void **value, size_t *length)
{
    const struct value *found;
    int error = request_check_key(key, "key");
    if (!error && !value)
        error = fail(BUGLE_EINVAL, "the place for the value is NULL");
    if (error || (error = engine_enter(b)))
        return error;
    error = get(b, owner, key, &found);
    *value = error ? NULL : found->bytes;
    if (length)
        *length = error ? 0 : found->length;
    return engine_leave(b->engine, error);
}
